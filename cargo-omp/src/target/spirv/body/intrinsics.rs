//! LLVM's intrinsic functions.

use anyhow::{Context, Result, bail, ensure};
use spirv::{Op, OpenclStd100Op as Library};

use super::integers::Int;
use super::memory::{Place, Source};
use super::values::{bits_in, types_in};
use super::{Body, Registers};
use crate::llvm::{Arithmetic, FloatArithmetic, Predicate, Shape, Update, Value};
use crate::target::spirv::assembler::Register;
use crate::target::spirv::primitives::maths;

impl<'m> Body<'_, '_, 'm> {
    /// `name` is what follows `llvm.`.
    pub(super) fn intrinsic(&mut self, call: Value<'m>, name: &str) -> Result<Registers> {
        let words: Vec<_> = name.split('.').collect();
        let is_vector = |argument: &Value| matches!(argument.ty().shape(), Shape::Repeated { .. });
        match words[..] {
            ["assume" | "lifetime" | "sideeffect" | "donothing" | "prefetch", ..] | ["experimental", "noalias", ..] => {
                Ok(Vec::new())
            }
            ["expect", ..] => self.passed_on(call),
            // The optimiser has found that no thread comes here.
            ["trap"] => Ok(Vec::new()),
            ["memcpy" | "memmove" | "memset", ..] => self.bulk_memory(call, words[0]).map(|()| Vec::new()),
            ["vector", "reduce", operation, ..] => self.reduce(call, operation),
            _ if call.arguments().iter().any(is_vector) => bail!("it computes with no vectors"),
            _ if matches!(call.operands().next().map(|it| it.ty().shape()), Some(Shape::Float(_))) => {
                self.float_intrinsic(call, &words)
            }
            _ => self.integer_intrinsic(call, &words),
        }
    }

    fn bulk_memory(&mut self, call: Value<'m>, name: &str) -> Result<()> {
        let is_volatile = call.operand(3).as_integer() == Some(1);
        let [first, second] = [self.single(call.operand(0))?, self.single(call.operand(1))?];
        let place = |pointer, index| Place { pointer, align: call.argument_alignment(index), is_volatile };
        let source = match name {
            "memset" => Source::Byte(second),
            "memmove" => Source::MayOverlap(place(second, 1)),
            _ => Source::Apart(place(second, 1)),
        };
        self.write_range(place(first, 0), source, call.operand(2))
    }

    /// Combines a vector's elements in order, after the first argument if that is no vector.
    fn reduce(&mut self, call: Value<'m>, name: &str) -> Result<Registers> {
        use {Arithmetic::*, Predicate::*};
        let update = match name {
            "add" => Update::Integer(Add),
            "mul" => Update::Integer(Multiply),
            "and" => Update::Integer(And),
            "or" => Update::Integer(Or),
            "xor" => Update::Integer(Xor),
            "smax" => Update::Extreme(Greater),
            "smin" => Update::Extreme(Less),
            "umax" => Update::Extreme(Above),
            "umin" => Update::Extreme(Below),
            "fadd" => Update::Float(FloatArithmetic::Add),
            "fmul" => Update::Float(FloatArithmetic::Multiply),
            _ => bail!("it has no such function"),
        };
        let mut elements = Vec::new();
        for argument in call.arguments() {
            for registers in self.value(argument)?.chunks(types_in(call.ty())?.len()) {
                elements.push(self.bits_of(registers, call.ty())?);
            }
        }
        let total = elements.into_iter().reduce(|total, next| self.updated(update, &total, &next));
        self.registers_with(&total.context("the vector is empty")?, call.ty())
    }

    fn float_intrinsic(&mut self, call: Value<'m>, words: &[&str]) -> Result<Registers> {
        let arguments = self.scalar_arguments(call)?;
        let function = match *words {
            ["fptosi" | "fptoui", "sat", ..] => {
                let int = self.float_to_nearest_int(arguments[0], bits_in(call.ty()), words[0] == "fptosi")?;
                return self.registers_with(&int, call.ty());
            }
            ["is", "fpclass", ..] => {
                return Ok(vec![self.is_of_class(arguments[0], call.operand(1).as_integer().unwrap_or(0))]);
            }
            ["minimum" | "maximum", ..] => {
                return Ok(vec![self.strict_extreme(words[0] == "minimum", arguments[0], arguments[1])]);
            }
            ["sincos", ..] => return Ok([Library::sin, Library::cos].map(|it| self.library(it, &arguments)).into()),
            ["canonicalize", ..] => return Ok(arguments),
            ["minnum" | "minimumnum", ..] => Library::fmin,
            ["maxnum" | "maximumnum", ..] => Library::fmax,
            ["roundeven" | "nearbyint", ..] => Library::rint,
            ["fmuladd", ..] => Library::fma,
            _ => maths(words[0]).context("it has no such function")?,
        };
        Ok(vec![self.library(function, &arguments)])
    }

    fn integer_intrinsic(&mut self, call: Value<'m>, words: &[&str]) -> Result<Registers> {
        use {Arithmetic::*, Predicate::*};
        let arguments = call.arguments().into_iter().map(|it| self.int(it)).collect::<Result<Vec<_>>>()?;
        ensure!(!arguments.is_empty(), "it has no such function");
        let (a, b, is_signed) = (&arguments[0], &arguments[1.min(arguments.len() - 1)], words[0].starts_with('s'));
        let operation =
            [("add", Add), ("sub", Subtract), ("mul", Multiply)].into_iter().find(|(name, _)| words[0][1..] == **name);
        let (above, below) = if is_signed { (Greater, Less) } else { (Above, Below) };
        let result = match (words, operation) {
            ([_, "with", "overflow", ..], Some((_, operation))) => {
                let (wrapped, overflows) = self.overflowing(operation, is_signed, a, b);
                let mut registers = self.registers_with(&wrapped, call.operand(0).ty())?;
                registers.push(overflows);
                return Ok(registers);
            }
            ([_, "sat", ..], Some((_, operation))) => self.saturating(operation, is_signed, a, b),
            (["smax" | "umax", ..], _) => self.extreme(above, a, b),
            (["smin" | "umin", ..], _) => self.extreme(below, a, b),
            (["scmp" | "ucmp", ..], _) => {
                let [is_above, is_below] = [above, below].map(|predicate| {
                    let holds = self.compare(predicate, a, b);
                    let holds = self.int_of_bool(holds);
                    self.resize(&holds, bits_in(call.ty()))
                });
                self.arithmetic(Subtract, &is_above, &is_below)
            }
            (["abs", ..], _) => {
                let zero = self.int_constant(a.bits, 0);
                let negated = self.arithmetic(Subtract, &zero, a);
                self.extreme(Greater, a, &negated)
            }
            (["ptrmask", ..], _) => self.arithmetic(And, a, b),
            (["fshl" | "fshr", ..], _) => self.funnel_shift(words[0] == "fshl", a, b, &arguments[2])?,
            (["ctpop", ..], _) => self.count_ones(a),
            (["ctlz", ..], _) => self.count_zeros(Library::clz, a),
            (["cttz", ..], _) => self.count_zeros(Library::ctz, a),
            (["bswap", ..], _) => self.reverse(a, 8),
            (["bitreverse", ..], _) => self.reverse(a, 1),
            _ => bail!("it has no such function"),
        };
        self.registers_with(&result, call.ty())
    }

    /// `left` if it beats `right`, or else that.
    pub(super) fn extreme(&mut self, beats: Predicate, left: &Int, right: &Int) -> Int {
        let does = self.compare(beats, left, right);
        self.choose(does, left, right)
    }

    fn overflowing(&mut self, operation: Arithmetic, is_signed: bool, left: &Int, right: &Int) -> (Int, Register) {
        let wrapped = self.arithmetic(operation, left, right);
        let overflows = match operation {
            Arithmetic::Multiply => {
                let extend = if is_signed { Self::extend_sign } else { Self::resize };
                let [left, right, wrapped] = [left, right, &wrapped].map(|it| extend(self, it, 2 * it.bits));
                let exact = self.arithmetic(operation, &left, &right);
                self.compare(Predicate::NotEqual, &exact, &wrapped)
            }
            _ => {
                let [rises, falls] = if is_signed {
                    [Predicate::Greater, Predicate::Less]
                } else {
                    [Predicate::Above, Predicate::Below]
                };
                // The result lies on the wrong side of `left`, for the sign of `right`.
                let is_backwards =
                    self.compare(if operation == Arithmetic::Add { falls } else { rises }, &wrapped, left);
                let is_negative = self.compare_with(falls, right, 0);
                self.binary(Op::LogicalNotEqual, is_backwards, is_negative)
            }
        };
        (wrapped, overflows)
    }

    fn saturating(&mut self, operation: Arithmetic, is_signed: bool, left: &Int, right: &Int) -> Int {
        let (wrapped, overflows) = self.overflowing(operation, is_signed, left, right);
        let mut limit = self.int_constant(left.bits, if is_signed || operation == Arithmetic::Add { -1 } else { 0 });
        if is_signed {
            let most = self.arithmetic_with(Arithmetic::ShiftRight, &limit, 1);
            let sign = self.arithmetic_with(Arithmetic::ShiftRightSigned, left, (left.bits - 1).into());
            limit = self.arithmetic(Arithmetic::Xor, &most, &sign);
        }
        self.choose(overflows, &limit, &wrapped)
    }

    fn funnel_shift(&mut self, is_left: bool, high: &Int, low: &Int, distance: &Int) -> Result<Int> {
        use Arithmetic::*;
        let bits = i64::from(high.bits);
        let distance = match high.bits.is_power_of_two() {
            true => self.arithmetic_with(And, distance, bits - 1),
            false if bits <= 64 => self.arithmetic_with(Remainder, distance, bits),
            false => bail!("it divides no more than 64 bits"),
        };
        let last = self.int_constant(high.bits, bits - 1);
        let rest = self.arithmetic(Subtract, &last, &distance);
        let [(kept, towards), (entering, back)] =
            if is_left { [(high, ShiftLeft), (low, ShiftRight)] } else { [(low, ShiftRight), (high, ShiftLeft)] };
        // In two steps, since a shift by all the bits is undefined.
        let entering = self.arithmetic_with(back, entering, 1);
        let (kept, entering) = (self.arithmetic(towards, kept, &distance), self.arithmetic(back, &entering, &rest));
        Ok(self.arithmetic(Or, &kept, &entering))
    }

    fn count_ones(&mut self, int: &Int) -> Int {
        let count = int.limbs.iter().fold(self.constant(int.limbs[0].ty, 0), |sum, &limb| {
            let own = self.library(Library::popcount, &[limb]);
            self.binary(Op::IAdd, sum, own)
        });
        self.resize(&count.into(), int.bits)
    }

    /// `function` counts the leading ones of a limb, or the trailing ones.
    fn count_zeros(&mut self, function: Library, int: &Int) -> Int {
        let (mut limbs, spare) = (int.limbs.clone(), u64::from(int.room() - int.bits));
        if function == Library::ctz {
            limbs.reverse();
        }
        // From the limb that counts only if all others are zero.
        let mut count = self.library(function, &limbs[..1]);
        for &limb in &limbs[1..] {
            let (is_zero, own) = (self.test_with(Op::IEqual, limb, 0), self.library(function, &[limb]));
            let beyond = self.with(Op::IAdd, count, 64);
            count = self.select(is_zero, beyond, own);
        }
        if spare > 0 {
            let all = self.constant(count.ty, int.bits.into());
            count = if function == Library::ctz {
                self.library(Library::u_min, &[count, all])
            } else {
                self.with(Op::ISub, count, spare)
            };
        }
        self.resize(&count.into(), int.bits)
    }

    /// Reverses the order of the groups of `group` bits.
    fn reverse(&mut self, int: &Int, group: u32) -> Int {
        let within = |&limb: &Register| {
            (group.ilog2()..limb.ty.bits().ilog2()).map(|power| 1 << power).fold(limb, |limb, width: u64| {
                let lower_halves = u64::MAX / ((1 << width) + 1);
                let (lower, upper) =
                    (self.with(Op::BitwiseAnd, limb, lower_halves), self.with(Op::ShiftRightLogical, limb, width));
                let (raised, lowered) =
                    (self.with(Op::ShiftLeftLogical, lower, width), self.with(Op::BitwiseAnd, upper, lower_halves));
                self.binary(Op::BitwiseOr, raised, lowered)
            })
        };
        let reversed = Int { bits: int.room(), limbs: int.limbs.iter().rev().map(within).collect() };
        self.field(&reversed, int.room() - int.bits, int.bits)
    }
}
