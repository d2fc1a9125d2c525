//! The clauses, and the readers of those that have no file of their own.

use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Ident, LitInt, Result, Token};

use super::list::{unsectioned, variables};
use super::tree::Expr;
use super::words::{has_colon, keyword};
use super::{
    Action, Allocator, Behaviour, Category, Dependence, Directive, Entry, Leaf, ListItem, Listed, MapClause, Prefix,
    Reducing,
};

const MAX_COLLAPSE: usize = 8;

pub enum Clause {
    /// For the leaf that its modifier names, or for all.
    If(Option<Leaf>, Expr),
    Device(Expr),
    /// Also `to` and `from` on `target update`.
    Map(MapClause),
    DefaultMap(Behaviour, Option<Category>),
    /// `is_device_ptr` and `has_device_addr`.
    OnDevice(Vec<ListItem>),
    /// `use_device_ptr` and `use_device_addr`.
    UseDevice(Vec<ListItem>),
    UsesAllocators(Vec<Listed>),
    TeamMemory(Expr),
    Contract,
    Bare,
    /// Like the next, with an extent for each dimension.
    NumTeams(Vec<Expr>),
    ThreadLimit(Vec<Expr>),
    NumThreads(Expr),
    Private(Vec<ListItem>),
    FirstPrivate(Vec<ListItem>),
    LastPrivate(Vec<ListItem>),
    Linear(Vec<ListItem>, Option<Expr>),
    Shared(Vec<ListItem>),
    Reduction(Reducing, Vec<ListItem>),
    /// `inclusive` and `exclusive`.
    Prefix(Prefix, Vec<ListItem>),
    Allocate(Option<Allocator>, Vec<ListItem>),
    Allocator(Allocator),
    Collapse(usize),
    Schedule(Schedule),
    DistSchedule(Schedule),
    /// `order(concurrent)`, which every parallel loop is anyway.
    Concurrent,
    Nowait,
    Depend(Dependence, Vec<ListItem>),
    TaskReduction(Reducing, Vec<ListItem>),
    InReduction(Reducing, Vec<ListItem>),
    /// `ompx_checked`.
    Checked(Vec<ListItem>),
    /// `unsafe(ompx_disjoint(..))`.
    Disjoint(Vec<ListItem>),
    /// `unsafe(ompx_entry(..))`.
    Entry(Box<Entry>),
    /// `init`, `use` or `destroy`, and the object.
    Interop(Action, Expr),
    Filter(Expr),
    Access(AtomicAccess),
    Capture,
    Compare,
    Order(MemoryOrder),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomicAccess {
    Read,
    Write,
    Update,
}

/// The variants of Rust's `Ordering`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryOrder {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

pub enum Schedule {
    Auto,
    Even,
    Chunks(Expr),
}

pub(super) fn condition(input: ParseStream, directive: &Directive) -> Result<Clause> {
    if !has_colon(input) {
        return Ok(Clause::If(None, input.parse()?));
    }
    let (span, mut words) = (input.span(), Vec::new());
    while input.parse::<Option<Token![:]>>()?.is_none() {
        words.push(input.call(Ident::parse_any)?.to_string());
    }
    let leaf = match words.join(" ").as_str() {
        "parallel" if directive.has(Leaf::Parallel) => Leaf::Parallel,
        name if (name == directive.text || name == "target") && directive.text.starts_with("target") => {
            directive.leaves[0]
        }
        name => return Err(Error::new(span, format!("`if` cannot apply to `{name}` on `{}`", directive.text))),
    };
    Ok(Clause::If(Some(leaf), input.parse()?))
}

pub(super) fn device(input: ParseStream, _: &Directive) -> Result<Clause> {
    if has_colon(input) {
        keyword(input, "`device` modifier", &[("device_num", ())])?;
        input.parse::<Token![:]>()?;
    }
    input.parse().map(Clause::Device)
}

pub(super) fn num_teams(input: ParseStream, _: &Directive) -> Result<Clause> {
    if has_colon(input) {
        return Err(input.error("`num_teams` takes one number, and gets exactly that many teams"));
    }
    extents(input).map(Clause::NumTeams)
}

pub(super) fn extents(input: ParseStream) -> Result<Vec<Expr>> {
    let mut extents = vec![input.parse::<Expr>()?];
    while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        extents.push(input.parse()?);
    }
    match extents.get(3) {
        Some(fourth) => Err(Error::new_spanned(fourth, "a grid has at most three dimensions")),
        None => Ok(extents),
    }
}

pub(super) fn linear(input: ParseStream, _: &Directive) -> Result<Clause> {
    let items = variables(input, "linear")?;
    Ok(Clause::Linear(items, input.parse::<Option<Token![:]>>()?.map(|_| input.parse()).transpose()?))
}

pub(super) fn collapse(input: ParseStream, _: &Directive) -> Result<Clause> {
    let literal: LitInt = input.parse()?;
    let depth = literal.base10_parse().ok().filter(|depth| (1..=MAX_COLLAPSE).contains(depth));
    depth
        .map(Clause::Collapse)
        .ok_or_else(|| Error::new(literal.span(), format!("`collapse` takes 1 to {MAX_COLLAPSE} loops")))
}

pub(super) fn promise(input: ParseStream, directive: &Directive) -> Result<Clause> {
    let span = input.span();
    let is_entry = keyword(input, "unsafe clause", &[("ompx_disjoint", false), ("ompx_entry", true)])?;
    let items;
    syn::parenthesized!(items in input);
    match (is_entry, directive.leaves == [Leaf::Target]) {
        (true, true) => super::interop::entry(&items),
        (false, false) => unsectioned(&items).map(Clause::Disjoint),
        (true, false) => Err(Error::new(span, "`ompx_entry` goes on a `#[target]` function")),
        (false, true) => Err(Error::new(span, "`ompx_disjoint` goes on the parallel construct")),
    }
}

impl Schedule {
    pub(super) fn parse(input: ParseStream, kinds: &[&'static str]) -> Result<Self> {
        let kind = keyword(input, "schedule", &kinds.iter().map(|&kind| (kind, kind)).collect::<Vec<_>>())?;
        let chunked = input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty();
        Ok(match kind {
            "auto" if chunked => return Err(input.error("`auto` takes no chunk size")),
            _ if chunked => Self::Chunks(input.parse()?),
            "auto" => Self::Auto,
            "static" => Self::Even,
            // Dealing chunks round is one of the orders that `dynamic` and `guided` may give.
            _ => Self::Chunks(syn::parse_quote!(1)),
        })
    }

    pub fn chunk(&self) -> Option<&Expr> {
        if let Self::Chunks(len) = self { Some(len) } else { None }
    }
}
