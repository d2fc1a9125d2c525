//! The words of a SPIR-V module: its header, types, constants and variables.

use std::collections::{BTreeSet, HashMap};

use omp_abi::spirv::{Feature, WARP_WIDTH};
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, LinkageType, MemoryModel, Op,
    StorageClass,
};

use crate::llvm::AddressSpace;

/// 1.2, which every driver of OpenCL 2.2 or later takes.
const VERSION: u32 = 0x0001_0200;

pub type Id = u32;

/// The type of a [`Register`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    /// Of 8, 16, 32 or 64 bits.
    Int(u32),
    Float(u32),
    /// It points to bytes, and is cast for each access.
    Pointer(AddressSpace),
}

impl Scalar {
    pub const WORD: Self = Self::Int(32);
    pub const LONG: Self = Self::Int(64);

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::Pointer(_) => 64,
        }
    }
}

/// The result of an instruction.
#[derive(Clone, Copy)]
pub struct Register {
    pub id: Id,
    pub ty: Scalar,
}

/// A run of instructions.
#[derive(Default)]
pub struct Code(pub Vec<u32>);

impl Code {
    pub fn add(&mut self, op: Op, operands: &[u32]) {
        self.0.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.0.extend(operands);
    }
}

pub struct Assembler {
    next_id: Id,
    /// OpenCL's extended instructions.
    pub library: Id,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    features: BTreeSet<Feature>,
    decorations: Code,
    declarations: Code,
    declared: HashMap<(Op, Vec<u32>), Id>,
    inputs: Vec<(BuiltIn, Id)>,
    pub functions: Code,
    pub is_irregular: bool,
}

impl Assembler {
    pub fn new() -> Self {
        use Capability::*;
        let capabilities = [Addresses, Linkage, Kernel, GenericPointer, Int8, Int16, Int64].into();
        let (extensions, features, decorations, declarations, declared, inputs, functions) = Default::default();
        Self {
            next_id: 2,
            library: 1,
            capabilities,
            extensions,
            features,
            decorations,
            declarations,
            declared,
            inputs,
            functions,
            is_irregular: false,
        }
    }

    pub fn id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn enable(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn require(&mut self, feature: Feature) {
        use Capability::*;
        self.features.insert(feature);
        match feature {
            Feature::Float64 => self.enable(Float64),
            Feature::Atomics64 => self.enable(Int64Atomics),
            Feature::SubGroups => {
                self.capabilities.extend([Groups, SubgroupDispatch, SubgroupShuffleINTEL]);
                self.extensions.insert("SPV_INTEL_subgroups");
            }
        }
    }

    pub fn decorate(&mut self, target: Id, decoration: Decoration, operands: &[u32]) {
        if matches!(decoration, Decoration::NoSignedWrap | Decoration::NoUnsignedWrap) {
            self.extensions.insert("SPV_KHR_no_integer_wrap_decoration");
        }
        self.decorations.add(Op::Decorate, &[&[target, decoration as u32], operands].concat());
    }

    /// A type, or a constant whose type is the first operand. Each is declared once.
    pub fn declare(&mut self, op: Op, operands: &[u32]) -> Id {
        let key = (op, operands.to_vec());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let (id, mut words) = (self.id(), operands.to_vec());
        words.insert(matches!(op, Op::Constant | Op::ConstantNull | Op::ConstantTrue | Op::ConstantFalse).into(), id);
        self.declarations.add(op, &words);
        self.declared.insert(key, id);
        id
    }

    pub fn scalar(&mut self, ty: Scalar) -> Id {
        match ty {
            Scalar::Bool => self.declare(Op::TypeBool, &[]),
            Scalar::Int(bits) => self.declare(Op::TypeInt, &[bits, 0]),
            Scalar::Float(bits) => {
                if bits == 64 {
                    self.require(Feature::Float64);
                }
                self.declare(Op::TypeFloat, &[bits])
            }
            Scalar::Pointer(space) => self.pointer_to_scalar(space, Scalar::Int(8)),
        }
    }

    pub fn pointer(&mut self, space: AddressSpace, pointee: Id) -> Id {
        self.declare(Op::TypePointer, &[storage_class(space) as u32, pointee])
    }

    pub fn pointer_to_scalar(&mut self, space: AddressSpace, pointee: Scalar) -> Id {
        let pointee = self.scalar(pointee);
        self.pointer(space, pointee)
    }

    /// A type with at least this size, in elements as wide as the alignment allows.
    pub fn bytes(&mut self, len: u64, align: u32) -> Id {
        let width = align.clamp(1, 8);
        let element = self.scalar(Scalar::Int(8 * width));
        self.array(element, len.div_ceil(width.into()).max(1))
    }

    pub fn array(&mut self, element: Id, len: u64) -> Id {
        let len = self.constant(Scalar::LONG, len).id;
        self.declare(Op::TypeArray, &[element, len])
    }

    /// A type that is aligned to 16, and as large.
    pub fn two_longs(&mut self) -> Id {
        let long = self.scalar(Scalar::LONG);
        self.declare(Op::TypeVector, &[long, 2])
    }

    /// From the low bits of `bits`. A pointer is null.
    pub fn constant(&mut self, ty: Scalar, bits: u64) -> Register {
        let (type_id, bits) = (self.scalar(ty), bits & u64::MAX >> (64 - ty.bits()));
        let id = match ty {
            Scalar::Bool => self.declare(if bits == 1 { Op::ConstantTrue } else { Op::ConstantFalse }, &[type_id]),
            Scalar::Pointer(_) => self.declare(Op::ConstantNull, &[type_id]),
            Scalar::Int(64) | Scalar::Float(64) => {
                self.declare(Op::Constant, &[type_id, bits as u32, (bits >> 32) as u32])
            }
            Scalar::Int(_) | Scalar::Float(_) => self.declare(Op::Constant, &[type_id, bits as u32]),
        };
        Register { id, ty }
    }

    pub fn team_variable(&mut self, len: u64, align: u32) -> Id {
        let contents = self.bytes(len, align);
        let (ty, id) = (self.pointer(AddressSpace::Team, contents), self.id());
        self.declarations.add(Op::Variable, &[ty, id, StorageClass::Workgroup as u32]);
        self.decorate(id, Decoration::Alignment, &[align]);
        id
    }

    /// The variable that holds three numbers of the launch, and the type of those.
    pub fn input(&mut self, what: BuiltIn) -> (Id, Id) {
        let long = self.scalar(Scalar::LONG);
        let triple = self.declare(Op::TypeVector, &[long, 3]);
        if let Some(&(_, id)) = self.inputs.iter().find(|&&(known, _)| known == what) {
            return (id, triple);
        }
        let (ty, id) = (self.declare(Op::TypePointer, &[StorageClass::Input as u32, triple]), self.id());
        self.declarations.add(Op::Variable, &[ty, id, StorageClass::Input as u32]);
        self.decorate(id, Decoration::BuiltIn, &[what as u32]);
        self.decorate(id, Decoration::Constant, &[]);
        let linkage = [text(&format!("__spirv_BuiltIn{what:?}")), vec![LinkageType::Import as u32]].concat();
        self.decorate(id, Decoration::LinkageAttributes, &linkage);
        self.inputs.push((what, id));
        (id, triple)
    }

    /// The module's bytes, and what it needs.
    pub fn finish(self, entry: Id, name: &str) -> (Vec<u8>, Vec<Feature>) {
        const OPENCL_C_2_0: [u32; 2] = [spirv::SourceLanguage::OpenCL_C as u32, 200_000];
        let mut head = Code(vec![spirv::MAGIC_NUMBER, VERSION, 0, self.next_id, 0]);
        self.capabilities.iter().for_each(|&capability| head.add(Op::Capability, &[capability as u32]));
        self.extensions.iter().for_each(|extension| head.add(Op::Extension, &text(extension)));
        head.add(Op::ExtInstImport, &[vec![self.library], text("OpenCL.std")].concat());
        head.add(Op::MemoryModel, &[AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]);
        let inputs = self.inputs.iter().map(|&(_, id)| id).collect();
        head.add(Op::EntryPoint, &[vec![ExecutionModel::Kernel as u32, entry], text(name), inputs].concat());
        // What may be fused has been.
        head.add(Op::ExecutionMode, &[entry, ExecutionMode::ContractionOff as u32]);
        if self.features.contains(&Feature::SubGroups) {
            head.add(Op::ExecutionMode, &[entry, ExecutionMode::SubgroupSize as u32, WARP_WIDTH]);
        }
        if self.is_irregular {
            // Says that the code is in vectors already. To make them, Intel's driver for CPUs would take ten times as long.
            const FOUR_INTS: u32 = 4 << 16 | 2;
            head.add(Op::ExecutionMode, &[entry, ExecutionMode::VecTypeHint as u32, FOUR_INTS]);
        }
        head.add(Op::Source, &OPENCL_C_2_0);
        let words = [head, self.decorations, self.declarations, self.functions].into_iter().flat_map(|code| code.0);
        (words.flat_map(u32::to_le_bytes).collect(), self.features.into_iter().collect())
    }
}

pub fn storage_class(space: AddressSpace) -> StorageClass {
    match space {
        AddressSpace::Generic => StorageClass::Generic,
        AddressSpace::Global => StorageClass::CrossWorkgroup,
        AddressSpace::Team => StorageClass::Workgroup,
        AddressSpace::Thread => StorageClass::Function,
    }
}

fn text(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}
