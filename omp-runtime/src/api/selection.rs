//! What `metadirective` and `declare variant` ask of their context, and what `dispatch` tells them.

use std::cell::Cell;
use std::env::consts::ARCH;
use std::marker::PhantomData;

use omp_abi::hooks::{architecture_code, instruction_set_code};

pub use super::routines::{INITIAL_DEVICE, get_default_device, in_parallel};
use super::routines::{get_mapped_ptr, is_initial_device, set_default_device};
use crate::device::devices;
use crate::exec::cpu::Place;
use crate::exec::gpu::{self, hooks};

/// What a device may have or be. Names stand as their codes, which fold on a GPU.
#[derive(Clone, Copy)]
pub enum Property {
    Host,
    NoHost,
    Cpu,
    Gpu,
    Arch(u64),
    Isa(u64),
}

/// Whether the device that runs the caller has it. On a GPU that is a constant.
#[inline(always)]
pub fn has(property: Property) -> bool {
    if gpu::is_running() {
        // SAFETY: this is a GPU.
        unsafe { gpu_has(property, hooks::architecture(), hooks::instruction_set()) }
    } else {
        cpu_has(property, is_initial_device)
    }
}

/// Whether the device with this number has it, or else the default device. A region knows only its own.
#[inline(always)]
#[track_caller]
pub fn target_has(device: Option<i32>, property: Property) -> bool {
    if is_in_region() { has(property) } else { numbered_has(device, property) }
}

#[track_caller]
fn numbered_has(number: Option<i32>, property: Property) -> bool {
    let device = match devices().and_then(|devices| devices.for_directive(number)) {
        Ok(device) => device,
        Err(error) => error.throw(),
    };
    match device.gpu().map(|gpu| gpu.hardware()) {
        Some(it) => gpu_has(property, architecture_code(it.architecture), instruction_set_code(it.instruction_set)),
        None => cpu_has(property, || device.is_host()),
    }
}

#[inline(always)]
fn gpu_has(property: Property, architecture: u64, instruction_set: u64) -> bool {
    match property {
        Property::Host | Property::Cpu => false,
        Property::NoHost | Property::Gpu => true,
        Property::Arch(code) => code == architecture,
        Property::Isa(code) => code == instruction_set,
    }
}

#[inline(always)]
fn cpu_has(property: Property, is_host: impl FnOnce() -> bool) -> bool {
    match property {
        Property::Host => is_host(),
        Property::NoHost => !is_host(),
        Property::Cpu => true,
        Property::Gpu => false,
        Property::Arch(code) => code == const { architecture_code(ARCH) },
        Property::Isa(code) => processor_has(code),
    }
}

#[inline]
fn processor_has(instruction_set: u64) -> bool {
    #[allow(unused_macros, reason = "other processors have no names")]
    macro_rules! any_of {
        ($detect:ident: $($name:tt)*) => {
            $((instruction_set == const { instruction_set_code($name) } && std::arch::$detect!($name)))||*
        };
    }
    cfg_select! {
        target_arch = "x86_64" => any_of! {
            is_x86_feature_detected: "sse" "sse2" "sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "avx" "avx2" "fma" "f16c"
            "bmi1" "bmi2" "avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"
        },
        target_arch = "aarch64" => any_of!(is_aarch64_feature_detected: "neon" "sve" "sve2"),
        _ => false,
    }
}

#[inline(always)]
pub fn is_in_region() -> bool {
    gpu::is_running() || Place::current().device.is_some()
}

/// The word that a `dispatch` construct leaves for the function that it calls.
#[derive(Clone, Copy)]
pub struct Dispatch {
    /// Without its path. A function without variants leaves the word, and those that it calls must too.
    pub function: &'static str,
    pub novariants: bool,
    pub nocontext: bool,
    /// The arguments of `is_device_ptr`, counted from the last, which is the same with a receiver and without.
    pub device_pointers: &'static [usize],
}

thread_local! {
    static WORD: Cell<Option<Dispatch>> = const { Cell::new(None) };
}

/// Ends the construct when dropped.
pub struct Dispatching {
    outer_device: Option<i32>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Dispatch {
    #[track_caller]
    pub fn begin(self, device: Option<i32>) -> Dispatching {
        let outer_device = device.map(|_| get_default_device());
        device.into_iter().for_each(set_default_device);
        WORD.set(Some(self));
        Dispatching { outer_device, _stays_on_its_thread: PhantomData }
    }
}

impl Drop for Dispatching {
    fn drop(&mut self) {
        WORD.set(None);
        self.outer_device.into_iter().for_each(set_default_device);
    }
}

/// The name that a function was declared with, whatever it was imported as.
pub fn name_of<F>(_: &F) -> &'static str {
    let (path, mut depth) = (std::any::type_name::<F>(), 0);
    let is_outside_generics = |&(at, letter): &(usize, char)| {
        let is_closing = letter == '>' && !path[..at].ends_with('-');
        depth += i32::from(is_closing) - i32::from(letter == '<');
        depth == 0 && letter != '<'
    };
    let end = path.char_indices().rev().find(is_outside_generics).map_or(0, |(at, letter)| at + letter.len_utf8());
    path[..end].trim_end_matches("::").rsplit("::").next().unwrap_or_default()
}

/// How a function with variants was called.
pub struct Call(Option<Dispatch>);

impl Call {
    #[inline(always)]
    pub fn to(function: &str) -> Self {
        if gpu::is_running() {
            return Self(None);
        }
        Self(WORD.get().filter(|word| word.function == function).inspect(|_| WORD.set(None)))
    }

    #[inline(always)]
    pub fn takes_variants(&self) -> bool {
        self.0.is_none_or(|word| !word.novariants)
    }

    #[inline(always)]
    pub fn is_dispatched(&self) -> bool {
        self.0.is_some_and(|word| !word.nocontext)
    }

    /// For `need_device_ptr`. As in `use_device_ptr`, one that is not mapped keeps its value.
    #[inline(always)]
    #[track_caller]
    pub fn device_pointer<P: RawPointer>(&self, from_end: usize, pointer: P) -> P {
        if self.0.is_none_or(|word| word.device_pointers.contains(&from_end)) {
            return pointer;
        }
        match get_mapped_ptr(pointer.into_const(), get_default_device()) {
            Ok(mapped) if mapped.is_null() => pointer,
            Ok(mapped) => P::from_mut(mapped),
            Err(error) => error.throw(),
        }
    }
}

#[diagnostic::on_unimplemented(message = "`need_device_ptr` takes a raw pointer, and not `{Self}`")]
pub trait RawPointer: Copy {
    type Element;

    fn into_const(self) -> *const Self::Element;
    fn from_mut(pointer: *mut Self::Element) -> Self;
}

impl<T> RawPointer for *const T {
    type Element = T;

    fn into_const(self) -> *const T {
        self
    }

    fn from_mut(pointer: *mut T) -> Self {
        pointer
    }
}

impl<T> RawPointer for *mut T {
    type Element = T;

    fn into_const(self) -> *const T {
        self
    }

    fn from_mut(pointer: *mut T) -> Self {
        pointer
    }
}

#[cfg(test)]
mod tests {
    use super::name_of;

    #[test]
    fn a_name_has_neither_its_path_nor_its_generics() {
        let generic = std::convert::identity::<fn(u8) -> Vec<u8>>;
        assert_eq!([name_of(&generic), name_of(&<Vec<u8>>::len), name_of(&u8::clone)], ["identity", "len", "clone"]);
    }
}
