//! Arrays of any rank, on the device and on the host.

use std::ops::{Index, IndexMut};

use omp::prelude::*;

/// A row-major array. On the host it is a view's mirror; in a kernel it is the view itself.
#[declare_mapper]
pub struct Array<T, const RANK: usize> {
    pub extents: [usize; RANK],
    pub elements: Vec<T>,
}

impl<T: Plain + Default, const RANK: usize> Array<T, RANK> {
    pub fn new(extents: [usize; RANK]) -> Self {
        Self { extents, elements: vec![T::default(); extents.iter().product()] }
    }
}

impl<T, const RANK: usize> Array<T, RANK> {
    fn offset(&self, index: [usize; RANK]) -> usize {
        index.into_iter().zip(self.extents).fold(0, |offset, (at, extent)| {
            assert!(at < extent, "an index is outside its view");
            offset * extent + at
        })
    }
}

impl<T, const RANK: usize> Index<[usize; RANK]> for Array<T, RANK> {
    type Output = T;

    fn index(&self, index: [usize; RANK]) -> &T {
        &self.elements[self.offset(index)]
    }
}

impl<T, const RANK: usize> IndexMut<[usize; RANK]> for Array<T, RANK> {
    fn index_mut(&mut self, index: [usize; RANK]) -> &mut T {
        let offset = self.offset(index);
        &mut self.elements[offset]
    }
}

/// An array that lives on the device.
pub struct View<T: Plain, const RANK: usize>(Resident<Array<T, RANK>>);

impl<T: Plain + Default, const RANK: usize> View<T, RANK> {
    pub fn new(extents: [usize; RANK]) -> Result<Self, omp::Error> {
        Ok(Self(Resident::new(Array::new(extents))?))
    }

    /// An array of the same shape on the host.
    pub fn create_mirror(&self) -> Array<T, RANK> {
        Array::new(self.array().extents)
    }
}

/// A view or a mirror, as a kernel's argument.
pub trait Storage<T, const RANK: usize> {
    fn array(&self) -> &Array<T, RANK>;
    fn array_mut(&mut self) -> &mut Array<T, RANK>;
}

impl<T, const RANK: usize> Storage<T, RANK> for Array<T, RANK> {
    fn array(&self) -> &Self {
        self
    }

    fn array_mut(&mut self) -> &mut Self {
        self
    }
}

impl<T: Plain, const RANK: usize> Storage<T, RANK> for View<T, RANK> {
    fn array(&self) -> &Array<T, RANK> {
        self.0.device()
    }

    fn array_mut(&mut self) -> &mut Array<T, RANK> {
        self.0.device_mut()
    }
}

/// Copies in any direction: a view is present already, so only a mirror is mapped.
#[offload]
pub fn deep_copy<T: Plain, const RANK: usize>(to: &mut impl Storage<T, RANK>, from: &impl Storage<T, RANK>) {
    let (to, from) = (to.array_mut(), from.array());
    assert_eq!(to.extents, from.extents, "the two sides of a copy differ in shape");
    #[omp(target teams distribute parallel for map(from: to.elements) map(to: from.elements))]
    for i in 0..to.elements.len() {
        to.elements[i] = from.elements[i];
    }
}
