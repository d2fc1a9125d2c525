//! Withholds pages from all threads but those that run a kernel, by the processor's protection keys.
//!
//! A page can be given a key, and each thread has a register that says which keys it may use; by default, none.
//! A thread that touches a withheld page gets a `SIGSEGV`, waits in the handler until the page is released,
//! and then repeats its instruction. Where the processor or the kernel has no keys, nothing is withheld.

use std::arch::asm;
use std::ffi::{c_int, c_long, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{io, mem, ptr, thread};

/// From Linux's `<asm-generic/mman-common.h>` and `<asm-generic/siginfo.h>`.
const PKEY_DISABLE_ACCESS: c_long = 1;
const SEGV_PKUERR: c_int = 4;
/// The key that all pages start with, and that all threads may use.
const COMMON_KEY: c_long = 0;
const PAGE: usize = 4096;

static KEY: OnceLock<Option<c_long>> = OnceLock::new();
static PROGRAMS_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();
/// All pages that were ever withheld lie between these.
static LOWEST: AtomicUsize = AtomicUsize::new(usize::MAX);
static HIGHEST: AtomicUsize = AtomicUsize::new(0);
static ARE_WITHHELD: AtomicBool = AtomicBool::new(false);
static WAITING: AtomicUsize = AtomicUsize::new(0);

/// Releases the pages when dropped.
pub(super) struct Withheld<I: Iterator<Item = *mut [u8]>> {
    values: I,
    _own: Option<Admitted>,
}

/// Withholds the pages of these values from all threads but the caller, and those that are [admitted](admit).
///
/// # Safety
///
/// Each value starts a writable page, and shares none with anything else. No other [`Withheld`] lives.
pub(super) unsafe fn withhold<I: Iterator<Item = *mut [u8]> + Clone>(values: I) -> Option<Withheld<I>> {
    let key = (*KEY.get_or_init(set_up))?;
    // Kernels that follow each other closely would starve those who wait.
    while WAITING.load(SeqCst) > 0 {
        thread::yield_now();
    }
    ARE_WITHHELD.store(true, SeqCst);
    for value in values.clone() {
        LOWEST.fetch_min(value.addr(), SeqCst);
        HIGHEST.fetch_max((value.addr() + value.len()).next_multiple_of(PAGE), SeqCst);
        give_key(value, key);
    }
    Some(Withheld { values, _own: admit() })
}

impl<I: Iterator<Item = *mut [u8]>> Drop for Withheld<I> {
    fn drop(&mut self) {
        self.values.by_ref().for_each(|value| give_key(value, COMMON_KEY));
        ARE_WITHHELD.store(false, SeqCst);
    }
}

fn give_key(value: *mut [u8], key: c_long) {
    let access = c_long::from(libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: `withhold` was given pages that have this access already, and hold nothing else.
    let status = unsafe { libc::syscall(libc::SYS_pkey_mprotect, value.addr(), value.len(), access, key) };
    assert!(status == 0, "cannot protect a declared static: {}", io::Error::last_os_error());
}

/// Gives the thread back its former rights when dropped.
pub(crate) struct Admitted(u32);

/// Lets the calling thread use withheld pages.
pub(crate) fn admit() -> Option<Admitted> {
    let key = (*KEY.get()?)?;
    // SAFETY: there is a key, so the processor has the register. It has two bits for each, which forbid.
    unsafe {
        let former = rights();
        set_rights(former & !(0b11 << (2 * key)));
        Some(Admitted(former))
    }
}

/// For the start of a thread, which has the rights of the one that made it.
pub(crate) fn renounce() {
    if let Some(Some(key)) = KEY.get() {
        // SAFETY: there is a key, so the processor has the register; the common key's bits stay.
        unsafe { set_rights(rights() | 1 << (2 * key)) }
    }
}

impl Drop for Admitted {
    // In a user's crate, assembly has a place in the source that any edit moves, which spoils the linker's cache.
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: `admit` has read this value from the register.
        unsafe { set_rights(self.0) }
    }
}

/// # Safety
///
/// The processor has protection keys.
unsafe fn rights() -> u32 {
    let rights;
    // SAFETY: given that, it only reads a register.
    unsafe { asm!("rdpkru", in("ecx") 0, out("eax") rights, out("edx") _, options(nostack, preserves_flags)) };
    rights
}

/// # Safety
///
/// The processor has protection keys, and `rights` allows the common one.
unsafe fn set_rights(rights: u32) {
    // SAFETY: given that, it only writes a register. Without `nomem`, no access moves across it.
    unsafe { asm!("wrpkru", in("eax") rights, in("ecx") 0, in("edx") 0, options(nostack, preserves_flags)) };
}

fn set_up() -> Option<c_long> {
    // SAFETY: the call takes two numbers.
    let key = unsafe { libc::syscall(libc::SYS_pkey_alloc, 0 as c_long, PKEY_DISABLE_ACCESS) };
    if key < 0 {
        return None;
    }
    // SAFETY: zeros are a `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &raw mut action);
        PROGRAMS_HANDLER.get_or_init(|| action);
        action.sa_sigaction = (on_fault as *const ()).addr();
        // A stack's overflow can only be handled on another.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &raw const action, ptr::null_mut());
    }
    Some(key)
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the details of a `SIGSEGV`, which has an address.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr().addr()) };
    if code == SEGV_PKUERR && (LOWEST.load(SeqCst)..HIGHEST.load(SeqCst)).contains(&address) {
        WAITING.fetch_add(1, SeqCst);
        while ARE_WITHHELD.load(SeqCst) {
            thread::sleep(Duration::from_micros(50));
        }
        WAITING.fetch_sub(1, SeqCst);
        return;
    }
    let Some(programs) = PROGRAMS_HANDLER.get() else { return };
    // SAFETY: the flags say which signature a handler has. Without one, the repeated fault ends the process.
    unsafe {
        match programs.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => _ = libc::signal(signal, libc::SIG_DFL),
            handler if programs.sa_flags & libc::SA_SIGINFO == 0 => {
                mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal);
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                signal, info, context,
            ),
        }
    }
}
