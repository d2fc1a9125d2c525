//! `teams ompx_bare`: every thread of a grid of up to three dimensions runs the body.

use super::flat::{Body, FlatLoop, Iteration, Plan};
use crate::exec::cpu::{self, Place, block};
use crate::exec::geometry::{Geometry, Mode, Work};
use crate::exec::gpu;
use crate::exec::grid::{Grid, Position, coordinates, in_order};
use crate::exec::parameters::Parameters;
use crate::kernel::argument::{Argument, Bits, Decoding};
use crate::kernel::iter::space::{Space, Taking};
use crate::kernel::job::{Construct, Job};

// SAFETY: an item is only numbers.
unsafe impl Space for Grid {
    /// The team's coordinates, and then the thread's.
    type Item = [usize; 6];

    #[inline(always)]
    fn len(&self) -> usize {
        self.extents().into_iter().fold(1, usize::saturating_mul)
    }

    unsafe fn item(&self, number: usize, _: Taking) -> [usize; 6] {
        let size = self.team_size() as usize;
        let Position { team, thread, .. } = self.position(number / size, number % size);
        in_order(team, thread)
    }
}

pub struct Bare<L>(L);

impl<C, A, F> FlatLoop<C, A, Grid, (), F> {
    #[inline(always)]
    pub fn bare(self) -> Bare<Self> {
        Bare(self)
    }
}

impl<C, A, F> Bare<FlatLoop<C, A, Grid, (), F>>
where
    C: Construct,
    A: Argument + Sync,
    F: Body<A::View, [usize; 6], ()>,
{
    /// # Safety
    ///
    /// The parameters are this job's, and each position is run once.
    #[inline(always)]
    unsafe fn run(parameters: *const u8, how: Decoding, position @ Position { team, thread, grid }: Position) {
        // Only claims ask which iteration it is.
        let before = position.team_rank().saturating_mul(grid.team_size().into());
        let iteration = Iteration::new(before.saturating_add(position.rank().into()) as usize, 0);
        // SAFETY: the parameters are those that the loop encoded, and no other call has this position, whose
        // coordinates are the item that the body's proofs rest on.
        unsafe {
            let copies = &mut FlatLoop::<C, A, Grid, (), F>::copies(parameters, how);
            FlatLoop::<C, A, Grid, (), F>::iterate(parameters, how, iteration, in_order(team, thread), &mut (), copies);
        }
    }
}

// SAFETY: both decode the arguments, and there is no result.
unsafe impl<C, A, F> Job for Bare<FlatLoop<C, A, Grid, (), F>>
where
    C: Construct,
    A: Argument + Sync,
    F: Body<A::View, [usize; 6], ()>,
{
    type Construct = C;
    type Arguments = (Bits<Plan<Grid, ()>>, A);
    type Output = ();
    const HAS_PROVEN_FORM: bool = true;
    const NEEDS_WHOLE_TEAM: bool = true;

    fn arguments(&self) -> &Self::Arguments {
        self.0.arguments()
    }

    #[inline(always)]
    fn work(&self) -> Work {
        Work { mode: Mode::Bare, grid: Some(self.arguments().0.0.space), ..self.0.work() }
    }

    #[inline(always)]
    fn is_proven(&self) -> bool {
        self.0.proven
    }

    #[inline(always)]
    unsafe fn on_gpu<const PROVEN: bool>(parameters: *const u8) {
        // SAFETY: `on_gpu` is given this job's parameters. The launch has the grid's shape, so each position is one thread's.
        unsafe { Self::run(parameters, Decoding { freeze: true, proven: PROVEN }, gpu::position()) }
    }

    unsafe fn on_cpu(&self, parameters: &Parameters, geometry: &Geometry, place: Place) {
        let (grid, how) = (self.arguments().0.0.space, Decoding { freeze: false, proven: self.0.proven });
        cpu::share(place, geometry, parameters.lines::<Self::Arguments>(), grid.team_count() as usize, (), |teams| {
            for team in teams.flatten().map(|number| coordinates(number, grid.teams)) {
                let thread = |rank| Position { grid, team, thread: coordinates(rank, grid.threads) };
                // SAFETY: `on_cpu` is given this job's parameters. `share` deals each team to one worker, and
                // the block runs each of its threads once.
                block::run(Place::current().in_grid(grid, team), grid.threads, |rank| unsafe {
                    Self::run(parameters.as_ptr(), how, thread(rank))
                });
            }
        });
    }
}
