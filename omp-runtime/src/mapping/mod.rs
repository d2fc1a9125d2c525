//! The device data environment: what is present, what a directive copies, and what a kernel sees.
//!
//! It knows no kernel, and no driver. A directive's items are [walked](walk) into leaves, and each leaf gets a block
//! by [one path](acquire). The presence table [counts] blocks, which end at the latest with their [memory](lifetime).
//!
//! # Locks
//!
//! A thread that holds one of these waits only for a later one:
//!
//! 1. The [turn](atomics::Turn) of the directives that copy atomics, or the list of the stack frames with mappings.
//! 2. The contents of storages, by rising serial. A launch holds them only around its kernel, when it has all its
//!    variables. A directive holds those that it has just made, before anyone can find them; otherwise an upload or a
//!    download holds one at a time.
//! 3. A presence table, or a storage's last atomics. No copy and no launch is made under a table's lock, and nothing of
//!    the user's is freed.
//! 4. The locks of the layers below: a device's, and that of the pending downloads.

mod acquire;
mod address;
mod any_run;
mod atomics;
mod block;
mod captures;
mod check;
mod construct_blocks;
mod copies;
mod counts;
mod data_region;
#[warn(missing_docs)]
mod device_buffer;
mod device_view;
mod directives;
mod environment;
mod image;
mod lifetime;
mod list;
mod lookup;
mod overlap;
mod packing;
mod region;
#[warn(missing_docs)]
mod resident;
mod sequence;
mod storage;
mod table;
#[cfg(test)]
mod tests;
mod trace;
mod walk;

pub use address::{Address, BorrowsToWrite};
pub(crate) use any_run::AnyRun;
pub(crate) use captures::{Access, Captured, Captures, Inline};
pub use captures::{Item, Rule};
pub use data_region::{DataRegion, OwningDataRegion};
pub use device_buffer::{DeviceBuffer, DeviceSlice, DeviceSliceMut, DeviceValue, UseDevice};
pub(crate) use device_view::Raw;
pub use device_view::{DeviceData, DeviceView};
pub use directives::{Choice, enter_data, exit_data, update};
pub(crate) use environment::Environment;
pub use lifetime::VariableScope;
pub(crate) use lifetime::deallocating;
pub use list::{Borrow, Exclusive, ExclusiveAccess, List, Reborrow, Relend, Shared, SharedAccess};
pub use region::{QueuedKernels, Region};
pub use resident::{HostView, Resident, ResidentError};
pub use sequence::Sequence;
