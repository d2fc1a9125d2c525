//! Lays the program's variables out in one block, which all its kernels get the address of.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use omp_abi::spirv::Data;

use crate::llvm::{AddressSpace, Cast, Constant, Form, Kind, Module, Shape, Type, Value};

pub struct Layout<'m> {
    module: &'m Module,
    offsets: HashMap<Value<'m>, u64>,
    len: u64,
    start: Vec<u8>,
    pointers: Vec<usize>,
    /// Those that the host may ask for.
    names: Vec<(String, usize)>,
}

/// Whether a variable is in the block, rather than a team's or a thread's own.
pub fn is_in_block(variable: Value) -> bool {
    matches!(variable.ty().shape(), Shape::Pointer(AddressSpace::Generic | AddressSpace::Global))
}

impl<'m> Layout<'m> {
    pub fn of(module: &'m Module) -> Result<Self> {
        let mut variables = module.variables();
        variables.retain(|&variable| is_in_block(variable) && !variable.name().starts_with("llvm."));
        let mut variables: Vec<_> = variables.into_iter().filter_map(|it| Some((it, it.initializer()?))).collect();
        // The image need not hold the zeros at the end.
        variables.sort_by_key(|(_, contents)| matches!(contents.constant(), Constant::Zero));

        let (offsets, start, pointers, names) = Default::default();
        let mut layout = Self { module, offsets, len: 0, start, pointers, names };
        for &(variable, contents) in &variables {
            let align = variable.alignment().max(module.alignment_of(contents.ty()));
            ensure!(align as usize <= Data::ALIGN, "a variable is aligned to more than {} bytes", Data::ALIGN);
            let offset = layout.len.next_multiple_of(align.into());
            layout.len = offset + module.size_of(contents.ty()).max(1);
            layout.offsets.insert(variable, offset);
            layout.names.extend((!variable.is_local()).then(|| (variable.name(), offset as usize)));
        }
        for (variable, contents) in variables {
            layout.write(layout.offsets[&variable], contents)?;
        }
        // An atomic operation on a byte takes the whole word.
        layout.len = layout.len.next_multiple_of(4);
        Ok(layout)
    }

    pub fn offset_of(&self, variable: Value<'m>) -> Result<u64> {
        self.offsets.get(&variable).copied().ok_or_else(|| anyhow::anyhow!("nothing defines `{}`", variable.name()))
    }

    pub fn as_data(&self) -> Data<'_> {
        let variables = self.names.iter().map(|(name, offset)| (name.as_str(), *offset)).collect();
        Data { len: self.len as usize, start: &self.start, pointers: self.pointers.clone(), variables }
    }

    fn write(&mut self, offset: u64, contents: Value<'m>) -> Result<()> {
        if let Some(bytes) = contents.as_bytes() {
            self.write_bytes(offset, bytes);
            return Ok(());
        }
        match contents.constant() {
            Constant::Zero => {}
            Constant::Number(limbs) => {
                let bytes = limbs.into_iter().flat_map(u64::to_le_bytes);
                self.write_bytes(offset, &bytes.take(self.module.size_of(contents.ty()) as usize).collect::<Vec<_>>());
            }
            Constant::Parts(parts) => {
                for (index, part) in (0..).zip(parts) {
                    self.write(offset + self.module.offset_in(contents.ty(), index), part)?;
                }
            }
            Constant::Address | Constant::Expression => {
                let (is_in_block, number) = self.evaluate(contents)?;
                self.pointers.extend(is_in_block.then_some(offset as usize));
                self.write_bytes(offset, &number.to_le_bytes());
            }
        }
        Ok(())
    }

    fn write_bytes(&mut self, offset: u64, bytes: &[u8]) {
        let range = offset as usize..offset as usize + bytes.len();
        self.start.resize(self.start.len().max(range.end), 0);
        self.start[range].copy_from_slice(bytes);
    }

    /// The 64 bits of an address, and whether they count from the block's.
    fn evaluate(&self, address: Value<'m>) -> Result<(bool, u64)> {
        const KEEP_BITS: [Cast; 3] = [Cast::AddressSpace, Cast::PointerToInteger, Cast::IntegerToPointer];
        Ok(match (address.constant(), address.form()) {
            _ if self.module.size_of(address.ty()) != 8 => bail!("a variable holds `{address}`"),
            (Constant::Zero, _) => (false, 0),
            (Constant::Number(limbs), _) => (false, limbs[0]),
            (Constant::Address, _) if address.kind() == Kind::Variable => (true, self.offset_of(address)?),
            (_, Some(Form::Cast(cast))) if KEEP_BITS.contains(&cast) => self.evaluate(address.operand(0))?,
            (_, Some(Form::Offset(ty))) => {
                let (is_in_block, mut number) = self.evaluate(address.operand(0))?;
                for step in steps(self.module, address, ty) {
                    number = number.wrapping_add(match step {
                        Step::Bytes(bytes) => bytes,
                        Step::Elements { .. } => bail!("a variable holds `{address}`"),
                    });
                }
                (is_in_block, number)
            }
            _ => bail!("a variable holds `{address}`"),
        })
    }
}

/// What one index of a `getelementptr` adds.
pub enum Step<'m> {
    Bytes(u64),
    Elements { index: Value<'m>, bytes: u64 },
}

/// `ty` is what the first index counts.
pub fn steps<'m>(module: &Module, offset: Value<'m>, mut ty: Type) -> Vec<Step<'m>> {
    let step = |(depth, index): (usize, Value<'m>)| {
        let bits = 8 * module.size_of(index.ty());
        let known = index.as_integer().map(|index| ((index << (64 - bits)) as i64 >> (64 - bits)) as u64);
        match (ty.shape(), known) {
            _ if depth == 0 => {}
            (Shape::Struct(fields), Some(field)) => {
                let whole = std::mem::replace(&mut ty, fields[field as usize]);
                return Step::Bytes(module.offset_in(whole, field as u32));
            }
            (Shape::Repeated { element, .. }, _) => ty = element,
            _ => unreachable!("the module has been verified"),
        }
        let bytes = module.size_of(ty);
        known.map_or(Step::Elements { index, bytes }, |index| Step::Bytes(index.wrapping_mul(bytes)))
    };
    offset.operands().skip(1).enumerate().map(step).collect()
}
