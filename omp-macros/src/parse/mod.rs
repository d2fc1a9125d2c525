//! The first stage: tokens become a [tree](tree) whose directives are typed.
//!
//! It knows spellings, and nothing of what a name means.

mod adapters;
mod aliases;
mod allocator;
mod clause;
mod declaration;
mod directive;
mod exchange;
mod exits;
mod hint;
mod implied;
mod interop;
mod invocation;
mod iterator;
mod list;
mod map;
pub mod print;
mod quoting;
mod read;
mod reduction;
pub mod rewrite;
mod statics;
mod table;
mod task;
pub mod tree;
mod unfold;
pub mod words;

pub use allocator::{Allocator, Custom, Listed, Predefined};
pub use clause::{AtomicAccess, Binding, Clause, MemoryOrder, Schedule, Sharing};
pub use declaration::DeclaredReduction;
pub use directive::{Directive, Subject};
pub use hint::Hint;
pub use implied::deferred_in;
pub use interop::{Action, Entry};
pub use invocation::{Argument, Input, Invocation, Piece};
pub use list::{Dimension, ListItem};
pub use map::{Behaviour, Category, MapClause, MapType};
pub use read::body;
pub use reduction::{Operator, Prefix, Reducing};
pub use statics::Global;
pub use table::Leaf;
pub use task::{Dependence, Division, DivisionKind};
pub use unfold::unfold;
