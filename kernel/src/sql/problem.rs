//! Why a statement is denied, in a form that a person or a model can act on.

use std::ops::Range;

/// Byte offsets in the statement.
pub type Span = Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    Syntax,
    Unsupported,
    TooLarge,
    UnknownTable,
    UnknownColumn,
    UnknownFunction,
    UnknownType,
    UnknownValue,
    Ambiguous,
    Duplicate,
    Arity,
    Misplaced,
    Ungrouped,
    Type,
    Denied,
    RowFilter,
    RowLimit,
    Attribute,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub code: Code,
    pub span: Span,
    pub message: String,
    /// Text to put in place of the span. It names only what the role may see.
    pub suggestion: Option<String>,
}

impl Problem {
    pub fn new(code: Code, span: Span, message: impl Into<String>) -> Self {
        Self { code, span, message: message.into(), suggestion: None }
    }

    pub fn suggest(self, suggestion: Option<String>) -> Self {
        Self { suggestion, ..self }
    }
}

/// A user's text for a message: quoted, on one line, and cut short.
pub fn shown(text: &str) -> String {
    const MOST: usize = 60;
    let short: String = text.chars().take(MOST).map(|one| if one.is_control() { ' ' } else { one }).collect();
    format!("\"{short}{}\"", if text.chars().nth(MOST).is_some() { "..." } else { "" })
}

/// The item whose name is a likely spelling of `wanted`; the first of the nearest.
pub fn nearest<'a, T>(wanted: &str, items: impl IntoIterator<Item = (&'a str, T)>) -> Option<T> {
    let (wanted, within) = (wanted.to_lowercase(), (wanted.len() / 3).clamp(1, 4));
    let near = items.into_iter().filter(|(name, _)| name.len().abs_diff(wanted.len()) <= within);
    let scored = near.map(|(name, item)| (strsim::osa_distance(&wanted, &name.to_lowercase()), item));
    scored
        .filter(|&(distance, _)| distance <= within)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, item)| item)
}
