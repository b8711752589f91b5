//! What little we know of column types: which values compare with one, and which it stores unchanged.

use crate::sql::catalog::Column;
use crate::sql::dialect::Dialect;
use crate::sql::tree::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Integer,
    Decimal,
    Float,
    Text,
    Boolean,
    Date,
    Timestamp,
    Uuid,
    /// Any other, or none given.
    Other,
}

/// A type's name in lower case with single spaces, and what stood in its parentheses.
fn parts(column: &Column) -> (String, &str) {
    let written = column.r#type.as_deref().unwrap_or_default();
    let (head, rest) = written.split_once('(').unwrap_or((written, ")"));
    let (inside, tail) = rest.rsplit_once(')').unwrap_or((rest, ""));
    let words: Vec<_> = head.split_whitespace().chain(tail.split_whitespace()).collect();
    (words.join(" ").to_ascii_lowercase(), inside)
}

fn integer_bits(word: &str) -> Option<u32> {
    match word {
        "tinyint" => Some(8),
        "smallint" | "int2" | "smallserial" => Some(16),
        "mediumint" => Some(24),
        "int" | "integer" | "int4" | "serial" => Some(32),
        "bigint" | "int8" | "bigserial" => Some(64),
        _ => None,
    }
}

impl Type {
    pub fn of(column: &Column) -> Self {
        let (name, _) = parts(column);
        match name.split(' ').next().unwrap_or_default() {
            _ if name.contains('[') || name.ends_with(" array") => Self::Other,
            word if integer_bits(word).is_some() => Self::Integer,
            "decimal" | "numeric" => Self::Decimal,
            "real" | "float" | "float4" | "float8" | "double" => Self::Float,
            "text" | "tinytext" | "mediumtext" | "longtext" | "string" => Self::Text,
            "varchar" | "nvarchar" | "char" | "nchar" | "bpchar" | "character" => Self::Text,
            "bool" | "boolean" => Self::Boolean,
            "date" => Self::Date,
            "timestamp" | "timestamptz" | "datetime" => Self::Timestamp,
            "uuid" => Self::Uuid,
            _ => Self::Other,
        }
    }

    /// Whether a column of this type compares with a literal without an error, on any row.
    pub fn takes(self, dialect: Dialect, kind: Kind, text: &str) -> bool {
        /// A longer number could make DuckDB widen the column past what it holds.
        const DIGITS: usize = 18;
        match (self, kind) {
            _ if dialect == Dialect::Sqlite => true,
            (_, Kind::Constant) => self == Self::Boolean || text == "null",
            (Self::Integer | Self::Float, Kind::Integer) => text.len() <= DIGITS,
            (Self::Integer | Self::Float | Self::Decimal, Kind::Integer | Kind::Number) => {
                let widened = dialect == Dialect::Duckdb && (kind == Kind::Number || text.len() > DIGITS / 2);
                text.len() <= DIGITS && !text.contains(['e', 'E']) && !widened
            }
            (Self::Text, Kind::String) => true,
            (Self::Date, Kind::String | Kind::Typed) => is_date(text),
            (Self::Timestamp, Kind::String | Kind::Typed) => text
                .split_once([' ', 'T'])
                .map_or(is_date(text), |(date, time)| is_date(date) && is_time(time)),
            (Self::Uuid, Kind::String) => is_uuid(text),
            _ => false,
        }
    }
}

/// Whether the column stores this value as it is. A lax MySQL cuts or clamps one that does not fit.
pub fn holds(dialect: Dialect, column: &Column, value: &str) -> bool {
    let (name, inside) = parts(column);
    let mut sizes = inside.split(',').map(|size| size.trim().parse::<usize>().ok());
    let word = name.split(' ').next().unwrap_or_default();
    match (Type::of(column), sizes.next().flatten()) {
        _ if dialect == Dialect::Sqlite => true,
        (Type::Integer, _) => {
            integer_bits(word).zip(value.parse::<i128>().ok()).is_some_and(|(bits, number)| {
                let lowest = if name.contains("unsigned") { 0 } else { -(1 << (bits - 1)) };
                (lowest..lowest + (1 << bits)).contains(&number)
            })
        }
        (Type::Decimal, Some(precision)) => {
            let scale = sizes.next().flatten().unwrap_or(0);
            let (whole, fraction) = value.split_once('.').unwrap_or((value, ""));
            whole.trim_start_matches(['-', '0']).len() + scale <= precision && fraction.len() <= scale
        }
        (Type::Text, size) => {
            let padded = word.contains("char") && !name.contains("var");
            let size = size.or((padded && word != "bpchar" && dialect != Dialect::Duckdb).then_some(1));
            size.is_none_or(|size| value.chars().count() <= size)
                && !(padded && value.ends_with(' '))
                && (word != "tinytext" || value.len() <= u8::MAX.into())
        }
        (Type::Other, _) if word == "enum" => {
            inside.split(',').any(|member| member.trim() == format!("'{value}'"))
        }
        (Type::Other, Some(size)) if word.ends_with("binary") => value.len() <= size,
        _ => true,
    }
}

/// The numbers of a text like `2025-01-31`, whose fields have these widths.
fn fields(text: &str, separator: char, widths: [usize; 3]) -> Option<[u32; 3]> {
    let fields: [&str; 3] = text.split(separator).collect::<Vec<_>>().try_into().ok()?;
    let digits = |(field, width): (&&str, usize)| {
        field.len() == width && field.bytes().all(|byte| byte.is_ascii_digit())
    };
    fields.iter().zip(widths).all(digits).then(|| fields.map(|field| field.parse().unwrap_or_default()))
}

pub fn is_date(text: &str) -> bool {
    fields(text, '-', [4, 2, 2]).is_some_and(|[year, month, day]| {
        let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let days = match month {
            2 => 28 + u32::from(leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        year > 0 && (1..=12).contains(&month) && (1..=days).contains(&day)
    })
}

fn is_time(text: &str) -> bool {
    fields(text, ':', [2, 2, 2]).is_some_and(|[hour, minute, second]| hour < 24 && minute < 60 && second < 60)
}

pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
