//! The device data environment: what is present, what a directive copies, and what a kernel sees.

mod block;
mod captures;
mod check;
mod copies;
#[warn(missing_docs)]
mod device_buffer;
mod device_view;
mod directives;
mod environment;
mod image;
mod list;
#[cfg(test)]
mod model_test;
mod region;
#[warn(missing_docs)]
mod resident;
mod route;
mod table;
mod trace;
mod walk;

pub(crate) use captures::{Access, Captured, Captures, Inline};
pub use captures::{Item, Rule};
pub use device_buffer::{DeviceBuffer, DeviceSlice, DeviceSliceMut, UseDevice};
pub(crate) use device_view::Raw;
pub use device_view::{DeviceData, DeviceView};
pub use directives::{Choice, DataRegion, OwningDataRegion, enter_data, exit_data, update};
pub(crate) use environment::Environment;
pub use list::{Exclusive, ExclusiveAccess, List, Reborrow, Relend, Shared, SharedAccess};
pub use region::Region;
pub use resident::{HostView, Resident};
pub(crate) use route::Route;
