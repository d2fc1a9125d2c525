//! Registers that outlive one `parallel for`.

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;

use crate::exec::gpu;
use crate::kernel::construct::flat::Iteration;
use crate::kernel::construct::team::{LoopClauses, Team};

/// A value for each iteration of a team's `parallel for` loops, which stays in a register from one
/// loop to the next.
///
/// Declare it at team level as `let mut sum = PerThread::new(0.0);`. Inside a `parallel for`, `*sum`
/// is that iteration's value. All loops that use it must have equally many iterations, and no more
/// than the team has threads.
///
/// ```
/// use omp::prelude::*;
///
/// #[target]
/// fn column_sums(rows: &[[f32; 64]], sums: &mut [f32]) {
///     #[omp(teams num_teams(1) thread_limit(64))]
///     {
///         let mut sum = PerThread::new(0.0);
///         for row in 0..rows.len() {
///             #[omp(parallel for)]
///             for column in 0..64 {
///                 *sum += rows[row][column];
///             }
///         }
///         #[omp(parallel for)]
///         for column in 0..64 {
///             sums[column] = *sum;
///         }
///     }
/// }
///
/// let mut sums = [0.0; 64];
/// column_sums(&[[1.5; 64]; 4], &mut sums);
/// assert_eq!(sums, [6.0; 64]);
/// ```
pub struct PerThread<T> {
    /// A GPU thread's own value, and the initial one on a CPU.
    mine: UnsafeCell<T>,
    all: UnsafeCell<ManuallyDrop<Vec<T>>>,
    len: Option<usize>,
    on_gpu: bool,
}

// SAFETY: each GPU thread has its own, and on a CPU one thread runs the whole team.
unsafe impl<T: Send> Sync for PerThread<T> {}

impl<T: Copy> PerThread<T> {
    /// Every iteration's value starts as `initial`.
    #[inline(always)]
    pub fn new(initial: T) -> Self {
        Self { mine: UnsafeCell::new(initial), all: UnsafeCell::default(), len: None, on_gpu: gpu::is_running() }
    }

    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn omp_prepare(&mut self, team: Team, clauses: LoopClauses, len: usize) {
        self.on_gpu = team.on_gpu;
        assert!(
            len <= team.size(clauses.num_threads) as usize,
            "a loop that uses a `PerThread` has more iterations than the team has threads; raise `thread_limit`"
        );
        match self.len.replace(len) {
            Some(before) => {
                assert!(before == len, "the loops that use a `PerThread` differ in their number of iterations")
            }
            // No call is given the address of `self`, so that its fields can stay in registers.
            None if !self.on_gpu => *self.all.get_mut() = ManuallyDrop::new(vec![*self.mine.get_mut(); len]),
            None => {}
        }
    }

    /// # Safety
    ///
    /// It was prepared for this loop, and the iteration asks once.
    #[doc(hidden)]
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "each iteration has its own value")]
    pub unsafe fn omp_value(&self, iteration: Iteration) -> &mut T {
        // SAFETY: it was prepared for this loop, and each iteration asks once.
        unsafe {
            &mut *if self.on_gpu { self.mine.get() } else { (*self.all.get()).as_mut_ptr().add(iteration.number) }
        }
    }
}

impl<T> Drop for PerThread<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if !gpu::is_running() {
            // SAFETY: it is not used again.
            drop(unsafe { ManuallyDrop::take(self.all.get_mut()) });
        }
    }
}
