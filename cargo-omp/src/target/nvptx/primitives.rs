//! The NVVM intrinsic for each of the runtime's primitives.

use omp_abi::hooks::{Primitive, architecture_code, instruction_set_code};
use omp_abi::image::Vendor;

use super::{Arch, barriers};
use crate::llvm::{Builder, Module, Type, Value};

const WARP_WIDTH: u64 = 32;

pub fn build<'m>(
    arch: &Arch,
    module: &'m Module,
    builder: &Builder<'m>,
    primitive: Primitive,
    arguments: &[Value<'m>],
) -> Value<'m> {
    let (word, void) = (Type::int(32), Type::void());
    let intrinsic = |name: &str, arguments: &[Value<'m>], result| {
        builder.call_named(module, &format!("llvm.nvvm.{name}"), arguments, result)
    };
    let register = |name: &str| intrinsic(&format!("read.ptx.sreg.{name}"), &[], word);
    let mask = || builder.narrow(arguments[0], word);
    // The last operand is the lane past which a shuffle gives the caller's own value.
    let shuffle = |name, last| intrinsic(name, &[mask(), arguments[1], arguments[2], Value::int(word, last)], word);
    let vote = |name| builder.widen(intrinsic(name, &[mask(), arguments[1]], word), Type::int(64));

    match primitive {
        Primitive::ThreadX => register("tid.x"),
        Primitive::ThreadY => register("tid.y"),
        Primitive::ThreadZ => register("tid.z"),
        Primitive::ThreadsX => register("ntid.x"),
        Primitive::ThreadsY => register("ntid.y"),
        Primitive::ThreadsZ => register("ntid.z"),
        Primitive::TeamX => register("ctaid.x"),
        Primitive::TeamY => register("ctaid.y"),
        Primitive::TeamZ => register("ctaid.z"),
        Primitive::TeamsX => register("nctaid.x"),
        Primitive::TeamsY => register("nctaid.y"),
        Primitive::TeamsZ => register("nctaid.z"),
        Primitive::Barrier => barriers::plain(module, builder),
        Primitive::BarrierCount => barriers::count(module, builder),
        // A trap would spoil the process's context for good.
        Primitive::Exit => intrinsic("exit", &[], void),
        Primitive::Sleep | Primitive::SleepForOtherTeam => intrinsic("nanosleep", arguments, void),
        // Each thread gets its turns anyway.
        Primitive::Yield => builder.call_named(module, "llvm.donothing", &[], void),
        Primitive::IsInTeamMemory => intrinsic("isspacep.shared", arguments, Type::int(1)),
        Primitive::EstimateExp2 => intrinsic("ex2.approx.ftz.f32", arguments, Type::f32()),
        Primitive::EstimateLog2 => intrinsic("lg2.approx.ftz.f", arguments, Type::f32()),
        Primitive::EstimateReciprocal => intrinsic("rcp.approx.ftz.f", arguments, Type::f32()),
        Primitive::EstimateDoubleReciprocal => intrinsic("rcp.approx.ftz.d", arguments, Type::f64()),
        Primitive::Architecture => Value::int(Type::int(64), architecture_code(Vendor::Nvidia.architecture())),
        Primitive::InstructionSet => Value::int(Type::int(64), instruction_set_code(&arch.to_string())),
        Primitive::WarpWidth => Value::int(word, WARP_WIDTH),
        Primitive::ShuffleDown => shuffle("shfl.sync.down.i32", WARP_WIDTH - 1),
        Primitive::ShuffleUp => shuffle("shfl.sync.up.i32", 0),
        Primitive::ShuffleFrom => shuffle("shfl.sync.idx.i32", WARP_WIDTH - 1),
        Primitive::Ballot => vote("vote.ballot.sync"),
        Primitive::MatchAny => vote("match.any.sync.i64"),
        Primitive::SyncWarp => intrinsic("bar.warp.sync", &[mask()], void),
    }
}

pub fn reads_thread_number(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name() == "llvm.nvvm.read.ptx.sreg.tid.x")
}
