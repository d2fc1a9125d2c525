//! The functions that the runtime calls, and the linker gives a meaning.
//!
//! None has a body in Rust, so the host's optimiser can neither fold nor merge them. The linker
//! replaces them in device code. On the host all but [`is_gpu`] stop the program.
//!
//! A set of a warp's lanes is a `u64` with a bit for each. All lanes of such a `mask` must make the
//! same call with the same mask, and the caller must be one of them.

use std::mem::MaybeUninit;
use std::ops::RangeInclusive;

/// Starts every symbol of the contract that host code names. No symbol from Rust or C has a dot.
pub const PREFIX: &str = "omp.";

/// [`warp_width`] is one of the powers of two in this range. A team's warps are then no more than
/// one warp's lanes, which reductions and scans rely on.
pub const WARP_WIDTHS: RangeInclusive<u32> = 32..=64;

/// Stands for a name in the trait `isa` of a context selector. It is FNV-1a.
pub const fn instruction_set_code(name: &str) -> u64 {
    let (mut code, mut rest) = (0xcbf2_9ce4_8422_2325_u64, name.as_bytes());
    while let [first, others @ ..] = rest {
        (code, rest) = ((code ^ *first as u64).wrapping_mul(0x100_0000_01b3), others);
    }
    code
}

/// The same for `arch`, in which `nvptx` also means `nvptx64`, and `x86` `x86_64`.
pub const fn architecture_code(name: &str) -> u64 {
    let family = match name.as_bytes() {
        [family @ .., b'_', b'6', b'4'] | [family @ .., b'6', b'4'] | family => family.len(),
    };
    instruction_set_code(name.split_at(family).0)
}

/// Declares a family of hooks: an enum for the linker, and functions for the runtime.
macro_rules! hooks {
    ($(#[$doc:meta])* enum $family:ident {$(
        $(#[$hook_doc:meta])*
        $variant:ident => fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;
    )*}) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $family {$(
            #[doc = concat!("[`", stringify!($name), "`]")]
            $variant,
        )*}

        impl $family {
            /// In the order of their declarations.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in object files.
            pub const fn symbol(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!("omp.", stringify!($name)),)*
                }
            }
        }

        #[cfg(omp_gpu)]
        #[allow(improper_ctypes, reason = "no C code is on the other side")]
        unsafe extern "C" {$(
            $(#[$hook_doc])*
            #[link_name = concat!("omp.", stringify!($name))]
            pub fn $name($($parameter: $type),*) $(-> $result)?;
        )*}

        $(
            $(#[$hook_doc])*
            #[cfg(not(omp_gpu))]
            #[allow(unused_variables, clippy::missing_safety_doc, clippy::too_many_arguments, reason = "it is a stand-in")]
            pub unsafe fn $name($($parameter: $type),*) $(-> $result)? {
                unreachable!("this program has no GPU code")
            }
        )*
    };
}

/// The symbol of [`is_gpu`].
pub const IS_GPU: &str = "omp.is_gpu";

/// True in device code, false on the host.
#[inline(always)]
pub fn is_gpu() -> bool {
    #[cfg(omp_gpu)]
    unsafe extern "C" {
        #[link_name = "omp.is_gpu"]
        safe fn answer() -> bool;
    }
    #[cfg(not(omp_gpu))]
    let answer = || false;
    answer()
}

hooks! {
    /// A hook that the linker lowers in the same way for every vendor.
    enum Hook {
        /// Marks its caller, a `fn(parameters: *const u8)`, as a [kernel](crate::symbols::kernel).
        /// Every argument must fold to a constant. A `max_threads` of 0 sets no launch bound.
        Kernel => fn kernel(
            id_high: u64, id_low: u64, parameter_bytes: usize, max_threads: u32, contract: bool,
            name: *const u8, name_len: usize, file: *const u8, file_len: usize, line: u32
        );

        /// Lets the calling entry [assume](crate::assumptions) things of its parameters from this offset on, which must be a constant.
        MayAssume => fn may_assume(first_offset: usize);

        /// Whether the calling entry's code is [short](crate::image::Kernel::bundles). It becomes a constant.
        Bundles => fn bundles() -> bool;
        /// Whether the driver moves neighbouring threads' elements together only if it sees that their indices are the
        /// same but for the thread's number. It becomes a constant.
        NeedsPlainStrides => fn needs_plain_strides() -> bool;

        /// The first pointer in the running kernel's parameters, at any call depth.
        LaunchState => fn launch_state() -> *mut u8;

        /// Marks code that asks what its team is doing.
        AskActivity => fn ask_activity();

        /// Whether the running kernel has such code, at any call depth. It becomes a constant.
        IsActivityAsked => fn is_activity_asked() -> bool;

        /// Whether the calling entry must look for an earlier kernel's panic, and so [halts](crate::image::Kernel::halts).
        /// It becomes a constant: whether the caller `is_fallback`, or one of the same name and file that is none may panic.
        MayFollowPanic => fn may_follow_panic(is_fallback: bool) -> bool;

        /// Marks code in which a thread enters a construct alone.
        MarkStanding => fn mark_standing();
        /// Whether the running kernel keeps a note of that for each thread. It becomes a constant, which is the same
        /// throughout a kernel.
        IsStandingKept => fn is_standing_kept() -> bool;

        /// A variable in team memory, one for each value that `tag` gives. Its caller is never
        /// inlined on the host, so that the arguments stay constants.
        TeamVariable => fn team_variable(size: usize, align: usize, tag: fn() -> u128) -> *mut u8;

        /// The start of the team memory that the launch sized, aligned to 16.
        DynamicTeamMemory => fn dynamic_team_memory() -> *mut u8;

        /// The value of [`HEAP`](crate::symbols::HEAP).
        Heap => fn heap() -> *mut u8;

        /// Returns `data`, and promises that nothing reachable from it changes while the kernel runs,
        /// and that every pointer loaded through it is a global address.
        Frozen => fn frozen(data: *const u8) -> *const u8;

        /// Returns `pointer`, and promises that it leads neither to a stack nor to team memory.
        Global => fn global(pointer: *const u8) -> *mut u8;

        /// Returns `data`, which the host has copied bit for bit. It is an error to follow a pointer that lies there.
        Pointerless => fn pointerless(data: *const u8) -> *const u8;

        /// Marks code that [prints](crate::image::Kernel::prints).
        MarkPrinting => fn mark_printing();

        /// Calls `each` with every element of a `format_args!`'s array, or with none if it cannot see the array.
        ForEachArgument => fn for_each_argument(array: *const u8, each: unsafe extern "C" fn(*const u8));

        /// Calls `fmt` with `value` and the constant `formatter`, if it can inline all of that; else does nothing.
        /// It becomes a constant that says whether `fmt` is known to be a function.
        ///
        /// A [leaf](crate::leaves) becomes a call of `leaf` with its value, that value's size and its code. A
        /// `fmt::write` becomes a call of `message` with the two parts of the `Arguments`.
        Describe => fn describe(
            value: *const u8, fmt: MaybeUninit<*const ()>, formatter: *const u8,
            leaf: unsafe extern "C" fn(*const u8, usize, u16) -> bool,
            message: unsafe extern "C" fn(*const u8, *const u8) -> bool
        ) -> bool;

        /// Relaxed; gives the old value.
        AtomicAddF32 => fn atomic_add_f32(place: *mut f32, value: f32) -> f32;
        /// Relaxed; gives the old value.
        AtomicAddF64 => fn atomic_add_f64(place: *mut f64, value: f64) -> f64;
    }
}

hooks! {
    /// A hook that each target lowers to instructions of its own.
    enum Primitive {
        /// The caller's index in its team.
        ThreadX => fn thread_x() -> u32;
        /// See [`thread_x`].
        ThreadY => fn thread_y() -> u32;
        /// See [`thread_x`].
        ThreadZ => fn thread_z() -> u32;
        /// The extent of a team, in threads.
        ThreadsX => fn threads_x() -> u32;
        /// See [`threads_x`].
        ThreadsY => fn threads_y() -> u32;
        /// See [`threads_x`].
        ThreadsZ => fn threads_z() -> u32;
        /// The index of the caller's team in the launch.
        TeamX => fn team_x() -> u32;
        /// See [`team_x`].
        TeamY => fn team_y() -> u32;
        /// See [`team_x`].
        TeamZ => fn team_z() -> u32;
        /// The extent of the launch, in teams.
        TeamsX => fn teams_x() -> u32;
        /// See [`teams_x`].
        TeamsY => fn teams_y() -> u32;
        /// See [`teams_x`].
        TeamsZ => fn teams_z() -> u32;

        /// Waits for a team of one dimension, and exits if one of its threads has.
        Barrier => fn barrier();
        /// Waits for the team, and counts the threads that arrived.
        BarrierCount => fn barrier_count() -> u32;
        /// Ends the calling thread, and leaves the device usable.
        Exit => fn exit() -> !;
        /// Lets other threads run, for about this long and at most a millisecond.
        Sleep => fn sleep(nanoseconds: u32);
        /// The same, but it need not let those of the caller's own team run.
        SleepForOtherTeam => fn sleep_for_other_team(nanoseconds: u32);
        /// Lets the team's other threads run, if they would not while the caller does.
        Yield => fn yield_to_team();
        /// Whether an address lies in team memory.
        IsInTeamMemory => fn is_in_team_memory(place: *const u8) -> bool;

        /// `2ˣ`, within 2 ulp. An estimate takes subnormal numbers for zeros, and only the [maths](crate::maths) functions use it.
        EstimateExp2 => fn estimate_exp2(x: f32) -> f32;
        /// The logarithm to the base 2, within 2 ulp or `2⁻²²`.
        EstimateLog2 => fn estimate_log2(x: f32) -> f32;
        /// `1 / x`, within 1 ulp.
        EstimateReciprocal => fn estimate_reciprocal(x: f32) -> f32;
        /// `1 / x`, to 19 bits.
        EstimateDoubleReciprocal => fn estimate_double_reciprocal(x: f64) -> f64;

        /// The [code](architecture_code) of the [vendor's](crate::image::Vendor::architecture). It becomes a constant.
        Architecture => fn architecture() -> u64;
        /// The [code](instruction_set_code) of the [image's](crate::image::Image::arch). It becomes a constant.
        InstructionSet => fn instruction_set() -> u64;

        /// The number of lanes in a warp, which is a run of a team's threads. It becomes a constant.
        WarpWidth => fn warp_width() -> u32;
        /// The value of the lane `distance` above; arbitrary if that is not in the mask.
        ShuffleDown => fn shuffle_down(mask: u64, value: MaybeUninit<u32>, distance: u32) -> MaybeUninit<u32>;
        /// The value of the lane `distance` below, or the caller's own if the warp has none.
        ShuffleUp => fn shuffle_up(mask: u64, value: MaybeUninit<u32>, distance: u32) -> MaybeUninit<u32>;
        /// The value of `lane`; arbitrary if that is not in the mask.
        ShuffleFrom => fn shuffle_from(mask: u64, value: MaybeUninit<u32>, lane: u32) -> MaybeUninit<u32>;
        /// The lanes whose vote is true.
        Ballot => fn ballot(mask: u64, vote: bool) -> u64;
        /// The lanes whose value is the caller's.
        MatchAny => fn match_any(mask: u64, value: u64) -> u64;
        /// Waits for the lanes, and orders their accesses to memory.
        SyncWarp => fn sync_warp(mask: u64);
    }
}
