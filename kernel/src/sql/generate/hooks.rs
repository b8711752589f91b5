//! The mask's binder: what each hook of the grammar requires, and what it does to the scope.
//!
//! A hook refuses a terminal only where another can still follow, and `completion.rs` knows which.

use std::sync::Arc;

use super::Env;
use super::config::{Config, Entry, Flags};
use super::rules::Hook;
use super::scope::{Clause, Cte, Frame, Kind, MAX_WIDTH, Output, Owed, Scope, Status};
use crate::sql::Name;
use crate::sql::dialect::{Class, Dialect};
use crate::sql::role::Verb;
use crate::sql::syntax::Hole;

impl Config {
    /// The `(` of the innermost call.
    fn call(&self) -> &Entry {
        self.stack.iter().rfind(|entry| entry.has(Flags::CALL)).expect("the hook is inside a call")
    }

    fn call_mut(&mut self) -> &mut Entry {
        self.stack.iter_mut().rfind(|entry| entry.has(Flags::CALL)).expect("the hook is inside a call")
    }

    /// Whether the terminal with this hook may be shifted.
    #[inline]
    pub(super) fn permits(&self, env: &Env, hook: Hook) -> bool {
        let (scope, status, top) = (&self.scope, &self.scope.status, self.top());
        match hook {
            Hook::With => env.index().allows(Verb::Select),
            Hook::Select => self.stack.len() > 1 || env.index().allows(Verb::Select),
            Hook::Insert => env.index().allows(Verb::Insert),
            Hook::Update => env.index().allows(Verb::Update),
            Hook::Delete => env.index().allows(Verb::Delete),
            Hook::Plain | Hook::Group | Hook::OrderOutputs => !status.recursive,
            Hook::Union | Hook::Combine => scope.may_combine(),
            Hook::Limit => !(status.recursive || status.kind == Kind::List && env.dialect == Dialect::Mysql),
            Hook::NextItem => scope.takes_item(),
            Hook::Star => scope.takes_star() && !(scope.is_watched() && self.after_dot(env)),
            Hook::Comma | Hook::Join => scope.takes_relation(env.dialect),
            Hook::OuterJoin => scope.takes_relation(env.dialect) && !status.recursive,
            Hook::Using => scope.shared_columns().next().is_some(),
            Hook::NextTarget => scope.targets(env).next().is_some(),
            Hook::NextCell => Some(status.items + 1) < status.width,
            Hook::CloseRow => Some(status.items + 1) == status.width,
            Hook::Dot => top.has(Flags::QUALIFIER),
            Hook::OpenCall => top.has(Flags::FUNCTION),
            Hook::CountAll => top.has(Flags::COUNT),
            Hook::DistinctArguments => top.has(Flags::TAKES_DISTINCT),
            Hook::Trim => top.has(Flags::TRIM),
            Hook::Substring => self.call().has(Flags::SUBSTRING),
            Hook::NextArgument => self.call().max > 1,
            Hook::CloseCall => self.call().min <= 1,
            Hook::Separator => self.call().has(Flags::TAKES_ORDER),
            Hook::OrderArguments => {
                let call = self.call();
                call.has(Flags::TAKES_ORDER) && call.min <= 1 && !call.has(Flags::HAS_DISTINCT)
            }
            Hook::Filter => self.call().has(Flags::AGGREGATE),
            Hook::Over => {
                let plain = top.has(Flags::AGGREGATE) && !top.has(Flags::HAS_DISTINCT | Flags::HAS_ORDER);
                top.has(Flags::WINDOW) || plain && scope.takes_windows()
            }
            Hook::Ordered => scope.takes_aggregates(),
            _ => true,
        }
    }

    fn after_dot(&self, env: &Env) -> bool {
        env.rules.state(self.top().state).hook == Some(Hook::Dot)
    }

    /// The terminal with this hook is being shifted as `entry`.
    #[inline]
    pub(super) fn shifted(&mut self, env: &Env, hook: Hook, entry: &mut Entry) {
        let top = *self.top();
        let scope = &mut self.scope;
        let status = &mut scope.status;
        let compared = |values: Option<u16>, flags: Flags| match values {
            Some(values) => Entry { values, ..Entry::with(flags | Flags::ENFORCED) },
            None => Entry::with(flags),
        };
        let values_of = |entry: &Entry| entry.has(Flags::ENFORCED).then_some(entry.values);
        match hook {
            Hook::Recursive => status.recursive = true,
            Hook::OpenCte => entry.flags = Flags::CTE,
            Hook::OpenDerived => entry.flags = Flags::DERIVED,
            Hook::OpenExists => entry.flags = Flags::EXISTS,
            Hook::Union => entry.flags = Flags::ARM | Flags::UNION,
            Hook::Combine => entry.flags = Flags::ARM,
            Hook::Select => self.open_query(env, top),
            Hook::Close => self.close_query(env),
            Hook::Star => self.star(env),
            Hook::From => status.clause = Clause::From,
            Hook::Comma => status.joined_from = scope.frame.sources.len() as u8,
            Hook::On => scope.enter(Clause::On),
            Hook::Where => scope.enter(Clause::Where),
            Hook::Group => {
                status.aggregated = true;
                scope.enter(Clause::Group);
            }
            Hook::Having => scope.enter(Clause::Having),
            Hook::Order => scope.enter(Clause::Order),
            Hook::OrderOutputs => status.clause = Clause::Outputs,
            Hook::Limit => status.clause = Clause::Limit,

            Hook::Insert => status.verb = Some(Verb::Insert),
            Hook::Update => status.verb = Some(Verb::Update),
            Hook::Delete => status.verb = Some(Verb::Delete),
            Hook::EndTargets => {
                (status.clause, status.width) = (Clause::Values, Some(scope.frame.outputs.len() as u16))
            }
            Hook::Assign => {
                *entry = compared(scope.target_values(scope.frame.outputs.len() - 1), Flags::empty());
                scope.enter(Clause::Set);
            }
            Hook::OpenRow | Hook::NextCell => {
                status.items = if hook == Hook::OpenRow { 0 } else { status.items + 1 };
                *entry = compared(scope.target_values(scope.status.items.into()), Flags::empty());
            }
            Hook::Returning => {
                (status.items, status.width) = (0, None);
                scope.enter(Clause::Returning);
            }

            Hook::Dot => scope.qualifier = scope.relation.clone(),
            Hook::Compare | Hook::Between => entry.flags = Flags::COMPARED,
            Hook::Equal => *entry = compared(values_of(&top), Flags::COMPARED),
            Hook::Member => *entry = compared(values_of(&self.stack[self.stack.len() - 2]), Flags::empty()),
            Hook::OpenList => *entry = compared(values_of(&top), Flags::COMPARED | Flags::LIST),
            Hook::NextMember => {
                *entry = compared(values_of(&self.stack[self.stack.len() - 2]), Flags::COMPARED)
            }

            Hook::OpenCall => {
                *entry = Entry { flags: (top.flags - WORD_FLAGS) | Flags::CALL, values: 0, ..top };
                status.in_aggregate |= top.has(Flags::AGGREGATE);
                status.in_window |= top.has(Flags::WINDOW);
                let function = self.stack.last_mut().expect("the function is on the stack");
                *function = Entry { state: function.state, ..Entry::default() };
            }
            Hook::DistinctArguments => {
                let call = self.call_mut();
                (call.flags, call.max) = (call.flags | Flags::HAS_DISTINCT, call.min.max(1));
            }
            Hook::NextArgument => {
                let call = self.call_mut();
                call.min = call.min.saturating_sub(1);
                call.max -= u8::from(call.max != Entry::UNBOUNDED);
            }
            Hook::Substring => self.call_mut().min = 0,
            Hook::OrderArguments => self.call_mut().flags |= Flags::HAS_ORDER,
            Hook::Over => (status.in_aggregate, status.in_window) = (false, true),
            Hook::Ordered => status.in_aggregate = true,
            _ => {}
        }
    }

    /// The rule with this hook is being reduced; its entries start at `first`. Returns the new entry.
    #[inline]
    pub(super) fn reduced(&mut self, env: &Env, hook: Hook, first: usize) -> Option<Entry> {
        let (top, scope) = (self.stack[self.stack.len() - 1], &mut self.scope);
        let children = &self.stack[first..];
        let require = |condition: bool| condition.then_some(());
        let named = Entry { values: top.values, ..Entry::with(top.flags & Flags::ENFORCED | Flags::NAMED) };
        match hook {
            Hook::First => return Some(Entry::with(Flags::ARM | Flags::UNION)),
            Hook::Item => {
                let key = if children.len() > 1 || top.has(Flags::NAMED) {
                    scope.column.clone()
                } else {
                    Name::default()
                };
                require(scope.may_export(&key))?;
                let status = &mut scope.status;
                let (aggregate, window) = (status.item_aggregate, status.item_window);
                (status.items, status.item_aggregate, status.item_window) = (status.items + 1, false, false);
                scope.frame_mut().outputs.push(Output { key, star: false, aggregate, window });
            }
            Hook::EndItems => require(scope.status.width.is_none_or(|width| width == scope.status.items))?,
            Hook::NoFrom => require(scope.frame.obligations.is_empty() && scope.status.stars == 0)?,
            Hook::EndFrom => {
                require(scope.is_settled(env.dialect))?;
                if scope.status.stars > 0 {
                    scope.expand_stars();
                }
            }
            Hook::EndOn => scope.status.clause = Clause::From,
            Hook::Key => require(!top.has(Flags::CONSTANT) || top.has(Flags::POSITION))?,
            Hook::InnerKey => require(!top.has(Flags::CONSTANT))?,
            Hook::Table => {
                require(top.has(Flags::COLUMN))?;
                scope.pending = env.index().table(env, scope, children.len() > 1);
            }
            Hook::Relation | Hook::Target => scope.declare()?,
            Hook::AllTargets => {
                let fields = scope.frame.sources[0].relation.fields.clone();
                require(fields.len() <= MAX_WIDTH && env.index().writable(scope).keys.len() == fields.len())?;
                let outputs =
                    fields.iter().map(|field| Output { key: field.key.clone(), ..Output::default() });
                scope.frame_mut().outputs.extend(outputs);
                (scope.status.clause, scope.status.width) = (Clause::Values, Some(fields.len() as u16));
            }

            Hook::Column if !top.has(Flags::COLUMN) => {
                return top.has(Flags::OUTPUT).then(|| Entry::with(Flags::WHOLE));
            }
            Hook::Column => {
                match scope.status.clause {
                    Clause::Select => scope.oblige(Name::default(), scope.column.clone(), Owed::Here),
                    Clause::On => scope.oblige(Name::default(), scope.column.clone(), Owed::Met),
                    _ => {}
                }
                return Some(named);
            }
            Hook::Qualified => return Some(named),
            Hook::Sign => return Some(Entry::with(top.flags & Flags::CONSTANT)),
            Hook::Parentheses => {
                return Some(Entry::with(
                    children[1].flags & (Flags::NAMED | Flags::CONSTANT | Flags::POSITION),
                ));
            }

            Hook::NoArguments => require(top.min == 0)?,
            Hook::Invocation => return Some(Entry::with(children[1].flags - Flags::CALL)),
            Hook::EndCall | Hook::EndOrdered => {
                require(!top.has(Flags::WINDOW))?;
                if hook == Hook::EndOrdered || top.has(Flags::AGGREGATE) {
                    let status = &mut scope.status;
                    (status.in_aggregate, status.aggregated, status.item_aggregate) = (false, true, true);
                }
            }
            Hook::EndOver => (scope.status.in_window, scope.status.item_window) = (false, true),
            _ => unreachable!("{hook:?} is not a hook of a reduction"),
        }
        Some(Entry::default())
    }

    /// The name in `scope` is about to fill `hole`. Returns `None` if it may not.
    pub(super) fn named(&mut self, env: &Env, hole: Hole) -> Option<()> {
        let scope = &mut self.scope;
        match hole {
            // In FROM it is a table.
            Hole::Member if scope.status.clause != Clause::From => {
                if let Some(level) = scope.open_level(env.dialect)
                    && scope.source(env.dialect, &scope.qualifier).is_none()
                {
                    let (qualifier, column) = (scope.qualifier.clone(), scope.column.clone());
                    oblige_outward(scope, level, qualifier, column);
                }
            }
            Hole::Cte => {
                let key = scope.relation.clone();
                let taken = env.index().qualifiers.position(&key).is_some();
                (!taken && scope.ctes().iter().all(|cte| cte.name.keys[0] != key)).then_some(())?;
                scope.frame_mut().defining = key;
            }
            Hole::CteColumn | Hole::Target => {
                let key = scope.column.clone();
                scope.frame.outputs.iter().all(|output| output.key != key).then_some(())?;
                scope.frame_mut().outputs.push(Output { key, ..Output::default() });
            }
            Hole::Shared => {
                let key = scope.column.clone();
                let relation = &mut scope.frame_mut().sources.last_mut()?.relation;
                let column = relation.fields.named(&key).next()?;
                relation.merged.push(column);
            }
            _ => {}
        }
        Some(())
    }

    fn star(&mut self, env: &Env) {
        let qualifier = if self.after_dot(env) { self.scope.qualifier.clone() } else { Name::default() };
        let scope = &mut self.scope;
        (scope.status.items, scope.status.stars) =
            (scope.status.items + 1, scope.status.stars.saturating_add(1));
        if scope.status.clause == Clause::Select && !qualifier.is_empty() {
            scope.oblige(qualifier.clone(), Name::default(), Owed::Here);
        }
        if let Some(parent) = scope.frame.parent.clone().filter(|_| scope.is_watched()) {
            for owed in parent.unqualified() {
                let state = if owed.state == Owed::Met { Owed::Met } else { Owed::AtMostOnce };
                scope.oblige(Name::default(), owed.column.clone(), state);
            }
        }
        scope.frame_mut().outputs.push(Output { key: qualifier, star: true, ..Output::default() });
    }

    /// `before` is the entry under `SELECT`, which says what kind of query this is.
    fn open_query(&mut self, env: &Env, before: Entry) {
        let outer = &self.scope;
        // DuckDB takes no window inside another, even in a subquery.
        let Status { longest, in_window, .. } = outer.status;
        let mut status = Status { clause: Clause::Select, longest, in_window, ..Status::default() };
        let mut frame = Frame::default();
        if before.has(Flags::ARM) {
            let statement = outer.levels().last().expect("there is always a statement");
            (status.kind, status.arms) = (outer.status.kind, outer.status.arms.saturating_add(1));
            status.width = Some(outer.result().len() as u16);
            status.recursive = status.kind == Kind::Cte
                && statement.status.recursive
                && status.arms == 1
                && before.has(Flags::UNION);
            (frame.parent, frame.head) = (outer.frame.parent.clone(), Some(outer.result().into()));
            if status.recursive {
                frame.ctes = Some(with_cte(env, statement, outer.result()));
            }
        } else {
            let listed = outer.frame.outputs.len() as u16;
            (status.kind, status.width) = match before.flags {
                flags if flags.contains(Flags::CTE) => (Kind::Cte, (listed > 0).then_some(listed)),
                flags if flags.contains(Flags::DERIVED) => (Kind::Derived, None),
                flags if flags.contains(Flags::EXISTS) => (Kind::Exists, None),
                flags if flags.contains(Flags::LIST) => (Kind::List, Some(1)),
                _ if env.rules.state(before.state).terminal == Some(env.rules.open) => {
                    (Kind::Scalar, Some(1))
                }
                _ => (Kind::Top, outer.status.width),
            };
            frame.parent = Some(Arc::new(outer.clone()));
        }
        self.scope = Scope { status, frame: Arc::new(frame), ..Scope::default() };
    }

    fn close_query(&mut self, env: &Env) {
        let inner = &self.scope;
        let mut scope = inner.parent().expect("a subquery has a parent").clone();
        scope.status.longest = inner.status.longest;
        match inner.status.kind {
            Kind::Derived => {
                (scope.pending, scope.relation) = (Some(env.columns(inner.result())), Name::default())
            }
            Kind::Cte => {
                let ctes = with_cte(env, &scope, inner.result());
                let frame = scope.frame_mut();
                (frame.ctes, frame.outputs) = (Some(ctes), Default::default());
            }
            _ => {}
        }
        self.scope = scope;
    }
}

const WORD_FLAGS: Flags =
    Flags::COLUMN.union(Flags::QUALIFIER).union(Flags::FUNCTION).union(Flags::OUTPUT).union(Flags::ENFORCED);

/// The statement's CTEs, and the one being defined.
fn with_cte(env: &Env, statement: &Scope, result: &[Output]) -> Arc<[Cte]> {
    let Frame { outputs: listed, defining, .. } = &*statement.frame;
    let name = env.names(Class::Relation, vec![defining.clone()]);
    let cte = Cte { name, columns: env.columns(if listed.is_empty() { result } else { listed }) };
    statement.ctes().iter().cloned().chain([cte]).collect()
}

/// Puts an obligation on the select list that is `level` scopes out.
fn oblige_outward(scope: &mut Scope, level: usize, qualifier: Name, column: Name) {
    let mut owner = scope;
    for _ in 0..level {
        owner = Arc::make_mut(owner.frame_mut().parent.as_mut().expect("the level is in reach"));
    }
    let state = if owner.status.in_aggregate { Owed::Here } else { Owed::InReach };
    owner.oblige(qualifier, column, state);
}
