//! The parallel patterns. A lambda reads any view that it names, and writes what its pattern hands it, so none can race.

use std::marker::PhantomData;
use std::ops::Add;

use omp::ext::UniqueToken;
use omp::prelude::*;

use crate::view::View;

/// Runs `body` for each index of `output`, with its element.
#[offload]
pub fn parallel_for<T: Plain, const RANK: usize>(output: &mut View<T, RANK>, body: impl Fn([usize; RANK], &mut T)) {
    let (extents, elements) = output.parts();
    #[omp(target teams distribute parallel for)]
    for (offset, element) in elements.iter_mut().enumerate() {
        let (mut index, mut rest) = ([0; RANK], offset);
        for axis in (0..RANK).rev() {
            (index[axis], rest) = (rest % extents[axis], rest / extents[axis]);
        }
        body(index, element);
    }
}

/// How the threads' values become one.
pub trait Reducer {
    type Value: Plain + Default;

    fn join(a: Self::Value, b: Self::Value) -> Self::Value;
}

pub struct Sum<T>(PhantomData<T>);
/// Of values that are no less than their type's default.
pub struct Max<T>(PhantomData<T>);

impl<T: Plain + Default + Add<Output = T>> Reducer for Sum<T> {
    type Value = T;

    fn join(a: T, b: T) -> T {
        a + b
    }
}

impl<T: Plain + Default + Ord> Reducer for Max<T> {
    type Value = T;

    fn join(a: T, b: T) -> T {
        a.max(b)
    }
}

/// Runs `body` for `0..len`, each time with the value of the thread that runs it, and joins those.
#[offload]
pub fn parallel_reduce<R: Reducer>(len: usize, body: impl Fn(usize, &mut R::Value)) -> R::Value {
    omp!(declare reduction(join: R::Value: R::join));
    let mut result = R::Value::default();
    #[omp(target teams distribute parallel for reduction(join: result))]
    for i in 0..len {
        body(i, &mut result);
    }
    result
}

#[derive(Clone, Copy)]
pub struct TeamPolicy {
    pub team_size: usize,
    /// How many elements of scratch memory a team has.
    pub scratch: usize,
}

/// Gives each row of `output` a team. Its threads fill the scratch memory with `load` of the row and
/// each place, and then set the row's elements to `compute` of their column and that memory.
#[offload]
pub fn parallel_for_teams<T: Plain, Scratch: Plain + Default>(
    TeamPolicy { team_size, scratch: len }: TeamPolicy,
    output: &mut View<T, 2>,
    load: impl Fn([usize; 2]) -> Scratch,
    compute: impl Fn(usize, &[Scratch]) -> T,
) {
    let ([_, columns], elements) = output.parts();
    let bytes = len * size_of::<Scratch>();
    #[omp(target teams distribute thread_limit(team_size) dyn_groupprivate(bytes))]
    for (number, row) in elements.chunks_mut(columns.max(1)).enumerate() {
        let mut scratch = [Scratch::default(); len];
        #[omp(parallel for)]
        for place in 0..len {
            scratch[place] = load([number, place]);
        }
        #[omp(parallel for)]
        for (column, element) in row.iter_mut().enumerate() {
            *element = compute(column, &scratch);
        }
    }
}

/// Runs `body` for `0..len`, each time with an element of `pool` that no other thread has meanwhile.
/// The pool has an element for each token.
#[offload]
pub fn parallel_for_with_pool<T: Plain>(
    len: usize,
    tokens: &UniqueToken,
    pool: &mut View<T, 1>,
    body: impl Fn(usize, &mut T),
) {
    let (_, pool) = pool.parts();
    // SAFETY: no two threads hold one token at a time.
    #[omp(target teams distribute parallel for unsafe(ompx_disjoint(pool)))]
    for i in 0..len {
        let token = tokens.acquire();
        body(i, &mut pool[token.index()]);
    }
}
