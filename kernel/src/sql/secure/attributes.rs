//! Writes the caller's attributes as literals.
//!
//! A literal takes the type of the column that it is compared with. Left to itself, MySQL finds every
//! text equal to the number 0, and `acme` equal to `ACME`.

use std::collections::BTreeMap;

use super::{Job, Secure, quirks, text};
use crate::sql::Name;
use crate::sql::catalog::Column;
use crate::sql::dialect::Dialect;
use crate::sql::problem::{Code, Problem, shown};
use crate::sql::role::AttributeType;
use crate::sql::tree::{Kind, Node};
use crate::sql::types::{Type, is_date, is_uuid};

#[derive(Clone, Debug)]
pub enum Value {
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(String),
}

pub type Attributes = BTreeMap<Name, Value>;

/// The attribute that a `Parameter` names.
pub fn named<'t>(parameter: Node<'t>) -> &'t str {
    &parameter.text()[1..]
}

fn unfit(name: &str, why: &str) -> Problem {
    Problem::new(Code::Attribute, 0..0, format!("attribute {} {why}", shown(name)))
}

/// Whether a text is the one spelling of a number, so that two texts never become the same one.
fn is_number(text: &str) -> bool {
    text.parse::<i128>().is_ok_and(|number| number.to_string() == text)
        || text.contains('.') && text.parse::<f64>().is_ok_and(|number| number.to_string() == text)
}

impl Job<'_> {
    pub(super) fn replace_parameters(&mut self) -> Secure {
        let root = self.tree.root();
        let mut found = vec![(root, None)];
        while let Some((node, column)) = found.pop() {
            if node.kind() == Kind::Parameter {
                let literal = self.attribute_literal(named(node), column)?;
                self.edits.replace(node, literal)?;
            }
            let column = match node.kind() {
                Kind::Parentheses => column,
                Kind::Compare | Kind::In | Kind::Between | Kind::Is => {
                    node.parts().find_map(|part| self.stored(self.place(part)?))
                }
                _ => None,
            };
            found.extend(node.parts().map(|part| (part, column)));
        }
        Ok(())
    }

    /// An attribute's declared type, and its value as plain text.
    pub(super) fn attribute(&self, name: &str) -> Secure<(AttributeType, String)> {
        use AttributeType::{Boolean, Date, Integer, Number, Text, Uuid};
        let (Some(&declared), Some(value)) = (self.role.attributes.get(name), self.attributes.get(name))
        else {
            return Err(unfit(name, "is missing"));
        };
        let text = match (declared, value) {
            (Boolean, Value::Boolean(value)) => value.to_string(),
            (Integer | Number, Value::Integer(value)) => value.to_string(),
            (Number, Value::Number(value)) if value.is_finite() => value.to_string(),
            (Text, Value::Text(value)) if !value.contains('\0') => value.clone(),
            (Uuid, Value::Text(value)) if is_uuid(value) => value.clone(),
            (Date, Value::Text(value)) if is_date(value) => value.clone(),
            _ => return Err(unfit(name, "does not have its declared type")),
        };
        Ok((declared, text))
    }

    pub(super) fn attribute_literal(&self, name: &str, column: Option<&Column>) -> Secure<String> {
        use AttributeType::{Boolean, Date, Integer, Number};
        let (declared, value) = self.attribute(name)?;
        let (dialect, mysql) = (self.dialect, self.dialect == Dialect::Mysql);
        let number = || if value.starts_with('-') { format!("({value})") } else { value.clone() };
        Ok(match (declared, column.map(Type::of)) {
            (_, Some(Type::Text)) => self.exact_string(&value),
            (Boolean, _) => quirks::boolean(dialect, value == "true").into(),
            (_, Some(Type::Integer | Type::Decimal | Type::Float)) if is_number(&value) => number(),
            (_, Some(Type::Integer | Type::Decimal | Type::Float)) => {
                return Err(unfit(name, "is compared with a number, and is not one"));
            }
            // A column of unknown type may hold text, and MySQL reads the string as a number if it does not.
            (Integer | Number, Some(Type::Other)) if mysql => self.exact_string(&value),
            (Integer | Number, _) => number(),
            (Date, _) if dialect != Dialect::Sqlite => format!("DATE '{value}'"),
            (_, Some(Type::Uuid)) if dialect == Dialect::Postgres => {
                format!("{}::uuid", self.exact_string(&value))
            }
            _ => self.exact_string(&value),
        })
    }

    fn exact_string(&self, value: &str) -> String {
        if self.dialect != Dialect::Mysql {
            return text::string(self.dialect, value);
        }
        let literal = match value.contains('\\') {
            true => format!(" X'{}'", value.bytes().map(|byte| format!("{byte:02X}")).collect::<String>()),
            false => text::string(self.dialect, value),
        };
        format!("(_utf8mb4{literal} COLLATE utf8mb4_0900_bin)")
    }
}
