//! Floats.

use anyhow::{Result, ensure};
use spirv::{Op, OpenclStd100Op};

use super::Body;
use super::integers::{Int, limb_types};
use crate::llvm::{Arithmetic, FloatArithmetic, Form, Outcomes, Value};
use crate::target::spirv::assembler::{Register, Scalar};

impl<'m> Body<'_, '_, 'm> {
    pub(super) fn float_instruction(&mut self, it: Value<'m>, operation: FloatArithmetic) -> Result<Register> {
        let operands = it.operands().map(|operand| self.single(operand)).collect::<Result<Vec<_>>>()?;
        let is_product = |operand: Value| operand.form() == Some(Form::Float(FloatArithmetic::Multiply));
        let is_sum = matches!(operation, FloatArithmetic::Add | FloatArithmetic::Subtract) && it.allows_contraction();
        let Some(side) = it.operands().position(|it| is_sum && is_product(it) && it.allows_contraction()) else {
            return Ok(self.float_arithmetic(operation, &operands));
        };
        let product = it.operand(side as u32);
        let mut terms = [self.single(product.operand(0))?, self.single(product.operand(1))?, operands[1 - side]];
        if operation == FloatArithmetic::Subtract {
            let subtracted = &mut terms[if side == 0 { 2 } else { 0 }];
            *subtracted = self.float_arithmetic(FloatArithmetic::Negate, &[*subtracted]);
        }
        Ok(self.library(OpenclStd100Op::fma, &terms))
    }

    pub(super) fn float_arithmetic(&mut self, operation: FloatArithmetic, operands: &[Register]) -> Register {
        let op = match operation {
            FloatArithmetic::Negate => Op::FNegate,
            FloatArithmetic::Add => Op::FAdd,
            FloatArithmetic::Subtract => Op::FSub,
            FloatArithmetic::Multiply => Op::FMul,
            FloatArithmetic::Divide => Op::FDiv,
            FloatArithmetic::Remainder => return self.library(OpenclStd100Op::fmod, operands),
        };
        self.op(op, operands[0].ty, &operands.iter().map(|it| it.id).collect::<Vec<_>>())
    }

    pub(super) fn compare_floats(&mut self, outcomes: Outcomes, left: Register, right: Register) -> Register {
        use Op::*;
        let Outcomes { less, equal, greater, unordered } = outcomes;
        let (if_ordered, if_either) = match (less, equal, greater) {
            (false, true, false) => (FOrdEqual, FUnordEqual),
            (true, false, true) => (FOrdNotEqual, FUnordNotEqual),
            (true, false, false) => (FOrdLessThan, FUnordLessThan),
            (true, true, false) => (FOrdLessThanEqual, FUnordLessThanEqual),
            (false, false, true) => (FOrdGreaterThan, FUnordGreaterThan),
            (false, true, true) => (FOrdGreaterThanEqual, FUnordGreaterThanEqual),
            _ if equal == unordered => return self.constant(Scalar::Bool, equal.into()),
            _ => {
                let (op, both) = if equal { (FOrdEqual, LogicalAnd) } else { (FUnordNotEqual, LogicalOr) };
                let (left, right) = (self.test(op, left, left), self.test(op, right, right));
                return self.binary(both, left, right);
            }
        };
        self.test(if unordered { if_either } else { if_ordered }, left, right)
    }

    pub(super) fn is_nan(&mut self, float: Register) -> Register {
        self.test(Op::FUnordNotEqual, float, float)
    }

    pub(super) fn int_to_float(&mut self, int: Value<'m>, ty: Scalar, is_signed: bool) -> Result<Register> {
        let int = self.int(int)?;
        ensure!(int.bits <= 64, "it converts no more than 64 bits");
        let (op, int) = if is_signed { (Op::ConvertSToF, self.fill_with_sign(&int)) } else { (Op::ConvertUToF, int) };
        Ok(self.op(op, ty, &[int.limbs[0].id]))
    }

    pub(super) fn float_to_int(&mut self, float: Register, bits: u32, is_signed: bool) -> Result<Int> {
        ensure!(bits <= 64, "it converts no more than 64 bits");
        let int = self.op(if is_signed { Op::ConvertFToS } else { Op::ConvertFToU }, limb_types(bits)[0], &[float.id]);
        Ok(self.resize(&int.into(), bits))
    }

    /// As Rust's `as`.
    pub(super) fn float_to_nearest_int(&mut self, float: Register, bits: u32, is_signed: bool) -> Result<Int> {
        let plain = self.float_to_int(float, bits, is_signed)?;
        let value_bits = bits - u32::from(is_signed);
        let (most, zero) = (self.int_constant(bits, ((1_u128 << value_bits) - 1) as i64), self.int_constant(bits, 0));
        let least = self.arithmetic_with(Arithmetic::Xor, &most, -1);
        let end = 2_f64.powi(value_bits as i32);
        let (start, end) =
            (self.float_constant(float.ty, if is_signed { -end } else { 0.0 }), self.float_constant(float.ty, end));
        let is_low = self.test(Op::FOrdLessThan, float, start);
        let (is_high, is_nan) = (self.test(Op::FOrdGreaterThanEqual, float, end), self.is_nan(float));
        let cases = [(is_low, &least), (is_high, &most), (is_nan, &zero)];
        Ok(cases.into_iter().fold(plain, |otherwise, (condition, then)| self.choose(condition, then, &otherwise)))
    }

    fn float_constant(&mut self, ty: Scalar, value: f64) -> Register {
        self.constant(ty, if ty.bits() == 32 { (value as f32).to_bits().into() } else { value.to_bits() })
    }

    /// `llvm.minimum` or `llvm.maximum`: a NaN wins, and -0 is less than 0.
    pub(super) fn strict_extreme(&mut self, is_least: bool, left: Register, right: Register) -> Register {
        let (beats, merge) =
            if is_least { (Op::FOrdLessThan, Op::BitwiseOr) } else { (Op::FOrdGreaterThan, Op::BitwiseAnd) };
        let [a, b] = [left, right].map(|it| self.op(Op::Bitcast, Scalar::Int(it.ty.bits()), &[it.id]));
        let tie = self.binary(merge, a, b);
        let tie = self.op(Op::Bitcast, left.ty, &[tie.id]);
        let cases = [
            (self.test(beats, left, right), left),
            (self.is_nan(left), left),
            (self.test(Op::FOrdEqual, left, right), tie),
        ];
        cases.into_iter().fold(right, |otherwise, (condition, then)| self.select(condition, then, otherwise))
    }

    /// `llvm.is.fpclass`. Each class is a range of the float's bits.
    pub(super) fn is_of_class(&mut self, float: Register, classes: u64) -> Register {
        let (bits, fraction) = (float.ty.bits(), if float.ty.bits() == 32 { 23 } else { 52 });
        let (sign, normal) = (1_u64 << (bits - 1), 1_u64 << fraction);
        let (infinity, quiet) = (sign - normal, sign - normal / 2);
        let positive = [0..1, 1..normal, normal..infinity, infinity..infinity + 1];
        let negative = positive.clone().into_iter().rev().map(|it| it.start + sign..it.end + sign);

        let whole = self.op(Op::Bitcast, Scalar::Int(bits), &[float.id]);
        let magnitude = self.with(Op::BitwiseAnd, whole, sign - 1);
        let nans = [infinity + 1..quiet, quiet..sign].map(|range| (magnitude, range));
        let all = nans.into_iter().chain(negative.chain(positive).map(|range| (whole, range)));
        let asked = all.enumerate().filter(|(index, _)| classes >> index & 1 == 1);
        asked.fold(self.constant(Scalar::Bool, 0), |any, (_, (number, range))| {
            let from_start = self.with(Op::ISub, number, range.start);
            let is_within = self.test_with(Op::ULessThan, from_start, range.end - range.start);
            self.binary(Op::LogicalOr, any, is_within)
        })
    }
}
