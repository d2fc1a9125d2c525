//! What takes time: directives, and the kernels and copies in them.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::time::Instant;
use std::{mem, ptr, thread};

use super::summary::Totals;
use super::{Topic, is_on, profile, say, summary};
use crate::base::error::Site;

/// A presence table, as the trace shows it.
pub(crate) trait Mappings {
    fn lines(&self) -> Vec<String>;
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    ToDevice,
    FromDevice,
}

/// Work that lasts until this is dropped, on the thread that began it.
#[must_use]
pub(crate) struct Interval(Option<Box<Open>>);

struct Open {
    start: Instant,
    work: Work,
}

enum Work {
    Directive { site: &'static Site, device: i32, table: Option<&'static dyn Mappings> },
    Kernel { name: String, details: String },
    Copy { direction: Direction, device: i32, bytes: usize, name: Option<&'static str> },
}

/// A directive that this thread is carrying out.
struct Frame {
    /// The address of its [`Open`].
    owner: usize,
    site: &'static Site,
    device: i32,
    /// Set for a `target` construct: the blocks that it has made, which end with it.
    own_blocks: Option<Vec<String>>,
}

#[derive(Default)]
struct Thread {
    frames: Vec<Frame>,
    /// The variables of the next batch of transfers.
    names: Vec<&'static str>,
}

/// `None` once the thread's variables have been destroyed.
fn with_thread<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    thread_local!(static THREAD: RefCell<Thread> = RefCell::default());
    THREAD.try_with(|thread| work(&mut thread.borrow_mut())).ok()
}

pub(super) fn current_directive() -> Option<(&'static Site, i32)> {
    with_thread(|thread| thread.frames.last().map(|frame| (frame.site, frame.device)))?
}

/// Marks the current directive as one whose writes are checked as it runs.
pub(crate) fn note_checks() {
    if let Some(directive) = is_on().then(current_directive).flatten() {
        summary::add(Some(directive), Totals { has_checks: true, ..Totals::default() });
    }
}

pub(crate) fn note_block(block: String) {
    with_thread(|thread| thread.frames.last_mut()?.own_blocks.as_mut().map(|blocks| blocks.push(block)));
}

impl Interval {
    const OFF: Self = Self(None);

    /// A `target` construct, from its first mapping to its last.
    #[inline]
    pub fn region(site: &'static Site, device: i32, table: Option<&'static dyn Mappings>) -> Self {
        if is_on() { Self::of_directive(site, device, table, Some(Vec::new())) } else { Self::OFF }
    }

    /// A data directive, or one end of a data region.
    #[inline]
    pub fn directive(site: &'static Site, device: i32, table: Option<&'static dyn Mappings>) -> Self {
        if is_on() { Self::of_directive(site, device, table, None) } else { Self::OFF }
    }

    #[inline]
    pub fn kernel(name: &str, details: impl FnOnce() -> String) -> Self {
        if is_on() { Self::of_kernel(name, details()) } else { Self::OFF }
    }

    /// Each piece has its host address, its device address and its bytes.
    #[inline]
    pub fn copy(direction: Direction, device: i32, pieces: impl ExactSizeIterator<Item = [usize; 3]>) -> Self {
        if is_on() && pieces.len() > 0 { Self::of_copy(direction, device, &Vec::from_iter(pieces)) } else { Self::OFF }
    }

    /// Names the variables of the transfers that this thread gives a device next.
    #[inline]
    pub fn name_next_copy(names: impl IntoIterator<Item = &'static str>) {
        if is_on() {
            with_thread(|thread| thread.names = names.into_iter().collect());
        }
    }

    fn open(work: Work) -> Box<Open> {
        Box::new(Open { start: Instant::now(), work })
    }

    #[cold]
    fn of_directive(
        site: &'static Site,
        device: i32,
        table: Option<&'static dyn Mappings>,
        own_blocks: Option<Vec<String>>,
    ) -> Self {
        let open = Self::open(Work::Directive { site, device, table });
        let frame = Frame { owner: ptr::from_ref(&*open).addr(), site, device, own_blocks };
        with_thread(|thread| thread.frames.push(frame));
        Self(Some(open))
    }

    #[cold]
    fn of_kernel(name: &str, details: String) -> Self {
        if Topic::Kernels.is_on() {
            say(format_args!("launch {details}"));
        }
        Self(Some(Self::open(Work::Kernel { name: name.into(), details })))
    }

    #[cold]
    fn of_copy(direction: Direction, device: i32, pieces: &[[usize; 3]]) -> Self {
        let names = with_thread(|thread| mem::take(&mut thread.names)).unwrap_or_default();
        for (index, [host, address, bytes]) in pieces.iter().enumerate() {
            if Topic::Copies.is_on() {
                let name = names.get(index).map(|name| format!(" `{name}`")).unwrap_or_default();
                say(format_args!(
                    "copy{name} {direction} {device}: {bytes} bytes, host {host:#x}, device {address:#x}"
                ));
            }
        }
        let (bytes, name) = (pieces.iter().map(|[.., bytes]| bytes).sum(), names.first().copied());
        let name = name.filter(|first| names.iter().all(|name| name == first));
        Self(Some(Self::open(Work::Copy { direction, device, bytes, name })))
    }
}

impl Drop for Interval {
    #[inline]
    fn drop(&mut self) {
        if let Some(open) = &self.0 {
            open.close();
        }
    }
}

impl Open {
    #[cold]
    fn close(&self) {
        let time = self.start.elapsed();
        let directive = current_directive();
        let event = |category, name: &dyn Display, details: &dyn Display| {
            profile::record(category, name, details, self.start, time);
        };
        match &self.work {
            Work::Directive { site, device, table } => {
                self.leave(*table);
                event("directive", &site.directive, &format_args!("{}:{}, device {}", site.file, site.line, *device));
                summary::add(Some((site, *device)), Totals { runs: 1, time, ..Totals::default() });
            }
            Work::Kernel { name, details } => {
                event("kernel", name, details);
                summary::add(directive, Totals { kernels: 1, kernel_time: time, ..Totals::default() });
            }
            &Work::Copy { direction, device, bytes, name } => {
                let name = name.map(|name| format!(" {name}")).unwrap_or_default();
                event("copy", &format_args!("copy{name} {direction} {device}"), &format_args!("{bytes} bytes"));
                let mut totals = Totals { copy_time: time, ..Totals::default() };
                totals.bytes[direction as usize] = bytes as u64;
                summary::add(directive, totals);
            }
        }
    }

    fn leave(&self, table: Option<&dyn Mappings>) {
        let is_ours = |frame: &&mut Frame| frame.owner == ptr::from_ref(self).addr();
        let own_blocks = with_thread(|thread| thread.frames.iter_mut().find(is_ours)?.own_blocks.take()).flatten();
        if own_blocks.is_some() || thread::panicking() {
            end_construct(table, &own_blocks.unwrap_or_default());
        }
        with_thread(|thread| thread.frames.retain_mut(|frame| !is_ours(&frame)));
    }
}

/// The end of a `target` construct, or the failure of any directive.
fn end_construct(table: Option<&dyn Mappings>, own_blocks: &[String]) {
    if let Some(table) = table.filter(|_| Topic::Table.is_on()) {
        let own = own_blocks.iter().map(|block| format!("{block}, for this construct"));
        let lines: String = table.lines().into_iter().chain(own).map(|line| "\n    ".to_owned() + &line).collect();
        say(format_args!("table:{}", if lines.is_empty() { " empty" } else { &lines }));
    }
    if Topic::Changed.is_on() {
        own_blocks.iter().for_each(|block| say(format_args!("unmap {block}")));
    }
}

impl Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ToDevice => "to device",
            Self::FromDevice => "from device",
        })
    }
}
