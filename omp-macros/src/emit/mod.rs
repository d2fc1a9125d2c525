//! The last stage: writes a plan as calls into the runtime, which the expansion knows as `__omp`.
//!
//! It decides nothing, and cannot fail. Two rules keep safe code safe: the user's tokens never stand
//! inside an `unsafe` written here, and whatever such a block relies on has a name that the user's
//! code cannot spell.

mod accesses;
mod admission;
mod arguments;
mod atomic;
mod claims;
mod closure;
mod code;
pub mod declared;
mod evaluations;
mod foreign;
mod guesses;
mod host;
mod launch;
mod lists;
mod loops;
mod moves;
mod nested;
mod overlap;
mod privates;
mod proof;
mod region;
mod replicas;
mod sequence;
pub mod stand_in;
mod team;
mod thread;
pub mod tokens;

use std::collections::{HashMap, HashSet};

use proc_macro2::TokenStream;
use quote::quote;

pub use code::{lints_of_statics, unused_original};

use crate::check::{Construct, Item, Model, Place, VariableId};
use crate::parse::tree::Id;
use crate::plan::captures::Captures;
use crate::plan::hoist::Evaluations;
use crate::plan::tasks::ends_in_wait;
use crate::plan::{Lowering, Plan};

pub struct Emitter<'a> {
    model: &'a Model<'a>,
    plan: &'a Plan<'a>,
    /// The function's name, as the start of its kernels' symbols.
    name: String,
    /// The variables that the present code does not reach by their names.
    storage: HashMap<VariableId, Storage<'a>>,
    /// Those of them whose names lead to a witness instead.
    witnessed: HashSet<VariableId>,
    /// The parallel constructs around the present code that have captures, outermost first.
    kernels: Vec<&'a Captures<'a>>,
    trusted_macros: HashSet<Id>,
    /// For the statements of a region that the host runs.
    evaluations: Option<&'a Evaluations<'a>>,
    /// What stands for single expressions.
    substitutions: HashMap<Id, TokenStream>,
    /// By header: what each iteration of a loop that runs as it is written starts with.
    prologues: HashMap<Id, TokenStream>,
    /// By assignment: what follows it.
    epilogues: HashMap<Id, TokenStream>,
    /// The tallies beside the copies of reductions.
    tallies: HashMap<VariableId, TokenStream>,
}

#[derive(Clone)]
enum Storage<'a> {
    At(TokenStream),
    /// It is a team's, and reached through a handle.
    InTeam(TokenStream),
    /// It is the copy of a reduction, which stands for the variable and for what that refers to.
    Partial(TokenStream),
    /// It is a copy that one thread has no need of.
    Original(&'a Item<'a>),
    /// The kernel of one thread has views of it.
    Captured(&'a Captures<'a>),
    /// A parallel construct has lent these parts of it to a directive of the host's.
    Lent(Vec<(Place, TokenStream)>),
}

impl<'a> Emitter<'a> {
    pub fn new(model: &'a Model<'a>, plan: &'a Plan<'a>, name: String) -> Self {
        Self {
            model,
            plan,
            name,
            storage: HashMap::new(),
            witnessed: HashSet::new(),
            kernels: Vec::new(),
            trusted_macros: HashSet::new(),
            evaluations: None,
            substitutions: HashMap::new(),
            prologues: HashMap::new(),
            epilogues: HashMap::new(),
            tallies: HashMap::new(),
        }
    }

    /// The statements that a construct becomes.
    pub fn construct(&mut self, construct: &'a Construct<'a>) -> TokenStream {
        let statements = self.if_nested(construct, |this| this.lowering(construct));
        if !(ends_in_wait(construct, self.model) && self.plan.waits.contains_key(&construct.id)) {
            return statements;
        }
        let wait = self.wait(construct);
        quote!({ #statements }; #wait)
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn lowering(&mut self, construct: &'a Construct<'a>) -> TokenStream {
        match &self.plan.lowerings[&construct.id] {
            Lowering::Region(region) => self.scheduled(construct, |this| this.region(construct, region)),
            Lowering::Data(entries, list, guard) => self.data_region(construct, entries, list, guard),
            Lowering::Move(entries, list) => self.scheduled(construct, |this| this.movement(construct, entries, list)),
            Lowering::Interop => self.scheduled(construct, |this| this.interop(construct)),
            Lowering::TaskGroup => self.task_group(construct),
            Lowering::TaskWait => self.wait(construct),
            Lowering::DepObj => self.dependence_object(construct),
            Lowering::Launch(launch) => self.launch(launch),
            Lowering::Distribute(privates, steps) => self.distribute(construct, privates, steps),
            Lowering::Parallel(parallel) => self.parallel(construct, parallel),
            Lowering::For(privates) => self.worksharing_loop(construct, privates),
            Lowering::OneOfTheThreads(privates) => self.one_of_the_threads(construct, privates),
            Lowering::Scope(privates) => self.scope(construct, privates),
            Lowering::Barrier => self.barrier(construct),
            Lowering::Alone(privates, lanes) => {
                self.scheduled(construct, |this| this.alone(construct, privates, lanes))
            }
            Lowering::Critical => self.critical(construct),
            Lowering::Atomic => self.atomic(construct),
            Lowering::Flush => Self::flush(construct),
            Lowering::Scan => TokenStream::new(),
        }
    }

    /// Runs `emit`, and then undoes what it has said of where variables are.
    fn scoped<R>(&mut self, emit: impl FnOnce(&mut Self) -> R) -> R {
        let outer = (self.storage.clone(), self.witnessed.clone());
        let emitted = emit(self);
        (self.storage, self.witnessed) = outer;
        emitted
    }

    /// Emits code that has the views of `captures`.
    fn in_kernel<R>(&mut self, captures: &'a Captures<'a>, emit: impl FnOnce(&mut Self) -> R) -> R {
        let evaluations = self.evaluations.take();
        self.kernels.push(captures);
        self.trusted_macros.extend(captures.trusted_macros());
        let emitted = self.scoped(emit);
        self.kernels.pop();
        self.evaluations = evaluations;
        emitted
    }
}
