//! Random directives, kernels, tasks, frees and `Resident`s, with failures injected, against the model.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{ptr, slice};

use fastrand::Rng;

use super::faulty::{is_injected, set_fuse};
use super::model::{CELLS, Item, Model};
use super::{SITE, free, in_many_orders, launch, on_threads, region, route};
use crate::base::error::{Error, Result, catch};
use crate::mapping::counts::{Claims, Lifespan};
use crate::mapping::{Environment, Resident};
use crate::task::{Route, Task, TaskGroup, Wait, pending};
use crate::types::{Clause, Leaf, Motion};

/// The array stands for two allocations.
const ALLOCATION: usize = CELLS / 2;

/// How many steps succeeded, were refused, and met an injected failure.
type Tally = [AtomicUsize; 3];

/// One thread's data, driven through the environment and the model alike.
struct Run {
    environment: &'static Environment,
    random: Rng,
    array: Box<[Cell<u32>; CELLS]>,
    model: Model,
    regions: Vec<(Claims, Vec<u32>, Vec<Item>)>,
    /// With the value that it must give.
    resident: Option<(Resident<Vec<u32>>, Vec<u32>)>,
}

/// What the runtime has done, and whether the model allows it.
type Outcomes = (Result<()>, Option<()>);

impl Run {
    fn new(environment: &'static Environment, seed: u64) -> Self {
        let model = Model { host: [Some(0); CELLS], ..Model::default() };
        Self {
            environment,
            random: Rng::with_seed(seed),
            array: Box::default(),
            model,
            regions: vec![],
            resident: None,
        }
    }

    fn items(&mut self, motions: &[Motion], may_delete: bool) -> Vec<Item> {
        let count = self.random.usize(1..4);
        let item = |_| {
            let random = &mut self.random;
            // Most items lie in a mapping or in half an allocation, so that most directives are right.
            let len = if random.u8(..8) == 0 { ALLOCATION } else { ALLOCATION / 2 };
            let start = len * random.usize(..CELLS / len);
            let known = random.choice(&self.model.mappings).filter(|_| random.bool());
            let around = known.map_or(start..start + len, |mapping| mapping.cells.clone());
            let start = random.usize(around.clone());
            let (motion, always, present) =
                (*random.choice(motions).unwrap(), random.u8(..4) == 0, random.u8(..8) == 0);
            let delete = may_delete && !motion.from && random.bool();
            Item {
                cells: start..random.usize(start..around.end) + 1,
                clause: Clause { name: "a", motion, always, present, delete },
            }
        };
        (0..count).map(item).collect()
    }

    fn run(&self, cells: &Range<usize>) -> *mut [u32] {
        ptr::slice_from_raw_parts_mut(
            self.array.as_ptr().cast::<u32>().cast_mut().wrapping_add(cells.start),
            cells.len(),
        )
    }

    fn leaves(&self, items: &[Item]) -> Vec<Leaf> {
        let leaf = |item: &Item| Leaf {
            bytes: 4 * item.cells.len(),
            ..Leaf::of(self.run(&item.cells).cast::<u32>(), item.clause)
        };
        let mut leaves: Vec<_> = items.iter().map(leaf).collect();
        leaves.sort_by_key(Leaf::order);
        leaves
    }

    fn on_device(&self, cell: usize) -> Option<*mut u32> {
        let host = self.array[cell].as_ptr().addr();
        self.environment.block_at(host).map(|block| ptr::with_exposed_provenance_mut(block.translate(host)))
    }

    fn step(&mut self, tally: &Tally) {
        let mut before = self.model.clone();
        set_fuse((self.random.u8(..5) == 0).then(|| self.random.u32(..3)));
        let kind = self.random.u8(..16);
        let (outcome, expected) = match kind {
            0 => self.enter(Lifespan::Structured),
            1..4 => self.enter(Lifespan::Dynamic),
            4 => self.end_region(),
            5..7 => self.exit_or_update(route(self.environment)),
            7..11 => self.task(&mut before),
            11..13 => self.kernel(),
            13 => self.free(),
            _ => (self.use_resident(), Some(())),
        };
        set_fuse(None);

        let injected = outcome.as_ref().is_err_and(|error| is_injected(error) || is_conflict(error));
        assert_eq!(outcome.is_ok() || injected, expected.is_some(), "step {kind}: {outcome:?}");
        tally[usize::from(outcome.is_err()) + usize::from(injected)].fetch_add(1, Relaxed);
        if injected && kind < 4 {
            self.model.mappings.clone_from(&before.mappings);
        }
        self.compare(injected.then_some(&before));
        self.scribble();
    }

    fn enter(&mut self, lifespan: Lifespan) -> Outcomes {
        let items = self.items(&[Motion::TO, Motion::TO, Motion::ALLOC, Motion::TOFROM, Motion::FROM], false);
        // SAFETY: the leaves lie in the array, which only this thread uses.
        let outcome = unsafe { self.environment.enter(&self.leaves(&items), lifespan, route(self.environment)) };
        let expected = self.model.enter(&items);
        if let (Lifespan::Structured, Ok(claims), Some(ids)) = (lifespan, &outcome, &expected) {
            self.regions.push((claims.clone(), ids.clone(), items));
        }
        (outcome.map(drop), expected.map(drop))
    }

    fn end_region(&mut self) -> Outcomes {
        let Some((claims, ids, mut items)) = self.regions.pop() else { return (Ok(()), Some(())) };
        items.retain(|item| item.clause.motion.from);
        items.iter_mut().for_each(|item| item.clause.present = false);
        // SAFETY: the leaves lie in the array, which only this thread uses.
        (
            unsafe { self.environment.exit(&claims, &self.leaves(&items), route(self.environment)) },
            self.model.exit(&ids, &items),
        )
    }

    fn exit_or_update(&mut self, route: Route<'_>) -> Outcomes {
        // SAFETY: the leaves lie in the array, which only this thread uses.
        unsafe {
            if self.random.bool() {
                let items = self.items(&[Motion::FROM, Motion::ALLOC], true);
                return (self.environment.exit_data(&self.leaves(&items), route), self.model.exit_data(&items));
            }
            let direction = if self.random.bool() { Motion::TO } else { Motion::FROM };
            let items = self.items(&[direction], false);
            (self.environment.update(&self.leaves(&items), route), self.model.update(&items))
        }
    }

    /// Until the wait the host writes a cell, which must stay and which the task must not change, or gets a new allocation, which must get nothing.
    fn task(&mut self, before: &mut Model) -> Outcomes {
        let cell = self.random.usize(..CELLS);
        if let Some(value) = self.model.device[cell].filter(|_| self.random.bool()) {
            self.array[cell].set(value);
            (self.model.host[cell], before.host[cell]) = (Some(value), Some(value));
        }
        let (group, device, mut expected) = (TaskGroup::open(), self.environment.device, None);
        let issue = |task: &Task| {
            task.start(device)?;
            let outcome;
            (outcome, expected) = self.exit_or_update(Route { device, site: SITE, task: Some(task), batch: None });
            outcome
        };
        Task::spawn(SITE, &[], issue).unwrap();
        let (is_reused, is_changed) = (self.random.u8(..4) == 0, self.model.host[cell] != before.host[cell]);
        let written = if is_reused { self.free_around(cell) } else { cell..cell + 1 };
        for cell in written {
            let value = if is_reused { self.array[cell].get() } else { !self.array[cell].get() };
            self.array[cell].set(value);
            (self.model.host[cell], before.host[cell]) = (Some(value), Some(value));
        }
        let all = self.leaves(&[Item { cells: 0..CELLS, clause: Clause::new("a", Motion::FROM) }]);
        // SAFETY: only this thread uses the array.
        unsafe { pending::land(&all, Wait::All) };
        match catch(|| drop(group)) {
            Err(error) if is_reused && error.to_string().contains("regrown or replaced") => (Ok(()), expected),
            Err(error) if is_conflict(&error) => {
                assert!(is_changed && !is_reused, "{error}");
                (Err(error), expected)
            }
            Ok(()) if is_changed && !is_reused => panic!("both have changed cell {cell}"),
            outcome => (outcome, expected),
        }
    }

    fn kernel(&mut self) -> Outcomes {
        let item = Item { clause: Clause::new("a", Motion::TOFROM), ..self.items(&[Motion::TOFROM], false).remove(0) };
        // SAFETY: the cells lie in the array, which only this thread uses.
        (unsafe { increment(self.environment, self.run(&item.cells)) }, self.model.increment(&item))
    }

    fn free(&mut self) -> Outcomes {
        let cell = self.random.usize(..CELLS);
        self.free_around(cell);
        (Ok(()), Some(()))
    }

    /// Frees the allocation of `cell`, whose address the next steps reuse.
    fn free_around(&mut self, cell: usize) -> Range<usize> {
        let cells = cell / ALLOCATION * ALLOCATION..(cell / ALLOCATION + 1) * ALLOCATION;
        let start = self.run(&cells).addr();
        free(self.environment, &(start..start + 4 * ALLOCATION));
        self.model.free(&cells);
        cells
    }

    /// Whatever fails, neither the value nor a kernel's result is lost.
    fn use_resident(&mut self) -> Result<()> {
        let Some((mut resident, mut expected)) = self.resident.take() else {
            let values = vec![self.random.u32(..); 3];
            return match Resident::in_environment(self.environment.device, Some(self.environment), values.clone()) {
                Ok(resident) => {
                    self.resident = Some((resident, values));
                    Ok(())
                }
                Err(failure) => Err((*failure).clone()).inspect_err(|_| assert_eq!(failure.into_inner(), values)),
            };
        };
        let outcome = match self.random.u8(..4) {
            0 => match resident.into_inner() {
                Ok(values) => {
                    assert_eq!(values, expected);
                    return Ok(());
                }
                Err(failure) => {
                    let error = (*failure).clone();
                    resident = failure.into_inner();
                    Err(error)
                }
            },
            1 => resident.host().map(|values| assert_eq!(*values, expected)),
            // SAFETY: the value is borrowed exclusively.
            _ => unsafe { increment(self.environment, resident.device_mut().as_mut_slice()) }
                .map(|()| expected.iter_mut().for_each(|value| *value = value.wrapping_add(1))),
        };
        self.resident = Some((resident, expected));
        outcome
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

    fn finish(self) {
        self.regions.iter().for_each(|(claims, ..)| self.environment.release(claims, Lifespan::Structured));
        let start = self.array.as_ptr().addr();
        free(self.environment, &(start..start + 4 * CELLS));
    }
}

fn is_conflict(error: &Error) -> bool {
    error.to_string().contains("both changed")
}

/// # Safety
///
/// The run is borrowed exclusively.
unsafe fn increment(environment: &'static Environment, run: *mut [u32]) -> Result<()> {
    // SAFETY: the kernel gets the run's only copy.
    unsafe {
        launch(&mut region(environment), [run], true, |[copy]| {
            slice::from_raw_parts_mut(copy.cast::<u32>(), copy.len())
                .iter_mut()
                .for_each(|it| *it = it.wrapping_add(1));
        })
    }
}

#[test]
fn the_threads_of_one_device_each_follow_their_model() {
    static TALLY: Tally = [const { AtomicUsize::new(0) }; _];
    static SEEDS: AtomicUsize = AtomicUsize::new(0);
    in_many_orders(12, |environment| {
        let first = SEEDS.fetch_add(3, Relaxed) as u64;
        on_threads(3, move |number| {
            let mut run = Run::new(environment, first + number);
            (0..100).for_each(|_| run.step(&TALLY));
            run.finish();
        });
    });
    assert!(TALLY.iter().all(|count| count.load(Relaxed) > 100), "{TALLY:?}");
}
