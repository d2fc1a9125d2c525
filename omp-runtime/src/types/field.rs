//! What the macros' implementations of [`Map`] ask of a field.
//!
//! They ask it all through one trait. A field of the wrong type then gets the same error each time, which rustc
//! shows once, and the struct's own uses get none.

use std::any::TypeId;

use super::{Map, Motion, Plain, Shape, Unnamed, Visitor, has_part};

macro_rules! fields {
    ($($(#[$attribute:meta])* $name:ident $(<$parameter:ident>)? for $bound:path, with $mapper:ty;)*) => {$(
        $(#[$attribute])*
        pub trait $name $(<$parameter>)?: Sized {
            const SHAPE: Shape;

            /// # Safety
            ///
            /// As for [`Map::visit`].
            unsafe fn show(place: *mut Self, motion: Motion, visitor: &mut impl Visitor);

            fn has_part(start: usize, offset: usize, part: TypeId) -> bool;
        }

        #[diagnostic::do_not_recommend]
        impl<T: $bound $(, $parameter)?> $name $(<$parameter>)? for T {
            const SHAPE: Shape = <T as Map<$mapper>>::SHAPE;

            #[inline(always)]
            unsafe fn show(place: *mut T, motion: Motion, visitor: &mut impl Visitor) {
                // SAFETY: the caller's promise.
                unsafe { visitor.field::<T, $mapper>(place, motion) }
            }

            #[inline(always)]
            fn has_part(start: usize, offset: usize, part: TypeId) -> bool {
                has_part::<T, $mapper>(start, offset, part)
            }
        }
    )*};
}

fields! {
    #[diagnostic::on_unimplemented(
        message = "a field of type `{Self}` cannot be copied to a device bit for bit",
        label = "not `omp::Plain`",
        note = "derive `omp::Plain` for the field's type too; \
            if that owns a buffer, put `#[declare_mapper]` on this type in the place of the derive"
    )]
    PlainField for Plain, with Unnamed;

    #[diagnostic::on_unimplemented(
        message = "a field of type `{Self}` cannot cross to a device",
        label = "neither `omp::Plain` nor `omp::Map`",
        note = "give its type the derive or a mapper too, or leave the field on the host by naming the others: \
            `#[declare_mapper(map(a, b))]`"
    )]
    MappedField<M> for Map<M>, with M;
}
