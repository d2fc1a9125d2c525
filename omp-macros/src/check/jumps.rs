//! The `break`s, `continue`s, `return`s, `?`s and `await`s that leave a piece of code.

use syn::{Label, Lifetime};

use super::names::Name;
use crate::parse::tree::{Expr, Kind, Opening, Part, Statement};

pub fn exits<'a>(statements: impl IntoIterator<Item = &'a Statement>) -> Vec<&'a Expr> {
    exits_of(statements.into_iter().flat_map(Statement::expressions))
}

pub fn exits_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<&'a Expr> {
    let mut search = Search::default();
    exprs.into_iter().for_each(|expr| search.visit(expr));
    search.found
}

pub fn is_same_label(jump: &Lifetime, label: &Label) -> bool {
    Name::of(&jump.ident) == Name::of(&label.name.ident)
}

#[derive(Default)]
struct Search<'a> {
    found: Vec<&'a Expr>,
    loops: usize,
    labels: Vec<&'a Label>,
}

impl<'a> Search<'a> {
    fn visit(&mut self, expr: &'a Expr) {
        let (is_loop, label) = match &expr.kind {
            Kind::Closure { .. } | Kind::Block(Opening::Async(_), _) => return,
            Kind::For(each) => (true, each.label.as_ref()),
            Kind::While(label, ..) | Kind::Loop(label, _) => (true, label.as_ref()),
            Kind::Block(Opening::Label(label), _) => (false, Some(label)),
            _ => (false, None),
        };
        let outer = (self.loops, self.labels.len());
        self.labels.extend(label);
        for part in expr.parts() {
            match part {
                Part::Expr(inner) => self.visit(inner),
                Part::Block(block) => {
                    self.loops += usize::from(is_loop);
                    block.statements.iter().flat_map(Statement::expressions).for_each(|inner| self.visit(inner));
                }
            }
        }
        self.loops = outer.0;
        self.labels.truncate(outer.1);
        let leaves = match &expr.kind {
            Kind::Break(Some(target), _) | Kind::Continue(Some(target)) => {
                !self.labels.iter().any(|label| is_same_label(target, label))
            }
            Kind::Break(None, _) | Kind::Continue(None) => self.loops == 0,
            Kind::Return(_) | Kind::Try(_) | Kind::Await(_) => true,
            _ => false,
        };
        self.found.extend(leaves.then_some(expr));
    }
}
