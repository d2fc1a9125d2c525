//! Finds the loops whose iterations the runtime calls independent, and has them vectorised.
//!
//! The optimiser may have unrolled such a loop, and left its hooks in one that is serial. So a loop counts only if each of its
//! turns starts an iteration, with a token from outside it. Any call but of a pure function rules it out, `depend` included.

use omp_abi::host;

use super::loops::{Loop, Ranks};
use super::widen::{self, Analysis, Run};
use super::{Vectors, contraction, prefetch};
use crate::compile::host_code;
use crate::llvm::provenance::{Depth, derived_from};
use crate::llvm::{Builder, Kind, Module, Opcode, Type, Value};
use crate::settings::Vectorise;

const RUN: &str = host!(independent);
pub const ITERATION: &str = host!(iteration);
const DEPEND: &str = host!(depend);

/// Lets the optimiser move accesses across the hooks. Until now, they have kept each in its iteration.
pub fn admit(module: &Module) {
    // That is how an iteration learns its thread's number, or finds what else the thread's iterations share.
    let mut own = module.calls_of("llvm.threadlocal.address.p0");
    own.extend(module.variables().into_iter().filter(|variable| variable.is_thread_local()));
    for user in derived_from(&own, Depth::Object).into_iter().flat_map(Value::users) {
        if user.kind() == Kind::Instruction && matches!(user.opcode(), Opcode::Load | Opcode::Store) {
            Builder::before(user).call_named(module, DEPEND, &[], Type::void());
        }
    }
    [RUN, ITERATION, DEPEND].into_iter().filter_map(|hook| module.global(hook)).for_each(Value::confine_effects);
}

/// Widens each such loop, or else tells LLVM's own vectoriser of it.
pub fn vectorise(module: &Module, vectors: Vectors, when: Vectorise) {
    for hook in module.calls_of(ITERATION) {
        let Some(parallel) = started_by(hook) else { continue };
        parallel.inner().for_each(contraction::part_running_sums);
        let Some(analysis) = Analysis::of(module, &parallel).filter(|_| when != Vectorise::Never) else { continue };
        parallel.latch().terminator().declare_parallel(parallel.instructions().filter(|&it| is_access(it)));
        let run = run_of(hook.operand(0), module);
        let lanes = analysis.lanes(vectors, run.count.as_integer());
        let lanes = lanes.filter(|&lanes| when == Vectorise::Always || analysis.pays(vectors, lanes));
        if lanes.and_then(|lanes| widen::widen(&analysis, run, vectors, lanes)).is_none() {
            prefetch::ragged_rows(module, &parallel);
        }
    }
    host_code::forget_order(module);
}

pub fn is_access(instruction: Value) -> bool {
    matches!(instruction.opcode(), Opcode::Load | Opcode::Store)
}

/// The optimiser may have merged the tokens of several runs.
fn run_of<'m>(token: Value<'m>, module: &'m Module) -> Run<'m> {
    match token.callee() == module.global(RUN) {
        true => Run {
            count: token.operand(0),
            share: token.operand(1),
            is_put_away: token.operand(2).as_integer() == Some(1),
        },
        false => Run { count: token, share: Value::zero(token.ty()), is_put_away: false },
    }
}

/// The loop whose turns each start with this call, and stay within its run.
fn started_by(hook: Value<'_>) -> Option<Loop<'_>> {
    let first = hook.block().instructions().into_iter().find(|&it| is_access(it) || it.callee() == hook.callee());
    let parallel = Loop::with_header(hook.block(), &Ranks::of(hook.function()))?;
    (first == Some(hook) && !parallel.defines(hook.operand(0))).then_some(parallel)
}
