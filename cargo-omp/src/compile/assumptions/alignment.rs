//! Lets a struct of 8 or 16 bytes be moved at once, though its type asks only for the alignment of its fields.
//!
//! A device's arrays start at multiples of 16 bytes, so all but a few launches have such elements aligned to their size.

use omp_abi::assumptions::{Rule, Span};

use super::Parameters;
use super::sheet::Sheet;
use crate::llvm::{Builder, Comparison, Form, Module, Opcode, Operation, Type, Value};

const WIDEST: u64 = 16;

pub fn assume<'m>(module: &'m Module, entry: Value<'m>, parameters: Parameters<'m>, sheet: &mut Sheet) {
    for address in entry.instructions() {
        let Some(Form::Offset(element)) = address.form() else { continue };
        let (array, size) = (address.operand(0), module.size_of(element));
        let alignment = WIDEST.min(size & size.wrapping_neg());
        if alignment >= 8
            && alignment > module.alignment_of(element).into()
            && array.opcode() == Opcode::AddressSpaceCast
            && let Some(offset) = parameters.offset_of(array.operand(0))
        {
            let start = sheet.parameter(offset, 8);
            let requirement = sheet.with(Rule::Multiple, start, Span::new(alignment as i64, alignment as i64));
            sheet.require(requirement);

            let (builder, word) = (Builder::before(address), Type::int(64));
            let rest = builder.compute(Operation::And, builder.address(array), Value::int(word, alignment - 1));
            let is_aligned = builder.compare(Comparison::Equal, rest, Value::zero(word));
            builder.call_named(module, "llvm.assume", &[is_aligned], Type::void());
        }
    }
}
