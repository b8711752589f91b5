//! The open queries of a statement being written: their relations so far, and their obligations.
//!
//! A column written before its FROM is an obligation. One invariant rules out dead ends: each open
//! obligation can still be met by appending `, (SELECT NULL AS c) AS alias`. So an unqualified name
//! never gets a second or a hidden provider, and is never owed by a qualifier too.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::Env;
use super::index::Columns;
use super::names::NameSet;
use super::sight::Sight;
use crate::sql::Name;
use crate::sql::dialect::Dialect;
use crate::sql::role::Verb;
use crate::sql::scope::{self, Field, Fields, Found, Relation};

pub const MAX_ITEMS: u16 = 100;
pub const MAX_STARS: u8 = 4;
/// In one FROM, unless an obligation needs more.
pub const MAX_JOINED: usize = 10;
/// Of a set operation, and of an `INSERT` that lists no columns.
pub const MAX_WIDTH: usize = 24;
/// No token holds more commas than this.
const HORIZON: u16 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The statement itself, which holds its CTEs and the table that it writes.
    #[default]
    Statement,
    Top,
    Cte,
    Derived,
    Exists,
    List,
    Scalar,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Clause {
    #[default]
    From,
    Select,
    On,
    Where,
    Group,
    Having,
    Order,
    /// `ORDER BY` after a set operation.
    Outputs,
    Limit,
    Values,
    Set,
    Returning,
}

#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Status {
    pub kind: Kind,
    pub clause: Clause,
    pub verb: Option<Verb>,
    pub in_aggregate: bool,
    pub in_window: bool,
    pub aggregated: bool,
    /// What the current item holds.
    pub item_aggregate: bool,
    pub item_window: bool,
    /// Of the statement: `WITH RECURSIVE`. Of a query: the arm that may read its own CTE.
    pub recursive: bool,
    pub stars: u8,
    /// Finished items, or cells of a row.
    pub items: u16,
    /// How many there must be.
    pub width: Option<u16>,
    /// The arms of the set operation before this one.
    pub arms: u16,
    /// `ON` sees the relations from this one on.
    pub joined_from: u8,
    /// The bytes of the longest name that the statement has made up.
    pub longest: u8,
}

#[derive(Clone, Debug, Hash)]
pub struct Obligation {
    /// Empty for an unqualified name.
    pub qualifier: Name,
    /// Empty for `qualifier.*`.
    pub column: Name,
    pub state: Owed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owed {
    /// By this query's FROM.
    Here,
    /// By this FROM, or else by a relation of an outer query.
    InReach,
    /// By an outer query, to which `*` would hand it: there may be one provider or none.
    AtMostOnce,
    Met,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Output {
    /// Empty if it has no name. For a star, its qualifier.
    pub key: Name,
    pub star: bool,
    pub aggregate: bool,
    pub window: bool,
}

#[derive(Clone)]
pub struct Source {
    pub relation: Relation,
    pub columns: Arc<Columns>,
}

#[derive(Clone)]
pub struct Cte {
    /// Just its name.
    pub name: Arc<NameSet>,
    pub columns: Arc<Columns>,
}

/// The part of a scope that is copied only when it changes.
#[derive(Clone, Default)]
pub struct Frame {
    pub parent: Option<Arc<Scope>>,
    pub obligations: SmallVec<[Obligation; 4]>,
    pub sources: SmallVec<[Source; 2]>,
    /// Of a query, its select list. Of the statement, a CTE's column list or the columns written.
    pub outputs: SmallVec<[Output; 4]>,
    /// The outputs of a set operation's first arm.
    pub head: Option<Arc<[Output]>>,
    /// The finished CTEs, and in a recursive arm its own, last.
    pub ctes: Option<Arc<[Cte]>>,
    /// The CTE being defined.
    pub defining: Name,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub status: Status,
    pub frame: Arc<Frame>,
    /// The last name written, as a column's key and as a relation's.
    pub column: Name,
    pub relation: Name,
    /// The name before the last dot.
    pub qualifier: Name,
    /// The table or subquery whose alias is not yet decided.
    pub pending: Option<Arc<Columns>>,
    /// What this clause sees, outside and inside an aggregate. It follows from the rest.
    pub sight: Option<Arc<[OnceLock<Sight>; 2]>>,
}

impl Hash for Scope {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Frame { parent, obligations, sources, outputs, head, ctes: _, defining } = &*self.frame;
        (self.status, &self.column, &self.relation, &self.qualifier).hash(state);
        (parent, obligations, outputs, head, defining).hash(state);
        sources.iter().for_each(|source| source.relation.hash(state));
        self.ctes().iter().for_each(|cte| (&cte.name.keys, &cte.columns.fields).hash(state));
        self.pending.as_ref().map(|columns| &columns.fields).hash(state);
    }
}

impl Scope {
    pub fn frame_mut(&mut self) -> &mut Frame {
        Arc::make_mut(&mut self.frame)
    }

    pub fn parent(&self) -> Option<&Scope> {
        self.frame.parent.as_deref()
    }

    /// This scope, then those around it.
    pub fn levels(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self), |scope| scope.parent())
    }

    pub fn ctes(&self) -> &[Cte] {
        let statement = self.levels().last().expect("there is always this scope");
        let frame = if self.status.recursive { &self.frame } else { &statement.frame };
        frame.ctes.as_deref().unwrap_or_default()
    }

    pub fn enter(&mut self, clause: Clause) {
        self.status.clause = clause;
        self.sight = Some(Arc::default());
    }

    /// Whether aggregates may stand here.
    pub fn takes_aggregates(&self) -> bool {
        let Status { clause, aggregated, in_aggregate, recursive, .. } = self.status;
        let placed =
            matches!(clause, Clause::Select | Clause::Having) || clause == Clause::Order && aggregated;
        placed && !in_aggregate && !recursive
    }

    /// Whether a window function may stand here, given that no aggregate is open around it.
    pub fn takes_windows(&self) -> bool {
        matches!(self.status.clause, Clause::Select | Clause::Order)
            && !self.status.in_window
            && !self.status.recursive
    }

    /// The outputs that name this query's result.
    pub fn result(&self) -> &[Output] {
        self.frame.head.as_deref().unwrap_or(&self.frame.outputs)
    }

    pub fn unqualified(&self) -> impl Iterator<Item = &Obligation> {
        self.frame.obligations.iter().filter(|owed| owed.qualifier.is_empty())
    }

    /// The columns that `qualifier` must have so far.
    pub fn owed_by<'a>(&'a self, qualifier: &'a Name) -> impl Iterator<Item = &'a Name> + Clone {
        let named = self.frame.obligations.iter().filter(move |owed| &owed.qualifier == qualifier);
        named.map(|owed| &owed.column).filter(|column| !column.is_empty())
    }

    pub fn oblige(&mut self, qualifier: Name, column: Name, state: Owed) {
        let known = self
            .frame
            .obligations
            .iter()
            .position(|owed| owed.qualifier == qualifier && owed.column == column);
        match known {
            None => self.frame_mut().obligations.push(Obligation { qualifier, column, state }),
            Some(at) if state == Owed::InReach || self.frame.obligations[at].state == state => {}
            Some(at) => self.frame_mut().obligations[at].state = state,
        }
    }

    /// The obligations that would stay open if FROM ended here.
    pub fn unmet(&self, dialect: Dialect) -> impl Iterator<Item = &Obligation> {
        self.frame.obligations.iter().filter(move |owed| match owed.state {
            Owed::Here => true,
            Owed::InReach => {
                !self.outer_source(dialect, &owed.qualifier).is_some_and(|source| source.has(&owed.column))
            }
            Owed::AtMostOnce | Owed::Met => false,
        })
    }

    pub fn is_settled(&self, dialect: Dialect) -> bool {
        self.unmet(dialect).next().is_none()
    }

    /// Whether a relation with these columns would leave every unqualified name one readable provider at most.
    pub fn admits(&self, fields: &Fields) -> bool {
        self.unqualified().all(|owed| match fields.find(&owed.column) {
            Found::Missing => true,
            Found::One(_) => owed.state != Owed::Met,
            Found::Hidden | Found::Ambiguous => false,
        })
    }

    /// Whether the pending relation may be called `key`.
    pub fn may_call(&self, key: &Name, columns: &Columns) -> bool {
        let taken = self.frame.sources.iter().any(|source| &source.relation.key == key);
        key.is_empty() || !taken && self.owed_by(key).all(|column| columns.has(column))
    }

    /// Adds the pending relation to FROM, under the last name written.
    pub fn declare(&mut self) -> Option<()> {
        let (key, columns) = (self.relation.clone(), self.pending.take()?);
        if !self.may_call(&key, &columns) {
            return None;
        }
        let frame = self.frame_mut();
        for owed in &mut frame.obligations {
            if if owed.qualifier.is_empty() { columns.has(&owed.column) } else { owed.qualifier == key } {
                owed.state = Owed::Met;
            }
        }
        frame.sources.push(Source { relation: Relation::new(key, columns.fields.clone()), columns });
        Some(())
    }

    pub fn find(&self, key: &str) -> Found<(usize, usize)> {
        scope::unqualified(self.frame.sources.iter().map(|source| &source.relation).enumerate(), key)
    }

    /// The columns that `USING` may name: one on the left, in this join, and one in the last relation.
    pub fn shared_columns(&self) -> impl Iterator<Item = &Name> {
        let (last, left) = self.frame.sources.split_last().expect("a join has relations");
        last.columns.names.keys.iter().filter(move |key| {
            let found = scope::unqualified(left.iter().map(|source| &source.relation).enumerate(), key);
            matches!(found, Found::One((nth, _)) if nth >= self.status.joined_from.into())
        })
    }

    /// Whether the query around this one may be handed an output called `key`.
    pub fn may_export(&self, key: &Name) -> bool {
        let exported = self.status.kind == Kind::Derived && self.status.arms == 0;
        let owed = self
            .parent()
            .filter(|_| exported)
            .and_then(|parent| parent.unqualified().find(|owed| &owed.column == key));
        owed.is_none_or(|owed| {
            owed.state != Owed::Met && self.frame.outputs.iter().all(|output| &output.key != key)
        })
    }

    /// Whether this is a subquery in a FROM that owes unqualified names. Then `*` must be its only item.
    pub fn is_watched(&self) -> bool {
        self.status.kind == Kind::Derived
            && self.parent().is_some_and(|parent| parent.unqualified().next().is_some())
    }

    pub fn takes_star(&self) -> bool {
        let Status { clause, width, stars, items, .. } = self.status;
        match clause {
            Clause::Returning => self
                .frame
                .sources
                .iter()
                .all(|source| source.columns.names.keys.len() == source.columns.fields.len()),
            _ => width.is_none() && stars < MAX_STARS && !(self.is_watched() && items > 0),
        }
    }

    pub fn takes_item(&self) -> bool {
        let Status { items, width, stars, .. } = self.status;
        items < width.unwrap_or(MAX_ITEMS) && !(stars > 0 && self.is_watched())
    }

    pub fn takes_relation(&self, dialect: Dialect) -> bool {
        self.frame.sources.len() < MAX_JOINED || !self.is_settled(dialect)
    }

    /// Replaces each star among the outputs by the columns that it stands for.
    pub fn expand_stars(&mut self) {
        let frame = self.frame_mut();
        for output in std::mem::take(&mut frame.outputs) {
            if !output.star {
                frame.outputs.push(output);
                continue;
            }
            let all = output.key.is_empty();
            for Source { relation, .. } in
                frame.sources.iter().filter(|source| all || source.relation.key == output.key)
            {
                let shown = |(nth, field): &(usize, &Field)| {
                    field.readable && !(all && relation.merged.contains(nth))
                };
                let fields = relation.fields.iter().enumerate().filter(shown);
                frame
                    .outputs
                    .extend(fields.map(|(_, field)| Output { key: field.key.clone(), ..Output::default() }));
            }
        }
    }

    /// The columns of the written table that may still be given a value.
    pub fn targets<'a>(&'a self, env: &'a Env) -> impl Iterator<Item = &'a Name> {
        let all = env.index().writable(self).keys.iter();
        all.filter(|&key| self.frame.outputs.iter().all(|output| &output.key != key))
    }

    /// The enforced values of the `nth` column written.
    pub fn target_values(&self, nth: usize) -> Option<u16> {
        self.frame.sources.first()?.columns.values(&self.frame.outputs.get(nth)?.key)
    }

    /// All that the hooks read of this scope while only symbols and literals are written.
    pub fn summary(&self, env: &Env) -> u64 {
        let (status, dialect) = (self.status, env.dialect);
        let left =
            |cap: u16| u64::from(status.width.unwrap_or(cap).saturating_sub(status.items).min(HORIZON));
        let bits = |all: &[bool]| all.iter().fold(0, |bits, &one| bits << 1 | u64::from(one));
        let detail = match status.clause {
            Clause::Select | Clause::Returning => {
                let fromless = self.frame.obligations.is_empty() && status.stars == 0;
                let stars = u64::from(status.stars) << 8;
                let watched = self.is_watched();
                let clashes = watched && !self.may_export(&self.column);
                let facts = bits(&[status.width.is_some(), fromless, self.takes_star(), watched, clashes]);
                stars << 8 | facts << 8 | left(MAX_ITEMS)
            }
            Clause::From | Clause::On if status.kind != Kind::Statement => {
                bits(&[self.is_settled(dialect), self.frame.sources.len() < MAX_JOINED])
            }
            Clause::Values => {
                let enforced = |nth: u16| self.target_values(nth.into()).is_some();
                let ahead = (0..HORIZON).flat_map(|nth| [enforced(nth), enforced(status.items + nth)]);
                bits(&ahead.collect::<Vec<_>>()) << 16
                    | left(0) << 8
                    | u64::from(status.width.unwrap_or(0).min(HORIZON))
            }
            Clause::From | Clause::Set
                if status.verb == Some(Verb::Update) && !self.frame.outputs.is_empty() =>
            {
                let enforced = self.target_values(self.frame.outputs.len() - 1).is_some();
                bits(&[enforced, self.targets(env).next().is_some()])
            }
            _ => 0,
        };
        let facts = bits(&[
            status.in_aggregate,
            status.in_window,
            status.recursive,
            status.aggregated && status.clause == Clause::Order,
            self.may_combine(),
            self.open_level(dialect).is_some(),
        ]);
        // Subqueries are alike, but for the names that a derived table exports and MySQL's LIMIT.
        let kind = match status.kind {
            Kind::Derived if status.clause == Clause::Select => Kind::Derived,
            Kind::List if dialect == Dialect::Mysql => Kind::List,
            Kind::Statement | Kind::Top => status.kind,
            _ => Kind::Scalar,
        };
        detail << 16 | facts << 8 | (kind as u64) << 4 | status.clause as u64
    }

    /// Whether the summary also settles which keywords may come next. In FROM and in a write, names do.
    pub fn is_summed_up(&self) -> bool {
        let Status { kind, clause, items, .. } = self.status;
        kind != Kind::Statement && clause != Clause::From && usize::from(items) != MAX_WIDTH
    }

    /// Whether a set operator may follow this query.
    pub fn may_combine(&self) -> bool {
        !self.status.recursive && self.status.stars == 0 && usize::from(self.status.items) <= MAX_WIDTH
    }
}

impl Source {
    pub fn has(&self, column: &str) -> bool {
        self.columns.has(column)
    }
}
