//! The launches around a loop of a [staged](super::staged) region that reduces a section.
//!
//! The device plans them, and knows nothing of its own size. So each thread has a copy, and there are as many as fit.

use std::marker::PhantomData;

use super::Launch;
use super::section::{Helper, LEAGUE};
use super::staged::Scratch;
use crate::base::settings::settings;
use crate::exec::gpu;
use crate::kernel::argument::Bits;
use crate::kernel::construct::flat::FlatLoop;
use crate::kernel::job::Construct;
use crate::kernel::reduce::section::Updates;
use crate::kernel::reduce::section::layout::{Layout, Plan};
use crate::kernel::reduce::section::view::Private;
use crate::kernel::share::InPlace;
use crate::kernel::space::{Space, count};
use crate::kernel::view::window::{Window, window, window_mut};
use crate::types::{Plain, Row, Section};

/// On a GPU the copies take at most so many bytes, unless one is larger. One thread folds all those of an element.
const MOST_BYTES: usize = 64 << 20;
const MOST_COPIES: usize = 16 << 10;

pub struct StagedCopies<C, T, I> {
    storage: Scratch,
    layout: Layout<T>,
    identity: PhantomData<(C, I)>,
}

impl<C: Construct, T: Plain, I: Fn(&T) -> T + Copy> StagedCopies<C, T, I> {
    pub async fn new<R: Row<Item = T> + ?Sized>(
        _: &InPlace,
        _: C,
        (original, section, _): (&R, Section, &'static str),
        identity: I,
    ) -> Self {
        let original = window(original);
        let indices = section.indices(original.len());
        assert!(indices.start <= indices.end && indices.end <= original.len(), "the section is not within the array");
        let plan = Plan::for_cores(match gpu::is_running() {
            true => (MOST_BYTES / (indices.len() * size_of::<T>()).max(1)).clamp(1, MOST_COPIES),
            false => settings().map_or(1, |settings| settings.host_threads),
        });
        let storage = Scratch::new(plan.bytes::<C, T>(indices.len())).await;
        let layout = Layout::new(plan, storage.address(), indices.clone(), original.len());
        let all = count::<true, _>(0..plan.copies).times(count::<false, _>(indices));
        let body = move |(original, layout): (Window<'_, T, _, false>, Layout<T>),
                         (copy, index),
                         _: &mut (),
                         _,
                         _: &mut ()| {
            let original: &T = &original[index];
            // SAFETY: each iteration writes its own element of its own copy.
            unsafe { layout.copy(copy).element(index).write(identity(original)) }
        };
        let job = FlatLoop::new(Helper::<C>(PhantomData), LEAGUE, (original, Bits(layout)), all, (), |_| (), body);
        Launch::IN_PLACE.run(job).await;
        Self { storage, layout, identity: PhantomData }
    }

    /// The most threads that the loop may have.
    pub fn copies(&self) -> usize {
        self.layout.copies
    }

    pub fn argument<U: Updates, F: Fn(T, T) -> T + Copy>(&mut self, _: U, _combine: F) -> Private<'_, T, (C, U, I, F)> {
        Private::new(self.layout)
    }

    pub async fn finish<R: Row<Item = T> + ?Sized>(
        self,
        _: &InPlace,
        _: C,
        (original, _): (&mut R, &'static str),
        combine: impl Fn(T, T) -> T + Copy,
    ) {
        let body = move |(mut original, layout): (Window<'_, T, _, true>, Layout<T>),
                         index: usize,
                         _: &mut (),
                         _,
                         _: &mut ()| {
            // SAFETY: all copies were filled.
            let copies = (0..layout.copies).map(|copy| unsafe { layout.copy(copy).element(index).read() });
            original[index] = copies.fold(original[index], combine);
        };
        let (arguments, all) = ((window_mut(original), Bits(self.layout)), count::<false, _>(self.layout.indices()));
        Launch::IN_PLACE.run(FlatLoop::new(Helper::<C>(PhantomData), LEAGUE, arguments, all, (), |_| (), body)).await;
        self.storage.release().await;
    }
}
