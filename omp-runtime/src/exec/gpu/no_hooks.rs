//! The hooks of a program that plain `cargo` has built, which never runs on a GPU.

use std::mem::MaybeUninit;

#[inline(always)]
pub fn is_gpu() -> bool {
    false
}

macro_rules! absent {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {$(
        #[allow(clippy::too_many_arguments, reason = "it has the signature of the real hook")]
        pub unsafe fn $name($(_: $parameter),*) -> $result {
            unreachable!("this program has no GPU code")
        }
    )*};
}

absent! {
    kernel(u64, u64, usize, u32, bool, *const u8, usize, *const u8, usize, u32) -> ();
    launch_state() -> *mut u8;
    ask_activity() -> ();
    is_activity_asked() -> bool;
    team_variable(usize, usize, fn() -> u128) -> *mut u8;
    dynamic_team_memory() -> *mut u8;
    heap() -> *mut u8;
    frozen(*const u8) -> *const u8;
    barrier() -> ();
    barrier_count() -> u32;
    exit() -> !;
    thread_x() -> u32;
    threads_x() -> u32;
    team_x() -> u32;
    teams_x() -> u32;
    thread_y() -> u32;
    threads_y() -> u32;
    team_y() -> u32;
    teams_y() -> u32;
    thread_z() -> u32;
    threads_z() -> u32;
    team_z() -> u32;
    teams_z() -> u32;
    shuffle_down(u32, MaybeUninit<u32>, u32, u32) -> MaybeUninit<u32>;
    shuffle_up(u32, MaybeUninit<u32>, u32, u32) -> MaybeUninit<u32>;
    shuffle_from(u32, MaybeUninit<u32>, u32, u32) -> MaybeUninit<u32>;
    ballot(u32, bool) -> u32;
    match_any(u32, u64) -> u32;
    sync_warp(u32) -> ();
    sleep(u32) -> ();
    is_in_team_memory(*const u8) -> bool;
    atomic_add_f32(*mut f32, f32) -> f32;
    atomic_add_f64(*mut f64, f64) -> f64;
}
