//! The clauses, and the readers of those that have no file of their own.

use quote::quote;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Ident, LitInt, Result, Token};

use super::list::{unsectioned, variables};
use super::tree::Expr;
use super::words::{has_colon, keyword};
use super::{
    Action, Allocator, Behaviour, Category, Dependence, Directive, Division, Entry, Hint, Leaf, ListItem, Listed,
    MapClause, Prefix, Reducing,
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
    /// `lastprivate(conditional: ..)`.
    LastAssigned(Vec<ListItem>),
    Linear(Vec<ListItem>, Option<Expr>),
    Shared(Vec<ListItem>),
    Default(Sharing),
    CopyPrivate(Vec<ListItem>),
    CopyIn(Vec<ListItem>),
    Final(Expr),
    Reduction(Reducing, Vec<ListItem>),
    /// `inclusive` and `exclusive`.
    Prefix(Prefix, Vec<ListItem>),
    /// With the alignment.
    Allocate(Option<Allocator>, Option<Expr>, Vec<ListItem>),
    Allocator(Allocator),
    Align(Expr),
    Collapse(usize),
    Schedule(Schedule),
    DistSchedule(Schedule),
    Bind(Binding),
    /// With a number of loops, its iterations depend on each other as stand-alone `ordered` directives say.
    Ordered {
        has_doacross: bool,
    },
    /// On one of those.
    Doacross,
    /// On an `ordered` that stands in a `simd` loop.
    InLanes,
    Division(Division),
    Hint(Hint),
    Nowait,
    Depend(Dependence, Vec<ListItem>),
    /// What `depobj` acts on.
    Object(Expr),
    /// `update` with its type, or `destroy`.
    Renew(Option<Dependence>),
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
    Fail(MemoryOrder),
}

/// What `default` says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Shared,
    Private,
    FirstPrivate,
    None,
}

/// Who shares the iterations of a `loop`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Teams,
    Parallel,
    Thread,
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
    Runtime,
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
        "task" if directive.has(Leaf::Task) => Leaf::Task,
        "cancel" if directive.has(Leaf::Cancel) => Leaf::Cancel,
        "taskloop" if directive.has(Leaf::TaskLoop) => Leaf::TaskLoop,
        // A loop's results are the same whether or not it has lanes.
        "simd" if directive.has(Leaf::Simd) => return Ok(Clause::Hint(Hint::Value(input.parse()?))),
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
        // It gets as many as the upper bound allows.
        let (least, _, most): (syn::Expr, Token![:], syn::Expr) = (input.parse()?, input.parse()?, input.parse()?);
        let is_literal = matches!(least, syn::Expr::Lit(_));
        let most = if is_literal { quote!(#most) } else { quote!({ let _ = #least; #most }) };
        return Ok(Clause::NumTeams(vec![syn::parse2(most)?]));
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

pub(super) fn last_private(input: ParseStream, _: &Directive) -> Result<Clause> {
    if !has_colon(input) {
        return variables(input, "lastprivate").map(Clause::LastPrivate);
    }
    keyword(input, "`lastprivate` modifier", &[("conditional", ())])?;
    input.parse::<Token![:]>()?;
    variables(input, "lastprivate").map(Clause::LastAssigned)
}

/// `linear(x: 2)`, `linear(x: val, step(2))`, or the older `linear(val(x): 2)`.
pub(super) fn linear(input: ParseStream, _: &Directive) -> Result<Clause> {
    let is_next = |name: &str| input.fork().parse::<Ident>().is_ok_and(|word| word == name);
    let (listed, stepped);
    let items = if is_next("val") && input.peek2(syn::token::Paren) {
        input.parse::<Ident>()?;
        syn::parenthesized!(listed in input);
        variables(&listed, "linear")?
    } else {
        variables(input, "linear")?
    };
    if input.parse::<Option<Token![:]>>()?.is_none() {
        return Ok(Clause::Linear(items, None));
    }
    let skip_val = || -> Result<()> {
        input.parse::<Option<Token![,]>>()?;
        if is_next("val") {
            input.parse::<Ident>()?;
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(())
    };
    skip_val()?;
    let step = if is_next("step") && input.peek2(syn::token::Paren) {
        input.parse::<Ident>()?;
        syn::parenthesized!(stepped in input);
        Some(stepped.parse()?)
    } else {
        (!input.is_empty()).then(|| input.parse()).transpose()?
    };
    skip_val().map(|()| Clause::Linear(items, step))
}

pub(super) fn default(input: ParseStream, _: &Directive) -> Result<Clause> {
    use Sharing::*;
    let words = [("shared", Shared), ("private", Private), ("firstprivate", FirstPrivate), ("none", None)];
    keyword(input, "data-sharing attribute", &words).map(Clause::Default)
}

pub(super) fn bind(input: ParseStream, _: &Directive) -> Result<Clause> {
    let words = [("teams", Binding::Teams), ("parallel", Binding::Parallel), ("thread", Binding::Thread)];
    keyword(input, "binding", &words).map(Clause::Bind)
}

/// Every parallel loop is `concurrent`, and deals out its iterations in the same way at each run.
pub(super) fn order(input: ParseStream, _: &Directive) -> Result<Clause> {
    if has_colon(input) {
        keyword(input, "`order` modifier", &[("reproducible", ()), ("unconstrained", ())])?;
        input.parse::<Token![:]>()?;
    }
    keyword(input, "order", &[("concurrent", ())]).map(|()| Clause::Hint(Hint::Word))
}

pub(super) fn fail(input: ParseStream, _: &Directive) -> Result<Clause> {
    let words =
        [("relaxed", MemoryOrder::Relaxed), ("acquire", MemoryOrder::Acquire), ("seq_cst", MemoryOrder::SeqCst)];
    keyword(input, "memory order", &words).map(Clause::Fail)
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

impl MemoryOrder {
    /// The weakest that gives what this does, and what a failed comparison asks for.
    pub fn with_failure(self, failure: Self) -> Self {
        match (self, failure) {
            (_, Self::SeqCst) => Self::SeqCst,
            (Self::Relaxed, Self::Acquire) => Self::Acquire,
            (Self::Release, Self::Acquire) => Self::AcqRel,
            _ => self,
        }
    }
}

impl Schedule {
    pub(super) fn parse(input: ParseStream, kinds: &[&'static str]) -> Result<Self> {
        // Each thread takes its chunks in order, which all of these allow.
        while kinds.len() > 1 && has_colon(input) {
            keyword(input, "`schedule` modifier", &["monotonic", "nonmonotonic", "simd"].map(|name| (name, ())))?;
            if input.parse::<Option<Token![,]>>()?.is_none() {
                input.parse::<Token![:]>()?;
            }
        }
        let kind = keyword(input, "schedule", &kinds.iter().map(|&kind| (kind, kind)).collect::<Vec<_>>())?;
        let chunked = input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty();
        Ok(match kind {
            "auto" | "runtime" if chunked => return Err(input.error(format!("`{kind}` takes no chunk size"))),
            _ if chunked => Self::Chunks(input.parse()?),
            "auto" => Self::Auto,
            "runtime" => Self::Runtime,
            "static" => Self::Even,
            // Dealing chunks round is one of the orders that `dynamic` and `guided` may give.
            _ => Self::Chunks(syn::parse_quote!(1)),
        })
    }

    pub fn chunk(&self) -> Option<&Expr> {
        if let Self::Chunks(len) = self { Some(len) } else { None }
    }
}
