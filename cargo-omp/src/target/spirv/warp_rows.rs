//! Launches a team as a rectangle, with a row for each warp.
//!
//! A driver cannot tell that `thread / 32` is the same in a warp, or that `thread % 32` counts its lanes, and so gathers
//! each lane's element by itself. It knows both of a rectangle's coordinates.

use omp_abi::spirv::WARP_WIDTH;
use spirv::BuiltIn::{LocalInvocationId, WorkgroupSize};

use super::primitives::{Instruction, MOST_THREADS};
use crate::llvm::{Attribute, Builder, Module, Operation, Position, Type, Value};
use crate::target::Launch;

const MARK: &str = "omp-warps-as-rows";
const WIDTH: u64 = WARP_WIDTH as u64;

pub fn is_arranged(entry: Value) -> bool {
    entry.text_attribute(MARK).is_some()
}

/// Leaves a kernel alone whose teams are seldom one line of whole warps.
///
/// The reads that stay, and those in other functions, get their meaning when they are translated.
pub fn arrange<'m>(module: &'m Module, entry: Value<'m>, launch: Launch) {
    let (mut reads, most_threads) = (entry.instructions(), launch.max_threads.unwrap_or(MOST_THREADS));
    reads
        .retain(|&it| matches!(Instruction::called_by(it), Some(Instruction::Read(LocalInvocationId | WorkgroupSize))));
    if !most_threads.is_multiple_of(WIDTH) || reads.iter().any(|read| read.operand(0).as_integer() != Some(0)) {
        return;
    }
    entry.add_attribute(Position::Function, Attribute::text(MARK, ""));
    for read in reads {
        let (builder, long) = (Builder::before(read), Type::int(64));
        let number = |instruction: Instruction, range| {
            let number = instruction.call(module, &builder, &[], long);
            number.add_attribute(Position::Result, Attribute::range(range));
            number
        };
        let threads_in = |warps| builder.compute(Operation::Multiply, warps, Value::int(long, WIDTH));
        let value = if Instruction::called_by(read) == Some(Instruction::Read(WorkgroupSize)) {
            threads_in(number(Instruction::Warps, 1..most_threads / WIDTH + 1))
        } else {
            read.add_attribute(Position::Result, Attribute::range(0..most_threads));
            let first = threads_in(number(Instruction::Warp, 0..most_threads / WIDTH));
            builder.compute(Operation::Add, first, number(Instruction::Lane, 0..WIDTH))
        };
        // Later passes look for tests of the thread's number.
        for user in read.users().into_iter().filter(|user| user.comparison().is_none()) {
            user.map_operands(|operand| (operand == read).then_some(value));
        }
    }
}
