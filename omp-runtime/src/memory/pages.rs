//! Whole pages from the operating system, which can be locked and placed on NUMA nodes.

use std::ops::Range;
use std::sync::LazyLock;
use std::{fs, io, ptr};

use super::Partition;
use crate::base::error::{Error, ErrorKind, Result};

/// Zeroed pages that are unmapped, and so unlocked, on drop.
pub(super) struct Pages(Range<usize>);

pub(super) fn size() -> usize {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn shortage(doing: &str, bytes: usize, advice: &str) -> Error {
    let cause = io::Error::last_os_error();
    Error::new(ErrorKind::OutOfMemory, format!("the host cannot {doing} {bytes} bytes: {cause}{advice}"))
}

pub(super) fn lock(range: Range<usize>) -> Result<()> {
    // SAFETY: locking changes no byte, and the system checks the range.
    match unsafe { libc::mlock(ptr::without_provenance(range.start), range.len()) } {
        0 => Ok(()),
        _ => Err(shortage("page-lock", range.len(), "; without a GPU, `ulimit -l` is the limit")),
    }
}

pub(super) fn unlock(range: Range<usize>) {
    if !range.is_empty() {
        // SAFETY: as for `lock`.
        unsafe { libc::munlock(ptr::without_provenance(range.start), range.len()) };
    }
}

impl Pages {
    pub fn new(bytes: usize) -> Result<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the system chooses an address that is free.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, kind, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(shortage("allocate", bytes, ""));
        }
        let start = start.expose_provenance();
        Ok(Self(start..start + bytes.next_multiple_of(size())))
    }

    pub fn address(&self) -> usize {
        self.0.start
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Says where the pages go when they are first touched.
    pub fn place(&self, partition: Partition) -> Result<()> {
        static NODES: LazyLock<Vec<usize>> = LazyLock::new(|| {
            let list = fs::read_to_string("/sys/devices/system/node/has_memory").unwrap_or_default();
            parse_nodes(&list).unwrap_or_default()
        });
        // With one node every partition is the same, and a container may forbid the call.
        if NODES.len() < 2 {
            return Ok(());
        }
        policies(partition, self.range(), size(), &NODES, nearest_node()).iter().try_for_each(Policy::apply)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: these pages were mapped here, and their owner has given them up.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.0.start), self.0.len()) };
    }
}

/// Reads a list such as `0-2,5`.
fn parse_nodes(list: &str) -> Option<Vec<usize>> {
    let mut nodes = Vec::new();
    for part in list.trim().split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        nodes.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(nodes)
}

/// Pages that are interleaved over `nodes`; over one node, they are all on it.
#[derive(Debug, PartialEq)]
struct Policy {
    pages: Range<usize>,
    nodes: Vec<usize>,
}

fn policies(partition: Partition, all: Range<usize>, page: usize, nodes: &[usize], nearest: usize) -> Vec<Policy> {
    match partition {
        Partition::Environment => Vec::new(),
        Partition::Nearest => vec![Policy { pages: all, nodes: vec![nearest] }],
        Partition::Interleaved => vec![Policy { pages: all, nodes: nodes.to_vec() }],
        Partition::Blocked => {
            let boundary = |part: usize| all.start + all.len() / page * part / nodes.len() * page;
            let block = |(part, &node)| Policy { pages: boundary(part)..boundary(part + 1), nodes: vec![node] };
            nodes.iter().enumerate().map(block).filter(|policy| !policy.pages.is_empty()).collect()
        }
    }
}

#[cfg(target_os = "linux")]
fn nearest_node() -> usize {
    let mut node = 0_u32;
    // SAFETY: it writes one integer.
    unsafe { libc::syscall(libc::SYS_getcpu, ptr::null_mut::<u32>(), &raw mut node, ptr::null_mut::<u8>()) };
    node as usize
}

#[cfg(not(target_os = "linux"))]
fn nearest_node() -> usize {
    0
}

impl Policy {
    #[cfg(target_os = "linux")]
    fn apply(&self) -> Result<()> {
        let mut mask = vec![0_u64; self.nodes.iter().max().map_or(1, |last| last / 64 + 1)];
        self.nodes.iter().for_each(|node| mask[node / 64] |= 1 << (node % 64));
        let (Range { start, end }, mode) = (self.pages.clone(), libc::MPOL_INTERLEAVE);
        // SAFETY: it changes no byte, and reads one bit fewer than it is told.
        match unsafe { libc::syscall(libc::SYS_mbind, start, end - start, mode, mask.as_ptr(), mask.len() * 64 + 1, 0) }
        {
            0 => Ok(()),
            _ => Err(shortage("choose the NUMA nodes of", end - start, "")),
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn apply(&self) -> Result<()> {
        Err(Error::new(ErrorKind::InvalidArgument, "only Linux can place memory on NUMA nodes"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_deal_whole_pages_to_the_nodes() {
        let nodes = parse_nodes("0-1,4\n").unwrap();
        let plan = |partition, pages: usize| {
            let policies = policies(partition, 100..100 + 10 * pages, 10, &nodes, 1).into_iter();
            policies.map(|Policy { pages, nodes }| (pages, nodes)).collect::<Vec<_>>()
        };
        assert_eq!(plan(Partition::Nearest, 7), [(100..170, vec![1])]);
        assert_eq!(plan(Partition::Interleaved, 7), [(100..170, vec![0, 1, 4])]);
        assert_eq!(plan(Partition::Blocked, 7), [(100..120, vec![0]), (120..140, vec![1]), (140..170, vec![4])]);
        assert_eq!(plan(Partition::Blocked, 1), [(100..110, vec![4])]);
    }
}
