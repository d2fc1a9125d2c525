//! The claims on all elements of a variable.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::word::{Kind, stake};
use super::{Actor, Zeroed};
use crate::exec::conflict::Conflict;
use crate::kernel::argument::{Argument, Bits, Decoding};
use crate::kernel::view::cells::{Addressing, Cells};

/// When a variable's accesses make claims.
pub mod checks {
    /// If the launch has given the ledger memory. It then does not count as proved.
    pub const IF_UNPROVED: u8 = 0;
    pub const ALWAYS: u8 = 1;
    /// Always, and an iteration makes just one, to write. Any second claim conflicts, so a bit stands for a word.
    pub const ONCE: u8 = 2;
}

/// The words that each element has: those of its scopes, for each of the fields that are claimed apart.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub fields: usize,
    pub scopes: usize,
}

#[derive(Clone, Copy)]
pub struct Ledger<const LEVELS: usize, const CHECKS: u8> {
    /// Null if no claims are made.
    memory: *mut u8,
    /// The length of the longest row at each level.
    widths: [usize; LEVELS],
    /// Whether a `Deref` may lead to the fields, which then count as one.
    fields_overlap: bool,
}

// SAFETY: it leads only to atomics.
unsafe impl<const LEVELS: usize, const CHECKS: u8> Sync for Ledger<LEVELS, CHECKS> {}

/// One of a variable's accesses.
#[derive(Clone, Copy)]
pub struct Use {
    /// Its line in the text for a conflict.
    pub number: u16,
    pub field: usize,
    /// 0 for none. Accesses with the same one do not conflict.
    pub protection: u32,
}

impl<const LEVELS: usize, const CHECKS: u8> Ledger<LEVELS, CHECKS> {
    #[inline(always)]
    pub fn new(widths: [usize; LEVELS], fields_overlap: bool) -> Self {
        Self { memory: ptr::null_mut(), widths, fields_overlap }
    }

    /// The memory that it needs, unless there is no cause for claims.
    #[inline(always)]
    pub fn bytes<V: Addressing<LEVELS>>(&self, cells: &Cells<'_, V>, lanes: Lanes, is_proved: bool) -> Option<usize> {
        if CHECKS == checks::IF_UNPROVED && is_proved && !self.fields_overlap {
            return None;
        }
        let elements = cells.view().count(self.widths);
        Some(match CHECKS {
            checks::ONCE => elements.div_ceil(32).wrapping_mul(size_of::<AtomicU32>()),
            _ => elements.saturating_mul(lanes.fields * lanes.scopes * size_of::<AtomicU64>()),
        })
    }

    /// # Safety
    ///
    /// The memory was asked for by [`bytes`](Self::bytes), and outlives the claims.
    #[inline(always)]
    pub unsafe fn keep_in<Owner>(self, memory: &Zeroed<Owner>) -> Self {
        Self { memory: memory.start, ..self }
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        CHECKS != checks::IF_UNPROVED || !self.memory.is_null()
    }

    /// Whether the launch may run the kernel that takes its proofs for granted.
    #[inline(always)]
    pub fn admits_proof(&self) -> bool {
        CHECKS != checks::IF_UNPROVED || self.memory.is_null()
    }

    /// # Safety
    ///
    /// The lanes are those that its memory was made for, and have `access` and these scopes. Accesses that can be
    /// made at the same time have different actors in a scope. `text` is for [`Conflict::describe`].
    #[inline(always)]
    pub unsafe fn claim(
        &self,
        lanes: Lanes,
        [league, team]: [Option<Actor>; 2],
        access: Use,
        text: &'static str,
    ) -> Claim<'_, LEVELS, CHECKS> {
        Claim { ledger: self, lanes, league, team, access, text }
    }
}

// SAFETY: it is written and read as its bits.
unsafe impl<const LEVELS: usize, const CHECKS: u8> Argument for Ledger<LEVELS, CHECKS> {
    const BYTES: usize = Bits::<Self>::BYTES;
    type View = Self;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe { Bits(*self).encode(at) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self {
        // SAFETY: `encode` has written it there.
        let ledger = unsafe { Bits::<Self>::decode(at, how) };
        let is_off = CHECKS == checks::IF_UNPROVED && how.proven;
        Self { memory: if is_off { ptr::null_mut() } else { ledger.memory }, ..ledger }
    }
}

/// What an access claims its elements with.
#[derive(Clone, Copy)]
pub struct Claim<'l, const LEVELS: usize, const CHECKS: u8> {
    ledger: &'l Ledger<LEVELS, CHECKS>,
    lanes: Lanes,
    league: Option<Actor>,
    team: Option<Actor>,
    access: Use,
    text: &'static str,
}

impl<const LEVELS: usize, const CHECKS: u8> Claim<'_, LEVELS, CHECKS> {
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.ledger.is_on()
    }

    /// Stops the region unless the element is free for this access.
    ///
    /// # Safety
    ///
    /// The ledger is on, and is that of `view`, in whose bounds the indices are.
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn stake(&self, view: &impl Addressing<LEVELS>, indices: [usize; LEVELS], writes: bool) {
        let Self { ledger: &Ledger { memory, widths, fields_overlap }, lanes, access, text, .. } = *self;
        let (element, conflict) = (view.number(indices, widths), Conflict::at(indices, access.number));
        if const { CHECKS == checks::ONCE } {
            // SAFETY: there is a bit for each element.
            let (word, bit) = (unsafe { &*memory.cast::<AtomicU32>().add(element / 32) }, 1 << (element % 32));
            if word.fetch_or(bit, Relaxed) & bit != 0 {
                conflict.report(text);
            }
            return;
        }
        let (kind, field) = (Kind::new(access.number, writes, access.protection), access.field);
        let first = element.wrapping_mul(lanes.fields).wrapping_add(if fields_overlap { 0 } else { field });
        let words = memory.cast::<AtomicU64>().wrapping_add(first.wrapping_mul(lanes.scopes));
        // SAFETY: each element has these lanes.
        unsafe {
            if let Some(actor) = self.league {
                Self::stake_in(&*words, actor, kind, conflict, text);
            }
            if let Some(actor) = self.team {
                Self::stake_in(&*words.add(lanes.scopes - 1), actor, kind, conflict, text);
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    fn stake_in(word: &AtomicU64, actor: Actor, kind: Kind, conflict: Conflict, text: &'static str) {
        if const { CHECKS == checks::IF_UNPROVED } {
            let [rest, element] = conflict.to_words(0);
            stake_out_of_line(word, actor, kind, (rest, element), text);
        } else {
            stake_or_report(word, actor, kind, conflict, text);
        }
    }
}

#[inline(always)]
#[track_caller]
fn stake_or_report(word: &AtomicU64, actor: Actor, kind: Kind, mut conflict: Conflict, text: &'static str) {
    if let Err(rival) = stake(word, actor, kind) {
        conflict.accesses[0] = rival;
        conflict.report(text);
    }
}

/// Most bodies that have this never get to it. Its arguments go in registers, so that a kernel needs no stack.
#[cold]
#[inline(never)]
#[track_caller]
fn stake_out_of_line(word: &AtomicU64, actor: Actor, kind: Kind, (rest, element): (u64, u64), text: &'static str) {
    stake_or_report(word, actor, kind, Conflict::from_words([rest, element]).0, text);
}
