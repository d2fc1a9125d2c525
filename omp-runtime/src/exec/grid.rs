//! The teams and threads of a launch, along up to three axes.

use super::cpu::Place;
use super::gpu;
use crate::types::integer::Exact;

/// The extents along x, y and z.
#[derive(Clone, Copy)]
pub struct Grid {
    pub(crate) teams: [u32; 3],
    pub(crate) threads: [u32; 3],
}

/// Where a thread stands in its grid.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub grid: Grid,
    pub team: [u32; 3],
    pub thread: [u32; 3],
}

impl Grid {
    /// An extent that is out of range stays so, for the launch to refuse.
    #[inline(always)]
    pub fn new(teams: [Exact; 3], threads: [Exact; 3]) -> Self {
        let extent = |Exact(value)| value.map_or(u32::MAX, |value| value.clamp(0, u32::MAX.into()) as u32);
        Self { teams: teams.map(extent), threads: threads.map(extent) }
    }

    /// The extents, in the order of an item's coordinates.
    #[inline(always)]
    pub fn extents(self) -> [usize; 6] {
        in_order(self.teams, self.threads)
    }

    #[inline(always)]
    pub(crate) fn team_size(self) -> u32 {
        self.threads[0].wrapping_mul(self.threads[1]).wrapping_mul(self.threads[2])
    }

    #[inline(always)]
    pub(crate) fn team_count(self) -> u64 {
        u64::from(self.teams[0]).wrapping_mul(self.teams[1].into()).wrapping_mul(self.teams[2].into())
    }

    pub(crate) fn position(self, team: usize, thread: usize) -> Position {
        Position { grid: self, team: coordinates(team, self.teams), thread: coordinates(thread, self.threads) }
    }
}

/// Of the team or thread with this number, where x runs fastest.
#[inline]
pub(crate) fn coordinates(number: usize, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (x as usize, y as usize);
    if number < x {
        return [number as u32, 0, 0];
    }
    [number % x, number / x % y, number / x / y].map(|coordinate| coordinate as u32)
}

#[inline(always)]
pub(crate) fn in_order([a, b, c]: [u32; 3], [x, y, z]: [u32; 3]) -> [usize; 6] {
    [a as usize, b as usize, c as usize, x as usize, y as usize, z as usize]
}

impl Position {
    /// Outside a bare region, teams and threads lie along x.
    #[inline(always)]
    pub fn current() -> Self {
        if gpu::is_running() { gpu::position() } else { Place::current().position() }
    }

    /// The team's number, with x running fastest.
    #[inline(always)]
    pub fn team_rank(self) -> u64 {
        let ([x, y, z], [width, height, _]) = (self.team, self.grid.teams);
        u64::from(z.wrapping_mul(height).wrapping_add(y)).wrapping_mul(width.into()).wrapping_add(x.into())
    }

    /// The thread's number in its team, with x running fastest. Warps are runs of these.
    #[inline(always)]
    pub fn rank(self) -> u32 {
        let ([x, y, z], [width, height, _]) = (self.thread, self.grid.threads);
        z.wrapping_mul(height).wrapping_add(y).wrapping_mul(width).wrapping_add(x)
    }
}
