//! The parallel constructs of host code. Their variables stay where they are, and their bodies get no GPU code.

use std::ops::Range;

use super::Launch;
use crate::base::control::{self, Controls};
use crate::base::error::{Error, ErrorKind, OrRaise, Site, resume_region_panic};
use crate::base::settings::settings;
use crate::exec::cpu::{self, HostTeam, Place, pool};
use crate::exec::geometry::{Geometry, Limits, MAX_THREADS, Mode, Work};
use crate::exec::parameters::Parameters;
use crate::exec::standing::{Levels, Standing};
use crate::kernel::HostNest;
use crate::kernel::claim::{OnCpu, Zeroed};
use crate::kernel::job::Job;
use crate::kernel::proof::host_nest::Accesses;
use crate::kernel::share::{InPlace, Share};
use crate::mapping::{Access, Captured, Item};
use crate::types::Shape;
use crate::types::integer::Integer;

/// What stands for the region of a construct that has none.
#[derive(Clone, Copy)]
pub struct OnHost {
    pub site: &'static Site,
    pub threads: HostThreads,
}

/// What a host construct's threads are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostThreads {
    /// Iterations, or a block.
    Computing,
    /// Sections, or iterations that wait for devices.
    Blocking,
    /// The tasks of a `taskloop`, which may have as many as the team around it.
    Tasks,
    Teams,
}

impl<T, M> Share<T, M> for OnHost {
    const SHAPE: Shape = <InPlace as Share<T, M>>::SHAPE;

    #[inline(always)]
    unsafe fn share(&mut self, run: *mut [T], item: Item, access: Access) -> Captured {
        // SAFETY: the caller's promise is the same.
        unsafe { Share::<T, M>::share(&mut InPlace, run, item, access) }
    }

    unsafe fn refresh(&self, _: *const T, _: *mut T, _: Item) {}

    fn require_on_host(&self, _: Range<usize>, _: Item) {}
}

impl OnHost {
    /// As for a region.
    #[inline(always)]
    pub fn current<T: Copy>(&self, place: &T, _: &'static str) -> T {
        *place
    }

    /// As for a region.
    #[inline(always)]
    pub fn change<T: Copy>(&self, place: &mut T, _: &'static str, change: impl FnOnce(T) -> T) {
        *place = change(*place);
    }

    /// Settles the team size and the number of teams, so that proofs can use them; gives both.
    #[track_caller]
    pub fn settle(&self, limits: &mut Limits, count_teams: bool) -> (usize, usize) {
        let settings = settings().or_raise(self.site);
        let geometry =
            self.geometry(Work { mode: Mode::Teams, limits: *limits, most_threads: usize::MAX, ..Work::SERIAL });
        let teams = geometry.teams.map_or(settings.host_threads, |teams| teams as usize);
        let threads = geometry.threads.map_or((control::num_threads(settings) / teams).max(1), |it| it as usize);
        limits.settle(teams, threads.min(MAX_THREADS as usize), count_teams)
    }

    #[track_caller]
    fn geometry(&self, mut work: Work) -> Geometry {
        let (settings, place) = (settings().or_raise(self.site), Place::current());
        if place.device.is_some() {
            let cause = "it stands in host code, but a region has called that; \
                         make the function `#[declare_target]` in place of `#[offload]`";
            Error::new(ErrorKind::InvalidArgument, cause).raise(self.site);
        }
        if self.threads != HostThreads::Teams {
            // One level of parallelism is active.
            let (usual, most) = match self.threads {
                HostThreads::Tasks if !Standing::current().is_alone() => (place.threads, place.threads),
                HostThreads::Tasks => (1, 1),
                _ if Levels::current().active > 0 || Controls::current().is_serial => (1, 1),
                _ => (control::num_threads(settings), place.host_thread_limit(settings)),
            };
            let asked = work.limits.num_threads.unwrap_or(usual.exact());
            let threads = Some(asked.min(most.min(work.most_threads).exact()));
            work.limits.num_threads = threads;
            // A number that is too small is reported as that of `num_threads`.
            work.limits.thread_limit = threads.filter(|threads| threads.0.is_some_and(|count| count > 0));
        }
        Geometry::new(work, settings).or_raise(self.site)
    }

    #[track_caller]
    fn run(self, work: Work, run: &mut dyn FnMut(&Geometry, Place)) {
        let geometry = self.geometry(work);
        let threads = geometry.threads.map(|threads| threads as usize);
        let (may_block, limit) = match self.threads {
            HostThreads::Teams => (false, threads),
            HostThreads::Tasks => (false, None),
            HostThreads::Blocking => (true, None),
            HostThreads::Computing => (threads.is_some_and(|threads| threads > pool::workers()), None),
        };
        let limit = limit.unwrap_or_else(|| Place::current().host_thread_limit(settings().or_raise(self.site)));
        let team = if self.threads == HostThreads::Tasks {
            HostTeam::for_tasks(limit)
        } else {
            HostTeam::new(may_block, limit)
        };
        let mut place = Place::of_host(&team);
        if self.threads != HostThreads::Teams {
            place.team = Place::current().team;
        }
        cpu::run_kernel(place, std::iter::empty(), |place| run(&geometry, place))
            .unwrap_or_else(|payload| resume_region_panic(payload, self.site));
    }
}

impl Launch<OnHost> {
    pub fn on_host(host: OnHost) -> Self {
        Self(host)
    }

    #[track_caller]
    pub fn run<J: Job>(self, job: J) -> J::Output {
        let (mut parameters, mut output) = (Parameters::EMPTY, None);
        // SAFETY: the parameters are the job's, which keeps what they point to alive.
        self.0.run(job.work(), &mut |geometry, place| unsafe {
            Parameters::encode(&raw mut parameters, job.arguments());
            output = Some(job.on_cpu(&parameters, geometry, place));
        });
        output.expect("it has not panicked")
    }

    /// As for a region's launch.
    #[track_caller]
    pub fn separate(
        &self,
        nest: &HostNest,
        accesses: &Accesses,
        name: &'static str,
        all: &[(&Site, bool)],
    ) -> Option<bool> {
        super::claims::separate(self.0.site, nest, accesses, name, all)
    }

    pub fn zeroed(&self, bytes: Option<usize>, _: &'static str) -> Zeroed<OnCpu> {
        bytes.map_or(Zeroed::NONE, Zeroed::on_cpu)
    }

    pub fn note_checks(&self) {}
}
