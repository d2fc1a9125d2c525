//! What compiled Rust expects of the C library besides maths, for the device linker to link.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use omp_abi::{builtin, hooks};

/// # Safety
///
/// Both pointers have `len` readable bytes.
#[unsafe(export_name = builtin!(memcmp))]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> c_int {
    for index in 0..len {
        // SAFETY: both have at least that many bytes.
        let (left, right) = unsafe { (*left.add(index), *right.add(index)) };
        if left != right {
            return c_int::from(left) - c_int::from(right);
        }
    }
    0
}

/// The optimiser turns a search for a zero byte into a call of this.
///
/// # Safety
///
/// `text` is readable up to a zero byte.
#[unsafe(export_name = builtin!(strlen))]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    let mut len = 0;
    // SAFETY: the caller's promise. The read is volatile, or this loop would become that call too.
    while unsafe { text.add(len).read_volatile() } != 0 {
        len += 1;
    }
    len
}

#[unsafe(export_name = builtin!(fma))]
fn fma(x: f64, y: f64, z: f64) -> f64 {
    x.mul_add(y, z)
}

#[unsafe(export_name = builtin!(fmaf))]
fn fmaf(x: f32, y: f32, z: f32) -> f32 {
    x.mul_add(y, z)
}

/// Calls `word` with the offset of each whole `T` in `len` bytes, and `byte` with each one after.
#[inline(always)]
fn for_each_word<T>(len: usize, word: impl Fn(usize), byte: impl Fn(usize)) {
    // One, but the host's optimiser cannot know, and so cannot turn the loops back into `memcpy`.
    let one = usize::from(hooks::is_gpu());
    let (mut offset, words_end) = (0, len & size_of::<T>().wrapping_neg());
    while offset != words_end {
        word(offset);
        offset = offset.wrapping_add(size_of::<T>().wrapping_mul(one));
    }
    while offset != len {
        byte(offset);
        offset = offset.wrapping_add(one);
    }
}

/// `memcpy` and `memset` for pointers that are aligned to a word.
macro_rules! bulk_memory {
    ($($copy:ident $fill:ident $word:ty,)*) => {$(
        #[unsafe(export_name = builtin!($copy))]
        unsafe extern "C" fn $copy(to: *mut MaybeUninit<u8>, from: *const MaybeUninit<u8>, len: usize) {
            // SAFETY: the caller gives two aligned ranges of `len` bytes that do not overlap.
            unsafe {
                for_each_word::<$word>(
                    len,
                    |at| *to.wrapping_add(at).cast() = *from.wrapping_add(at).cast::<MaybeUninit<$word>>(),
                    |at| *to.wrapping_add(at) = *from.wrapping_add(at),
                );
            }
        }

        #[unsafe(export_name = builtin!($fill))]
        unsafe extern "C" fn $fill(to: *mut u8, byte: u8, len: usize) {
            // SAFETY: the caller gives an aligned range of `len` bytes.
            unsafe {
                for_each_word::<$word>(
                    len,
                    |at| *to.wrapping_add(at).cast() = <$word>::from_ne_bytes([byte; _]),
                    |at| *to.wrapping_add(at) = byte,
                );
            }
        }
    )*};
}

bulk_memory! {
    copy_32 fill_32 u32,
    copy_64 fill_64 u64,
}

/// `memmove`, likewise.
macro_rules! moves {
    ($($name:ident $word:ty,)*) => {$(
        #[unsafe(export_name = builtin!($name))]
        unsafe extern "C" fn $name(to: *mut MaybeUninit<u8>, from: *const MaybeUninit<u8>, len: usize) {
            // SAFETY: the caller gives two aligned ranges of `len` bytes.
            let word = |at| unsafe {
                *to.wrapping_add(at).cast() = *from.wrapping_add(at).cast::<MaybeUninit<$word>>()
            };
            // SAFETY: as above.
            let byte = |at| unsafe { *to.wrapping_add(at) = *from.wrapping_add(at) };
            if to.addr() <= from.addr() {
                return for_each_word::<$word>(len, word, byte);
            }
            // From the end: first the odd bytes, and then the words.
            let words_end = len & size_of::<$word>().wrapping_neg();
            let last_byte = |at: usize| byte(len.wrapping_sub(at).wrapping_sub(1));
            for_each_word::<u8>(len.wrapping_sub(words_end), last_byte, last_byte);
            let last_word = |at| word(words_end.wrapping_sub(at).wrapping_sub(size_of::<$word>()));
            for_each_word::<$word>(words_end, last_word, byte);
        }
    )*};
}

moves! {
    move_8 u8,
    move_32 u32,
    move_64 u64,
}
