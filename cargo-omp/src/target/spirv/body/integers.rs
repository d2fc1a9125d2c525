//! Integers of any width, from those of 8, 16, 32 and 64 bits.

use anyhow::{Result, ensure};
use spirv::{Decoration, Op, OpenclStd100Op};

use super::{Body, Registers};
use crate::llvm::{Arithmetic, Form, Predicate, Type, Value};
use crate::target::spirv::assembler::{Register, Scalar};

#[derive(Clone)]
pub struct Int {
    pub bits: u32,
    /// From the lowest. What they have beyond `bits` is zero.
    pub limbs: Registers,
}

impl From<Register> for Int {
    fn from(register: Register) -> Self {
        Self { bits: register.ty.bits(), limbs: vec![register] }
    }
}

impl Int {
    /// The bits of its limbs.
    pub fn room(&self) -> u32 {
        self.limbs.iter().map(|limb| limb.ty.bits()).sum()
    }
}

pub fn limb_types(bits: u32) -> Vec<Scalar> {
    vec![Scalar::Int(bits.next_power_of_two().clamp(8, 64)); bits.div_ceil(64) as usize]
}

fn op_for(operation: Arithmetic) -> Op {
    match operation {
        Arithmetic::Add => Op::IAdd,
        Arithmetic::Subtract => Op::ISub,
        Arithmetic::Multiply => Op::IMul,
        Arithmetic::Divide => Op::UDiv,
        Arithmetic::DivideSigned => Op::SDiv,
        Arithmetic::Remainder => Op::UMod,
        Arithmetic::RemainderSigned => Op::SRem,
        Arithmetic::ShiftLeft => Op::ShiftLeftLogical,
        Arithmetic::ShiftRight => Op::ShiftRightLogical,
        Arithmetic::ShiftRightSigned => Op::ShiftRightArithmetic,
        Arithmetic::And => Op::BitwiseAnd,
        Arithmetic::Or => Op::BitwiseOr,
        Arithmetic::Xor => Op::BitwiseXor,
    }
}

impl<'m> Body<'_, '_, 'm> {
    pub(super) fn integer_instruction(&mut self, it: Value<'m>, operation: Arithmetic) -> Result<Registers> {
        use Arithmetic::*;
        let logical = [(And, Op::LogicalAnd), (Or, Op::LogicalOr), (Xor, Op::LogicalNotEqual)];
        if let Some(&(_, op)) = logical.iter().find(|(its, _)| *its == operation && it.ty() == Type::int(1)) {
            let (left, right) = (self.single(it.operand(0))?, self.single(it.operand(1))?);
            return Ok(vec![self.binary(op, left, right)]);
        }
        ensure!(it.ty().parts().is_empty(), "it computes with no vectors");
        let (left, right) = (self.int(it.operand(0))?, self.int(it.operand(1))?);
        let divides = matches!(operation, Divide | DivideSigned | Remainder | RemainderSigned);
        ensure!(!divides || left.bits <= 64, "it divides no more than 64 bits");
        let result = self.arithmetic(operation, &left, &right);
        // A driver needs these promises to see that the threads' indices are neighbours.
        if matches!(operation, Add | Subtract | Multiply | ShiftLeft) && [32, 64].contains(&result.bits) {
            let never_wraps = if it.form() == Some(Form::Integer(Or)) { [true; 2] } else { it.never_wraps() };
            let promises = [Decoration::NoSignedWrap, Decoration::NoUnsignedWrap].into_iter().zip(never_wraps);
            for (promise, _) in promises.filter(|&(_, holds)| holds && !self.frozen.contains(&it)) {
                self.unit.assembler.decorate(result.limbs[0].id, promise, &[]);
            }
        }
        self.registers_with(&result, it.ty())
    }

    pub(super) fn comparison(&mut self, it: Value<'m>, predicate: Predicate) -> Result<Register> {
        ensure!(it.ty() == Type::int(1), "it compares no vectors");
        let (left, right) = (self.int(it.operand(0))?, self.int(it.operand(1))?);
        Ok(self.compare(predicate, &left, &right))
    }

    /// A division has at most 64 bits.
    pub(super) fn arithmetic(&mut self, operation: Arithmetic, left: &Int, right: &Int) -> Int {
        use Arithmetic::*;
        let (bits, op) = (left.bits, op_for(operation));
        let (left, right) = match operation {
            DivideSigned | RemainderSigned => (self.fill_with_sign(left), self.fill_with_sign(right)),
            ShiftRightSigned => (self.fill_with_sign(left), right.clone()),
            _ => (left.clone(), right.clone()),
        };
        let limbs = match operation {
            Add | Subtract if bits > 64 => self.carry_through(op, &left.limbs, &right.limbs),
            Multiply if bits > 64 => self.long_product(&left.limbs, &right.limbs),
            ShiftLeft | ShiftRight | ShiftRightSigned if bits > 64 => {
                self.long_shift(operation, left.limbs, right.limbs[0])
            }
            _ => left.limbs.into_iter().zip(right.limbs).map(|(a, b)| self.binary(op, a, b)).collect(),
        };
        self.trim(bits, limbs)
    }

    pub(super) fn arithmetic_with(&mut self, operation: Arithmetic, left: &Int, right: i64) -> Int {
        let right = self.int_constant(left.bits, right);
        self.arithmetic(operation, left, &right)
    }

    /// `op` adds or subtracts.
    fn carry_through(&mut self, op: Op, left: &[Register], right: &[Register]) -> Registers {
        let wraps = if op == Op::IAdd { Op::ULessThan } else { Op::UGreaterThan };
        let mut carry = self.constant(Scalar::Bool, 0);
        let limb = |(&a, &b): (&Register, &Register)| {
            let (partial, one) = (self.binary(op, a, b), self.widen_bool(carry, Scalar::LONG));
            let whole = self.binary(op, partial, one);
            let (first, second) = (self.test(wraps, partial, a), self.test(wraps, whole, partial));
            carry = self.binary(Op::LogicalOr, first, second);
            whole
        };
        left.iter().zip(right).map(limb).collect()
    }

    fn long_product(&mut self, left: &[Register], right: &[Register]) -> Registers {
        let zeros = vec![self.constant(Scalar::LONG, 0); left.len()];
        let mut sum = zeros.clone();
        for (row, &a) in left.iter().enumerate() {
            let (mut lows, mut highs) = (zeros.clone(), zeros.clone());
            for (place, &b) in (row..left.len()).zip(right) {
                lows[place] = self.binary(Op::IMul, a, b);
                if let Some(high) = highs.get_mut(place + 1) {
                    *high = self.library(OpenclStd100Op::u_mul_hi, &[a, b]);
                }
            }
            sum = self.carry_through(Op::IAdd, &sum, &lows);
            sum = self.carry_through(Op::IAdd, &sum, &highs);
        }
        sum
    }

    fn long_shift(&mut self, operation: Arithmetic, mut limbs: Registers, distance: Register) -> Registers {
        let is_left = operation == Arithmetic::ShiftLeft;
        let fill = match operation {
            Arithmetic::ShiftRightSigned => self.with(Op::ShiftRightArithmetic, limbs[limbs.len() - 1], 63),
            _ => self.constant(Scalar::LONG, 0),
        };
        // Either way each limb takes from those after it.
        let (towards, back) = if is_left {
            (Op::ShiftLeftLogical, Op::ShiftRightLogical)
        } else {
            (Op::ShiftRightLogical, Op::ShiftLeftLogical)
        };
        if is_left {
            limbs.reverse();
        }
        let (whole, part) = (self.with(Op::ShiftRightLogical, distance, 6), self.with(Op::BitwiseAnd, distance, 63));
        let rest = self.with(Op::BitwiseXor, part, 63);
        let mut shifted = Vec::new();
        for (index, &limb) in limbs.iter().enumerate() {
            // In two steps, since a shift by 64 is undefined.
            let next = self.with(back, limbs.get(index + 1).copied().unwrap_or(fill), 1);
            let (own, taken) = (self.binary(towards, limb, part), self.binary(back, next, rest));
            shifted.push(self.binary(Op::BitwiseOr, own, taken));
        }
        for (index, limb) in limbs.iter_mut().enumerate() {
            *limb = (0..).zip(&shifted[index..]).fold(fill, |otherwise, (count, &then)| {
                let is_it = self.test_with(Op::IEqual, whole, count);
                self.select(is_it, then, otherwise)
            });
        }
        if is_left {
            limbs.reverse();
        }
        limbs
    }

    pub(super) fn compare(&mut self, predicate: Predicate, left: &Int, right: &Int) -> Register {
        use {Op::*, Predicate as P};
        // For the highest limb, and for the others.
        let (highest, lower) = match predicate {
            P::Equal => (IEqual, IEqual),
            P::NotEqual => (INotEqual, INotEqual),
            P::Above => (UGreaterThan, UGreaterThan),
            P::AtLeast => (UGreaterThanEqual, UGreaterThanEqual),
            P::Below => (ULessThan, ULessThan),
            P::AtMost => (ULessThanEqual, ULessThanEqual),
            P::Greater => (SGreaterThan, UGreaterThan),
            P::GreaterOrEqual => (SGreaterThanEqual, UGreaterThanEqual),
            P::Less => (SLessThan, ULessThan),
            P::LessOrEqual => (SLessThanEqual, ULessThanEqual),
        };
        let [left, right] =
            [left, right].map(|it| if highest == lower { it.clone() } else { self.fill_with_sign(it) }.limbs);
        let op = |index| if index + 1 == left.len() { highest } else { lower };
        (1..left.len()).fold(self.test(op(0), left[0], right[0]), |below, index| {
            let (is_same, here) =
                (self.test(IEqual, left[index], right[index]), self.test(op(index), left[index], right[index]));
            self.select(is_same, below, here)
        })
    }

    pub(super) fn compare_with(&mut self, predicate: Predicate, left: &Int, right: i64) -> Register {
        let right = self.int_constant(left.bits, right);
        self.compare(predicate, left, &right)
    }

    pub(super) fn choose(&mut self, condition: Register, then: &Int, otherwise: &Int) -> Int {
        let limbs = then.limbs.iter().zip(&otherwise.limbs).map(|(&a, &b)| self.select(condition, a, b)).collect();
        Int { bits: then.bits, limbs }
    }

    pub(super) fn int_constant(&mut self, bits: u32, value: i64) -> Int {
        let limb = |(index, ty): (u32, Scalar)| {
            let pattern = if index == 0 { value } else { value >> 63 };
            self.constant(ty, pattern as u64 & u64::MAX >> (64 * (index + 1)).saturating_sub(bits))
        };
        Int { bits, limbs: (0..).zip(limb_types(bits)).map(limb).collect() }
    }

    pub(super) fn int_of_bool(&mut self, value: Register) -> Int {
        Int { bits: 1, limbs: vec![self.widen_bool(value, Scalar::Int(8))] }
    }

    fn widen_bool(&mut self, value: Register, ty: Scalar) -> Register {
        let (one, zero) = (self.constant(ty, 1), self.constant(ty, 0));
        self.select(value, one, zero)
    }

    /// Clears what the limbs have beyond `bits`.
    fn trim(&mut self, bits: u32, mut limbs: Registers) -> Int {
        if let Some(highest) = limbs.last_mut().filter(|it| !bits.is_multiple_of(it.ty.bits())) {
            *highest = self.with(Op::BitwiseAnd, *highest, (1 << (bits % 64)) - 1);
        }
        Int { bits, limbs }
    }

    /// The same signed number, in all the bits of its limbs.
    pub(super) fn fill_with_sign(&mut self, int: &Int) -> Int {
        let (spare, mut limbs) = (u64::from(int.room() - int.bits), int.limbs.clone());
        if let Some(highest) = limbs.last_mut().filter(|_| spare > 0) {
            let raised = self.with(Op::ShiftLeftLogical, *highest, spare);
            *highest = self.with(Op::ShiftRightArithmetic, raised, spare);
        }
        Int { bits: int.room(), limbs }
    }

    /// Cuts it, or adds zeros.
    pub(super) fn resize(&mut self, int: &Int, bits: u32) -> Int {
        let limb = |(index, ty)| match int.limbs.get::<usize>(index) {
            Some(&limb) => self.convert(Op::UConvert, limb, ty),
            None => self.constant(ty, 0),
        };
        let limbs = limb_types(bits).into_iter().enumerate().map(limb).collect();
        if bits < int.bits { self.trim(bits, limbs) } else { Int { bits, limbs } }
    }

    pub(super) fn extend_sign(&mut self, int: &Int, bits: u32) -> Int {
        let (types, filled) = (limb_types(bits), self.fill_with_sign(int));
        let mut limbs: Vec<_> = filled.limbs.iter().map(|&limb| self.convert(Op::SConvert, limb, types[0])).collect();
        if limbs.len() < types.len() {
            let sign = self.with(Op::ShiftRightArithmetic, limbs[limbs.len() - 1], 63);
            limbs.resize(types.len(), sign);
        }
        self.trim(bits, limbs)
    }

    pub(super) fn convert(&mut self, op: Op, limb: Register, ty: Scalar) -> Register {
        if limb.ty == ty { limb } else { self.op(op, ty, &[limb.id]) }
    }

    /// The `bits` that start at `start`.
    pub(super) fn field(&mut self, whole: &Int, start: u32, bits: u32) -> Int {
        let limbs = whole.limbs[start as usize / 64..(start + bits).div_ceil(64) as usize].to_vec();
        let mut around = Int { bits: limbs.iter().map(|limb| limb.ty.bits()).sum(), limbs };
        if !start.is_multiple_of(64) {
            around = self.arithmetic_with(Arithmetic::ShiftRight, &around, (start % 64).into());
        }
        self.resize(&around, bits)
    }

    /// Puts `part` at `start`, where `whole` has zeros.
    pub(super) fn with_field(&mut self, whole: &Int, part: &Int, start: u32) -> Int {
        let (places, mut whole) = (start as usize / 64..(start + part.bits).div_ceil(64) as usize, whole.clone());
        let mut part = self.resize(part, whole.limbs[0].ty.bits() * places.len() as u32);
        if !start.is_multiple_of(64) {
            part = self.arithmetic_with(Arithmetic::ShiftLeft, &part, (start % 64).into());
        }
        for (limb, added) in whole.limbs[places].iter_mut().zip(part.limbs) {
            *limb = self.binary(Op::BitwiseOr, *limb, added);
        }
        whole
    }
}
