//! Turns a body's variables into arguments, and runs it.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

use super::erased::Erased;
use super::run;
use crate::base::error::OrRaise;
use crate::device::Sweep;
use crate::kernel::job::{Construct, Job};
use crate::kernel::share::{InPlace, RowWindow, Share};
use crate::kernel::view::guarded::Guarded;
use crate::kernel::view::whole::{Passing, SMALL, Source, Whole, mode};
use crate::kernel::view::window::{Stretch, Window};
use crate::mapping::{Access, Captured, Captures, Inline, Item, Region, Rule};
use crate::types::{Category, Clause, Motion, Plain, Row, Section, Unnamed, subrun};

/// One launch, while its variables are gathered.
pub struct Launch<Context>(pub(crate) Context);

impl<C> Launch<C> {
    #[inline(always)]
    #[track_caller]
    pub fn read<'a, M, const MODE: u8, T>(&mut self, variable: &'a T, item: Item) -> Whole<'a, T, C, M, MODE>
    where
        C: Share<T, M>,
    {
        const { assert!(MODE < mode::WRITE) };
        // SAFETY: the handle keeps the borrow.
        unsafe { self.whole(ptr::from_ref(variable).cast_mut(), item) }
    }

    #[inline(always)]
    #[track_caller]
    pub fn write<'a, M, const MODE: u8, T>(&mut self, variable: &'a mut T, item: Item) -> Whole<'a, T, C, M, MODE>
    where
        C: Share<T, M>,
    {
        // SAFETY: the handle keeps the borrow.
        unsafe { self.whole(variable, item) }
    }

    /// # Safety
    ///
    /// The variable is borrowed for `'a`, exclusively if `MODE` writes.
    #[inline]
    #[track_caller]
    unsafe fn whole<'a, M, const MODE: u8, T>(&mut self, variable: *mut T, item: Item) -> Whole<'a, T, C, M, MODE>
    where
        C: Share<T, M>,
    {
        let passing = Whole::<T, C, M, MODE>::PASSING;
        let bitwise = const { !C::SHAPE.is_structured() };
        // SAFETY: the caller's promise; a small value fits in `value`.
        let source = unsafe {
            if bitwise && passing != Passing::Address {
                let is_scalar = const { matches!(C::SHAPE.category, Category::Scalar) };
                if size_of::<T>() == 0
                    || size_of::<T>() > SMALL
                    || matches!(item.rule, Rule::Private | Rule::Value)
                    || (is_scalar && item.rule == Rule::Variable)
                {
                    Source::Bytes(variable.cast())
                } else {
                    let mut value = [MaybeUninit::uninit(); _];
                    value.as_mut_ptr().cast::<T>().copy_from(variable, 1);
                    self.0.refresh(variable, value.as_mut_ptr().cast(), item);
                    Source::Read(value)
                }
            } else {
                let inline = match passing {
                    Passing::Address => Inline::Nothing,
                    Passing::Value | Passing::Copy => Inline::Value,
                    Passing::Referent(_) => Inline::Referent,
                };
                let access = Access { writable: MODE >= mode::WRITE, whole: true, in_struct: true, inline };
                match self.0.share(ptr::slice_from_raw_parts_mut(variable, 1), item, access) {
                    Captured::At(address, _) => Source::Address(address),
                    Captured::Bytes(bytes) => Source::Bytes(bytes),
                    Captured::Reference(words) => {
                        let mut value = [MaybeUninit::uninit(); _];
                        value.as_mut_ptr().cast::<[_; 2]>().write(words);
                        Source::Read(value)
                    }
                }
            }
        };
        Whole { source, borrow: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    pub fn lend<'a, M, T>(&mut self, variable: &'a mut T, item: Item) -> Guarded<'a, T>
    where
        C: Share<T, M>,
    {
        let access = Access { writable: true, whole: true, in_struct: true, inline: Inline::Nothing };
        // SAFETY: the handle keeps the borrow.
        unsafe {
            let Captured::At(address, _) = self.0.share(ptr::slice_from_raw_parts_mut(variable, 1), item, access)
            else {
                unreachable!()
            };
            Guarded::at(address)
        }
    }

    #[inline(always)]
    #[track_caller]
    pub fn window<'a, M, R: Row + ?Sized>(
        &mut self,
        row: &'a R,
        section: Section,
        item: Item,
    ) -> RowWindow<'a, C, R, M, false>
    where
        C: Share<R::Item, M>,
    {
        // SAFETY: the window keeps the borrow.
        unsafe { Window::new(self.stretch(ptr::from_ref(row).cast_mut(), section, item, false)) }
    }

    #[inline(always)]
    #[track_caller]
    pub fn window_mut<'a, M, R: Row + ?Sized>(
        &mut self,
        row: &'a mut R,
        section: Section,
        item: Item,
    ) -> RowWindow<'a, C, R, M, true>
    where
        C: Share<R::Item, M>,
    {
        const { assert!(!R::SHARED, "these elements are behind a shared reference, and cannot be written") };
        // SAFETY: the window keeps the borrow.
        unsafe { Window::new(self.stretch(row, section, item, true)) }
    }

    /// # Safety
    ///
    /// The row is borrowed until the launch ends, exclusively if `writable`.
    #[inline]
    #[track_caller]
    unsafe fn stretch<M, R: Row + ?Sized>(
        &mut self,
        row: *mut R,
        section: Section,
        item: Item,
        writable: bool,
    ) -> Stretch<R::Item>
    where
        C: Share<R::Item, M>,
    {
        // SAFETY: the row is borrowed.
        let (run, reach) = unsafe { (R::run(row), R::reach(row)) };
        let indices = section.indices(run.len());
        assert!(indices.start <= indices.end && indices.end <= run.len(), "the section is not within the array");
        let indices = indices.start.clamp(reach.start, reach.end)..indices.end.clamp(reach.start, reach.end);
        if R::ON_DEVICE {
            return Stretch { start: indices.start, end: indices.end, ..Stretch::whole(run) };
        }
        let access = Access { writable, whole: false, in_struct: R::INLINE, inline: Inline::Nothing };
        // SAFETY: the caller's promise, and the section is within the row.
        let Captured::At(address, present) = (unsafe { self.0.share(subrun(run, &indices), item, access) }) else {
            unreachable!()
        };
        let base = ptr::with_exposed_provenance_mut::<R::Item>(address).wrapping_sub(indices.start);
        Stretch { base, start: indices.start + present.start, end: indices.start + present.end, len: run.len() }
    }
}

impl<'r> Launch<Captures<'r>> {
    #[inline(always)]
    pub fn new(region: &'r mut Region) -> Self {
        Self(Captures::new(region))
    }

    /// For a loop that can run in chunks. It leaves the large uploads until it has been told of their `sweeps`.
    #[inline(always)]
    pub fn in_chunks(region: &'r mut Region) -> Self {
        region.postpone_uploads();
        Self::new(region)
    }

    pub fn has_large_copies(&self) -> bool {
        self.0.has_large_copies()
    }

    /// Tells how many steps its outermost loop has, and which indices of these rows each uses.
    pub fn sweeps(&mut self, steps: usize, rows: &[(&'static str, Option<Sweep>)]) {
        self.0.note_sweeps(steps, rows);
    }

    /// It is the launch's last use, but a move of so large a value would take time.
    #[track_caller]
    pub fn run<J: Job>(&mut self, job: J) -> J::Output {
        let mut erased = Erased::new(&job);
        // SAFETY: `job` holds the borrows of all that was shared.
        unsafe { run::with_captures(&mut self.0, &J::Construct::DESCRIPTION, &mut erased) };
        erased.output()
    }
}

impl Launch<InPlace> {
    pub const IN_PLACE: Self = Self(InPlace);
}

impl Region {
    /// A plain value as the device would read it.
    #[track_caller]
    pub fn current<T: Plain>(&self, place: &T, name: &'static str) -> T {
        let mut value = *place;
        if size_of::<T>() > 0 {
            // SAFETY: `value` is a `T`.
            unsafe { self.refresh::<T, Unnamed>(place, &raw mut value, Clause::new(name, Motion::TO)) }
                .or_raise(self.site);
        }
        value
    }

    /// Changes a plain value where the device would.
    #[track_caller]
    pub fn change<T: Plain>(&mut self, place: &mut T, name: &'static str, change: impl FnOnce(T) -> T) {
        // SAFETY: the place is borrowed exclusively, and no launch has the region.
        unsafe { self.modify(std::slice::from_mut(place), name, |value| value[0] = change(value[0])) }
            .or_raise(self.site);
    }
}

/// The same two, for a construct inside a region.
impl InPlace {
    #[inline(always)]
    pub fn current<T: Copy>(&self, place: &T, _: &'static str) -> T {
        *place
    }

    #[inline(always)]
    pub fn change<T: Copy>(&self, place: &mut T, _: &'static str, change: impl FnOnce(T) -> T) {
        *place = change(*place);
    }
}
