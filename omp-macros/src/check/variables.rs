//! Variables, with what their declarations show of them.

use std::fmt;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::visit::Visit;
use syn::{Ident, Member, Pat, PatIdent, Type};

use super::names::Name;
use super::{Model, Vouched};
use crate::parse::tree::{Expr, Kind};
use crate::parse::words::is_same_field;

/// Variables are numbered in the order of their declarations.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(pub(super) usize);

#[derive(Clone)]
pub struct Variable {
    pub name: Ident,
    pub origin: Origin,
    pub is_mut: bool,
    pub holds: Holds,
    pub shows: Shows,
    /// How many levels of rows its declaration shows.
    pub nesting: usize,
    /// Whether its declaration shows a number, or rows of nothing else.
    pub is_numeric: bool,
    /// For a `let` without a value, its type or `_`.
    pub uninitialised: Option<Type>,
    /// Whether a clause makes it private, which may be all that it is declared for.
    pub is_privatised: bool,
    /// Whether a use of it is in [doubt](super::names).
    pub is_doubted: bool,
    /// Whether a `target` construct uses it from outside, or a closure that crosses does.
    pub crosses: bool,
    /// Whether its value is a closure that crosses, and could not as it is.
    pub needs_mark: bool,
    /// Whether it is called, and so is a closure or a function pointer.
    pub is_called: bool,
    /// Whether a region takes its address, which must then be that of the mapped copy.
    pub is_located: bool,
}

#[derive(Clone)]
pub enum Origin {
    Parameter,
    Local,
    /// `uses_allocators` declares it.
    Allocator,
    /// A data-sharing clause declares it.
    Copy,
    /// A writable static without `#[declare_target]`.
    Global(Vouched),
    /// A list item by this path, which is no variable of the function.
    Static(syn::Path),
    /// A list item of an `omp!` that stands in an ordinary function.
    Unseen,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Unknown,
    Shared,
    Exclusive,
    /// A raw pointer.
    Address,
    /// A closure or function item, or a reference to one.
    Callable,
    PerThread,
}

/// The type of a variable, or of what it refers to. It guides choices that only affect speed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shows {
    Nothing,
    Number,
    Slice,
    /// An array of at most a few dozen elements.
    ShortArray,
    /// Any other array, or a `Vec`.
    Array,
}

/// A variable, and the fields that lead from it.
#[derive(Clone)]
pub struct Place {
    pub variable: VariableId,
    /// As it was written at one use.
    pub name: Ident,
    pub members: Vec<Member>,
}

impl VariableId {
    pub fn number(self) -> usize {
        self.0
    }
}

impl Variable {
    pub fn new(name: Ident, origin: Origin) -> Self {
        Self {
            name,
            origin,
            is_mut: false,
            holds: Holds::Unknown,
            shows: Shows::Nothing,
            nesting: 0,
            is_numeric: false,
            uninitialised: None,
            is_privatised: false,
            is_doubted: false,
            crosses: false,
            needs_mark: false,
            is_called: false,
            is_located: false,
        }
    }

    /// Whether what it names could be written.
    pub fn may_write(&self) -> bool {
        self.holds == Holds::Exclusive || (self.is_mut && matches!(self.holds, Holds::Unknown | Holds::Address))
    }

    /// Whether a directive declares it, so that the user cannot be asked to list it.
    pub fn is_unwritten(&self) -> bool {
        matches!(self.origin, Origin::Allocator) || self.name.to_string().starts_with("__omp_")
    }

    pub fn is_global(&self) -> bool {
        matches!(self.origin, Origin::Global(_))
    }

    pub fn is_reference(&self) -> bool {
        matches!(self.holds, Holds::Shared | Holds::Exclusive)
    }
}

impl Place {
    pub fn new(variable: VariableId, name: Ident) -> Self {
        Self { variable, name, members: Vec::new() }
    }

    pub fn field(mut self, member: &Member) -> Self {
        self.members.push(member.clone());
        self
    }

    pub fn root(&self) -> Self {
        Self::new(self.variable, self.name.clone())
    }

    pub fn is_variable(&self) -> bool {
        self.members.is_empty()
    }

    pub fn span(&self) -> Span {
        self.name.span()
    }

    /// Whether `other` is this place or lies in it.
    pub fn contains(&self, other: &Self) -> bool {
        self.variable == other.variable
            && self.members.len() <= other.members.len()
            && self.members.iter().zip(&other.members).all(|(ours, theirs)| is_same_field(ours, theirs))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.contains(other) || other.contains(self)
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.members.len() == other.members.len() && self.contains(other)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        self.members.iter().try_for_each(|member| write!(f, ".{}", member.to_token_stream()))
    }
}

impl Holds {
    pub fn reference(is_exclusive: bool) -> Self {
        if is_exclusive { Self::Exclusive } else { Self::Shared }
    }

    pub fn of_type(written: &Type) -> Self {
        match ungrouped(written) {
            Type::Reference(to) => Self::reference(to.mutability.is_some()),
            Type::Ptr(_) => Self::Address,
            _ => Self::Unknown,
        }
    }

    fn of_value(value: &Expr, model: &Model) -> Self {
        match &value.bare().kind {
            Kind::Borrow { is_exclusive: false, place, .. } if Self::of_value(place, model) == Self::Callable => {
                Self::Callable
            }
            Kind::Path(_) if model.variable(value).is_some_and(|it| model[it].holds == Self::Callable) => {
                Self::Callable
            }
            Kind::Macro(invocation) if invocation.marks_closure() => Self::Callable,
            Kind::Borrow { is_exclusive, prefix, .. } if !prefix.to_string().contains("raw") => {
                Self::reference(*is_exclusive)
            }
            Kind::Closure { .. } => Self::Callable,
            Kind::Borrow { .. } => Self::Address,
            Kind::Cast(_, to) => Self::of_type(to),
            Kind::Method { name, .. } if name == "as_ptr" || name == "as_mut_ptr" => Self::Address,
            Kind::Method { receiver, name, .. }
                if ["add", "cast", "cast_const", "cast_mut", "offset", "sub"].iter().any(|it| name == it)
                    && model
                        .variable(receiver)
                        .map_or_else(|| Self::of_value(receiver, model), |it| model[it].holds)
                        == Self::Address =>
            {
                Self::Address
            }
            Kind::Call(function, _)
                if let Kind::Path(function) = &function.kind
                    && function.path.segments.iter().rev().nth(1).is_some_and(|owner| owner.ident == "PerThread") =>
            {
                Self::PerThread
            }
            _ => Self::Unknown,
        }
    }
}

impl Shows {
    pub fn is_row(self) -> bool {
        matches!(self, Self::Slice | Self::ShortArray | Self::Array)
    }

    fn array(len: Option<i64>) -> Self {
        if len.is_some_and(|len| len <= 32) { Self::ShortArray } else { Self::Array }
    }

    pub fn of_type(written: &Type) -> Self {
        const NUMBERS: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool";
        match ungrouped(written) {
            Type::Reference(to) => Some(Self::of_type(&to.elem)).filter(|it| it.is_row()).unwrap_or(Self::Nothing),
            Type::Slice(_) => Self::Slice,
            Type::Array(array) => Self::array(array.len.to_token_stream().to_string().parse().ok()),
            Type::Path(named) if NUMBERS.split(' ').any(|number| named.path.is_ident(number)) => Self::Number,
            Type::Path(named) if named.path.segments.last().is_some_and(|last| last.ident == "Vec") => Self::Array,
            _ => Self::Nothing,
        }
    }

    fn of_value(value: &Expr, model: &Model) -> Self {
        match &value.bare().kind {
            Kind::Repeat(_, len) => Self::array(len.as_integer()),
            Kind::Array(elements) => Self::array(elements.len().try_into().ok()),
            Kind::Macro(invocation) if invocation.path.is_ident("vec") => Self::Array,
            _ if model.is_number(value) => Self::Number,
            _ => Self::Nothing,
        }
    }
}

/// The variables of a pattern, which may have a type and be given a value.
pub(super) fn declared_by(pattern: &Pat, written: Option<&Type>, value: Option<&Expr>, model: &Model) -> Vec<Variable> {
    match (pattern, value.map(|value| &value.bare().kind)) {
        (Pat::Type(typed), _) => declared_by(&typed.pat, Some(&typed.ty), value, model),
        (Pat::Tuple(patterns), Some(Kind::Tuple(values)))
            if patterns.elems.len() == values.len() && !patterns.elems.iter().any(|it| matches!(it, Pat::Rest(_))) =>
        {
            let pairs = patterns.elems.iter().zip(values);
            pairs.flat_map(|(pattern, value)| declared_by(pattern, None, Some(value), model)).collect()
        }
        (Pat::Ident(simple @ PatIdent { by_ref: None, subpat: None, .. }), _) => {
            let holds =
                [written.map(Holds::of_type), value.map(|value| Holds::of_value(value, model))].into_iter().flatten();
            let shows = written.map(Shows::of_type).or(value.map(|value| Shows::of_value(value, model)));
            vec![Variable {
                holds: holds.into_iter().find(|&holds| holds != Holds::Unknown).unwrap_or(Holds::Unknown),
                shows: shows.unwrap_or(Shows::Nothing),
                nesting: written.map(nesting_of_type).or(value.map(nesting_of_value)).unwrap_or(0),
                is_numeric: written.map_or(value.is_some_and(|value| is_numeric_value(value, model)), is_numeric_type),
                ..bound_by(simple)
            }]
        }
        _ => identifiers(pattern).into_iter().map(bound_by).collect(),
    }
}

/// The elements of a slice, an array or a `Vec`.
fn element_type(written: &Type) -> Option<&Type> {
    match ungrouped(written) {
        Type::Slice(syn::TypeSlice { elem, .. }) | Type::Array(syn::TypeArray { elem, .. }) => Some(elem),
        Type::Path(named) => match named.path.segments.last().map(|last| (&last.ident, &last.arguments)) {
            Some((name, syn::PathArguments::AngleBracketed(given))) if name == "Vec" => match given.args.first() {
                Some(syn::GenericArgument::Type(element)) => Some(element),
                _ => None,
            },
            _ => None,
        },
        _ => None,
    }
}

fn is_numeric_type(written: &Type) -> bool {
    match ungrouped(written) {
        Type::Reference(to) => is_numeric_type(&to.elem),
        _ => element_type(written).map_or(Shows::of_type(written) == Shows::Number, is_numeric_type),
    }
}

fn is_numeric_value(value: &Expr, model: &Model) -> bool {
    match Shows::of_value(value, model) {
        Shows::Nothing => false,
        Shows::Number => true,
        Shows::Slice | Shows::ShortArray | Shows::Array => {
            value.bare().children().first().is_some_and(|element| is_numeric_value(element, model))
        }
    }
}

fn nesting_of_type(written: &Type) -> usize {
    match ungrouped(written) {
        Type::Reference(to) if to.mutability.is_some() => nesting_of_type(&to.elem),
        _ => element_type(written).map_or(0, |element| 1 + nesting_of_type(element)),
    }
}

fn nesting_of_value(value: &Expr) -> usize {
    if let Kind::Repeat(element, _) = &value.bare().kind { 1 + nesting_of_value(element) } else { 0 }
}

fn bound_by(simple: &PatIdent) -> Variable {
    Variable {
        is_mut: simple.mutability.is_some() && simple.by_ref.is_none(),
        holds: simple.by_ref.map_or(Holds::Unknown, |_| Holds::reference(simple.mutability.is_some())),
        ..Variable::new(simple.ident.clone(), Origin::Local)
    }
}

/// The identifiers of a pattern, each once.
pub(super) fn identifiers(pattern: &Pat) -> Vec<&PatIdent> {
    struct Collect<'a>(Vec<&'a PatIdent>);
    impl<'a> Visit<'a> for Collect<'a> {
        fn visit_pat_ident(&mut self, simple: &'a PatIdent) {
            if !self.0.iter().any(|known| Name::of(&known.ident) == Name::of(&simple.ident)) {
                self.0.push(simple);
            }
            syn::visit::visit_pat_ident(self, simple);
        }

        fn visit_expr(&mut self, _: &'a syn::Expr) {}
    }
    let mut collect = Collect(Vec::new());
    collect.visit_pat(pattern);
    collect.0
}

pub fn ungrouped(written: &Type) -> &Type {
    match written {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => ungrouped(elem),
        other => other,
    }
}

/// Whether a parameter of this type is bounded by `Fn`, or refers to one that is.
pub(super) fn is_callable(written: &Type, generics: &syn::Generics) -> bool {
    let names_fn = |bounds: TokenStream| bounds.into_iter().any(|token| token.to_string() == "Fn");
    match ungrouped(written) {
        Type::Reference(to) if to.mutability.is_none() => is_callable(&to.elem, generics),
        Type::ImplTrait(bounds) => names_fn(bounds.to_token_stream()),
        Type::Path(path) => path.path.get_ident().is_some_and(|name| {
            let inline = generics.type_params().filter(|it| it.ident == *name).map(|it| it.bounds.to_token_stream());
            let predicates =
                generics.where_clause.iter().flat_map(|clause| &clause.predicates).map(ToTokens::to_token_stream);
            let in_where =
                predicates.filter(|it| it.clone().into_iter().next().is_some_and(|first| *name == first.to_string()));
            inline.chain(in_where).any(names_fn)
        }),
        _ => false,
    }
}
