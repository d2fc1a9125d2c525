//! The instructions that can run for several iterations at once.

use omp_abi::builtins::MATHS;

use crate::host::independence::ITERATION;
use crate::host::maths;
use crate::llvm::{Computation, Kind, Opcode, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Computation(Computation),
    Phi,
    Load,
    Store,
    Branch,
    /// The hook that starts an iteration.
    Start,
    /// A call that only tells the optimiser something.
    Hint,
    /// An intrinsic that takes vectors too, by its name without types.
    Intrinsic(&'static str, Signature),
    /// The patch of a maths function.
    Patch,
    /// A function of the C library, which is called for each lane.
    Library,
}

/// Which of an intrinsic's types its full name has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signature {
    /// That of its result, which all arguments have.
    Same,
    /// That of its first argument. The second is a constant, and stays one.
    Flagged,
    /// Those of its result and its first argument.
    Converting,
    /// Those of its result and its second argument, which is a scalar.
    Counted,
}

const INTRINSICS: &[(Signature, &[&str])] = &[
    (
        Signature::Same,
        &["sqrt", "fabs", "fma", "fmuladd", "copysign", "floor", "ceil", "trunc", "rint", "round", "roundeven"],
    ),
    (Signature::Same, &["minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"]),
    (Signature::Same, &["smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]),
    (Signature::Same, &["ctpop", "bswap", "bitreverse", "fshl", "fshr"]),
    (Signature::Flagged, &["abs", "ctlz", "cttz", "is.fpclass"]),
    (Signature::Converting, &["fptosi.sat", "fptoui.sat", "scmp", "ucmp"]),
    (Signature::Counted, &["powi"]),
];

impl Step {
    pub fn of(instruction: Value) -> Option<Self> {
        let step = match instruction.opcode() {
            Opcode::Branch => return Some(Self::Branch),
            Opcode::Phi => Self::Phi,
            Opcode::Load | Opcode::Store if instruction.is_atomic() || instruction.is_volatile() => return None,
            Opcode::Load | Opcode::Store if accessed_type(instruction) == Type::int(1) => return None,
            Opcode::Load => Self::Load,
            Opcode::Store => Self::Store,
            // An `invoke` ends its block.
            Opcode::Call if instruction != instruction.block().terminator() => Self::of_call(instruction.callee()?)?,
            _ => Self::Computation(instruction.computation()?),
        };
        let types = instruction.operands().map(Value::ty).chain((step != Self::Store).then(|| instruction.ty()));
        (step == Self::Hint || types.map(Type::bits).all(|bits| bits.is_some())).then_some(step)
    }

    fn of_call(callee: Value) -> Option<Self> {
        let name = (callee.kind() == Kind::Function).then(|| callee.name())?;
        let is_intrinsic =
            |stem: &str| name.strip_prefix("llvm.").and_then(|it| it.strip_prefix(stem)?.strip_prefix('.')).is_some();
        let mut intrinsics =
            INTRINSICS.iter().flat_map(|&(signature, stems)| stems.iter().map(move |&stem| (stem, signature)));
        let is_in_library = |&stem: &&str| is_intrinsic(stem) || matches!(name.strip_prefix(stem), Some("" | "f"));
        match &*name {
            ITERATION => Some(Self::Start),
            "llvm.assume" | "llvm.experimental.noalias.scope.decl" => Some(Self::Hint),
            _ if maths::is_patch(callee) => Some(Self::Patch),
            // `lgamma` sets a static.
            _ if callee.is_declaration() && MATHS.iter().filter(|&&it| it != "lgamma").any(is_in_library) => {
                Some(Self::Library)
            }
            _ => intrinsics
                .find(|&(stem, _)| is_intrinsic(stem))
                .map(|(stem, signature)| Self::Intrinsic(stem, signature)),
        }
    }
}

/// The address that a load or a store uses.
pub fn address(access: Value<'_>) -> Value<'_> {
    access.operand((access.opcode() == Opcode::Store).into())
}

pub fn accessed_type(access: Value) -> Type {
    if access.opcode() == Opcode::Store { access.operand(0).ty() } else { access.ty() }
}

pub fn accessed_bytes(access: Value) -> i64 {
    i64::from(accessed_type(access).bits().expect("it is a step")) / 8
}

/// The operands, without what a call calls.
pub fn inputs(instruction: Value<'_>) -> Vec<Value<'_>> {
    if instruction.opcode() == Opcode::Call { instruction.arguments() } else { instruction.operands().collect() }
}

/// What a branch tests, unless it has one way to go.
pub fn condition(branch: Value<'_>) -> Option<Value<'_>> {
    branch.operands().find(|operand| operand.ty() == Type::int(1))
}
