//! Takes a function through the four stages.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Error, FnArg, Ident, ItemFn, Signature, Type, parse_quote};

use crate::check::{self, Context, Holds, Model};
use crate::emit::tokens::linked;
use crate::emit::{self, Emitter};
use crate::errors::Errors;
use crate::parse::print::Print;
use crate::parse::rewrite::{Home, rewrite};
use crate::parse::tree::Block;
use crate::parse::words::{has_word, mentions};
use crate::parse::{self, Directive, Global};
use crate::plan::{self, Plan};

/// The attribute that a function has.
pub enum Attribute {
    /// With its clauses, like the next.
    Target(TokenStream),
    Offload(TokenStream),
    /// With the function's first statement.
    DeclareTarget(TokenStream),
}

pub fn expand(attribute: Attribute, item: TokenStream) -> TokenStream {
    let mut function: ItemFn = match syn::parse2(item.clone()) {
        Ok(function) => function,
        Err(error) => {
            let message = format!("`#[{}]` stands on a function or method with a body", attribute.name());
            return [Error::new(error.span(), message).into_compile_error(), item].into_iter().collect();
        }
    };
    let mut errors = Errors::default();
    parse::unfold(&mut function.block, &function.sig);
    rewrite(&mut function.block, attribute.home(), &mut errors);
    let syntax =
        syn::Block { brace_token: function.block.brace_token, stmts: std::mem::take(&mut function.block.stmts) };
    let (body, name) =
        (parse::body(syntax, &function.sig.output, attribute.home(), &mut errors), function.sig.ident.to_string());
    let (mut signature, globals, mut of_statics) = (function.sig.clone(), attribute.globals(&item), None);
    let lowered = with_plan(&attribute, &function.sig, &globals, &body, &mut errors, |model, plan| {
        of_statics = emit::lints_of_statics(model);
        adapt_parameters(&mut signature, model, matches!(attribute, Attribute::Target(_)));
        let mut emitter = Emitter::new(model, plan, name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"));
        match &attribute {
            Attribute::Target(_) => emitter.construct(&model.constructs()[0]),
            Attribute::Offload(_) => {
                [emitter.scopes(&model.parameters), emitter.statements(&body.statements)].into_iter().collect()
            }
            Attribute::DeclareTarget(first) => {
                [first.clone(), emitter.statements(&body.statements)].into_iter().collect()
            }
        }
    });
    let (lints, statements) = match lowered {
        Some(lowered) => {
            function.sig = signature;
            (quote!(unused_parens, #of_statics), linked(lowered))
        }
        None => {
            let (errors, stand_in) = (errors.into_compile_errors(), emit::stand_in::statements(&body.statements, item));
            (quote!(unused), quote!(let () = { #errors }; #stand_in))
        }
    };
    function.block.stmts = vec![syn::Stmt::Expr(syn::Expr::Verbatim(statements), None)];
    quote!(#[allow(#lints)] #function)
}

/// Checks and plans a function, and calls `proceed` if it has no errors.
pub fn with_plan<R>(
    attribute: &Attribute,
    signature: &Signature,
    globals: &[Global],
    body: &Block,
    errors: &mut Errors,
    proceed: impl for<'a> FnOnce(&'a Model<'a>, &'a Plan<'a>) -> R,
) -> Option<R> {
    let directive;
    let context = match attribute {
        Attribute::Target(clauses) => {
            if let Some(keyword) = signature.constness.map(|it| it.span).or(signature.asyncness.map(|it| it.span)) {
                errors.at(keyword, "a `#[target]` function cannot be `const` or `async`");
            }
            directive = Directive::of_function(clauses.clone(), errors);
            Context::Region(&directive)
        }
        Attribute::Offload(clauses) => {
            let message = "`#[offload]` takes no clauses; they go on the `#[omp(target ...)]` inside";
            (!clauses.is_empty()).then(|| errors.push(Error::new_spanned(clauses, message)));
            Context::Host
        }
        Attribute::DeclareTarget(_) => Context::Device,
    };
    let model = check::function(signature, globals, body, context, errors);
    let may_be_in_impl =
        signature.receiver().is_some() || mentions(signature.to_token_stream(), &Ident::new("Self", Span::call_site()));
    let constants: Vec<_> = signature.generics.const_params().map(|parameter| parameter.ident.clone()).collect();
    let function =
        plan::Function { returns: &signature.output, generic_constants: (!may_be_in_impl).then_some(&constants) };
    let plan = plan::function(&model, &body.statements, function, errors);
    errors.is_empty().then(|| proceed(&model, &plan))
}

/// `omp!(directive)` in a function that has none of the attributes.
pub fn stand_alone(directive: &Directive, globals: &[Global], errors: &mut Errors) -> Option<TokenStream> {
    let body = Block { braces: directive.span, inner_attributes: Vec::new(), statements: Vec::new() };
    let model = check::stand_alone(directive, globals, &body, errors);
    let plan = plan::function(
        &model,
        &[],
        plan::Function { returns: &syn::ReturnType::Default, generic_constants: None },
        errors,
    );
    let lowered =
        errors.is_empty().then(|| Emitter::new(&model, &plan, String::new()).construct(&model.constructs()[0]))?;
    let statements = linked(lowered);
    Some(quote!({ #statements }))
}

impl Attribute {
    pub fn home(&self) -> Home {
        match self {
            Self::Target(_) => Home::Region,
            Self::Offload(_) => Home::Host,
            Self::DeclareTarget(_) => Home::Caller,
        }
    }

    /// A function that a device calls is given nothing, and so has only the declared statics.
    fn globals(&self, function: &TokenStream) -> Vec<Global> {
        match self {
            Self::Target(clauses) | Self::Offload(clauses) => Global::named_in(quote!(#clauses #function)),
            Self::DeclareTarget(_) => Vec::new(),
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Target(_) => "target",
            Self::Offload(_) => "offload",
            Self::DeclareTarget(_) => "declare_target",
        }
    }
}

/// With `all_cross`, the function is a region.
fn adapt_parameters(signature: &mut Signature, model: &Model, all_cross: bool) {
    for variable in model.parameters.iter().map(|&parameter| &model[parameter]) {
        let declares = |input: &&mut FnArg| match input {
            FnArg::Typed(typed) => mentions(typed.pat.to_token_stream(), &variable.name),
            FnArg::Receiver(_) => false,
        };
        let Some(FnArg::Typed(typed)) = signature.inputs.iter_mut().find(declares) else { continue };
        if variable.is_privatised {
            let lints = emit::unused_original();
            typed.attrs.push(parse_quote!(#lints));
        }
        if variable.holds == Holds::Callable && (all_cross || variable.crosses) {
            require_sync(&mut typed.ty, &mut signature.generics);
        }
    }
}

/// Many threads call a closure that crosses. So it must be `Sync`, which this says for the user.
fn require_sync(mut written: &mut Type, generics: &mut syn::Generics) {
    if let Type::Reference(syn::TypeReference { elem, .. }) = written
        && let Type::ImplTrait(inline) = &**elem
    {
        **elem = parse_quote!((#inline));
    }
    while let Type::Group(syn::TypeGroup { elem, .. })
    | Type::Paren(syn::TypeParen { elem, .. })
    | Type::Reference(syn::TypeReference { elem, .. }) = written
    {
        written = elem;
    }
    let bounds = match written {
        Type::ImplTrait(inline) => &mut inline.bounds,
        // A parameter's bounds stay in one place, which a lint asks for.
        named => match generics.type_params_mut().find(|it| mentions(named.to_token_stream(), &it.ident)) {
            Some(parameter) if !parameter.bounds.is_empty() => &mut parameter.bounds,
            _ => return generics.make_where_clause().predicates.push(parse_quote!(#named: ::core::marker::Sync)),
        },
    };
    if !has_word(bounds.to_token_stream(), &["Sync"]) {
        bounds.insert(0, parse_quote!(::core::marker::Sync));
    }
}
