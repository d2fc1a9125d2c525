//! Whether a statement between regions runs none of the user's code. None of these can fail to compile.

use std::any::type_name;
use std::marker::PhantomData;
use std::mem;

use super::TypeOf;

/// The type of an expression that stands in unreachable code.
#[inline(always)]
pub fn type_in<T>(_: Option<T>) -> TypeOf<T> {
    TypeOf(PhantomData)
}

pub fn never() -> ! {
    unreachable!("only its type is wanted")
}

pub fn borrow<'a, T: ?Sized>(_: *const T) -> &'a T {
    never()
}

impl<T: ?Sized> TypeOf<&T> {
    #[inline]
    pub fn is_to_primitive(self) -> bool {
        macro_rules! is_among {
            ($($primitive:ty)*) => { $(typeid::of::<T>() == typeid::of::<$primitive>())||* };
        }
        is_among!(usize f64 f32 i32 u32 bool u64 i64 u8 i8 u16 i16 isize u128 i128 char)
    }

    #[inline(always)]
    pub fn is_to_destructor(self) -> bool {
        mem::needs_drop::<T>()
    }
}

impl<F> TypeOf<F> {
    /// No trait can tell, and a name that has changed would only cost a wait.
    #[inline]
    pub fn is_swap(self) -> bool {
        let ours = type_name::<F>().split('<').next();
        ours == std::any::type_name_of_val(&mem::swap::<()>).split('<').next()
    }
}
