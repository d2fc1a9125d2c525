//! A run of values whose type is described at run time, so that the code which maps it is compiled once.

use std::alloc::Layout;
use std::ptr;

use super::walk::Walk;
use crate::base::error::Result;
use crate::types::{Element, Map, Referent, Shape};

#[derive(Clone, Copy)]
pub(crate) struct AnyRun {
    pub(super) first: *mut u8,
    pub(super) len: usize,
    pub(super) ty: &'static Type,
}

/// What [`Map`] says of a type.
pub(super) struct Type {
    pub layout: Layout,
    pub shape: Shape,
    pub element: &'static Element,
    pub referent: Option<Referent>,
    visit: unsafe fn(AnyRun, &mut Walk),
}

impl AnyRun {
    #[inline(always)]
    pub fn of<T: Map<M>, M>(run: *mut [T]) -> Self {
        let ty = &const {
            Type {
                layout: Layout::new::<T>(),
                shape: T::SHAPE,
                element: T::ELEMENT,
                referent: T::REFERENT,
                visit: |Self { first, len, .. }, walk| {
                    // SAFETY: these are the parts of `run`, which may be read.
                    unsafe { walk.elements::<T, M>(ptr::slice_from_raw_parts_mut(first.cast(), len)) };
                },
            }
        };
        Self { first: run.cast(), len: run.len(), ty }
    }

    /// # Safety
    ///
    /// The run is valid for reads.
    pub(super) unsafe fn show_to(self, mut walk: Walk) -> Result<()> {
        // SAFETY: the function is that of this run's type.
        unsafe { (self.ty.visit)(self, &mut walk) };
        walk.finish()
    }
}
