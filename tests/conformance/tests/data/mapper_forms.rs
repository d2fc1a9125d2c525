//! The types that `#[declare_mapper]` maps. A region sees each as it is, methods and all.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use conformance::assert_fails;
use omp::ErrorKind::Mapping;
use omp::prelude::*;

use crate::support::*;

#[declare_mapper]
struct Csr {
    rows: usize,
    start: Vec<usize>,
    col: Vec<u32>,
    val: Vec<f64>,
}

impl Csr {
    fn row_times(&self, row: usize, x: &[f64]) -> f64 {
        (self.start[row]..self.start[row + 1]).map(|k| self.val[k] * x[self.col[k] as usize]).sum()
    }

    #[target]
    fn times(&self, x: &[f64], y: &mut [f64]) {
        #[omp(teams distribute parallel for)]
        for row in 0..self.rows {
            y[row] = self.row_times(row, x);
        }
    }
}

#[test]
fn a_parallel_loop_calls_a_mapped_structs_methods() {
    let matrix = Csr { rows: 3, start: vec![0, 2, 2, 3], col: vec![0, 2, 1], val: vec![1.0, 2.0, 3.0] };
    let mut y = [9.0; 3];
    matrix.times(&[1.0, 10.0, 100.0], &mut y);
    assert_eq!(y, [201.0, 0.0, 30.0]);
}

#[declare_mapper]
#[derive(Clone, Debug, PartialEq)]
struct Wrapper<T, const N: usize>(u8, Box<T>, [Vec<T>; N]);

#[declare_mapper]
#[derive(Clone, Debug, PartialEq)]
enum Figure<T> {
    Empty,
    Dot(T),
    Path { closed: bool, points: Box<[T]> },
}

#[declare_mapper]
#[derive(Clone, Debug, PartialEq)]
struct Tree {
    value: i32,
    children: Vec<Tree>,
    next: Option<Box<Tree>>,
}

/// Adds 1 to each number in a value.
trait Bump {
    fn bump(&mut self);
}

impl Bump for i32 {
    fn bump(&mut self) {
        *self += 1;
    }
}

impl<T: Bump> Bump for Vec<T> {
    fn bump(&mut self) {
        self.iter_mut().for_each(T::bump);
    }
}

impl<T: Bump, const N: usize> Bump for Wrapper<T, N> {
    fn bump(&mut self) {
        self.0 += 1;
        self.1.bump();
        self.2.iter_mut().for_each(Vec::bump);
    }
}

impl<T: Bump> Bump for Figure<T> {
    fn bump(&mut self) {
        match self {
            Self::Empty => {}
            Self::Dot(point) => point.bump(),
            Self::Path { closed, points } => {
                *closed = !*closed;
                points.iter_mut().for_each(T::bump);
            }
        }
    }
}

impl Bump for Tree {
    fn bump(&mut self) {
        self.value += 1;
        self.children.bump();
        self.next.iter_mut().for_each(|next| next.bump());
    }
}

#[target]
fn bump<T: Map + Bump>(value: &mut T) {
    value.bump();
}

/// The device gives what the host does, in one region and with the buffers kept between two.
#[offload]
fn bumps_as_the_host_does<T: Map + Bump + Clone + PartialEq + std::fmt::Debug>(mut value: T) {
    let mut expected = value.clone();
    expected.bump();
    bump(&mut value);
    assert_eq!(value, expected);

    #[omp(target data map(tofrom: value))]
    for _ in 0..2 {
        bump(&mut value);
        expected.bump();
    }
    assert_eq!(value, expected);
}

#[test]
fn generic_tuple_structs_map_boxes_and_arrays_of_vectors() {
    bumps_as_the_host_does(Wrapper(1, Box::new(2), [vec![3, 4], vec![]]));
}

#[test]
fn enums_map_the_variant_that_they_hold() {
    let path = Figure::Path { closed: false, points: Box::from([1, 2, 3]) };
    bumps_as_the_host_does(vec![Figure::Empty, path, Figure::Dot(7)]);
}

#[test]
fn mapped_types_nest_to_any_depth() {
    let path = Figure::Path { closed: true, points: Box::from([vec![1], vec![], vec![2, 3]]) };
    let inner = Wrapper(0, Box::new(path.clone()), [vec![Figure::Dot(vec![4]), path]]);
    bumps_as_the_host_does(vec![vec![inner.clone(), inner], vec![]]);
}

#[test]
fn a_type_may_hold_more_of_itself() {
    let leaf = |value| Tree { value, children: vec![], next: None };
    let branch = Tree { value: 1, children: vec![leaf(2), leaf(3)], next: Some(Box::new(leaf(4))) };
    bumps_as_the_host_does(Tree { value: 0, children: vec![branch.clone()], next: Some(Box::new(branch)) });
}

#[test]
fn borrowed_fields_map_as_their_references_allow() {
    #[declare_mapper]
    struct Views<'a, 'b, T> {
        input: &'a [T],
        overlapping: &'a [T],
        offset: Option<&'a T>,
        output: &'b mut [T],
    }

    #[target]
    fn combine(views: Views<'_, '_, i32>) {
        for i in 0..views.output.len() {
            views.output[i] = views.input[i] * views.overlapping[i] + views.offset.map_or(0, |&offset| offset);
        }
    }

    // A constant's memory is read-only, so a copy back to it would crash.
    static INPUT: [i32; 4] = [1, 2, 3, 4];
    let mut output = [0; 3];
    combine(Views { input: &INPUT[..3], overlapping: &INPUT[1..], offset: Some(&100), output: &mut output });
    assert_eq!(output, [102, 106, 112]);
}

#[test]
fn a_parallel_loop_writes_the_buffers_of_its_own_item() {
    #[declare_mapper]
    struct Cell {
        total: usize,
        members: Vec<usize>,
    }

    #[target]
    fn settle(cells: &mut [Cell]) {
        #[omp(teams distribute parallel for)]
        for cell in cells.iter_mut() {
            cell.members.iter_mut().for_each(|member| *member *= 2);
            cell.total = cell.members.iter().sum();
        }
    }

    let mut cells: Vec<_> = (0..200).map(|n| Cell { total: 1, members: (1..=n % 7).collect() }).collect();
    settle(&mut cells);
    for (n, cell) in cells.iter().enumerate() {
        assert_eq!((cell.total, cell.members.last().copied().unwrap_or(0)), (n % 7 * (n % 7 + 1), n % 7 * 2));
    }
}

#[test]
fn atomics_in_a_shared_struct_come_back() {
    #[declare_mapper]
    struct Counters {
        total: AtomicU32,
        bins: Vec<AtomicU32>,
    }

    #[target]
    fn count(counters: &Counters) {
        #[omp(teams distribute parallel for)]
        for i in 0..100 {
            counters.total.fetch_add(1, Relaxed);
            counters.bins[i % 2].fetch_add(i as u32, Relaxed);
        }
    }

    let counters = Counters { total: 1.into(), bins: vec![0.into(), 0.into()] };
    count(&counters);
    assert_eq!([&counters.total, &counters.bins[0], &counters.bins[1]].map(|it| it.load(Relaxed)), [101, 2450, 2500]);
}

#[test]
#[offload]
fn a_partial_mapper_leaves_host_only_fields_behind() {
    #[declare_mapper(values_only, map(rows, val))]
    struct Samples {
        rows: usize,
        val: Vec<f64>,
        label: String,
    }

    #[declare_mapper(map(mapper(values_only), tofrom: samples) map(to: scale))]
    struct Study {
        samples: Vec<Samples>,
        scale: f64,
    }

    let m = Samples { rows: 2, val: vec![1.5, 2.5], label: "kept".into() };
    let seen = #[omp(target map(mapper(values_only), to: m))]
    {
        (m.val[m.rows - 1], m.label.len())
    };
    assert_eq!(seen, (2.5, 0));

    let mut study = Study { samples: vec![m], scale: 2.0 };
    #[omp(target map(study))]
    {
        study.samples[0].val[0] *= study.scale;
    }
    assert_eq!((study.samples[0].val[0], study.samples[0].label.as_str()), (3.0, "kept"));
}

#[test]
fn a_tuple_structs_mapper_names_fields_by_number() {
    #[declare_mapper(map(self.0, self.1[..self.0]))]
    struct Prefix(usize, Vec<i32>);

    let prefix = Prefix(2, DIGITS.to_vec());
    omp!(target enter data map(to: prefix));
    assert_eq!([1, 2].map(|i| is_present(&prefix.1[i])), [true, false]);
    omp!(target exit data map(delete: prefix));
}

#[test]
fn a_region_may_not_change_a_values_shape() {
    #[target]
    fn exchange(pair: &mut (i32, Vec<i32>, Vec<i32>)) {
        pair.0 = 9;
        std::mem::swap(&mut pair.1, &mut pair.2);
    }

    #[target]
    fn fill(figure: &mut Figure<i32>) {
        std::mem::forget(std::mem::replace(figure, Figure::Dot(1)));
    }

    let (mut pair, mut figure) = ((0, vec![1], vec![2, 3]), Figure::Empty);
    assert_fails(Mapping, &["`pair`", "moved, replaced or regrew"], || exchange(&mut pair));
    assert_fails(Mapping, &["`figure`", "variant"], || fill(&mut figure));
    assert_eq!((pair, figure), ((0, vec![1], vec![2, 3]), Figure::Empty));
}

#[test]
fn a_vector_that_a_region_shortens_is_shorter() {
    #[target]
    fn take_last(values: &mut Vec<i32>) -> Option<i32> {
        values[0] = 9;
        values.pop()
    }

    #[target]
    fn keep_even(rows: &mut [Vec<i32>]) {
        rows.iter_mut().for_each(|row| row.retain(|value| value % 2 == 0));
    }

    let (mut values, mut rows) = (vec![1, 2], [vec![1, 2, 3, 4], vec![5], vec![]]);
    assert_eq!((take_last(&mut values), values), (Some(2), vec![9]));
    keep_even(&mut rows);
    assert_eq!(rows, [vec![2, 4], vec![], vec![]]);

    let mut resident = Resident::new(vec![1, 2, 3]).unwrap();
    assert_eq!((take_last(resident.device_mut()), resident.into_inner().unwrap()), (Some(3), vec![9, 2]));
}

#[test]
fn a_left_out_field_takes_no_host_pointer_along() {
    #[declare_mapper(map(n))]
    struct Boxed<T: Default> {
        n: u32,
        left_out: T,
    }

    #[target]
    fn read<T: Default + Sync>(value: &Boxed<T>) -> u32 {
        std::convert::identity(value).n
    }

    assert_fails(Mapping, &["`value`", "Box<u32>", "`Option`"], || read(&Boxed { n: 1, left_out: Box::new(2_u32) }));
    assert_eq!(read(&Boxed { n: 1, left_out: Some(Box::new(2_u32)) }), 1);
}
