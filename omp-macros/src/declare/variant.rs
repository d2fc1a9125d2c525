//! `#[declare_variant]`. The base function starts by selecting among its variants.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Attribute, Error, ExprPath, FnArg, Ident, ItemFn, Pat, Result, Safety, Signature, Token, parse_quote};

use crate::emit::tokens::{hidden, near, runtime};
use crate::parse::rewrite::WrittenClause;
use crate::parse::rewrite::selector::{Context, Device, Selector, ranked};
use crate::parse::words::keyword;

struct Variant {
    function: ExprPath,
    selector: Selector,
    /// The parameters of `adjust_args(need_device_ptr: ..)`.
    device_pointers: Vec<Ident>,
    /// The modifiers of each `interop(..)` in `append_args`.
    interops: Vec<TokenStream>,
}

impl Parse for Variant {
    fn parse(input: ParseStream) -> Result<Self> {
        let function: ExprPath =
            input.parse().map_err(|error| Error::new(error.span(), "expected the variant: `other, match(..)`"))?;
        let (mut selector, mut device_pointers, mut interops) = (None, Vec::new(), Vec::new());
        let clauses =
            WrittenClause::all(input.parse()?, "declare_variant", &["match", "append_args"], &["adjust_args"])?;
        for clause in &clauses {
            match &*clause.name.to_string() {
                "match" => selector = Some(clause.read(Selector::parse)?),
                "adjust_args" => clause.read(|input| {
                    let adjusts = keyword(input, "adjustment", &[("nothing", false), ("need_device_ptr", true)])?;
                    input.parse::<Token![:]>()?;
                    let names = input.parse_terminated(Ident::parse, Token![,])?;
                    device_pointers.extend(names.into_iter().filter(|_| adjusts));
                    Ok(())
                })?,
                _ => {
                    let operations =
                        WrittenClause::all(clause.read(TokenStream::parse)?, "append_args", &[], &["interop"])?;
                    interops = operations.iter().map(|it| it.read(TokenStream::parse)).collect::<Result<_>>()?;
                }
            }
        }
        let selector = selector.ok_or_else(|| Error::new_spanned(&function, "a variant needs a `match(..)` clause"))?;
        if let Some(construct) = selector.constructs.iter().find(|it| *it == "for" || *it == "simd") {
            let advice = "call the variant by its name there, or select it with a `metadirective`";
            let message = format!("a function cannot tell that it is called from `{construct}`; {advice}");
            return Err(Error::new(construct.span(), message));
        }
        match clauses.iter().find(|it| it.name != "match") {
            Some(clause) if !selector.constructs.iter().any(|it| it == "dispatch") => {
                Err(clause.error("needs `construct = {dispatch}` in `match`"))
            }
            _ => Ok(Self { function, selector, device_pointers, interops }),
        }
    }
}

pub fn expand(clauses: TokenStream, item: TokenStream) -> TokenStream {
    let mut base: ItemFn = match syn::parse2(item.clone()) {
        Ok(function) => function,
        Err(error) => {
            let message = "`#[declare_variant]` stands on a function or method with a body";
            return [Error::new(error.span(), message).into_compile_error(), item].into_iter().collect();
        }
    };
    let is_named = |attribute: &Attribute, names: &[&str]| {
        attribute.path().segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name))
    };
    let others = base.attrs.extract_if(.., |it| is_named(it, &["declare_variant"]));
    let others = others.map(|it| it.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default());
    let all: Vec<_> = [clauses].into_iter().chain(others).collect();
    if base.attrs.iter().any(|it| is_named(it, &["target", "offload", "declare_target"])) {
        // That one goes first, so that the selection does not become part of a region.
        let runtime = runtime();
        base.attrs.extend(all.iter().map(|clauses| parse_quote!(#[#runtime::declare_variant(#clauses)])));
        return base.into_token_stream();
    }
    let variants = all.into_iter().map(|clauses| Variant::parse.parse2(clauses)).collect::<Result<Vec<_>>>();
    let error = variants.and_then(|variants| select(&variants, &mut base)).err().map(Error::into_compile_error);
    quote!(#error #base)
}

fn select(variants: &[Variant], base: &mut ItemFn) -> Result<()> {
    let (runtime, call, name) = (runtime(), hidden("call"), base.sig.ident.unraw().to_string());
    let construct = |name: &str, test| (name.to_owned(), Some(test));
    let constructs = vec![
        construct("target", quote!(#runtime::selection::is_in_region())),
        construct("teams", quote!(#runtime::get_num_teams() > 1)),
        construct("parallel", quote!(#runtime::selection::in_parallel())),
        construct("dispatch", quote!(#call.is_dispatched())),
    ];
    let (context, mut signature) = (Context { constructs, device: Device::Caller }, base.sig.clone());
    let (arguments, patterns) = name_parameters(&mut signature);
    let (mut candidates, mut unmatched) = (Vec::new(), Vec::new());
    for variant in variants {
        let leave = leave_to(variant, &signature, &arguments, &call)?;
        match variant.selector.candidate(&context, leave.clone()) {
            Some(candidate) => candidates.push(candidate),
            None => unmatched.push(leave),
        }
    }
    let branches = ranked(candidates).into_iter().map(|candidate| {
        let (test, leave) = (candidate.test.into_iter(), candidate.choice);
        quote!(if #call.takes_variants() #(&& #test)* { #leave })
    });
    let selection = quote! {
        let #call = #runtime::selection::Call::to(#name);
        #[allow(unused_parens)]
        let () = { #(#branches)* #(if false { #unmatched })* };
        #patterns
    };
    base.sig = signature;
    base.block.stmts.splice(..0, syn::Block::parse_within.parse2(selection)?);
    Ok(())
}

/// Gives each parameter a name. It returns those, and the `let`s that bind the user's other patterns.
fn name_parameters(signature: &mut Signature) -> (Vec<Ident>, TokenStream) {
    let mut patterns = TokenStream::new();
    let name = |(position, parameter): (usize, &mut FnArg)| match parameter {
        FnArg::Receiver(receiver) => receiver.self_token.into(),
        FnArg::Typed(typed) => match &*typed.pat {
            Pat::Ident(syn::PatIdent { ident, by_ref: None, subpat: None, .. }) => ident.clone(),
            pattern => {
                let name = hidden(format_args!("parameter_{position}"));
                patterns.extend(quote!(let #pattern = #name;));
                *typed.pat = parse_quote!(#name);
                name
            }
        },
    };
    (signature.inputs.iter_mut().enumerate().map(name).collect(), patterns)
}

/// The statements that return what the variant gives. An interop object is destroyed when it is dropped.
fn leave_to(variant: &Variant, base: &Signature, arguments: &[Ident], call: &Ident) -> Result<TokenStream> {
    let Variant { function, device_pointers, interops, .. } = variant;
    if let Some(unknown) = device_pointers.iter().find(|it| !arguments.contains(it)) {
        return Err(Error::new(unknown.span(), format!("`{unknown}` is not a parameter of `{}`", base.ident)));
    }
    let pass = |(position, name): (usize, &Ident)| match device_pointers.iter().find(|it| *it == name) {
        Some(listed) => {
            let from_end = arguments.len() - 1 - position;
            quote_spanned!(near(listed.span())=> #call.device_pointer(#from_end, #listed))
        }
        None => quote!(#name),
    };
    let objects: Vec<_> = (0..interops.len()).map(|number| hidden(format_args!("interop_{number}"))).collect();
    let arguments = arguments.iter().enumerate().map(pass).chain(objects.iter().map(|object| quote!(&#object)));
    let (runtime, span, wait) = (runtime(), near(function.span()), base.asyncness.map(|_| quote!(.await)));
    // The caller of an `unsafe` function vouches for its variants too.
    let allowed = matches!(base.safety, Safety::Unsafe(_)).then(|| quote!(#[allow(unsafe_op_in_unsafe_fn)]));
    Ok(quote_spanned! {span=>
        #(let mut #objects = #runtime::Interop::NONE; #runtime::omp!(interop init(#interops: #objects));)*
        #allowed return #function(#(#arguments),*) #wait;
    })
}
