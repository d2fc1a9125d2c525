//! The failure of an allocator, in a form that a GPU can make too.

use std::collections::VecDeque;
use std::fmt;

use parking_lot::Mutex;

use super::Allocator;
use crate::base::error::{Error, ErrorKind};
use crate::types::{Map, Plain, Repr, Shape};

pub(super) type Result<T> = std::result::Result<T, AllocError>;

/// Why an allocator has failed. It is [`Plain`], so a region can return it, and `?` turns it into
/// an [`Error`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AllocError(pub(super) Cause);

// SAFETY: it holds only integers and enums.
#[diagnostic::do_not_recommend]
unsafe impl Map for AllocError {
    const SHAPE: Shape = Shape::aggregate(Repr::SomeBits);
}
// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl Plain for AllocError {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Pool {
        bytes: usize,
        pool: usize,
    },
    Heap {
        bytes: usize,
        heap: usize,
    },
    NoHeap,
    Overflow,
    Alignment(usize),
    Refused(Refusal),
    TooManyAllocators(usize),
    Destroyed(Allocator),
    /// It was made somewhere other than where it is used.
    Foreign(Allocator),
    NotYours(Allocator),
    NotAllocated(usize),
    WrongAllocator(Allocator),
    /// An [`Error`] of the host's, whose text is in [`RECENT`].
    Host {
        kind: ErrorKind,
        serial: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    Repeated,
    EmptyPool,
    NullFallback,
    PinnedSpace,
    Partition,
    HostOnly,
    DeviceOnly,
    DefaultInRegion,
}

/// The latest errors of the host's, by serial number. A `Copy` type cannot own their text.
static RECENT: Mutex<VecDeque<(u64, Error)>> = Mutex::new(VecDeque::new());

impl AllocError {
    pub(super) fn of_host(error: Error) -> Self {
        const KEPT: usize = 256;
        let (kind, mut recent) = (error.kind(), RECENT.lock());
        let serial = recent.back().map_or(0, |(last, _)| last + 1);
        if recent.len() == KEPT {
            recent.pop_front();
        }
        recent.push_back((serial, error));
        Self(Cause::Host { kind, serial })
    }

    /// The class of the failure. Only [`ErrorKind::OutOfMemory`] sets off a fallback.
    #[inline]
    pub fn kind(&self) -> ErrorKind {
        match self.0 {
            Cause::Pool { .. } | Cause::Heap { .. } | Cause::NoHeap | Cause::Overflow => ErrorKind::OutOfMemory,
            Cause::TooManyAllocators(_) => ErrorKind::Limit,
            Cause::Host { kind, .. } => kind,
            _ => ErrorKind::InvalidArgument,
        }
    }
}

impl From<Cause> for AllocError {
    #[inline]
    fn from(cause: Cause) -> Self {
        Self(cause)
    }
}

impl From<AllocError> for Error {
    fn from(error: AllocError) -> Self {
        Self::new(error.kind(), error.to_string())
    }
}

impl fmt::Display for AllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Cause::Pool { bytes, pool } => {
                write!(f, "the allocator's pool of {pool} bytes has no room for {bytes} more")
            }
            Cause::Heap { bytes, heap } => {
                write!(
                    f,
                    "the device's heap of {heap} bytes has no room for {bytes} more; raise LIBOMPTARGET_HEAP_SIZE"
                )
            }
            Cause::NoHeap => f.write_str("the device has too little memory for a heap; lower LIBOMPTARGET_HEAP_SIZE"),
            Cause::Overflow => f.write_str("the size is beyond any memory"),
            Cause::Alignment(alignment) => write!(f, "the alignment {alignment} is not a power of two"),
            Cause::Refused(refusal) => f.write_str(refusal.text()),
            Cause::TooManyAllocators(most) => write!(f, "the device holds {most} such allocators already"),
            Cause::Destroyed(allocator) => write!(f, "{allocator:?} has been destroyed"),
            Cause::Foreign(allocator) if allocator.home().is_some() => {
                write!(f, "{allocator:?} works only in that device's regions")
            }
            Cause::Foreign(allocator) => {
                write!(f, "{allocator:?} was made outside the region; make one for it with `uses_allocators`")
            }
            Cause::NotYours(allocator) => {
                write!(f, "{allocator:?} cannot be destroyed, since `init_allocator` did not make it")
            }
            Cause::NotAllocated(address) => write!(f, "{address:#x} is not the start of a live allocation here"),
            Cause::WrongAllocator(allocator) => write!(f, "the memory did not come from {allocator:?}"),
            Cause::Host { kind, serial } => match RECENT.lock().iter().find(|(known, _)| *known == serial) {
                Some((_, error)) => error.fmt(f),
                None => write!(f, "an allocation failed with an error of the kind {kind:?}"),
            },
        }
    }
}

impl fmt::Debug for AllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AllocError({:?}: {self})", self.kind())
    }
}

impl std::error::Error for AllocError {}

impl Refusal {
    fn text(self) -> &'static str {
        match self {
            Self::Repeated => "a trait is given twice",
            Self::EmptyPool => "`pool_size` must be positive",
            Self::NullFallback => "the fallback cannot be the null allocator",
            Self::PinnedSpace => "managed and device memory cannot be `pinned`",
            Self::Partition => "`partition` cannot place pinned, managed or device memory",
            Self::HostOnly => {
                "a region cannot allocate pinned, managed or device memory; allocate it before the region"
            }
            Self::DeviceOnly => "the host cannot use device memory as a slice; use an `omp::DeviceBuffer`",
            Self::DefaultInRegion => "a region cannot change the default allocator; name one where it allocates",
        }
    }
}
