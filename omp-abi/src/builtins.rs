//! The functions that the runtime defines, and the linker calls.

/// The symbol of a [`Builtin`], for `export_name`.
#[macro_export]
macro_rules! builtin {
    ($($name:ident)?) => {
        concat!("omp.builtin.", $(stringify!($name))?)
    };
}

/// The symbol of one of the [`MATHS`] functions, for `export_name`.
#[macro_export]
macro_rules! maths {
    ($($name:ident)?) => {
        concat!("omp.maths.", $(stringify!($name))?)
    };
}

/// A symbol for a function of the runtime that device code is not to inline, for `export_name`.
#[macro_export]
macro_rules! out_of_line {
    ($($name:ident)?) => {
        concat!("omp.out_of_line.", $(stringify!($name))?)
    };
}

/// The C library's `double` functions that Rust's methods, or the optimiser, call. Each has a `float`
/// twin with the suffix `f`. The runtime defines both, for targets that have no library of their own.
pub const MATHS: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp10",
    "exp2", "expm1", "fdim", "fmod", "hypot", "ldexp", "lgamma", "log", "log10", "log1p", "log2", "pow", "sin", "sinh",
    "tan", "tanh", "tgamma",
];

macro_rules! builtins {
    ($($(#[$doc:meta])* $variant:ident => $name:ident,)*) => {
        /// A function that the runtime defines for the linker.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Builtin {
            $($(#[$doc])* $variant,)*
        }

        impl Builtin {
            /// In the order of their declarations.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in object files.
            pub const fn symbol(self) -> &'static str {
                match self {
                    $(Self::$variant => builtin!($name),)*
                }
            }
        }
    };
}

builtins! {
    /// C's.
    Memcmp => memcmp,
    /// C's.
    Strlen => strlen,
    /// C's.
    Fma => fma,
    /// C's.
    Fmaf => fmaf,
    /// `memcpy`, for pointers that are aligned to this many bits.
    Copy32 => copy_32,
    /// Likewise.
    Copy64 => copy_64,
    /// `memset`, likewise.
    Fill32 => fill_32,
    /// Likewise.
    Fill64 => fill_64,
    /// `memmove`, likewise.
    Move8 => move_8,
    /// Likewise.
    Move32 => move_32,
    /// Likewise.
    Move64 => move_64,

    /// SSE's `minps`, with the signature of LLVM's intrinsic.
    SseMin => sse_min,
    /// `maxps`.
    SseMax => sse_max,
    /// `cmpps`.
    SseCompare => sse_compare,
    /// `cvttps2dq`.
    SseTruncate => sse_truncate,

    /// Stands for `std`'s `_print`, with its signature.
    Print => print,
    /// For `_eprint`.
    PrintError => print_error,
    /// For the global allocator's `alloc`.
    Allocate => allocate,
    /// For `alloc_zeroed`.
    AllocateZeroed => allocate_zeroed,
    /// For `dealloc`.
    Deallocate => deallocate,
    /// For `realloc`.
    Reallocate => reallocate,
    /// For the empty function by which rustc makes sure that there is one.
    RequireAllocator => require_allocator,

    /// `fn(place)`: precedes each atomic update that has the system's scope.
    AdmitUpdate => admit_update,
    /// `fn() -> *mut u8`: the calling thread's [frame](crate::image::Kernel::frame_bytes).
    FrameAddress => frame_address,
    /// `fn()`: starts a kernel that has frames.
    FrameAcquire => frame_acquire,
    /// `fn()`: ends it.
    FrameRelease => frame_release,
    /// `fn(bytes_in_use: usize)`: starts each function that may recurse, and exits if the stack is too deep.
    CheckStack => check_stack,

    /// What all panics end in. It stays out of line, to keep kernels small.
    PanicRecord => panic_record,
    /// Stands for `core`'s `panic_fmt`. As those below, it has its original's signature.
    PanicFormatted => panic_formatted,
    /// For `panic_nounwind_fmt`.
    PanicWithoutUnwinding => panic_without_unwinding,
    /// For a panic with a `&str`.
    PanicLiteral => panic_literal,
    /// For `panic_bounds_check`.
    PanicIndex => panic_index,
    /// For `slice_index_fail`.
    PanicRange => panic_range,
    /// For `slice_error_fail`.
    PanicStringRange => panic_string_range,
    /// For `Result`'s `unwrap_failed`.
    PanicUnwrap => panic_unwrap,
    /// For `assert_failed_inner`.
    PanicComparison => panic_comparison,
    /// For `handle_alloc_error`.
    PanicAllocation => panic_allocation,
    /// For `abort`.
    PanicAbort => panic_abort,
    /// `fn() -> !`: for a call through a pointer, on a target that can call only functions that it expects.
    PanicUnknownCallee => panic_unknown_callee,

    /// On the host, takes each call of the global allocator's `dealloc`. It gets the arguments, and
    /// then the function itself.
    HostDeallocate => host_deallocate,
    /// Likewise for `realloc`.
    HostReallocate => host_reallocate,
}
