//! Vectors, and the intrinsics that work on any type.

use super::api::*;
use super::builder::UNNAMED;
use super::{Builder, Module, give_up};

impl Type {
    pub fn times(self, lanes: u32) -> Self {
        LLVMVectorType(self, lanes)
    }

    pub fn lanes(self) -> u32 {
        LLVMGetVectorSize(self)
    }

    /// What each lane holds, if it is a vector.
    pub fn lane_type(self) -> Option<Self> {
        (LLVMGetTypeKind(self) == LLVMGetTypeKind(Self::f32().times(2))).then(|| LLVMGetElementType(self))
    }

    pub fn is_float(self) -> bool {
        self == Self::f32() || self == Self::f64()
    }

    /// The size of a truth value, a pointer of the host's, or a number that a vector can hold.
    pub fn bits(self) -> Option<u32> {
        let others = [(Self::pointer(), 64), (Self::f64(), 64), (Self::f32(), 32)];
        let mut sizes = [64, 32, 1, 8, 16].into_iter().map(|bits| (Self::int(bits), bits)).chain(others);
        sizes.find(|&(ty, _)| ty == self).map(|(_, bits)| bits)
    }
}

impl Value<'_> {
    pub fn poison(ty: Type) -> Self {
        LLVMGetPoison(ty)
    }

    pub fn all_ones(ty: Type) -> Self {
        LLVMConstAllOnes(ty)
    }

    /// The numbers of the lanes that it takes, if it is a shuffle and leaves none undefined.
    pub fn picked_lanes(self) -> Option<Vec<u32>> {
        let shuffle = LLVMIsAShuffleVectorInst(self)?;
        // SAFETY: it is a shuffle, and each place is in its mask.
        unsafe {
            (0..LLVMGetNumMaskElements(shuffle)).map(|at| LLVMGetMaskValue(shuffle, at).try_into().ok()).collect()
        }
    }

    /// As many of the number's low bits as `ty` has.
    pub fn wrapped(ty: Type, number: i64) -> Self {
        Self::int(ty, number as u64 & u64::MAX >> (64 - ty.bits().expect("it is an integer")))
    }

    pub fn vector(ty: Type, numbers: impl IntoIterator<Item = i64>) -> Self {
        let lanes: Vec<_> = numbers.into_iter().map(|number| Self::wrapped(ty, number)).collect();
        // SAFETY: the pointer and the count describe a slice.
        unsafe { LLVMConstVector(lanes.as_ptr(), lanes.len() as u32) }
    }
}

impl Module {
    /// The instance of an intrinsic for the types that end its full name.
    pub fn intrinsic(&self, name: &str, types: &[Type]) -> Value<'_> {
        // SAFETY: the pointers and lengths describe a string and a slice.
        unsafe {
            match LLVMLookupIntrinsicID(name.as_ptr(), name.len()) {
                0 => give_up(format_args!("LLVM has no intrinsic `{name}`")),
                id => LLVMGetIntrinsicDeclaration(self.handle(), id, types.as_ptr(), types.len()),
            }
        }
    }
}

impl<'m> Builder<'m> {
    pub fn lane(&self, vector: Value<'m>, index: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildExtractElement(self.0, vector, index, UNNAMED) }
    }

    pub fn with_lane(&self, vector: Value<'m>, index: u32, value: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildInsertElement(self.0, vector, value, Value::int(Type::int(32), index.into()), UNNAMED) }
    }

    /// The lanes with these numbers, where those of `second` follow those of `first`.
    pub fn shuffle(&self, [first, second]: [Value<'m>; 2], lanes: impl Iterator<Item = u32>) -> Value<'m> {
        let lanes = Value::vector(Type::int(32), lanes.map(i64::from));
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildShuffleVector(self.0, first, second, lanes, UNNAMED) }
    }

    pub fn splat(&self, value: Value<'m>, lanes: u32) -> Value<'m> {
        let empty = Value::poison(value.ty().times(lanes));
        self.shuffle([self.with_lane(empty, 0, value), empty], (0..lanes).map(|_| 0))
    }
}
