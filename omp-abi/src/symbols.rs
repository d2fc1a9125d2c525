//! The names of kernels and variables, and what the linker knows of the launch state.

/// In a device's module, the address of its heap. It stays null if there was no room for one.
/// The runtime writes it if some kernel [uses the heap](crate::image::Kernel::uses_heap).
pub const HEAP: &str = "omp_device_heap_address";

/// Where the launch state has a `u32` that is 0 unless atomic operations need the system's scope.
pub const IS_SYSTEM_SCOPE_OFFSET: usize = 16;

/// Followed by a function's name, a hook that does nothing on the host, and is an error in device code.
pub const HOST_ONLY: &str = "omp.host_only.";

/// Followed by a key that is unique in the program, the host's symbol of a static with `#[declare_target]`.
pub const HOST_STATIC: &str = "omp.static.";

const DEVICE_STATIC: &str = "omp_static_";

/// The entry of a region's kernel.
pub fn kernel(region: &str, id: u128) -> String {
    format!("{region}_{id:032x}")
}

/// A device's copy of the static with this key. It has only characters that every target allows.
pub fn device_static(key: &str) -> String {
    key.bytes().fold(DEVICE_STATIC.to_owned(), |symbol, byte| symbol + &format!("{byte:02x}"))
}

/// Undoes [`device_static`]; `None` for any other symbol.
pub fn key_of_device_static(symbol: &str) -> Option<String> {
    let hex = symbol.strip_prefix(DEVICE_STATIC)?;
    let byte = |start| u8::from_str_radix(hex.get(start..start + 2)?, 16).ok();
    String::from_utf8((0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?).ok()
}
