//! Atomic operations. SPIR-V has them for integers of 32 and 64 bits, and a loop makes the others from those.

use anyhow::{Result, ensure};
use omp_abi::spirv::Feature;
use spirv::{MemorySemantics, Op};

use super::integers::Int;
use super::memory::Place;
use super::values::bits_in;
use super::{Body, Registers, space_of};
use crate::llvm::{AddressSpace, Arithmetic, Ordering, Predicate, Scope, Type, Update, Value};
use crate::target::spirv::assembler::{Id, Register, Scalar};

/// A word that SPIR-V can change atomically.
#[derive(Clone, Copy)]
struct Cell {
    pointer: Register,
    ty: Scalar,
    /// Where the value starts, if it is only a part of the word.
    shift: Option<Register>,
    bits: u32,
    scope: Id,
    ordering: Ordering,
}

impl Cell {
    /// No other thread can reach a thread's own memory, and SPIR-V has no atomics there.
    fn private(self) -> Option<Place> {
        let place = Place { pointer: self.pointer, align: (self.bits / 8).into(), is_volatile: false };
        (space_of(self.pointer) == AddressSpace::Thread).then_some(place)
    }

    fn is_native(self) -> bool {
        self.shift.is_none() && self.private().is_none()
    }
}

impl<'m> Body<'_, '_, 'm> {
    pub(super) fn atomic_load(&mut self, it: Value<'m>) -> Result<Registers> {
        let cell = self.cell(it, it.operand(0), it.ty())?;
        let word = match cell.private() {
            Some(place) => self.load(place, cell.ty),
            None => self.atomic(Op::AtomicLoad, cell, &[]),
        };
        let value = self.value_in(cell, word);
        self.registers_with(&value, it.ty())
    }

    pub(super) fn atomic_store(&mut self, it: Value<'m>) -> Result<()> {
        let (cell, value) = (self.cell(it, it.operand(1), it.operand(0).ty())?, self.int(it.operand(0))?);
        if cell.is_native() {
            let (pointer, semantics) = (self.typed(cell.pointer, cell.ty), self.semantics(cell.ordering));
            self.code.add(Op::AtomicStore, &[pointer, cell.scope, semantics, value.limbs[0].id]);
        } else {
            self.change(cell, |_, _| value);
        }
        Ok(())
    }

    pub(super) fn compare_exchange(&mut self, it: Value<'m>) -> Result<Registers> {
        let cell = self.cell(it, it.operand(0), it.operand(1).ty())?;
        let (expected, new) = (self.int(it.operand(1))?, self.int(it.operand(2))?);
        let old = match cell.is_native() {
            true => self.exchange_if(cell, expected.limbs[0], new.limbs[0]).into(),
            false => self.change(cell, |body, old| {
                let is_expected = body.compare(Predicate::Equal, old, &expected);
                body.choose(is_expected, &new, old)
            }),
        };
        let mut registers = self.registers_with(&old, it.operand(1).ty())?;
        registers.push(self.compare(Predicate::Equal, &old, &expected));
        Ok(registers)
    }

    pub(super) fn atomic_update(&mut self, it: Value<'m>, update: Update) -> Result<Registers> {
        let (cell, operand) = (self.cell(it, it.operand(0), it.ty())?, self.int(it.operand(1))?);
        let old = match op_for(update).filter(|_| cell.is_native()) {
            Some(op) => self.atomic(op, cell, &[operand.limbs[0].id]).into(),
            None => self.change(cell, |body, old| body.updated(update, old, &operand)),
        };
        self.registers_with(&old, it.ty())
    }

    pub(super) fn fence(&mut self, it: Value<'m>) {
        let operands = [self.scope(it.scope()), self.semantics(it.ordering())];
        self.code.add(Op::MemoryBarrier, &operands);
    }

    pub(super) fn updated(&mut self, update: Update, old: &Int, operand: &Int) -> Int {
        match update {
            Update::Exchange => operand.clone(),
            Update::Integer(operation) => self.arithmetic(operation, old, operand),
            Update::Nand => {
                let both = self.arithmetic(Arithmetic::And, old, operand);
                self.arithmetic_with(Arithmetic::Xor, &both, -1)
            }
            Update::Extreme(beats) => self.extreme(beats, operand, old),
            Update::Float(operation) => {
                let floats = [old, operand].map(|it| self.op(Op::Bitcast, Scalar::Float(it.bits), &[it.limbs[0].id]));
                let result = self.float_arithmetic(operation, &floats);
                self.op(Op::Bitcast, Scalar::Int(old.bits), &[result.id]).into()
            }
        }
    }

    fn cell(&mut self, atomic: Value<'m>, pointer: Value<'m>, ty: Type) -> Result<Cell> {
        let (pointer, bits) = (self.single(pointer)?, bits_in(ty));
        ensure!(bits <= 64, "it has no atomics of more than 64 bits");
        let scope = match space_of(pointer) {
            AddressSpace::Team => self.scope_id(spirv::Scope::Workgroup),
            _ => self.scope(atomic.scope()),
        };
        let cell = Cell { pointer, ty: Scalar::Int(bits), shift: None, bits, scope, ordering: atomic.ordering() };
        if cell.private().is_some() {
            return Ok(cell);
        }
        if bits == 64 {
            self.unit.assembler.require(Feature::Atomics64);
        }
        if bits >= 32 {
            return Ok(cell);
        }
        let address = self.address_of(pointer);
        let (byte, zero) = (self.with(Op::BitwiseAnd, address, 3), self.constant(Scalar::LONG, 0));
        let (back, shift) = (self.binary(Op::ISub, zero, byte), self.with(Op::IMul, byte, 8));
        let shift = Some(self.convert(Op::UConvert, shift, Scalar::WORD));
        Ok(Cell { pointer: self.binary(Op::PtrAccessChain, pointer, back), ty: Scalar::WORD, shift, ..cell })
    }

    fn value_in(&mut self, cell: Cell, word: Register) -> Int {
        let word = cell.shift.map_or(word, |shift| self.binary(Op::ShiftRightLogical, word, shift));
        self.resize(&word.into(), cell.bits)
    }

    /// Replaces the value by what `new` makes of it, and gives the old one.
    fn change(&mut self, cell: Cell, new: impl FnOnce(&mut Self, &Int) -> Int) -> Int {
        if let Some(place) = cell.private() {
            let old = self.load(place, cell.ty).into();
            let new = new(self, &old);
            self.store(place, new.limbs[0]);
            return old;
        }
        let guess = self.atomic(Op::AtomicLoad, Cell { ordering: Ordering::Relaxed, ..cell }, &[]);
        let word = self.repeat(guess, |body, word| {
            let old = body.value_in(cell, word);
            let mut changed = new(body, &old).limbs[0];
            if let Some(shift) = cell.shift {
                let difference = body.binary(Op::BitwiseXor, changed, old.limbs[0]);
                let difference = body.convert(Op::UConvert, difference, cell.ty);
                let difference = body.binary(Op::ShiftLeftLogical, difference, shift);
                changed = body.binary(Op::BitwiseXor, word, difference);
            }
            let found = body.exchange_if(cell, word, changed);
            (body.test(Op::INotEqual, found, word), found)
        });
        self.value_in(cell, word)
    }

    fn exchange_if(&mut self, cell: Cell, expected: Register, new: Register) -> Register {
        let on_failure = self.semantics(match cell.ordering {
            Ordering::Relaxed | Ordering::Release => Ordering::Relaxed,
            Ordering::Acquire | Ordering::AcqRel => Ordering::Acquire,
            Ordering::SeqCst => Ordering::SeqCst,
        });
        self.atomic(Op::AtomicCompareExchange, cell, &[on_failure, new.id, expected.id])
    }

    fn atomic(&mut self, op: Op, cell: Cell, operands: &[Id]) -> Register {
        let first = [self.typed(cell.pointer, cell.ty), cell.scope, self.semantics(cell.ordering)];
        self.op(op, cell.ty, &[&first, operands].concat())
    }

    fn scope(&mut self, scope: Scope) -> Id {
        self.scope_id(match scope {
            Scope::Device => spirv::Scope::Device,
            Scope::System => spirv::Scope::CrossDevice,
        })
    }

    pub(super) fn scope_id(&mut self, scope: spirv::Scope) -> Id {
        self.constant(Scalar::WORD, scope as u64).id
    }

    pub(super) fn semantics(&mut self, ordering: Ordering) -> Id {
        let memory = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        let semantics = match ordering {
            Ordering::Relaxed => MemorySemantics::RELAXED,
            Ordering::Acquire => MemorySemantics::ACQUIRE | memory,
            Ordering::Release => MemorySemantics::RELEASE | memory,
            Ordering::AcqRel => MemorySemantics::ACQUIRE_RELEASE | memory,
            Ordering::SeqCst => MemorySemantics::SEQUENTIALLY_CONSISTENT | memory,
        };
        self.constant(Scalar::WORD, semantics.bits().into()).id
    }
}

fn op_for(update: Update) -> Option<Op> {
    Some(match update {
        Update::Exchange => Op::AtomicExchange,
        Update::Integer(Arithmetic::Add) => Op::AtomicIAdd,
        Update::Integer(Arithmetic::Subtract) => Op::AtomicISub,
        Update::Integer(Arithmetic::And) => Op::AtomicAnd,
        Update::Integer(Arithmetic::Or) => Op::AtomicOr,
        Update::Integer(Arithmetic::Xor) => Op::AtomicXor,
        Update::Extreme(Predicate::Greater) => Op::AtomicSMax,
        Update::Extreme(Predicate::Less) => Op::AtomicSMin,
        Update::Extreme(Predicate::Above) => Op::AtomicUMax,
        Update::Extreme(Predicate::Below) => Op::AtomicUMin,
        Update::Integer(_) | Update::Extreme(_) | Update::Nand | Update::Float(_) => return None,
    })
}
