//! What a launch has done, for tests to read.

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub teams: u64,
    pub threads: u64,
    pub registers: u64,
    /// On one multiprocessor.
    pub resident_threads: u64,
    pub instructions: u64,
    /// The instructions of the thread that executed the most.
    pub longest_thread: u64,
    /// Read-modify-writes, and atomic or volatile loads, outside shared memory.
    pub global_atomics: u64,
    pub global_atomic_loads: u64,
    pub shared_atomics: u64,
    pub sleeps: u64,
    pub nanoseconds_asleep: u64,
    pub longest_sleep: u64,
    pub nanoseconds: u64,
    /// These four are known only of machine code. A load counts once for its warp, and a barrier for its team.
    pub global_loads: u64,
    pub read_only_loads: u64,
    pub barriers: u64,
    pub stack_bytes: u64,
}

impl Tally {
    /// The figure of that name for these launches together.
    pub fn figure(name: &str, launches: &[Self]) -> Option<u64> {
        let sum = |field: fn(&Self) -> u64| launches.iter().map(field).sum();
        let most = |field: fn(&Self) -> u64| launches.iter().map(field).max().unwrap_or(0);
        Some(match name {
            "launches" => sum(|_| 1),
            "teams" => sum(|launch| launch.teams),
            "threads" => sum(|launch| launch.threads),
            "registers" => most(|launch| launch.registers),
            "instructions" => sum(|launch| launch.instructions),
            "longest thread" => most(|launch| launch.longest_thread),
            "global atomics" => sum(|launch| launch.global_atomics),
            "global atomic loads" => sum(|launch| launch.global_atomic_loads),
            "shared atomics" => sum(|launch| launch.shared_atomics),
            "sleeps" => sum(|launch| launch.sleeps),
            "nanoseconds asleep" => sum(|launch| launch.nanoseconds_asleep),
            "longest sleep" => most(|launch| launch.longest_sleep),
            "nanoseconds" => sum(|launch| launch.nanoseconds),
            "resident threads" => most(|launch| launch.resident_threads),
            "global loads" => sum(|launch| launch.global_loads),
            "read-only loads" => sum(|launch| launch.read_only_loads),
            "barriers" => sum(|launch| launch.barriers),
            "stack bytes" => most(|launch| launch.stack_bytes),
            _ => return None,
        })
    }
}
