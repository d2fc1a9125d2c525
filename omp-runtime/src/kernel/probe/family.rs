//! The primitive types that have an operation, so that a method of that name is the language's own.

use crate::types::Scalar;

pub struct Primitives;
pub struct Numbers;
pub struct Floats;
pub struct Integers;
pub struct Signed;
pub struct Unsigned;
/// For a function, which is never the language's own.
pub struct Nothing;

pub trait Member<Family> {}

impl<T: Scalar> Member<Primitives> for T {}

macro_rules! members {
    ($($families:tt: $($member:ty),*;)*) => {$($(members!($member $families);)*)*};
    ($member:ty [$($family:ty),*]) => {$(impl Member<$family> for $member {})*};
}

members! {
    [Numbers, Integers, Unsigned]: u8, u16, u32, u64, u128, usize;
    [Numbers, Integers, Signed]: i8, i16, i32, i64, i128, isize;
    [Numbers, Floats, Signed]: f32, f64;
}
