//! Which types cross to a device, and how the runtime finds the buffers inside a value.
//!
//! A value is either *bitwise*, and then its address identifies it in the presence table, or
//! *structured*: it holds pointers, has no identity, and is rebuilt for each launch around the
//! bitwise buffers that it leads to.

#[cfg(feature = "ndarray")]
pub(crate) mod array;
#[warn(missing_docs)]
mod bitwise;
mod containers;
mod element;
mod field;
pub(crate) mod integer;
mod leaf;
mod other_crates;
mod primitives;
mod row;
mod section;
mod statics;
pub(crate) mod strided;

use std::any::TypeId;

pub use bitwise::Bitwise;
pub use containers::{Hold, Pointee, Pointer, Referent, SlicePointer};
pub use element::Element;
pub use field::{MappedField, PlainField};
pub use leaf::Clause;
pub(crate) use leaf::Leaf;
pub use row::{Row, Run, part_rows, require_row};
pub use section::Section;
pub(crate) use section::{select, subrun};
pub(crate) use statics::can_change;
pub use statics::{FunctionAddress, Global, Static, StaticKind};
pub use strided::Strided;

/// Device allocations are aligned to this, so no type that crosses may need more.
pub(crate) const ALIGN: usize = 256;

/// A `Copy` type with no pointer in it, which crosses to a device bit for bit.
///
/// Derive it with [`#[derive(Plain)]`](macro@crate::Plain). Numbers, `bool`, `char`, and arrays,
/// tuples, options and results of `Plain` types are `Plain`.
///
/// # Safety
///
/// Only the derive may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be copied to a device bit for bit",
    label = "not `omp::Plain`",
    note = "derive `omp::Plain` for a `Copy` type that holds no pointer"
)]
pub unsafe trait Plain: Map + Copy + Send + Sync + 'static {
    /// `None` unless it is a primitive integer.
    #[doc(hidden)]
    const INTEGER: Option<Signedness> = None;
}

#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Signedness {
    Signed,
    Unsigned,
}

/// A type that can be mapped to a device, deeply.
///
/// Derive it with [`#[declare_mapper]`](crate::declare_mapper). [`Plain`] types, atomics, and
/// references, slices, `Vec`s, `Box`es, arrays, tuples and options of `Map` types are `Map`.
///
/// # Safety
///
/// Only the macros may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot cross to a device",
    label = "neither `omp::Plain` nor `omp::Map`",
    note = "derive `omp::Plain` for a `Copy` type without pointers, \
        or put `#[declare_mapper]` on a type that owns buffers",
    note = "a mapper that has a name applies only where a clause says `mapper(name)`"
)]
pub unsafe trait Map<Mapper = Unnamed>: Sized {
    #[doc(hidden)]
    const SHAPE: Shape;

    /// Shows `visitor` each part of the structured value at `this`, which must be valid for reads.
    #[doc(hidden)]
    unsafe fn visit<V: Visitor>(_this: *mut Self, _visitor: &mut V) {}

    /// Whether a field or element of type `part` starts `offset` bytes into this bitwise type.
    #[doc(hidden)]
    fn has_field(_offset: usize, _part: TypeId) -> bool {
        false
    }

    /// What the runtime sees a run of this bitwise type as: itself, or an array's innermost elements.
    #[doc(hidden)]
    const ELEMENT: &'static Element = Element::of::<Self, Mapper>();

    /// For a reference to bitwise elements, which crosses without an image.
    #[doc(hidden)]
    const REFERENT: Option<Referent> = None;
}

/// A number, `bool` or `char`, whose operators are the language's own.
pub trait Scalar: Copy {}

/// A type's default mapper.
pub struct Unnamed;

/// The mapper whose name has this hash.
pub struct Named<const HASH: u64>;

/// Whether a `T` at offset `start` is, or holds, a `part` at `offset`.
pub fn has_part<T: Map<M>, M>(start: usize, offset: usize, part: TypeId) -> bool {
    offset.checked_sub(start).is_some_and(|offset| {
        (offset == 0 && part == typeid::of::<T>()) || (offset < size_of::<T>() && T::has_field(offset, part))
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repr {
    /// Bitwise, and every bit pattern is a value.
    AnyBits,
    /// Bitwise, with padding or with bit patterns that are no value.
    SomeBits,
    /// Atomic integers of this many bytes, or an array of them.
    Atomic(u8),
    Structured,
}

/// What the runtime knows of a mappable type at compile time.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub repr: Repr,
    pub category: Category,
    /// Whether an atomic can be reached from it, so that a shared borrow can write.
    pub atomics: bool,
    /// Whether a mapper may leave out one of its fields, of whose type nothing is known.
    pub omits_fields: bool,
}

/// OpenMP's variable categories, which decide the implicit mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Scalar,
    Aggregate,
    /// `&T` or `&mut T`, with the layout of `T` if that is one structured value.
    Reference(Option<std::alloc::Layout>),
    Pointer,
}

impl Shape {
    pub const STRUCTURED: Self = Self::aggregate(Repr::Structured);

    pub(crate) const fn aggregate(repr: Repr) -> Self {
        Self { repr, category: Category::Aggregate, atomics: matches!(repr, Repr::Atomic(_)), omits_fields: false }
    }

    pub(crate) const fn scalar(repr: Repr) -> Self {
        Self { category: Category::Scalar, ..Self::aggregate(repr) }
    }

    /// The shape of a struct or enum with these fields. `dense` says that they fill it.
    pub const fn record(mut fields: &[Self], dense: bool) -> Self {
        let mut shape = Self::aggregate(if dense { Repr::AnyBits } else { Repr::SomeBits });
        while let [field, rest @ ..] = fields {
            shape.atomics |= field.atomics;
            shape.omits_fields |= field.omits_fields;
            shape.repr = match (shape.repr, field.repr) {
                (Repr::Structured, _) | (_, Repr::Structured | Repr::Atomic(_)) => Repr::Structured,
                (Repr::AnyBits, Repr::AnyBits) => Repr::AnyBits,
                _ => Repr::SomeBits,
            };
            fields = rest;
        }
        shape
    }

    /// The same parts, reached through a pointer.
    pub const fn structured(self) -> Self {
        Self { atomics: self.atomics, omits_fields: self.omits_fields, ..Self::STRUCTURED }
    }

    /// The same parts, chosen by a mapper.
    pub const fn chosen(self) -> Self {
        Self { omits_fields: true, ..self.structured() }
    }

    pub(crate) const fn is_structured(self) -> bool {
        matches!(self.repr, Repr::Structured)
    }

    pub(crate) const fn is_plain(self) -> bool {
        matches!(self.repr, Repr::AnyBits | Repr::SomeBits)
    }
}

/// The copies that a map type asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Motion {
    pub to: bool,
    pub from: bool,
}

impl Motion {
    pub const ALLOC: Self = Self { to: false, from: false };
    pub const TO: Self = Self { to: true, from: false };
    pub const FROM: Self = Self { to: false, from: true };
    pub const TOFROM: Self = Self { to: true, from: true };

    /// OpenMP's decay table: a copy happens only if the construct and the mapper both ask for it.
    pub(crate) fn decay(self, in_mapper: Self) -> Self {
        Self { to: self.to && in_mapper.to, from: self.from && in_mapper.from }
    }
}

/// Receives the parts of a structured value. Every `place` points into that value.
#[allow(clippy::missing_safety_doc, reason = "the one contract is that of `Map::visit`")]
pub trait Visitor {
    unsafe fn field<T: Map<M>, M>(&mut self, place: *mut T, motion: Motion);

    /// A field that the mapper leaves out.
    unsafe fn unmapped<T: Default>(&mut self, place: *mut T);

    /// An enum, before the fields of its present variant.
    unsafe fn variant<T>(&mut self, place: *mut T);

    /// A function pointer.
    unsafe fn function(&mut self, place: *mut usize);

    /// A pointer, of whose elements the first `prefix` are mapped, or all.
    unsafe fn pointer<P: Pointer<Element: Map<M>>, M>(&mut self, place: *mut P, prefix: Option<usize>, motion: Motion);

    /// The parts of a mapper's clause that has the modifier `present`.
    fn present(&mut self, visit: impl FnOnce(&mut Self));
}

/// `part`, which lies inside `*whole`, with the right to write that `whole` has.
pub fn project<W, T>(whole: *mut W, part: &T) -> *mut T {
    whole.with_addr(std::ptr::from_ref(part).addr()).cast()
}
