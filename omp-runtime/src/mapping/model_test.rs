//! Random directives, with failures injected, against a model that follows OpenMP's text.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{ptr, thread};

use fastrand::Rng;

use super::environment::{Claims, Environment};
use super::route::Route;
use crate::base::error::{Error, ErrorKind, Result, Site};
use crate::device::{Device, HostMemory, Stream, Transfer};
use crate::types::{Clause, Leaf, Motion, Static};

const SITE: &Site = &Site { directive: "model", file: file!(), line: line!() };
const MEMORY: HostMemory = HostMemory { name: "faulty", number: 0 };
const CELLS: usize = 24;

thread_local! {
    /// How many more of this thread's calls succeed before one fails.
    static FUSE: Cell<Option<u32>> = const { Cell::new(None) };
}

#[derive(Default)]
struct Faulty {
    allocations: AtomicUsize,
}

fn burn(kind: ErrorKind) -> Result<()> {
    let left = FUSE.get();
    FUSE.set(left.and_then(|left| left.checked_sub(1)));
    if left == Some(0) { Err(Error::new(kind, "injected")) } else { Ok(()) }
}

impl Device for Faulty {
    fn name(&self) -> &str {
        MEMORY.name
    }

    fn number(&self) -> i32 {
        0
    }

    fn stream(&'static self) -> Result<std::rc::Rc<dyn Stream>> {
        unimplemented!()
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        burn(ErrorKind::OutOfMemory)?;
        self.allocations.fetch_add(1, Ordering::Relaxed);
        MEMORY.allocate(bytes)
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        self.allocations.fetch_sub(1, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { MEMORY.free(address, bytes) }
    }

    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the caller's promise.
        transfers.chunks(1).try_for_each(|one| burn(ErrorKind::Driver).and_then(|()| unsafe { MEMORY.upload(one) }))
    }

    unsafe fn download(&self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the caller's promise.
        transfers.chunks(1).try_for_each(|one| burn(ErrorKind::Driver).and_then(|()| unsafe { MEMORY.download(one) }))
    }

    fn static_address(&self, item: &'static Static) -> Result<usize> {
        MEMORY.static_address(item)
    }

    fn reaches_host_memory(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug)]
struct Item {
    cells: Range<usize>,
    clause: Clause,
}

#[derive(Clone)]
struct Mapping {
    id: u32,
    cells: Range<usize>,
    count: usize,
}

/// One array, and its copy. A device cell is `None` until something writes it.
#[derive(Clone, Default)]
struct Model {
    host: [Option<u32>; CELLS],
    device: [Option<u32>; CELLS],
    mappings: Vec<Mapping>,
    made: u32,
}

fn route(environment: &Environment) -> Route<'static> {
    Route::direct(environment.device, SITE)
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
    fn holders(&self, items: &[Item]) -> Option<Vec<Option<u32>>> {
        let holder = |item| match self.touched(item)? {
            Some(mapping) => (overlap(&mapping.cells, &item.cells) == item.cells).then_some(Some(mapping.id)),
            None => Some(None),
        };
        items.iter().map(holder).collect()
    }

    fn enter(&mut self, items: &[Item]) -> Option<Vec<u32>> {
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

    fn exit(&mut self, lowered: &[u32], items: &[Item]) -> Option<()> {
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

    fn exit_data(&mut self, items: &[Item]) -> Option<()> {
        let lowered: Vec<_> = self.holders(items)?.into_iter().flatten().collect();
        self.exit(&lowered, items)
    }

    fn update(&mut self, items: &[Item]) -> Option<()> {
        let touched: Vec<_> = items.iter().map(|item| self.touched(item)).collect::<Option<_>>()?;
        for (item, mapping) in items.iter().zip(touched) {
            for cell in mapping.map_or(0..0, |mapping| overlap(&mapping.cells, &item.cells)) {
                let value = if item.clause.motion.to { self.host[cell] } else { self.device[cell] };
                (self.host[cell], self.device[cell]) = (value, value);
            }
        }
        Some(())
    }
}

/// One thread's array, driven through the environment and the model alike.
struct Run<'a> {
    environment: &'a Environment,
    random: Rng,
    array: Box<[Cell<u32>; CELLS]>,
    model: Model,
    regions: Vec<(Claims, Vec<u32>, Vec<Item>)>,
    /// How many directives succeeded, were refused, and met an injected failure.
    tally: [usize; 3],
}

impl<'a> Run<'a> {
    fn new(environment: &'a Environment, seed: u64) -> Self {
        let model = Model { host: [Some(0); CELLS], ..Model::default() };
        Self { environment, random: Rng::with_seed(seed), array: Box::default(), model, regions: vec![], tally: [0; 3] }
    }

    fn items(&mut self, motions: &[Motion], may_delete: bool) -> Vec<Item> {
        let item = |_| {
            let random = &mut self.random;
            // Most items lie in a mapping or in a quarter of the array, so that most directives are right.
            let start = CELLS / 4 * random.usize(..4);
            let known = random.choice(&self.model.mappings).filter(|_| random.bool());
            let around = if random.u8(..8) == 0 { 0..CELLS } else { start..start + CELLS / 4 };
            let around = known.map_or(around, |mapping| mapping.cells.clone());
            let start = random.usize(around.clone());
            let (motion, always, present) =
                (*random.choice(motions).unwrap(), random.u8(..4) == 0, random.u8(..8) == 0);
            let delete = may_delete && !motion.from && random.bool();
            Item {
                cells: start..random.usize(start..around.end) + 1,
                clause: Clause { name: "a", motion, always, present, delete },
            }
        };
        (0..1 + self.tally[0] % 3).map(item).collect()
    }

    fn leaves(&self, items: &[Item]) -> Vec<Leaf> {
        let first = self.array.as_ptr().cast::<u32>();
        let leaf = |item: &Item| Leaf {
            bytes: 4 * item.cells.len(),
            ..Leaf::of(first.wrapping_add(item.cells.start), item.clause)
        };
        items.iter().map(leaf).collect()
    }

    fn on_device(&self, cell: usize) -> Option<*mut u32> {
        let host = self.array[cell].as_ptr().addr();
        self.environment.block_at(host).map(|block| ptr::with_exposed_provenance_mut(block.translate(host)))
    }

    fn step(&mut self) {
        let (before, environment) = (self.model.clone(), self.environment);
        FUSE.set((self.random.u8(..5) == 0).then(|| self.random.u32(..3)));
        let (kind, mut entering) = (self.random.u8(..10), false);
        // SAFETY: the leaves lie in the array, which only this thread uses.
        let (outcome, expected) = unsafe {
            match kind {
                0..3 => {
                    let items =
                        self.items(&[Motion::TO, Motion::TO, Motion::ALLOC, Motion::TOFROM, Motion::FROM], false);
                    let (outcome, expected) =
                        (environment.enter(&self.leaves(&items), route(environment)), self.model.enter(&items));
                    if let (0, Ok(claims), Some(ids)) = (kind, &outcome, &expected) {
                        self.regions.push((claims.clone(), ids.clone(), items));
                    }
                    entering = true;
                    (outcome.map(drop), expected.map(drop))
                }
                3 if let Some((claims, ids, mut items)) = self.regions.pop() => {
                    items.retain(|item| item.clause.motion.from);
                    items.iter_mut().for_each(|item| item.clause.present = false);
                    let outcome = environment.exit(&claims, &self.leaves(&items), route(environment));
                    let (untouched, expected) = (self.model.clone(), self.model.exit(&ids, &items));
                    // A region's end looks only at the mappings that it copies from.
                    if expected.is_none()
                        && outcome.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::Mapping)
                    {
                        items.retain(|item| untouched.holders(std::slice::from_ref(item)).is_some());
                        self.model = untouched;
                        (outcome, self.model.exit(&ids, &items))
                    } else {
                        (outcome, expected)
                    }
                }
                3..7 => {
                    let items = self.items(&[Motion::FROM, Motion::ALLOC], true);
                    (environment.exit_data(&self.leaves(&items), route(environment)), self.model.exit_data(&items))
                }
                _ => {
                    let direction = if self.random.bool() { Motion::TO } else { Motion::FROM };
                    let items = self.items(&[direction], false);
                    (environment.update(&self.leaves(&items), route(environment)), self.model.update(&items))
                }
            }
        };
        FUSE.set(None);
        let injected = outcome.as_ref().is_err_and(|error| error.to_string().ends_with("injected"));
        assert_eq!(outcome.is_ok() || injected, expected.is_some(), "{outcome:?}");
        self.tally[usize::from(outcome.is_err()) + usize::from(injected)] += 1;
        if injected && entering {
            self.model.mappings.clone_from(&before.mappings);
        }
        self.compare(injected.then_some(&before));
        self.scribble();
    }

    /// A directive that failed has made each of its copies, or not.
    fn compare(&mut self, failed_from: Option<&Model>) {
        for cell in 0..CELLS {
            // SAFETY: only this thread uses the cell's copy.
            let device = self.on_device(cell).map(|copy| unsafe { copy.read() });
            let (host, model) = (self.array[cell].get(), &self.model);
            assert_eq!(device.is_some(), model.mappings.iter().any(|mapping| mapping.cells.contains(&cell)));
            let states = || [model].into_iter().chain(failed_from);
            assert!(states().any(|state| state.host[cell].is_none_or(|value| value == host)), "host cell {cell}");
            let is_right = |state: &Model| state.device[cell].zip(device).is_none_or(|(a, b)| a == b);
            assert!(states().any(is_right), "device cell {cell}");
            (self.model.host[cell], self.model.device[cell]) = (Some(host), device);
        }
    }

    /// Makes every cell differ between the sides, so that each copy shows.
    fn scribble(&mut self) {
        for cell in 0..CELLS {
            self.array[cell].set(*self.model.host[cell].insert(self.random.u32(..)));
            if let Some(copy) = self.on_device(cell) {
                // SAFETY: only this thread uses the cell's copy.
                unsafe { copy.write(*self.model.device[cell].insert(self.random.u32(..))) };
            }
        }
    }

    fn finish(self) -> [usize; 3] {
        let clause = Clause { delete: true, ..Clause::new("a", Motion::ALLOC) };
        let all: Vec<_> = self.model.mappings.iter().map(|it| Item { cells: it.cells.clone(), clause }).collect();
        // SAFETY: the leaves lie in the array.
        unsafe { self.environment.exit_data(&self.leaves(&all), route(self.environment)) }.unwrap();
        self.tally
    }
}

/// Runs `test`, which gives its tallies, and checks that it tried every outcome and left nothing.
fn with_environment(test: impl FnOnce(&Environment) -> Vec<[usize; 3]>) {
    let device: &Faulty = Box::leak(Box::default());
    let environment = Environment::new(device, false);
    let tallies = test(&environment);
    assert!((0..3).all(|outcome| tallies.iter().map(|tally| tally[outcome]).sum::<usize>() > 100), "{tallies:?}");
    assert_eq!((environment.lock().table.entries().count(), device.allocations.load(Ordering::Relaxed)), (0, 0));
}

#[test]
fn random_directives_follow_the_model() {
    with_environment(|environment| {
        let run = |seed| {
            let mut run = Run::new(environment, seed);
            (0..150).for_each(|_| run.step());
            run.finish()
        };
        (0..100).map(run).collect()
    });
}

/// Each thread has an array of its own, and all map and unmap one more.
#[test]
fn eight_threads_follow_their_models() {
    static SHARED: [u32; 64] = [7; 64];
    let visit_shared = |environment: &Environment, fuse| {
        let leaf = [Leaf::of(&raw const SHARED, Clause::new("shared", Motion::TO))];
        FUSE.set(fuse);
        // SAFETY: the static is only read.
        let Ok(claims) = (unsafe { environment.enter(&leaf, route(environment)) }) else { return };
        let block = environment.block_at(SHARED.as_ptr().addr()).expect("this thread has a claim");
        // This fails if the thread that made the block could not fill it.
        if let Ok(_held) = block.hold() {
            // SAFETY: the block is held, and has the array's size.
            assert_eq!(unsafe { ptr::with_exposed_provenance::<[u32; 64]>(block.device).read() }, SHARED);
        }
        thread::yield_now();
        environment.release(&claims);
    };
    with_environment(|environment| {
        let run = |seed| {
            let mut run = Run::new(environment, seed);
            for round in 0..1000 {
                run.step();
                visit_shared(environment, Some(round % 8));
            }
            run.finish()
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (0..8).map(|seed| scope.spawn(move || run(seed))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    });
}
