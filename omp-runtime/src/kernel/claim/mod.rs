//! The check that stands behind the proof: an iteration claims each element before it touches it.
//!
//! A *ledger* is zeroed memory with a word for each element of a variable. A word says who has claimed the element,
//! through which access, and what others may still do with it. Claims only ever narrow that, so whichever of two
//! conflicting accesses comes second finds the first's claim, and stops the region instead of taking place.
//!
//! Teams never wait for one another, but a team's threads do. So there are two *scopes*, each with its own word:
//!
//! - In the league, an actor is an iteration of the launch's own loop, and its claims last for the launch.
//! - In a team, an actor is an iteration of a `parallel for`, or a thread between two barriers. Actors get rising
//!   numbers from the team's [`Clock`], so the claims from before the last barrier are those with lower numbers.
//!
//! The league's word comes first. Past it, an element is either one team's alone, or used by all in a way that
//! cannot conflict. So the teams can share the second word.

mod actor;
mod ledger;
mod memory;
mod word;

pub use actor::{Actor, Clock, Turn};
pub use ledger::{Claim, Lanes, Ledger, Use, checks};
pub use memory::{OnCpu, Zeroed};
