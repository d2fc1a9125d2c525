//! What a region's body is made into, and how that runs on a GPU or on host cores.
//!
//! A body is a closure that captures nothing. The variables it uses are arguments: written to
//! one block of parameters by the host, and read back from it as views, on whichever device.

pub(crate) mod argument;
pub mod claim;
pub mod closure;
pub(crate) mod construct;
mod entry;
mod iter;
pub(crate) mod job;
pub mod probe;
pub(crate) mod proof;
pub mod reduce;
pub(crate) mod share;
pub(crate) mod view;

pub use argument::Bits;
pub use construct::atomic;
pub use construct::copies::{Lasting, unused};
pub use construct::flat::{FlatLoop, Iteration};
pub use construct::league::League;
pub use construct::ordered::Turnstile;
pub use construct::parallel::Thread;
pub use construct::replicated::Author;
pub use construct::serial::Serial;
pub use construct::taskloop::Division;
pub use construct::team::{LoopClauses, Room, Team};
#[cfg(feature = "ndarray")]
pub(crate) use iter::arrays;
pub(crate) use iter::sources;
pub use iter::{adapters, space};
pub use job::{Construct, Description};
pub use probe::family;
pub use proof::guess::{Guess, Line};
pub use proof::host_nest::HostNest;
pub use proof::names;
pub use proof::nest::{Accesses, Form, Indexing, Meeting, Nest, Rivals};
pub use proof::premises::{Premises, Proof, require_apart};
pub use reduce::scan::{Scanned, Together};
pub use reduce::section::KnownUpdates;
pub use reduce::{exit, overflow, simd};
pub use share::InPlace;
pub use view::cells::{Cells, end_borrows};
pub use view::guarded::Guarded;
pub use view::keys::{AnyElement, Either, FieldKey, OwnElement, OwnIndex, OwnRange};
pub use view::per_thread::PerThread;
pub use view::whole::mode;
pub use view::window::{window, window_mut};
