//! The device storage of the variables that one launch uses.

use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use smallvec::SmallVec;

use super::acquire::Keeper;
use super::any_run::AnyRun;
use super::atomics::AtomicChanges;
use super::block::Block;
use super::construct_blocks::{ConstructBlocks, Origin};
use super::copies::Copies;
use super::counts::CountedAtomics;
use super::image::Image;
use super::list::Leaves;
use super::lookup::{Entry, Extent, Found, Lookup};
use super::overlap::Sweeps;
use super::packing::Packing;
use super::region::Region;
use super::storage::Storage;
use super::trace;
use super::walk::Walk;
use crate::base::drop_here;
use crate::base::error::Result;
use crate::base::requirement::Requirement;
use crate::device::Usage;
use crate::task::{Wait, pending};
use crate::types::{Clause, Element, Leaf, Motion, Repr};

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
    images: ManuallyDrop<Vec<(Image, Item, bool)>>,
    /// The blocks that were made for this launch.
    copied: ManuallyDrop<ConstructBlocks>,
    pub(super) returning: ManuallyDrop<Copies>,
    atomics: ManuallyDrop<CountedAtomics>,
    pub(super) uses: ManuallyDrop<SmallVec<[Use; 8]>>,
    pub(super) sweeps: ManuallyDrop<Sweeps>,
}

// Images may point into storage, so they are dropped first.
drop_here!(Captures<'_>: images, copied, returning, atomics, uses, sweeps);

/// Device memory that the kernel gets.
pub(super) struct Use {
    storage: Arc<Storage>,
    pub name: &'static str,
    pub range: Range<usize>,
    /// If it is a row that the kernel only indexes.
    pub element_size: Option<usize>,
    usage: Usage,
}

impl<'r> Captures<'r> {
    #[inline]
    pub(crate) fn new(region: &'r mut Region) -> Self {
        Self {
            region,
            images: Default::default(),
            copied: Default::default(),
            returning: Default::default(),
            atomics: Default::default(),
            uses: Default::default(),
            sweeps: Default::default(),
        }
    }

    pub(super) fn has_images(&self) -> bool {
        !self.images.is_empty()
    }

    /// Gives the launch `run`. Unless `whole`, it is enough that one part is present.
    ///
    /// # Safety
    ///
    /// `run` is borrowed, exclusively if `writable`, until [`finish`](Self::finish).
    pub(crate) unsafe fn add(&mut self, run: AnyRun, mut item: Item, access: Access) -> Result<Captured> {
        let (AnyRun { first, len, .. }, shape) = (run, run.ty.shape);
        if item.rule == Rule::Value && !shape.is_structured() {
            item.rule = Rule::Private;
        }
        let in_place = self.region.environment.is_none() || Requirement::shares_host_memory();
        // SAFETY: `run` is borrowed, exclusively if it is writable.
        let is_behind = in_place && pending::any() && unsafe { !catch_up(run, item, access.writable)? };
        if is_behind {
            item.rule = Rule::Private;
        } else if in_place && !(item.rule == Rule::Private && (access.writable || shape.atomics)) {
            if shape.atomics && self.region.device.gpu().is_some() {
                // SAFETY: `run` is borrowed, exclusively if it is writable.
                unsafe { self.expose_atomics(run, item, access.writable) }?;
            }
            return Ok(match access.inline {
                Inline::Nothing => Captured::At(first.expose_provenance(), 0..len),
                Inline::Value => Captured::Bytes(first),
                // SAFETY: the value is a thin reference.
                Inline::Referent => Captured::Bytes(unsafe { first.cast::<*const u8>().read() }),
            });
        }
        if let Some(referent) = run.ty.referent.as_ref().filter(|_| access.inline == Inline::Value) {
            let mut words = [MaybeUninit::<*mut u8>::uninit(); 2];
            // SAFETY: the caller's promise; the value is a reference, of one or two words.
            unsafe {
                let (elements, bytes) = (referent.extent)(first);
                let leaf = leaf(elements, bytes, referent.element, item, access.writable && referent.exclusive);
                let access = Access { whole: true, ..access };
                let address = if bytes == 0 { leaf.element.align } else { self.place_one(&leaf, item.rule, access)?.0 };
                (referent.redirect)(first, words.as_mut_ptr().cast(), address);
            }
            return Ok(Captured::Reference(words));
        }
        let (size, align) = (run.ty.layout.size(), run.ty.layout.align());
        if len * size == 0 {
            return Ok(Captured::At(align, 0..len));
        } else if !shape.is_structured() {
            let leaf = leaf(first, len * size, run.ty.element, item, access.writable);
            let known = self.uses.len();
            // SAFETY: the leaf is `run`.
            let (address, present) = unsafe { self.place_one(&leaf, item.rule, access) }?;
            self.uses[known..].iter_mut().for_each(|row| row.element_size = (!access.whole).then_some(size));
            let indices = if present.len() == leaf.bytes { 0..len } else { whole_elements(present, size) };
            return Ok(Captured::At(address, indices));
        }
        // SAFETY: the contract is the same.
        unsafe { self.add_image(run, item, access, in_place) }
    }

    /// # Safety
    ///
    /// As for [`add`](Self::add).
    #[inline(never)]
    unsafe fn add_image(&mut self, run: AnyRun, item: Item, access: Access, in_place: bool) -> Result<Captured> {
        let has_atomics = run.ty.shape.atomics;
        let (leaves, mut image) = loop {
            let (mut leaves, mut image) = (Leaves::new(), Image::default());
            image.is_for_own_memory = !in_place;
            // SAFETY: `run` may be read.
            unsafe { run.show_to(Walk::new(&mut leaves, Some(&mut image), item.clause, access.writable)) }?;
            // Atomic fields that were read before the region's turn may be stale by then.
            let copies_atomics = has_atomics && item.rule != Rule::Private && image.returns_atomics();
            if !(copies_atomics && self.region.atomics_turn.take()) {
                break (leaves, image);
            }
        };
        let mut addresses = SmallVec::<[usize; 8]>::with_capacity(leaves.len());
        // SAFETY: the leaves lie in `run`, or behind its pointers.
        unsafe {
            self.place(&leaves, item.rule, Access { whole: true, ..access }, |(address, _)| addresses.push(address))
        }?;
        let inline = access.inline as usize;
        image.translate_functions(self.region.environment)?;
        // SAFETY: the value was just visited, and these are its leaves.
        unsafe { image.send(self.region.route(), &addresses, inline, access.writable) }?;
        let captured = match inline.checked_sub(1) {
            Some(node) => Captured::Bytes(image.node_bytes(node)),
            None => Captured::At(image.node_address(0), 0..run.len),
        };
        self.images.push((image, item, access.writable || has_atomics));
        Ok(captured)
    }

    /// Tells the launch of the atomics that it reaches in place through `run`.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add).
    #[cold]
    unsafe fn expose_atomics(&self, run: AnyRun, item: Item, is_exclusive: bool) -> Result<()> {
        if !is_exclusive {
            self.region.expose(run.first.addr());
        }
        if run.ty.shape.is_structured() {
            let mut leaves = Leaves::new();
            // SAFETY: `run` may be read.
            unsafe { run.show_to(Walk::new(&mut leaves, None, item.clause, false)) }?;
            leaves.iter().filter(|leaf| leaf.is_atomic()).for_each(|leaf| self.region.expose(leaf.host.addr()));
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`add`](Self::add).
    unsafe fn place_one(&mut self, leaf: &Leaf, rule: Rule, access: Access) -> Result<Placed> {
        let mut place = (leaf.element.align, 0..0);
        // If the mapper has left this field out, it holds its default: no elements.
        let is_left_out = rule == Rule::Mapped && !access.whole && !access.in_struct && self.is_nowhere(leaf)?;
        if !is_left_out {
            // SAFETY: the contract is the same.
            unsafe { self.place(slice::from_ref(leaf), rule, access, |placed| place = placed) }?;
        }
        Ok(place)
    }

    fn is_nowhere(&self, leaf: &Leaf) -> Result<bool> {
        let Some(environment) = self.region.environment else { return Ok(false) };
        Ok(self.own_block(leaf, Extent::AnyPart).is_none() && environment.block_for(leaf, Extent::AnyPart)?.is_none())
    }

    /// Tells `placed` where each leaf is on the device, in their order.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add).
    unsafe fn place(
        &mut self,
        leaves: &[Leaf],
        rule: Rule,
        access: Access,
        mut placed: impl FnMut(Placed),
    ) -> Result<()> {
        let extent = if access.whole { Extent::Whole } else { Extent::AnyPart };
        // A section that a clause has mapped stands for its array.
        let mapped = if rule == Rule::Mapped { extent } else { Extent::Whole };
        let mut acquired = ConstructBlocks::default();
        // SAFETY: the leaves are borrowed.
        unsafe {
            if rule == Rule::Private {
                self.copy_privately(leaves, &mut acquired)?;
            } else {
                let others: Leaves =
                    leaves.iter().filter(|leaf| self.own_block(leaf, mapped).is_none()).copied().collect();
                if !others.is_empty() {
                    self.region.acquire(&others, extent, Keeper::Construct(&mut acquired, &mut self.atomics))?;
                }
            }
        }
        for leaf in leaves {
            let own = self.own_block(leaf, mapped).filter(|_| rule != Rule::Private);
            let (block, returns) = match own {
                Some(block) => block.admit(leaf).map(|()| (block.clone(), self.region.lets_launch_return(leaf)))?,
                None => {
                    let Entry { block, state } = acquired.entry_for(leaf, extent)?.expect("it was just acquired");
                    let returns = *state != Origin::Present && rule != Rule::Private && leaf.clause.motion.from;
                    if returns {
                        self.returning.push(leaf, block);
                    }
                    (block.clone(), returns)
                }
            };
            if returns && block.host == leaf.range() && !block.storage.is_foreign() {
                self.note_returning(leaf, block.device);
            }
            placed(self.take_up(leaf, block, rule, access));
        }
        if rule != Rule::Private {
            self.copied.adopt_new(&mut acquired);
        }
        Ok(())
    }

    /// The construct's block for the `mapped` extent of `leaf`, or this launch's for all of it.
    #[inline]
    fn own_block(&self, leaf: &Leaf, mapped: Extent) -> Option<&Block> {
        match (self.region.blocks.find(&leaf.range()), self.copied.find(&leaf.range())) {
            (Found::Within(entry), _) => Some(&entry.block),
            (Found::Partly(entry), _) if mapped == Extent::AnyPart => Some(&entry.block),
            (_, Found::Within(entry)) => Some(&entry.block),
            _ => None,
        }
    }

    /// Keeps `block` for the kernel.
    #[inline]
    fn take_up(&mut self, leaf: &Leaf, block: Block, rule: Rule, access: Access) -> Placed {
        let usage = if access.writable || leaf.is_atomic() { Usage::Write } else { Usage::Read };
        if rule != Rule::Private {
            trace::argument(leaf, &block);
            block.check_use(leaf, self.region.site);
            if usage == Usage::Write {
                self.region.note_write(&block);
            }
        }
        let (start, address) = (leaf.host.addr(), block.translate(leaf.host.addr()));
        let present = block.host.start.saturating_sub(start)..leaf.bytes.min(block.host.end - start);
        let range = address.wrapping_add(present.start)..address.wrapping_add(present.end);
        self.uses.push(Use { storage: block.storage, name: leaf.clause.name, range, element_size: None, usage });
        (address, present)
    }

    /// # Safety
    ///
    /// The leaves are borrowed.
    unsafe fn copy_privately(&mut self, leaves: &[Leaf], blocks: &mut ConstructBlocks) -> Result<()> {
        let leaves: Leaves =
            leaves.iter().map(|leaf| Leaf { clause: Clause::new(leaf.clause.name, Motion::TO), ..*leaf }).collect();
        let mut leaves: SmallVec<[_; 8]> = leaves.iter().collect();
        let packing = Packing { linked: &[], is_watched: false };
        let copies = packing
            .allocate(&mut leaves, self.region.route())?
            .distribute(|block| blocks.push(block, Origin::Copied))?;
        // SAFETY: the leaves are borrowed.
        unsafe { copies.fill(self.region.route()) }
    }

    /// Orders the kernel after all conflicting work on its data. Uploads stay away until the result is dropped, when the
    /// kernel has ended or is queued.
    pub(crate) fn hold_for_kernel(&mut self) -> Result<(&Region, impl Sized)> {
        self.uses.sort_unstable_by_key(|it| it.storage.serial);
        let mut held = SmallVec::<[_; 8]>::new();
        for uses in self.uses.chunk_by(|a, b| Arc::ptr_eq(&a.storage, &b.storage)) {
            held.push(uses[0].storage.hold(uses[0].name)?);
        }
        let route = self.region.route();
        self.uses.iter().try_for_each(|it| route.claim(it.range.clone(), it.usage))?;
        self.region.claim_statics()?;
        Ok((self.region, held))
    }

    /// Copies back what the kernel, which has ended well or is deferred, could change.
    ///
    /// # Safety
    ///
    /// All that was added is still borrowed.
    pub(crate) unsafe fn finish(&mut self) -> Result<()> {
        if self.region.environment.is_none() && !self.has_images() {
            return Ok(());
        }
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
        let mut changes = AtomicChanges::all_or_none();
        if !self.images.is_empty() {
            route.await_batch()?;
        }
        for (image, item, _) in &mut *self.images {
            image.fetch().map_err(|error| error.about(item.clause.name))?;
            image.list_atomic_changes(&mut changes);
        }
        // SAFETY: all is still borrowed, and only what may be written was listed.
        unsafe {
            mem::take(&mut *self.returning).download(self.region.route(), changes)?;
            self.images.drain(..).for_each(|(mut image, ..)| image.deliver());
            self.atomics.exit(self.region.route())
        }
    }
}

/// Before a kernel uses `run` in place, writes to it what tasks have copied back. False if that
/// is needed but not allowed.
///
/// # Safety
///
/// `run` is borrowed, exclusively if `writable`.
#[cold]
unsafe fn catch_up(run: AnyRun, item: Item, writable: bool) -> Result<bool> {
    let (mut leaves, mut image) = (Leaves::new(), Image::default());
    let walk = Walk::new(&mut leaves, Some(&mut image), Clause::new(item.clause.name, Motion::TOFROM), writable);
    // SAFETY: the caller's promise. The walk sees to the plain fields that it may write.
    unsafe {
        run.show_to(walk)?;
        pending::land(leaves.iter().filter(|leaf| leaf.clause.motion.from), Wait::All);
    }
    Ok(writable || run.ty.shape.atomics || !(image.is_overlaid || leaves.iter().any(pending::overlap)))
}

fn leaf(host: *mut u8, bytes: usize, element: &'static Element, item: Item, writable: bool) -> Leaf {
    let mut clause = item.clause;
    clause.motion.from &= writable || matches!(element.repr, Repr::Atomic(_));
    Leaf { host, bytes, element, clause }
}

/// The indices of the elements that lie wholly in `bytes`.
fn whole_elements(bytes: Range<usize>, size: usize) -> Range<usize> {
    let start = bytes.start.div_ceil(size);
    start..start.max(bytes.end / size)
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
