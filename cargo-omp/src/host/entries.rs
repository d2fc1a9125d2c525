//! The functions that hold a host core's loop, and the hook by which the runtime finds their copies.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use omp_abi::host;

use super::Vectors;
use crate::compile::inputs::Unit;
use crate::compile::rust_symbols::demangle;
use crate::llvm::{Block, Builder, Comparison, Computation, Linkage, Module, Type, Value};

const MARKER: &str = host!(is_cut_out);

pub struct Entry<'m> {
    pub function: Value<'m>,
    pub contract: bool,
}

pub fn is_marked_in(unit: &Unit) -> bool {
    unit.imports().any(|name| name == MARKER)
}

/// The names of the marked functions of a module that was read lazily.
pub fn names(module: &Module) -> Vec<String> {
    let signature = Type::function(&[Type::pointer(); 3], Type::void());
    let mut entries = module.functions();
    entries.retain(|function| function.content_type() == signature);
    entries.iter().for_each(|&function| module.load_body(function));
    let marked: Vec<_> = module.calls_of(MARKER).into_iter().map(Value::function).collect();
    entries.into_iter().filter(|function| marked.contains(function)).map(Value::name).collect()
}

/// Has each entry do its work.
pub fn enable(module: &Module) {
    for marker in module.calls_of(MARKER) {
        marker.replace_uses_with(Value::int(Type::int(1), 1));
    }
}

/// Defines the hook that finds the entries, which is the only way to them from then on.
pub fn list(module: &Module, vectors: Vectors) -> Result<Vec<Entry<'_>>> {
    let mut entries = BTreeMap::new();
    for marker in module.calls_of(MARKER) {
        let function = marker.function();
        let constant = |index| {
            let complaint = || format!("`{}` does not describe its loop with constants", demangle(&function.name()));
            marker.operand(index).as_integer().with_context(complaint)
        };
        // Another codegen unit may have the same instance.
        entries.insert([constant(0)?, constant(1)?], Entry { function, contract: constant(2)? != 0 });
        function.set_linkage(Linkage::Internal);
        // For a profiler.
        function.set_name(&format!("omp::loop::{}.{}", vectors.name(), entries.len()));
        marker.erase();
    }

    let name = match vectors {
        Vectors::Avx2 => host!(find_avx2),
        Vectors::Avx512 => host!(find_avx512),
    };
    let find = module.function(name, Type::function(&[Type::int(64); 2], Type::pointer()));
    find.hide();
    let table: Vec<_> = entries.iter().map(|(&id, entry)| (id, entry.function)).collect();
    search(find, Block::new(find), &table);
    Ok(entries.into_values().collect())
}

/// Ends `block` with a binary search of `table` for the id that `find` is given.
fn search<'m>(find: Value<'m>, block: Block<'m>, table: &[([u64; 2], Value<'m>)]) {
    let (builder, none) = (Builder::at_end(block), Value::zero(Type::pointer()));
    let compare = |comparison, id: [u64; 2], half: usize| {
        builder.compare(comparison, find.parameters()[half], Value::int(Type::int(64), id[half]))
    };
    match *table {
        [] => builder.return_result_of(none),
        [(id, entry)] => {
            let [high, low] = [0, 1].map(|half| compare(Comparison::Equal, id, half));
            builder.return_result_of(builder.select(builder.combine(Computation::And, high, low), entry, none));
        }
        _ => {
            let (below, above) = table.split_at(table.len() / 2);
            let [high, low] = [0, 1].map(|half| compare(Comparison::Below, above[0].0, half));
            let (lower, upper) = (Block::new(find), Block::new(find));
            builder.branch(builder.select(compare(Comparison::Equal, above[0].0, 0), low, high), lower, upper);
            search(find, lower, below);
            search(find, upper, above);
        }
    }
}
