//! The clauses of `interop`, and the one that binds a function to a foreign kernel.

use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Ident, LitStr, Result, Token};

use super::Clause;
use super::tree::Expr;
use super::words::{has_colon, keyword};
use crate::errors::suggestion;

#[derive(Clone, Copy)]
pub enum Action {
    /// `preferred` are variants of `omp::ForeignRuntime`, the best first.
    Init {
        preferred: [Option<&'static str>; RUNTIMES.len()],
        targetsync: bool,
    },
    Use,
    Destroy,
}

/// OpenMP's foreign runtimes, and the variants for those that a device here can have.
const RUNTIMES: [(&str, Option<&str>); 7] = [
    ("cuda", Some("Cuda")),
    ("cuda_driver", Some("CudaDriver")),
    ("opencl", Some("OpenCl")),
    ("sycl", None),
    ("hip", None),
    ("level_zero", None),
    ("hsa", None),
];

pub(super) fn init(input: ParseStream) -> Result<Action> {
    #[derive(Clone, Copy, PartialEq)]
    enum Modifier {
        Target,
        TargetSync,
        PreferType,
    }
    let words =
        [("target", Modifier::Target), ("targetsync", Modifier::TargetSync), ("prefer_type", Modifier::PreferType)];
    let (start, mut seen, mut runtimes) = (input.span(), Vec::new(), Vec::new());
    while has_colon(input) && input.parse::<Option<Token![:]>>()?.is_none() {
        let (span, modifier) = (input.span(), keyword(input, "`init` modifier", &words)?);
        if seen.contains(&modifier) {
            return Err(Error::new(span, "this modifier is given twice"));
        }
        seen.push(modifier);
        if modifier == Modifier::PreferType {
            let list;
            syn::parenthesized!(list in input);
            for runtime in list.parse_terminated(foreign_runtime, Token![,])?.into_iter().flatten() {
                runtimes.extend((!runtimes.contains(&runtime)).then_some(runtime));
            }
        }
        input.parse::<Option<Token![,]>>()?;
    }
    if seen.iter().all(|&modifier| modifier == Modifier::PreferType) {
        return Err(Error::new(start, "`init` needs `target` or `targetsync`, as in `init(targetsync: object)`"));
    }
    let preferred = std::array::from_fn(|rank| runtimes.get(rank).copied());
    Ok(Action::Init { preferred, targetsync: seen.contains(&Modifier::TargetSync) })
}

/// `"cuda"`, `cuda` or `omp_ifr_cuda`.
fn foreign_runtime(input: ParseStream) -> Result<Option<&'static str>> {
    let word = match input.parse::<Option<LitStr>>()? {
        Some(text) => text.parse()?,
        None => input.call(Ident::parse_any)?,
    };
    let text = word.to_string().to_lowercase();
    let found = RUNTIMES.iter().find(|(name, _)| *name == text.trim_start_matches("omp_ifr_"));
    let hint = suggestion(&word, RUNTIMES.map(|(name, _)| name));
    found
        .map(|&(_, variant)| variant)
        .ok_or_else(|| Error::new(word.span(), format!("unknown foreign runtime `{word}`{hint}")))
}

/// `ompx_entry(MODULE, name)` or `ompx_entry(MODULE, name(arguments))`.
pub struct Entry {
    pub module: Expr,
    pub name: String,
    /// `None` for the function's own parameters.
    pub arguments: Option<Vec<Expr>>,
}

pub(super) fn entry(input: ParseStream) -> Result<Clause> {
    let module = input.parse()?;
    if input.parse::<Option<Token![,]>>()?.is_none() || input.is_empty() {
        return Err(input.error("name the module and then its entry, as in `ompx_entry(KERNELS, saxpy)`"));
    }
    let name = match input.parse::<Option<LitStr>>()? {
        Some(text) => text.value(),
        None => input.call(Ident::parse_any)?.unraw().to_string(),
    };
    let mut arguments = None;
    if input.peek(syn::token::Paren) {
        let list;
        syn::parenthesized!(list in input);
        arguments = Some(Punctuated::<Expr, Token![,]>::parse_terminated(&list)?.into_iter().collect());
    }
    input.parse::<Option<Token![,]>>()?;
    Ok(Clause::Entry(Box::new(Entry { module, name, arguments })))
}
