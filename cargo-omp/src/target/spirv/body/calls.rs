//! Calls of the program's functions, and of the target's own instructions.

use anyhow::{Context, Result, ensure};
use omp_abi::spirv::{Feature, WARP_WIDTH};
use spirv::{BuiltIn, Capability, GroupOperation, Op, Scope, StorageClass};

use super::values::{lane, types_in};
use super::{Body, Registers, space_of};
use crate::llvm::{AddressSpace, Kind, Ordering, Value};
use crate::target::spirv::assembler::{Register, Scalar};
use crate::target::spirv::primitives::Instruction;

impl<'m> Body<'_, '_, 'm> {
    pub(super) fn call(&mut self, call: Value<'m>) -> Result<Registers> {
        let callee = call.callee().filter(|it| it.kind() == Kind::Function).context("it calls only functions")?;
        ensure!(callee.content_type() == call.called_type(), "the function has another signature");
        if !callee.is_declaration() {
            return self.call_function(call, callee);
        }
        let name = callee.name();
        match name.strip_prefix("llvm.") {
            Some(intrinsic) => self.intrinsic(call, intrinsic),
            None => self.own_instruction(call, Instruction::named(&name).context("nothing defines the function")?),
        }
    }

    fn call_function(&mut self, call: Value<'m>, function: Value<'m>) -> Result<Registers> {
        let mut operands = vec![self.unit.callees[&function].id];
        for argument in call.arguments() {
            operands.extend(self.as_declared(argument)?.iter().map(|it| it.id));
        }
        operands.extend(self.unit.callees[&function].bases.iter().map(|base| self.bases[base].id));
        let types = types_in(call.ty())?;
        let ty = self.result_type(&types);
        let id = self.raw(Op::FunctionCall, ty, &operands);
        Ok(match types[..] {
            [ty] => vec![Register { id, ty }],
            _ => (0..).zip(types).map(|(index, ty)| self.op(Op::CompositeExtract, ty, &[id, index])).collect(),
        })
    }

    pub(super) fn scalar_arguments(&mut self, call: Value<'m>) -> Result<Registers> {
        call.arguments().into_iter().map(|argument| self.single(argument)).collect()
    }

    fn own_instruction(&mut self, call: Value<'m>, instruction: Instruction) -> Result<Registers> {
        let arguments = self.scalar_arguments(call)?;
        if matches!(instruction, Instruction::WarpBarrier | Instruction::WarpSum | Instruction::Shuffle) {
            self.unit.assembler.require(Feature::SubGroups);
        }
        Ok(match instruction {
            Instruction::Read(what) => vec![self.as_in_grid(what, lane(call.operand(0))?)],
            Instruction::Lane => vec![self.as_launched(BuiltIn::LocalInvocationId, 0)],
            Instruction::Warp => vec![self.as_launched(BuiltIn::LocalInvocationId, 1)],
            Instruction::Warps => vec![self.as_launched(BuiltIn::WorkgroupSize, 1)],
            Instruction::TeamBarrier => self.barrier(Scope::Workgroup),
            Instruction::WarpBarrier => self.barrier(Scope::Subgroup),
            Instruction::TeamSum => vec![self.sum(Scope::Workgroup, arguments[0])],
            Instruction::WarpSum => vec![self.sum(Scope::Subgroup, arguments[0])],
            Instruction::Shuffle => vec![self.binary(Op::SubgroupShuffleINTEL, arguments[0], arguments[1])],
            Instruction::IsInTeamMemory => vec![self.is_in_team_memory(arguments[0])],
            Instruction::Maths(function) => vec![self.library(function, &arguments)],
            Instruction::Irregular => {
                self.unit.assembler.is_irregular = true;
                Vec::new()
            }
        })
    }

    fn as_launched(&mut self, what: BuiltIn, axis: u32) -> Register {
        let (variable, ty) = self.unit.assembler.input(what);
        let all = self.raw(Op::Load, ty, &[variable]);
        self.op(Op::CompositeExtract, Scalar::LONG, &[all, axis])
    }

    /// A team that is launched in rows is one line to the runtime.
    fn as_in_grid(&mut self, what: BuiltIn, axis: u32) -> Register {
        if !self.unit.has_warps_as_rows || !matches!(what, BuiltIn::LocalInvocationId | BuiltIn::WorkgroupSize) {
            return self.as_launched(what, axis);
        } else if axis > 0 {
            return self.as_launched(what, 2);
        }
        let rows = self.as_launched(what, 1);
        let in_rows = self.with(Op::IMul, rows, WARP_WIDTH.into());
        if what == BuiltIn::WorkgroupSize {
            return in_rows;
        }
        let lane = self.as_launched(what, 0);
        self.binary(Op::IAdd, in_rows, lane)
    }

    fn barrier(&mut self, scope: Scope) -> Registers {
        let (scope, semantics) = (self.scope_id(scope), self.semantics(Ordering::AcqRel));
        self.code.add(Op::ControlBarrier, &[scope, scope, semantics]);
        Vec::new()
    }

    fn sum(&mut self, scope: Scope, value: Register) -> Register {
        self.unit.assembler.enable(Capability::Groups);
        let scope = self.scope_id(scope);
        self.op(Op::GroupIAdd, value.ty, &[scope, GroupOperation::Reduce as u32, value.id])
    }

    fn is_in_team_memory(&mut self, pointer: Register) -> Register {
        if space_of(pointer) != AddressSpace::Generic {
            return self.constant(Scalar::Bool, (space_of(pointer) == AddressSpace::Team).into());
        }
        let operands = [pointer.id, StorageClass::Workgroup as u32];
        let or_null = self.op(Op::GenericCastToPtrExplicit, Scalar::Pointer(AddressSpace::Team), &operands);
        let (found, pointer) = (self.address_of(or_null), self.address_of(pointer));
        self.test(Op::IEqual, found, pointer)
    }
}
