//! What a clause after FROM can name. The mask is narrower than the engines: it offers a name only
//! where all four, and `check`, bind it the same way.

use std::sync::Arc;

use super::Env;
use super::config::Flags;
use super::index::Columns;
use super::names::{Except, NameSet};
use super::scope::{Clause, Output, Owed, Scope, Source};
use crate::sql::Name;
use crate::sql::dialect::{Class, Dialect};
use crate::sql::scope::Found;

#[derive(Default)]
pub struct Sight {
    /// Each relation in reach, less the columns that an unqualified name would not find in it.
    pub columns: Vec<(Arc<Columns>, Except)>,
    /// Qualifiers and output names, with what each may be.
    pub names: Vec<(Arc<NameSet>, Flags)>,
}

impl Scope {
    /// The scopes that a name here can see, from this one outward. The last may be a select list.
    pub fn reach(&self, dialect: Dialect) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self), move |scope| {
            // Engines disagree on outer references from these, and from inside an aggregate.
            let closed =
                matches!(scope.status.clause, Clause::Select | Clause::On | Clause::Group | Clause::Order);
            if closed || scope.status.in_aggregate { None } else { scope.correlated(dialect) }
        })
    }

    /// The query around this one, if its current clause lets a subquery see it.
    fn correlated(&self, dialect: Dialect) -> Option<&Scope> {
        self.parent().filter(|parent| match parent.status.clause {
            Clause::Select | Clause::Where | Clause::Order | Clause::Set => true,
            Clause::Having => dialect != Dialect::Mysql,
            _ => false,
        })
    }

    /// How far out the select list in reach is. Its FROM is still to come, so it takes new obligations.
    pub fn open_level(&self, dialect: Dialect) -> Option<usize> {
        self.reach(dialect).position(|scope| scope.status.clause == Clause::Select)
    }

    fn visible(&self) -> &[Source] {
        let first = if self.status.clause == Clause::On { self.status.joined_from.into() } else { 0 };
        &self.frame.sources[first..]
    }

    /// The declared relation that a qualifier means here.
    pub fn source(&self, dialect: Dialect, key: &Name) -> Option<&Source> {
        self.reach(dialect).flat_map(Scope::visible).find(|source| &source.relation.key == key)
    }

    /// The one that it would mean in this select list, if this FROM does not declare it.
    pub fn outer_source(&self, dialect: Dialect, key: &Name) -> Option<&Source> {
        self.correlated(dialect)?.source(dialect, key)
    }

    pub fn outer_sources(&self, dialect: Dialect) -> impl Iterator<Item = &Source> {
        self.correlated(dialect)
            .into_iter()
            .flat_map(move |parent| parent.reach(dialect))
            .flat_map(Scope::visible)
    }

    pub fn sight(&self, env: &Env) -> Option<&Sight> {
        let slot = &self.sight.as_ref()?[usize::from(self.status.in_aggregate)];
        Some(slot.get_or_init(|| self.look(env)))
    }

    fn look(&self, env: &Env) -> Sight {
        let (mut sight, clause) = (Sight::default(), self.status.clause);
        if !self.status.in_aggregate {
            self.name_outputs(env, &mut sight);
        }
        // There MySQL finds only what is selected or grouped.
        if clause == Clause::Having && env.dialect == Dialect::Mysql && !self.status.in_aggregate {
            return sight;
        }
        let (mut qualifiers, mut inner) = (Vec::new(), Vec::<&Source>::new());
        for (level, scope) in self.reach(env.dialect).enumerate() {
            let first = scope.frame.sources.len() - scope.visible().len();
            for (nth, source) in scope.frame.sources.iter().enumerate().skip(first) {
                let names = &source.columns.names;
                let mut except = Except::new();
                for (_, other) in scope.frame.sources.iter().enumerate().filter(|&(other, _)| other != nth) {
                    let lost = |&at: &u32| !matches!(scope.find(&names.keys[at as usize]), Found::One((found, _)) if found == nth);
                    except.extend(names.common(other.relation.fields.keys()).filter(lost));
                }
                except.extend(inner.iter().flat_map(|other| names.common(other.relation.fields.keys())));
                except.extend(self.contested(level).filter_map(|key| names.position(key)));
                except.sort_unstable();
                except.dedup();
                sight.columns.push((source.columns.clone(), except));
                let key = &source.relation.key;
                if !key.is_empty()
                    && !names.keys.is_empty()
                    && inner.iter().all(|other| &other.relation.key != key)
                {
                    qualifiers.push(key.clone());
                }
            }
            inner.extend(&scope.frame.sources);
        }
        sight.names.push((env.names(Class::Relation, qualifiers), Flags::QUALIFIER));
        sight
    }

    /// Names that something other than a column at this level could claim.
    fn contested(&self, level: usize) -> impl Iterator<Item = &Name> {
        let (clause, outputs) = (self.status.clause, &self.frame.outputs);
        let late = matches!(clause, Clause::Having | Clause::Order);
        let claimed = outputs
            .iter()
            .filter(move |output| level > 0 || late && (output.window || self.is_repeated(&output.key)));
        // SQLite's ON sees later relations, and one of those is owed this column.
        let later = self.frame.obligations.iter().filter(move |owed| {
            clause == Clause::On
                && !owed.qualifier.is_empty()
                && matches!(owed.state, Owed::Here | Owed::InReach)
        });
        claimed.map(|output| &output.key).chain(later.map(|owed| &owed.column))
    }

    fn is_repeated(&self, key: &Name) -> bool {
        self.frame.outputs.iter().filter(|output| &output.key == key).nth(1).is_some()
    }

    fn name_outputs(&self, env: &Env, sight: &mut Sight) {
        let (clause, dialect) = (self.status.clause, env.dialect);
        let (mut anywhere, mut as_key) = (Vec::new(), Vec::new());
        let usable = |output: &&Output| match clause {
            Clause::Where => {
                matches!(dialect, Dialect::Sqlite | Dialect::Duckdb) && !output.aggregate && !output.window
            }
            Clause::Group => !output.aggregate && !output.window,
            Clause::Having => dialect != Dialect::Postgres && !output.window,
            _ => clause == Clause::Order,
        };
        let outputs = self.frame.outputs.iter().filter(|_| self.status.verb.is_none());
        for output in outputs.filter(usable).filter(|output| !output.key.is_empty()) {
            let list = match self.find(&output.key) {
                Found::Missing if dialect != Dialect::Postgres => &mut anywhere,
                Found::Missing => &mut as_key,
                Found::One(_) if clause == Clause::Having && dialect == Dialect::Mysql => &mut anywhere,
                Found::Hidden | Found::Ambiguous if clause == Clause::Order => &mut as_key,
                _ => continue,
            };
            if !self.is_repeated(&output.key) {
                list.push(output.key.clone());
            }
        }
        for (keys, flags) in [(anywhere, Flags::COLUMN | Flags::OUTPUT), (as_key, Flags::OUTPUT)] {
            if !keys.is_empty() {
                sight.names.push((env.names(Class::Column, keys), flags));
            }
        }
    }
}
