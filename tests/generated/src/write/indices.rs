//! Index arithmetic, and the values that are stored.

use super::integer::{Expr, Type};
use super::scope::{Axis, Buffer, Extent, Role, Scope};
use super::{Ways, Writer};

fn daring(scope: &Scope) -> bool {
    scope.is_daring
}

/// Small numbers that no iteration changes, unless a name in them has been hidden.
const TERMS: Ways<fn(&mut Writer, Type) -> Expr> = ways![
    6 literal,
    6 parameter,
    3 named_constant,
    3 clamped_cast,
    2 fallible_term,
    1 length_term,
    2 lookalike_term if daring,
    1 function_term if daring,
    6 callers_expression if |scope| !scope.callers_names.is_empty(),
];

fn literal(w: &mut Writer, ty: Type) -> Expr {
    Expr::literal(w.random.usize(..4), ty)
}

fn parameter(w: &mut Writer, ty: Type) -> Expr {
    let name = w.one_of(&["n", "K", w.scope.m()]);
    let variable = w.scope.get(name).filter(|it| it.role == Role::Size || w.scope.is_daring);
    variable.map_or(Expr::literal(1, ty), |it| it.expr().cast(ty))
}

fn named_constant(w: &mut Writer, ty: Type) -> Expr {
    Expr::primary(w.one_of(&["MARGIN", "Narrow::GAP"]), Type::USIZE).cast(ty)
}

/// `k` may be negative, so the cast is not the identity.
fn clamped_cast(w: &mut Writer, ty: Type) -> Expr {
    let through = if w.chance(60) || !w.scope.is_daring { ty } else { w.one_of(&Type::ALL) };
    let (cast, bound) = (w.scope.value_of("k").cast(through), Expr::literal(w.random.usize(2..6), through));
    match w.random.u8(..if w.scope.is_daring { 5 } else { 3 }) {
        0 | 1 => cast.method("min", &bound),
        2 => cast.binary("%", &bound),
        3 => cast.method("rem_euclid", &bound),
        _ => cast.method("max", &bound).with("&", 7),
    }
    .cast(ty)
}

/// It panics for some inputs, but only if it is reached.
fn fallible_term(w: &mut Writer, ty: Type) -> Expr {
    let size = parameter(w, ty);
    if w.chance(50) { size.with("-", 1) } else { Expr::literal(6, ty).binary("/", &size) }
}

fn length_term(_: &mut Writer, ty: Type) -> Expr {
    Expr::primary("x.len()", Type::USIZE).with("%", 7).cast(ty)
}

fn lookalike_term(w: &mut Writer, ty: Type) -> Expr {
    Expr::primary(w.one_of(&["odd.min(1)", "odd.max(1)", "odd.len()", "odd.0"]), Type::USIZE).cast(ty)
}

fn function_term(_: &mut Writer, ty: Type) -> Expr {
    Expr::primary("shift()", Type::USIZE).cast(ty)
}

/// A sum that reaches the region as one token tree, without parentheses.
fn callers_expression(_: &mut Writer, ty: Type) -> Expr {
    Expr::primary("$e", Type::USIZE).with("*", 2).cast(ty)
}

type Twists = Ways<fn(&mut Writer, Expr) -> Expr>;

/// These keep distinct indices distinct, as long as nothing wraps.
const AFFINE: Twists =
    ways![8 offset, 3 scaled, 4 shifted_left, 2 mirrored, 3 cast_through if daring, 1 wrapping if daring];
const NOT_AFFINE: Twists =
    ways![3 remainder, 2 clamped, 1 halved, 1 bits, 1 through_function, 1 through_macro, 1 gathered];

fn offset(w: &mut Writer, index: Expr) -> Expr {
    let (term, operator) = (w.term(index.ty), if w.chance(90) { "+" } else { "-" });
    index.binary(operator, &term)
}

fn scaled(w: &mut Writer, index: Expr) -> Expr {
    let factor = if w.chance(60) { Expr::literal(2, index.ty) } else { w.term(index.ty) };
    if w.chance(50) { index.binary("*", &factor) } else { factor.binary("*", &index) }
}

/// `<<` drops high bits without a panic.
fn shifted_left(w: &mut Writer, index: Expr) -> Expr {
    match w.scope.is_daring && (index.ty == Type::U8 || w.chance(25)) {
        true => index.cast(Type::U8).with("<<", w.one_of(&[1, 6, 7])),
        false => index.with("<<", 1),
    }
}

fn mirrored(w: &mut Writer, index: Expr) -> Expr {
    Expr::literal(w.one_of(&[39, 127]), index.ty).binary("-", &index)
}

fn cast_through(w: &mut Writer, index: Expr) -> Expr {
    index.cast(w.one_of(&Type::ALL))
}

fn wrapping(w: &mut Writer, index: Expr) -> Expr {
    let term = w.term(index.ty);
    match w.random.u8(..3) {
        0 => index.method("wrapping_sub", &term).method("wrapping_add", &term),
        1 => index.method("wrapping_mul", &term),
        _ => index.method("wrapping_add", &w.scope.value_of("k")),
    }
}

fn remainder(w: &mut Writer, index: Expr) -> Expr {
    let modulus = if w.chance(50) { Expr::literal(w.one_of(&[3, 16, 100]), index.ty) } else { parameter(w, index.ty) };
    offset(w, index).binary("%", &modulus)
}

fn clamped(w: &mut Writer, index: Expr) -> Expr {
    let bound = w.term(index.ty);
    index.method(w.one_of(&["min", "max", "saturating_sub"]), &bound)
}

fn halved(w: &mut Writer, index: Expr) -> Expr {
    if w.chance(50) { index.with("/", 2) } else { index.with(">>", 1) }
}

fn bits(w: &mut Writer, index: Expr) -> Expr {
    index.with(w.one_of(&["^", "|", "&"]), w.one_of(&[1, 7]))
}

fn through_function(_: &mut Writer, index: Expr) -> Expr {
    Expr::primary(format!("same({})", index.typed()), index.ty)
}

fn through_macro(w: &mut Writer, index: Expr) -> Expr {
    Expr::primary(format!("sum!({}, {})", index.typed(), w.term(index.ty)), index.ty)
}

fn gathered(_: &mut Writer, index: Expr) -> Expr {
    Expr::primary(format!("p[{}]", index.cast(Type::USIZE).with("%", 24)), Type::USIZE)
}

impl Writer {
    pub(super) fn term(&mut self, ty: Type) -> Expr {
        self.way(TERMS)(self, ty)
    }

    /// The axis's variable, counted from zero.
    pub(super) fn along(&self, axis: &Axis) -> Expr {
        let variable = self.scope.value_of(axis.name);
        match &axis.origin {
            Some(origin) => variable.cast(origin.ty).binary("-", origin),
            None => variable,
        }
    }

    /// A number that no other iteration has along these axes.
    fn position(&mut self, outer_axes: usize) -> Expr {
        let (keeps_type, ty) = (self.chance(50), self.index_type());
        let axes = self.scope.axes[outer_axes..].to_vec();
        let Some((first, rest)) = axes.split_first() else { return self.term(ty) };
        let first = self.along(first);
        let keeps_type = keeps_type && (rest.is_empty() || self.scope.is_daring);
        rest.iter().fold(if keeps_type { first } else { first.cast(ty) }, |outer, axis| {
            let extent = match axis.extent {
                Extent::Literal(extent) => Expr::literal(extent, outer.ty),
                Extent::Variable(name) => {
                    let size = self.scope.get(name).filter(|it| it.role == Role::Size || self.scope.is_daring);
                    size.map_or(Expr::literal(10, outer.ty), |it| it.expr())
                }
            };
            outer.binary("*", &extent).binary("+", &self.along(axis))
        })
    }

    pub(super) fn index_type(&mut self) -> Type {
        let (any, wide) =
            (self.any_type(), self.one_of(&[Type::USIZE, Type::USIZE, Type::ISIZE, Type::I64, Type::U64]));
        if self.scope.is_daring { any } else { wide }
    }

    /// For what goes into the index of a store. Most are for a proof to follow, and the daring ones for claims.
    pub(super) fn carefully(&mut self, write: impl FnOnce(&mut Self) -> Expr) -> Expr {
        self.scope.is_daring = self.chance(30);
        let written = write(self);
        self.scope.is_daring = true;
        written
    }

    pub(super) fn twisted(&mut self, mut index: Expr) -> Expr {
        for _ in 0..self.one_of(&[0, 0, 1, 1, 1, 2]) {
            let twists = if self.chance(45) && self.scope.is_daring { NOT_AFFINE } else { AFFINE };
            index = self.way(twists)(self, index);
        }
        index
    }

    /// An index that is most often this iteration's alone.
    pub(super) fn own_index(&mut self, buffer: Buffer) -> Expr {
        let seed = if self.chance(95) { buffer.seed } else { self.random.u64(..) };
        let forgets_an_axis = self.chance(3) && buffer.outer_axes < self.scope.axes.len();
        let index = |w: &mut Self| {
            let position = w.position(buffer.outer_axes + usize::from(forgets_an_axis));
            if w.chance(35) { position } else { w.twisted(position) }.cast(Type::USIZE)
        };
        self.seeded(seed, |w| w.carefully(index))
    }

    /// A recent variable that may go into an index.
    pub(super) fn number(&mut self) -> Expr {
        let numbers: Vec<_> = self.scope.visible().into_iter().filter(|it| it.role != Role::Data).collect();
        match self.scope.axes.last() {
            Some(axis) if self.random.bool() => self.along(axis),
            _ => {
                let it = self.one_of(&numbers[numbers.len() - 2..]);
                // A loop's variable may be far from zero.
                self.scope.axes.iter().rfind(|axis| axis.name == it.name).map_or(it.expr(), |axis| self.along(axis))
            }
        }
    }

    pub(super) fn any_index(&mut self) -> Expr {
        let number = self.number();
        self.twisted(number).cast(Type::USIZE)
    }

    /// A `u32` that shows what was read, and what the newest names mean.
    pub(super) fn value(&mut self) -> Expr {
        let visible = self.scope.visible();
        let recent = &visible[visible.len().saturating_sub(3)..];
        let shown = self.one_of(recent);
        let data = visible.iter().filter(|it| it.role == Role::Data && it.name != shown.name);
        let shown = data.fold(shown.expr().cast(Type::U32), |value, data| value.method("wrapping_add", &data.expr()));
        if self.chance(25) {
            return shown;
        }
        let (source, index) = (self.scope.source.filter(|_| self.random.bool()), self.any_index());
        let read = match (source, &self.scope.reader) {
            (None, Some(reader)) => format!("{reader}({index})"),
            _ => format!("{}[{index}]", source.unwrap_or("x")),
        };
        Expr::primary(read, Type::U32).method("wrapping_add", &shown)
    }

    pub(super) fn condition(&mut self) -> String {
        let comparison = |w: &mut Self| {
            let number = w.number();
            let (number, operator) = match w.random.u8(..6) {
                0 => (number.with("%", 2), "=="),
                1 => (w.twisted(number), "<"),
                _ => (number, w.one_of(&["<", "<", "<=", ">", ">=", "!=", "=="])),
            };
            let bound = w.term(number.ty);
            number.compare(operator, &bound)
        };
        let first = comparison(self);
        match self.random.u8(..8) {
            0 => format!("{first} && {}", comparison(self)),
            1 => format!("({first} || {})", comparison(self)),
            2 => format!("!({first})"),
            _ => first,
        }
    }
}
