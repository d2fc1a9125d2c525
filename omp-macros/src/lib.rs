//! The macros of `omp-runtime`, which re-exports them. Depend on that crate, not on this one.
//!
//! A function goes through four stages, each of which hands values to the next: [`parse`] makes a
//! tree, [`check`] a model of its variables and constructs, [`plan`] the decisions, and [`emit`] the
//! calls into the runtime. None of them knows of any device.

#![warn(missing_docs)]
#![allow(rustdoc::private_intra_doc_links)]

mod check;
mod declare;
mod emit;
mod errors;
mod fragment;
mod function;
mod parse;
mod plan;
#[cfg(test)]
mod tests;

use declare::private::Owner;
use function::Attribute;
use proc_macro::TokenStream;

/// Makes the body of a function or method a target region: a call maps its arguments, runs it on
/// the device, and unmaps them.
///
/// It takes the clauses of `target`. Without one, a `&` argument is mapped `to`, a `&mut` one
/// `tofrom`, and a value is `firstprivate`. Directives stand in the body as `#[omp(...)]`.
#[proc_macro_attribute]
pub fn target(clauses: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(Attribute::Target(clauses.into()), item.into()).into()
}

/// Lets `#[omp(target ...)]` stand on the loops and blocks of a host function.
#[proc_macro_attribute]
pub fn offload(clauses: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(Attribute::Offload(clauses.into()), item.into()).into()
}

/// What `#[offload]` does for a function, for the statements in it: in a closure, or in a macro of your own.
///
/// It cannot see declarations, so it takes the lower-case names for variables, and their uses tell which are written.
#[proc_macro]
pub fn region(statements: TokenStream) -> TokenStream {
    fragment::region(statements.into()).into()
}

/// Lets a closure that borrows cross to a device. Each launch maps the variables and fields that it uses, by the rules
/// without a clause.
///
/// The result is an ordinary closure, which is `Copy` unless it is `move`. It only reads what it uses, apart from atomics.
/// It cannot see declarations, so it takes the lower-case names for variables.
#[proc_macro]
pub fn closure(closure: TokenStream) -> TokenStream {
    fragment::closure(closure.into()).into()
}

/// Gives a static a copy on each device (`enter`, `link`), or lets a function hold directives or
/// take `device_type` or `indirect`. Other functions run on a device without it.
#[proc_macro_attribute]
pub fn declare_target(clauses: TokenStream, item: TokenStream) -> TokenStream {
    declare::target::expand(clauses.into(), item.into()).into()
}

/// Gives each team a copy of a `static mut`, in team memory. It is declared without a value, and dereferences to the copy.
#[proc_macro_attribute]
pub fn groupprivate(clauses: TokenStream, item: TokenStream) -> TokenStream {
    declare::private::expand(Owner::Team, clauses.into(), item.into()).into()
}

/// Gives each thread of the host's constructs a copy of a `static mut`, which dereferences to that.
#[proc_macro_attribute]
pub fn threadprivate(clauses: TokenStream, item: TokenStream) -> TokenStream {
    declare::private::expand(Owner::Thread, clauses.into(), item.into()).into()
}

/// Gives a function a variant, which a call runs in its place where the context selector matches:
/// `#[declare_variant(on_gpu, match(device = {kind(gpu)}))]`. Of several, the one with the best score runs.
#[proc_macro_attribute]
pub fn declare_variant(clauses: TokenStream, item: TokenStream) -> TokenStream {
    declare::variant::expand(clauses.into(), item.into()).into()
}

/// Takes the clauses of `declare simd`, and has the function inlined into the loops that vectorise it.
#[proc_macro_attribute]
pub fn declare_simd(clauses: TokenStream, item: TokenStream) -> TokenStream {
    declare::simd::expand(clauses.into(), item.into()).into()
}

/// Implements `omp::Map` for a struct or enum, deeply.
///
/// With `map` clauses only the fields that they name are mapped, and the rest hold their `Default`
/// on the device. With a name first, the mapper applies only where a clause says `mapper(name)`.
#[proc_macro_attribute]
pub fn declare_mapper(clauses: TokenStream, item: TokenStream) -> TokenStream {
    declare::mapper::declare(clauses.into(), item.into()).into()
}

/// Implements `omp::Plain` for a `Copy` struct or enum whose fields are all `Plain`.
#[proc_macro_derive(Plain)]
pub fn plain(item: TokenStream) -> TokenStream {
    declare::mapper::plain(item.into()).into()
}

/// A stand-alone directive: `target update`, `target enter data`, `target exit data`, `interop`, `taskwait`,
/// `barrier`, `flush`, `scan`, `requires` or `declare reduction`.
#[proc_macro]
pub fn omp(directive: TokenStream) -> TokenStream {
    declare::stand_alone(directive.into()).into()
}
