//! Team-level numbers of which each GPU thread keeps a copy in its registers.
//!
//! All threads make the same changes to their copies, so none waits for another to read one. A macro cannot see
//! types, so a variable that turns out to be no primitive lives in team memory like any other.

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

use super::team::{Room, Team, TeamVariable};
use crate::exec::gpu;

pub struct Replicated<'a, T> {
    /// Initialised if `is_replicated`.
    copy: MaybeUninit<T>,
    is_replicated: bool,
    /// The value, or else the place through which thread 0 hands the others a new one.
    shared: TeamVariable<'a, T>,
}

/// Who works a new value out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// Each thread for itself, since that runs none of the user's code and gives all the same.
    EachThread,
    FirstThread,
}

impl Author {
    #[inline(always)]
    pub fn each_thread_if(is_uniform: bool) -> Self {
        if is_uniform { Self::EachThread } else { Self::FirstThread }
    }
}

impl Team {
    /// It ends with the threads in step.
    ///
    /// # Safety
    ///
    /// All threads of the team call it, `Tag` is this call's own, and `is_primitive` holds only for a primitive `T`.
    #[inline(always)]
    pub unsafe fn replicated<Tag, T>(
        self,
        _: Tag,
        room: &mut Room<T>,
        is_primitive: bool,
        author: Author,
        initial: impl FnOnce() -> T,
    ) -> Replicated<'_, T> {
        let (place, mut copy) = (self.place::<Tag, T>(room), MaybeUninit::uninit());
        let is_replicated = cfg!(omp_gpu) && self.on_gpu && is_primitive;
        // SAFETY: the place is this variable's own, and no other thread is running team-level code. It stays
        // uninitialised only for a primitive, which is then read from the copy and has nothing to drop.
        unsafe {
            if is_replicated && author == Author::EachThread {
                copy.write(initial());
            } else {
                self.once(|| place.write(initial()));
                self.barrier();
                if is_replicated {
                    copy.write(take_copy(place));
                }
            }
            Replicated { copy, is_replicated, shared: TeamVariable::at(place, self) }
        }
    }
}

/// # Safety
///
/// All threads of a GPU team call it, and a barrier has followed the write of a primitive to `place`.
#[inline(always)]
unsafe fn take_copy<T>(place: *const T) -> T {
    // SAFETY: the caller's promise. The barrier keeps thread 0's next write from this read.
    let value = unsafe { place.read() };
    gpu::barrier();
    value
}

impl<T> Replicated<'_, T> {
    #[inline(always)]
    pub fn omp_is_replicated(&self) -> bool {
        self.is_replicated
    }

    /// Runs a statement that changes the variable and nothing else of the team's, unless the first thread is its
    /// author. All threads of the team call it, and it ends with them in step.
    #[inline(always)]
    pub fn omp_change(&mut self, author: Author, statement: impl FnOnce(&mut T)) {
        if self.is_replicated && author == Author::EachThread {
            return statement(self.omp_original());
        }
        let (place, team) = self.shared.parts();
        // SAFETY: no other thread uses the place until the barrier. It is initialised, if only from a copy of a primitive.
        unsafe {
            if self.is_replicated {
                team.once(|| place.write(self.copy.assume_init_read()));
            }
            team.once(|| statement(&mut *place));
            team.barrier();
            if self.is_replicated {
                self.copy.write(take_copy(place));
            }
        }
    }

    /// For a reduction, which borrows its variable exclusively even where it only reads it.
    #[inline(always)]
    pub fn omp_original(&mut self) -> &mut T {
        // SAFETY: the flag says that it is initialised.
        if self.is_replicated { unsafe { self.copy.assume_init_mut() } } else { &mut self.shared }
    }
}

impl<T> Deref for Replicated<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the flag says that it is initialised.
        if self.is_replicated { unsafe { self.copy.assume_init_ref() } } else { &self.shared }
    }
}

impl<T> DerefMut for Replicated<'_, T> {
    /// What looks like a read can change a value of the user's type. If it changed a primitive, the threads' copies would differ.
    #[inline(always)]
    #[track_caller]
    fn deref_mut(&mut self) -> &mut T {
        assert!(!self.is_replicated, "this changes a team's variable in what looks like a read; assign to it instead");
        &mut self.shared
    }
}
