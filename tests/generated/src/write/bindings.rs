//! Statements that bind a name for the rest of their block.

use super::integer::{Expr, Type};
use super::scope::{Axis, Level, Role, Scope};
use super::{Statements, Writer};

fn on_device(scope: &Scope) -> bool {
    scope.level != Level::Host && !scope.is_on_host
}

pub const BINDINGS: Statements = ways![
    8 plain_let,
    2 mutable_let,
    1 late_let,
    3 destructuring_let,
    1 conditional_let,
    1 let_else if |scope| scope.may_continue,
    3 early_continue if |scope| scope.may_continue,
    1 closure,
    2 macro_binding,
    1 hygienic_macro,
    1 lookalike_macro,
    1 assertion,
    2 lookalike_constructor if on_device,
    8 lookalike_constructor if |scope| scope.level == Level::Region,
    2 lookalike_method if on_device,
    10 lookalike_method if |scope| scope.level == Level::Team && on_device(scope),
];

/// A name and a value for a pattern to bind.
pub struct Binding {
    pub name: &'static str,
    pub value: Expr,
    /// Whether it takes the place of the innermost axis.
    is_axis: bool,
}

impl Binding {
    /// For a pattern that a proof is unlikely to see through. It seldom goes into the index of a store.
    pub fn new(w: &mut Writer) -> Self {
        Self::with_chance_of_axis(w, 10)
    }

    fn with_chance_of_axis(w: &mut Writer, percent: u32) -> Self {
        let (name, innermost) = (w.name(), w.scope.axes.last().cloned().filter(|_| w.chance(percent)));
        // Most programs race in which a binding hides an axis, and does not take its place.
        let others = &w.scope.axes[..w.scope.axes.len() - usize::from(innermost.is_some())];
        let name =
            if others.iter().any(|axis| axis.name == name) && w.chance(80) { w.name_from(&["n", "N"]) } else { name };
        let value = match &innermost {
            Some(axis) => w.carefully(|w| {
                let (along, ty) = (w.along(axis), w.index_type());
                if w.scope.axes.len() == 1 { w.twisted(along) } else { along.cast(ty) }
            }),
            None if w.chance(50) => w.any_index(),
            None => {
                let ty = w.any_type();
                w.term(ty)
            }
        };
        Self { name, value, is_axis: innermost.is_some() }
    }

    pub fn into_usize(self) -> Self {
        Self { value: self.value.cast(Type::USIZE), ..self }
    }

    pub fn declare(&self, scope: &mut Scope) {
        scope.declare(self.name, self.value.ty, Role::Number);
        if let Some(axis) = scope.axes.last_mut().filter(|_| self.is_axis) {
            *axis = Axis { name: self.name, origin: None, extent: axis.extent };
        }
    }
}

/// Writes the lines that `lines` makes of a new binding's name and value.
fn bind<const N: usize>(w: &mut Writer, lines: impl FnOnce(&mut Writer, &str, &Expr) -> [String; N]) {
    let binding = Binding::new(w);
    lines(w, binding.name, &binding.value).into_iter().for_each(|line| w.text.line(line));
    binding.declare(&mut w.scope);
}

fn plain_let(w: &mut Writer) {
    let binding = Binding::with_chance_of_axis(w, 60);
    let Binding { name, value, .. } = &binding;
    let line = w.one_of(&[format!("let {name}: {} = {value};", value.ty), format!("let {name} = {};", value.typed())]);
    w.text.line(line);
    binding.declare(&mut w.scope);
}

fn mutable_let(w: &mut Writer) {
    bind(w, |w, name, value| {
        let change = w.one_of(&[format!("{name} += 1;"), format!("{name} /= 2;"), format!("{name}.clone_from(&1);")]);
        [format!("let mut {name} = {};", value.typed()), change]
    });
}

fn late_let(w: &mut Writer) {
    bind(w, |_, name, value| {
        [format!("let early = {};", value.typed()), format!("let {name};"), format!("{name} = early;")]
    });
}

fn destructuring_let(w: &mut Writer) {
    bind(w, |w, name, value| {
        let value = value.typed();
        [w.one_of(&[
            format!("let ({name}, _) = ({value}, 1);"),
            format!("let [_, {name}] = [0, {value}];"),
            format!("let Pair {{ second: {name}, .. }} = Pair {{ first: 0, second: {value} }};"),
            format!("let &{name} = &({value});"),
            format!("let {name} @ _ = {value};"),
        ])]
    });
}

/// Of two `let`s, `#[cfg]` leaves only the first.
fn conditional_let(w: &mut Writer) {
    bind(w, |_, name, value| {
        [format!("let {name} = {};", value.typed()), format!("#[cfg(any())] let {name} = 0_{};", value.ty)]
    });
}

fn let_else(w: &mut Writer) {
    bind(w, |_, name, value| [format!("let Some({name}) = {}.checked_sub(1) else {{ continue }};", value.receiver())]);
}

fn early_continue(w: &mut Writer) {
    let condition = w.condition();
    w.text.line(format!("if {condition} {{ continue; }}"));
}

fn closure(w: &mut Writer) {
    bind(w, |w, name, value| {
        let (parameter, ty) = (w.name(), value.ty);
        [format!("let next = |{parameter}: {ty}| {parameter} + 1;"), format!("let {name} = next({value});")]
    });
}

fn macro_binding(w: &mut Writer) {
    bind(w, |_, name, value| [format!("bind!({name} = {});", value.typed())]);
}

fn hygienic_macro(w: &mut Writer) {
    // An item would turn the macro's names into constant patterns.
    if w.scope.variables.iter().all(|it| it.role != Role::Item) {
        w.text.line("bind_unseen!();");
    }
}

/// A macro of the user's, under the name of one that only reads its arguments.
fn lookalike_macro(w: &mut Writer) {
    let name = w.one_of(&["debug_assert_eq", "assert_ne"]);
    if !w.preamble.mentions(name) {
        w.preamble.line(format!("macro_rules! {name} {{ ($name:ident, $value:expr) => {{ let $name = $value; }} }}"));
    }
    bind(w, |_, variable, value| [format!("{name}!({variable}, {});", value.typed())]);
}

fn assertion(w: &mut Writer) {
    let number = w.number();
    w.text.line(format!("assert!({}, \"it is seven\");", number.compare("!=", &Expr::literal(7, number.ty))));
}

fn lookalike_constructor(w: &mut Writer) {
    let (binding, constructor) = (Binding::new(w).into_usize(), w.one_of(&["new", "new", "from"]));
    w.text.line(format!("let made = Odd::{constructor}({});", binding.value));
    w.text.line(format!("let {} = made.0;", binding.name));
    binding.declare(&mut w.scope);
}

fn lookalike_method(w: &mut Writer) {
    let (binding, method) = (Binding::new(w).into_usize(), w.one_of(&["abs", "abs", "floor", "len"]));
    w.text.line(format!("let {} = {}.{method}();", binding.name, binding.value.receiver()));
    binding.declare(&mut w.scope);
}
