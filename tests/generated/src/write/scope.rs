//! What is known at a point of the program that is being written.
//!
//! Indices are written by name, so whatever hides a name changes them. The writer need not know what a program
//! computes: the serial twin says that. It keeps to two rules. Loops are short. And no index or condition depends on
//! what the program writes, so the panics that a region may meet do not depend on its schedule.

use super::exits::WayOut;
use super::integer::{Expr, Type};

/// Who runs a statement.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    /// The code of an `#[offload]` function around its regions.
    Host,
    Region,
    Team,
    Thread,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A small number that no iteration changes.
    Size,
    /// Any other number that may go into an index.
    Number,
    /// A number that may only be stored.
    Data,
    /// A constant or static. It hides variables of any hygiene, and no pattern can bind its name.
    Item,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub role: Role,
}

impl Variable {
    pub fn expr(&self) -> Expr {
        Expr::primary(&self.name, self.ty)
    }
}

/// A bound on a loop variable, once its origin is subtracted.
#[derive(Clone, Copy)]
pub enum Extent {
    Literal(usize),
    Variable(&'static str),
}

/// A variable that tells iterations apart.
#[derive(Clone)]
pub struct Axis {
    pub name: &'static str,
    pub origin: Option<Expr>,
    pub extent: Extent,
}

/// A buffer that statements store to.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub name: &'static str,
    /// How many of the axes lie outside its declaration.
    pub outer_axes: usize,
    /// Indices that are made from the same seed have the same form, and so seldom race.
    pub seed: u64,
}

#[derive(Clone)]
pub struct Scope {
    pub level: Level,
    /// Whether host threads run the constructs, without a `target` around them.
    pub is_on_host: bool,
    pub variables: Vec<Variable>,
    pub axes: Vec<Axis>,
    pub target: Buffer,
    /// A buffer that an earlier construct has written.
    pub source: Option<&'static str>,
    /// The item of a loop over `iter_mut` or `chunks_mut`, as a place. The loop has borrowed the target.
    pub item: Option<&'static str>,
    pub may_continue: bool,
    pub way_out: Option<WayOut>,
    /// A closure that gives a value for an index.
    pub reader: Option<String>,
    /// Whether the index that is being written may hold what a proof is unlikely to follow.
    pub is_daring: bool,
    /// In a function that a macro makes, its `$name`s and how its caller spells them.
    pub callers_names: Vec<(&'static str, &'static str)>,
}

impl Scope {
    pub fn declare(&mut self, name: &str, ty: Type, role: Role) {
        self.variables.push(Variable { name: name.to_owned(), ty, role });
    }

    pub fn spelling<'a>(&self, name: &'a str) -> &'a str {
        self.callers_names.iter().find(|(known, _)| *known == name).map_or(name, |(_, spelling)| spelling)
    }

    pub fn get(&self, name: &str) -> Option<Variable> {
        let is_it = |it: &&Variable| it.name == name || it.role == Role::Item && it.name == self.spelling(name);
        self.variables.iter().rfind(is_it).map(|it| Variable { name: name.to_owned(), ..it.clone() })
    }

    pub fn value_of(&self, name: &str) -> Expr {
        self.get(name).expect("it has been declared").expr()
    }

    pub fn can_bind(&self, name: &str) -> bool {
        self.get(name).is_none_or(|it| it.role != Role::Item)
    }

    /// What each declared name now means, from the oldest to the newest.
    pub fn visible(&self) -> Vec<Variable> {
        self.variables.iter().filter_map(|it| self.get(&it.name)).collect()
    }

    /// The parameter `m`, which a macro's caller names.
    pub fn m(&self) -> &'static str {
        if self.callers_names.is_empty() { "m" } else { "$m" }
    }
}
