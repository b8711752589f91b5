//! Finds the type errors that PostgreSQL is certain to raise, so that a model can repair them.
//!
//! It knows only whether a value is text, a number or a date, and only for a table's column or a literal.
//! The other engines convert between these, and all else is left to the engine.

use super::{Bind, Binder, Source, Target, call, problem};
use crate::sql::dialect::Dialect;
use crate::sql::problem::{Code, shown};
use crate::sql::tree::{Kind, Node};
use crate::sql::types::Type;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
enum Family {
    #[strum(to_string = "text")]
    Text,
    #[strum(to_string = "a number")]
    Number,
    #[strum(to_string = "a date")]
    Date,
}

impl Binder<'_> {
    /// `node`'s columns are bound.
    pub(super) fn check_types(&mut self, node: Node) -> Bind {
        // A filter that is dropped for a type in the catalog would cost a table that the engine can read.
        if self.dialect != Dialect::Postgres || self.trusted {
            return Ok(());
        }
        let Some((value, found, wanted)) = self.mismatch(node) else { return Ok(()) };
        let message = format!("{} is {found} where {wanted} is needed", shown(value.text()));
        self.report(problem(Code::Type, value, message))
    }

    /// A value of the wrong type, what it is, and what is needed.
    fn mismatch<'t>(&self, node: Node<'t>) -> Option<(Node<'t>, Family, String)> {
        let typed = |list: Node<'t>| list.parts().filter_map(|part| Some((part, self.family(part)?)));
        let other_than = |list, wanted: Family| {
            typed(list)
                .find(|&(_, found)| found != wanted)
                .map(|(part, found)| (part, found, wanted.to_string()))
        };
        match node.kind() {
            Kind::Compare | Kind::In | Kind::Between => other_than(node, typed(node).next()?.1),
            Kind::Like => other_than(node, Family::Text),
            Kind::Call if matches!(&*call::function_name(self.dialect, node), "sum" | "avg") => {
                let arguments = node.child(Kind::Arguments)?;
                other_than(arguments, Family::Number)
            }
            Kind::Where | Kind::On | Kind::Having | Kind::And | Kind::Or | Kind::Not => {
                typed(node).next().map(|(part, found)| (part, found, "a condition".into()))
            }
            _ => None,
        }
    }

    fn family(&self, node: Node) -> Option<Family> {
        let node = node.unwrapped();
        let Some(&Target::Column((relation, column))) = self.bound.references.get(&node.id) else {
            return matches!(node.kind(), Kind::Integer | Kind::Number).then_some(Family::Number);
        };
        let Source::Table(table) = self.bound.relations[relation].source else { return None };
        // A mask may give its column another type.
        if self.role.grant(table)?.masks.iter().any(|&(masked, _)| masked == column) {
            return None;
        }
        match Type::of(&self.role.catalog.tables[table].columns[column]) {
            Type::Text => Some(Family::Text),
            Type::Integer | Type::Decimal | Type::Float => Some(Family::Number),
            Type::Date | Type::Timestamp => Some(Family::Date),
            Type::Boolean | Type::Uuid | Type::Other => None,
        }
    }
}
