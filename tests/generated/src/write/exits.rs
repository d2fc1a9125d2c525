//! `return` and `?`. In a parallel loop they end their own iteration, and the function then gives the earliest's value.

use super::bindings::Binding;
use super::integer::Type;
use super::scope::Scope;
use super::{Statements, Writer};

/// How a function may end early.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Number,
    Result,
    Option,
}

impl Ending {
    pub fn ty(self) -> &'static str {
        match self {
            Self::Number => "u64",
            Self::Result => "Result<u64, u64>",
            Self::Option => "Option<u64>",
        }
    }

    pub fn success(self, number: &str) -> String {
        match self {
            Self::Number => number.to_owned(),
            Self::Result => format!("Ok({number})"),
            Self::Option => format!("Some({number})"),
        }
    }

    fn failure(self, number: &str) -> String {
        match self {
            Self::Number => format!("!{number}"),
            Self::Result => format!("Err({number})"),
            Self::Option => "None".to_owned(),
        }
    }

    /// What makes a number of the function's value.
    pub fn unwrapping(self) -> &'static str {
        match self {
            Self::Number => "",
            Self::Result => ".unwrap_or_else(|error| !error)",
            Self::Option => ".unwrap_or(u64::MAX)",
        }
    }
}

/// The way out from a point of the program.
#[derive(Clone)]
pub struct WayOut {
    pub ending: Ending,
    /// In a parallel loop, the twin's label for it. Its variable for the earliest exit has the same name.
    pub through: Option<String>,
}

impl WayOut {
    /// The twin's `return`.
    fn serially(&self, value: &str) -> String {
        match &self.through {
            Some(exit) => format!("{exit}.get_or_insert({value}); continue '{exit};"),
            None => format!("return {value};"),
        }
    }
}

/// What the twin has around a parallel loop, for the exits in it.
#[derive(Default)]
pub struct Gathering {
    pub before: String,
    pub label: String,
    pub after: String,
}

/// Leads the way out through the parallel loop that is being written.
pub fn gather(w: &mut Writer) -> Gathering {
    let Some(outer) = w.scope.way_out.clone() else { return Gathering::default() };
    let exit = w.unique("exit");
    w.scope.way_out = Some(WayOut { through: Some(exit.clone()), ..outer });
    Gathering {
        before: format!("let mut {exit}: Option<{}> = None;", outer.ending.ty()),
        label: format!("'{exit}: "),
        after: format!("if let Some(earliest) = {exit} {{ {} }}", outer.serially("earliest")),
    }
}

fn can_fail(scope: &Scope) -> bool {
    scope.way_out.as_ref().is_some_and(|it| it.ending != Ending::Number)
}

const EXITS: Statements = ways![2 early_return, 3 question_mark if can_fail];

pub fn sometimes(w: &mut Writer, percent: u32) {
    if w.scope.way_out.is_some() && w.chance(percent) {
        w.write(EXITS);
    }
}

fn way_out(w: &Writer) -> WayOut {
    w.scope.way_out.clone().expect("an exit has a way out")
}

fn early_return(w: &mut Writer) {
    let (way_out, condition, number) = (way_out(w), w.condition(), w.value().cast(Type::U64).receiver());
    let value = if w.chance(60) { way_out.ending.failure(&number) } else { way_out.ending.success(&number) };
    w.text.differing(
        format!("if {condition} {{ return {value}; }}"),
        format!("if {condition} {{ {} }}", way_out.serially(&value)),
    );
}

/// The error is a `u32`, which `?` converts.
fn question_mark(w: &mut Writer) {
    let (way_out, code) = (way_out(w), w.value());
    w.text.line(format!("let code = {code};"));
    let binding = Binding::new(w);
    let (name, attempt) = (binding.name, format!("{}.checked_sub(1)", binding.value.receiver()));
    let with_error = if way_out.ending == Ending::Result { ".ok_or(code)" } else { "" };
    let leave = way_out.serially(&way_out.ending.failure("code.into()"));
    w.text.differing(
        format!("let {name} = {attempt}{with_error}?;"),
        format!("let Some({name}) = {attempt} else {{ {leave} }};"),
    );
    binding.declare(&mut w.scope);
}
