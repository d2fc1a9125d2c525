//! Copies between ordinary host memory and a GPU.
//!
//! Small ones are gathered in a pinned buffer, and neighbours on the device travel as one. A large
//! one is cut into pieces, which several cores copy to or from pinned memory while the piece before
//! is on the bus.

use smallvec::SmallVec;

use super::Gpu;
use super::pinned::Pinned;
use super::queue::DriverQueue;
use crate::backend::{Event, Movement, Rows, Way};
use crate::base::error::Result;
use crate::device::Transfer;
use crate::exec::cpu::copy_in_parallel;

pub(crate) const LARGE: usize = 512 << 10;
/// The queues of a copier. A plain copy needs two, and an [overlap](super::overlap) all.
pub(super) const IN_FLIGHT: usize = 3;
const PIECE: usize = 8 << 20;
/// Reading this much in vain costs less than another call.
const WIDEST_GAP: usize = 16 << 10;

/// Small transfers that one call can make.
struct Bundle<'a> {
    transfers: &'a [Transfer],
    /// The distance between equally long ones on the device, if they travel without what lies between.
    pitch: Option<usize>,
}

impl<'a> Bundle<'a> {
    /// The longest bundle at the start of `transfers`, where `gap` may be spanned before each.
    fn first(transfers: &'a [Transfer], gap: impl Fn(&Transfer) -> usize) -> Self {
        let first = &transfers[0];
        let run = |follows: &dyn Fn(&Transfer, &Transfer) -> bool| {
            let joins = |pair: &&[Transfer]| {
                let (a, b) = (&pair[0], &pair[1]);
                b.bytes < LARGE && b.device >= a.device + a.bytes && follows(a, b)
            };
            1 + transfers.windows(2).take_while(joins).count()
        };
        let near = run(&|a, b| b.device <= a.device + a.bytes + gap(b) && b.device + b.bytes - first.device <= PIECE);
        if near > 1 || transfers.len() == 1 {
            return Self { transfers: &transfers[..near], pitch: None };
        }
        let pitch = transfers[1].device.wrapping_sub(first.device);
        let even = run(&|a, b| {
            b.bytes == first.bytes
                && b.device - a.device == pitch
                && pitch <= PIECE
                && b.device - first.device < pitch * (PIECE / first.bytes.max(1))
        });
        Self { transfers: &transfers[..even], pitch: (even > 2).then_some(pitch) }.or_first()
    }

    fn or_first(self) -> Self {
        if self.pitch.is_some() { self } else { Self { transfers: &self.transfers[..1], pitch: None } }
    }

    fn staged_bytes(&self) -> usize {
        let last = self.transfers.len() - 1;
        self.offset(last) + self.transfers[last].bytes
    }

    fn places(&self, start: usize) -> impl Iterator<Item = (&Transfer, usize)> {
        self.transfers.iter().enumerate().map(move |(index, transfer)| (transfer, start + self.offset(index)))
    }

    fn offset(&self, index: usize) -> usize {
        match self.pitch {
            Some(_) => index * self.transfers[0].bytes,
            None => self.transfers[index].device - self.transfers[0].device,
        }
    }

    /// # Safety
    ///
    /// `stage` is pinned and has room for the bundle, whose device ranges are valid.
    unsafe fn enqueue(&self, stage: *mut u8, way: Way, queue: &DriverQueue) -> Result<()> {
        let Transfer { device, bytes, .. } = self.transfers[0];
        let rows = self.pitch.map(|pitch| Rows { count: self.transfers.len(), pitch });
        let bytes = if rows.is_some() { bytes } else { self.staged_bytes() };
        // SAFETY: this spans the bundle on the device, and its place in the stage.
        unsafe { queue.backend.copy(queue.handle, Movement { way, host: stage, device, bytes, rows }) }
    }
}

/// Transfers, laid out in one pinned buffer.
pub(super) struct Staging<'a> {
    /// Each with its offset.
    bundles: SmallVec<[(Bundle<'a>, usize); 4]>,
    count: usize,
    pub bytes: usize,
}

impl<'a> Staging<'a> {
    pub fn for_upload(transfers: &'a [Transfer]) -> Self {
        Self::until(transfers, Way::Upload, |_, _| false)
    }

    pub fn for_download(transfers: &'a [Transfer]) -> Self {
        Self::until(transfers, Way::Download, |_, _| false)
    }

    /// The first transfers, up to the bundle of which `is_full` says so, given the bytes before it.
    fn until(transfers: &'a [Transfer], way: Way, is_full: impl Fn(usize, &Bundle<'_>) -> bool) -> Self {
        let mut this = Self { bundles: SmallVec::new(), count: 0, bytes: 0 };
        while this.count < transfers.len() {
            let bundle = Bundle::first(&transfers[this.count..], |transfer| {
                if way == Way::Upload { transfer.lead as usize } else { WIDEST_GAP }
            });
            if is_full(this.bytes, &bundle) {
                break;
            }
            let offset = this.bytes;
            this.count += bundle.transfers.len();
            this.bytes += bundle.staged_bytes();
            this.bundles.push((bundle, offset));
        }
        this
    }

    /// Each transfer with its offset in the buffer.
    pub fn places(&self) -> impl Iterator<Item = (&Transfer, usize)> {
        self.bundles.iter().flat_map(|(bundle, offset)| bundle.places(*offset))
    }

    /// Fills the buffer, and queues the copies from it.
    ///
    /// # Safety
    ///
    /// The transfers are valid. `stage` is pinned, has room, and is left alone until the queue has been waited for.
    pub unsafe fn upload(&self, stage: *mut u8, queue: &DriverQueue) -> Result<()> {
        for (bundle, offset) in &self.bundles {
            // SAFETY: each transfer is valid, and has its place within the stage.
            unsafe {
                let stage = stage.add(*offset);
                if let [whole @ Transfer { bytes: LARGE.., .. }] = bundle.transfers {
                    for piece in pieces(whole) {
                        let staged = stage.add(piece.device - whole.device);
                        copy_in_parallel(piece.host, staged, piece.bytes);
                        queue.enqueue(Transfer { host: staged, ..piece }, Way::Upload)?;
                    }
                } else {
                    bundle.places(0).for_each(|(one, at)| stage.add(at).copy_from_nonoverlapping(one.host, one.bytes));
                    bundle.enqueue(stage, Way::Upload, queue)?;
                }
            }
        }
        Ok(())
    }

    /// Queues the copies to the buffer.
    ///
    /// # Safety
    ///
    /// As for [`upload`](Self::upload).
    pub unsafe fn download(&self, stage: *mut u8, queue: &DriverQueue) -> Result<()> {
        // SAFETY: each bundle has its place within the stage.
        self.bundles.iter().try_for_each(|(bundle, at)| unsafe { bundle.enqueue(stage.add(*at), Way::Download, queue) })
    }
}

impl DriverQueue {
    /// # Safety
    ///
    /// Both sides are valid until the queue has been waited for.
    pub unsafe fn enqueue(&self, Transfer { host, device, bytes, .. }: Transfer, way: Way) -> Result<()> {
        // SAFETY: the back end's contract is the same.
        unsafe { self.backend.copy(self.handle, Movement { way, host, device, bytes, rows: None }) }
    }

    /// Queues copies whose host side is pinned, or is any device's memory.
    ///
    /// # Safety
    ///
    /// As for [`enqueue`](Self::enqueue).
    pub unsafe fn forward(&self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: each outlives the wait.
        transfers.iter().try_for_each(|&transfer| unsafe { self.enqueue(transfer, Way::Forward) })
    }

    pub fn can_copy_in_place(&self, transfer: &Transfer) -> bool {
        [0, transfer.bytes - 1].into_iter().all(|offset| self.backend.can_copy_in_place(transfer.host.addr() + offset))
    }
}

fn pieces(whole: &Transfer) -> impl Iterator<Item = Transfer> {
    let piece = (whole.bytes / 4).clamp(LARGE, PIECE);
    (0..whole.bytes).step_by(piece).map(move |start| {
        Transfer::new(whole.host.wrapping_add(start), whole.device + start, piece.min(whole.bytes - start))
    })
}

/// For copies that the host waits for. Large ones alternate, so that one stage is filled while the other travels.
pub(super) struct Copier {
    pub queues: [DriverQueue; IN_FLIGHT],
    pub stages: [Pinned; IN_FLIGHT],
    event: Option<Event>,
}

impl Gpu {
    /// Runs `work` with a copier that no other thread has.
    pub(super) fn with_copier<R>(&self, work: impl FnOnce(&mut Copier) -> Result<R>) -> Result<R> {
        let (backend, spare) = (self.bound()?, self.copiers.lock().pop());
        let mut copier = match spare {
            Some(copier) => copier,
            None => Copier {
                queues: [DriverQueue::new(backend)?, DriverQueue::new(backend)?, DriverQueue::new(backend)?],
                stages: std::array::from_fn(|_| Pinned::empty(backend)),
                event: None,
            },
        };
        // After a failure, work that was queued before it may still be reading the caller's memory.
        let outcome = work(&mut copier).inspect_err(|_| copier.queues.iter().for_each(DriverQueue::drain));
        self.copiers.lock().push(copier);
        outcome
    }

    /// Copies from device memory that no kernel is writing.
    pub(super) fn read_back(&self, address: usize, bytes: &mut [u8]) -> Result<()> {
        let transfer = Transfer::new(bytes.as_mut_ptr(), address, bytes.len());
        // SAFETY: the driver refuses an address that is not the device's.
        self.with_copier(|copier| unsafe { copier.download(&[transfer]) })
    }
}

#[allow(clippy::missing_safety_doc, reason = "the contracts are those of `Device`")]
impl Copier {
    pub fn main(&self) -> &DriverQueue {
        &self.queues[0]
    }

    pub fn event(&mut self) -> Result<Event> {
        self.event.map_or_else(|| self.main().backend.create_event(), Ok).inspect(|&event| self.event = Some(event))
    }

    pub unsafe fn upload(&mut self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the transfers are valid until this returns, when all copies have ended.
        unsafe { self.copy(transfers, Way::Upload) }
    }

    pub unsafe fn download(&mut self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the transfers are valid until this returns, when all copies have ended.
        unsafe { self.copy(transfers, Way::Download) }
    }

    unsafe fn copy(&mut self, mut transfers: &[Transfer], way: Way) -> Result<()> {
        while let [first, rest @ ..] = transfers {
            // SAFETY: the caller's promise; everything is waited for before the next round.
            transfers = unsafe {
                match first.bytes {
                    0 => rest,
                    1..LARGE => self.copy_small(transfers, way)?,
                    _ if self.main().can_copy_in_place(first) => {
                        self.main().enqueue(*first, way)?;
                        self.main().wait(way.doing()).map(|()| rest)?
                    }
                    _ if way == Way::Upload => self.upload_large(first).map(|()| rest)?,
                    _ => self.download_large(first).map(|()| rest)?,
                }
            };
        }
        Ok(())
    }

    /// Copies as many small transfers as fit in the stage, and gives back the rest.
    unsafe fn copy_small<'a>(&mut self, transfers: &'a [Transfer], way: Way) -> Result<&'a [Transfer]> {
        let is_full = |used, next: &Bundle<'_>| {
            used > 0 && (used + next.staged_bytes() > PIECE || !(1..LARGE).contains(&next.transfers[0].bytes))
        };
        let staging = Staging::until(transfers, way, is_full);
        self.stages[0].reserve(staging.bytes)?;
        let (queue, stage) = (self.main(), self.stages[0].host);
        // SAFETY: the caller's promise; the stage has room for all bundles, and is idle around them.
        unsafe {
            if way == Way::Upload { staging.upload(stage, queue) } else { staging.download(stage, queue) }?;
            queue.wait(way.doing())?;
            for (transfer, offset) in staging.places().filter(|_| way == Way::Download) {
                stage.add(offset).copy_to_nonoverlapping(transfer.host, transfer.bytes);
            }
        }
        Ok(&transfers[staging.count..])
    }

    unsafe fn upload_large(&mut self, whole: &Transfer) -> Result<()> {
        for (turn, piece) in pieces(whole).enumerate() {
            let (queue, stage) = (&self.queues[turn % 2], &mut self.stages[turn % 2]);
            queue.wait(Way::Upload.doing())?;
            stage.reserve(piece.bytes)?;
            // SAFETY: the caller's promise; the stage is idle, and has room.
            unsafe {
                copy_in_parallel(piece.host, stage.host, piece.bytes);
                queue.enqueue(Transfer { host: stage.host, ..piece }, Way::Upload)?;
            }
        }
        self.queues[..2].iter().try_for_each(|queue| queue.wait(Way::Upload.doing()))
    }

    unsafe fn download_large(&mut self, whole: &Transfer) -> Result<()> {
        let mut arriving = None::<Transfer>;
        for (turn, next) in pieces(whole).map(Some).chain([None]).enumerate() {
            if let Some(piece) = next {
                let (queue, stage) = (&self.queues[turn % 2], &mut self.stages[turn % 2]);
                stage.reserve(piece.bytes)?;
                // SAFETY: the caller's promise; the stage was emptied in the last turn.
                unsafe { queue.enqueue(Transfer { host: stage.host, ..piece }, Way::Download) }?;
            }
            if let Some(piece) = std::mem::replace(&mut arriving, next) {
                let (queue, stage) = (&self.queues[(turn + 1) % 2], &self.stages[(turn + 1) % 2]);
                queue.wait(Way::Download.doing())?;
                // SAFETY: the caller's promise; the piece has arrived.
                unsafe { copy_in_parallel(stage.host, piece.host, piece.bytes) };
            }
        }
        Ok(())
    }
}
