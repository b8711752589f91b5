//! Lexemes that are not drawn from a set: new names, numbers and strings. Each is a small automaton
//! whose state is one byte, so its tokens are listed once for each state and vocabulary.

use serde::{Deserialize, Serialize};

use super::names::Style;
use crate::sql::lexer::INTEGER_DIGITS;

pub const MAX_NAME: u8 = 48;
const SHORT_LETTERS: u8 = 3;
const SHORT_DIGITS: u8 = 2;
const MAX_DIGITS: u8 = 18;
/// In a long name, the last byte cannot end it; in a short one, it is a capital; a number has its point.
const MARK: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pattern {
    /// An undeclared alias before a dot: up to three letters, then up to two digits.
    Qualifier,
    /// An alias with no `AS`: the same, but not with two capitals first, or a blocked `WHERE` turns into `WH`.
    Short,
    /// ASCII letters, digits and `_`, and in quotes spaces too. A letter starts it, and a letter or digit ends it.
    Long,
    Integer,
    Number,
    /// UTF-8 with no control character. `plain` is with no backslash, whose meaning depends on a setting.
    Text {
        plain: bool,
    },
}

impl Pattern {
    /// The state after `byte`. The first state is 0.
    #[inline]
    pub fn step(self, at: u8, byte: u8, style: Style) -> Option<u8> {
        let (letter, digit) = (byte.is_ascii_alphabetic(), byte.is_ascii_digit());
        match self {
            Self::Short if byte.is_ascii_uppercase() && at & !MARK <= 1 && at != 1 => {
                (at == 0).then_some(1 | MARK)
            }
            Self::Short => Self::Qualifier.step(at & !MARK, byte, style),
            Self::Qualifier if letter => (at < SHORT_LETTERS).then_some(at + 1),
            Self::Qualifier => {
                (digit && (1..SHORT_LETTERS + SHORT_DIGITS).contains(&at)).then(|| at.max(SHORT_LETTERS) + 1)
            }
            Self::Long if letter || digit && at > 0 => (at & !MARK < MAX_NAME).then_some((at & !MARK) + 1),
            Self::Long => {
                let joiner = byte == b'_' || byte == b' ' && style != Style::Bare;
                (joiner && (1..MAX_NAME - 1).contains(&(at & !MARK))).then_some((at + 1) | MARK)
            }
            Self::Integer => (digit && usize::from(at) < INTEGER_DIGITS).then_some(at + 1),
            Self::Number if digit => (at & !MARK < MAX_DIGITS).then_some(at + 1),
            Self::Number => (byte == b'.' && (1..MARK).contains(&at)).then_some(MARK),
            Self::Text { plain } if at == 0 && (style.closing() == Some(byte) || plain && byte == b'\\') => {
                None
            }
            Self::Text { .. } => utf8(at, byte),
        }
    }

    pub fn is_whole(self, at: u8) -> bool {
        match self {
            Self::Text { .. } => at == 0,
            Self::Long => (1..MARK).contains(&at),
            _ => at & !MARK > 0,
        }
    }

    /// Whether a lexeme in this state may be closed by `byte`, or followed by it.
    pub fn ends_at(self, at: u8, byte: u8, style: Style) -> bool {
        self.is_whole(at)
            && style.ends_at(byte)
            && (byte == b'.' || (self, style) != (Self::Qualifier, Style::Bare))
    }

    /// Whether a name in this state can grow no more.
    pub fn is_full(self, at: u8) -> bool {
        match self {
            Self::Short | Self::Qualifier => at == SHORT_LETTERS + SHORT_DIGITS,
            _ => self == Self::Long && at == MAX_NAME,
        }
    }

    #[inline]
    pub fn run(self, text: &[u8], style: Style) -> Option<u8> {
        text.iter().try_fold(0, |at, &byte| self.step(at, byte, style))
    }

    pub fn matches(self, text: &[u8], style: Style) -> bool {
        self.run(text, style).is_some_and(|at| self.is_whole(at))
    }
}

/// States 1 to 3 wait for that many continuation bytes; 4 to 7 follow a lead that narrows the next one.
fn utf8(at: u8, byte: u8) -> Option<u8> {
    Some(match (at, byte) {
        (0, 0x20..=0x7e) | (1, 0x80..=0xbf) => 0,
        (0, 0xc2..=0xdf) | (2, 0x80..=0xbf) | (4, 0xa0..=0xbf) | (5, 0x80..=0x9f) => 1,
        (0, 0xe1..=0xec | 0xee..=0xef) | (3, 0x80..=0xbf) | (6, 0x90..=0xbf) | (7, 0x80..=0x8f) => 2,
        (0, 0xf1..=0xf3) => 3,
        (0, 0xe0) => 4,
        (0, 0xed) => 5,
        (0, 0xf0) => 6,
        (0, 0xf4) => 7,
        _ => return None,
    })
}
