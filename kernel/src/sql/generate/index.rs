//! One role's tables and columns as sets of names. It is built once for a role, whatever the vocabulary.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::Env;
use super::lexicon::Lexicon;
use super::names::{Except, NameSet, Sort, fresh_id};
use super::scope::{Owed, Scope};
use crate::names::head;
use crate::sql::Name;
use crate::sql::dialect::{Class, Dialect};
use crate::sql::role::{Grant, Role, Verb};
use crate::sql::scope::{Fields, Found};
use crate::sql::secure::pinned_columns;

/// Up to this many candidate tables, each one's own set serves. Past it, their union is made and kept.
const FEW: usize = 6;

/// A relation's columns.
pub struct Columns {
    pub fields: Arc<Fields>,
    /// Those that a name can read.
    pub names: Arc<NameSet>,
    /// For each enforced column, its values in `Index::values`.
    pub enforced: Box<[(Name, u16)]>,
    /// Of a table being written, the columns that may be given a value.
    pub writable: Option<Arc<NameSet>>,
}

impl Columns {
    pub fn has(&self, key: &str) -> bool {
        self.names.position(key).is_some()
    }

    pub fn values(&self, key: &str) -> Option<u16> {
        self.enforced.iter().find(|(known, _)| known == key).map(|&(_, values)| values)
    }
}

/// The tables of one schema that one verb may name.
pub struct Schema {
    /// Empty for the default one.
    pub key: Name,
    pub tables: Arc<NameSet>,
    /// Of each table, its place in the role's grants and its columns.
    columns: Vec<(usize, OnceLock<Arc<Columns>>)>,
}

pub struct Tables {
    pub schemas: Vec<Schema>,
    /// What may stand before a table's dot.
    pub qualifiers: Arc<NameSet>,
}

/// A column of a table that may be selected from. It may be hidden.
struct Posting {
    /// Of the key.
    head: u64,
    key: Name,
    schema: u32,
    table: u32,
    readable: bool,
}

pub struct Index {
    id: u64,
    pub lexicon: Arc<Lexicon>,
    /// By verb.
    tables: [Tables; 4],
    /// By key.
    postings: Vec<Posting>,
    /// Every readable column, as before FROM a name may be.
    pub all: Columns,
    /// The name of every table that may be selected from.
    pub qualifiers: Arc<NameSet>,
    /// The columns, hidden ones too, whose names a token could finish along with a closing quote.
    pub odd: Arc<NameSet>,
    pub values: Vec<Arc<NameSet>>,
    /// By table and column.
    enforced: BTreeMap<(usize, usize), u16>,
}

impl Index {
    pub fn new(role: &Role) -> Self {
        let (dialect, tenant) = (role.catalog.dialect, &role.catalog.tenant);
        let names = |class, keys| tenant.intern(Sort::Names(dialect, class), keys);
        let tables = Verb::ALL.map(|verb| Tables::new(role, verb));
        let selected = &tables[Verb::Select as usize].schemas;
        let mut postings =
            Vec::with_capacity(role.granted(Verb::Select).map(|grant| role.fields(grant).len()).sum());
        for (schema, at) in selected.iter().zip(0..) {
            for (&(grant, _), table) in schema.columns.iter().zip(0..) {
                let fields = role.fields(&role.grants[grant]).iter();
                postings.extend(fields.map(|field| Posting {
                    head: head(field.key.as_bytes()),
                    key: field.key.clone(),
                    schema: at,
                    table,
                    readable: field.readable,
                }));
            }
        }
        postings.sort_unstable_by(|a, b| a.head.cmp(&b.head).then_with(|| a.key.cmp(&b.key)));
        let keys = |wanted: fn(&Posting) -> bool| {
            postings.iter().filter(|one| wanted(one)).map(|one| one.key.clone()).collect()
        };
        let (readable, odd) = (
            keys(|one| one.readable),
            keys(|one| !one.key.ends_with(|last: char| last.is_ascii_alphanumeric())),
        );
        let qualifiers = selected.iter().flat_map(|schema| schema.tables.keys.iter().cloned()).collect();
        let all = Columns {
            fields: Arc::default(),
            names: names(Class::Column, readable),
            enforced: [].into(),
            writable: None,
        };
        let mut index = Self {
            id: fresh_id(),
            lexicon: Lexicon::of(role),
            qualifiers: names(Class::Relation, qualifiers),
            odd: names(Class::Column, odd),
            tables,
            postings,
            all,
            values: Vec::new(),
            enforced: BTreeMap::new(),
        };
        index.add_values(role);
        index
    }

    /// Before FROM a name's table is unknown, so it is held to values only if every column of that name is.
    fn add_values(&mut self, role: &Role) {
        let catalog = &role.catalog;
        let mut by_name = BTreeMap::<Name, (usize, Vec<Name>)>::new();
        let mut add = |values: Vec<Name>| {
            let plain = |value: &Name| catalog.dialect != Dialect::Mysql || !value.contains('\\');
            self.values.push(catalog.tenant.intern(Sort::Values, values.into_iter().filter(plain).collect()));
            u16::try_from(self.values.len() - 1).ok()
        };
        for grant in &role.grants {
            for (nth, column) in catalog.tables[grant.table].columns.iter().enumerate() {
                let Some(values) = column.enforced() else { continue };
                self.enforced.extend(add(values.to_vec()).map(|id| ((grant.table, nth), id)));
                let field = &role.fields(grant)[nth];
                if field.readable {
                    let (count, all) = by_name.entry(field.key.clone()).or_default();
                    *count += 1;
                    all.extend_from_slice(values);
                }
            }
        }
        by_name.retain(|key, (count, _)| {
            postings(&self.postings, key).iter().filter(|one| one.readable).count() == *count
        });
        self.all.enforced =
            by_name.into_iter().filter_map(|(key, (_, values))| Some((key, add(values)?))).collect();
    }

    pub fn allows(&self, verb: Verb) -> bool {
        !self.tables[verb as usize].schemas.is_empty()
    }

    /// Those that may be named next in this scope.
    pub fn tables(&self, scope: &Scope) -> &Tables {
        &self.tables[scope.status.verb.unwrap_or(Verb::Select) as usize]
    }

    pub fn schema(&self, role: &Role, scope: &Scope, qualifier: Option<&Name>) -> Option<usize> {
        let key = qualifier.filter(|&key| Some(key) != role.catalog.home.as_ref()).map_or("", Name::as_str);
        self.tables(scope).schemas.binary_search_by(|schema| schema.key.as_str().cmp(key)).ok()
    }

    /// The columns of the table or CTE whose name was just written.
    pub fn table(&self, env: &Env, scope: &Scope, qualified: bool) -> Option<Arc<Columns>> {
        let cte = scope.ctes().iter().find(|cte| !qualified && cte.name.keys[0] == scope.relation);
        if let Some(cte) = cte {
            return Some(cte.columns.clone());
        }
        let schema = &self.tables(scope).schemas
            [self.schema(&env.role, scope, qualified.then_some(&scope.qualifier))?];
        let verb = scope.status.verb.unwrap_or(Verb::Select);
        Some(self.columns(&env.role, verb, schema, schema.tables.position(&scope.relation)?).clone())
    }

    fn columns<'a>(&self, role: &Role, verb: Verb, schema: &'a Schema, table: u32) -> &'a Arc<Columns> {
        let (grant, columns) = &schema.columns[table as usize];
        columns.get_or_init(|| {
            let grant = &role.grants[*grant];
            let fields =
                if verb == Verb::Select { role.fields(grant).clone() } else { role.target_fields(grant) };
            let names =
                |keys| role.catalog.tenant.intern(Sort::Names(role.catalog.dialect, Class::Column), keys);
            let enforced = self.enforced.range((grant.table, 0)..(grant.table + 1, 0));
            let written = writable(role, grant, verb).unwrap_or_default();
            Arc::new(Columns {
                names: names(
                    fields.iter().filter(|field| field.readable).map(|field| field.key.clone()).collect(),
                ),
                enforced: enforced.map(|(&(_, nth), &values)| (fields[nth].key.clone(), values)).collect(),
                writable: (verb != Verb::Select)
                    .then(|| names(written.iter().map(|&nth| fields[nth].key.clone()).collect())),
                fields,
            })
        })
    }

    /// How many may be selected from.
    pub fn table_count(&self) -> usize {
        self.tables[Verb::Select as usize].schemas.iter().map(|schema| schema.columns.len()).sum()
    }

    /// Of each of them.
    pub fn table_columns<'a>(&'a self, role: &'a Role) -> impl Iterator<Item = &'a Columns> {
        self.tables[Verb::Select as usize].schemas.iter().flat_map(move |schema| {
            (0..schema.columns.len() as u32)
                .map(move |table| &**self.columns(role, Verb::Select, schema, table))
        })
    }

    /// The columns that the write in this scope may give a value.
    pub fn writable<'a>(&self, scope: &'a Scope) -> &'a NameSet {
        scope.frame.sources[0].columns.writable.as_ref().expect("the scope is a write's")
    }

    /// Whether any table that may be selected from has this column, hidden or not.
    pub fn knows(&self, key: &str) -> bool {
        !postings(&self.postings, key).is_empty()
    }

    /// The tables of a schema that would give an unqualified name a second or a hidden provider.
    pub fn conflicts(&self, scope: &Scope, schema: usize) -> Except {
        let mut except = Except::new();
        for owed in scope.unqualified() {
            let clashes =
                |one: &&Posting| one.schema as usize == schema && (owed.state == Owed::Met || !one.readable);
            except.extend(postings(&self.postings, &owed.column).iter().filter(clashes).map(|one| one.table));
        }
        except.sort_unstable();
        except.dedup();
        except
    }

    /// Visits the columns of the tables that an undeclared qualifier could be, given the columns that it is `owed`.
    pub fn candidates<'a>(
        &self,
        env: &Env,
        name: Option<&Name>,
        owed: impl Iterator<Item = &'a Name> + Clone,
        mut visit: impl FnMut(&NameSet),
    ) {
        let (role, schemas) = (&*env.role, &self.tables[Verb::Select as usize].schemas);
        let fitting = |schema: &'_ Schema, table: u32| {
            let columns = self.columns(role, Verb::Select, schema, table).clone();
            owed.clone().all(|key| columns.has(key)).then_some(columns)
        };
        if let Some(name) = name {
            let named = schemas.iter().filter_map(|schema| fitting(schema, schema.tables.position(name)?));
            return named.for_each(|columns| visit(&columns.names));
        }
        let Some(rarest) = owed.clone().map(|key| postings(&self.postings, key)).min_by_key(|all| all.len())
        else {
            return visit(&self.all.names);
        };
        if rarest.len() <= FEW {
            let tables = rarest.iter().filter_map(|one| fitting(&schemas[one.schema as usize], one.table));
            return tables.for_each(|columns| visit(&columns.names));
        }
        visit(&role.catalog.tenant.union(self.id, owed.clone().cloned().collect(), || {
            let fields = |one: &Posting| {
                role.fields(&role.grants[schemas[one.schema as usize].columns[one.table as usize].0])
            };
            let fits =
                |fields: &&Arc<Fields>| owed.clone().all(|key| matches!(fields.find(key), Found::One(_)));
            let tables: Vec<_> = rarest.iter().map(fields).filter(fits).collect();
            if tables.len() == self.table_count() {
                return self.all.names.clone();
            }
            let readable = tables.into_iter().flat_map(|fields| fields.iter().filter(|field| field.readable));
            env.names(Class::Column, readable.map(|field| field.key.clone()).collect())
        }));
    }
}

impl Tables {
    fn new(role: &Role, verb: Verb) -> Self {
        let catalog = &role.catalog;
        let key = |name: &Name| catalog.dialect.key(Class::Relation, name, true);
        let names = |keys| catalog.tenant.intern(Sort::Names(catalog.dialect, Class::Relation), keys);
        let usable = |grant: &Grant| match verb {
            Verb::Select => grant.allows(verb) && !catalog.tables[grant.table].columns.is_empty(),
            Verb::Delete => grant.allows(verb) && pinned_columns(role, grant, verb).is_some(),
            _ => grant.allows(verb) && writable(role, grant, verb).is_some_and(|columns| !columns.is_empty()),
        };
        let place = |(at, grant): (usize, &Grant)| {
            let table = &catalog.tables[grant.table];
            (table.schema.as_ref().map(key).unwrap_or_default(), key(&table.name), at)
        };
        let mut tables: Vec<_> =
            role.grants.iter().enumerate().filter(|(_, grant)| usable(grant)).map(place).collect();
        tables.sort_unstable();
        let schema = |tables: &[(Name, Name, usize)]| Schema {
            key: tables[0].0.clone(),
            tables: names(tables.iter().map(|table| table.1.clone()).collect()),
            columns: tables.iter().map(|table| (table.2, OnceLock::new())).collect(),
        };
        let schemas: Vec<_> = tables.chunk_by(|a, b| a.0 == b.0).map(schema).collect();
        let spoken = |schema: &Schema| {
            if schema.key.is_empty() { catalog.home.clone() } else { Some(schema.key.clone()) }
        };
        Self { qualifiers: names(schemas.iter().filter_map(spoken).collect()), schemas }
    }
}

/// Those that the mask may give a value: not generated, and not held to the caller's own by a row filter.
fn writable(role: &Role, grant: &Grant, verb: Verb) -> Option<Vec<usize>> {
    if !matches!(verb, Verb::Insert | Verb::Update) {
        return None;
    }
    let (pinned, columns) = (pinned_columns(role, grant, verb)?, &role.catalog.tables[grant.table].columns);
    Some(
        grant
            .writable(verb)
            .iter()
            .copied()
            .filter(|nth| !pinned.contains(nth) && !columns[*nth].generated)
            .collect(),
    )
}

fn postings<'a>(all: &'a [Posting], key: &str) -> &'a [Posting] {
    let first = head(key.as_bytes());
    let from =
        &all[all.partition_point(|one| one.head < first || one.head == first && one.key.as_str() < key)..];
    &from[..from.partition_point(|one| one.head == first && one.key == key)]
}
