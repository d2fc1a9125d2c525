//! `dispatch`, which leaves word for the function that it calls. That selects its own variant.

use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parse;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Error, Expr, Ident, Result, parse_quote, parse_quote_spanned};

use super::written::Written;
use super::{Rewriter, Stack};
use crate::emit::tokens::{hidden, near, option, runtime};

impl Rewriter<'_> {
    pub(super) fn dispatch(&self, outer: &[Written], directive: &Written, inner: Stack) -> Result<Expr> {
        if self.context(outer).constructs.first().is_some_and(|(name, test)| name == "target" && test.is_none()) {
            return Err(directive.error("stands in host code; in a region, call the variant by its name"));
        }
        let mut statement = inner.subject;
        let Some(call) = call_in(&mut statement).filter(|_| inner.directives.is_empty()) else {
            return Err(directive.error("stands on a call, or on an assignment of a call's result"));
        };
        let (runtime, span) = (runtime(), near(directive.span()));
        let (mut novariants, mut nocontext, mut device) = (quote!(false), quote!(false), None);
        let (mut on_device, mut depends) = (Vec::new(), Vec::new());
        let single = ["novariants", "nocontext", "device", "nowait"];
        for clause in directive.clauses(&single, &["depend", "is_device_ptr", "has_device_addr"])? {
            let (name, arguments) = (&clause.name, &clause.arguments);
            match &*name.to_string() {
                "novariants" => novariants = clause.read(Expr::parse)?.into_token_stream(),
                "nocontext" => nocontext = clause.read(Expr::parse)?.into_token_stream(),
                "device" => device = Some(clause.read(Expr::parse)?),
                // It lets the call be deferred, and need not.
                "nowait" => clause.require_bare()?,
                "depend" => depends.push(quote!(#name #arguments)),
                _ => on_device.extend(clause.list(Ident::parse)?),
            }
        }
        let [callee, word] = ["callee", "dispatch"].map(hidden);
        let (bound, name, arguments) = match call {
            Expr::Call(call) => {
                let function = std::mem::replace(&mut *call.func, parse_quote!(#callee));
                (quote!(let #callee = &#function;), quote!(#runtime::selection::name_of(#callee)), &mut call.args)
            }
            Expr::MethodCall(call) => {
                (quote!(), syn::ext::IdentExt::unraw(&call.method).to_string().into_token_stream(), &mut call.args)
            }
            _ => unreachable!("it is a call"),
        };
        let mut positions = Vec::new();
        for listed in on_device {
            let is_listed = |it: &Expr| matches!(it, Expr::Path(it) if it.path.is_ident(&listed));
            if !arguments.iter().any(is_listed) {
                return Err(Error::new(listed.span(), format!("`{listed}` is not an argument of the call")));
            }
            positions.extend(arguments.iter().rev().enumerate().filter(|(_, it)| is_listed(it)).map(|(at, _)| at));
        }
        // A call among the arguments must not take the word for its own.
        let early = arguments.iter_mut().flat_map(parts_with_calls).enumerate().map(|(number, argument)| {
            let name = hidden(format_args!("argument_{number}"));
            (std::mem::replace(argument, parse_quote!(#name)), name)
        });
        let (values, names): (Vec<_>, Vec<_>) = early.unzip();
        let device = device.map(|it| quote_spanned!(near(it.span())=> #runtime::Integer::saturated(#it)));
        let device = option(device);
        *call = parse_quote_spanned! {span=>
            match (#(#values,)*) {
                (#(#names,)*) => {
                    #bound
                    let #word = #runtime::selection::Dispatch {
                        function: #name,
                        novariants: #novariants,
                        nocontext: #nocontext,
                        device_pointers: &[#(#positions),*],
                    }
                    .begin(#device);
                    #call
                }
            }
        };
        let wait = (!depends.is_empty()).then(|| Written::new(quote_spanned!(span=> taskwait #(#depends)*), span));
        let wait = wait.as_ref().map(Written::call);
        Ok(parse_quote!({ #wait #statement }))
    }
}

fn call_in(statement: &mut Expr) -> Option<&mut Expr> {
    match statement {
        Expr::Call(_) | Expr::MethodCall(_) => Some(statement),
        Expr::Assign(syn::ExprAssign { right: inner, .. })
        | Expr::Group(syn::ExprGroup { expr: inner, .. })
        | Expr::Try(syn::ExprTry { expr: inner, .. }) => call_in(inner),
        Expr::Unsafe(syn::ExprUnsafe { block, .. }) => match &mut block.stmts[..] {
            [syn::Stmt::Expr(only, _)] => call_in(only),
            _ => None,
        },
        _ => None,
    }
}

/// The values in an argument that a call goes into. A place must stay where it is, to be reborrowed.
fn parts_with_calls(argument: &mut Expr) -> Vec<&mut Expr> {
    match argument {
        Expr::Field(syn::ExprField { base, .. }) => parts_with_calls(base),
        Expr::Index(syn::ExprIndex { expr, index, .. }) => {
            [expr, index].into_iter().flat_map(|it| parts_with_calls(it)).collect()
        }
        value => has_call(value).then_some(value).into_iter().collect(),
    }
}

/// One in a closure does not count.
fn has_call(argument: &Expr) -> bool {
    struct Search(bool);
    impl Visit<'_> for Search {
        fn visit_expr(&mut self, expr: &Expr) {
            self.0 |= matches!(expr, Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_));
            if !matches!(expr, Expr::Closure(_)) {
                syn::visit::visit_expr(self, expr);
            }
        }
    }
    let mut search = Search(false);
    search.visit_expr(argument);
    search.0
}
