//! Translates one function.
//!
//! A value becomes a list of [`Register`]s: one for each field, element, or 64 bits of a long integer. SPIR-V's pointers
//! have types, and LLVM's do not, so all point to bytes until they are used.

mod atomics;
mod calls;
mod floats;
mod integers;
mod intrinsics;
mod memory;
mod signature;
mod spaces;
mod values;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};
use spirv::{Op, OpenclStd100Op};

use super::assembler::{Code, Id, Register, Scalar};
use super::kernel::{Base, Unit};
use crate::llvm::{AddressSpace, Block, Form, Kind, Opcode, Value, reverse_post_order};
use spaces::Spaces;

type Registers = Vec<Register>;

struct Body<'u, 'a, 'm> {
    unit: &'u mut Unit<'a, 'm>,
    spaces: Spaces<'m>,
    /// What a `freeze` is computed from. SPIR-V has none, so these must promise nothing that could make them poison.
    frozen: HashSet<Value<'m>>,
    bases: HashMap<Base<'m>, Register>,
    values: HashMap<Value<'m>, Registers>,
    labels: HashMap<Block<'m>, Id>,
    /// SPIR-V wants them all at the start.
    variables: Code,
    code: Code,
    /// That of the block which is being written. One of LLVM's may take several.
    label: Id,
    /// What each phi gets from each predecessor, and the label that this ends with.
    edges: HashMap<(Value<'m>, Block<'m>), (Registers, Id)>,
    /// Where the code has room for one register of such an edge.
    gaps: Vec<Gap<'m>>,
}

struct Gap<'m> {
    at: usize,
    edge: (Value<'m>, Block<'m>),
    register: usize,
}

/// `parameter_bytes` is given for an entry.
pub fn translate<'m>(
    unit: &mut Unit<'_, 'm>,
    function: Value<'m>,
    bases: &[Base<'m>],
    parameter_bytes: Option<u64>,
) -> Result<Id> {
    let blocks = reverse_post_order(function.blocks()[0], Block::successors);
    let labels: HashMap<_, _> = blocks.iter().map(|&block| (block, unit.assembler.id())).collect();
    let (spaces, label) =
        (Spaces::infer(function, parameter_bytes.map(signature::space_of_parameters)), labels[&blocks[0]]);
    let (known_bases, values, variables, code, edges, gaps) = Default::default();
    let mut body = Body {
        unit,
        spaces,
        frozen: frozen(function),
        bases: known_bases,
        values,
        labels,
        variables,
        code,
        label,
        edges,
        gaps,
    };

    let (id, mut whole) = match parameter_bytes {
        Some(bytes) => body.start_entry(function, bytes, bases)?,
        None => body.start_function(function, bases)?,
    };
    for (index, &block) in blocks.iter().enumerate() {
        if index > 0 {
            body.start_block(body.labels[&block]);
        }
        for instruction in block.instructions() {
            let result = body.compute(instruction).with_context(|| format!("SPIR-V cannot express `{instruction}`"))?;
            body.values.insert(instruction, result);
        }
    }

    let Body { unit, variables, mut code, edges, gaps, .. } = body;
    for Gap { at, edge, register } in gaps {
        let (registers, from) = &edges[&edge];
        code.0[at..at + 2].copy_from_slice(&[registers[register].id, *from]);
    }
    whole.add(Op::Label, &[label]);
    code.add(Op::FunctionEnd, &[]);
    unit.assembler.functions.0.extend([whole, variables, code].into_iter().flat_map(|part| part.0));
    Ok(id)
}

fn frozen<'m>(function: Value<'m>) -> HashSet<Value<'m>> {
    let sources = |user: Option<Value<'m>>| {
        let sources: Vec<_> = match user {
            None => function.instructions().into_iter().filter(|it| it.opcode() == Opcode::Freeze).collect(),
            Some(user) => {
                user.operands().filter(|it| it.kind() == Kind::Instruction && it.opcode() != Opcode::Load).collect()
            }
        };
        sources.into_iter().map(Some).collect()
    };
    reverse_post_order(None, sources).into_iter().flatten().collect()
}

impl<'m> Body<'_, '_, 'm> {
    /// Writes the code for an instruction or a constant expression.
    fn compute(&mut self, it: Value<'m>) -> Result<Registers> {
        let Some(form) = it.form() else { bail!("it has no such instruction") };
        match form {
            Form::Return => self.return_from(it).map(|()| Vec::new()),
            Form::Branch => self.branch(it).map(|()| Vec::new()),
            Form::Unreachable => {
                self.code.add(Op::Unreachable, &[]);
                Ok(Vec::new())
            }
            Form::Phi => self.phi(it),
            Form::Call => self.call(it),
            Form::Select => {
                let (condition, types) = (self.single(it.operand(0))?, self.types_of(it)?);
                let (then, otherwise) = (self.value_as(it.operand(1), &types)?, self.value_as(it.operand(2), &types)?);
                Ok(then.into_iter().zip(otherwise).map(|(a, b)| self.select(condition, a, b)).collect())
            }
            Form::Freeze => self.passed_on(it),
            Form::Integer(operation) => self.integer_instruction(it, it.arithmetic().unwrap_or(operation)),
            Form::Float(operation) => self.float_instruction(it, operation).map(|result| vec![result]),
            Form::CompareIntegers(predicate) => self.comparison(it, predicate).map(|result| vec![result]),
            Form::CompareFloats(outcomes) => {
                let (left, right) = (self.single(it.operand(0))?, self.single(it.operand(1))?);
                Ok(vec![self.compare_floats(outcomes, left, right)])
            }
            Form::Cast(cast) => self.cast(it, cast),
            Form::StackSlot => self.slot(it).map(|address| vec![address]),
            Form::Load if it.is_atomic() => self.atomic_load(it),
            Form::Load => self.load_instruction(it),
            Form::Store if it.is_atomic() => self.atomic_store(it).map(|()| Vec::new()),
            Form::Store => self.store_instruction(it).map(|()| Vec::new()),
            Form::Offset(ty) => self.offset_instruction(it, ty).map(|address| vec![address]),
            Form::ExtractValue => self.extract(it, &it.indices()),
            Form::InsertValue => self.insert(it, &it.indices()),
            Form::ExtractElement => self.extract(it, &[values::lane(it.operand(1))?]),
            Form::InsertElement => self.insert(it, &[values::lane(it.operand(2))?]),
            Form::Fence => {
                self.fence(it);
                Ok(Vec::new())
            }
            Form::CompareExchange => self.compare_exchange(it),
            Form::AtomicUpdate(update) => self.atomic_update(it, update),
        }
    }

    fn phi(&mut self, phi: Value<'m>) -> Result<Registers> {
        let mut predecessors = Vec::new();
        for from in phi.incoming_blocks().into_iter().filter(|from| self.labels.contains_key(from)) {
            predecessors.extend((!predecessors.contains(&from)).then_some(from));
        }
        let types = self.types_of(phi)?.into_iter().enumerate();
        let part = |(register, ty)| {
            let result = self.op(Op::Phi, ty, &vec![0; 2 * predecessors.len()]);
            let places = (self.code.0.len() - 2 * predecessors.len()..).step_by(2);
            self.gaps.extend(places.zip(&predecessors).map(|(at, &from)| Gap { at, edge: (phi, from), register }));
            result
        };
        Ok(types.map(part).collect())
    }

    fn branch(&mut self, branch: Value<'m>) -> Result<()> {
        let (block, mut successors) = (branch.block(), branch.block().successors());
        successors.dedup();
        for phi in successors.iter().flat_map(|successor| successor.phis()) {
            let registers = self.value_as(phi.incoming(block), &self.types_of(phi)?)?;
            self.edges.insert((phi, block), (registers, self.label));
        }
        let labels: Vec<_> = successors.iter().map(|successor| self.labels[successor]).collect();
        match labels[..] {
            [then, otherwise] => {
                let condition = self.single(branch.operand(0))?;
                self.code.add(Op::BranchConditional, &[condition.id, then, otherwise]);
            }
            _ => self.code.add(Op::Branch, &labels),
        }
        Ok(())
    }

    fn start_block(&mut self, label: Id) {
        self.label = label;
        self.code.add(Op::Label, &[label]);
    }

    /// Runs `turn` until it gives false, and at least once. It gets `first`, and then what it gave the time before.
    /// Gives what the last turn got.
    fn repeat(&mut self, first: Register, turn: impl FnOnce(&mut Self, Register) -> (Register, Register)) -> Register {
        let (before, top, end) = (self.label, self.unit.assembler.id(), self.unit.assembler.id());
        self.code.add(Op::Branch, &[top]);
        self.start_block(top);
        let current = self.op(Op::Phi, first.ty, &[first.id, before, 0, 0]);
        let gap = self.code.0.len() - 2;
        let (goes_on, next) = turn(self, current);
        self.code.0[gap..gap + 2].copy_from_slice(&[next.id, self.label]);
        self.code.add(Op::BranchConditional, &[goes_on.id, top, end]);
        self.start_block(end);
        current
    }

    fn only_if(&mut self, condition: Register, then: impl FnOnce(&mut Self)) {
        let (start, end) = (self.unit.assembler.id(), self.unit.assembler.id());
        self.code.add(Op::BranchConditional, &[condition.id, start, end]);
        self.start_block(start);
        then(self);
        self.code.add(Op::Branch, &[end]);
        self.start_block(end);
    }

    /// An instruction whose result has the type `ty`.
    fn raw(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.unit.assembler.id();
        self.code.add(op, &[&[ty, id], operands].concat());
        id
    }

    fn op(&mut self, op: Op, ty: Scalar, operands: &[u32]) -> Register {
        let type_id = self.unit.assembler.scalar(ty);
        Register { id: self.raw(op, type_id, operands), ty }
    }

    /// One whose result is of its first operand's type.
    fn binary(&mut self, op: Op, left: Register, right: Register) -> Register {
        self.op(op, left.ty, &[left.id, right.id])
    }

    /// The same, with a constant on the right.
    fn with(&mut self, op: Op, left: Register, right: u64) -> Register {
        let right = self.constant(left.ty, right);
        self.binary(op, left, right)
    }

    fn test(&mut self, op: Op, left: Register, right: Register) -> Register {
        self.op(op, Scalar::Bool, &[left.id, right.id])
    }

    fn test_with(&mut self, op: Op, left: Register, right: u64) -> Register {
        let right = self.constant(left.ty, right);
        self.test(op, left, right)
    }

    fn select(&mut self, condition: Register, then: Register, otherwise: Register) -> Register {
        self.op(Op::Select, then.ty, &[condition.id, then.id, otherwise.id])
    }

    /// A function of OpenCL's whose result is of its first argument's type.
    fn library(&mut self, function: OpenclStd100Op, arguments: &[Register]) -> Register {
        let operands =
            [self.unit.assembler.library, function as u32].into_iter().chain(arguments.iter().map(|it| it.id));
        self.op(Op::ExtInst, arguments[0].ty, &operands.collect::<Vec<_>>())
    }

    fn constant(&mut self, ty: Scalar, bits: u64) -> Register {
        self.unit.assembler.constant(ty, bits)
    }
}

fn space_of(pointer: Register) -> AddressSpace {
    match pointer.ty {
        Scalar::Pointer(space) => space,
        Scalar::Bool | Scalar::Int(_) | Scalar::Float(_) => unreachable!("the module has been verified"),
    }
}
