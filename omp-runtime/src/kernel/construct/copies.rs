//! The `private` and `firstprivate` copies that last through all iterations of a thread, or of a team.

use std::mem::{ManuallyDrop, needs_drop};

use super::team::{Room, Team, TeamVariable};
use crate::exec::gpu;

/// A thread's own. Those that hold memory of an allocator are made only if it has an iteration.
pub(crate) struct Copies<K>(Option<K>);

impl<K> Copies<K> {
    #[inline(always)]
    pub fn new(first: impl FnOnce() -> K) -> Self {
        Self(if const { needs_drop::<K>() } { None } else { Some(first()) })
    }

    #[inline(always)]
    pub fn get(&mut self, first: impl FnOnce() -> K) -> &mut K {
        if const { needs_drop::<K>() } && self.0.is_none() {
            self.0 = Some(first());
        }
        // SAFETY: one of the two has made them.
        unsafe { self.0.as_mut().unwrap_unchecked() }
    }
}

/// Lets go of a view that no iteration has had. Dropping one may wait for other threads' iterations.
#[inline(always)]
pub fn unused<View>(view: View) {
    std::mem::forget(view);
}

/// A team's copy. Each of its threads holds one of these.
pub struct Lasting<T> {
    room: Room<ManuallyDrop<T>>,
    /// Once it is made: the team, and on a GPU where the value is.
    made: Option<(Team, *mut ManuallyDrop<T>)>,
}

impl<T> Default for Lasting<T> {
    #[inline(always)]
    fn default() -> Self {
        Self { room: Room::uninit(), made: None }
    }
}

impl Team {
    /// The copy, which thread 0 makes the first time. All threads of the team call it, with this call's own `Tag`.
    #[inline(always)]
    pub fn lasting<Tag, T>(
        self,
        _: Tag,
        copy: &mut Lasting<T>,
        first: impl FnOnce() -> T,
    ) -> TeamVariable<'_, ManuallyDrop<T>> {
        let value = if self.on_gpu { gpu::team_variable::<Tag, _>() } else { copy.room.as_mut_ptr() };
        if copy.made.is_none() {
            // SAFETY: the place is this copy's own, and no other thread is running team-level code.
            self.once(|| unsafe { value.write(ManuallyDrop::new(first())) });
            self.barrier();
            copy.made = Some((self, value));
        }
        // SAFETY: it has been initialised, and `copy` is borrowed.
        unsafe { TeamVariable::at(value, self) }
    }
}

impl<T> Drop for Lasting<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((team, on_gpu)) = self.made {
            let value = if team.on_gpu { on_gpu } else { self.room.as_mut_ptr() };
            // SAFETY: it has been initialised, and is not used again.
            drop(unsafe { TeamVariable::at(value.cast::<T>(), team) });
        }
    }
}
