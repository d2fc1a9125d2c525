//! The copies between leaves and their blocks.

use std::sync::Arc;

use parking_lot::RwLock;
use smallvec::SmallVec;

use super::block::{Block, Storage};
use super::check::Watch;
use super::route::Route;
use crate::base::error::Result;
use crate::base::trace::Interval;
use crate::device::{Transfer, Usage};
use crate::task::pending;
use crate::types::{Leaf, Static};

const LONG_RUN: usize = 1000;

/// Copies that one directive has decided on, to be made once the table is unlocked.
#[derive(Default)]
pub(crate) struct Copies {
    pieces: SmallVec<[Piece; 1]>,
    /// Neighbouring pieces mostly share one.
    sources: SmallVec<[Source; 1]>,
}

struct Piece {
    leaf: Leaf,
    device: usize,
    slack: u32,
    source: u32,
}

struct Source {
    storage: Arc<RwLock<Storage>>,
    watch: Option<Arc<Watch>>,
}

impl Copies {
    /// Adds the part of `leaf` that lies in `block`.
    pub fn push(&mut self, leaf: &Leaf, block: &Block) {
        let is_known = |last: &Source| Arc::ptr_eq(&last.storage, &block.storage) && block.watch.is_none();
        if !self.sources.last().is_some_and(is_known) {
            self.sources.push(Source { storage: Arc::clone(&block.storage), watch: block.watch.clone() });
        }
        let leaf = leaf.clipped(&block.host);
        let slack = if leaf.range().end == block.host.end { block.slack as u32 } else { 0 };
        let source = self.sources.len() as u32 - 1;
        self.pieces.push(Piece { leaf, device: block.translate(leaf.host.addr()), slack, source });
    }

    /// Uploads to storage that no other thread can use yet.
    ///
    /// # Safety
    ///
    /// The leaves are still borrowed.
    pub unsafe fn fill(&mut self, route: Route<'_>) -> Result<()> {
        self.sort();
        // SAFETY: the caller's promise.
        unsafe { self.send(&self.pieces, route) }
    }

    /// Uploads to storage that kernels of other threads may be using, after them.
    ///
    /// # Safety
    ///
    /// The leaves are still borrowed, and this thread holds none of the storage.
    pub unsafe fn upload(&mut self, route: Route<'_>) -> Result<()> {
        self.sort();
        self.by_storage().try_for_each(|(storage, pieces)| {
            let _exclusive = storage.write();
            // SAFETY: the caller's promise, and the lock.
            unsafe { self.send(pieces, route) }
        })
    }

    /// # Safety
    ///
    /// The leaves are still borrowed, and may be written.
    pub unsafe fn download(&mut self, route: Route<'_>) -> Result<()> {
        self.sort();
        self.by_storage().try_for_each(|(storage, pieces)| {
            let (name, shared) = (pieces[0].leaf.clause.name, storage.read_recursive());
            shared.require_filled(name)?;
            let leaves = || pieces.iter().map(|piece| &piece.leaf);
            // Other threads see atomics at once, and the check compares with what the host holds.
            if route.task.is_some() && (leaves().any(Leaf::is_atomic) || self.watched(pieces).next().is_some()) {
                route.stop_deferring()?;
            }
            // A static is only known to be read by every kernel, though one may change it.
            for piece in pieces.iter().filter(|_| shared.is_foreign()) {
                route.claim(piece.device..piece.device + piece.leaf.bytes, Usage::Write)?;
            }
            let is_static = |leaf: &Leaf| shared.is_foreign() && Static::is_writable(leaf.host.addr());
            self.watched(pieces).for_each(|(watch, leaf)| watch.download(leaf, route.site));
            let mut staged = Vec::new();
            // SAFETY: the caller's promise, and the lock.
            unsafe {
                route
                    .download(&mut self.transfers(pieces, &mut staged), leaves(), is_static)
                    .map_err(|error| error.about(name))?;
                for (leaf, stage) in staged {
                    leaf.element.repr.copy(stage.as_ptr().cast(), leaf.host, leaf.bytes);
                }
            }
            Ok(())
        })
    }

    /// Brings the pieces of each storage together, unless they come in long runs anyway.
    fn sort(&mut self) {
        if self.pieces.len() < LONG_RUN * self.sources.len() {
            self.pieces.sort_unstable_by_key(|piece| piece.device);
        }
    }

    fn by_storage(&self) -> impl Iterator<Item = (&RwLock<Storage>, &[Piece])> {
        let storage = |piece: &Piece| &*self.sources[piece.source as usize].storage;
        self.pieces.chunk_by(move |a, b| std::ptr::eq(storage(a), storage(b))).map(move |run| (storage(&run[0]), run))
    }

    /// Atomics go through a buffer in `staged`, since the host may touch them only atomically.
    fn transfers<'a>(&self, pieces: &'a [Piece], staged: &mut Vec<(&'a Leaf, Vec<u64>)>) -> SmallVec<[Transfer; 2]> {
        Interval::name_next_copy(pieces.iter().map(|piece| piece.leaf.clause.name));
        let transfer = |Piece { leaf, device, slack, source }: &'a Piece| {
            let mut host = leaf.host;
            if leaf.is_atomic() {
                let mut stage = vec![0_u64; leaf.bytes.div_ceil(8)];
                host = stage.as_mut_ptr().cast();
                staged.push((leaf, stage));
            }
            let allocation = self.sources.get(*source as usize).map_or(0, |source| Arc::as_ptr(&source.storage).addr());
            Transfer { host, device: *device, bytes: leaf.bytes, slack: *slack as usize, allocation }
        };
        pieces.iter().map(transfer).collect()
    }

    fn watched<'a>(&'a self, pieces: &'a [Piece]) -> impl Iterator<Item = (&'a Watch, &'a Leaf)> {
        pieces
            .iter()
            .filter_map(|piece| Some((self.sources.get(piece.source as usize)?.watch.as_deref()?, &piece.leaf)))
    }

    /// # Safety
    ///
    /// The leaves are still borrowed, and nothing else uses the storage.
    unsafe fn send(&self, pieces: &[Piece], route: Route<'_>) -> Result<()> {
        let Some(first) = pieces.first() else { return Ok(()) };
        self.watched(pieces).for_each(|(watch, leaf)| watch.upload(leaf, route.site));
        let mut staged = Vec::new();
        let transfers = self.transfers(pieces, &mut staged);
        // SAFETY: the caller's promise.
        unsafe {
            for (leaf, stage) in &mut staged {
                leaf.element.repr.copy(leaf.host, stage.as_mut_ptr().cast(), leaf.bytes);
            }
            let forward = |piece: &Piece| route.forward(&piece.leaf, piece.device);
            let sent = route
                .upload(&transfers)
                .and_then(|()| pieces.iter().take_while(|_| pending::any()).try_for_each(forward));
            sent.map_err(|error| error.about(first.leaf.clause.name))
        }
    }
}

/// Copies one leaf to memory that belongs to no block.
///
/// # Safety
///
/// The leaf is borrowed, and `address` has room for it.
pub(super) unsafe fn upload_leaf(route: Route<'_>, leaf: &Leaf, address: usize) -> Result<()> {
    let piece = Piece { leaf: *leaf, device: address, slack: 0, source: 0 };
    // SAFETY: the caller's promise.
    unsafe { Copies::default().send(&[piece], route) }
}
