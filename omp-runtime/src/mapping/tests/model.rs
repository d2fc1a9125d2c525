//! The rules of OpenMP's text, for one array.

use std::ops::Range;

use crate::types::Clause;

pub const CELLS: usize = 24;

#[derive(Clone, Debug)]
pub struct Item {
    pub cells: Range<usize>,
    pub clause: Clause,
}

#[derive(Clone)]
pub struct Mapping {
    pub id: u32,
    pub cells: Range<usize>,
    count: usize,
}

/// One array, and its copy. A device cell is `None` until something writes it.
#[derive(Clone, Default)]
pub struct Model {
    pub host: [Option<u32>; CELLS],
    pub device: [Option<u32>; CELLS],
    pub mappings: Vec<Mapping>,
    pub made: u32,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// Each operation gives `None` for a directive that breaks the rules.
impl Model {
    fn touched(&self, item: &Item) -> Option<Option<Mapping>> {
        let mut touched = self.mappings.iter().filter(|mapping| !overlap(&mapping.cells, &item.cells).is_empty());
        let first = touched.next().cloned();
        (touched.next().is_none() && (first.is_some() || !item.clause.present)).then_some(first)
    }

    /// The mapping that holds each item, if it is present.
    pub fn holders(&self, items: &[Item]) -> Option<Vec<Option<u32>>> {
        let holder = |item| match self.touched(item)? {
            Some(mapping) => (overlap(&mapping.cells, &item.cells) == item.cells).then_some(Some(mapping.id)),
            None => Some(None),
        };
        items.iter().map(holder).collect()
    }

    pub fn enter(&mut self, items: &[Item]) -> Option<Vec<u32>> {
        let holders = self.holders(items)?;
        let mut absent: Vec<_> = items.iter().zip(&holders).filter(|it| it.1.is_none()).map(|it| it.0).collect();
        absent.sort_by_key(|item| item.cells.start);
        for item in absent {
            match self.mappings.last_mut().filter(|last| last.count == 0 && item.cells.start < last.cells.end) {
                Some(last) => last.cells.end = last.cells.end.max(item.cells.end),
                None => self.mappings.push(Mapping { id: self.made, cells: item.cells.clone(), count: 0 }),
            }
            self.made += 1;
        }
        let named = |mapping: &&mut Mapping| mapping.count == 0 || holders.contains(&Some(mapping.id));
        let counted = self.mappings.iter_mut().filter(named).map(|mapping| {
            mapping.count += 1;
            mapping.id
        });
        let counted = counted.collect();
        for (item, holder) in items.iter().zip(holders) {
            if item.clause.motion.to && (holder.is_none() || item.clause.always) {
                item.cells.clone().for_each(|cell| self.device[cell] = self.host[cell]);
            }
        }
        Some(counted)
    }

    pub fn exit(&mut self, lowered: &[u32], items: &[Item]) -> Option<()> {
        let holders = self.holders(items);
        for mapping in self.mappings.iter_mut().filter(|mapping| lowered.contains(&mapping.id)) {
            let mut named = items.iter().zip(holders.iter().flatten()).filter(|it| *it.1 == Some(mapping.id));
            mapping.count = if named.any(|it| it.0.clause.delete) { 0 } else { mapping.count - 1 };
        }
        for (item, holder) in items.iter().zip(holders.iter().flatten()).filter(|it| it.0.clause.motion.from) {
            if self.mappings.iter().any(|it| Some(it.id) == *holder && (it.count == 0 || item.clause.always)) {
                item.cells.clone().for_each(|cell| self.host[cell] = self.device[cell]);
            }
        }
        for gone in self.mappings.extract_if(.., |mapping| mapping.count == 0) {
            self.device[gone.cells].fill(None);
        }
        holders.map(drop)
    }

    pub fn exit_data(&mut self, items: &[Item]) -> Option<()> {
        let lowered: Vec<_> = self.holders(items)?.into_iter().flatten().collect();
        self.exit(&lowered, items)
    }

    pub fn update(&mut self, items: &[Item]) -> Option<()> {
        let touched: Vec<_> = items.iter().map(|item| self.touched(item)).collect::<Option<_>>()?;
        for (item, mapping) in items.iter().zip(touched) {
            for cell in mapping.map_or(0..0, |mapping| overlap(&mapping.cells, &item.cells)) {
                let value = if item.clause.motion.to { self.host[cell] } else { self.device[cell] };
                (self.host[cell], self.device[cell]) = (value, value);
            }
        }
        Some(())
    }

    /// A kernel that adds 1 to each cell of an item without a clause.
    pub fn increment(&mut self, item: &Item) -> Option<()> {
        let side =
            if self.holders(std::slice::from_ref(item))?[0].is_some() { &mut self.device } else { &mut self.host };
        side[item.cells.clone()].iter_mut().flatten().for_each(|value| *value = value.wrapping_add(1));
        Some(())
    }

    pub fn free(&mut self, cells: &Range<usize>) {
        self.mappings.retain(|mapping| !cells.contains(&mapping.cells.start));
        self.device[cells.clone()].fill(None);
    }
}
