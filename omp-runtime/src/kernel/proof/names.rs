//! Checks on what the user's macros and imports can hide from a directive.

/// Stands under the name of the variable with this number, where the body reaches that another way.
pub struct Witness<const VARIABLE: usize>;

#[diagnostic::on_unimplemented(
    message = "the directive cannot tell what this name means here",
    label = "a macro or an import may have declared it again",
    note = "give one of the two another name"
)]
pub trait Witnesses<const VARIABLE: usize> {}

#[diagnostic::do_not_recommend]
impl<const VARIABLE: usize> Witnesses<VARIABLE> for Witness<VARIABLE> {}

#[inline(always)]
pub fn confirm<const VARIABLE: usize>(_: &(impl Witnesses<VARIABLE> + ?Sized)) {}

/// The language's macros that the analysis relies on.
pub mod macros {
    pub use core::{
        assert, assert_eq, assert_ne, debug_assert, debug_assert_eq, debug_assert_ne, matches, unreachable,
    };
    pub use std::{dbg, eprint, eprintln, format, print, println, write, writeln};
}

/// Needs a borrow to outlive the block that made it, as one of a variable that a macro has declared there does not.
#[inline(always)]
pub fn a_macro_must_not_declare_a_teams_variable_again<Borrows>(_: Borrows) {}

/// The value of statements that a closure runs for their function, so that a macro's `return` does not compile.
pub struct NoReturnFromAConstruct;

#[inline(always)]
pub fn without_return(statements: impl FnOnce() -> NoReturnFromAConstruct) {
    statements();
}
