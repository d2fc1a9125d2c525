//! Loops over the iterators of `ndarray`, against the same loops in serial Rust.

#![deny(deprecated, reason = "none of these is checked as it runs")]

use std::ops::Range;

use ndarray::{Array, Array2, Array3, ArrayViewMut3, Axis, ShapeBuilder, array, s};
use omp::prelude::*;

type View<'a> = ArrayViewMut3<'a, usize>;

const LAYOUTS: [fn(View) -> View; 6] = [
    |a| a,
    |a| a.reversed_axes(),
    |a| a.permuted_axes([1, 2, 0]).slice_move(s![..;-1, .., ..;-1]),
    |a| a.slice_move(s![1.., ..;2, 1..4]),
    |a| a.slice_move(s![..;-2, 1..2, ..;-3]),
    |a| a.slice_move(s![.., 2..2, ..]),
];

/// Gives both functions a view in each layout, of an array that is absent and then present, and an array of its shape.
#[offload]
fn compare(parallel: fn(View, &mut Array3<usize>), serial: fn(View, &mut Array3<usize>)) {
    let run = |function: fn(View, &mut Array3<usize>), layout: fn(View) -> View, is_present: bool| {
        let mut whole = Array::from_shape_fn((3, 4, 5), |(i, j, k)| 100 * i + 10 * j + k);
        let mut other = Array::from_shape_fn(layout(whole.view_mut()).raw_dim().f(), |(i, j, k)| i + j * k);
        other.invert_axis(Axis(1));
        #[omp(target data map(tofrom: whole) if(is_present))]
        {
            function(layout(whole.view_mut()), &mut other);
        }
        (whole, other)
    };
    for (number, layout) in LAYOUTS.into_iter().enumerate() {
        for is_present in [false, true] {
            assert_eq!(run(parallel, layout, is_present), run(serial, layout, false), "layout {number}");
        }
    }
}

macro_rules! loops {
    ($a:ident, $b:ident; $($name:ident { $(for $each:pat in ($($header:tt)+) $body:block)+ })*) => {$(
        #[test]
        fn $name() {
            #[offload]
            fn parallel(mut $a: View, $b: &mut Array3<usize>) {$(
                #[omp(target teams distribute parallel for)]
                for $each in $($header)+ $body
            )+}
            compare(parallel, |mut $a, $b| { $(for $each in $($header)+ $body)+ });
        }
    )*};
}

loops! {
    a, b;
    elements_come_in_the_order_of_their_indices {
        for (n, (x, y)) in (a.iter_mut().zip(b.iter()).enumerate()) { *x += n * y }
        for ((i, j, k), x) in (a.indexed_iter_mut()) { *x += i + 2 * j + 3 * k; b[[i, j, k]] += *x }
    }
    lanes_and_planes_are_views {
        for (n, mut row) in (a.rows_mut().into_iter().enumerate()) { row[0] += n * row[row.len() - 1] }
        for (mut to, from) in (b.columns_mut().into_iter().zip(a.columns())) { to[1] += from[0] }
        for (n, mut plane) in (a.axis_iter_mut(Axis(2)).rev().enumerate()) { plane.iter_mut().take(2).for_each(|x| *x += n) }
    }
    blocks_are_views {
        for (y, window) in (b.slice_mut(s![1.., .., 1..;-1]).iter_mut().zip(a.windows((2, 1, 2)))) { *y += window[[1, 0, 0]] }
        for (n, mut slab) in (a.axis_chunks_iter_mut(Axis(2), 2).enumerate()) { slab.iter_mut().for_each(|x| *x += n) }
        for (n, mut block) in (b.exact_chunks_mut((2, 1, 2)).into_iter().enumerate()) { block[[1, 0, 1]] += n }
    }
}

#[test]
fn a_team_shares_out_a_column_with_gaps() {
    #[target]
    fn run(a: &mut Array2<usize>) {
        #[omp(teams distribute thread_limit(2))]
        for mut column in a.slice_mut(s![..;-1, 1..]).columns_mut() {
            let mut sum = 0;
            #[omp(parallel for reduction(+: sum))]
            for x in &column {
                sum += x;
            }
            #[omp(parallel for)]
            for i in 0..3 {
                column[i] = sum * i;
            }
        }
    }
    let mut a = array![[1, 2, 3], [4, 5, 6], [7, 8, 9]];
    a.invert_axis(Axis(1));
    run(&mut a);
    assert_eq!(a, array![[3, 30, 24], [6, 15, 12], [9, 0, 0]]);
}

#[test]
fn the_rows_of_another_type_may_be_a_range() {
    struct Band(usize);
    impl Band {
        fn rows(&self) -> Range<usize> {
            1..self.0
        }
    }
    #[offload]
    fn run(band: Band, y: &mut [usize], a: &Array2<usize>) -> usize {
        #[omp(target teams distribute parallel for)]
        for i in band.rows() {
            y[i] = i;
        }
        let mut sum = 0;
        #[omp(target teams distribute parallel for reduction(+: sum))]
        for row in a.rows() {
            sum += row[0] * row[1];
        }
        sum
    }
    let mut y = [9; 4];
    assert_eq!((run(Band(3), &mut y, &array![[1, 2], [3, 4]]), y), (14, [9, 1, 2, 9]));
}
