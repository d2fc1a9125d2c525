//! The launches around a loop that reduces a section: they fill its copies, and fold them.

use std::marker::PhantomData;

use crate::base::error::{OrRaise, Site};
use crate::base::settings::settings;
use crate::device::Allocation;
use crate::exec::geometry::Limits;
use crate::exec::gpu::Turns;
use crate::kernel::argument::Bits;
use crate::kernel::construct::flat::FlatLoop;
use crate::kernel::job::{Construct, Description};
use crate::kernel::reduce::section::Updates;
use crate::kernel::reduce::section::layout::{Layout, Owner, Plan};
use crate::kernel::reduce::section::view::Private;
use crate::kernel::space::{Space, count};
use crate::kernel::view::window::Window;
use crate::launch::Launch;
use crate::mapping::{Item, Region, Rule};
use crate::types::{Clause, Motion, Plain, Row, Section, Unnamed};

/// The most copies of an element that one thread folds.
const FAN_IN: usize = 48;

/// The kernels of the runtime's own that serve a construct.
pub(crate) struct Helper<C>(pub PhantomData<C>);

impl<C: Construct> Construct for Helper<C> {
    const DESCRIPTION: Description = Description { threads: 0, light: false, scheduled: false, ..C::DESCRIPTION };
}

pub struct PrivateCopies<C, T, I> {
    _storage: Allocation,
    layout: Layout<T>,
    most_threads: usize,
    identity: PhantomData<(C, I)>,
}

impl<C: Construct, T: Plain, I: Fn(&T) -> T + Copy> PrivateCopies<C, T, I> {
    #[track_caller]
    pub fn new<R: Row<Item = T> + ?Sized>(
        region: &mut Region,
        _: C,
        (original, section, name): (&R, Section, &'static str),
        identity: I,
    ) -> Self {
        let site: &'static Site = C::DESCRIPTION.site;
        let len = crate::kernel::probe::Sealed::sealed_len(original);
        let indices = section.within(len).map_err(|error| error.about(name)).or_raise(site);
        let plan = match region.device.gpu() {
            Some(gpu) => Plan::for_gpu::<C, T>(indices.len(), gpu.processors(), gpu.warp_width()),
            None => Plan::for_cores(settings().or_raise(site).host_threads),
        };
        let storage = region.route().allocate(plan.bytes::<C, T>(indices.len())).or_raise(site);
        let layout = Layout::new(plan, storage.address, indices.clone(), len);

        let mut launch = Launch::new(region);
        let original = launch.window::<Unnamed, _>(original, section, item(name, Motion::TO));
        let all = count::<true, _>(0..plan.copies).times(count::<false, _>(indices));
        let body = move |(original, layout): (Window<'_, T, _, false>, Layout<T>),
                         (copy, index),
                         _: &mut (),
                         _,
                         _: &mut ()| {
            let original: &T = &original[index];
            // SAFETY: each iteration writes what belongs to its own element of its own copy.
            unsafe {
                layout.copy(copy).element(index).write(identity(original));
                if copy == 0 {
                    layout.prepare_sharing(index, *original);
                }
            }
        };
        launch.defer(FlatLoop::new(Helper::<C>(PhantomData), LEAGUE, (original, Bits(layout)), all, (), |_| (), body));
        if layout.owner != Owner::Thread {
            region.turns = region.turns.and_section(plan.spares);
        }
        Self { _storage: storage, layout, most_threads: plan.threads, identity: PhantomData }
    }

    /// The most threads that the loop may have, with each warp counted as whole.
    pub fn copies(&self) -> usize {
        self.most_threads
    }

    /// Gives each iteration what looks like a copy of its own.
    pub fn argument<U: Updates, F: Fn(T, T) -> T + Copy>(&mut self, _: U, _combine: F) -> Private<'_, T, (C, U, I, F)> {
        Private::new(self.layout)
    }

    #[track_caller]
    pub fn finish<R: Row<Item = T> + ?Sized>(
        self,
        region: &mut Region,
        _: C,
        (original, name): (&mut R, &'static str),
        combine: impl Fn(T, T) -> T + Copy,
    ) {
        region.turns = Turns::default();
        let (mut layout, indices) = (self.layout, self.layout.indices());
        while layout.copies > FAN_IN {
            // Each of the first copies takes in those that lie a multiple of their number above it.
            let kept = layout.copies.div_ceil(FAN_IN);
            let body = move |(layout, kept): (Layout<T>, usize), (copy, index), _: &mut (), _, _: &mut ()| {
                // SAFETY: all copies were filled, and no other iteration uses these elements.
                unsafe {
                    let (sum, others) = (layout.copy(copy).element(index), (copy + kept..layout.copies).step_by(kept));
                    sum.write(others.map(|other| layout.copy(other).element(index).read()).fold(sum.read(), combine));
                }
            };
            let all = count::<true, _>(0..kept).times(count::<false, _>(indices.clone()));
            Launch::new(region).defer(FlatLoop::new(
                Helper::<C>(PhantomData),
                LEAGUE,
                Bits((layout, kept)),
                all,
                (),
                |_| (),
                body,
            ));
            layout.copies = kept;
        }

        let mut launch = Launch::new(region);
        let original =
            launch.window_mut::<Unnamed, _>(original, Section::new(indices.clone(), 1), item(name, Motion::TOFROM));
        let body = move |(mut original, layout): (Window<'_, T, _, true>, Layout<T>),
                         index: usize,
                         _: &mut (),
                         _,
                         _: &mut ()| {
            let copies = (0..layout.copies).map(|copy| layout.copy(copy)).chain(layout.used_spares());
            // SAFETY: all of those were filled.
            original[index] = copies.map(|copy| unsafe { copy.element(index).read() }).fold(original[index], combine);
        };
        let all = count::<false, _>(indices);
        launch.defer(FlatLoop::new(Helper::<C>(PhantomData), LEAGUE, (original, Bits(layout)), all, (), |_| (), body));
    }
}

pub(super) const LEAGUE: Limits = Limits { league: true, ..Limits::NONE };

pub(crate) fn item(name: &'static str, motion: Motion) -> Item {
    Item { clause: Clause::new(name, motion), rule: Rule::Implicit }
}
