//! How `grainsize` and `num_tasks` divide a loop into tasks, each of which has `firstprivate` copies of its own.

use crate::types::integer::Exact;

#[derive(Clone, Copy)]
pub enum Division {
    Grainsize,
    StrictGrainsize,
    NumTasks,
}

impl Division {
    /// Whether a task starts with the iteration `number` of `len`, if the clause says `size`.
    #[inline(always)]
    #[track_caller]
    pub fn starts_task(self, size: Exact, number: usize, len: usize) -> bool {
        let size = size.0.unwrap_or(i64::MAX);
        assert!(size > 0, "`grainsize` and `num_tasks` must be at least 1");
        let tasks = match self {
            Self::StrictGrainsize => return number.is_multiple_of(size as usize),
            Self::Grainsize => (len / size as usize).max(1),
            Self::NumTasks => len.min(size as usize),
        };
        // The first tasks have one iteration more than the others.
        let (least, longer) = (len / tasks, len % tasks);
        match number.checked_sub(longer * (least + 1)) {
            Some(past_the_longer) => past_the_longer.is_multiple_of(least),
            None => number.is_multiple_of(least + 1),
        }
    }
}
