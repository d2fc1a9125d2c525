//! Statics that refer to themselves, or to one another.
//!
//! An initialiser in PTX may name only what stands before it, and LLVM gives up if no order allows
//! that. But PTX lets `.extern` declare a variable ahead of its definition. So LLVM is given a
//! stand-in for a variable of each cycle, which becomes such a declaration in its output.

use std::collections::HashMap;

use anyhow::{Context, Result};
use omp_abi::symbols::key_of_device_static;

use crate::llvm::{AddressSpace, Kind, Linkage, Module, Value};

/// Ends the name of a stand-in. No name from Rust has a `$` in this place.
const AHEAD: &str = "_$ahead";

pub fn cut(module: &Module) {
    let mut visits = HashMap::new();
    let variables = module.variables();
    variables.iter().for_each(|&variable| visit(variable, &mut visits));

    let closing = variables.into_iter().filter(|variable| visits[variable] == Visit::ClosesCycle);
    for (number, variable) in closing.enumerate() {
        // `.extern` matches only what is visible, and LLVM leaves a visible name as it is, valid in PTX or not.
        if key_of_device_static(&variable.name()).is_none() {
            variable.set_name(&format!("omp_cycle_{number}"));
        }
        variable.set_linkage(Linkage::External);
        let stand_in = module.add_variable(&(variable.name() + AHEAD), variable.content_type(), AddressSpace::Generic);
        stand_in.set_alignment(variable.alignment());
        variable.replace_uses_with(stand_in);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Open,
    Done,
    /// It was met again while it was open. Every cycle has such a variable.
    ClosesCycle,
}

fn visit<'m>(variable: Value<'m>, visits: &mut HashMap<Value<'m>, Visit>) {
    if let Some(state) = visits.get_mut(&variable) {
        if *state == Visit::Open {
            *state = Visit::ClosesCycle;
        }
        return;
    }
    visits.insert(variable, Visit::Open);
    let referenced = variable.referenced_globals().into_iter();
    referenced.filter(|global| global.kind() == Kind::Variable).for_each(|next| visit(next, visits));
    if visits[&variable] == Visit::Open {
        visits.insert(variable, Visit::Done);
    }
}

/// Puts the variables back in place of their stand-ins, and declares them before all others.
pub fn close(ptx: String) -> Result<String> {
    if !ptx.contains(AHEAD) {
        return Ok(ptx);
    }
    let is_stand_in = |line: &&str| line.starts_with(".extern ") && line.contains(AHEAD);
    let (stand_ins, mut lines): (Vec<_>, Vec<_>) = ptx.lines().partition(is_stand_in);

    // `ptxas` wants the type spelt as in the definition, where LLVM picks it by the initial value.
    let heads = lines.iter().filter_map(|line| Some(line.strip_prefix(".visible ")?.split_once(" = ")?.0));
    let heads: HashMap<_, _> = heads.map(|head| (name_in(head), head)).collect();
    let declare = |stand_in: &&str| {
        let name = name_in(stand_in).trim_end_matches(AHEAD);
        heads.get(name).map(|head| format!(".extern {head};")).with_context(|| format!("it does not define `{name}`"))
    };
    let declarations = stand_ins.iter().map(declare).collect::<Result<Vec<_>>>()?.join("\n");

    let header = lines.iter().position(|line| line.starts_with(".address_size")).context("its PTX has no header")?;
    lines.insert(header + 1, &declarations);
    Ok(lines.join("\n").replace(AHEAD, "") + "\n")
}

/// The name in a declaration such as `.global .align 8 .u64 name[2]`.
fn name_in(declaration: &str) -> &str {
    let last_word = declaration.rsplit(' ').next().unwrap_or(declaration);
    last_word.split(['[', ';']).next().unwrap_or(last_word)
}
