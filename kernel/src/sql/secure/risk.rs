//! Finds the conditions that cannot fail, whatever row they meet.
//!
//! Any other might run on a hidden row before the filter does, and its error would show that row. A
//! barrier prevents it but turns look-ups into scans, so a statement gets one only if it needs it.

use super::Job;
use crate::sql::bind::{Place, Source, Target, grouping};
use crate::sql::dialect::Dialect;
use crate::sql::tree::{Kind, Node};
use crate::sql::types::Type;

impl Job<'_> {
    /// The outermost select list, ORDER BY and SET run after every plain filter, so they may hold anything.
    pub(super) fn is_risky(&self) -> bool {
        let root = self.tree.root();
        let outermost =
            if root.kind() == Kind::Insert { root.child(Kind::Query).unwrap_or(root) } else { root };
        let risky = |node: Node| match node.kind() {
            Kind::Query => node.id != outermost.id,
            Kind::Compound | Kind::TableFunction => true,
            Kind::Nested => node.child(Kind::Alias).is_some(),
            Kind::Where | Kind::On | Kind::Having | Kind::Qualify => !self.is_safe(node.part()),
            Kind::GroupBy => {
                node.has("all") || grouping::members(node).any(|key| self.type_of(key).is_none())
            }
            _ => false,
        };
        let mixed =
            |&(left, right): &(Place, Place)| !self.comparable(self.type_at(left), self.type_at(right));
        // A filter with a subquery is a join, which an optimiser may leave until after a sort.
        let joins = |source: Source| match source {
            Source::Table(table) => {
                self.role.grant(table).is_some_and(|grant| super::rule::has_subquery(self.role, grant))
            }
            _ => false,
        };
        self.tree.nodes().any(risky)
            || self.bound.merges.values().flatten().any(mixed)
            || self.bound.relations.iter().any(|declared| joins(declared.source))
    }

    pub(super) fn is_safe(&self, condition: Node) -> bool {
        let node = condition.unwrapped();
        match node.kind() {
            Kind::And | Kind::Or | Kind::Not => node.parts().all(|part| self.is_safe(part)),
            Kind::Is if !node.has("distinct") && node.parts().count() == 1 => {
                self.type_of(node.part()).is_some_and(|found| found == Type::Boolean || node.has("null"))
            }
            Kind::Is if self.dialect == Dialect::Sqlite => self.compares_safely(node),
            Kind::Compare | Kind::In | Kind::Between => self.compares_safely(node),
            Kind::Constant => node.has("true") || node.has("false"),
            _ => self.type_of(node) == Some(Type::Boolean),
        }
    }

    /// The one column of a safe comparison with literals that no NULL passes.
    pub(super) fn looked_up(&self, term: Node) -> Option<Place> {
        let strict = matches!(term.kind(), Kind::Compare | Kind::In | Kind::Between) && !term.has("<=>");
        let mut columns = term.parts().enumerate().filter_map(|(nth, part)| Some((nth, self.place(part)?)));
        let (nth, place) = columns.next().filter(|_| strict && columns.next().is_none())?;
        ((nth == 0 || term.kind() == Kind::Compare) && self.compares_safely(term)).then_some(place)
    }

    fn compares_safely(&self, node: Node) -> bool {
        let Some(column) = node.parts().find_map(|part| self.type_of(part)) else { return false };
        node.parts().all(|part| match self.type_of(part) {
            None => self.literal(part).is_some_and(|(kind, text)| column.takes(self.dialect, kind, &text)),
            found if part.id == node.part().id || self.type_of(node.part()).is_none() => {
                found == Some(column)
            }
            found => self.comparable(found, Some(column)),
        })
    }

    /// Whether two columns compare with no conversion that could fail.
    fn comparable(&self, left: Option<Type>, right: Option<Type>) -> bool {
        // DuckDB casts one decimal to the other's scale, which can overflow.
        let exact =
            |found| found != Type::Other && !(found == Type::Decimal && self.dialect == Dialect::Duckdb);
        left.zip(right)
            .is_some_and(|(left, right)| self.dialect == Dialect::Sqlite || left == right && exact(left))
    }

    /// Only a stored column has one.
    fn type_of(&self, node: Node) -> Option<Type> {
        self.type_at(self.place(node)?)
    }

    fn type_at(&self, place: Place) -> Option<Type> {
        self.stored(place).map(Type::of)
    }

    /// The kind and value of a literal: `Integer`, `Number`, `String`, `Typed` or `Constant`.
    pub(super) fn literal(&self, node: Node) -> Option<(Kind, String)> {
        let node = node.unwrapped();
        match node.kind() {
            Kind::Number if node.text().bytes().all(|byte| byte.is_ascii_digit()) => {
                Some((Kind::Integer, node.text().into()))
            }
            Kind::Number if node.text().contains(['x', 'X']) => None,
            kind @ (Kind::Integer | Kind::Number | Kind::String) => Some((kind, node.value().into())),
            Kind::Column if self.target(node) == Some(&Target::String) => {
                Some((Kind::String, node.part().value().into()))
            }
            Kind::Typed if node.has("date") => Some((Kind::Typed, node.part().value().into())),
            Kind::Constant if ["true", "false", "null"].iter().any(|word| node.has(word)) => {
                Some((Kind::Constant, node.text().to_ascii_lowercase()))
            }
            Kind::Unary if node.has("-") && matches!(node.part().kind(), Kind::Integer | Kind::Number) => {
                self.literal(node.part()).map(|(kind, text)| (kind, format!("-{text}")))
            }
            _ => None,
        }
    }
}
