//! Writes each relation of FROM. A filtered, masked or sealed table becomes a subquery under its name.
//!
//! A condition added to the caller's WHERE would be wrong under outer joins, and would let the
//! caller's expressions see hidden rows first. `risk` says when the subquery also needs a barrier.

use std::collections::BTreeSet;

use super::names::column_list;
use super::{Job, Secure, body, conjuncts, text};
use crate::sql::bind::{Place, Source, Target, call, grouping};
use crate::sql::dialect::{Class, Dialect, lower};
use crate::sql::functions::Use;
use crate::sql::tree::{Kind, Node};

/// What stops an optimiser from moving the caller's conditions into a subquery.
fn barrier(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Postgres => "OFFSET 0",
        Dialect::Mysql => "LIMIT 18446744073709551615",
        Dialect::Sqlite => "LIMIT -1 OFFSET 0",
        Dialect::Duckdb => "LIMIT 9223372036854775807",
    }
}

impl<'a> Job<'a> {
    pub(super) fn replace_tables(&mut self) -> Secure {
        let risky = self.within.is_empty() && self.is_risky();
        let mut subqueries = vec![false; self.plans.len()];
        // Last first, since an aliased join reads the relations inside it.
        for (id, declared) in self.bound.relations.iter().enumerate().rev() {
            let node = self.tree.node(declared.node);
            match declared.source {
                Source::Table(_) if !self.within.is_empty() && id == 0 => {}
                Source::Table(table) => subqueries[id] = self.table(id, table, node, risky)?,
                Source::Derived(_) | Source::Function => self.realias(id, node)?,
                Source::Join => self.aliased_join(id, node)?,
                Source::Cte(_) => {}
            }
        }
        self.replace_ctes()?;
        if self.dialect == Dialect::Postgres {
            let mut queries = self.tree.nodes().filter(|node| node.kind() == Kind::Query);
            queries.try_for_each(|query| self.complete_group(query, &subqueries))?;
        }
        Ok(())
    }

    /// Returns whether the table became a subquery.
    fn table(&mut self, id: usize, table: usize, node: Node, risky: bool) -> Secure<bool> {
        let (dialect, catalog) = (self.dialect, &self.role.catalog);
        let stored = &catalog.tables[table];
        self.tables_read.insert(lower(&stored.name));
        let own = text::name(dialect, Class::Relation, &stored.name);
        let source = match stored.schema.as_ref().or(catalog.default_schema.as_ref()) {
            Some(schema) => format!("{}.{own}", text::name(dialect, Class::Relation, schema)),
            None => own.clone(),
        };
        if Some(id) == self.subject() {
            return self.edits.replace(node, source).map(|()| false);
        }
        let (filter, alias) = (self.filter(table, node)?, self.qualifier(id));
        let read: Vec<_> = self.plans[id].read.iter().copied().collect();
        let masked = read.iter().any(|&column| self.mask((id, column)).is_some());
        let sealed = [self.bound.relations[id].owner, self.tree.root().id]
            .iter()
            .any(|node| self.sealed.contains(node));
        if filter.is_none() && !masked && !sealed && self.plans[id].columns.is_none() {
            let text = if alias == own { source } else { format!("{source} AS {alias}") };
            return self.edits.replace(node, text).map(|()| false);
        }

        let mut columns = Vec::new();
        for column in read {
            let [name, shown] = [&stored.columns[column].name, self.column_name((id, column))]
                .map(|name| text::name(dialect, Class::Column, name));
            columns.push(match self.mask((id, column)) {
                Some(mask) => format!("({}) AS {shown}", self.rule(table, mask, node)?),
                None if name == shown => format!("{own}.{name}"),
                None => format!("{own}.{name} AS {shown}"),
            });
        }
        let mut text = format!("({}{source}", self.select_from(columns));
        if let Some(filter) = filter {
            text += &format!(" WHERE ({filter})");
            if risky {
                text += &format!("{} {}", self.look_ups(id, &own)?, barrier(dialect));
            }
        }
        self.edits.replace(node, format!("{text}) AS {alias}")).map(|()| true)
    }

    fn select_from(&mut self, columns: Vec<String>) -> String {
        let list =
            if columns.is_empty() { format!("1 AS {}", self.fresh("one")) } else { columns.join(", ") };
        format!("SELECT {list} FROM ")
    }

    /// Its columns are known by position, which our subqueries change, so it becomes a subquery too.
    fn aliased_join(&mut self, id: usize, node: Node) -> Secure {
        let mut columns = Vec::new();
        for column in self.plans[id].read.clone() {
            let value = self.value(&self.bound.joined[&id][column]);
            columns.push(format!(
                "{value} AS {}",
                text::name(self.dialect, Class::Column, self.column_name((id, column)))
            ));
        }
        let lateral = if self.dialect == Dialect::Postgres { "LATERAL " } else { "" };
        let (opening, select) = (node.children().next().expect("a parenthesis"), self.select_from(columns));
        self.edits.replace(opening, format!("{lateral}({select}"))?;
        self.edits.replace(node.child(Kind::Alias).expect("an alias"), format!("AS {}", self.qualifier(id)))
    }

    /// Copies of the caller's safe conditions on this table, which bring its indexes back behind a barrier.
    /// Each rejects NULL, so it holds under an outer join too.
    fn look_ups(&self, id: usize, own: &str) -> Secure<String> {
        let condition = self.tree.node(self.bound.relations[id].owner).child(Kind::Where);
        let mut copies = String::new();
        for term in
            condition.into_iter().flat_map(|condition| conjuncts(condition.part())).map(Node::unwrapped)
        {
            let Some(column) =
                self.looked_up(term).filter(|place| place.0 == id).and_then(|place| self.stored(place))
            else {
                continue;
            };
            let column = format!("{own}.{}", text::name(self.dialect, Class::Column, &column.name));
            let word = |child| {
                if self.place(child).is_some() { Ok(column.clone()) } else { self.edits.apply(child) }
            };
            copies += &format!(" AND {}", term.children().map(word).collect::<Secure<Vec<_>>>()?.join(" "));
        }
        Ok(copies)
    }

    /// `(a, b)`, for a relation whose columns are given new names.
    fn new_columns(&self, id: usize) -> String {
        let Some(names) = &self.plans[id].columns else { return String::new() };
        let names: Vec<_> = names.iter().map(|name| text::name(self.dialect, Class::Column, name)).collect();
        format!(" ({})", names.join(", "))
    }

    fn realias(&mut self, id: usize, node: Node) -> Secure {
        let declared = &self.bound.relations[id];
        let (function, written) = (declared.source == Source::Function, node.child(Kind::Alias));
        // PostgreSQL names a function's column after the alias.
        if function && self.dialect == Dialect::Postgres && self.plans[id].name != declared.name {
            let names = || declared.relation.fields.iter().map(|field| field.name.clone()).collect();
            self.plans[id].columns.get_or_insert_with(names);
        }
        let mut columns = self.new_columns(id);
        // SQLite takes a column list only on a CTE.
        if self.dialect == Dialect::Sqlite && !columns.is_empty() {
            let name = self.fresh("t");
            self.edits.prepend(node.part(), &format!("(WITH {name}{} AS ", std::mem::take(&mut columns)))?;
            self.edits.append(node.part(), &format!(" SELECT * FROM {name})"))?;
        }
        let alias = format!("AS {}{columns}", self.qualifier(id));
        match written {
            Some(written) => self.edits.replace(written, alias),
            None => self.edits.append(node, &format!(" {alias}")),
        }
    }

    /// A table with no known schema cannot be qualified, so a CTE that would hide it gets another name.
    fn replace_ctes(&mut self) -> Secure {
        self.taken.extend(self.tables_read.iter().cloned());
        let mut names = Vec::new();
        for cte in &self.bound.ctes {
            let hides =
                self.role.catalog.default_schema.is_none() && self.tables_read.contains(&lower(&cte.key));
            let written = self.tree.node(cte.node).part();
            if hides {
                let name = self.fresh(&cte.key);
                self.edits.replace(written, text::name(self.dialect, Class::Relation, &name))?;
            }
            names.push(self.edits.apply(written)?);
        }
        for (id, declared) in self.bound.relations.iter().enumerate() {
            let Source::Cte(cte) = declared.source else { continue };
            let (node, name, alias) = (self.tree.node(declared.node), &names[cte], self.qualifier(id));
            let (mut columns, definition) = (self.new_columns(id), self.tree.node(self.bound.ctes[cte].node));
            if column_list(node).is_none() && !columns.is_empty() {
                let columns = std::mem::take(&mut columns);
                match definition.child(Kind::Names) {
                    Some(list) => self.edits.replace(list, columns.trim_start().into())?,
                    None => self.edits.replace(definition.part(), format!("{name}{columns}"))?,
                }
            }
            let text = if *name == alias && columns.is_empty() {
                alias
            } else {
                format!("{name} AS {alias}{columns}")
            };
            self.edits.replace(node, text)?;
        }
        Ok(())
    }

    /// A subquery has no primary key to stand for its other columns, so they join it in GROUP BY.
    fn complete_group(&mut self, query: Node<'a>, subqueries: &[bool]) -> Secure {
        let body = body(query);
        let (selects, order): (Vec<_>, _) = match body.kind() {
            Kind::Select => (vec![body], query.child(Kind::OrderBy)),
            _ => (body.all(Kind::Select).collect(), None),
        };
        for select in selects {
            let Some(group) = select.child(Kind::GroupBy) else { continue };
            let grouped: BTreeSet<_> = grouping::members(group).filter_map(|key| self.place(key)).collect();
            let keyed =
                |&relation: &usize| subqueries[relation] && self.covers_primary_key(relation, &grouped);
            let own =
                grouped.iter().map(|place| place.0).filter(|&id| self.bound.relations[id].owner == select.id);
            let relations: BTreeSet<_> = own.collect::<BTreeSet<_>>().into_iter().filter(keyed).collect();
            if relations.is_empty() {
                continue;
            }
            let starred = self.bound.outputs[&select.id].iter().filter_map(|output| match output.target {
                Some(Target::Column(place)) => Some(place),
                _ => None,
            });
            let mut shown: BTreeSet<_> = starred.collect();
            let late = select
                .parts()
                .filter(|part| !matches!(part.kind(), Kind::From | Kind::Where | Kind::GroupBy));
            late.chain(order).for_each(|part| self.unaggregated(part, false, &mut shown));
            for &place in shown.difference(&grouped).filter(|place| relations.contains(&place.0)) {
                let column = self.column(place);
                self.edits.append(group, &format!(", {column}"))?;
            }
        }
        Ok(())
    }

    fn covers_primary_key(&self, relation: usize, grouped: &BTreeSet<Place>) -> bool {
        let Some(table) = self.table_of(relation).map(|table| &self.role.catalog.tables[table]) else {
            return false;
        };
        let keys = grouped.range((relation, 0)..(relation + 1, 0)).map(|place| &table.columns[place.1].name);
        !table.primary_key.is_empty()
            && table.primary_key.iter().all(|name| keys.clone().any(|key| key == name))
    }

    /// The columns under `node` that no aggregate of its own query takes.
    fn unaggregated(&self, node: Node, nested: bool, found: &mut BTreeSet<Place>) {
        let aggregate =
            || call::usage(self.dialect, node) == Use::Aggregate && node.child(Kind::Over).is_none();
        match (self.bound.references.get(&node.id), node.kind()) {
            (Some(Target::Column(place)), _) => found.extend([*place]),
            (Some(&Target::Row(relation)), _) => {
                found.extend(self.plans[relation].read.iter().map(|&at| (relation, at)))
            }
            (_, Kind::Call) if !nested && aggregate() => {}
            (_, kind) => {
                node.parts().for_each(|part| self.unaggregated(part, nested || kind == Kind::Query, found))
            }
        }
    }
}
