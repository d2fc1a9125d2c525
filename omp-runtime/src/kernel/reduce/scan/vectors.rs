//! The prefixes of a run of values on one core, a vector at a time.

use super::{Scanner, advance};
use crate::exec::cpu::Vectors;

/// Replaces each value by its prefix, and makes `total` cover them all.
#[inline(always)]
pub(super) fn scan<R: Scanner, const INCLUSIVE: bool>(
    vectors: Option<Vectors>,
    scanner: &R,
    total: &mut R::Partial,
    values: &mut [R::Partial],
) {
    let mut done = 0;
    if const { R::IS_NUMBER && matches!(size_of::<R::Partial>(), 4 | 8) } {
        // SAFETY: the values are numbers, and the processor has these vectors.
        done = vectors.map_or(0, |it| unsafe { whole::<R, INCLUSIVE>(it, scanner, total, values) });
    }
    for value in &mut values[done..] {
        *value = advance::<R, INCLUSIVE>(total, *value);
    }
}

#[cfg(not(all(target_arch = "x86_64", not(debug_assertions))))]
unsafe fn whole<R: Scanner, const INCLUSIVE: bool>(
    _: Vectors,
    _: &R,
    _: &mut R::Partial,
    _: &mut [R::Partial],
) -> usize {
    0
}

#[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
use x86::whole;

#[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::{__m256i, __m512i};
    use std::marker::PhantomData;
    use std::mem;

    use super::{Scanner, Vectors};

    /// Scans as many values as fill vectors, and gives their number.
    ///
    /// # Safety
    ///
    /// A value is a number of 4 or 8 bytes.
    #[inline(always)]
    pub unsafe fn whole<R: Scanner, const INCLUSIVE: bool>(
        vectors: Vectors,
        scanner: &R,
        total: &mut R::Partial,
        values: &mut [R::Partial],
    ) -> usize {
        macro_rules! with {
            ($features:literal, $register:ty, $class:ident) => {{
                #[target_feature(enable = $features)]
                unsafe fn scan<R: Scanner, const INCLUSIVE: bool>(
                    scanner: &R,
                    total: &mut R::Partial,
                    values: &mut [R::Partial],
                ) -> usize {
                    let pin = |mut vector: $register| {
                        // SAFETY: it is only a comment.
                        unsafe { asm!("/* {} */", inout($class) vector, options(pure, nomem, nostack, preserves_flags)) };
                        vector
                    };
                    // SAFETY: the caller's promise.
                    unsafe { in_registers::<_, R, INCLUSIVE>(pin, scanner, total, values) }
                }
                // SAFETY: the caller's promise, and these features were detected.
                unsafe { scan::<R, INCLUSIVE>(scanner, total, values) }
            }};
        }
        match vectors {
            Vectors::Avx512 => with!("avx512f,avx512bw,avx512dq,avx512vl", __m512i, zmm_reg),
            Vectors::Avx2 => with!("avx2", __m256i, ymm_reg),
        }
    }

    /// A register of values, by way of which the optimiser sees that the same is done to each.
    #[derive(Clone, Copy)]
    struct Vector<'p, V, T, Pin> {
        bits: V,
        /// Hides where the bits came from. The optimiser would otherwise take a chain of steps apart into scalars.
        pin: &'p Pin,
        of: PhantomData<T>,
    }

    impl<'p, V: Copy, T: Copy, Pin: Fn(V) -> V + Copy> Vector<'p, V, T, Pin> {
        const LANES: usize = size_of::<V>() / size_of::<T>();

        /// # Safety
        ///
        /// A `V` is nothing but several `T`s, and any bits are valid for both.
        #[inline(always)]
        unsafe fn new(bits: V, pin: &'p Pin) -> Self {
            Self { bits: pin(bits), pin, of: PhantomData }
        }

        #[inline(always)]
        fn lane(&self, index: usize) -> T {
            // SAFETY: it is one of the lanes.
            unsafe { (&raw const self.bits).cast::<T>().add(index % Self::LANES).read() }
        }

        #[inline(always)]
        fn map(mut self, lane: impl Fn(usize, T) -> T) -> Self {
            for index in 0..Self::LANES {
                // SAFETY: it is one of the lanes.
                unsafe { (&raw mut self.bits).cast::<T>().add(index).write(lane(index, self.lane(index))) };
            }
            Self { bits: (self.pin)(self.bits), ..self }
        }

        #[inline(always)]
        fn shifted(self, fill: T) -> Self {
            self.map(|index, _| if index == 0 { fill } else { self.lane(index - 1) })
        }

        #[inline(always)]
        fn after<R: Scanner<Partial = T>>(self, before: Self) -> Self {
            self.map(|index, own| R::combine(before.lane(index), own))
        }

        /// Joins the scanned runs of `COVERED` lanes in pairs. Few values then cross 16 bytes, which is slow.
        #[inline(always)]
        fn doubled<R: Scanner<Partial = T>, const COVERED: usize>(self, identity: Self) -> Self {
            let before = |index, own| if index & COVERED == 0 { own } else { self.lane(index / COVERED * COVERED - 1) };
            if const { COVERED < Self::LANES } { self.after::<R>(identity.map(before)) } else { self }
        }
    }

    /// # Safety
    ///
    /// As for [`Vector::new`], and a vector has at most 16 lanes.
    #[inline(always)]
    unsafe fn in_registers<V: Copy, R: Scanner, const INCLUSIVE: bool>(
        pin: impl Fn(V) -> V + Copy,
        scanner: &R,
        total: &mut R::Partial,
        values: &mut [R::Partial],
    ) -> usize {
        let lanes = size_of::<V>() / size_of::<R::Partial>();
        // SAFETY: the caller's promise, and each chunk is as long as a vector.
        unsafe {
            let identity = Vector::new(mem::zeroed(), &pin).map(|_, _| scanner.identity());
            let mut before = identity.map(|_, _| *total);
            for chunk in values.chunks_exact_mut(lanes) {
                let place = chunk.as_mut_ptr().cast::<V>();
                let pairs = Vector::new(place.read_unaligned(), &pin).doubled::<R, 1>(identity);
                let own = pairs.doubled::<R, 2>(identity).doubled::<R, 4>(identity).doubled::<R, 8>(identity);
                let prefixes = own.after::<R>(before);
                place.write_unaligned(if INCLUSIVE { prefixes } else { prefixes.shifted(before.lane(0)) }.bits);
                // The next vector would wait far longer for the last of the prefixes.
                before = own.map(|_, _| own.lane(lanes - 1)).after::<R>(before);
            }
            *total = before.lane(0);
        }
        values.len() / lanes * lanes
    }
}
