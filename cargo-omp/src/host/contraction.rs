//! `ompx_contract`: fuses products with the sums that they go into.
//!
//! The back end would choose anew for a loop's vectors and for its remainder. Here the choice is made once, so a result does
//! not depend on which of them an element falls in.

use crate::llvm::{Builder, Computation, Module, Value};

pub fn fuse(module: &Module, function: Value) {
    for sum in function.instructions() {
        let subtracts = match sum.computation() {
            Some(Computation::FloatAdd) => false,
            Some(Computation::FloatSubtract) => true,
            _ => continue,
        };
        let is_product = |&side: &u32| sum.operand(side).computation() == Some(Computation::FloatMultiply);
        // A product that has another use must be computed anyway.
        let Some(side) = [1, 0].into_iter().filter(is_product).min_by_key(|&side| sum.operand(side).users().len() > 1)
        else {
            continue;
        };
        let (builder, product) = (Builder::before(sum), sum.operand(side));
        let mut operands = [product.operand(0), product.operand(1), sum.operand(1 - side)];
        if subtracts {
            let negative = if side == 1 { 0 } else { 2 };
            operands[negative] = builder.negate(operands[negative]);
        }
        sum.replace_with(builder.call(module.intrinsic("llvm.fma", &[sum.ty()]), &operands));
    }
}
