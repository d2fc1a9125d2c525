//! The body's loads and stores, for all lanes.

use std::collections::{BTreeSet, HashMap};

use super::analysis::{Analysis, Shape, has_one_index};
use super::checks::Pass;
use super::step::{self, Step};
use super::{Slot, Widener};
use crate::host::independence::is_access;
use crate::host::{Vectors, fields, prefetch};
use crate::llvm::provenance::origins_of;
use crate::llvm::{
    AddressSpace, Block, Builder, Comparison, Computation, Linkage, Opcode, Type, Value, reverse_post_order,
};

/// The offsets from a base are below this.
const SPAN: i64 = 4096;

/// An address but for a small offset: a pointer, indices with their sizes, and a number of spans.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Base<'m>(Value<'m>, Vec<(Value<'m>, u64)>, i64);

/// A block's scattered loads, in bundles of neighbouring fields that each lane loads at once.
///
/// The instructions that gather are not used. Most processors take longer over them than over a load for each lane.
pub struct Bundles<'m> {
    /// The base and the offset of each scattered load.
    places: HashMap<Value<'m>, (Base<'m>, i64)>,
    /// For each of them: its bundle, in the order of their addresses.
    members: HashMap<Value<'m>, Vec<Value<'m>>>,
    /// What a base is in each lane, once a bundle has used it.
    pointers: HashMap<Base<'m>, Vec<Value<'m>>>,
    loaded: Vec<Value<'m>>,
}

impl<'m> Bundles<'m> {
    pub fn of(analysis: &Analysis<'_, 'm>, block: Block<'m>) -> Self {
        let is_scattered = |&load: &Value<'m>| {
            analysis.step(load) == Step::Load
                && analysis.shape(load) != Shape::UNIFORM
                && analysis.shape(step::address(load)).stride() != Some(step::accessed_bytes(load))
        };
        let (mut places, mut members) = (HashMap::new(), HashMap::new());
        for between_stores in block.instructions().split(|&it| analysis.step(it) == Step::Store) {
            let mut loads: Vec<_> = between_stores.iter().copied().filter(is_scattered).collect();
            places.extend(loads.iter().map(|&load| (load, place(analysis, step::address(load)))));
            loads.sort_by_key(|load| places[load].1);
            while !loads.is_empty() {
                let mut bundle = vec![loads.remove(0)];
                let (ty, bytes, (base, start)) = (bundle[0].ty(), step::accessed_bytes(bundle[0]), &places[&bundle[0]]);
                let neighbour = |distance: i64| {
                    let place = (base.clone(), start.wrapping_add(distance * bytes));
                    loads.iter().copied().find(|load| load.ty() == ty && places[load] == place)
                };
                bundle.extend((1..(fields::BYTES / bytes).min(4)).map_while(neighbour));
                bundle.truncate(1 << bundle.len().ilog2());
                loads.retain(|load| !bundle.contains(load));
                members.extend(bundle.iter().map(|&load| (load, bundle.clone())));
            }
        }
        Self { places, members, pointers: HashMap::new(), loaded: Vec::new() }
    }

    /// The number of loads in the bundle of an access, which may be alone.
    pub fn len_with(&self, access: Value<'m>) -> usize {
        self.members.get(&access).map_or(1, Vec::len)
    }
}

impl<'m> Analysis<'_, 'm> {
    /// Whether a load is made once in an iteration, at an address that takes nothing of the iteration's own from memory.
    fn moves_steadily(&self, load: Value<'m>) -> bool {
        let is_own = |value: &Value<'m>| self.parallel.defines(*value) && self.shape(*value) != Shape::UNIFORM;
        let causes = reverse_post_order(step::address(load), |value| match is_own(&value) {
            true => value.operands().collect(),
            false => Vec::new(),
        });
        self.parallel.inner().all(|inner| !inner.defines(load))
            && !causes.iter().any(|cause| is_own(cause) && cause.is_plain_load())
    }
}

fn is_on_stack(address: Value) -> bool {
    origins_of(address).iter().any(|origin| origin.opcode() == Opcode::StackSlot)
}

fn place<'m>(analysis: &Analysis<'_, 'm>, mut pointer: Value<'m>) -> (Base<'m>, i64) {
    // Small offsets of either sign fall in one span.
    let (mut indices, mut offset) = (Vec::new(), SPAN / 2);
    while pointer.computation() == Some(Computation::Offset) && has_one_index(pointer) {
        let (index, size) = (pointer.operand(1), analysis.module.size_of(pointer.unit()));
        let addend = || Some(index).filter(|it| it.computation() == Some(Computation::Add))?.operand(1).as_signed();
        let (variable, constant) = match (index.as_signed(), addend()) {
            (Some(constant), _) => (None, constant),
            (None, Some(constant)) => (Some(index.operand(0)), constant),
            (None, None) => (Some(index), 0),
        };
        indices.extend(variable.map(|variable| (variable, size)));
        offset = offset.wrapping_add(constant.wrapping_mul(size as i64));
        pointer = pointer.operand(0);
    }
    (Base(pointer, indices, offset.div_euclid(SPAN)), offset.rem_euclid(SPAN))
}

impl<'m> Widener<'_, 'm> {
    pub(super) fn load(&mut self, load: Value<'m>, bundles: &mut Bundles<'m>) {
        let (address, ty) = (step::address(load), load.ty().times(self.lanes));
        if self.analysis.shape(address) == Shape::UNIFORM {
            let value = self.builder.load(load.ty(), self.first(address));
            value.set_alignment(load.alignment());
            let is_scalar = self.analysis.shape(load) == Shape::UNIFORM;
            return self
                .write(Slot::Result(load), if is_scalar { value } else { self.builder.splat(value, self.lanes) });
        }
        let in_a_row = |this: &mut Self, first: Value<'m>| {
            this.prefetch(load, first);
            let intrinsic = this.analysis.module.intrinsic("llvm.masked.load", &[ty, first.ty()]);
            this.write(Slot::Result(load), this.builder.call(intrinsic, &[first, this.mask, Value::poison(ty)]));
        };
        match bundles.places.contains_key(&load) {
            true => self.load_bundle(load, bundles),
            false => self.access(load, in_a_row, |this| {
                let pointers = this.lane_pointers(address, 0);
                this.load_by_lanes(&[load], &pointers, 0);
            }),
        }
    }

    pub(super) fn store(&mut self, store: Value<'m>) {
        let values = self.vector(store.operand(0));
        let masked = |this: &mut Self, name, to: Value<'m>| {
            this.builder.call(this.analysis.module.intrinsic(name, &[values.ty(), to.ty()]), &[values, to, this.mask]);
        };
        let whole = |this: &mut Self, first| this.builder.store(values, first).set_alignment(store.alignment());
        let in_a_row = |this: &mut Self, first| {
            let is_whole = this.is_whole();
            let cached = |this: &mut Self| match this.vectors {
                Vectors::Avx512 => {
                    if this.streams {
                        this.prefetch(store, first);
                    }
                    masked(this, "llvm.masked.store", first)
                }
                // Some of these processors take a dozen cycles over a masked store.
                Vectors::Avx2 => {
                    this.choose(is_whole, |this| whole(this, first), |this| masked(this, "llvm.masked.store", first))
                }
            };
            let Some(streams) =
                this.is_large.filter(|_| this.streams && this.mask == this.group && this.may_stream(store))
            else {
                return cached(this);
            };
            let is_aligned =
                this.builder.compare(Comparison::Equal, this.misalignment(first, store), Value::zero(Type::int(64)));
            this.choose(this.not(this.builder.combine(Computation::And, streams, is_aligned)), cached, |this| {
                let streamed = this.builder.store(values, first);
                streamed.set_alignment(this.alignment(store));
                streamed.make_non_temporal();
            });
        };
        self.access(store, in_a_row, |this| masked(this, "llvm.masked.scatter", this.vector(step::address(store))));
    }

    /// The alignment at which the lanes of an access in a row fill whole vectors.
    pub(super) fn alignment(&self, access: Value<'m>) -> u32 {
        (self.lanes * step::accessed_bytes(access) as u32).min(self.vectors.bits() / 8)
    }

    pub(super) fn misalignment(&self, address: Value<'m>, access: Value<'m>) -> Value<'m> {
        let address = self.builder.convert(Computation::PointerToInteger, address, Type::int(64));
        self.builder.combine(Computation::Remainder, address, Value::int(address.ty(), self.alignment(access).into()))
    }

    /// Whether a store fills whole vectors of an array that the loop does not read.
    pub(super) fn may_stream(&self, store: Value<'m>) -> bool {
        let array = origins_of(step::address(store));
        let mut loads = self.analysis.parallel.instructions().filter(|&it| self.analysis.step(it) == Step::Load);
        self.alignment(store) == self.vectors.bits() / 8
            && !is_on_stack(step::address(store))
            && !loads.any(|load| origins_of(step::address(load)).iter().any(|origin| array.contains(origin)))
    }

    /// Runs `in_a_row` with the first lane's address if those of the others follow it, and otherwise `scattered`.
    fn access(
        &mut self,
        access: Value<'m>,
        in_a_row: impl FnOnce(&mut Self, Value<'m>),
        scattered: impl FnOnce(&mut Self),
    ) {
        let (address, bytes) = (step::address(access), step::accessed_bytes(access));
        match self.analysis.shape(address) {
            Shape::Strided(stride) if stride == bytes => in_a_row(self, self.first(address)),
            Shape::Likely(stride) if stride == bytes => {
                let (first, holds) = self.guess(address);
                self.choose(holds, |this| in_a_row(this, first), scattered);
            }
            _ => scattered(self),
        }
    }

    /// The first of a bundle's loads makes them all.
    fn load_bundle(&mut self, load: Value<'m>, bundles: &mut Bundles<'m>) {
        let (members, (base, offset)) = (&bundles.members[&load], &bundles.places[&load]);
        if bundles.loaded.contains(&members[0]) {
            return;
        }
        bundles.loaded.push(members[0]);
        let (address, start) = (step::address(load), bundles.places[&members[0]].1);
        if let Shape::Strided(stride) = self.analysis.shape(address) {
            let at_constants = |this: &mut Self| {
                let of_lane =
                    |lane: u32| this.builder.offset(this.first(address), stride.wrapping_mul(lane.into()) as u64);
                this.load_by_lanes(members, &Vec::from_iter((0..this.lanes).map(of_lane)), start.wrapping_sub(*offset));
            };
            let by_pointers =
                |this: &mut Self| this.load_by_lanes(members, &this.lane_pointers(address, *offset), start);
            return self.choose(self.is_whole(), at_constants, by_pointers);
        }
        let pointers = bundles.pointers.entry(base.clone()).or_insert_with(|| {
            let pointers = self.lane_pointers(address, *offset);
            let offsets = bundles.places.values().filter(|(its_base, _)| its_base == base).map(|&(_, offset)| offset);
            self.prefetch_next_group(load, &pointers, offsets);
            pointers
        });
        self.load_by_lanes(members, pointers, start);
    }

    fn load_by_lanes(&mut self, members: &[Value<'m>], pointers: &[Value<'m>], offset: i64) {
        let elements: Vec<_> = pointers.iter().map(|&pointer| self.builder.offset(pointer, offset as u64)).collect();
        let fields = fields::load(&self.builder, members[0].ty(), members.len(), &elements);
        members.iter().zip(fields).for_each(|(&member, values)| self.write(Slot::Result(member), values));
    }

    /// The `address` of each lane, less its `offset` from its base. An idle lane gets a base that it may load from.
    fn lane_pointers(&self, address: Value<'m>, offset: i64) -> Vec<Value<'m>> {
        let builder = &self.builder;
        let idle = builder.splat(builder.offset(self.idle_memory(), offset as u64), self.lanes);
        let addresses = builder.select(self.mask, self.vector(address), idle);
        let base = |address| builder.offset(address, offset.wrapping_neg() as u64);
        // A rehearsal must leave nothing that the optimiser cannot drop.
        if self.lanes <= 8 || self.pass == Pass::Checks {
            return (0..self.lanes).map(|lane| base(self.lane(addresses, lane))).collect();
        }
        // So many go by way of memory, which leaves the vector units free. A load would wait for a store of more than four.
        let four_from = |first: u32| {
            let room = Builder::at_start(self.function).slot(Type::pointer().times(4));
            builder.store(builder.shuffle([addresses; 2], first..first + 4), room).make_volatile();
            (0..4).map(move |lane| {
                let address = builder.load(Type::pointer(), builder.offset(room, 8 * lane));
                address.make_volatile();
                base(address)
            })
        };
        (0..self.lanes).step_by(4).flat_map(four_from).collect()
    }

    fn idle_memory(&self) -> Value<'m> {
        const NAME: &str = "omp.idle";
        self.analysis.module.global(NAME).unwrap_or_else(|| {
            let ty = Type::bytes((SPAN + fields::BYTES) as u64);
            let memory = self.analysis.module.add_variable(NAME, ty, AddressSpace::Generic);
            memory.set_initializer(Some(Value::zero(ty)));
            memory.set_linkage(Linkage::Internal);
            memory
        })
    }

    /// Asks for what an access in a row will need a few groups later. That only costs time if it is in the cache.
    fn prefetch(&mut self, access: Value<'m>, first: Value<'m>) {
        let (address, module) = (step::address(access), self.analysis.module);
        let base = place(self.analysis, address).0;
        let mut accesses = access.block().instructions().into_iter().filter(|&it| is_access(it));
        let is_first = accesses.find(|&it| place(self.analysis, step::address(it)).0 == base) == Some(access);
        if !is_first || self.pass == Pass::Checks || self.vectors != Vectors::Avx512 || is_on_stack(address) {
            return;
        }
        let bytes = u64::from(self.lanes) * step::accessed_bytes(access) as u64;
        let ask = |this: &mut Self, ahead| prefetch::lines(module, &this.builder, first, ahead..ahead + bytes);
        match self.is_large {
            _ if self.is_short => ask(self, prefetch::AHEAD),
            Some(is_large) => self.choose(self.not(is_large), |_| {}, |this| ask(this, prefetch::FAR_AHEAD)),
            None => {}
        }
    }

    /// Asks for what the next group will load at these `offsets`, if its `pointers` have moved as far as this one's.
    ///
    /// A processor does that by itself for each instruction, but only for a few dozen.
    fn prefetch_next_group(&self, load: Value<'m>, pointers: &[Value<'m>], offsets: impl Iterator<Item = i64>) {
        let lines: BTreeSet<_> = offsets.map(|offset| offset as u64 / prefetch::LINE as u64).collect();
        if lines.len() < 2 || self.pass == Pass::Checks || !self.analysis.moves_steadily(load) {
            return;
        }
        let (start, builder, long) = (Builder::at_start(self.function), &self.builder, Type::int(64));
        let last = start.slot(long);
        start.store(Value::zero(long), last);
        let now = builder.convert(Computation::PointerToInteger, pointers[0], long);
        let step = builder.combine(Computation::Subtract, now, builder.load(long, last));
        builder.store(now, last);
        for lane in [0, pointers.len() - 1] {
            let next = builder.index(Type::int(8), pointers[lane], &[step]);
            for line in &lines {
                prefetch::line(self.analysis.module, builder, builder.offset(next, line * prefetch::LINE as u64));
            }
        }
    }

    fn is_whole(&self) -> Value<'m> {
        self.builder.compare(Comparison::Equal, self.bits(self.mask), Value::all_ones(Type::int(self.lanes)))
    }
}
