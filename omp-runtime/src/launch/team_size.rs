//! The size and number of teams, settled before a launch whose proofs need them.

use crate::base::error::OrRaise;
use crate::base::settings::settings;
use crate::exec::geometry::{DEFAULT_THREADS, Geometry, Limits, MAX_THREADS, Mode, Work};
use crate::kernel::share::InPlace;
use crate::mapping::Region;
use crate::types::integer::{Exact, Integer};

impl Region {
    /// Settles the team size, and with `count_teams` the number of teams, so that proofs can use
    /// them; gives both.
    #[track_caller]
    pub fn settle(&self, limits: &mut Limits, count_teams: bool) -> (usize, usize) {
        let settings = settings().or_raise(self.site);
        let geometry =
            Geometry::new(Work { mode: Mode::Teams, limits: *limits, ..Work::SERIAL }, settings).or_raise(self.site);
        let teams = self.device.gpu().map_or(settings.host_threads, |gpu| gpu.processors());
        limits.settle(
            geometry.teams.map_or(teams, |teams| teams as usize),
            geometry.threads.unwrap_or(DEFAULT_THREADS) as usize,
            count_teams,
        )
    }
}

impl InPlace {
    /// The same inside a region, which cannot ask the host. The launch checks the values.
    #[inline(always)]
    pub fn settle(&self, limits: &mut Limits, count_teams: bool) -> (usize, usize) {
        const ENOUGH_FOR_A_GPU: usize = 128;
        let value = |clause: Exact| clause.0.unwrap_or(i64::MAX).max(0) as usize;
        let teams = if limits.league { limits.num_teams.map_or(ENOUGH_FOR_A_GPU, value) } else { 1 };
        let threads = limits.thread_limit.or(limits.num_threads).map_or(DEFAULT_THREADS as usize, value);
        limits.settle(teams, threads.min(MAX_THREADS as usize), count_teams)
    }
}

impl Limits {
    #[inline(always)]
    pub(super) fn settle(&mut self, teams: usize, threads: usize, count_teams: bool) -> (usize, usize) {
        self.thread_limit = Some(threads.exact());
        if count_teams {
            self.num_teams = Some(teams.exact());
        }
        (teams, threads)
    }
}
