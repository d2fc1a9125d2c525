//! Addresses, and plain accesses to memory.

use anyhow::{Result, bail, ensure};
use spirv::{Decoration, MemoryAccess, Op, StorageClass};

use super::values::{bits_in, types_in};
use super::{Body, Registers, space_of};
use crate::llvm::{AddressSpace, Shape, Type, Value};
use crate::target::spirv::assembler::{Id, Register, Scalar};
use crate::target::spirv::data::{Step, steps};

/// A copy or a fill with more pieces than this is a loop.
const MOST_PIECES: u64 = 32;

#[derive(Clone, Copy)]
pub struct Place {
    pub pointer: Register,
    pub align: u64,
    pub is_volatile: bool,
}

impl Place {
    fn access(self, ty: Scalar) -> [u32; 2] {
        let volatile = if self.is_volatile { MemoryAccess::VOLATILE } else { MemoryAccess::NONE };
        [(volatile | MemoryAccess::ALIGNED).bits(), self.align.min(u64::from(ty.bits() / 8)) as u32]
    }
}

/// The offsets and the sizes, of at most `widest`, that cover `len` bytes.
fn pieces(len: u64, widest: u64) -> impl Iterator<Item = (u64, Scalar)> {
    let size = move |offset: u64| 1 << (len - offset).min(widest).ilog2();
    let offsets =
        std::iter::successors((len > 0).then_some(0), move |&at| Some(at + size(at)).filter(|&next| next < len));
    offsets.map(move |offset| (offset, Scalar::Int(8 * size(offset) as u32)))
}

/// What `memcpy`, `memmove` and `memset` write.
#[derive(Clone, Copy)]
pub enum Source {
    Apart(Place),
    MayOverlap(Place),
    Byte(Register),
}

impl<'m> Body<'_, '_, 'm> {
    pub(super) fn slot(&mut self, slot: Value<'m>) -> Result<Register> {
        let Some(count) = slot.operand(0).as_integer() else { bail!("its stack has a fixed size") };
        let (len, align) = self.unit.module.slot_layout(slot);
        Ok(self.thread_variable(len * count, align))
    }

    pub(super) fn thread_variable(&mut self, len: u64, align: u32) -> Register {
        let assembler = &mut self.unit.assembler;
        let contents = assembler.bytes(len, align);
        let (ty, id) = (assembler.pointer(AddressSpace::Thread, contents), assembler.id());
        assembler.decorate(id, Decoration::Alignment, &[align]);
        self.variables.add(Op::Variable, &[ty, id, StorageClass::Function as u32]);
        self.op(Op::Bitcast, Scalar::Pointer(AddressSpace::Thread), &[id])
    }

    pub(super) fn offset_instruction(&mut self, it: Value<'m>, ty: Type) -> Result<Register> {
        ensure!(matches!(it.ty().shape(), Shape::Pointer(_)), "it has no vectors of addresses");
        let mut pointer = self.passed_on(it)?[0];
        for step in steps(self.unit.module, it, ty) {
            pointer = match step {
                Step::Bytes(bytes) => self.offset_by(pointer, bytes),
                Step::Elements { index, bytes } => {
                    let index = self.int(index)?;
                    let index = if index.bits < 64 { self.extend_sign(&index, 64) } else { index };
                    self.element(pointer, index.limbs[0], bytes)
                }
            };
        }
        Ok(pointer)
    }

    pub(super) fn offset_by(&mut self, pointer: Register, bytes: u64) -> Register {
        let distance = self.constant(Scalar::LONG, bytes);
        if bytes == 0 { pointer } else { self.binary(Op::PtrAccessChain, pointer, distance) }
    }

    /// A driver knows the stride better from a type than from a product.
    fn element(&mut self, pointer: Register, index: Register, bytes: u64) -> Register {
        match bytes {
            0 => pointer,
            1 => self.binary(Op::PtrAccessChain, pointer, index),
            _ => {
                let (assembler, width) = (&mut self.unit.assembler, 1 << bytes.trailing_zeros().min(3));
                let element = if bytes == width {
                    assembler.scalar(Scalar::Int(8 * width as u32))
                } else {
                    assembler.bytes(bytes, width as u32)
                };
                let ty = assembler.pointer(space_of(pointer), element);
                let first = self.raw(Op::Bitcast, ty, &[pointer.id]);
                let element = self.raw(Op::PtrAccessChain, ty, &[first, index.id]);
                self.op(Op::Bitcast, pointer.ty, &[element])
            }
        }
    }

    /// The same address, as a pointer to a `ty`.
    pub(super) fn typed(&mut self, pointer: Register, ty: Scalar) -> Id {
        let pointer_type = self.unit.assembler.pointer_to_scalar(space_of(pointer), ty);
        if ty == Scalar::Int(8) { pointer.id } else { self.raw(Op::Bitcast, pointer_type, &[pointer.id]) }
    }

    fn within(&mut self, place: Place, offset: u64) -> Place {
        let align = 1 << (place.align | offset).trailing_zeros();
        Place { pointer: self.offset_by(place.pointer, offset), align, ..place }
    }

    pub(super) fn load(&mut self, place: Place, ty: Scalar) -> Register {
        let (pointer, [access, align]) = (self.typed(place.pointer, ty), place.access(ty));
        self.op(Op::Load, ty, &[pointer, access, align])
    }

    pub(super) fn store(&mut self, place: Place, value: Register) {
        let (pointer, [access, align]) = (self.typed(place.pointer, value.ty), place.access(value.ty));
        self.code.add(Op::Store, &[pointer, value.id, access, align]);
    }

    fn place_of(&mut self, access: Value<'m>, pointer: Value<'m>) -> Result<Place> {
        Ok(Place {
            pointer: self.single(pointer)?,
            align: access.alignment().into(),
            is_volatile: access.is_volatile(),
        })
    }

    pub(super) fn load_instruction(&mut self, it: Value<'m>) -> Result<Registers> {
        let place = self.place_of(it, it.operand(0))?;
        self.load_value(place, it.ty())
    }

    pub(super) fn store_instruction(&mut self, it: Value<'m>) -> Result<()> {
        let (place, value) = (self.place_of(it, it.operand(1))?, it.operand(0));
        let registers = self.as_declared(value)?;
        if value.is_undefined() { Ok(()) } else { self.store_value(place, &registers, value.ty()) }
    }

    fn load_value(&mut self, place: Place, ty: Type) -> Result<Registers> {
        if let Some(scalar) = whole_register(ty)? {
            return Ok(vec![self.load(place, scalar)]);
        }
        if !is_bits(ty) {
            let mut registers = Vec::new();
            for (index, part) in (0..).zip(ty.parts()) {
                let place = self.within(place, self.unit.module.offset_in(ty, index));
                registers.extend(self.load_value(place, part)?);
            }
            return Ok(registers);
        }
        let bytes = bits_in(ty).div_ceil(8);
        let mut whole = self.int_constant(8 * bytes, 0);
        for (offset, piece) in pieces(bytes.into(), 8) {
            let place = self.within(place, offset);
            let piece = self.load(place, piece).into();
            whole = self.with_field(&whole, &piece, 8 * offset as u32);
        }
        let whole = self.resize(&whole, bits_in(ty));
        self.registers_with(&whole, ty)
    }

    pub(super) fn store_value(&mut self, place: Place, mut registers: &[Register], ty: Type) -> Result<()> {
        if whole_register(ty)?.is_some() {
            self.store(place, registers[0]);
        } else if is_bits(ty) {
            let whole = self.bits_of(registers, ty)?;
            for (offset, piece) in pieces(whole.bits.div_ceil(8).into(), 8) {
                let (place, piece) = (self.within(place, offset), self.field(&whole, 8 * offset as u32, piece.bits()));
                self.store(place, piece.limbs[0]);
            }
        } else {
            for (index, part) in (0..).zip(ty.parts()) {
                let own;
                (own, registers) = registers.split_at(types_in(part)?.len());
                let place = self.within(place, self.unit.module.offset_in(ty, index));
                self.store_value(place, own, part)?;
            }
        }
        Ok(())
    }

    /// SPIR-V has an instruction to copy, but Intel's driver gets it wrong for a thread's own memory.
    pub(super) fn write_range(&mut self, to: Place, source: Source, len: Value<'m>) -> Result<()> {
        let widest = match source {
            Source::Apart(from) | Source::MayOverlap(from) => to.align.min(from.align).min(8),
            Source::Byte(_) => to.align.min(8),
        };
        if let Some(len) = len.as_integer().filter(|&len| len <= MOST_PIECES * widest) {
            let read = |(offset, ty)| (offset, self.read_source(source, ty, |body, from| body.within(from, offset)));
            for (offset, piece) in pieces(len, widest).map(read).collect::<Vec<_>>() {
                let place = self.within(to, offset);
                self.store(place, piece);
            }
            return Ok(());
        }

        let width = len.as_integer().map_or(1, |len| 1 << (len | widest).trailing_zeros());
        let len = self.int(len)?;
        let len = self.convert(Op::UConvert, len.limbs[0], Scalar::LONG);
        let (count, zero) = (self.with(Op::UDiv, len, width), self.constant(Scalar::LONG, 0));
        let has_any = self.test(Op::INotEqual, count, zero);
        let turn = |body: &mut Self, done| {
            let (mut index, next) = (done, body.with(Op::IAdd, done, 1));
            if let Source::MayOverlap(from) = source {
                let (to, from) = (body.address_of(to.pointer), body.address_of(from.pointer));
                let (is_upwards, from_end) =
                    (body.test(Op::UGreaterThan, to, from), body.binary(Op::ISub, count, next));
                index = body.select(is_upwards, from_end, done);
            }
            let at_index =
                |body: &mut Self, place: Place| Place { pointer: body.element(place.pointer, index, width), ..place };
            let (piece, place) =
                (body.read_source(source, Scalar::Int(8 * width as u32), at_index), at_index(body, to));
            body.store(place, piece);
            (body.test(Op::INotEqual, next, count), next)
        };
        self.only_if(has_any, |body| _ = body.repeat(zero, turn));
        Ok(())
    }

    fn read_source(&mut self, source: Source, ty: Scalar, find: impl FnOnce(&mut Self, Place) -> Place) -> Register {
        match source {
            Source::Apart(from) | Source::MayOverlap(from) => {
                let place = find(self, from);
                self.load(place, ty)
            }
            Source::Byte(byte) => {
                let byte = self.convert(Op::UConvert, byte, ty);
                self.with(Op::IMul, byte, u64::MAX / 0xff)
            }
        }
    }
}

/// The type of the one register that holds all the bytes of a `ty`, if there is one.
fn whole_register(ty: Type) -> Result<Option<Scalar>> {
    let is_whole =
        matches!(ty.shape(), Shape::Integer(8 | 16 | 32 | 64) | Shape::Float(_) | Shape::Pointer(_) | Shape::Other);
    Ok(if is_whole { types_in(ty)?.pop() } else { None })
}

/// Whether it lies in memory as one integer. A vector of `i1` has no byte for each.
fn is_bits(ty: Type) -> bool {
    match ty.shape() {
        Shape::Repeated { element, .. } => element == Type::int(1),
        shape => matches!(shape, Shape::Integer(_)),
    }
}
