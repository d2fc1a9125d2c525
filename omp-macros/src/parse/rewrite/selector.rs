//! Context selectors: whether one matches, and which of several is best.
//!
//! One compilation serves the host and all devices, so what a C compiler settles for each of them is a test here.
//! On a GPU that test is a constant.

use std::collections::BTreeSet;

use omp_abi::hooks::{architecture_code, instruction_set_code};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::token::Paren;
use syn::{Error, Expr, Ident, Lit, LitInt, LitStr, Result, Token};

use super::written::WrittenClause;
use crate::emit::tokens::{near, option, runtime};
use crate::parse::words::keyword;

#[derive(Default)]
pub struct Selector {
    /// Outermost first.
    pub constructs: Vec<Ident>,
    /// All else that must hold.
    traits: Vec<Trait>,
    /// That of `target_device`.
    device_number: Option<Expr>,
    /// The sum of its `score(..)`s.
    stated_score: u128,
    /// Which of `kind`, `arch` and `isa` it has, as their weights.
    device_score: u128,
}

enum Trait {
    Device(Property),
    TargetDevice(Property),
    /// The method by which the runtime's `Requirements` tell.
    Requirement(Ident),
    MemoryOrder(Ident),
    Condition(Expr),
    /// Its text, and whether it holds.
    Settled(String, bool),
}

enum Property {
    /// A variant of the runtime's enum.
    Kind(&'static str),
    Arch(u64),
    Isa(u64),
}

/// What becomes of a trait in a context.
enum Outcome {
    /// Its text, and whether it holds.
    Settled(String, bool),
    Tested(TokenStream),
}

/// The place where a selector is matched.
pub struct Context {
    /// Outermost first, each with the test that it stands there, unless it is sure to.
    pub constructs: Vec<(String, Option<TokenStream>)>,
    pub device: Device,
}

/// What `device` stands for.
pub enum Device {
    Host,
    Caller,
    /// That of a `target` construct with this `device` clause.
    Chosen(Option<Expr>),
}

/// A selector that may match.
pub struct Candidate<T> {
    /// `None` if it is sure to.
    pub test: Option<TokenStream>,
    pub choice: T,
    score: u128,
    traits: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Set {
    Construct,
    Device,
    TargetDevice,
    Implementation,
    User,
}

const SETS: [(&str, Set); 5] = [
    ("construct", Set::Construct),
    ("device", Set::Device),
    ("target_device", Set::TargetDevice),
    ("implementation", Set::Implementation),
    ("user", Set::User),
];

/// Those without an argument.
const REQUIREMENTS: [&str; 5] =
    ["unified_address", "unified_shared_memory", "self_maps", "dynamic_allocators", "reverse_offload"];

/// The words of `atomic_default_mem_order`, with the variants of Rust's `Ordering`.
pub const MEMORY_ORDERS: [(&str, &str); 5] = [
    ("relaxed", "Relaxed"),
    ("acquire", "Acquire"),
    ("release", "Release"),
    ("acq_rel", "AcqRel"),
    ("seq_cst", "SeqCst"),
];

impl Parse for Selector {
    /// It ends before a colon.
    fn parse(input: ParseStream) -> Result<Self> {
        let (mut selector, mut sets) = (Self::default(), Vec::new());
        loop {
            let (name, set) = (input.span(), keyword(input, "selector set", &SETS)?);
            if sets.contains(&set) {
                return Err(Error::new(name, "this selector set repeats an earlier one"));
            }
            sets.push(set);
            input.parse::<Token![=]>()?;
            let content;
            syn::braced!(content in input);
            if content.is_empty() {
                return Err(content.error("expected a trait"));
            }
            selector.add_set(set, content.parse()?)?;
            input.parse::<Option<Token![,]>>()?;
            if input.is_empty() || input.peek(Token![:]) {
                return Ok(selector);
            }
        }
    }
}

impl Selector {
    fn add_set(&mut self, set: Set, traits: TokenStream) -> Result<()> {
        const CONSTRUCTS: &[&str] = &["target", "teams", "parallel", "for", "simd", "dispatch"];
        const IMPLEMENTATION: &[&str] = &["vendor", "extension", "requires", "atomic_default_mem_order"];
        let (name, _) = SETS.iter().find(|(_, it)| *it == set).expect("each has a name");
        let known = match set {
            Set::Construct => CONSTRUCTS,
            Set::Device => &["kind", "arch", "isa"],
            Set::TargetDevice => &["kind", "arch", "isa", "device_num"],
            Set::Implementation => &[IMPLEMENTATION, &REQUIREMENTS].concat(),
            Set::User => &["condition"],
        };
        for written in WrittenClause::all(traits, name, known, &[])? {
            match set {
                Set::Construct if written.arguments.is_some() && written.name == "simd" => {
                    // They describe a function's vector form, which no call has.
                    self.traits.push(Trait::Settled("simd".into(), false));
                }
                Set::Construct => self.constructs.push(written.require_bare().map(|()| written.name)?),
                Set::TargetDevice if written.name == "device_num" => {
                    self.device_number = Some(written.read(Expr::parse)?);
                }
                Set::Device => self.add_device(&written, Trait::Device)?,
                Set::TargetDevice => self.add_device(&written, Trait::TargetDevice)?,
                Set::Implementation if REQUIREMENTS.iter().any(|it| written.name == it) => {
                    self.traits.push(requirement(&written)?);
                }
                Set::Implementation | Set::User => written.read(|input| {
                    self.stated_score += score(input)?;
                    scored(&written.name, input).map(|traits| self.traits.extend(traits))
                })?,
            }
        }
        Ok(())
    }

    fn add_device(&mut self, written: &WrittenClause, of: fn(Property) -> Trait) -> Result<()> {
        let weight = ["kind", "arch", "isa"].iter().position(|it| written.name == it).expect("the set has no other");
        self.device_score += 1 << weight;
        for name in written.list(name)? {
            let text = name.value();
            self.traits.push(match (&*written.name.to_string(), &*text) {
                ("kind", "any") => continue,
                ("kind", "host") => of(Property::Kind("Host")),
                ("kind", "nohost") => of(Property::Kind("NoHost")),
                ("kind", "cpu") => of(Property::Kind("Cpu")),
                ("kind", "gpu") => of(Property::Kind("Gpu")),
                ("kind", "fpga") => Trait::Settled(text, false),
                ("kind", _) => {
                    let kinds = "`host`, `nohost`, `cpu`, `gpu`, `fpga` or `any`";
                    return Err(Error::new(name.span(), format!("unknown kind `{text}`; expected {kinds}")));
                }
                ("arch", _) => of(Property::Arch(architecture_code(&text))),
                (_, _) => of(Property::Isa(instruction_set_code(&text))),
            });
        }
        Ok(())
    }

    /// Whether its tests give the same wherever in a region they are made.
    pub fn is_steady(&self) -> bool {
        !self.traits.iter().any(|it| matches!(it, Trait::Condition(_) | Trait::TargetDevice(_)))
    }

    /// `None` if it cannot match here.
    pub fn candidate<T>(&self, context: &Context, choice: T) -> Option<Candidate<T>> {
        let weight = |position: usize| 1 << position.min(64);
        let mut score = self.stated_score + self.device_score * weight(context.constructs.len());
        let (mut around, mut tests) = (context.constructs.iter().enumerate(), Vec::new());
        // Where a construct stands several times, the innermost counts.
        for wanted in self.constructs.iter().rev() {
            let (position, (_, test)) = around.rfind(|(_, (name, _))| wanted == name)?;
            score += weight(position);
            tests.extend(test.clone());
        }
        let mut traits: BTreeSet<_> = self.constructs.iter().map(Ident::to_string).collect();
        for each in &self.traits {
            traits.insert(match self.outcome(each, &context.device) {
                Outcome::Tested(test) => {
                    tests.push(test.clone());
                    test.to_string()
                }
                Outcome::Settled(text, holds) => holds.then_some(text)?,
            });
        }
        Some(Candidate { test: (!tests.is_empty()).then(|| quote!(#(#tests)&&*)), choice, score, traits })
    }

    fn outcome(&self, each: &Trait, device: &Device) -> Outcome {
        let runtime = runtime();
        let of_target = |number: &Option<Expr>, property: &Property| {
            let number = number.as_ref().map(|it| quote_spanned!(near(it.span())=> #runtime::Integer::saturated(#it)));
            let number = option(number);
            quote!(#runtime::selection::target_has(#number, #property))
        };
        let required = |method: TokenStream| quote!({ #[allow(unused_imports)] use #runtime::requires::Nothing as _; (&#runtime::Requirements).#method });
        Outcome::Tested(match (each, device) {
            (Trait::Settled(text, holds), _) => return Outcome::Settled(text.clone(), *holds),
            (Trait::Device(Property::Kind(kind)), Device::Host) => {
                return Outcome::Settled((*kind).to_owned(), matches!(*kind, "Host" | "Cpu"));
            }
            (Trait::Device(property), Device::Host | Device::Caller) => quote!(#runtime::selection::has(#property)),
            (Trait::Device(property), Device::Chosen(number)) => of_target(number, property),
            (Trait::TargetDevice(property), _) => of_target(&self.device_number, property),
            (Trait::Requirement(method), _) => {
                let test = required(quote!(#method()));
                quote!((#test))
            }
            (Trait::MemoryOrder(order), _) => {
                let default = required(quote!(omp_atomic_default_mem_order()));
                quote!((#default == ::core::sync::atomic::Ordering::#order))
            }
            (Trait::Condition(condition), _) => quote_spanned!(near(condition.span())=> (#condition)),
        })
    }
}

impl ToTokens for Property {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let runtime = runtime();
        tokens.extend(match self {
            Self::Kind(kind) => {
                let kind = quote::format_ident!("{kind}");
                quote!(#runtime::selection::Property::#kind)
            }
            Self::Arch(code) => quote!(#runtime::selection::Property::Arch(#code)),
            Self::Isa(code) => quote!(#runtime::selection::Property::Isa(#code)),
        });
    }
}

/// In the order in which they are tried: by score, and else as they were written, but each before its subsets.
pub fn ranked<T>(candidates: impl IntoIterator<Item = Candidate<T>>) -> Vec<Candidate<T>> {
    let mut ranked = Vec::<Candidate<T>>::new();
    for new in candidates {
        let is_subset = |old: &Candidate<T>| old.traits.is_subset(&new.traits) && old.traits != new.traits;
        let at = ranked.iter().position(|old| old.score < new.score || (old.score == new.score && is_subset(old)));
        ranked.insert(at.unwrap_or(ranked.len()), new);
    }
    ranked
}

/// A name may be written with quotes or without.
fn name(input: ParseStream) -> Result<LitStr> {
    if input.peek(LitStr) {
        return input.parse();
    }
    let word = input.call(Ident::parse_any)?;
    match word == "score" && input.peek(Paren) {
        true => Err(Error::new(word.span(), "only the traits of `user` and `implementation` take a score")),
        false => Ok(LitStr::new(&word.to_string(), word.span())),
    }
}

/// That of `score(n):`, or 0.
fn score(input: ParseStream) -> Result<u128> {
    let is_score = input.fork().parse::<Ident>().is_ok_and(|word| word == "score") && input.peek3(Token![:]);
    if !is_score || !input.peek2(Paren) {
        return Ok(0);
    }
    input.parse::<Ident>()?;
    let content;
    syn::parenthesized!(content in input);
    input.parse::<Token![:]>()?;
    let score = content.parse::<LitInt>().and_then(|it| it.base10_parse::<u64>());
    score.map(u128::from).map_err(|error| Error::new(error.span(), "a score is a literal that is not negative"))
}

/// What follows the score in the parentheses of this trait.
fn scored(of: &Ident, input: ParseStream) -> Result<Vec<Trait>> {
    match &*of.to_string() {
        "condition" => Ok(vec![match input.parse()? {
            Expr::Lit(syn::ExprLit { lit: Lit::Bool(it), .. }) => Trait::Settled("condition".into(), it.value),
            condition => Trait::Condition(condition),
        }]),
        "atomic_default_mem_order" => Ok(vec![memory_order(input)?]),
        "requires" => {
            let known = [&REQUIREMENTS[..], &["atomic_default_mem_order"]].concat();
            WrittenClause::all(input.parse()?, "requires", &known, &[])?.iter().map(requirement).collect()
        }
        // OpenMP has the name `unknown` for a vendor that it does not list. There are no extensions.
        _ => {
            let names = input.parse_terminated(name, Token![,])?.into_iter().map(|it| it.value());
            Ok(names.map(|name| Trait::Settled(format!("{of} {name}"), of == "vendor" && name == "unknown")).collect())
        }
    }
}

fn requirement(written: &WrittenClause) -> Result<Trait> {
    if written.name == "atomic_default_mem_order" {
        return written.read(memory_order);
    }
    written.require_bare()?;
    Ok(match written.name == "reverse_offload" {
        true => Trait::Settled(written.name.to_string(), false),
        false => Trait::Requirement(quote::format_ident!("omp_{}", written.name.to_string())),
    })
}

fn memory_order(input: ParseStream) -> Result<Trait> {
    keyword(input, "memory order", &MEMORY_ORDERS).map(|order| Trait::MemoryOrder(quote::format_ident!("{order}")))
}
