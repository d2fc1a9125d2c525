//! The symbols that `cargo omp`'s device linker gives a meaning.
//!
//! None has a body in Rust, so the host's optimiser can neither fold nor merge them. The linker
//! replaces them in device code, and defines them for the host link, where only [`is_gpu`] and
//! [`IMAGE`] may be used. A name under `omp.intrinsic.` stands for the LLVM intrinsic that follows.

use std::ffi::c_char;
use std::mem::MaybeUninit;

#[expect(improper_ctypes, reason = "the device linker calls a tag itself")]
unsafe extern "C" {
    /// The program's PTX, ended by a NUL; null if the program has no kernel.
    #[link_name = "omp.image"]
    pub safe static IMAGE: *const c_char;

    /// True in device code, false on the host.
    #[link_name = "omp.is_gpu"]
    pub safe fn is_gpu() -> bool;

    /// Marks its caller, a `fn(parameters: *const u8)`, as the kernel `{name}_{id:032x}`.
    /// Every argument must fold to a constant. A `max_threads` of 0 sets no launch bound.
    #[link_name = "omp.kernel"]
    pub fn kernel(
        id_high: u64,
        id_low: u64,
        parameter_bytes: usize,
        max_threads: u32,
        contract: bool,
        name: *const u8,
        name_len: usize,
        file: *const u8,
        file_len: usize,
        line: u32,
    );

    /// The first pointer in the running kernel's parameters, at any call depth.
    #[link_name = "omp.launch_state"]
    pub fn launch_state() -> *mut u8;

    /// Marks code that asks what its team is doing.
    #[link_name = "omp.ask_activity"]
    pub fn ask_activity();

    /// Whether the running kernel has such code, at any call depth. It becomes a constant.
    #[link_name = "omp.is_activity_asked"]
    pub fn is_activity_asked() -> bool;

    /// A variable in team memory, one for each value that `tag` gives. Its caller is never
    /// inlined on the host, so that the arguments stay constants.
    #[link_name = "omp.team_variable"]
    pub fn team_variable(size: usize, align: usize, tag: fn() -> u128) -> *mut u8;

    /// The start of the team memory that the launch sized, aligned to 16.
    #[link_name = "omp.dynamic_team_memory"]
    pub fn dynamic_team_memory() -> *mut u8;

    /// The device's heap, or null if there was no room for one.
    #[link_name = "omp.heap"]
    pub fn heap() -> *mut u8;

    /// Returns `data`, and promises that nothing reachable from it changes while the kernel runs,
    /// and that every pointer loaded through it is a global address.
    #[link_name = "omp.frozen"]
    pub fn frozen(data: *const u8) -> *const u8;

    /// Returns `pointer`, and promises that it is a global address.
    #[link_name = "omp.global"]
    pub fn global(pointer: *const u8) -> *mut u8;

    /// Waits for a team of one dimension, and exits if one of its threads has.
    #[link_name = "omp.barrier"]
    pub fn barrier();

    /// Waits for the team, and counts the threads that arrived (`barrier.red.popc`).
    #[link_name = "omp.barrier_count"]
    pub fn barrier_count() -> u32;

    #[link_name = "omp.intrinsic.llvm.nvvm.exit"]
    pub fn exit() -> !;

    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.tid.x"]
    pub fn thread_x() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.ntid.x"]
    pub fn threads_x() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.ctaid.x"]
    pub fn team_x() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.nctaid.x"]
    pub fn teams_x() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.tid.y"]
    pub fn thread_y() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.ntid.y"]
    pub fn threads_y() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.ctaid.y"]
    pub fn team_y() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.nctaid.y"]
    pub fn teams_y() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.tid.z"]
    pub fn thread_z() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.ntid.z"]
    pub fn threads_z() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.ctaid.z"]
    pub fn team_z() -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.read.ptx.sreg.nctaid.z"]
    pub fn teams_z() -> u32;

    #[link_name = "omp.intrinsic.llvm.nvvm.shfl.sync.down.i32"]
    pub fn shuffle_down(mask: u32, value: MaybeUninit<u32>, delta: u32, clamp: u32) -> MaybeUninit<u32>;
    #[link_name = "omp.intrinsic.llvm.nvvm.shfl.sync.up.i32"]
    pub fn shuffle_up(mask: u32, value: MaybeUninit<u32>, delta: u32, clamp: u32) -> MaybeUninit<u32>;
    #[link_name = "omp.intrinsic.llvm.nvvm.shfl.sync.idx.i32"]
    pub fn shuffle_from(mask: u32, value: MaybeUninit<u32>, lane: u32, clamp: u32) -> MaybeUninit<u32>;
    #[link_name = "omp.intrinsic.llvm.nvvm.vote.ballot.sync"]
    pub fn ballot(mask: u32, vote: bool) -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.match.any.sync.i64"]
    pub fn match_any(mask: u32, value: u64) -> u32;
    #[link_name = "omp.intrinsic.llvm.nvvm.bar.warp.sync"]
    pub fn sync_warp(mask: u32);
    #[link_name = "omp.intrinsic.llvm.nvvm.nanosleep"]
    pub fn sleep(nanoseconds: u32);
    #[link_name = "omp.intrinsic.llvm.nvvm.isspacep.shared"]
    pub fn is_in_team_memory(place: *const u8) -> bool;

    /// Relaxed; gives the old value.
    #[link_name = "omp.atomic.fadd.f32"]
    pub fn atomic_add_f32(place: *mut f32, value: f32) -> f32;
    #[link_name = "omp.atomic.fadd.f64"]
    pub fn atomic_add_f64(place: *mut f64, value: f64) -> f64;
}
