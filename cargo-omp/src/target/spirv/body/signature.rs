//! How a function takes its parameters, and gives its result.

use anyhow::Result;
use omp_abi::spirv::MOST_BYTES_BY_VALUE;
use spirv::{BuiltIn, Decoration, FunctionControl, FunctionParameterAttribute, Op};

use super::Body;
use super::memory::Place;
use super::values::types_in;
use crate::llvm::{AddressSpace, Shape, Value};
use crate::target::spirv::assembler::{Code, Id, Register, Scalar};
use crate::target::spirv::kernel::Base;

pub fn space_of_parameters(bytes: u64) -> AddressSpace {
    if bytes <= MOST_BYTES_BY_VALUE as u64 { AddressSpace::Thread } else { AddressSpace::Global }
}

fn type_of(base: Base) -> Scalar {
    match base {
        Base::Variable(variable) if let Shape::Pointer(space) = variable.ty().shape() => Scalar::Pointer(space),
        Base::Variable(_) | Base::Data => Scalar::Pointer(AddressSpace::Global),
    }
}

impl<'m> Body<'_, '_, 'm> {
    /// Gives its id, and the code before its first label.
    pub(super) fn start_function(&mut self, function: Value<'m>, bases: &[Base<'m>]) -> Result<(Id, Code)> {
        let mut parameters = Vec::new();
        for parameter in function.parameters() {
            let registers =
                types_in(parameter.ty())?.into_iter().map(|ty| Register { id: self.unit.assembler.id(), ty });
            let registers: Vec<_> = registers.collect();
            parameters.extend(&registers);
            self.values.insert(parameter, registers);
        }
        for &base in bases {
            let register = Register { id: self.unit.assembler.id(), ty: type_of(base) };
            self.bases.insert(base, register);
            parameters.push(register);
        }
        let parameters: Vec<_> = parameters.iter().map(|it| [self.unit.assembler.scalar(it.ty), it.id]).collect();
        let control = if function.has_flag("noinline") { FunctionControl::DONT_INLINE } else { FunctionControl::NONE };
        Ok(self.head(&types_in(function.content_type().result())?, &parameters, control))
    }

    /// The same for a kernel, which has the arguments that [`omp_abi::spirv`] lists.
    pub(super) fn start_entry(&mut self, entry: Value<'m>, bytes: u64, bases: &[Base<'m>]) -> Result<(Id, Code)> {
        let (assembler, space) = (&mut self.unit.assembler, space_of_parameters(bytes));
        let aligned = assembler.two_longs();
        let words = assembler.array(aligned, bytes / 16);
        let block = assembler.declare(Op::TypeStruct, &[words]);
        let types = [
            assembler.pointer(space, block),
            assembler.scalar(type_of(Base::Data)),
            assembler.pointer(AddressSpace::Team, aligned),
        ];
        let arguments @ [[_, parameters], [_, data], team_memory] = types.map(|ty| [ty, assembler.id()]);
        if space == AddressSpace::Thread {
            assembler.decorate(parameters, Decoration::FuncParamAttr, &[FunctionParameterAttribute::ByVal as u32]);
        }
        let parameters = self.op(Op::Bitcast, Scalar::Pointer(space), &[parameters]);
        self.values.insert(entry.parameters()[0], vec![parameters]);

        for &base in bases {
            let address = match base {
                Base::Data => Register { id: data, ty: type_of(base) },
                Base::Variable(variable) if variable.is_declaration() => self.dynamic_team_memory(team_memory),
                Base::Variable(variable) => self.define(variable, type_of(base))?,
            };
            self.bases.insert(base, address);
        }
        Ok(self.head(&[], &arguments, FunctionControl::NONE))
    }

    /// Intel's CPU driver may search the argument's uses for ever, unless the first is an offset. This one is 0, which
    /// its optimiser cannot tell.
    fn dynamic_team_memory(&mut self, [ty, argument]: [Id; 2]) -> Register {
        let (variable, triple) = self.unit.assembler.input(BuiltIn::WorkgroupSize);
        let extents = self.raw(Op::Load, triple, &[variable]);
        let depth = self.op(Op::CompositeExtract, Scalar::LONG, &[extents, 2]);
        let zero = self.with(Op::ShiftRightLogical, depth, 16);
        let start = self.raw(Op::PtrAccessChain, ty, &[argument, zero.id]);
        self.op(Op::Bitcast, Scalar::Pointer(AddressSpace::Team), &[start])
    }

    fn define(&mut self, variable: Value<'m>, address_type: Scalar) -> Result<Register> {
        let (module, ty) = (self.unit.module, variable.content_type());
        // An atomic operation on a byte takes the whole word.
        let (len, align) = (module.size_of(ty), variable.alignment().max(module.alignment_of(ty)).max(4));
        if address_type == Scalar::Pointer(AddressSpace::Team) {
            let id = self.unit.assembler.team_variable(len, align);
            return Ok(self.op(Op::Bitcast, address_type, &[id]));
        }
        let pointer = self.thread_variable(len, align);
        if let Some(first) = variable.initializer().filter(|it| !it.is_undefined()) {
            let registers = self.as_declared(first)?;
            self.store_value(Place { pointer, align: align.into(), is_volatile: false }, &registers, ty)?;
        }
        Ok(pointer)
    }

    /// Each parameter is a type and an id.
    fn head(&mut self, results: &[Scalar], parameters: &[[Id; 2]], control: FunctionControl) -> (Id, Code) {
        let result = self.result_type(results);
        let signature: Vec<_> = [result].into_iter().chain(parameters.iter().map(|&[ty, _]| ty)).collect();
        let (signature, id) = (self.unit.assembler.declare(Op::TypeFunction, &signature), self.unit.assembler.id());
        let mut head = Code::default();
        head.add(Op::Function, &[result, id, control.bits(), signature]);
        parameters.iter().for_each(|parameter| head.add(Op::FunctionParameter, parameter));
        (id, head)
    }

    /// Several registers are returned as a struct.
    pub(super) fn result_type(&mut self, results: &[Scalar]) -> Id {
        let assembler = &mut self.unit.assembler;
        match results.iter().map(|&ty| assembler.scalar(ty)).collect::<Vec<_>>()[..] {
            [] => assembler.declare(Op::TypeVoid, &[]),
            [one] => one,
            ref several => assembler.declare(Op::TypeStruct, several),
        }
    }

    pub(super) fn return_from(&mut self, it: Value<'m>) -> Result<()> {
        let results = it.operands().next().map(|result| self.as_declared(result)).transpose()?.unwrap_or_default();
        let (ids, types): (Vec<_>, Vec<_>) = results.iter().map(|it| (it.id, it.ty)).unzip();
        match ids.len() {
            0 => self.code.add(Op::Return, &[]),
            1 => self.code.add(Op::ReturnValue, &ids),
            _ => {
                let ty = self.result_type(&types);
                let whole = self.raw(Op::CompositeConstruct, ty, &ids);
                self.code.add(Op::ReturnValue, &[whole]);
            }
        }
        Ok(())
    }
}
