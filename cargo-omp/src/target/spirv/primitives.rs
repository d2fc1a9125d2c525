//! The runtime's primitives, as calls that [`body`](super::body) turns into SPIR-V's instructions.

use std::ops::Range;

use omp_abi::hooks::{Primitive, architecture_code, instruction_set_code};
use omp_abi::image::Vendor;
use omp_abi::spirv::WARP_WIDTH;
use spirv::{BuiltIn, OpenclStd100Op as Maths};

use crate::llvm::{Attribute, Builder, Comparison, Module, Operation, Position, Type, Value};
use crate::target::{Group, INSTRUCTION_PREFIX};

pub const MOST_THREADS: u64 = 1024;
const MOST_TEAMS: u64 = i32::MAX as u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Instruction {
    /// `fn(axis: u32) -> u64`.
    Read(BuiltIn),
    /// `fn() -> u64`, like the next two. Only a kernel whose [warps are rows](super::warp_rows) has them.
    Lane,
    Warp,
    Warps,
    TeamBarrier,
    /// `fn(u32) -> u32`.
    TeamSum,
    WarpBarrier,
    /// `fn(u32) -> u32`.
    WarpSum,
    /// `fn(value: u32, lane: u32) -> u32`.
    Shuffle,
    /// `fn(*const u8) -> bool`.
    IsInTeamMemory,
    Maths(Maths),
    /// Marks a kernel whose threads are not worth a CPU's vector lanes.
    Irregular,
}

const NAMES: [(Instruction, &str); 14] = [
    (Instruction::Read(BuiltIn::LocalInvocationId), "thread"),
    (Instruction::Read(BuiltIn::WorkgroupSize), "threads"),
    (Instruction::Read(BuiltIn::WorkgroupId), "team"),
    (Instruction::Read(BuiltIn::NumWorkgroups), "teams"),
    (Instruction::Lane, "lane"),
    (Instruction::Warp, "warp"),
    (Instruction::Warps, "warps"),
    (Instruction::TeamBarrier, "team_barrier"),
    (Instruction::TeamSum, "team_sum"),
    (Instruction::WarpBarrier, "warp_barrier"),
    (Instruction::WarpSum, "warp_sum"),
    (Instruction::Shuffle, "shuffle"),
    (Instruction::IsInTeamMemory, "is_in_team_memory"),
    (Instruction::Irregular, "irregular"),
];

impl Instruction {
    pub fn named(symbol: &str) -> Option<Self> {
        let name = symbol.strip_prefix(INSTRUCTION_PREFIX)?;
        let own = NAMES.iter().find(|&&(_, its_name)| its_name == name).map(|&(instruction, _)| instruction);
        own.or_else(|| maths(name).or_else(|| maths(name.strip_suffix('f')?)).map(Self::Maths))
    }

    pub fn called_by(call: Value) -> Option<Self> {
        Self::named(&call.callee()?.name())
    }

    pub fn agreeing(self) -> Group {
        match self {
            Self::Read(BuiltIn::LocalInvocationId) | Self::Lane => Group::Thread,
            Self::WarpBarrier | Self::WarpSum | Self::Shuffle => Group::Thread,
            Self::Warp => Group::Warp,
            Self::Read(_) | Self::Warps | Self::IsInTeamMemory | Self::Maths(_) => Group::Team,
            Self::TeamBarrier | Self::TeamSum | Self::Irregular => Group::Team,
        }
    }

    pub fn call<'m>(
        self,
        module: &'m Module,
        builder: &Builder<'m>,
        arguments: &[Value<'m>],
        result: Type,
    ) -> Value<'m> {
        let (_, name) = NAMES.iter().find(|&&(it, _)| it == self).expect("another pass calls the maths functions");
        let function = module.function(&format!("{INSTRUCTION_PREFIX}{name}"), Type::function_of(arguments, result));
        if matches!(self, Self::Read(_) | Self::Lane | Self::Warp | Self::Warps | Self::IsInTeamMemory) {
            function.make_pure();
            function.add_attribute(Position::Function, Attribute::flag("speculatable"));
        } else {
            function.add_attribute(Position::Function, Attribute::flag("convergent"));
        }
        builder.call(function, arguments)
    }
}

/// OpenCL's function for one that C, or an intrinsic of LLVM's, names so.
pub fn maths(name: &str) -> Option<Maths> {
    macro_rules! same {
        ($($name:ident)*) => { [$((stringify!($name), Maths::$name)),*] };
    }
    let functions = same! {
        acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs fdim floor
        fma fmod hypot ldexp lgamma log log10 log1p log2 pow rint round sin sinh sqrt tan tanh tgamma trunc
    };
    functions.into_iter().find(|&(its_name, _)| its_name == name).map(|(_, function)| function)
}

pub fn build<'m>(
    module: &'m Module,
    builder: &Builder<'m>,
    primitive: Primitive,
    arguments: &[Value<'m>],
) -> Value<'m> {
    let (word, long, void) = (Type::int(32), Type::int(64), Type::void());
    let call = |instruction: Instruction, arguments: &[Value<'m>], result| {
        instruction.call(module, builder, arguments, result)
    };
    // With its range known the optimiser keeps the 64 bits, in which a driver sees that threads use neighbouring elements.
    let read = |what, axis, range: Range<u64>| {
        let number = call(Instruction::Read(what), &[Value::int(word, axis)], long);
        number.add_attribute(Position::Result, Attribute::range(range));
        builder.narrow(number, word)
    };
    let thread = |axis| read(BuiltIn::LocalInvocationId, axis, 0..MOST_THREADS);
    let threads = |axis| read(BuiltIn::WorkgroupSize, axis, 1..MOST_THREADS + 1);
    let team = |axis| read(BuiltIn::WorkgroupId, axis, 0..MOST_TEAMS);
    let teams = |axis| read(BuiltIn::NumWorkgroups, axis, 1..MOST_TEAMS + 1);
    let in_warp = |lane| builder.compute(Operation::And, lane, Value::int(word, (WARP_WIDTH - 1).into()));
    let shuffle = |lane| call(Instruction::Shuffle, &[arguments[1], in_warp(lane)], word);

    match primitive {
        Primitive::ThreadX => thread(0),
        Primitive::ThreadY => thread(1),
        Primitive::ThreadZ => thread(2),
        Primitive::ThreadsX => threads(0),
        Primitive::ThreadsY => threads(1),
        Primitive::ThreadsZ => threads(2),
        Primitive::TeamX => team(0),
        Primitive::TeamY => team(1),
        Primitive::TeamZ => team(2),
        Primitive::TeamsX => teams(0),
        Primitive::TeamsY => teams(1),
        Primitive::TeamsZ => teams(2),
        Primitive::Barrier => call(Instruction::TeamBarrier, &[], void),
        Primitive::BarrierCount => {
            call(Instruction::TeamBarrier, &[], void);
            builder.compute(
                Operation::Multiply,
                builder.compute(Operation::Multiply, threads(0), threads(1)),
                threads(2),
            )
        }
        Primitive::IsInTeamMemory => call(Instruction::IsInTeamMemory, arguments, Type::int(1)),
        Primitive::Architecture => Value::int(long, architecture_code(Vendor::Intel.architecture())),
        Primitive::InstructionSet => Value::int(long, instruction_set_code(super::ARCH)),
        Primitive::WarpWidth => Value::int(word, WARP_WIDTH.into()),
        Primitive::ShuffleDown => shuffle(builder.compute(Operation::Add, thread(0), arguments[2])),
        Primitive::ShuffleUp if arguments[2].as_integer() == Some(0) => builder.freeze(arguments[1]),
        Primitive::ShuffleUp => {
            let lane = in_warp(thread(0));
            let has_none = builder.compare(Comparison::Below, lane, arguments[2]);
            shuffle(builder.select(has_none, lane, builder.compute(Operation::Subtract, lane, arguments[2])))
        }
        Primitive::ShuffleFrom => shuffle(arguments[2]),
        // Every driver with sub-groups can add, but only the later ones have an instruction for this.
        Primitive::Ballot => {
            let bit = builder.compute(Operation::ShiftLeft, builder.widen(arguments[1], word), in_warp(thread(0)));
            builder.compute(Operation::And, builder.widen(call(Instruction::WarpSum, &[bit], word), long), arguments[0])
        }
        Primitive::SyncWarp => call(Instruction::WarpBarrier, &[], void),
        Primitive::SleepForOtherTeam => builder.call_named(module, "llvm.donothing", &[], void),
        Primitive::Exit | Primitive::Sleep | Primitive::Yield | Primitive::MatchAny => {
            unreachable!("threads in lockstep meet instead")
        }
        Primitive::EstimateExp2
        | Primitive::EstimateLog2
        | Primitive::EstimateReciprocal
        | Primitive::EstimateDoubleReciprocal => unreachable!("OpenCL has its own maths functions"),
    }
}

pub fn sum_over_team<'m>(module: &'m Module, builder: &Builder<'m>, value: Value<'m>) -> Value<'m> {
    Instruction::TeamBarrier.call(module, builder, &[], Type::void());
    Instruction::TeamSum.call(module, builder, &[value], value.ty())
}

pub fn reads_thread_number(instruction: Value) -> bool {
    Instruction::called_by(instruction) == Some(Instruction::Read(BuiltIn::LocalInvocationId))
        && instruction.operand(0).as_integer() == Some(0)
}
