//! A strict PTX interpreter behind the CUDA driver API.
//!
//! A call passes through five layers, each of which knows only those after it: [`api`] holds the C
//! entry points, `driver` the contexts, modules and streams, `machine` runs a grid, `order` finds
//! races, and `ptx` decodes a module's text. On request `sass` runs a grid's machine code instead.

pub mod api;

mod address;
mod config;
mod driver;
mod float;
mod hardware;
mod machine;
mod memory;
mod order;
mod ptx;
mod random;
mod sass;
mod status;
mod storage;

pub use status::Status;
