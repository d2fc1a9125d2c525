//! The one walk over a function, which knows the names in scope at each point.

use std::collections::HashMap;

use quote::ToTokens;
use syn::{Error, FnArg, Ident, Item, Pat, ReceiverKind, Result, Signature};

use super::names::{Found, Scope};
use super::nesting::Within;
use super::variables::{declared_by, identifiers, is_callable};
use super::{
    ConstructId, Form, Holds, Intent, LocalReduction, Model, Origin, Place, Use, Variable, VariableId, Vouched,
    closure, intents,
};
use crate::errors::{Errors, suggestion};
use crate::parse::tree::{Block, Expr, ForLoop, Id, Kind, Let, Opening, Part, Pattern, Statement, all_within};
use crate::parse::words::{self, is_capitalised};
use crate::parse::{Directive, Global, Input, Invocation};

/// The library's methods that call their last argument.
const ADAPTERS: &str = "filter filter_map flat_map fold for_each map map_or max_by min_by sort_by sort_unstable_by";

/// Where a function's own statements run.
#[derive(Clone, Copy)]
pub enum Context<'a> {
    Host,
    /// It is a `#[target]` function.
    Region(&'a Directive),
    /// Wherever it is called.
    Device,
}

pub fn function<'a>(
    signature: &Signature,
    globals: &[Global],
    body: &'a Block,
    context: Context<'a>,
    errors: &mut Errors,
) -> Model<'a> {
    let mut checker = Checker::new(errors);
    globals.iter().for_each(|global| checker.note_global(global));
    intents::note(&all_within(&body.statements), &mut checker.model.intents);
    checker.generics = words::identifiers(signature.generics.params.to_token_stream());
    checker.parameters(signature);
    match context {
        Context::Host => checker.block(body),
        Context::Region(directive) => checker.directive(None, directive, body),
        Context::Device => {
            checker.within = Within::Function;
            checker.block(body);
        }
    }
    checker.model
}

/// For host statements that have these variables around them.
pub fn statements<'a>(variables: Vec<Variable>, globals: &[Global], body: &'a Block, errors: &mut Errors) -> Model<'a> {
    let mut checker = Checker::new(errors);
    intents::note(&all_within(&body.statements), &mut checker.model.intents);
    variables.into_iter().for_each(|variable| _ = checker.declare(variable));
    globals.iter().for_each(|global| checker.note_global(global));
    checker.block(body);
    checker.model
}

/// For an `omp!` in a function that no macro has seen, of whose variables nothing is known.
pub fn stand_alone<'a>(
    directive: &'a Directive,
    globals: &[Global],
    body: &'a Block,
    errors: &mut Errors,
) -> Model<'a> {
    let mut checker = Checker { knows_variables: false, ..Checker::new(errors) };
    globals.iter().for_each(|global| checker.note_global(global));
    checker.directive(None, directive, body);
    checker.model
}

/// The identifiers in `expr` that it does not declare itself.
pub fn free_names(expr: &Expr) -> Vec<(Id, &Ident)> {
    let errors = &mut Errors::default();
    let mut checker = Checker::new(errors);
    checker.expr(expr);
    let is_free = |it: &&Expr| matches!(it.kind, Kind::Path(_)) && checker.model.variable(it).is_none();
    expr.all().into_iter().filter(is_free).filter_map(|it| Some((it.id, it.as_name()?))).collect()
}

pub(super) struct Checker<'a, 'e> {
    pub model: Model<'a>,
    pub errors: &'e mut Errors,
    /// How many directives could not be read whole. The parser has reported them.
    pub unreadable: usize,
    pub scope: Scope,
    pub knows_variables: bool,
    /// The places that the constructs around the present code have made private, each with its copy.
    pub copies: Vec<(Place, VariableId)>,
    pub parent: Option<ConstructId>,
    pub within: Within,
    pub is_in_closure: bool,
    /// What a use of a `static mut` in the present code counts as.
    pub vouching: Vouched,
    pub declared_statics: Vec<Global>,
    /// The innermost statement, and the first variable that it declares.
    statement: Option<(Id, VariableId)>,
    /// The function's own `macro_rules!`, each with the variables that its text names.
    macros: Vec<(Ident, Vec<VariableId>)>,
    /// The words of the function's generic parameters.
    pub generics: Vec<Ident>,
    pub reductions: Vec<LocalReduction<'a>>,
    /// The values of the variables that are closures, until they are known to cross.
    closures: HashMap<VariableId, &'a Expr>,
}

impl<'a, 'e> Checker<'a, 'e> {
    fn new(errors: &'e mut Errors) -> Self {
        Self {
            model: Model::default(),
            errors,
            unreadable: 0,
            scope: Scope::default(),
            knows_variables: true,
            copies: Vec::new(),
            parent: None,
            within: Within::Host,
            is_in_closure: false,
            vouching: Vouched::NotAlways,
            declared_statics: Vec::new(),
            statement: None,
            macros: Vec::new(),
            generics: Vec::new(),
            reductions: Vec::new(),
            closures: HashMap::new(),
        }
    }

    pub fn next_variable(&self) -> VariableId {
        VariableId(self.model.variables.len())
    }

    /// Adds a variable that no name leads to yet.
    pub fn add(&mut self, variable: Variable) -> VariableId {
        self.model.variables.push(variable);
        VariableId(self.model.variables.len() - 1)
    }

    pub fn declare(&mut self, variable: Variable) -> VariableId {
        self.scope.declare(&variable.name, self.next_variable());
        self.add(variable)
    }

    pub fn nested<R>(&mut self, visit: impl FnOnce(&mut Self) -> R) -> R {
        let depth = self.scope.depth();
        let result = visit(self);
        self.scope.truncate(depth);
        result
    }

    fn parameters(&mut self, signature: &Signature) {
        for parameter in &signature.inputs {
            let variables = match parameter {
                FnArg::Receiver(receiver) => {
                    let holds = match &receiver.kind {
                        ReceiverKind::Reference(_, _, mutability) => Holds::reference(mutability.is_some()),
                        ReceiverKind::Typed(_, written) => Holds::of_type(written),
                        _ => Holds::Unknown,
                    };
                    let this = Variable::new(receiver.self_token.into(), Origin::Parameter);
                    vec![Variable { is_mut: receiver.mutability.is_some(), holds, ..this }]
                }
                FnArg::Typed(typed) => {
                    let mut variables = declared_by(&typed.pat, Some(&typed.ty), None, &self.model);
                    if matches!(*typed.pat, Pat::Ident(_)) && is_callable(&typed.ty, &signature.generics) {
                        variables[0].holds = Holds::Callable;
                    }
                    variables
                }
            };
            for variable in variables {
                let id = self.declare(Variable { origin: Origin::Parameter, ..variable });
                self.model.parameters.push(id);
            }
        }
    }

    pub fn pattern(&mut self, pattern: &Pattern, value: Option<&Expr>) {
        let variables = declared_by(&pattern.syntax, None, value, &self.model);
        self.bind(pattern, variables);
    }

    /// In a pattern that can fail, `None` is a variant unless a variable has that name. `LIMIT` may be
    /// a constant, but a constant that is taken for a variable keeps its value.
    fn refutable(&mut self, pattern: &Pattern) {
        let is_variant = |name: &Ident| {
            is_capitalised(name) && name.to_string().contains(char::is_lowercase) && self.scope.exactly(name).is_none()
        };
        let mut variables = declared_by(&pattern.syntax, None, None, &self.model);
        variables.retain(|variable| variable.is_mut || !is_variant(&variable.name));
        self.bind(pattern, variables);
    }

    fn bind(&mut self, pattern: &Pattern, variables: Vec<Variable>) {
        if words::has_macro(&pattern.syntax) {
            self.scope.declare_unseen();
        }
        let declared = variables.into_iter().map(|variable| self.declare(variable)).collect();
        self.model.declared.insert(pattern.id, declared);
    }

    pub fn block(&mut self, block: &'a Block) {
        self.nested(|this| {
            this.declare_items(block);
            block.statements.iter().for_each(|statement| this.statement(statement));
        });
    }

    /// A block's items hide what is outside, from the block's start.
    pub fn declare_items(&mut self, block: &Block) {
        for statement in &block.statements {
            match statement {
                Statement::Item(_, item) => {
                    self.scope.declare_item(item);
                    Global::of(item).filter(|_| self.is_on_host()).inspect(|global| self.note_global(global));
                }
                other if may_declare(other) => self.scope.declare_unseen(),
                _ => {}
            }
        }
    }

    pub fn statement(&mut self, statement: &'a Statement) {
        let horizon = self.next_variable();
        self.model.horizons.insert(statement.id(), horizon);
        let outer = self.statement.replace((statement.id(), horizon));
        statement.expressions().for_each(|expr| self.expr(expr));
        match statement {
            Statement::Let(local) => self.local(local),
            Statement::Item(_, item) => self.note_macro(item),
            Statement::Expr(..) if may_declare(statement) => self.scope.declare_unseen(),
            Statement::Expr(..) => {}
        }
        self.statement = outer;
    }

    fn local(&mut self, local: &'a Let) {
        let Let { pattern, value, otherwise, allocate, .. } = local;
        let is_exclusive_borrow = |it: &&syn::PatIdent| it.by_ref.is_some() && it.mutability.is_some();
        let allocator = allocate.as_ref().and_then(|directive| self.allocator_of(directive));
        if let Some(value) = value.as_ref().filter(|_| identifiers(&pattern.syntax).iter().any(is_exclusive_borrow)) {
            self.model.intents.insert(value.root().id, Intent::Write);
        }
        match otherwise {
            Some(_) => self.refutable(pattern),
            None => self.pattern(pattern, value.as_ref()),
        }
        if let (None, &[only]) = (value, self.model.declared(pattern)) {
            let written =
                if let Pat::Type(typed) = &pattern.syntax { (*typed.ty).clone() } else { syn::parse_quote!(_) };
            self.model.variables[only.0].uninitialised = Some(written);
        }
        if let (Some(value), &[only]) = (value, self.model.declared(pattern))
            && self.model[only].holds == Holds::Callable
        {
            self.closures.insert(only, value);
        }
        if let Some(directive) = allocate {
            let placement = self.place_let(local, directive, allocator);
            self.model.placements.extend(self.errors.keep(placement).map(|placement| (pattern.id, placement)));
        }
    }

    pub fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            Kind::Path(_) => self.name(expr, Scope::find),
            Kind::Field(base, _) => {
                self.expr(base);
                let place = self.model.place(expr).filter(|_| !self.copies.is_empty());
                if let Some(copy) = place.map(|place| self.through_copies(place)).filter(Place::is_variable) {
                    base.all().iter().for_each(|part| _ = self.model.uses.remove(&part.id));
                    self.model.uses.insert(expr.id, copy.variable);
                }
            }
            Kind::Call(function, arguments) if matches!(function.kind, Kind::Path(_)) => {
                self.name(function, Scope::exactly);
                self.note_call(function);
                arguments.iter().for_each(|argument| self.expr(argument));
            }
            Kind::Method { name, arguments, .. } if ADAPTERS.split(' ').any(|adapter| name == adapter) => {
                expr.children().into_iter().for_each(|part| self.expr(part));
                arguments.last().inspect(|function| self.note_call(function));
            }
            Kind::Closure { parameters, body, .. } => self.deferred(|this| {
                parameters.iter().for_each(|parameter| this.pattern(parameter, None));
                this.expr(body);
            }),
            Kind::Block(Opening::Async(_), block) => self.deferred(|this| this.block(block)),
            Kind::Block(Opening::Unsafe, block) => self.vouched(Vouched::Always, |this| this.block(block)),
            Kind::For(each) => {
                let ForLoop { pattern, header, body, .. } = &**each;
                self.expr(header);
                self.nested(|this| {
                    this.pattern(pattern, None);
                    this.block(body);
                });
            }
            Kind::If(condition, then, otherwise) => {
                self.conditional(condition, then);
                otherwise.iter().for_each(|otherwise| self.expr(otherwise));
            }
            Kind::While(_, condition, body) => self.conditional(condition, body),
            Kind::Let(pattern, value) => {
                self.expr(value);
                self.refutable(pattern);
            }
            Kind::Match(value, arms) => {
                self.expr(value);
                arms.iter().for_each(|arm| self.arm(&arm.pattern, arm.guard.iter().chain([&arm.body])));
            }
            Kind::Macro(invocation) => self.invocation(invocation),
            Kind::Directive(Some(directive), body) => self.directive(Some(expr.id), directive, body),
            Kind::Directive(None, _) => self.unreadable += 1,
            _ => expr.parts().into_iter().for_each(|part| match part {
                Part::Expr(inner) => self.expr(inner),
                Part::Block(block) => self.block(block),
            }),
        }
        if let Some(place) = located(expr).and_then(|it| self.model.leading_place(it)).filter(|_| !self.is_on_host()) {
            self.model.variables[place.variable.0].is_located = true;
        }
    }

    /// An expression of a clause, which lies outside the function's statements.
    pub fn argument(&mut self, expr: &'a Expr) -> &'a Expr {
        intents::note(&expr.all(), &mut self.model.intents);
        self.vouched(Vouched::Unused, |this| this.expr(expr));
        expr
    }

    fn deferred(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_in_closure, true);
        self.nested(visit);
        self.is_in_closure = outer;
    }

    fn conditional(&mut self, condition: &'a Expr, block: &'a Block) {
        self.nested(|this| {
            this.expr(condition);
            this.block(block);
        });
    }

    fn arm(&mut self, pattern: &Pattern, exprs: impl IntoIterator<Item = &'a Expr>) {
        self.nested(|this| {
            this.refutable(pattern);
            exprs.into_iter().for_each(|expr| this.expr(expr));
        });
    }

    fn name(&mut self, expr: &Expr, find: fn(&Scope, &Ident) -> Option<Found>) {
        let Some((name, found)) = expr.as_name().and_then(|name| Some((name, find(&self.scope, name)?))) else {
            return;
        };
        let variable = self.through_copies(Place::new(found.variable, name.clone())).variable;
        self.model.uses.insert(expr.id, variable);
        self.note_crossing(variable);
        self.note_safety(found.variable);
        if let Some((statement, horizon)) = self.statement
            && found.is_in_doubt
            && found.variable < horizon
            && name != "self"
        {
            self.model.variables[variable.0].is_doubted = true;
            let doubts = self.model.doubts.entry(statement).or_default();
            doubts.extend(doubts.iter().all(|(_, known)| *known != variable).then(|| (name.clone(), variable)));
        }
    }

    fn note_call(&mut self, function: &Expr) {
        let function = if let Kind::Borrow { place, .. } = &function.kind { place } else { function };
        self.model.variable(function).inspect(|callee| self.model.variables[callee.0].is_called = true);
    }

    pub fn note_crossing(&mut self, variable: VariableId) {
        let target = self.model.enclosing(self.parent).find(|outer| outer.form == Form::Target);
        if target.is_some_and(|target| target.is_outer(variable)) {
            self.cross(variable);
        }
    }

    /// With a closure go the variables that it uses.
    fn cross(&mut self, variable: VariableId) {
        self.model.variables[variable.0].crosses = true;
        let Some(value) = self.closures.remove(&variable) else { return };
        if let Kind::Closure { is_move, .. } = value.bare().kind {
            let uses = self.model.uses_from_outside(value);
            closure::refuse_writes(value, &uses, self.errors);
            let is_plain = |used: &Use| is_move && self.model.is_number(used.place());
            self.model.variables[variable.0].needs_mark = !uses.iter().all(is_plain);
        }
        self.cross_uses(value);
    }

    fn cross_uses(&mut self, closure: &Expr) {
        for used in self.model.uses_from_outside(closure) {
            self.model.variable(used.place().root()).into_iter().for_each(|variable| self.cross(variable));
        }
    }

    /// What `place` is in the present code.
    pub fn through_copies(&self, place: Place) -> Place {
        self.copies.iter().fold(place, |place, (original, copy)| match original.contains(&place) {
            true => Place { variable: *copy, members: place.members[original.members.len()..].to_vec(), ..place },
            false => place,
        })
    }

    pub fn variable_named(&self, name: &Ident) -> Result<VariableId> {
        self.scope.find(name).map(|found| found.variable).ok_or_else(|| {
            let hint = suggestion(name, self.scope.variables().map(|(spelling, _)| spelling));
            Error::new(name.span(), format!("there is no variable `{name}` here{hint}"))
        })
    }

    fn note_macro(&mut self, item: &Item) {
        if let Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) = item {
            let named = words::macro_names(mac.tokens.clone()).into_iter().filter_map(|name| self.scope.exactly(&name));
            let variables: Vec<_> = named.map(|found| found.variable).collect();
            variables.iter().for_each(|&variable| self.doubt(variable));
            self.macros.push((name.clone(), variables));
        }
    }

    /// Where a body reaches the variable another way, a macro that names it must not get something else.
    fn doubt(&mut self, variable: VariableId) {
        let can_be_witnessed = self.model[variable].name != "self" && !self.model[variable].is_global();
        let variable = self.through_copies(self.model.whole(variable)).variable;
        self.model.variables[variable.0].is_doubted |= can_be_witnessed;
    }

    fn invocation(&mut self, invocation: &'a Invocation) {
        if let Some(reduction) = &invocation.reduction {
            return self.declare_reduction(reduction);
        }
        // What a macro names itself is the variable where it was defined, and no copy of it.
        let named = self.macros.iter().rev().find(|(name, _)| invocation.path.is_ident(name));
        let is_private = |variable: &&VariableId| self.copies.iter().any(|(it, _)| it.variable == **variable);
        if let Some((_, variables)) = named
            && let Some(&private) = variables.iter().find(is_private)
        {
            let name = &self.model[private].name;
            let message = format!("this macro names `{name}`, which is private here; pass it as an argument");
            self.errors.push(Error::new_spanned(&invocation.path, message));
        }
        // Those that nothing has hidden since can be given to a copy of the macro.
        let implicit =
            invocation.implicit.iter().filter_map(|it| Some((it, self.scope.exactly(it.as_name()?)?.variable)));
        let (mut implicit, named): (Vec<_>, _) = (implicit.collect(), named.map_or(Vec::new(), |(_, all)| all.clone()));
        if implicit.iter().map(|(_, variable)| variable).eq(named.iter().filter(|&&it| self.model[it].name != "self")) {
            implicit.sort_by_key(|&(_, variable)| variable);
            implicit.retain(|&(_, variable)| !self.model[variable].is_global());
            implicit.dedup_by_key(|&mut (_, variable)| variable);
            implicit.into_iter().for_each(|(name, _)| self.name(name, Scope::exactly));
        }
        for found in
            invocation.unread_names().into_iter().filter_map(|name| self.scope.exactly(name)).collect::<Vec<_>>()
        {
            self.doubt(found.variable);
        }
        match &invocation.input {
            Input::Matches(value, pattern, guard) => {
                self.expr(value);
                self.arm(pattern, guard.as_deref());
            }
            Input::Arguments(_) | Input::Tokens(_) => {
                invocation.written_expressions().into_iter().for_each(|it| self.expr(it))
            }
        }
        if invocation.marks_closure() && self.within == Within::Host {
            invocation.written_expressions().into_iter().for_each(|closure| self.cross_uses(closure));
        }
    }

    /// Whether the statements declare a variable of this name, at any depth.
    pub fn declares(statements: &[Statement], name: &Ident) -> bool {
        let is_named = |pattern: &Pattern| identifiers(&pattern.syntax).iter().any(|it| it.ident == *name);
        let in_block = |statements: &[Statement]| {
            statements.iter().any(|it| matches!(it, Statement::Let(local) if is_named(&local.pattern)))
        };
        let in_expr = |expr: &&Expr| {
            matches!(&expr.kind, Kind::For(each) if is_named(&each.pattern))
                || expr.parts().iter().any(|part| matches!(part, Part::Block(block) if in_block(&block.statements)))
        };
        in_block(statements) || all_within(statements).iter().any(in_expr)
    }
}

/// Whether it is a macro that could hide a variable.
fn may_declare(statement: &Statement) -> bool {
    statement.may_declare()
        && !matches!(statement.as_expr(), Some(Expr { kind: Kind::Macro(it), .. }) if it.reduction.is_some())
}

/// The place whose address `expr` is.
fn located(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        Kind::Borrow { prefix, place, .. } if words::has_word(prefix.clone(), &["raw"]) => Some(place),
        Kind::Cast(value, to) if let (Kind::Borrow { place, .. }, syn::Type::Ptr(_)) = (&value.bare().kind, &**to) => {
            Some(place)
        }
        Kind::Method { receiver, name, .. } if name == "as_ptr" => Some(receiver),
        Kind::Macro(it) if it.path.segments.last().is_some_and(|last| last.ident == "addr_of") => {
            it.expressions().pop()
        }
        _ => None,
    }
}
