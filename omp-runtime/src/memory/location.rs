//! What kind of memory a pointer leads to.

use super::{Pin, host};
use crate::base::error::Error;
use crate::device::{Location, devices};

/// Where `pointer` leads, which may be the middle of an allocation. The memory of a GPU's driver is
/// recognised also if another library has allocated it.
pub fn location<T: ?Sized>(pointer: *const T) -> Result<Location, Error> {
    let address = pointer.addr();
    if let Some(location) = host::location(address).filter(|&location| location != Location::Host) {
        return Ok(location);
    }
    if Pin::holds(address) {
        return Ok(Location::Pinned);
    }
    let found = devices()?.offload.iter().find_map(|target| target.locate(address));
    Ok(found.unwrap_or(Location::Host))
}
