//! `groupprivate` and `threadprivate` statics.
//!
//! Stable Rust has no place that differs by thread. So such a static has no size, and dereferences to the caller's copy.
//! On host cores the copies go by the numbers of teams and threads, since any host thread may run those.

use std::any::{Any, TypeId};
use std::cell::UnsafeCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::exec::cpu::Place;
use crate::exec::gpu;
use crate::exec::standing::Levels;

/// A type that stands for one static.
pub trait Declares: 'static {
    type Value: Send + 'static;
}

pub trait Initialises: Declares<Value: Clone + Sync> {
    fn initial() -> Self::Value;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Team(usize),
    /// With the number of its team.
    Thread(usize, usize),
    /// A thread that shares a `taskloop` may have the number of one that is busy with something else.
    Helper(u32),
    /// The value that `copyin` has left for the threads that have no copy yet.
    Newcomers,
}

/// Those of one launch, or of the constructs of one host thread.
pub(crate) struct Copies(Mutex<Table>);

type Table = BTreeMap<(TypeId, Owner), Arc<dyn Any + Send + Sync>>;

struct Slot<T>(UnsafeCell<T>);

// SAFETY: the static is `mut`, so each use of a copy is the user's promise.
unsafe impl<T: Send> Sync for Slot<T> {}

impl Copies {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(crate) fn current() -> *const Self {
        thread_local!(static OWN: Copies = const { Copies::new() });
        let shared = Place::current().private_copies;
        if shared.is_null() { OWN.with(ptr::from_ref) } else { shared }
    }

    fn with<R>(work: impl FnOnce(&mut Table) -> R) -> R {
        // SAFETY: they outlive the launch or the thread that has the place.
        work(&mut unsafe { &*Self::current() }.0.lock())
    }

    /// The copy of `S` that `owner` has, if any.
    fn find<S: 'static, T: 'static>(owner: Owner) -> Option<*mut T> {
        Self::with(|all| Some(all.get(&(TypeId::of::<S>(), owner))?.downcast_ref::<Slot<T>>()?.0.get()))
    }

    fn find_or_make<S: 'static, T: Send + 'static>(owner: Owner, make: impl FnOnce() -> T) -> *mut T {
        Self::find::<S, T>(owner).unwrap_or_else(|| {
            let made = Arc::new(Slot(UnsafeCell::new(make())));
            Self::with(|all| _ = all.entry((TypeId::of::<S>(), owner)).or_insert(made));
            Self::find::<S, T>(owner).expect("it has been made")
        })
    }
}

/// What `#[groupprivate]` makes of a `static mut`. It dereferences to the copy of the caller's team.
pub struct GroupPrivate<S>(PhantomData<fn() -> S>);

impl<S: Declares> GroupPrivate<S> {
    #[inline(always)]
    fn copy() -> *mut S::Value {
        match gpu::is_running() {
            true => gpu::team_variable::<S, S::Value>(),
            false => {
                Copies::find_or_make::<S, _>(Owner::Team(Place::current().team.0), MaybeUninit::<S::Value>::zeroed)
                    .cast()
            }
        }
    }
}

/// What `#[threadprivate]` makes of a `static mut`. It dereferences to the copy of the calling host thread.
pub struct ThreadPrivate<S>(PhantomData<fn() -> S>);

impl<S: Initialises> ThreadPrivate<S> {
    #[track_caller]
    fn copy() -> *mut S::Value {
        let (place, levels) = (Place::current(), Levels::current());
        assert!(place.device.is_none(), "a target region cannot use a `threadprivate` static");
        let owner = match place.shares_tasks() {
            true => Owner::Helper(Place::identity()),
            false => Owner::Thread(place.team.0, levels.at(levels.active).0),
        };
        // SAFETY: only `copy_in` writes that value, while there are no other threads.
        let inherited = || Copies::find::<S, S::Value>(Owner::Newcomers).map(|value| unsafe { (*value).clone() });
        Copies::find_or_make::<S, _>(owner, || inherited().unwrap_or_else(S::initial))
    }
}

/// `copyin`: gives the threads of the construct that the caller is about to start its value.
#[track_caller]
pub fn copy_in<S: Initialises>(_: *const ThreadPrivate<S>) {
    let (own, place) = (ThreadPrivate::<S>::copy(), Place::current());
    if Levels::current().active > 0 || place.team.1 > 1 || place.shares_tasks() {
        // The construct has no other threads.
        return;
    }
    Copies::find_or_make::<S, _>(Owner::Newcomers, S::initial);
    let owners: Vec<_> = Copies::with(|all| all.keys().map(|&(_, owner)| owner).collect());
    for copy in owners.into_iter().filter_map(Copies::find::<S, S::Value>).filter(|&copy| copy != own) {
        // SAFETY: no other thread has these copies now, and a use of the static has promised that no borrow spans this.
        unsafe { (*copy).clone_from(&*own) };
    }
}

macro_rules! handles {
    ($($handle:ident: $bound:ident),*) => {$(
        impl<S> $handle<S> {
            /// # Safety
            ///
            /// It is the value of a `static mut`, so that each use is `unsafe`.
            #[doc(hidden)]
            pub const unsafe fn omp_new() -> Self {
                Self(PhantomData)
            }
        }

        impl<S: $bound> Deref for $handle<S> {
            type Target = S::Value;

            #[inline(always)]
            #[track_caller]
            fn deref(&self) -> &S::Value {
                // SAFETY: the use of the static has promised that.
                unsafe { &*Self::copy() }
            }
        }

        impl<S: $bound> DerefMut for $handle<S> {
            #[inline(always)]
            #[track_caller]
            fn deref_mut(&mut self) -> &mut S::Value {
                // SAFETY: the use of the static has promised that.
                unsafe { &mut *Self::copy() }
            }
        }
    )*};
}
handles!(GroupPrivate: Declares, ThreadPrivate: Initialises);
