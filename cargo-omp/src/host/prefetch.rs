//! Asks early for lines of the cache, where a processor would not get far enough ahead by itself.

use std::ops::Range;

use super::loops::Loop;
use crate::llvm::{Builder, Computation, Module, Type, Value};

/// How many bytes ahead of their use the lines of the cache are asked for.
pub const AHEAD: u64 = 1024;
/// The same for a long run from memory, of which so much must be on its way to keep a core busy.
pub const FAR_AHEAD: u64 = 4096;
pub const LINE: usize = 64;
/// How many elements a row is taken to have.
const ROW: u64 = 16;

/// Before each inner loop whose counter starts at a number from memory, asks for a later row of the arrays that it indexes.
///
/// That is a ragged array, such as a sparse matrix's, and the end of each row is mispredicted.
pub fn ragged_rows<'m>(module: &'m Module, parallel: &Loop<'m>) {
    for inner in parallel.inner() {
        let builder = Builder::before(inner.preheader.terminator());
        for address in inner.instructions().filter(|it| it.is_plain_load()).map(|load| load.operand(0)) {
            let (Some(Computation::Offset), &[array, counter]) =
                (address.computation(), &Vec::from_iter(address.operands())[..])
            else {
                continue;
            };
            if inner.defines(array) || !inner.header().phis().contains(&counter) {
                continue;
            }
            let start = counter.incoming(inner.preheader);
            let read = if start.computation() == Some(Computation::ZeroExtend) { start.operand(0) } else { start };
            if read.is_plain_load() && parallel.defines(read) {
                let bytes = (ROW * module.size_of(address.unit())).min(4 * LINE as u64);
                lines(module, &builder, builder.index(address.unit(), array, &[start]), AHEAD..AHEAD + bytes);
            }
        }
    }
}

/// Asks for the bytes at these distances from `address`.
pub fn lines<'m>(module: &'m Module, builder: &Builder<'m>, address: Value<'m>, bytes: Range<u64>) {
    bytes.step_by(LINE).for_each(|offset| line(module, builder, builder.offset(address, offset)));
}

pub fn line<'m>(module: &'m Module, builder: &Builder<'m>, address: Value<'m>) {
    let [reads, keeps, is_data] = [0, 3, 1].map(|flag| Value::int(Type::int(32), flag));
    builder.call(module.intrinsic("llvm.prefetch", &[address.ty()]), &[address, reads, keeps, is_data]);
}
