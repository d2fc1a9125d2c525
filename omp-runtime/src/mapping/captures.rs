//! The device storage of the variables that one launch uses.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use smallvec::SmallVec;

use super::block::{Block, InUse};
use super::copies::{self, Copies};
use super::environment::{Absent, Presence, require_absent_allowed};
use super::image::Image;
use super::list::Leaves;
use super::region::Region;
use super::table::{Blocks, Found, Lookup, Table};
use super::trace;
use super::walk::Walk;
use crate::base::error::Result;
use crate::base::requirement::Requirement;
use crate::device::Allocation;
use crate::device::Usage;
use crate::task::{Wait, pending};
use crate::types::{ALIGN, Element, Map, Motion, Repr};
use crate::types::{Clause, Leaf};

/// How a variable that a launch uses gets its device storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// A `map` clause of the construct has seen to it.
    Mapped,
    /// It is used where it is present, and else copied for this launch.
    Implicit,
    /// The same for a whole variable, except that a scalar is `Private`.
    Variable,
    /// An argument passed by value: `Private` if it is bitwise, while what it points to is `Implicit`.
    Value,
    /// It is copied for this launch, present or not, and never copied back.
    Private,
}

/// A variable that a launch uses.
#[derive(Clone, Copy)]
pub struct Item {
    pub clause: Clause,
    pub rule: Rule,
}

/// How much of a captured value the kernel's parameters carry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inline {
    Nothing,
    Value,
    /// The value is a reference, and its referent goes too.
    Referent,
}

/// The device's form of captured elements.
pub enum Captured {
    /// On the device, at this address for index 0; only these indices are there.
    At(usize, Range<usize>),
    /// To be copied from here into the parameters.
    Bytes(*const u8),
    /// A reference to the device's memory, for the parameters.
    Reference([MaybeUninit<*mut u8>; 2]),
}

/// A leaf's device address, and which of its bytes are there.
type Placed = (usize, Range<usize>);

/// The storage that one launch uses, from its first variable until it has ended.
pub struct Captures<'r> {
    pub(crate) region: &'r mut Region,
    // Images may point into storage, so they are dropped first.
    images: Vec<(Image, Item, bool)>,
    copied: Blocks,
    returning: Copies,
    held: SmallVec<[InUse; 8]>,
    private: Vec<Allocation>,
}

impl<'r> Captures<'r> {
    pub(crate) fn new(region: &'r mut Region) -> Self {
        let (images, private, held) = Default::default();
        Self { region, images, copied: Blocks::default(), returning: Copies::default(), held, private }
    }

    /// Gives the launch `run`. Unless `whole`, it is enough that one part is present.
    ///
    /// # Safety
    ///
    /// `run` is borrowed, exclusively if `writable`, until [`finish`](Self::finish).
    pub(crate) unsafe fn add<T: Map<M>, M>(
        &mut self,
        run: *mut [T],
        mut item: Item,
        access: Access,
    ) -> Result<Captured> {
        if item.rule == Rule::Value && !T::SHAPE.is_structured() {
            item.rule = Rule::Private;
        }
        let in_place = self.region.environment.is_none() || Requirement::shares_host_memory();
        // SAFETY: the caller's promise.
        let is_behind = in_place && pending::any() && unsafe { !catch_up::<T, M>(run, item, access.writable)? };
        if is_behind {
            item.rule = Rule::Private;
        } else if in_place && !(item.rule == Rule::Private && (access.writable || T::SHAPE.atomics)) {
            if T::SHAPE.atomics && self.region.device.gpu().is_some() {
                // SAFETY: the caller's promise.
                unsafe { self.expose_atomics::<T, M>(run, item, access.writable) }?;
            }
            return Ok(match access.inline {
                Inline::Nothing => Captured::At(run.cast::<T>().expose_provenance(), 0..run.len()),
                Inline::Value => Captured::Bytes(run.cast()),
                // SAFETY: the value is a thin reference.
                Inline::Referent => Captured::Bytes(unsafe { run.cast::<*const u8>().read() }),
            });
        }
        if let Some(referent) = T::REFERENT.filter(|_| access.inline == Inline::Value) {
            let mut words = [MaybeUninit::<*mut u8>::uninit(); 2];
            // SAFETY: the caller's promise; the value is a reference, of one or two words.
            unsafe {
                let (elements, bytes) = (referent.extent)(run.cast());
                let leaf = leaf(elements, bytes, referent.element, item, access.writable && referent.exclusive);
                let access = Access { whole: true, ..access };
                let address = if bytes == 0 { leaf.element.align } else { self.place_one(&leaf, item.rule, access)?.0 };
                (referent.redirect)(run.cast(), words.as_mut_ptr().cast(), address);
            }
            return Ok(Captured::Reference(words));
        }
        let nothing = Captured::At(align_of::<T>(), 0..run.len());
        if run.len() * size_of::<T>() == 0 {
            return Ok(nothing);
        } else if !T::SHAPE.is_structured() {
            const { assert!(align_of::<T>() <= ALIGN, "a type aligned to more than 256 bytes cannot be mapped") };
            let leaf = leaf(run.cast(), run.len() * size_of::<T>(), T::ELEMENT, item, access.writable);
            // SAFETY: the caller's promise.
            let (address, present) = unsafe { self.place_one(&leaf, item.rule, access) }?;
            return Ok(Captured::At(address, whole_elements::<T>(present)));
        }
        let (leaves, mut image) = loop {
            let (mut leaves, mut image) = (Leaves::new(), Image::default());
            let mut walk = Walk::new(&mut leaves, Some(&mut image), item.clause, access.writable);
            // SAFETY: the caller's promise.
            unsafe { walk.elements::<T, M>(run) };
            walk.finish()?;
            // Atomic fields that were read before the region's turn may be stale by then.
            let copies_atomics = T::SHAPE.atomics && item.rule != Rule::Private && image.returns_atomics();
            if !(copies_atomics && self.region.take_turn()) {
                break (leaves, image);
            }
        };
        // SAFETY: the caller's promise.
        let places = unsafe { self.place(&leaves, item.rule, Access { whole: true, ..access }) }?;
        let addresses: SmallVec<[usize; 8]> = places.iter().map(|(address, _)| *address).collect();
        let inline = access.inline as usize;
        image.translate_functions(self.region.environment)?;
        // SAFETY: the value was just visited, and these are its leaves.
        unsafe { image.send(self.region.route(), &addresses, inline, access.writable) }?;
        let captured = match inline.checked_sub(1) {
            Some(node) => Captured::Bytes(image.node_bytes(node)),
            None => Captured::At(image.node_address(0), 0..run.len()),
        };
        self.images.push((image, item, access.writable || T::SHAPE.atomics));
        Ok(captured)
    }

    /// Tells the launch of the atomics that it reaches in place through `run`.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add).
    unsafe fn expose_atomics<T: Map<M>, M>(&self, run: *mut [T], item: Item, is_exclusive: bool) -> Result<()> {
        if !is_exclusive {
            self.region.expose(run.addr());
        }
        if T::SHAPE.is_structured() {
            let mut leaves = Leaves::new();
            let mut walk = Walk::new(&mut leaves, None, item.clause, false);
            // SAFETY: the caller's promise.
            unsafe { walk.elements::<T, M>(run) };
            walk.finish()?;
            leaves.iter().filter(|leaf| leaf.is_atomic()).for_each(|leaf| self.region.expose(leaf.host.addr()));
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`add`](Self::add).
    unsafe fn place(&mut self, leaves: &[Leaf], rule: Rule, access: Access) -> Result<SmallVec<[Placed; 8]>> {
        if rule == Rule::Private {
            // SAFETY: the caller's promise.
            return leaves.iter().map(|leaf| unsafe { self.copy_privately(leaf) }).collect();
        }
        let environment = self.region.environment.expect("only private items are copied on the host");
        let mut blocks: SmallVec<[Option<Block>; 8]> = SmallVec::with_capacity(leaves.len());
        let mut absent = Absent::new();
        let state = environment.lock();
        for leaf in leaves {
            let block = self.find(leaf, rule, access, &state.table)?;
            if block.is_none() {
                // The mapper has left this field out, so it holds its default: no elements.
                if rule == Rule::Mapped && !access.whole && !access.in_struct {
                    return Ok(SmallVec::from_elem((leaf.element.align, 0..0), 1));
                }
                absent.push(require_absent_allowed(leaf)?);
            }
            blocks.push(block.cloned());
        }
        drop(state);

        if absent.iter().any(|leaf| leaf.is_atomic()) {
            self.region.take_turn();
        }
        let (mut new, mut copies) = Default::default();
        environment.allocate(&mut absent, self.region.site, &mut new, &mut copies)?;
        // SAFETY: the caller's promise; nothing else has these blocks.
        unsafe { copies.fill(self.region.route()) }?;
        let mut places = SmallVec::with_capacity(leaves.len());
        for (leaf, block) in leaves.iter().zip(&blocks) {
            let block = match block {
                Some(block) => block,
                None => {
                    let block = &new.holding(leaf)?.expect("it was just allocated").block;
                    if leaf.clause.motion.from {
                        self.returning.push(leaf, block);
                    }
                    block
                }
            };
            places.push(self.take_up(leaf, block, access)?);
        }
        self.copied.add(new.into_blocks(), ());
        Ok(places)
    }

    /// [`place`](Self::place) for one leaf, which is quicker if that is present.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add).
    unsafe fn place_one(&mut self, leaf: &Leaf, rule: Rule, access: Access) -> Result<Placed> {
        if let Some(environment) = self.region.environment.filter(|_| rule != Rule::Private) {
            let block = self.find(leaf, rule, access, &environment.lock().table)?.cloned();
            if let Some(block) = block {
                return self.take_up(leaf, &block, access);
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.place(slice::from_ref(leaf), rule, access) }.map(|mut places| places.remove(0))
    }

    /// The block for `leaf`: the construct's, this launch's, or the device's.
    fn find<'a>(
        &'a self,
        leaf: &Leaf,
        rule: Rule,
        access: Access,
        table: &'a Table<Presence>,
    ) -> Result<Option<&'a Block>> {
        let here = match self.region.blocks.find(&leaf.range()) {
            Found::Within(entry) => Some(&entry.block),
            Found::Partly(entry) if rule == Rule::Mapped && !access.whole => Some(&entry.block),
            _ => None,
        };
        Ok(match (here, self.copied.find(&leaf.range())) {
            (Some(block), _) => Some(block.admit(leaf).map(|()| block)?),
            (None, Found::Within(entry)) => Some(entry.block.admit(leaf).map(|()| &entry.block)?),
            (None, _) => {
                let entry = if access.whole { table.holding(leaf)? } else { table.touching(leaf)? };
                entry.map(|entry| &entry.block).inspect(|block| trace::present(leaf, block))
            }
        })
    }

    /// Keeps `block` for the kernel.
    fn take_up(&mut self, leaf: &Leaf, block: &Block, access: Access) -> Result<Placed> {
        if !self.held.last().is_some_and(|last| Arc::ptr_eq(InUse::rwlock(last), &block.storage)) {
            self.held.push(block.hold()?);
        }
        trace::argument(leaf, block);
        block.watch.iter().for_each(|watch| watch.kernel_use(leaf, self.region.site));
        if access.writable {
            self.region.mark_written(block);
        }
        let start = leaf.host.addr();
        let present = block.host.start.saturating_sub(start)..leaf.bytes.min(block.host.end - start);
        let usage = if access.writable || leaf.is_atomic() { Usage::Write } else { Usage::Read };
        self.region
            .route()
            .claim(block.translate(start + present.start)..block.translate(start + present.end), usage)?;
        Ok((block.translate(start), present))
    }

    /// # Safety
    ///
    /// The leaf is borrowed.
    unsafe fn copy_privately(&mut self, leaf: &Leaf) -> Result<Placed> {
        let device = self.region.device;
        let allocation = Allocation::new(device, leaf.bytes)?;
        let address = allocation.address;
        self.private.push(allocation);
        // SAFETY: the caller's promise, and the allocation has the leaf's size.
        unsafe { copies::upload_leaf(self.region.route(), leaf, address) }?;
        Ok((address, 0..leaf.bytes))
    }

    /// Copies back what the kernel, which has ended well or is deferred, could change.
    ///
    /// # Safety
    ///
    /// All that was added is still borrowed.
    pub(crate) unsafe fn finish(&mut self) -> Result<()> {
        self.images.retain(|&(_, item, changeable)| changeable && item.rule != Rule::Private);
        let route = self.region.route();
        if let Some((task, stream)) = route.task.zip(route.gpu_stream()) {
            // Plain fields have no identity by which a wait could find them.
            if self.images.iter().any(|(image, ..)| image.has_returns()) {
                route.stop_deferring()?;
            } else {
                for (image, Item { clause, .. }, _) in self.images.drain(..) {
                    let check = image.fetch_later(&*stream)?;
                    task.check_later(move || check().map_err(|error| error.about(clause.name)));
                }
            }
        }
        for (image, item, _) in &mut self.images {
            image.fetch().map_err(|error| error.about(item.clause.name))?;
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.returning.download(self.region.route())?;
            self.images.drain(..).for_each(|(mut image, ..)| image.deliver());
        }
        self.held.clear();
        Ok(())
    }
}

/// Before a kernel uses `run` in place, writes to it what tasks have copied back. False if that
/// is needed but not allowed.
///
/// # Safety
///
/// `run` is borrowed, exclusively if `writable`.
#[cold]
unsafe fn catch_up<T: Map<M>, M>(run: *mut [T], item: Item, writable: bool) -> Result<bool> {
    let (mut leaves, mut image) = (Leaves::new(), Image::default());
    let mut walk = Walk::new(&mut leaves, Some(&mut image), Clause::new(item.clause.name, Motion::TOFROM), writable);
    // SAFETY: the caller's promise. The walk sees to the plain fields that it may write.
    unsafe {
        walk.elements::<T, M>(run);
        walk.finish()?;
        pending::land(leaves.iter().filter(|leaf| leaf.clause.motion.from), Wait::All);
    }
    Ok(writable || T::SHAPE.atomics || !(image.is_overlaid || leaves.iter().any(pending::overlap)))
}

fn leaf(host: *mut u8, bytes: usize, element: &'static Element, item: Item, writable: bool) -> Leaf {
    let mut clause = item.clause;
    clause.motion.from &= writable || matches!(element.repr, Repr::Atomic(_));
    Leaf { host, bytes, element, clause }
}

/// The indices of the elements that lie wholly in `bytes`.
fn whole_elements<T>(bytes: Range<usize>) -> Range<usize> {
    let start = bytes.start.div_ceil(size_of::<T>());
    start..start.max(bytes.end / size_of::<T>())
}

/// How a kernel uses a captured value.
#[derive(Clone, Copy)]
pub struct Access {
    pub writable: bool,
    /// Whether it has the user's own type there, which cannot tell of a missing part.
    pub whole: bool,
    /// Whether the elements lie in a struct, and so travel with each launch.
    pub in_struct: bool,
    pub inline: Inline,
}
