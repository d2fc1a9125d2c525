//! What a directive implies of the block that it stands on, written out for the later stages.

use proc_macro2::Span;
use syn::{Ident, parse_quote, parse_quote_spanned};

use super::read::{block_of, pattern};
use super::tree::{Block, Expr, ForLoop, Kind, Opening, Statement, all_within};
use super::{Clause, Directive, Leaf, ListItem, Schedule};
use crate::emit::tokens::{hidden, near};

pub(super) fn by(directive: &mut Directive, mut body: Block) -> Block {
    if directive.has(Leaf::Sections) {
        directive.clauses.push((directive.span, Clause::Schedule(Schedule::Chunks(parse_quote!(1)))));
        body = sections_as_loop(body, directive.span);
    }
    // Without an `ordered` block in sight, that of a function could be anywhere in the iteration.
    let is_block = |expr: &&Expr| matches!(&expr.kind, Kind::Directive(Some(it), _) if it.has(Leaf::Ordered) && !it.is_stand_alone());
    let is_all_ordered = |has_doacross: bool| has_doacross || !all_within(&body.statements).iter().any(is_block);
    if directive
        .clauses
        .iter()
        .any(|(_, it)| matches!(it, &Clause::Ordered { has_doacross } if is_all_ordered(has_doacross)))
    {
        let ordered = Directive::implied(Leaf::Ordered, directive.span);
        in_loop_body(&mut body, directive.collapsed(), |iteration| under(ordered, iteration));
    }
    let has_default = directive.clauses.iter().any(|(_, it)| matches!(it, Clause::Default(_)));
    if has_default || directive.makes_tasks() || directive.has(Leaf::Target) {
        let names = all_within(&body.statements).into_iter().filter(|it| matches!(it.kind, Kind::Path(_)));
        directive.mentioned = names.filter_map(Expr::as_name).map(ListItem::named).collect();
    }
    let is_for_one_thread = matches!(directive.leaves[..], [Leaf::Single | Leaf::Masked]);
    if is_for_one_thread { task_group(body) } else { body }
}

/// An `if` without a name is for both parts of `target parallel`. Gives the `let` that evaluates it once for them.
///
/// With `teams` there is no need, since a team of the host has one thread for such a loop anyway.
pub(super) fn share_condition(directive: &mut Directive) -> Option<syn::Stmt> {
    let is_for_both = directive.has(Leaf::Target) && directive.has(Leaf::Parallel) && !directive.has(Leaf::Teams);
    let (span, name) = (directive.span, hidden("condition"));
    let (leaf, condition) = directive.clauses.iter_mut().find_map(|(_, clause)| match clause {
        Clause::If(leaf @ None, condition) if is_for_both => Some((leaf, condition)),
        _ => None,
    })?;
    let is_literal = matches!(condition.bare().kind, Kind::Literal(_));
    let given = (!is_literal).then(|| std::mem::replace(condition, parse_quote!(#name)));
    let copy = Clause::If(Some(Leaf::Parallel), parse_quote!(#condition));
    *leaf = Some(Leaf::Target);
    directive.clauses.push((span, copy));
    given.map(|given| parse_quote!(let #name: ::core::primitive::bool = #given;))
}

/// Makes a `taskgroup` of a body that has target tasks outside any. A group cannot span an `await`.
pub(super) fn task_group(body: Block) -> Block {
    let awaits = all_within(&body.statements).iter().any(|expr| matches!(expr.kind, Kind::Await(_)));
    match deferred_in(&body.statements).map(|task| task.span).filter(|_| !awaits) {
        Some(span) => under(Directive::implied(Leaf::TaskGroup, span), body),
        None => body,
    }
}

/// The first directive with `nowait` that the thread which runs these statements makes a task of, and no group among them has.
pub fn deferred_in(statements: &[Statement]) -> Option<&Directive> {
    fn search(expr: &Expr) -> Option<&Directive> {
        match &expr.kind {
            Kind::Directive(Some(it), _) if it.may_end_later() => Some(it),
            Kind::Directive(Some(it), _)
                if [Leaf::TaskGroup, Leaf::Parallel, Leaf::Teams].map(|leaf| it.has(leaf)).contains(&true) =>
            {
                None
            }
            Kind::Closure { .. } | Kind::Block(Opening::Async(_), _) => None,
            _ => expr.children().into_iter().find_map(search),
        }
    }
    statements.iter().flat_map(Statement::expressions).find_map(search)
}

/// `for k in 0..2 { if k == 0 { first } if k == 1 { second } }`, so that each section is one iteration's.
fn sections_as_loop(body: Block, span: Span) -> Block {
    let mut sections: Vec<(Directive, Block)> = Vec::new();
    for statement in body.statements {
        match statement {
            Statement::Expr(Expr { kind: Kind::Directive(Some(section), mut block), attributes, .. }, _)
                if section.leaves == [Leaf::Section] =>
            {
                let (mark, inner) = (section.span, std::mem::replace(&mut block, block_of(section.span, Vec::new())));
                let whole = Expr { attributes, ..Expr::new(mark, Kind::Block(Opening::Nothing, inner)) };
                block.statements.push(Statement::Expr(whole, Some(near(mark))));
                sections.push((*section, block));
            }
            further if let Some((_, block)) = sections.last_mut() => block.statements.push(further),
            first => sections.push((Directive::implied(Leaf::Section, span), block_of(span, vec![first]))),
        }
    }
    let (number, count): (Ident, _) = (hidden("section"), sections.len());
    let chosen = sections.into_iter().enumerate().map(|(position, (section, block))| {
        let (mark, position) = (section.span, syn::Index::from(position));
        let choice = Kind::If(
            Box::new(parse_quote_spanned!(mark=> #number == #position)),
            under(section, task_group(block)),
            None,
        );
        Statement::Expr(Expr::new(mark, choice), None)
    });
    let (header, body) = (parse_quote_spanned!(span=> 0..#count), block_of(span, chosen.collect()));
    let each = ForLoop { label: None, pattern: pattern(parse_quote!(#number)), header, body };
    block_of(span, vec![Statement::Expr(Expr::new(span, Kind::For(Box::new(each))), None)])
}

/// Changes the body of the innermost of `depth` loops.
fn in_loop_body(around: &mut Block, depth: usize, change: impl FnOnce(Block) -> Block) {
    match (depth, around.statements.last_mut()) {
        (0, _) => *around = change(std::mem::replace(around, block_of(around.braces, Vec::new()))),
        (_, Some(Statement::Expr(Expr { kind: Kind::For(each), .. }, _))) => {
            in_loop_body(&mut each.body, depth - 1, change)
        }
        _ => {}
    }
}

/// A block that is nothing but `directive` on `body`.
fn under(directive: Directive, body: Block) -> Block {
    let span = directive.span;
    block_of(
        body.braces,
        vec![Statement::Expr(Expr::new(span, Kind::Directive(Some(Box::new(directive)), body)), None)],
    )
}
