//! The device's form of a structured value, for one launch.
//!
//! The image is a copy of the value's *nodes* (runs of structured elements) in which every pointer
//! leads to device memory. After the launch only plain fields and shortened lengths come back, and only
//! if no pointer or enum variant has changed.

use std::alloc::{self, Layout};
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::{ptr, slice};

use super::atomics::AtomicChanges;
use super::environment::Environment;
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::{Allocation, Stream, Transfer};
use crate::task::{Route, pending};
use crate::types::{Hold, Leaf, Pointer};

/// What a pointer in the image leads to.
#[derive(Clone, Copy)]
pub(super) enum Referent {
    Nothing,
    Leaf(usize),
    Node(usize),
}

#[derive(Clone, Copy)]
#[repr(align(16))]
struct Chunk(#[expect(dead_code, reason = "read as bytes")] [MaybeUninit<u8>; 16]);

#[derive(Clone, Default)]
struct Bytes(Vec<Chunk>);

impl Bytes {
    fn len(&self) -> usize {
        size_of_val(self.0.as_slice())
    }

    fn at(&mut self, offset: usize) -> *mut u8 {
        self.0.as_mut_ptr().cast::<u8>().wrapping_add(offset)
    }
}

struct Node {
    offset: usize,
    layout: Layout,
    address: usize,
}

/// A part of the image that is not plain data, at an offset. Outer parts come first.
enum Part {
    Link(Link),
    Variant { same: unsafe fn(*const u8, *const u8) -> bool },
    Default { drop: unsafe fn(*mut u8) },
}

struct Link {
    host: *mut u8,
    referent: Referent,
    elements: Layout,
    len: usize,
    owned: bool,
    /// For a kernel that could free the elements: their own allocation, and the leaf's address.
    loan: Option<(*mut u8, usize)>,
    redirect: unsafe fn(*mut u8, *mut u8, usize, usize),
    change: unsafe fn(*const u8, *const u8) -> Change,
    truncate: Truncate,
    length: Length,
}

/// What becomes of a length that a kernel shortens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Length {
    /// Like all that is not copied back.
    Discarded,
    Returned,
    /// It is that of a mapper's section, so it means nothing on the host.
    Refused,
}

/// Shortens the host's pointer to a length.
type Truncate = unsafe fn(*mut u8, usize);

/// What a kernel has done to a pointer.
enum Change {
    None,
    Truncated(usize),
    Other,
}

/// A plain field that goes back to the host.
struct Return {
    offset: usize,
    leaf: Leaf,
}

/// Where the nodes live during the launch.
#[derive(Default)]
enum Home {
    #[default]
    Parameters,
    Device(Allocation),
    /// Host cores run real `Vec` code, which may free or regrow what it is lent. So each node and
    /// each owned leaf gets an allocation of its own, from the global allocator.
    Heap,
}

#[derive(Default)]
pub(super) struct Image {
    bytes: Bytes,
    nodes: Vec<Node>,
    parts: Vec<(usize, Part)>,
    returns: Vec<Return>,
    /// The host's pointers that the kernel has shortened, each with its length.
    truncations: Vec<(Truncate, *mut u8, usize)>,
    /// What the kernel has made of the bytes, once they are fetched.
    after: Bytes,
    /// The offsets of the function pointers.
    functions: Vec<usize>,
    /// This many nodes travel in the kernel's parameters, and never come back.
    inline: usize,
    home: Home,
    /// Whether it has plain fields that the host's value has yet to get from a task.
    pub is_overlaid: bool,
    /// Whether it is for a device that has memory of its own.
    pub is_for_own_memory: bool,
}

impl Image {
    /// Appends a copy of `run`; gives the node's index and offset.
    ///
    /// # Safety
    ///
    /// `run` is valid for reads.
    pub unsafe fn add_node<T>(&mut self, run: *mut [T]) -> (usize, usize) {
        let layout = Layout::array::<T>(run.len()).expect("it exists");
        let offset = self.bytes.len().next_multiple_of(layout.align());
        let chunks = (offset + layout.size()).div_ceil(size_of::<Chunk>());
        self.bytes.0.resize(chunks, Chunk([MaybeUninit::uninit(); 16]));
        // SAFETY: the caller's promise, and the room was just made.
        unsafe { self.bytes.at(offset).copy_from_nonoverlapping(run.cast(), layout.size()) };
        self.nodes.push(Node { offset, layout, address: 0 });
        (self.nodes.len() - 1, offset)
    }

    pub fn add_return(&mut self, offset: usize, leaf: Leaf) {
        self.returns.push(Return { offset, leaf });
    }

    pub fn has_returns(&self) -> bool {
        !self.returns.is_empty()
    }

    pub fn returns_atomics(&self) -> bool {
        self.returns.iter().any(|field| field.leaf.is_atomic())
    }

    /// Brings a plain field up to date with what tasks have copied back.
    ///
    /// # Safety
    ///
    /// The offset is that of the field's copy.
    pub unsafe fn overlay(&mut self, offset: usize, field: &Leaf) {
        self.is_overlaid |= pending::overlap(field);
        // SAFETY: the field is borrowed, and its copy lies at that offset.
        unsafe { pending::overlay(field, self.bytes.at(offset)) };
    }

    pub fn add_default<T: Default>(&mut self, offset: usize) {
        let value = T::default();
        // SAFETY: the offset is that of a `T` in a node.
        unsafe { self.bytes.at(offset).cast::<T>().write_unaligned(value) };
        // SAFETY: it is called once, on the bytes of that value.
        let drop = |at: *mut u8| drop(unsafe { at.cast::<T>().read_unaligned() });
        self.parts.push((offset, Part::Default { drop }));
    }

    pub fn add_variant<T>(&mut self, offset: usize) {
        // SAFETY: both are the bytes of a `T`, and only its discriminant is read.
        let same = |a, b| unsafe { mem::discriminant(&*peek::<T>(a)) == mem::discriminant(&*peek::<T>(b)) };
        self.parts.push((offset, Part::Variant { same }));
    }

    pub fn add_link<P: Pointer>(&mut self, offset: usize, host: *mut P, len: usize, length: Length) -> usize {
        let link = Link {
            host: host.cast(),
            referent: Referent::Nothing,
            elements: Layout::array::<P::Element>(len).expect("they exist"),
            len,
            owned: P::HOLD == Hold::Owned,
            loan: None,
            redirect: |host, image, address, len| {
                let elements = ptr::slice_from_raw_parts_mut(ptr::with_exposed_provenance_mut(address), len);
                // SAFETY: `host` is the pointer that was visited, and `image` its place in a node.
                unsafe { P::redirect(host.cast(), image.cast(), elements) }
            },
            // SAFETY: both are the bytes of a `P`, which has no padding.
            change: |before, after| unsafe {
                if slice::from_raw_parts(before, size_of::<P>()) == slice::from_raw_parts(after, size_of::<P>()) {
                    return Change::None;
                }
                P::truncated_len(&peek(before), &peek(after)).map_or(Change::Other, Change::Truncated)
            },
            // SAFETY: `host` is the pointer that was visited, and is borrowed exclusively.
            truncate: |host, len| unsafe { (*host.cast::<P>()).truncate(len) },
            length,
        };
        self.parts.push((offset, Part::Link(link)));
        self.parts.len() - 1
    }

    pub fn add_function(&mut self, offset: usize) {
        self.functions.push(offset);
    }

    pub fn translate_functions(&mut self, environment: Option<&Environment>) -> Result<()> {
        let Some(environment) = environment else { return Ok(()) };
        for &offset in &self.functions {
            let place = self.bytes.at(offset).cast::<usize>();
            // SAFETY: the offset is that of a function pointer in a node.
            unsafe { place.write_unaligned(environment.function(place.read_unaligned())?) };
        }
        Ok(())
    }

    pub fn set_referent(&mut self, link: usize, referent: Referent) {
        if let (_, Part::Link(link)) = &mut self.parts[link] {
            link.referent = referent;
        }
    }

    /// Points the image at `leaves`, and sends all but its first `inline` nodes to the device.
    ///
    /// # Safety
    ///
    /// The visited value is unchanged, and `leaves` are the device addresses of its leaves.
    pub unsafe fn send(&mut self, route: Route<'_>, leaves: &[usize], inline: usize, writable: bool) -> Result<()> {
        self.inline = inline.min(self.nodes.len());
        let sent = &mut self.nodes[self.inline..];
        if writable && route.device.gpu().is_none() {
            self.home = Home::Heap;
            sent.iter_mut().for_each(|node| node.address = heap(node.layout).expose_provenance());
        } else if !sent.is_empty() {
            let allocation = route.allocate(self.bytes.len())?;
            sent.iter_mut().for_each(|node| node.address = allocation.address + node.offset);
            self.home = Home::Device(allocation);
        }
        for (offset, part) in &mut self.parts {
            let Part::Link(link) = part else { continue };
            let address = match link.referent {
                Referent::Nothing => link.elements.align(),
                // An inline node gets its address on the device.
                Referent::Node(node) => self.nodes[node].address.max(link.elements.align()),
                Referent::Leaf(leaf) if link.owned && matches!(self.home, Home::Heap) => {
                    let loan = heap(link.elements);
                    // SAFETY: the leaf is in host memory, and has the size of the loan.
                    unsafe { loan.copy_from(ptr::with_exposed_provenance(leaves[leaf]), link.elements.size()) };
                    link.loan = Some((loan, leaves[leaf]));
                    loan.expose_provenance()
                }
                Referent::Leaf(leaf) => leaves[leaf],
            };
            // SAFETY: the host's pointer is as it was visited, and the offset is that of its copy.
            unsafe { (link.redirect)(link.host, self.bytes.at(*offset), address, link.len) };
        }
        let transfers = match &self.home {
            Home::Parameters => return Ok(()),
            Home::Device(allocation) => vec![Transfer::new(self.bytes.at(0), allocation.address, self.bytes.len())],
            Home::Heap => (self.nodes[self.inline..].iter())
                .map(|node| Transfer::new(self.bytes.at(node.offset), node.address, node.layout.size()))
                .collect(),
        };
        // SAFETY: each destination was just allocated with that size.
        unsafe { route.upload(&transfers) }
    }

    pub fn node_bytes(&mut self, node: usize) -> *const u8 {
        self.bytes.at(self.nodes[node].offset)
    }

    pub fn node_address(&self, node: usize) -> usize {
        self.nodes[node].address
    }

    /// Fetches the image after a kernel has had it writable, and checks that its shape is intact.
    pub fn fetch(&mut self) -> Result<()> {
        let mut after = self.bytes.clone();
        let intact = match mem::take(&mut self.home) {
            Home::Parameters => true,
            Home::Device(allocation) => {
                let all = Transfer::new(after.at(0), allocation.address, after.len());
                // SAFETY: both sides have the image's size, and the kernel has ended.
                unsafe { allocation.device.download(&[all]) }?;
                self.compare(&mut after, false)
            }
            Home::Heap => self.compare(&mut after, true),
        };
        self.accept(intact, after)
    }

    /// [`fetch`](Self::fetch) behind a deferred kernel. The result makes the check after the wait.
    pub fn fetch_later(mut self, stream: &dyn Stream) -> Result<impl FnOnce() -> Result<()> + use<>> {
        let mut staged = None;
        if let Home::Device(allocation) = mem::take(&mut self.home) {
            let mut all = [Transfer::new(ptr::null(), allocation.address, self.bytes.len())];
            // SAFETY: the allocation has the image's size.
            staged = Some((unsafe { stream.download(&mut all) }?, all[0].host));
        }
        Ok(move || {
            let Some((_stage, bytes)) = staged else { return Ok(()) };
            let mut after = self.bytes.clone();
            // SAFETY: the stage is alive, and the stream has filled it with an image.
            unsafe { after.at(0).copy_from(bytes, after.len()) };
            let intact = self.compare(&mut after, false);
            // The variable is not borrowed now.
            let intact = intact && self.truncations.is_empty();
            self.accept(intact, after)
        })
    }

    fn accept(&mut self, intact: bool, after: Bytes) -> Result<()> {
        self.after = after;
        let cause = "the region moved, replaced or regrew one of its buffers, or changed a variant that holds one; \
                     only plain data comes back from a device, and without `nowait` the length of a shortened `Vec` of it";
        if intact { Ok(()) } else { Err(Error::new(ErrorKind::Mapping, cause)) }
    }

    /// Compares the parts, outermost first. From the heap, a node is read and freed only once the
    /// pointer to it has proved unchanged; past a changed one nothing is known, and the rest leaks.
    fn compare(&mut self, after: &mut Bytes, from_heap: bool) -> bool {
        let reclaim = |node: &Node, after: &mut Bytes| {
            let memory = ptr::with_exposed_provenance_mut::<u8>(node.address);
            // SAFETY: nothing points to this allocation any more but the unchanged pointer.
            unsafe {
                after.at(node.offset).copy_from(memory, node.layout.size());
                alloc::dealloc(memory, node.layout);
            }
        };
        if from_heap && self.inline == 0 {
            reclaim(&self.nodes[0], after);
        }
        let mut parts = mem::take(&mut self.parts);
        let intact = parts.iter().all(|(offset, part)| {
            let (was, is) = (self.bytes.at(*offset), after.at(*offset));
            // SAFETY: both are the bytes of the part's type, since all around them is unchanged.
            unsafe {
                match part {
                    Part::Variant { same } => same(was, is),
                    Part::Default { drop } => {
                        drop(if from_heap { is } else { was });
                        true
                    }
                    Part::Link(link) => {
                        let is_root = self.inline > 0 && *offset < self.nodes[0].layout.size();
                        let same = is_root
                            || match (link.change)(was, is) {
                                Change::None => true,
                                // Elements that own buffers would have to be dropped.
                                Change::Truncated(len) if matches!(link.referent, Referent::Leaf(_)) => {
                                    self.truncations.extend((link.length == Length::Returned).then_some((
                                        link.truncate,
                                        link.host,
                                        len,
                                    )));
                                    link.length != Length::Refused
                                }
                                Change::Truncated(_) | Change::Other => false,
                            };
                        match (link.referent, link.loan) {
                            (Referent::Node(node), _) if same && from_heap => reclaim(&self.nodes[node], after),
                            (_, Some((loan, leaf))) if same => {
                                loan.copy_to(ptr::with_exposed_provenance_mut(leaf), link.elements.size());
                                alloc::dealloc(loan, link.elements);
                            }
                            _ => {}
                        }
                        same
                    }
                }
            }
        });
        parts.clear();
        intact
    }

    /// Adds what the kernel has done to the fetched image's atomic fields.
    pub fn list_atomic_changes(&mut self, changes: &mut AtomicChanges) {
        for &Return { offset, leaf } in self.returns.iter().filter(|field| field.leaf.is_atomic()) {
            // SAFETY: the field lies at this offset in both.
            unsafe { changes.add(leaf, self.bytes.at(offset), self.after.at(offset)) };
        }
    }

    /// Writes the fetched image's other plain fields to the host, and its lengths.
    ///
    /// # Safety
    ///
    /// The visited value is still borrowed as it was.
    pub unsafe fn deliver(&mut self) {
        for &Return { offset, leaf } in self.returns.iter().filter(|field| !field.leaf.is_atomic()) {
            // SAFETY: only fields that may be written were recorded.
            unsafe { leaf.host.copy_from_nonoverlapping(self.after.at(offset), leaf.bytes) };
        }
        // SAFETY: only pointers that may be written were recorded.
        self.truncations.iter().for_each(|&(truncate, host, len)| unsafe { truncate(host, len) });
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        if matches!(self.home, Home::Heap) {
            // The launch has failed already; this only frees what can be freed.
            let _ = self.fetch();
        }
        for (offset, part) in &self.parts {
            if let Part::Default { drop } = part {
                // SAFETY: the value that `add_default` wrote is still there.
                unsafe { drop(self.bytes.at(*offset)) };
            }
        }
    }
}

/// # Safety
///
/// `bytes` are those of a `T`, whose pointers the caller does not follow.
unsafe fn peek<T>(bytes: *const u8) -> ManuallyDrop<T> {
    // SAFETY: the copy is never dropped, and its pointers are not followed.
    unsafe { bytes.cast::<ManuallyDrop<T>>().read_unaligned() }
}

fn heap(layout: Layout) -> *mut u8 {
    // SAFETY: nodes and leaves are never empty.
    let memory = unsafe { alloc::alloc(layout) };
    if memory.is_null() {
        alloc::handle_alloc_error(layout);
    }
    memory
}
