//! Where each construct may stand, and who runs it there.
#![deny(clippy::wildcard_enum_match_arm)]

use super::{Construct, ConstructId, Form, Role};
use crate::parse::Leaf;

/// Who runs a piece of code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Within {
    /// A thread of the host's that can launch and wait. It finds out when it runs whether it has a team.
    Host,
    /// A region's one thread, which can launch others.
    Region,
    /// One thread that has no team.
    OneThread,
    /// A team, as one.
    Team,
    /// Each thread has iterations of its own.
    Loop,
    /// All threads of this `parallel` block.
    Block(ConstructId),
    /// A `#[declare_target]` function finds out when it runs.
    Function,
}

impl Within {
    /// The role of the construct `id` here, and who runs its body; or why it cannot stand here.
    /// `parent` is the construct directly around it.
    pub fn admit(self, id: ConstructId, form: Form, parent: Option<Form>) -> Result<(Role, Self), &'static str> {
        use Form::*;
        let for_one_thread = if self == Self::Region { self } else { Self::OneThread };
        let for_some_threads =
            if matches!(self, Self::Host | Self::Region | Self::OneThread) { self } else { Self::Loop };
        Ok(match (form, self) {
            (Target, Self::Host) => (Role::Host, Self::Region),
            (TargetData | EnterData | ExitData | Update | Interop | TaskGroup | TaskWait | DepObj, Self::Host) => {
                (Role::Host, self)
            }
            (Target | TargetData | EnterData | ExitData | Update | Interop | TaskWait | DepObj, _) => {
                return Err("cannot stand in device code; put it in an `#[offload]` function");
            }
            (Bare, Self::Host) => return Err("with `ompx_bare` must stand in a target region"),
            (Teams | Bare | TeamsDistribute | TeamsDistributeParallelFor, _)
                if parent != Some(Target) && self != Self::Host =>
            {
                return Err("must stand directly in a target region, or in host code outside any parallel construct");
            }
            (Teams | TeamsDistribute, _) => (Role::Launch, Self::Team),
            (Bare | TeamsDistributeParallelFor, _) | (ParallelFor, Self::Region | Self::Host) => {
                (Role::Launch, Self::Loop)
            }
            (Distribute | DistributeParallelFor, _) if !matches!(parent, Some(Teams | Bare)) => {
                return Err("must stand directly in `teams`; write `teams distribute`");
            }
            (Distribute, Self::Team) => (Role::InTeam, Self::Team),
            (DistributeParallelFor | ParallelFor, Self::Team) => (Role::InTeam, Self::Loop),
            (Distribute | DistributeParallelFor, _) => return Err("must stand in team-level code"),
            (Parallel, Self::Team) => (Role::InTeam, Self::Block(id)),
            (Barrier | For | Single | Masked | Scope, Self::Loop) => {
                return Err("needs all threads of a `parallel` block, but only some come here");
            }
            (Barrier, Self::Team) => {
                return Err("has no one to wait for in team-level code; put it in a `parallel` block");
            }
            (Barrier | For | Single | Masked, Self::Block(block)) => (Role::Collective(Some(block)), Self::Loop),
            (Barrier | For | Single | Masked, Self::Function) => (Role::Collective(None), Self::Loop),
            (Scope, Self::Block(block)) => (Role::Collective(Some(block)), self),
            (Barrier | For | Single | Masked | Scope, Self::Host) | (Scope, Self::Function) => {
                (Role::Collective(None), self)
            }
            (Parallel | ParallelFor | Barrier | For | Single | Masked | Scope, _) | (TaskGroup, Self::Team) => {
                (Role::Alone, for_one_thread)
            }
            (TaskGroup, _) => (Role::Alone, self),
            (Task | TaskLoop | Section | Cancel | Simd | Critical | Atomic | Flush | Scan, _) => {
                (Role::Alone, for_some_threads)
            }
        })
    }
}

impl Construct<'_> {
    /// Whether it is a `parallel` whose team is just the thread that meets it.
    pub fn is_inactive(&self) -> bool {
        self.role == Role::Alone && self.form.has_parallel() && self.directive.has(Leaf::Parallel)
    }
}
