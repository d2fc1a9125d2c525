//! What a loop runs over. Each header is written as `for .. in .. {`.

use super::integer::{Expr, Type};
use super::scope::{Axis, Extent, Level, Role};
use super::{Ways, Writer};

struct Range {
    text: String,
    ty: Type,
    origin: Option<Expr>,
    extent: Extent,
}

impl Range {
    fn from_zero(text: String, ty: Type, extent: Extent) -> Self {
        Self { text, ty, origin: None, extent }
    }
}

const RANGES: Ways<fn(&mut Writer, Type) -> Range> = ways![
    5 literal_range,
    6 sized_range,
    2 inclusive_range,
    2 negative_range,
    1 extreme_range,
    3 long_range if |scope| scope.axes.is_empty() && scope.level == Level::Thread,
];

fn literal_range(w: &mut Writer, ty: Type) -> Range {
    let (start, end) = (w.one_of(&[0, 0, 1]), w.random.usize(2..8));
    Range::from_zero(format!("{start}..{end}_{ty}"), ty, Extent::Literal(end))
}

fn sized_range(w: &mut Writer, ty: Type) -> Range {
    let name = w.one_of(&["n", "n", w.scope.m()]);
    let Some(size) = w.scope.get(name).filter(|it| it.role == Role::Size) else { return literal_range(w, ty) };
    Range::from_zero(format!("{}..{}", w.one_of(&[0, 0, 1]), size.expr().cast(ty)), ty, Extent::Variable(name))
}

fn inclusive_range(w: &mut Writer, ty: Type) -> Range {
    let last = w.random.usize(..6);
    Range::from_zero(format!("{}..={last}_{ty}", w.one_of(&[0, 1])), ty, Extent::Literal(last + 1))
}

fn negative_range(w: &mut Writer, ty: Type) -> Range {
    let ty = if ty.is_signed() { ty } else { w.one_of(&[Type::I32, Type::I64, Type::ISIZE]) };
    let k = w.scope.get("k").filter(|it| it.role == Role::Size && w.random.bool());
    let start = k.map_or("-3".to_owned(), |k| k.expr().cast(ty).to_string());
    let origin = w.chance(90).then(|| Expr::loose(format!("-3_{ty}"), ty));
    Range { origin, ..Range::from_zero(format!("{start}..3_{ty}"), ty, Extent::Literal(6)) }
}

fn extreme_range(w: &mut Writer, ty: Type) -> Range {
    let (start, rest) = if w.chance(60) {
        (format!("{ty}::MAX - 4"), format!("={ty}::MAX"))
    } else {
        (format!("{ty}::MIN"), format!("{ty}::MIN + 5"))
    };
    let range = Range::from_zero(format!("{start}..{rest}"), ty, Extent::Literal(5));
    Range { origin: Some(Expr::loose(start, ty)), ..range }
}

/// Long enough for arithmetic in eight bits to wrap. It is only ever the first axis, whose extent no index needs.
fn long_range(w: &mut Writer, _: Type) -> Range {
    let (text, ty) = match w.random.u8(..4) {
        0 => ("0..200_u8".to_owned(), Type::U8),
        1 => ("0..=u8::MAX".to_owned(), Type::U8),
        _ => (format!("0..{}.len()", w.scope.target.name), Type::USIZE),
    };
    Range::from_zero(text, ty, Extent::Literal(0))
}

const ADAPTERS: Ways<fn(&mut Writer) -> String> = ways![3 reversed, 3 stepped, 1 trimmed];

fn reversed(_: &mut Writer) -> String {
    ".rev()".into()
}

fn stepped(w: &mut Writer) -> String {
    format!(".step_by({})", w.random.usize(1..4))
}

fn trimmed(w: &mut Writer) -> String {
    w.one_of(&[".skip(1)", ".take(4)"]).into()
}

/// A loop over integers. It declares the variable, and makes it an axis.
pub fn range(w: &mut Writer) -> String {
    let ty = w.any_type();
    let mut range = w.way(RANGES)(w, ty);
    if w.chance(25) {
        // Only `rev` can come first for every type: after the others it needs an exact length.
        let first = if w.chance(20) { ".rev()" } else { "" };
        range.text = format!("({}){first}{}", range.text, w.way(ADAPTERS)(w));
    }
    let variable = loop_variable(w);
    over(w, variable, range)
}

/// A loop from zero to `end`.
pub fn counted(w: &mut Writer, variable: &'static str, end: usize, ty: Type) -> String {
    over(w, variable, Range::from_zero(format!("0..{end}_{ty}"), ty, Extent::Literal(end)))
}

/// Two loops, of which the second ends or starts at the first's variable.
pub fn triangle(w: &mut Writer) -> Vec<String> {
    let (end, ty, outer) = (w.random.usize(2..8), w.any_type(), loop_variable(w));
    let first = counted(w, outer, end, ty);
    let text = w.one_of(&[format!("0..{outer}"), format!("0..={outer}"), format!("{outer} + 1..{end}")]);
    let inner = loop_variable(w);
    vec![first, over(w, inner, Range::from_zero(text, ty, Extent::Literal(end)))]
}

fn over(w: &mut Writer, variable: &'static str, range: Range) -> String {
    w.scope.declare(variable, range.ty, Role::Number);
    w.scope.axes.push(Axis { name: variable, origin: range.origin, extent: range.extent });
    format!("for {variable} in {} {{", range.text)
}

/// Seldom the name of another axis, since most such programs race.
pub fn loop_variable(w: &mut Writer) -> &'static str {
    let is_taken = |w: &Writer, name| w.scope.axes.iter().any(|axis| axis.name == name);
    let mut name = "i";
    for _ in 0..5 {
        name = w.name_from(&["i", "i", "i", "j", "j", "j", "d", "d", "I", "K"]);
        if !is_taken(w, name) {
            break;
        }
    }
    name
}

/// A pattern, and an iterator.
type Items = (&'static str, String);

const SLICES: Ways<fn(&mut Writer) -> Items> =
    ways![2 read_items, 1 mapped_items, 1 read_windows, 2 written_items, 2 written_chunks, 2 zipped_items];

fn read_items(w: &mut Writer) -> Items {
    w.scope.declare("v", Type::U32, Role::Data);
    ("&v", format!("x.iter(){}.take(30)", w.one_of(&["", ".rev()", ".step_by(3)", ".skip(2)"])))
}

fn mapped_items(w: &mut Writer) -> Items {
    w.scope.declare("v", Type::U32, Role::Data);
    ("v", format!("x.iter(){}.take(30)", w.one_of(&[".cloned()", ".map(|v| v ^ x[0])", ".copied().map(same).rev()"])))
}

fn read_windows(w: &mut Writer) -> Items {
    w.scope.declare("window[0]", Type::U32, Role::Data);
    ("window", format!("x.{}(3).take(20)", w.one_of(&["windows", "chunks", "chunks_exact"])))
}

fn written_items(w: &mut Writer) -> Items {
    w.scope.item = Some("*item");
    let adapter = w.one_of(&["", ".rev()", ".step_by(7)", ".take(9)"]);
    ("item", format!("{}.iter_mut(){adapter}", w.scope.target.name))
}

fn written_chunks(w: &mut Writer) -> Items {
    w.scope.item = Some(w.one_of(&["chunk[0]", "chunk[0]", "chunk[2]"]));
    let method = w.one_of(&["chunks_mut", "chunks_exact_mut"]);
    ("chunk", format!("{}.{method}(13)", w.scope.target.name))
}

fn zipped_items(w: &mut Writer) -> Items {
    w.scope.item = Some("*item");
    w.scope.declare("v", Type::U32, Role::Data);
    ("(item, &v)", format!("{}.iter_mut().zip(x.iter().rev()).take(30)", w.scope.target.name))
}

/// A loop over the numbered items of slices.
pub fn slices(w: &mut Writer) -> String {
    let (pattern, iterator) = w.way(SLICES)(w);
    let variable = loop_variable(w);
    w.scope.declare(variable, Type::USIZE, Role::Number);
    w.scope.axes.push(Axis { name: variable, origin: None, extent: Extent::Literal(30) });
    let filter = if w.chance(15) { ".filter(|pair| pair.0 % 3 != 1)" } else { "" };
    format!("for ({variable}, {pattern}) in {iterator}.enumerate(){filter} {{")
}
