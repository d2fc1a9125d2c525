//! The module of one kernel: its entry, and the functions that it calls.
//!
//! Only an entry is told where the data and the team's memory are, and only it can have a variable that lasts as long as
//! its thread. So a function takes the addresses that it needs as further parameters.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use omp_abi::spirv::{self as abi, Feature};

use super::assembler::{Assembler, Id};
use super::data::{self, Layout};
use super::{body, warp_rows};
use crate::llvm::{Kind, Module, Value, reverse_post_order};

pub struct Kernel {
    parameter_bytes: u64,
    has_warps_as_rows: bool,
    features: Vec<Feature>,
    code: Vec<u8>,
}

impl Kernel {
    pub fn as_module<'a>(&'a self, symbol: &'a str) -> abi::Module<'a> {
        let (parameter_bytes, features) = (self.parameter_bytes as usize, self.features.clone());
        abi::Module { symbol, parameter_bytes, has_warps_as_rows: self.has_warps_as_rows, features, code: &self.code }
    }
}

/// An address that a function gets from its caller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Base<'m> {
    Data,
    /// Of a team's variable, or a thread's.
    Variable(Value<'m>),
}

/// A function that has been translated.
pub struct Callee<'m> {
    pub id: Id,
    pub bases: Vec<Base<'m>>,
}

/// What the functions of a module share.
pub struct Unit<'a, 'm> {
    pub module: &'m Module,
    pub layout: &'a Layout<'m>,
    pub has_warps_as_rows: bool,
    pub assembler: Assembler,
    pub callees: HashMap<Value<'m>, Callee<'m>>,
}

pub fn translate<'m>(module: &'m Module, layout: &Layout<'m>, symbol: &str) -> Result<Kernel> {
    let entry = module.global(symbol).context("a kernel has been lost")?;
    let parameter_bytes = module.size_of(entry.first_parameter_by_value().context("a kernel has lost its parameters")?);
    let has_warps_as_rows = warp_rows::is_arranged(entry);
    let mut unit = Unit { module, layout, has_warps_as_rows, assembler: Assembler::new(), callees: HashMap::new() };
    for function in reverse_post_order(entry, callees).into_iter().rev() {
        let bases = unit.bases_of(function)?;
        let id = body::translate(&mut unit, function, &bases, (function == entry).then_some(parameter_bytes))?;
        unit.callees.insert(function, Callee { id, bases });
    }
    let (code, features) = unit.assembler.finish(unit.callees[&entry].id, symbol);
    Ok(Kernel { parameter_bytes, has_warps_as_rows, features, code })
}

fn callees(function: Value<'_>) -> Vec<Value<'_>> {
    let callees = function.instructions().into_iter().filter_map(Value::callee);
    callees.filter(|callee| callee.kind() == Kind::Function && !callee.is_declaration()).collect()
}

impl<'m> Unit<'_, 'm> {
    fn bases_of(&self, function: Value<'m>) -> Result<Vec<Base<'m>>> {
        let mut bases = Vec::new();
        for global in function.instructions().into_iter().flat_map(Value::referenced_globals) {
            let needed = match self.callees.get(&global) {
                Some(callee) => callee.bases.as_slice(),
                None if global.kind() != Kind::Variable => {
                    ensure!(global.is_declaration(), "`{}` recurses", global.name());
                    &[]
                }
                None => &[if data::is_in_block(global) { Base::Data } else { Base::Variable(global) }],
            };
            for &base in needed {
                bases.extend((!bases.contains(&base)).then_some(base));
            }
        }
        Ok(bases)
    }
}
