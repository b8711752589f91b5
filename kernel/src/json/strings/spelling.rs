//! How characters are written inside a JSON string: UTF-8, short escapes and `\u` escapes.
//!
//! A token may stop in the middle of any of them, so a half-read character knows which characters
//! it can still become. Overlong forms and lone surrogates can become none.

use std::ops::RangeInclusive;

const SHORT_ESCAPES: [(u8, char); 8] = [
    (b'"', '"'),
    (b'\\', '\\'),
    (b'n', '\n'),
    (b't', '\t'),
    (b'r', '\r'),
    (b'b', '\x08'),
    (b'f', '\x0c'),
    (b'/', '/'),
];

/// How far the reading of one character has come.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Spelling {
    Between,
    Utf8 {
        bits: u32,
        left: u8,
        length: u8,
    },
    /// The first `read` bytes of `\uXXXX` or `\uXXXX\uXXXX`, and their hex digits.
    Escape {
        bits: u32,
        read: u8,
    },
}

pub enum Read {
    Part(Spelling),
    Char(char),
    Quote,
}

/// The code point that two surrogates stand for.
pub fn pair(high: u32, low: u32) -> u32 {
    0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)
}

/// The values that start with `bits` and have `open` more.
fn span(bits: u32, open: u8) -> (u32, u32) {
    (bits << open, ((bits + 1) << open) - 1)
}

impl Spelling {
    #[inline]
    pub fn read(self, byte: u8) -> Option<Read> {
        let lead =
            |length: u8| Self::Utf8 { bits: u32::from(byte & (0x7f >> length)), left: length - 1, length };
        let next = match (self, byte) {
            (Self::Between, b'"') => return Some(Read::Quote),
            (Self::Between, b'\\') => Self::Escape { bits: 0, read: 1 },
            (Self::Between, 0x20..0x80) => return Some(Read::Char(byte as char)),
            (Self::Between, 0xc2..0xe0) => lead(2),
            (Self::Between, 0xe0..0xf0) => lead(3),
            (Self::Between, 0xf0..0xf5) => lead(4),
            (Self::Utf8 { bits, left, length }, 0x80..0xc0) => {
                Self::Utf8 { bits: bits << 6 | u32::from(byte & 0x3f), left: left - 1, length }
            }
            (Self::Escape { bits, read: read @ (1 | 7) }, b'u')
            | (Self::Escape { bits, read: read @ 6 }, b'\\') => Self::Escape { bits, read: read + 1 },
            (Self::Escape { read: 1, .. }, _) => {
                return SHORT_ESCAPES
                    .iter()
                    .find(|escape| escape.0 == byte)
                    .map(|escape| Read::Char(escape.1));
            }
            (Self::Escape { bits, read: read @ (2..6 | 8..) }, _) => {
                Self::Escape { bits: bits << 4 | (byte as char).to_digit(16)?, read: read + 1 }
            }
            _ => return None,
        };
        let chars = next.candidates().next()?;
        let whole = match next {
            Self::Escape { read: 6, .. } => chars.start() == chars.end(),
            _ => matches!(next, Self::Utf8 { left: 0, .. } | Self::Escape { read: 12, .. }),
        };
        Some(if whole { Read::Char(*chars.start()) } else { Read::Part(next) })
    }

    /// The characters that this can still become.
    pub fn candidates(self) -> impl Iterator<Item = RangeInclusive<char>> {
        let paired = |(high, higher): (u32, u32), (low, lower): (u32, u32)| {
            let (high, higher, low, lower) =
                (high.max(0xd800), higher.min(0xdbff), low.max(0xdc00), lower.min(0xdfff));
            (high <= higher && low <= lower).then(|| (pair(high, low), pair(higher, lower)))
        };
        let spans = match self {
            Self::Between => [Some((0, char::MAX as u32)), None],
            Self::Utf8 { bits, left, length } => {
                let (low, high) = span(bits, 6 * left);
                [
                    Some((low.max([0x80, 0x800, 0x10000][length as usize - 2]), high.min(char::MAX as u32))),
                    None,
                ]
            }
            Self::Escape { bits, read: read @ ..=6 } => {
                let units = span(bits, 4 * (6 - read.max(2)));
                [Some(units), paired(units, (0, 0xffff))]
            }
            Self::Escape { bits, read } => {
                let known = 4 * (read.max(8) - 8);
                [paired(span(bits >> known, 0), span(bits & ((1 << known) - 1), 16 - known)), None]
            }
        };
        spans.into_iter().flatten().filter(|(low, high)| low <= high).filter_map(|(low, high)| {
            let chars =
                char::from_u32(low).unwrap_or('\u{e000}')..=char::from_u32(high).unwrap_or('\u{d7ff}');
            (!chars.is_empty()).then_some(chars)
        })
    }

    /// Whether a fixed word (a property name, an enum value) may have `char` spelled this way. No
    /// encoder hides a printable ASCII character in `\u`, and allowing it would leave a model a
    /// choice at every character.
    #[inline]
    pub fn suits_word(self, char: char) -> bool {
        let needless = match self {
            Self::Between => return true,
            Self::Escape { read, .. } => {
                (' '..='~').contains(&char) && !(read == 1 && "\"\\/".contains(char))
            }
            Self::Utf8 { .. } => false,
        };
        !needless && self.candidates().any(|chars| chars.contains(&char))
    }

    /// Appends the bytes that make this into `char`, one of its candidates.
    pub fn finish(self, char: char, out: &mut Vec<u8>) {
        let short = SHORT_ESCAPES.iter().find(|escape| escape.1 == char);
        match (self, short) {
            (Self::Between, _) if char < ' ' || char == '"' || char == '\\' => {
                out.push(b'\\');
                Self::Escape { bits: 0, read: 1 }.finish(char, out);
            }
            (Self::Between, _) => out.extend(char.encode_utf8(&mut [0; 4]).bytes()),
            (Self::Utf8 { left, length, .. }, _) => {
                out.extend(char.encode_utf8(&mut [0; 4]).bytes().skip(usize::from(length - left)));
            }
            (Self::Escape { read: 1, .. }, Some(&(letter, _))) => out.push(letter),
            (Self::Escape { read, .. }, _) => {
                let mut units = [0; 2];
                let escapes = char
                    .encode_utf16(&mut units)
                    .iter()
                    .flat_map(|unit| format!("\\u{unit:04x}").into_bytes());
                out.extend(escapes.skip(read.into()));
            }
        }
    }
}

/// Appends `text` in its shortest spelling, which goes on from `spelling`.
pub fn spell(mut spelling: Spelling, text: &str, out: &mut Vec<u8>) {
    for char in text.chars() {
        std::mem::replace(&mut spelling, Spelling::Between).finish(char, out);
    }
}

/// `text` in its shortest spelling, without quotes.
pub fn spelled(text: &str) -> Vec<u8> {
    let mut out = Vec::new();
    spell(Spelling::Between, text, &mut out);
    out
}
