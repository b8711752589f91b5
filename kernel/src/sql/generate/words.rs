//! Which names and literals may be written next. The mask lists tokens from these offers, and a
//! token is accepted by them too, so the two cannot disagree.

use super::Env;
use super::config::{Config, Flags};
use super::index::Columns;
use super::names::{NameSet, Style};
use super::pattern::Pattern;
use super::scope::{Clause, Kind, Scope};
use crate::sql::Name;
use crate::sql::dialect::{Class, Dialect};
use crate::sql::scope::Found;
use crate::sql::syntax::{Hole, Terminal, Terminals};

/// The names of a set that may stand here, and what they would be.
pub struct Offer<'a> {
    pub set: &'a NameSet,
    pub except: &'a [u32],
    pub flags: Flags,
    /// Where their enforced values are found.
    pub columns: Option<&'a Columns>,
}

impl<'a> Offer<'a> {
    pub fn new(set: &'a NameSet, flags: Flags) -> Self {
        Self { set, except: &[], flags, columns: None }
    }

    fn except(self, except: &'a [u32]) -> Self {
        Self { except, ..self }
    }

    fn of(self, columns: &'a Columns) -> Self {
        Self { columns: Some(columns), ..self }
    }
}

type Visit<'v> = &'v mut dyn FnMut(Offer);

/// The holes that a lexeme in this style could fill: a name's, a literal's, or in SQLite both.
pub fn holes(
    env: &Env,
    config: &Config,
    follow: Terminals,
    style: Style,
) -> impl Iterator<Item = Hole> + use<> {
    let open = |hole: Hole| follow.contains(hole as Terminal).then_some(hole);
    let name = (follow & Hole::NAMES).first().map(|hole| Hole::ALL[hole]);
    let holes = match style {
        Style::Number => [open(Hole::Number).or(open(Hole::Integer)), None],
        Style::Quoted(b'\'') => [open(Hole::String), None],
        Style::Quoted(b'"') if env.dialect == Dialect::Sqlite && config.top().has(Flags::COMPARED) => {
            [name, open(Hole::String)]
        }
        _ => [name, None],
    };
    holes.into_iter().flatten()
}

impl Config {
    /// What may fill the hole beside the offers.
    pub(super) fn pattern(&self, env: &Env, hole: Hole) -> Option<Pattern> {
        match hole {
            Hole::String | Hole::Number | Hole::Integer if self.top().has(Flags::ENFORCED) => None,
            Hole::Integer if self.scope.status.clause == Clause::Outputs && self.starts_output_key(env) => {
                None
            }
            Hole::String => Some(Pattern::Text { plain: env.dialect == Dialect::Mysql }),
            Hole::Number => Some(Pattern::Number),
            Hole::Integer => Some(Pattern::Integer),
            Hole::Operand => self.scope.open_level(env.dialect).map(|_| Pattern::Qualifier),
            Hole::BareAlias | Hole::BareLabel => Some(Pattern::Short),
            Hole::Alias | Hole::LongAlias | Hole::Label | Hole::Cte | Hole::CteColumn => Some(Pattern::Long),
            _ => None,
        }
    }

    fn starts_output_key(&self, env: &Env) -> bool {
        env.rules.state(self.top().state).shifts.contains(Hole::Output as Terminal)
    }

    /// The offers that are the same for every tenant.
    pub(super) fn fixed_offers(&self, env: &Env, hole: Hole, visit: Visit) {
        let (lexicon, scope) = (env.lexicon(), &self.scope);
        if hole == Hole::Type {
            visit(Offer::new(&lexicon.types, Flags::empty()));
        } else if hole == Hole::Operand {
            visit(Offer::new(&lexicon.scalars, Flags::FUNCTION));
            if scope.takes_aggregates() {
                visit(Offer::new(&lexicon.aggregates, Flags::FUNCTION));
            }
            if scope.takes_windows() && !scope.status.in_aggregate {
                visit(Offer::new(&lexicon.windows, Flags::FUNCTION));
            }
        }
    }

    /// Whether `offers` can have any, whatever the catalog.
    pub(super) fn may_offer(&self, env: &Env, hole: Hole) -> bool {
        match hole {
            Hole::String | Hole::Number | Hole::Integer => self.pattern(env, hole).is_none(),
            Hole::Label => self.scope.status.kind == Kind::Derived,
            Hole::BareAlias
            | Hole::BareLabel
            | Hole::LongAlias
            | Hole::Cte
            | Hole::CteColumn
            | Hole::Type => false,
            _ => true,
        }
    }

    /// The offers from the catalog and from the statement so far.
    pub(super) fn offers(&self, env: &Env, hole: Hole, visit: Visit) {
        let (scope, index) = (&self.scope, env.index());
        let mut listed = |class, keys: Vec<Name>| {
            if !keys.is_empty() {
                visit(Offer::new(&env.names(class, keys), Flags::COLUMN));
            }
        };
        match hole {
            _ if !self.may_offer(env, hole) => {}
            Hole::String | Hole::Number | Hole::Integer if self.top().has(Flags::ENFORCED) => {
                visit(Offer::new(&index.values[usize::from(self.top().values)], Flags::empty()));
            }
            Hole::Integer => visit(Offer::new(&env.positions(scope.result().len()), Flags::empty())),
            Hole::Operand => operands(env, scope, env.rules.state(self.top().state).starts_key, visit),
            Hole::Member => members(env, scope, &scope.qualifier, visit),
            Hole::Table => {
                tables(env, scope, None, visit);
                schemas(env, scope, visit);
            }
            Hole::Target => {
                let set = index.writable(scope);
                visit(
                    Offer::new(set, Flags::COLUMN)
                        .except(&set.except(scope.frame.outputs.iter().map(|one| &one.key))),
                );
            }
            Hole::Shared => listed(Class::Column, scope.shared_columns().cloned().collect()),
            Hole::Output => {
                let once =
                    |key: &&Name| scope.result().iter().filter(|output| &&output.key == key).count() == 1;
                let keys = scope.result().iter().map(|output| &output.key).filter(once);
                listed(Class::Column, keys.filter(|key| !key.is_empty()).cloned().collect());
            }
            // A new name may be any that is owed, however it is spelled.
            Hole::Alias => {
                let owed = scope.unmet(env.dialect).map(|owed| &owed.qualifier).filter(|key| is_unusual(key));
                let fits =
                    |key: &&Name| scope.pending.as_ref().is_some_and(|columns| scope.may_call(key, columns));
                listed(Class::Relation, owed.filter(fits).cloned().collect());
            }
            Hole::Label => {
                let owed = scope.parent().into_iter().flat_map(|parent| parent.unmet(env.dialect));
                let keys =
                    owed.map(|owed| &owed.column).filter(|key| is_unusual(key) && scope.may_export(key));
                listed(Class::Column, keys.cloned().collect());
            }
            _ => {}
        }
    }

    /// Whether a double-quoted word is sure to be a string to SQLite.
    pub(super) fn is_no_column(&self, env: &Env, key: &str) -> bool {
        self.scope.levels().all(|scope| {
            let undecided =
                matches!(scope.status.clause, Clause::Select | Clause::On) && env.index().knows(key);
            let alias = scope.frame.outputs.iter().any(|output| output.key == key);
            !undecided && !alias && scope.find(key) == Found::Missing
        })
    }
}

/// The columns, qualifiers and outputs that may start an operand.
pub fn operands(env: &Env, scope: &Scope, starts_key: bool, visit: Visit) {
    let index = env.index();
    if scope.open_level(env.dialect).is_some() {
        visit(Offer::new(&index.qualifiers, Flags::QUALIFIER));
        scope.ctes().iter().for_each(|cte| visit(Offer::new(&cte.name, Flags::QUALIFIER)));
    }
    if scope.status.clause == Clause::Select {
        let qualified = || {
            scope.frame.obligations.iter().filter(|owed| !owed.qualifier.is_empty()).map(|owed| &owed.column)
        };
        for columns in scope.ctes().iter().map(|cte| &*cte.columns).chain([&index.all]) {
            visit(
                Offer::new(&columns.names, Flags::COLUMN)
                    .of(columns)
                    .except(&columns.names.except(qualified())),
            );
        }
        let outer = scope.outer_sources(env.dialect).map(|source| &source.relation.key);
        let long =
            outer.filter(|key| !key.is_empty() && !Pattern::Qualifier.matches(key.as_bytes(), Style::Bare));
        let keys: Vec<_> = long.cloned().collect();
        if !keys.is_empty() {
            visit(Offer::new(&env.names(Class::Relation, keys), Flags::QUALIFIER));
        }
    } else if let Some(sight) = scope.sight(env).filter(|_| scope.status.clause != Clause::Values) {
        for (columns, except) in &sight.columns {
            visit(Offer::new(&columns.names, Flags::COLUMN).of(columns).except(except));
        }

        for (set, flags) in &sight.names {
            let output = flags.contains(Flags::OUTPUT);
            if !output || !scope.status.in_window && (starts_key || flags.contains(Flags::COLUMN)) {
                visit(Offer::new(set, *flags));
            }
        }
    }
}

fn is_unusual(key: &Name) -> bool {
    !key.is_empty() && !Pattern::Long.matches(key.as_bytes(), Style::Bare)
}

fn tables(env: &Env, scope: &Scope, qualifier: Option<&Name>, visit: Visit) {
    let index = env.index();
    if let Some(at) = index.schema(&env.role, scope, qualifier) {
        visit(
            Offer::new(&index.tables(scope).schemas[at].tables, Flags::COLUMN)
                .except(&index.conflicts(scope, at)),
        );
    }
    let ctes = scope.ctes();
    for (nth, cte) in ctes.iter().enumerate().filter(|_| qualifier.is_none()) {
        let read =
            scope.frame.sources.iter().any(|source| std::sync::Arc::ptr_eq(&source.columns, &cte.columns));
        let own = scope.status.recursive && nth + 1 == ctes.len();
        if !(own && read) && scope.admits(&cte.columns.fields) {
            visit(Offer::new(&cte.name, Flags::COLUMN));
        }
    }
}

fn schemas(env: &Env, scope: &Scope, visit: Visit) {
    let (index, all) = (env.index(), env.index().tables(scope));
    let exhausted = |key: &&Name| {
        let none_left = |at: usize| index.conflicts(scope, at).len() == all.schemas[at].tables.keys.len();
        scope.unqualified().next().is_some()
            && index.schema(&env.role, scope, Some(key)).is_none_or(none_left)
    };
    let except = all.qualifiers.except(all.qualifiers.keys.iter().filter(exhausted));
    visit(Offer::new(&all.qualifiers, Flags::QUALIFIER).except(&except));
}

/// The columns after `qualifier.`, or in FROM the tables.
pub fn members(env: &Env, scope: &Scope, qualifier: &Name, visit: Visit) {
    if scope.status.clause == Clause::From {
        return tables(env, scope, Some(qualifier), visit);
    }
    let index = env.index();
    let declared =
        scope.source(env.dialect, qualifier).filter(|source| !source.columns.names.keys.is_empty());
    if let Some(source) = declared {
        return visit(Offer::new(&source.columns.names, Flags::COLUMN).of(&source.columns));
    }
    let Some(owner) = scope.open_level(env.dialect).and_then(|level| scope.levels().nth(level)) else {
        return;
    };
    let (owed, mut any) = (owner.owed_by(qualifier), false);
    let mut offer = |set: &NameSet| {
        let except = set.except(owner.unqualified().map(|owed| &owed.column));
        any |= except.len() < set.keys.len();
        visit(Offer::new(set, Flags::COLUMN).of(&index.all).except(&except));
    };
    let short = Pattern::Qualifier.matches(qualifier.as_bytes(), Style::Bare);
    index.candidates(env, (!short).then_some(qualifier), owed.clone(), &mut offer);
    let ctes =
        owner.ctes().iter().filter(|cte| short || &cte.name.keys[0] == qualifier).map(|cte| &cte.columns);
    let outer = owner.outer_source(env.dialect, qualifier).map(|source| &source.columns);
    for columns in ctes.chain(outer).filter(|columns| owed.clone().all(|key| columns.has(key))) {
        offer(&columns.names);
    }
    if !any {
        // No table can be this qualifier any more, but a subquery can.
        let unused = |key: &Name| owner.unqualified().all(|owed| &owed.column != key);
        let key = (1..).map(|nth| Name::from(format!("c{nth}"))).find(unused).expect("the numbers never end");
        visit(Offer::new(&env.names(Class::Column, vec![key]), Flags::COLUMN));
    }
}
