//! Writes the program of a seed.
//!
//! Each choice is made from a table of *ways*. To add a way to write, add a function, and a row for it in the table
//! of its module. The report counts programs by the ways that they use, and the command line can select by them.

/// A table of [`Way`]s. A row is a weight, a function, and perhaps a condition on the [`Scope`].
macro_rules! ways {
    ($($weight:literal $write:ident $(if $applies:expr)?),* $(,)?) => {
        &[$($crate::write::Way {
            name: stringify!($write),
            weight: $weight,
            applies: ways!(@applies $($applies)?),
            write: $write,
        }),*]
    };
    (@applies) => { |_| true };
    (@applies $applies:expr) => { $applies };
}

mod bindings;
mod blocks;
mod clauses;
mod closures;
mod constructs;
mod data;
mod exits;
mod function;
mod grids;
mod headers;
mod indices;
mod integer;
mod items;
mod rewrites;
mod scope;
mod stores;
mod text;
mod work;

use std::collections::BTreeSet;
use std::mem;

use fastrand::Rng;

use integer::{Expr, Type};
use scope::{Level, Scope};
use text::{Mark, Text};

pub struct Program {
    pub seed: u64,
    pub region: String,
    pub serial: String,
    pub ways: BTreeSet<&'static str>,
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut writer = Writer {
            scope: function::outermost_scope(&mut random),
            habits: stores::Habits::new(&mut random),
            room: [0, 1, 1, 1, 2, 2, 3, 6][random.usize(..8)],
            random,
            text: Text::default(),
            preamble: Text::default(),
            ways: BTreeSet::new(),
            surroundings: Surroundings::default(),
            names: 0,
        };
        let text = function::write(&mut writer);
        Self { seed, region: text.region(), serial: text.serial(), ways: writer.ways }
    }
}

struct Way<F> {
    name: &'static str,
    weight: u32,
    applies: fn(&Scope) -> bool,
    write: F,
}

type Ways<F> = &'static [Way<F>];
type Statements = Ways<fn(&mut Writer)>;

/// Where the construct that is being written declares its clauses' variables, and which of them to show after it.
#[derive(Default)]
struct Surroundings {
    ahead: Mark,
    results: Vec<Expr>,
    is_deferred: bool,
}

struct Writer {
    random: Rng,
    /// The function's body.
    text: Text,
    /// The items before the function.
    preamble: Text,
    scope: Scope,
    habits: stores::Habits,
    surroundings: Surroundings,
    ways: BTreeSet<&'static str>,
    names: usize,
    /// How many more bindings and plain blocks the program may have. A fault shows best where little else is wrong.
    room: usize,
}

impl Writer {
    fn way<F: Copy>(&mut self, ways: &[Way<F>]) -> F {
        let open: Vec<_> = ways.iter().filter(|way| (way.applies)(&self.scope)).collect();
        let lots: Vec<_> = open.iter().flat_map(|way| (0..way.weight).map(move |_| way)).collect();
        let way = self.one_of(&lots);
        self.ways.insert(way.name);
        way.write
    }

    fn write(&mut self, ways: Statements) {
        self.way(ways)(self);
    }

    fn one_of<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())].clone()
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn takes_room(&mut self, percent: u32) -> bool {
        let takes = self.room > 0 && self.chance(percent);
        self.room -= usize::from(takes);
        takes
    }

    fn any_type(&mut self) -> Type {
        match self.random.u8(..8) {
            0..4 => Type::USIZE,
            4 => Type::U8,
            _ => self.one_of(&Type::ALL),
        }
    }

    /// A name that nothing else has.
    fn unique(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// A name for a pattern. There are few, so that they often hide one another.
    fn name(&mut self) -> &'static str {
        self.name_from(&["a", "a", "b", "i", "j", "n", "K", "N"])
    }

    fn name_from(&mut self, own: &[&'static str]) -> &'static str {
        let callers = self.scope.callers_names.iter().map(|&(name, _)| name).filter(|&name| name != "$m");
        let all = own.iter().copied().chain(callers.flat_map(|name| [name; 2]));
        let free: Vec<_> = all.filter(|name| self.scope.can_bind(name)).collect();
        if free.is_empty() { "unhidden" } else { self.one_of(&free) }
    }

    /// Forgets afterwards what `write` declares.
    fn scoped(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = self.scope.clone();
        write(self);
        self.scope = outer;
    }

    /// Makes the choices of `write` from a seed of its own.
    fn seeded<T>(&mut self, seed: u64, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.random, Rng::with_seed(seed));
        let written = write(self);
        self.random = outer;
        written
    }

    /// The rest of a block: some bindings, and then an inner block or the work of this level.
    fn body(&mut self) {
        let is_thread = self.scope.level == Level::Thread;
        let is_outermost = matches!(self.scope.level, Level::Host | Level::Region);
        for _ in 0..2 {
            if self.takes_room(if is_outermost { 12 } else { 30 }) {
                self.write(bindings::BINDINGS);
            }
        }
        exits::sometimes(self, if is_outermost { 8 } else { 60 });
        if !is_thread && self.chance(8) {
            closures::declare(self);
        }
        if self.takes_room(if is_thread { 60 } else { 12 }) {
            self.scoped(|w| w.write(blocks::BLOCKS));
        } else if is_thread {
            self.write(stores::STORES);
        } else {
            constructs::write(self);
        }
    }
}
