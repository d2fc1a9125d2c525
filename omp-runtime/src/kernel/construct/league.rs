//! `teams` and `teams distribute`: each team runs the body, which may hold parallel constructs.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::flat::{Iteration, Plan};
use super::team::Team;
use crate::exec::cpu::{self, HAS_PROVEN_COPY, Place, Vectors};
use crate::exec::geometry::{Geometry, Limits, Mode, Work};
use crate::exec::hand::Hand;
use crate::exec::parameters::{Header, Parameters};
use crate::exec::{Reducer, gpu};
use crate::kernel::argument::{Argument, Bits, Constant, Decoding, Flag};
use crate::kernel::iter::space::{Space, Taking};
use crate::kernel::job::{Construct, Job, body};
use crate::kernel::reduce;

/// A team's item. On a GPU every thread of the team has a copy, so a `&mut` in it must not tell
/// the optimiser that it is the only one.
pub struct Unaliased<T>(MaybeUninit<T>);

impl<T> Unaliased<T> {
    #[inline(always)]
    pub(crate) fn new(item: T) -> Self {
        Self(MaybeUninit::new(item))
    }

    #[inline(always)]
    pub fn take(self) -> T {
        // SAFETY: `new` has initialised it.
        unsafe { self.0.assume_init_read() }
    }
}

pub struct League<C, A, S, R, K, F> {
    arguments: (Bits<Plan<S, R>>, A),
    limits: Limits,
    proven: bool,
    body: PhantomData<(C, K, F)>,
}

impl<C, A, S, R, K, F> League<C, A, S, R, K, F>
where
    C: Construct,
    A: Argument + Sync,
    S: Space,
    R: Reducer,
    K: Default,
    F: Fn(A::View, Unaliased<S::Item>, &mut R::Partial, Iteration, Team, &mut K) + Copy,
{
    #[inline(always)]
    pub fn new(_: C, limits: Limits, arguments: A, space: S, reducer: R, _copies: impl Fn() -> K, _body: F) -> Self {
        Self { arguments: (Plan::new(&limits, space, reducer), arguments), limits, proven: false, body: PhantomData }
    }

    /// # Safety
    ///
    /// If `proven`, every affine index of the body is in bounds.
    #[inline(always)]
    pub unsafe fn proven(self, proven: bool) -> Self {
        Self { proven, ..self }
    }

    /// # Safety
    ///
    /// The parameters are this job's, and one team takes each number.
    #[inline(always)]
    unsafe fn iterate(
        parameters: *const u8,
        how: Decoding,
        number: usize,
        partial: &mut R::Partial,
        team: Team,
        copies: &mut K,
    ) {
        // SAFETY: the caller's promise. The expansion lets one thread at a time use the item.
        unsafe {
            let (Plan { space, .. }, views) = Parameters::decode::<(Bits<Plan<S, R>>, A)>(parameters, how);
            let item =
                Unaliased::new(space.item(number, Taking { freeze: how.freeze, small: how.freeze && how.proven }));
            body::<F>()(views, item, partial, Iteration::new(number, space.len()), team, copies);
        }
    }

    /// # Safety
    ///
    /// As for [`iterate`](Self::iterate).
    #[inline(always)]
    unsafe fn run_on_core(
        parameters: &Parameters,
        geometry: &Geometry,
        reducer: R,
        hand: Hand,
        proven: impl Flag,
    ) -> R::Partial {
        // Made here, where the optimiser can see that the team is not on a GPU.
        let (team, mut partial, mut copies) = (Team::on_cpu(geometry), reducer.identity(), K::default());
        for numbers in hand {
            for number in numbers {
                let how = Decoding::on_cpu(proven.get());
                // SAFETY: the parameters are this job's, and the hand gives each number once.
                unsafe { Self::iterate(parameters.as_ptr(), how, number, &mut partial, team, &mut copies) };
            }
        }
        partial
    }
}

// SAFETY: both decode the arguments, and `across_league` writes the result.
unsafe impl<C, A, S, R, K, F> Job for League<C, A, S, R, K, F>
where
    C: Construct,
    A: Argument + Sync,
    S: Space,
    R: Reducer,
    K: Default,
    F: Fn(A::View, Unaliased<S::Item>, &mut R::Partial, Iteration, Team, &mut K) + Copy,
{
    type Construct = C;
    type Arguments = (Bits<Plan<S, R>>, A);
    type Output = R::Partial;
    const HAS_PROVEN_FORM: bool = true;
    const NEEDS_WHOLE_TEAM: bool = true;
    const COVERS_ITEMS: bool = !C::DESCRIPTION.scheduled && !C::DESCRIPTION.capped && size_of::<R::Partial>() == 0;

    fn arguments(&self) -> &Self::Arguments {
        &self.arguments
    }

    #[inline(always)]
    fn work(&self) -> Work {
        Work {
            mode: Mode::Teams,
            limits: self.limits,
            items: self.arguments.0.0.space.len(),
            partial_bytes: size_of::<R::Partial>(),
            most_threads: usize::MAX,
            ..Work::SERIAL
        }
    }

    #[inline(always)]
    fn is_proven(&self) -> bool {
        self.proven && self.arguments.0.0.space.len() <= 1 << 30
    }

    #[inline(always)]
    unsafe fn on_gpu<const PROVEN: bool>(parameters: *const u8) {
        let how = Decoding::on_gpu(PROVEN);
        // SAFETY: the caller's promise; `deal` gives each number to one team, and all threads end here.
        unsafe {
            let header = Header::of(parameters);
            let plan = Parameters::decode::<Bits<Plan<S, R>>>(parameters, how);
            let team = Team::on_gpu(C::DESCRIPTION.threads, header.team_memory as usize);
            let (len, teams) = (plan.space.len(), gpu::teams() as usize);
            let (mut partial, mut copies) = (plan.reducer.identity(), K::default());
            if const { C::DESCRIPTION.scheduled } {
                let run = plan.dist_schedule.len(len, teams).unwrap_or(1);
                for ours in Hand::deal(0..len, run, gpu::team() as usize, teams) {
                    for number in ours {
                        Self::iterate(parameters, how, number, &mut partial, team, &mut copies);
                    }
                }
            } else {
                let mut number = gpu::team() as usize;
                while number < len {
                    Self::iterate(parameters, how, number, &mut partial, team, &mut copies);
                    if const { PROVEN && Self::COVERS_ITEMS } {
                        break;
                    }
                    number = number.wrapping_add(teams);
                }
            }
            drop(copies);
            reduce::across_league::<Self, R>(&plan.reducer, partial, team.threads, header);
        }
    }

    unsafe fn on_cpu(&self, parameters: &Parameters, geometry: &Geometry, place: Place) -> R::Partial {
        let Plan { space, reducer, .. } = self.arguments.0.0;
        let (proven, vectors) = (self.proven, Vectors::detect());
        // SAFETY: the caller's promise, and `share` gives each number to one core.
        cpu::share(place, geometry, parameters.lines::<Self::Arguments>(), space.len(), reducer, move |hand| unsafe {
            if const { !HAS_PROVEN_COPY } {
                return Self::run_on_core(parameters, geometry, reducer, hand, proven);
            }
            let in_vectors = vectors.filter(|_| proven).and_then(|vectors| {
                let hand = hand.clone();
                vectors.run::<C, _>(
                    parameters,
                    #[inline(always)]
                    move |it| Self::run_on_core(it, geometry, reducer, hand, Constant::<true>),
                )
            });
            in_vectors.unwrap_or_else(|| {
                cpu::portable(
                    parameters,
                    #[inline(always)]
                    |it| Self::run_on_core(it, geometry, reducer, hand, Constant::<false>),
                )
            })
        })
    }
}
