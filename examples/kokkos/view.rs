//! Arrays of any rank, on the device and on the host.

use std::ops::{Index, IndexMut};

use omp::prelude::*;

/// A row-major array. A lambda that names it gets the device's elements, and the host must index only a mirror.
#[declare_mapper]
pub struct View<T: Plain, const RANK: usize> {
    extents: [usize; RANK],
    elements: Vec<T>,
}

impl<T: Plain + Default, const RANK: usize> View<T, RANK> {
    /// One that lives on the device.
    pub fn new(extents: [usize; RANK]) -> Self {
        let view = Self::on_host(extents);
        omp!(target enter data map(to: view.elements));
        view
    }

    /// One of the same shape on the host.
    pub fn create_mirror(&self) -> Self {
        Self::on_host(self.extents)
    }

    fn on_host(extents: [usize; RANK]) -> Self {
        Self { extents, elements: vec![T::default(); extents.iter().product()] }
    }
}

impl<T: Plain, const RANK: usize> View<T, RANK> {
    pub fn extent(&self, axis: usize) -> usize {
        self.extents[axis]
    }

    /// The extents, and the elements for a pattern to share out.
    pub fn parts(&mut self) -> ([usize; RANK], &mut [T]) {
        (self.extents, &mut self.elements)
    }

    fn offset(&self, index: [usize; RANK]) -> usize {
        index.into_iter().zip(self.extents).fold(0, |offset, (at, extent)| {
            assert!(at < extent, "an index is outside its view");
            offset * extent + at
        })
    }
}

impl<T: Plain, const RANK: usize> Drop for View<T, RANK> {
    fn drop(&mut self) {
        omp!(target exit data map(delete: self.elements));
    }
}

impl<T: Plain, const RANK: usize> Index<[usize; RANK]> for View<T, RANK> {
    type Output = T;

    fn index(&self, index: [usize; RANK]) -> &T {
        &self.elements[self.offset(index)]
    }
}

impl<T: Plain, const RANK: usize> IndexMut<[usize; RANK]> for View<T, RANK> {
    fn index_mut(&mut self, index: [usize; RANK]) -> &mut T {
        let offset = self.offset(index);
        &mut self.elements[offset]
    }
}

/// Copies in any direction: a view on the device is present already, so only a mirror is mapped.
#[offload]
pub fn deep_copy<T: Plain, const RANK: usize>(to: &mut View<T, RANK>, from: &View<T, RANK>) {
    assert_eq!(to.extents, from.extents, "the two sides of a copy differ in shape");
    #[omp(target teams distribute parallel for map(from: to.elements) map(to: from.elements))]
    for i in 0..to.elements.len() {
        to.elements[i] = from.elements[i];
    }
}
