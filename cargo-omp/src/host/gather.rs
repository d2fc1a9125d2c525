//! Copies the entries into one module, with the functions that they may inline.
//!
//! Unlike a kernel, a copy runs in the host's process, and refers to the program's own statics and other functions by name.
//! Only what is private to a codegen unit has no name there. That is copied too, if no one could tell.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use anyhow::{Context, Result};

use super::{entries, maths};
use crate::compile::inputs::{Binding, Unit};
use crate::llvm::provenance::{Depth, derived_only_from};
use crate::llvm::{Computation, Kind, Linkage, Machine, Module, Opcode, Value};

/// The most instructions of a public function that is copied for an entry's call. It halves with each further call.
const BUDGET: usize = 1600;

type UnitId = usize;

/// A unit, of which the globals with these names are copied.
struct Source {
    module: Module,
    copied: HashSet<String>,
}

struct Gatherer<'a> {
    units: &'a [Unit<'a>],
    sources: BTreeMap<UnitId, Source>,
    /// The public functions that copies call, each with its budget.
    callees: VecDeque<(String, usize)>,
}

/// In the result, only the entries and the maths functions are visible.
pub fn gather(units: &[Unit], machine: &Machine) -> Result<Module> {
    let mut gatherer = Gatherer { units, sources: BTreeMap::new(), callees: VecDeque::new() };
    let mut roots = Vec::new();
    for unit in (0..units.len()).filter(|&unit| entries::is_marked_in(&units[unit])) {
        let names = entries::names(&gatherer.open(unit)?.module);
        names.iter().try_for_each(|name| gatherer.copy(unit, name, BUDGET))?;
        let Source { module, copied } = gatherer.open(unit)?;
        for name in names {
            let Some(entry) = module.global(&name).filter(|_| copied.remove(&name)) else { continue };
            // An entry may be local to its unit, or have a copy in another. Demangling drops a suffix of this form.
            entry.set_name(&format!("{name}.llvm.{}", roots.len()));
            entry.set_linkage(Linkage::External);
            copied.insert(entry.name());
            roots.push(entry.name());
        }
    }
    roots.extend(maths::symbols().inspect(|symbol| gatherer.callees.push_front((symbol.clone(), usize::MAX))));
    gatherer.copy_callees()?;

    let mut program = gatherer.link(machine)?;
    for global in program.definitions() {
        global.set_linkage(if roots.contains(&global.name()) { Linkage::External } else { Linkage::Internal });
    }
    for alias in program.aliases() {
        alias.replace_uses_with(alias.operand(0));
    }
    machine.run(&mut program, "strip-nonlinetable-debuginfo")?;
    Ok(program)
}

impl Gatherer<'_> {
    fn open(&mut self, unit: UnitId) -> Result<&mut Source> {
        Ok(match self.sources.entry(unit) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Source { module: self.units[unit].read()?, copied: HashSet::new() }),
        })
    }

    fn copy_callees(&mut self) -> Result<()> {
        // As in the host's link, the first definition wins.
        let mut definitions = HashMap::new();
        for (id, unit) in self.units.iter().enumerate().rev() {
            let public = unit.symbols.iter().filter(|symbol| symbol.binding == Binding::Global);
            definitions.extend(public.map(|symbol| (symbol.name, id)));
        }
        while let Some((name, budget)) = self.callees.pop_front() {
            let Some(unit) = definitions.remove(&*name).filter(|&unit| !self.units[unit].is_precompiled) else {
                continue;
            };
            let module = &self.open(unit)?.module;
            // An alias stands for functions that had the same code.
            let original = |it: Value<'_>| if it.kind() == Kind::Alias { it.operand(0) } else { it }.name();
            let function = module.global(&name).and_then(|it| module.global(&original(it)));
            let is_wanted = |function: Value| {
                function.kind() == Kind::Function && !function.has_flag("noinline") && !function.has_flag("cold") && {
                    module.load_body(function);
                    function.instructions().len() <= budget
                }
            };
            if function.is_some_and(is_wanted) {
                self.copy(unit, &name, budget / 2)?;
            }
        }
        Ok(())
    }

    /// Copies a global with all that is private to its unit and that it leads to, or else nothing.
    fn copy(&mut self, unit: UnitId, name: &str, budget: usize) -> Result<()> {
        let Source { module, copied } = self.open(unit)?;
        let root = module.global(name).with_context(|| format!("`{name}` is defined in assembly"))?;
        let (mut pending, mut reached, mut callees) = (vec![root], HashSet::from([root]), Vec::new());
        while let Some(global) = pending.pop() {
            let mut users = vec![global];
            match global.kind() {
                Kind::Function => {
                    module.load_body(global);
                    users.extend(global.instructions());
                }
                Kind::Variable if global.is_writable() => return Ok(()),
                _ => {}
            }
            for user in users {
                // Assembly may define or name a symbol that only its unit knows.
                if user.called_asm().is_some_and(|asm| asm.asm_text().contains(':')) {
                    return Ok(());
                }
                for used in user.referenced_globals() {
                    if used.is_local() || user.kind() == Kind::Alias {
                        pending.extend(reached.insert(used).then_some(used));
                    } else if user.callee() == Some(used) {
                        callees.push((used.name(), budget));
                    }
                }
            }
        }
        if reached.iter().any(|&it| it.kind() == Kind::Variable && it.has_significant_address() && shows_address(it)) {
            return Ok(());
        }
        copied.extend(reached.into_iter().map(Value::name));
        self.callees.extend(callees);
        Ok(())
    }

    fn link(self, machine: &Machine) -> Result<Module> {
        let mut program = Module::new();
        machine.adopt(&program);
        for Source { mut module, copied } in self.sources.into_values() {
            module.remove_assembly();
            for global in module.definitions().into_iter().filter(|global| !global.is_local()) {
                match (global.kind(), global.name()) {
                    (_, name) if copied.contains(&name) => global.set_linkage(Linkage::Mergeable),
                    (Kind::Alias, name) => {
                        global.set_name("");
                        global.set_linkage(Linkage::Internal);
                        global.replace_uses_with(module.declare_like(&name, global.operand(0)));
                    }
                    // Such as the list of constructors. The linker takes an internal definition only if something uses it.
                    (_, name) if name.starts_with("llvm.") => global.set_linkage(Linkage::Internal),
                    _ => global.set_linkage(Linkage::Elsewhere),
                }
            }
            machine.run(&mut module, "elim-avail-extern")?;
            program.link(module)?;
        }
        Ok(program)
    }
}

/// Whether the functions that have been read do more with a constant than load from it.
fn shows_address(constant: Value) -> bool {
    let mut origins = vec![constant];
    origins.extend(constant.users().into_iter().filter(|user| user.is_constant_offset()));
    let inside = derived_only_from(&origins, Depth::Object);
    let is_blind = |user: Value| match user.computation() {
        Some(Computation::Compare) => user.operands().all(|operand| inside.contains(&operand)),
        _ => user.opcode() == Opcode::Load || inside.contains(&user),
    };
    !inside.iter().flat_map(|pointer| pointer.users()).all(is_blind)
}
