//! Raw pointers to host memory. A section of one is mapped, and a region gets the address of the device's copy.

use std::ptr;

use super::lookup::Lookup;
use super::region::Region;
use crate::base::error::{Error, ErrorKind, OrRaise};
use crate::base::requirement::Requirement;
use crate::device::{Location, Usage};
use crate::types::Section;

/// `*const T` or `*mut T`.
pub trait Address: Copy {
    type Item;
    type Elements;

    /// From its first element to the last of these sections. Only the user's `unsafe` can vouch for them.
    #[track_caller]
    fn elements(self, sections: &[Section]) -> Self::Elements {
        let end = sections.iter().map(|section| section.indices(usize::MAX).end).max().unwrap_or(0);
        assert!(end != usize::MAX, "a section of a raw pointer needs an end");
        self.with_len(end)
    }

    #[doc(hidden)]
    fn with_len(self, len: usize) -> Self::Elements;
    #[doc(hidden)]
    fn host(self) -> usize;
    #[doc(hidden)]
    fn at(address: usize) -> Self;

    /// What a region that writes through it borrows. Unlike a buffer, the pointer itself need not be `mut`.
    #[inline(always)]
    fn omp_to_write(self) -> Self {
        self
    }
}

/// Method lookup comes here only for what is no raw pointer.
pub trait BorrowsToWrite {
    #[inline(always)]
    fn omp_to_write(&mut self) -> &Self {
        self
    }
}
impl<T: ?Sized> BorrowsToWrite for T {}

macro_rules! addresses {
    ($($pointer:ty => $elements:ty),*) => {$(
        impl<T> Address for $pointer {
            type Item = T;
            type Elements = $elements;

            fn with_len(self, len: usize) -> $elements {
                ptr::slice_from_raw_parts_mut(self as *mut T, len)
            }

            fn host(self) -> usize {
                self.expose_provenance()
            }

            fn at(address: usize) -> Self {
                ptr::with_exposed_provenance_mut::<T>(address)
            }
        }
    )*};
}
addresses!(*const T => *const [T], *mut T => *mut [T]);

impl Region {
    /// `pointer` for the device, where the start of `section` must be present. Null stays as it is, and so does
    /// an address of the device.
    #[track_caller]
    pub fn translate<P: Address>(&self, pointer: P, section: Section, name: &'static str) -> P {
        let indices = section.indices(usize::MAX);
        let Some(environment) = self.environment.filter(|_| pointer.host() != 0 && !Requirement::shares_host_memory())
        else {
            return pointer;
        };
        let offset = indices.start.wrapping_mul(size_of::<P::Item>());
        let first = pointer.host().wrapping_add(offset);
        let own = self
            .blocks
            .ending_after(first)
            .next()
            .map(|entry| &entry.block)
            .filter(|block| block.host.contains(&first));
        match own.cloned().or_else(|| environment.block_at(first)) {
            Some(block) => {
                // For the order of tasks, the kernel may write all that the pointer can reach.
                self.route().claim(block.device..block.device + block.host.len(), Usage::Write).or_raise(self.site);
                P::at(block.expose(first).wrapping_sub(offset))
            }
            None if environment.device.locate(first) == Some(Location::Device(environment.device.number())) => {
                self.expose(first);
                pointer
            }
            None if indices.is_empty() => P::at(0),
            None => {
                let cause = format!(
                    "it points to nothing that is mapped; say `map({name}[0..n])`, or for a device's address `is_device_ptr({name})`"
                );
                Error::new(ErrorKind::Mapping, cause).about(name).raise(self.site)
            }
        }
    }
}
