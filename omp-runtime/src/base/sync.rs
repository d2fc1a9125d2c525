//! The locks and thread-local variables of mappings and tasks. In this crate's own tests they are `shuttle`'s, which
//! tries their orders.

#[cfg(not(test))]
pub(crate) use {
    parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard},
    std::thread_local,
};
#[cfg(test)]
pub(crate) use {
    shuttle::thread_local,
    shuttle_parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard},
};
