//! A GPU's fastest kernel counts in 32 bits, and merges or drops checks. A launch that it does not suit is just as right.

use conformance::assert_fails;
use omp::ErrorKind::Panic;
use omp::prelude::*;

/// On both sides of what fits in 32 bits, with a sign and without.
const EDGES: [usize; 9] = [0, 5, (1 << 31) - 20, 1 << 31, (1 << 32) - 20, 1 << 32, (1 << 32) + 3, 1 << 40, 1 << 57];

#[test]
fn the_parts_of_an_index_may_be_huge() {
    #[inline]
    fn pick(x: &[u32], i: usize, large: usize) -> [u32; 4] {
        let place = i + large;
        [x[place % 37], x[place / 3 % 37], x[(i * large) >> 58], x[place.min(36)]]
    }
    #[target]
    fn gather(y: &mut [[u32; 4]], x: &[u32], large: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = pick(x, i, large);
        }
    }
    let (x, mut y) = (Vec::from_iter(100..137), [[0; 4]; 40]);
    for large in EDGES {
        gather(&mut y, &x, large);
        assert_eq!(y, std::array::from_fn(|i| pick(&x, i, large)), "for {large}");
    }
}

#[test]
fn an_inner_loop_may_count_past_32_bits() {
    #[inline]
    fn search(first: usize, end: usize, key: usize) -> [usize; 2] {
        let (mut low, mut high) = (first, end);
        while low < high {
            let middle = (low + high) / 2;
            (low, high) = if middle < key { (middle + 1, high) } else { (low, middle) };
        }
        [low, (first..end).filter(|&k| k % 7 == key % 7).count()]
    }
    #[target]
    fn searches(y: &mut [[usize; 2]], first: usize, end: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = search(first, end, first + i);
        }
    }
    let mut y = [[0; 2]; 33];
    for first in EDGES {
        searches(&mut y, first, first + 30);
        assert_eq!(y, std::array::from_fn(|i| search(first, first + 30, first + i)), "from {first}");
    }
}

#[test]
fn the_first_check_that_fails_is_the_one_reported() {
    #[target]
    fn sums(y: &mut [u32], x: &[u32], places: &[u32], shift: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            let mut sum = x[(i * i + shift) / 2];
            for k in 0..places.len() {
                sum += x[places[k] as usize];
            }
            y[i] = sum;
        }
    }
    let (x, mut y, mut places) = ([1, 10, 100], [0], [0, 1, 2, 2, 1, 0, 0, 1, 2]);
    sums(&mut y, &x, &places, 5);
    assert_eq!(y, [433]);
    for shift in [6, 1 << 33] {
        assert_fails(Panic, &[&format!("the index is {}", shift / 2)], || sums(&mut y, &x, &places, shift));
    }
    for k in (0..places.len()).rev() {
        places[k] = 50 + k as u32;
        assert_fails(Panic, &[&format!("the index is {}", 50 + k)], || sums(&mut y, &x, &places, 0));
    }
}

#[test]
fn small_arrays_need_not_be_aligned_to_their_size() {
    #[target]
    fn turn(y: &mut [[f32; 4]], x: &[[f32; 4]]) {
        #[omp(teams distribute parallel for)]
        for i in 0..y.len() {
            let [a, b, c, d] = x[i];
            y[i] = [b, c, d, a];
        }
    }
    let numbers = omp::Resident::new(Vec::from_iter((0..12).map(|k| k as f32))).unwrap();
    for start in 0..4 {
        let mut y = [[0.0; 4]; 2];
        turn(&mut y, numbers.device()[start..][..8].as_chunks().0);
        assert_eq!(y.as_flattened(), [1, 2, 3, 0, 5, 6, 7, 4].map(|k| (start + k) as f32));
    }
}
