//! Gathers what some roots refer to into one module, and reads no other function's body.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};

use super::inputs::{Binding, Unit};
use super::rust_symbols::{demangle, is_in_std};
use super::{Roots, cpu_features, kernel, libcalls, statics, substitutes};
use crate::llvm::{Kind, Linkage, Machine, Module, Value};

type UnitId = usize;

/// A function, a variable or an alias of one unit. Unlike a [`Value`], it outlasts the passes that run there.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Global {
    unit: UnitId,
    name: String,
}

/// Which unit defines each symbol. As in the host link, the first definition wins.
pub struct Index<'a> {
    units: &'a [Unit<'a>],
    definitions: HashMap<&'a str, UnitId>,
}

impl<'a> Index<'a> {
    pub fn new(units: &'a [Unit<'a>]) -> Self {
        let mut definitions = HashMap::new();
        for (id, unit) in units.iter().enumerate() {
            for symbol in unit.symbols.iter().filter(|symbol| symbol.binding == Binding::Global) {
                definitions.entry(symbol.name).or_insert(id);
            }
        }
        Self { units, definitions }
    }

    pub fn unit_of(&self, symbol: &str) -> Option<&'a Unit<'a>> {
        self.definitions.get(symbol).map(|&id| &self.units[id])
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DebugInfo {
    Strip,
    /// Keeps that of the build's own crates.
    Keep,
}

/// How much to keep of a kernel or a static.
#[derive(Clone, Copy)]
pub enum Extent {
    Whole,
    /// Only what says which one it is, and none of the user's code.
    Name,
}

pub struct Extractor<'a> {
    index: &'a Index<'a>,
    machine: &'a Machine,
    debug_info: DebugInfo,
    modules: BTreeMap<UnitId, Module>,
    roots: HashSet<String>,
    reached: HashSet<Global>,
    pending: Vec<Global>,
}

impl<'a> Extractor<'a> {
    pub fn new(index: &'a Index<'a>, machine: &'a Machine, debug_info: DebugInfo) -> Self {
        Self {
            index,
            machine,
            debug_info,
            modules: BTreeMap::new(),
            roots: HashSet::new(),
            reached: HashSet::new(),
            pending: Vec::new(),
        }
    }

    /// The entries of the kernels, and the declared statics, in an order that is the same each time.
    pub fn kernels_and_statics(&mut self) -> Result<Vec<Global>> {
        let mut all = Vec::new();
        for (id, unit) in self.index.units.iter().enumerate() {
            if kernel::is_marked_in(unit) {
                for entry in kernel::entries(self.open(id)?) {
                    // An entry may be local to its unit, or have a copy in another. Demangling
                    // drops a suffix of this form.
                    entry.set_name(&format!("{}.llvm.{}", entry.name(), all.len()));
                    all.push(Global { unit: id, name: entry.name() });
                }
            }
            for symbol in &unit.symbols {
                if symbol.binding != Binding::Undefined && statics::is_declared(symbol.name) {
                    all.push(Global { unit: id, name: symbol.name.to_owned() });
                }
            }
        }
        Ok(all)
    }

    pub fn keep_kernels_and_statics(&mut self, wanted: &Roots, extent: Extent) -> Result<()> {
        let machine = self.machine;
        for global in self.kernels_and_statics()?.into_iter().take(wanted.end).skip(wanted.start) {
            let value = self.find(&global)?;
            match (extent, value.kind()) {
                (Extent::Whole, _) => {}
                (Extent::Name, Kind::Function) => {
                    kernel::end_at_marker(self.open(global.unit)?, &global.name, machine)?
                }
                (Extent::Name, _) => value.set_initializer(Some(Value::zero(value.content_type()))),
            }
            self.keep(global)?;
        }
        Ok(())
    }

    pub fn keep_symbol(&mut self, name: &str) -> Result<()> {
        let unit =
            *self.index.definitions.get(name).with_context(|| format!("nothing in the program defines `{name}`"))?;
        self.keep(Global { unit, name: name.to_owned() })
    }

    /// The module of everything reached, in which only the roots are visible.
    pub fn finish(mut self) -> Result<Module> {
        while let Some(global) = self.pending.pop() {
            self.visit(global)?;
        }

        let mut program = Module::new();
        self.machine.adopt(&program);
        for (unit, module) in self.modules {
            for global in module.definitions() {
                // The linker takes an internal definition only if it takes something that uses it.
                let wanted = !global.is_local() && self.reached.contains(&Global { unit, name: global.name() });
                global.set_linkage(if wanted { Linkage::Mergeable } else { Linkage::Internal });
            }
            program.link(module)?;
        }
        for global in program.definitions() {
            let is_root = self.roots.contains(&global.name());
            global.set_linkage(if is_root { Linkage::External } else { Linkage::Internal });
        }
        for alias in program.aliases() {
            alias.replace_uses_with(alias.operand(0));
        }
        Ok(program)
    }

    fn keep(&mut self, global: Global) -> Result<()> {
        self.find(&global)?.set_linkage(Linkage::External);
        self.roots.insert(global.name.clone());
        self.reach(global);
        Ok(())
    }

    fn reach(&mut self, global: Global) {
        if self.reached.insert(global.clone()) {
            self.pending.push(global);
        }
    }

    fn open(&mut self, id: UnitId) -> Result<&mut Module> {
        Ok(match self.modules.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let unit = &self.index.units[id];
                let mut module = unit.read()?;
                if self.debug_info == DebugInfo::Strip || unit.is_precompiled {
                    module.strip_debug_info();
                }
                module.remove_assembly();
                self.machine.adopt(&module);
                entry.insert(module)
            }
        })
    }

    fn find(&mut self, Global { unit, name }: &Global) -> Result<Value<'_>> {
        self.open(*unit)?.global(name).with_context(|| format!("`{name}` is defined in assembly"))
    }

    fn visit(&mut self, global: Global) -> Result<()> {
        let (Global { unit, name }, path) = (&global, demangle(&global.name));
        let module = &self.modules[unit];
        let value = module.global(name).expect("it was found in this module");

        if let Some(substitute) = substitutes::for_function(&path, value) {
            value.replace_uses_with(module.function(substitute.symbol(), value.content_type()));
            self.reached.remove(&global);
            self.reach(Global { unit: *unit, name: substitute.symbol().to_owned() });
            return Ok(());
        }
        cpu_features::pick_fma(module, &path, value);
        if value.is_declaration() {
            return self.resolve(name, &path);
        }

        let referenced = match value.kind() {
            Kind::Function => self.load_body(&global)?.into_iter().flat_map(Value::referenced_globals).collect(),
            Kind::Variable if value.is_thread_local() || value.is_writable() && !statics::is_declared(name) => {
                // A copy on the device would part from the host's in silence. As a declaration, it
                // cannot be optimised away, and is reported if it stays in use.
                value.set_initializer(None);
                value.set_linkage(Linkage::External);
                Vec::new()
            }
            _ => value.referenced_globals(),
        };
        let names: Vec<_> = referenced.into_iter().map(name_of).collect();
        names.into_iter().for_each(|name| self.reach(Global { unit: *unit, name }));
        Ok(())
    }

    /// Gives its instructions. A GPU does not unwind, so what only landing pads use is left out.
    fn load_body(&mut self, Global { unit, name }: &Global) -> Result<Vec<Value<'_>>> {
        let machine = self.machine;
        let module = self.open(*unit)?;
        let function = module.global(name).expect("it was found in this module");
        module.load_body(function);
        if function.has_personality() {
            machine.run_on_function(module, name, "lower-invoke,unreachableblockelim")?;
        }
        let function = module.global(name).expect("a function's passes do not remove it");
        function.remove_personality();
        Ok(function.instructions())
    }

    /// Reaches the definition of a symbol, unless it is of no use to a device.
    fn resolve(&mut self, name: &str, path: &str) -> Result<()> {
        let Some(&unit) = self.index.definitions.get(name) else {
            return Ok(());
        };
        let is_system = self.index.units[unit].is_precompiled && is_in_std(path);
        if is_system || libcalls::is_replaced(name) {
            return Ok(());
        }
        if self.open(unit)?.global(name).is_some() {
            self.reach(Global { unit, name: name.to_owned() });
        }
        Ok(())
    }
}

/// A constant that is local to its unit may have none yet.
fn name_of(global: Value) -> String {
    if global.name().is_empty() {
        global.set_name("omp_constant");
    }
    global.name()
}
