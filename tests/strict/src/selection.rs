//! The code that selection and the loop transformations make.

use offloading::prelude::*;

omp!(requires atomic_default_mem_order(seq_cst));

fn twice(value: usize) -> usize {
    2 * value
}

#[declare_variant(twice, match(construct = {dispatch}, implementation = {atomic_default_mem_order(seq_cst)}))]
#[declare_simd(linear(value: 1))]
fn once(value: usize) -> usize {
    value
}

#[offload]
fn mark(cells: &mut [[usize; 4]; 4], n: usize) -> usize {
    #[omp(metadirective when(user = {condition(n > 1)}, target_device = {kind(any)}: target parallel for))]
    #[omp(tile sizes(n, 1))]
    for i in 0..n {
        for j in (0..4).rev() {
            cells[i][j] += once(1);
        }
    }
    #[omp(target parallel for collapse(2))]
    for i in 0..2 {
        for j in 2 * i..4 - i {
            cells[i][j] += 1;
        }
    }
    #[omp(target parallel for collapse(2))]
    for i in 0..2 {
        for j in 0..2 * i {
            cells[i][j] += 1;
        }
    }
    #[omp(assume holds(n > 0))]
    #[omp(dispatch nocontext(n == 0))]
    once(cells.iter().flatten().sum())
}

#[test]
fn the_code_is_live() {
    assert_eq!(mark(&mut [[0; 4]; 4], 4), 2 * (16 + 5 + 2));
}
