//! `Map` for the types that point at their elements.

use std::alloc::Layout;
use std::ptr;

use super::{Category, Element, Map, Motion, Shape, Visitor};
use crate::types::ALIGN;

/// One value or a slice, seen as a run of elements.
pub trait Pointee<M> {
    type Element: Map<M>;
    const SINGLE: bool;

    fn elements(this: *mut Self) -> *mut [Self::Element];
}

impl<T: Map<M>, M> Pointee<M> for T {
    type Element = T;
    const SINGLE: bool = true;

    fn elements(this: *mut T) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(this, 1)
    }
}

impl<T: Map<M>, M> Pointee<M> for [T] {
    type Element = T;
    const SINGLE: bool = false;

    fn elements(this: *mut [T]) -> *mut [T] {
        this
    }
}

/// What a pointer may do to its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Shared,
    Exclusive,
    /// Exclusive, and it may free them with the global allocator.
    Owned,
}

/// A type that points at a run of elements.
///
/// # Safety
///
/// The methods do as they say, and `HOLD` is true.
pub unsafe trait Pointer: Sized {
    type Element;
    const HOLD: Hold;

    /// Whether the elements lie side by side. If not, [`elements`](Self::elements) is not asked.
    fn is_contiguous(&self) -> bool {
        true
    }

    /// The length of `after`, if it has only dropped elements from the end of `before`.
    fn truncated_len(_before: &Self, _after: &Self) -> Option<usize> {
        None
    }

    /// For a type that has a [`truncated_len`](Self::truncated_len).
    fn truncate(&mut self, _len: usize) {}

    /// # Safety
    ///
    /// `this` is valid for reads.
    unsafe fn elements(this: *mut Self) -> *mut [Self::Element];

    /// Writes to `image`, which may be unaligned, a pointer like `this` but to `elements`.
    /// No reference to them is made, since they may be a GPU's.
    ///
    /// # Safety
    ///
    /// `this` is valid for reads and `image` for writes. `elements` are no more than `this` has.
    unsafe fn redirect(this: *mut Self, image: *mut Self, elements: *mut [Self::Element]);
}

/// A [`Pointer`] to bitwise elements, described at run time.
#[derive(Clone, Copy)]
pub struct Referent {
    pub(crate) element: &'static Element,
    pub(crate) exclusive: bool,
    /// The start and the bytes of a pointer's elements.
    pub(crate) extent: unsafe fn(*mut u8) -> (*mut u8, usize),
    /// [`Pointer::redirect`], to as many elements at an address.
    pub(crate) redirect: unsafe fn(*mut u8, *mut u8, usize),
}

impl Referent {
    const fn of<P: Pointer<Element: Map<M>>, M>() -> Self {
        assert!(align_of::<P::Element>() <= ALIGN, "a type aligned to more than 256 bytes cannot be mapped");
        Self {
            element: <P::Element as Map<M>>::ELEMENT,
            exclusive: !matches!(P::HOLD, Hold::Shared),
            extent: |this| {
                // SAFETY: the caller gives a valid `P`.
                let elements = unsafe { P::elements(this.cast()) };
                (elements.cast(), elements.len() * size_of::<P::Element>())
            },
            // SAFETY: the caller gives a valid `P`, and room for another.
            redirect: |this, image, address| unsafe {
                let (first, len) = (ptr::with_exposed_provenance_mut(address), P::elements(this.cast()).len());
                P::redirect(this.cast(), image.cast(), ptr::slice_from_raw_parts_mut(first, len));
            },
        }
    }
}

macro_rules! pointers {
    ($($hold:ident $one:ty, $many:ty => $category:expr;)*) => {$(
        // SAFETY: it has the layout of a raw pointer.
        unsafe impl<T> Pointer for $one {
            type Element = T;
            const HOLD: Hold = Hold::$hold;

            unsafe fn elements(this: *mut Self) -> *mut [T] {
                // SAFETY: `this` may be read, and has the layout of a raw pointer.
                ptr::slice_from_raw_parts_mut(unsafe { this.cast::<*mut T>().read() }, 1)
            }

            unsafe fn redirect(_: *mut Self, image: *mut Self, elements: *mut [T]) {
                // SAFETY: `image` may be written, and has the layout of a raw pointer.
                unsafe { image.cast::<*mut T>().write_unaligned(elements.cast()) }
            }
        }

        // SAFETY: it has the layout of a raw slice pointer.
        unsafe impl<T> Pointer for $many {
            type Element = T;
            const HOLD: Hold = Hold::$hold;

            unsafe fn elements(this: *mut Self) -> *mut [T] {
                // SAFETY: `this` may be read, and has the layout of a raw pointer.
                unsafe { this.cast::<*mut [T]>().read() }
            }

            unsafe fn redirect(_: *mut Self, image: *mut Self, elements: *mut [T]) {
                // SAFETY: `image` may be written, and has the layout of a raw pointer.
                unsafe { image.cast::<*mut [T]>().write_unaligned(elements) }
            }
        }

        map_pointer!($one => ($category, if T::SHAPE.is_structured() { Some(Layout::new::<T>()) } else { None }));
        map_pointer!($many => ($category, None));
    )*};
}

macro_rules! map_pointer {
    ($pointer:ty => ($is_reference:expr, $single:expr)) => {
        // SAFETY: it shows its one pointer.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Map<M>, M> Map<M> for $pointer {
            const SHAPE: Shape = Shape {
                category: if $is_reference { Category::Reference($single) } else { Category::Aggregate },
                ..T::SHAPE.structured()
            };
            const REFERENT: Option<Referent> =
                if $is_reference && !T::SHAPE.is_structured() { Some(Referent::of::<Self, M>()) } else { None };

            unsafe fn visit<V: Visitor>(this: *mut Self, visitor: &mut V) {
                // SAFETY: `this` is a valid pointer of this type.
                unsafe { visitor.pointer::<Self, M>(this, None, Motion::TOFROM) }
            }
        }
    };
}

pointers! {
    Shared &T, &[T] => true;
    Exclusive &mut T, &mut [T] => true;
    Owned Box<T>, Box<[T]> => false;
}
map_pointer!(Vec<T> => (false, None));

// SAFETY: the image has no spare capacity, so it reaches only the mapped elements.
unsafe impl<T> Pointer for Vec<T> {
    type Element = T;
    const HOLD: Hold = Hold::Owned;

    fn truncated_len(before: &Self, after: &Self) -> Option<usize> {
        (before.as_ptr() == after.as_ptr() && before.capacity() == after.capacity()).then_some(after.len())
    }

    fn truncate(&mut self, len: usize) {
        Vec::truncate(self, len);
    }

    unsafe fn elements(this: *mut Self) -> *mut [T] {
        // SAFETY: the caller's promise. `as_ptr` makes no reference to the elements.
        let this = unsafe { &*this };
        ptr::slice_from_raw_parts_mut(this.as_ptr().cast_mut(), this.len())
    }

    unsafe fn redirect(_: *mut Self, image: *mut Self, elements: *mut [T]) {
        // SAFETY: the image is never dropped on the host, unless its elements came from the global
        // allocator with this very capacity.
        unsafe { image.write_unaligned(Vec::from_raw_parts(elements.cast(), elements.len(), elements.len())) }
    }
}

/// A pointer that stays valid with fewer elements, so that a mapper can name a section of it.
#[diagnostic::on_unimplemented(
    message = "a mapper cannot take a section of `{Self}`",
    label = "not a `Vec`, slice reference or boxed slice"
)]
pub trait SlicePointer: Pointer {
    fn place(this: *mut Self) -> *mut Self {
        this
    }
}
impl<T> SlicePointer for Vec<T> {}
impl<T> SlicePointer for Box<[T]> {}
impl<T> SlicePointer for &[T] {}
impl<T> SlicePointer for &mut [T] {}
