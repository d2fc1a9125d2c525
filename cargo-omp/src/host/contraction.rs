//! `ompx_contract`: fuses products with the sums that they go into.
//!
//! The back end would choose anew for a loop's vectors and for its remainder. Here the choice is made once, so a result does
//! not depend on which of them an element falls in.

use std::iter::successors;

use super::loops::Loop;
use crate::llvm::{Builder, Computation, Module, Value};

/// These processors always fuse it. Rust's `mul_add`, which must stay fused, is another.
const FUSED: &str = "llvm.fmuladd";

/// How many instructions a core gets through while it waits for one fused operation.
const LATENCY: usize = 16;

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
        sum.replace_with(builder.call(module.intrinsic(FUSED, &[sum.ty()]), &operands));
    }
}

/// Undoes that for the running sums of a short inner loop. Each turn waits for the last one's sum, and a
/// plain addition takes half as long.
pub fn part_running_sums<'m>(level: &Loop<'m>) {
    level.inner().for_each(part_running_sums);
    let is_fused = |it: &Value<'m>| level.defines(*it) && it.callee().is_some_and(|it| it.name().starts_with(FUSED));
    for sum in level.header().phis() {
        let earlier = |it: &Value<'m>| Some(it.operand(2)).filter(is_fused);
        let chain: Vec<_> = successors(Some(sum.incoming(level.latch())).filter(is_fused), earlier).collect();
        let is_running = chain.last().is_some_and(|first| first.operand(2) == sum);
        if is_running && level.instructions().count() < LATENCY * (chain.len() + 1) {
            for fused in chain {
                let builder = Builder::before(fused);
                let product = builder.combine(Computation::FloatMultiply, fused.operand(0), fused.operand(1));
                fused.replace_with(builder.combine(Computation::FloatAdd, fused.operand(2), product));
            }
        }
    }
}
