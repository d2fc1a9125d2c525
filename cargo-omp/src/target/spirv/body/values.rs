//! The registers of a value, and conversions between them.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use spirv::Op;

use super::integers::{Int, limb_types};
use super::{Body, Registers, space_of};
use crate::llvm::{AddressSpace, Cast, Constant, Kind, Shape, Type, Value};
use crate::target::spirv::assembler::{Register, Scalar};
use crate::target::spirv::data;
use crate::target::spirv::kernel::Base;

/// Those of any value of the type.
pub fn types_in(ty: Type) -> Result<Vec<Scalar>> {
    Ok(match ty.shape() {
        Shape::Void => Vec::new(),
        Shape::Integer(1) => vec![Scalar::Bool],
        Shape::Integer(bits) => limb_types(bits),
        Shape::Float(bits) => vec![Scalar::Float(bits)],
        Shape::Pointer(space) => vec![Scalar::Pointer(space)],
        Shape::Struct(_) | Shape::Repeated { .. } => {
            ty.parts().into_iter().map(types_in).collect::<Result<Vec<_>>>()?.concat()
        }
        Shape::Other => bail!("it has no type for `{ty}`"),
    })
}

/// The number of an element in a vector.
pub fn lane(index: Value) -> Result<u32> {
    index.as_integer().map(|index| index as u32).context("the index is no constant")
}

/// Which registers of an aggregate hold the part that `indices` lead to.
fn registers_of_part(mut ty: Type, indices: &[u32]) -> Result<Range<usize>> {
    let mut start = 0;
    for &index in indices {
        let parts = ty.parts();
        ty = *parts.get(index as usize).context("the index is out of bounds")?;
        for &before in &parts[..index as usize] {
            start += types_in(before)?.len();
        }
    }
    Ok(start..start + types_in(ty)?.len())
}

/// The bits of a number, a pointer, or a vector of those.
pub fn bits_in(ty: Type) -> u32 {
    match ty.shape() {
        Shape::Integer(bits) | Shape::Float(bits) => bits,
        Shape::Pointer(_) => 64,
        _ => ty.parts().into_iter().map(bits_in).sum(),
    }
}

impl<'m> Body<'_, '_, 'm> {
    pub(super) fn types_of(&self, value: Value<'m>) -> Result<Vec<Scalar>> {
        match value.ty().shape() {
            Shape::Pointer(_) => Ok(vec![Scalar::Pointer(self.spaces.of(value))]),
            _ => types_in(value.ty()),
        }
    }

    pub(super) fn value(&mut self, value: Value<'m>) -> Result<Registers> {
        if matches!(value.kind(), Kind::Instruction | Kind::Parameter) {
            return Ok(self.values[&value].clone());
        }
        let types = self.types_of(value)?;
        Ok(match value.constant() {
            Constant::Zero => types.into_iter().map(|ty| self.constant(ty, 0)).collect(),
            Constant::Number(limbs) => types.into_iter().zip(limbs).map(|(ty, bits)| self.constant(ty, bits)).collect(),
            Constant::Parts(parts) => {
                parts.into_iter().map(|it| self.as_declared(it)).collect::<Result<Vec<_>>>()?.concat()
            }
            Constant::Expression => self.compute(value)?,
            Constant::Address if value.kind() != Kind::Variable => bail!("it has no address for `{}`", value.name()),
            Constant::Address if data::is_in_block(value) => {
                vec![self.offset_by(self.bases[&Base::Data], self.unit.layout.offset_of(value)?)]
            }
            Constant::Address => vec![self.bases[&Base::Variable(value)]],
        })
    }

    pub(super) fn single(&mut self, value: Value<'m>) -> Result<Register> {
        match self.value(value)?[..] {
            [register] => Ok(register),
            _ => bail!("a `{}` takes several registers", value.ty()),
        }
    }

    /// With each pointer cast to the space that `types` has for it.
    pub(super) fn value_as(&mut self, value: Value<'m>, types: &[Scalar]) -> Result<Registers> {
        if value.is_undefined() {
            return Ok(types.iter().map(|&ty| self.constant(ty, 0)).collect());
        }
        let registers = self.value(value)?.into_iter().zip(types);
        Ok(registers
            .map(|(it, &ty)| if let Scalar::Pointer(space) = ty { self.in_space(it, space) } else { it })
            .collect())
    }

    /// As it must be where nothing but its type is known: in memory, in an aggregate, or in another function.
    pub(super) fn as_declared(&mut self, value: Value<'m>) -> Result<Registers> {
        self.value_as(value, &types_in(value.ty())?)
    }

    /// The first operand of an instruction that gives just that.
    pub(super) fn passed_on(&mut self, it: Value<'m>) -> Result<Registers> {
        self.value_as(it.operand(0), &self.types_of(it)?)
    }

    pub(super) fn in_space(&mut self, pointer: Register, space: AddressSpace) -> Register {
        match (space_of(pointer), space) {
            (from, to) if from == to => pointer,
            (_, AddressSpace::Generic) => self.op(Op::PtrCastToGeneric, Scalar::Pointer(space), &[pointer.id]),
            _ => {
                let generic = self.in_space(pointer, AddressSpace::Generic);
                self.op(Op::GenericCastToPtr, Scalar::Pointer(space), &[generic.id])
            }
        }
    }

    /// A pointer has one number, whatever is known of it. For global memory that is the generic one already.
    pub(super) fn address_of(&mut self, pointer: Register) -> Register {
        let is_global = space_of(pointer) == AddressSpace::Global;
        let pointer = if is_global { pointer } else { self.in_space(pointer, AddressSpace::Generic) };
        self.op(Op::ConvertPtrToU, Scalar::LONG, &[pointer.id])
    }

    pub(super) fn pointer_at(&mut self, address: Register, space: AddressSpace) -> Register {
        let through = if space == AddressSpace::Global { space } else { AddressSpace::Generic };
        let pointer = self.op(Op::ConvertUToPtr, Scalar::Pointer(through), &[address.id]);
        self.in_space(pointer, space)
    }

    pub(super) fn extract(&mut self, it: Value<'m>, indices: &[u32]) -> Result<Registers> {
        Ok(self.as_declared(it.operand(0))?[registers_of_part(it.operand(0).ty(), indices)?].to_vec())
    }

    pub(super) fn insert(&mut self, it: Value<'m>, indices: &[u32]) -> Result<Registers> {
        let mut whole = self.as_declared(it.operand(0))?;
        whole[registers_of_part(it.ty(), indices)?].copy_from_slice(&self.as_declared(it.operand(1))?);
        Ok(whole)
    }

    pub(super) fn cast(&mut self, it: Value<'m>, cast: Cast) -> Result<Registers> {
        let (source, bits) = (it.operand(0), bits_in(it.ty()));
        let int = match cast {
            Cast::AddressSpace => return self.passed_on(it),
            Cast::ResizeFloat => {
                let float = self.single(source)?;
                return Ok(vec![self.op(Op::FConvert, types_in(it.ty())?[0], &[float.id])]);
            }
            Cast::UnsignedToFloat | Cast::SignedToFloat => {
                return Ok(vec![self.int_to_float(source, types_in(it.ty())?[0], cast == Cast::SignedToFloat)?]);
            }
            Cast::FloatToUnsigned | Cast::FloatToSigned => {
                let float = self.single(source)?;
                self.float_to_int(float, bits, cast == Cast::FloatToSigned)?
            }
            Cast::ExtendSign => {
                let int = self.int(source)?;
                self.extend_sign(&int, bits)
            }
            Cast::Resize | Cast::PointerToInteger | Cast::IntegerToPointer | Cast::Bits => {
                let int = self.int(source)?;
                self.resize(&int, bits)
            }
        };
        self.registers_with(&int, it.ty())
    }

    /// The bits of a number, a pointer, or a vector of those.
    pub(super) fn int(&mut self, value: Value<'m>) -> Result<Int> {
        let registers = self.value(value)?;
        self.bits_of(&registers, value.ty())
    }

    pub(super) fn bits_of(&mut self, registers: &[Register], ty: Type) -> Result<Int> {
        Ok(match ty.shape() {
            Shape::Integer(1) => self.int_of_bool(registers[0]),
            Shape::Integer(bits) => Int { bits, limbs: registers.to_vec() },
            Shape::Float(bits) => self.op(Op::Bitcast, Scalar::Int(bits), &[registers[0].id]).into(),
            Shape::Pointer(_) => self.address_of(registers[0]).into(),
            Shape::Repeated { element, .. } => {
                let mut whole = self.int_constant(bits_in(ty), 0);
                for (index, registers) in (0..).zip(registers.chunks(types_in(element)?.len())) {
                    let part = self.bits_of(registers, element)?;
                    whole = self.with_field(&whole, &part, index * part.bits);
                }
                whole
            }
            Shape::Void | Shape::Struct(_) | Shape::Other => bail!("it has no integer for a `{ty}`"),
        })
    }

    /// Undoes [`int`](Self::int).
    pub(super) fn registers_with(&mut self, int: &Int, ty: Type) -> Result<Registers> {
        Ok(match ty.shape() {
            Shape::Integer(1) => vec![self.test_with(Op::INotEqual, int.limbs[0], 0)],
            Shape::Integer(_) => int.limbs.clone(),
            Shape::Float(bits) => vec![self.op(Op::Bitcast, Scalar::Float(bits), &[int.limbs[0].id])],
            Shape::Pointer(space) => vec![self.pointer_at(int.limbs[0], space)],
            Shape::Repeated { element, len } => {
                let (mut registers, bits) = (Vec::new(), bits_in(element));
                for index in 0..len as u32 {
                    let part = self.field(int, index * bits, bits);
                    registers.extend(self.registers_with(&part, element)?);
                }
                registers
            }
            Shape::Void | Shape::Struct(_) | Shape::Other => bail!("it has no integer for a `{ty}`"),
        })
    }
}
