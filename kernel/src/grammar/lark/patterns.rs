//! Strings, ranges and regular expressions, with the meaning that Lark and Python's `re` give them.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir};
use regex_syntax::{ParserBuilder, ast};

use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Pattern<'a> {
    /// As the grammar spells it.
    pub source: &'a str,
    pub hir: Hir,
    /// A string that is a word of two letters or more.
    pub keyword: bool,
}

/// The terminals of Lark's `common`.
const COMMON: [(&str, &str); 24] = [
    ("DIGIT", "[0-9]"),
    ("HEXDIGIT", "[0-9a-fA-F]"),
    ("INT", "[0-9]+"),
    ("SIGNED_INT", "[+-]?[0-9]+"),
    ("DECIMAL", r"[0-9]+\.[0-9]*|\.[0-9]+"),
    ("FLOAT", r"[0-9]+[eE][+-]?[0-9]+|([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"),
    ("SIGNED_FLOAT", r"[+-]?([0-9]+[eE][+-]?[0-9]+|([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)"),
    ("NUMBER", r"([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?"),
    ("SIGNED_NUMBER", r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?"),
    ("ESCAPED_STRING", r#""([^"\\\n]|\\.)*""#),
    ("LCASE_LETTER", "[a-z]"),
    ("UCASE_LETTER", "[A-Z]"),
    ("LETTER", "[a-zA-Z]"),
    ("WORD", "[a-zA-Z]+"),
    ("CNAME", "[a-zA-Z_][a-zA-Z0-9_]*"),
    ("WS_INLINE", r"[ \t]+"),
    ("WS", r"[ \t\f\r\n]+"),
    ("CR", r"\r"),
    ("LF", r"\n"),
    ("NEWLINE", r"(\r?\n)+"),
    ("SH_COMMENT", r"#[^\n]*"),
    ("CPP_COMMENT", r"//[^\n]*"),
    ("C_COMMENT", r"/\*([^*]|\*+[^*/])*\*+/"),
    ("SQL_COMMENT", r"--[^\n]*"),
];

pub fn common(name: &str) -> Result<Pattern<'_>> {
    let Some((_, text)) = COMMON.iter().find(|(known, _)| *known == name) else {
        return Err(Error(format!(
            "common has no {name}; it has {}",
            COMMON.map(|(name, _)| name).join(", ")
        )));
    };
    regex(name, text, "")
}

/// Ignoring case never takes an ASCII letter outside ASCII, so `"select"i` is not also `ſelect`.
pub fn string<'a>(source: &'a str, text: &str, any_case: bool) -> Result<Pattern<'a>> {
    let text = unescape(text)?;
    if text.is_empty() {
        return Err(Error::new("a string cannot be empty; leave the alternative blank, or use `?`"));
    }
    let either_case = |letter: char| {
        let mut class = span(letter, letter);
        class.case_fold_simple();
        if letter.is_ascii() {
            class.intersect(&span('\0', '\x7f'));
        }
        Hir::class(Class::Unicode(class))
    };
    let hir = match any_case {
        true => Hir::concat(text.chars().map(either_case).collect()),
        false => Hir::literal(text.as_bytes()),
    };
    let keyword = text.chars().nth(1).is_some()
        && !text.starts_with(char::is_numeric)
        && text.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    Ok(Pattern { source, hir, keyword })
}

pub fn range<'a>(source: &'a str, first: &str, last: &str) -> Result<Pattern<'a>> {
    match (unescape(first)?.parse(), unescape(last)?.parse()) {
        (Ok(first), Ok(last)) if first <= last => {
            Ok(Pattern { source, hir: Hir::class(Class::Unicode(span(first, last))), keyword: false })
        }
        _ => Err(Error(format!("the range {source} needs one character at each end, the lower one first"))),
    }
}

pub fn regex<'a>(source: &'a str, text: &str, flags: &str) -> Result<Pattern<'a>> {
    let refuse = |cause: &dyn std::fmt::Display| Error(format!("cannot use {source}: {cause}"));
    let assertions =
        "look-ahead, look-behind, \\b, ^ and $ are not supported; write what the terminal matches";
    let mut parser = ParserBuilder::new();
    parser.case_insensitive(flags.contains('i')).dot_matches_new_line(flags.contains('s'));
    parser.ignore_whitespace(flags.contains('x')).nest_limit(64);
    match parser.build().parse(&translate(text)) {
        Ok(hir) if hir.properties().look_set().is_empty() => Ok(Pattern { source, hir, keyword: false }),
        Ok(_) => Err(refuse(&assertions)),
        Err(regex_syntax::Error::Parse(error)) => Err(match error.kind() {
            ast::ErrorKind::UnsupportedLookAround => refuse(&assertions),
            kind => refuse(kind),
        }),
        Err(regex_syntax::Error::Translate(error)) => Err(refuse(error.kind())),
        Err(error) => Err(refuse(&error)),
    }
}

/// About what reading a regular expression costs, in classes as large as `\w`. Folding one's case costs more.
pub fn wide_classes(text: &str, flags: &str) -> usize {
    let wide = |pair: &&[u8]| match pair[0] {
        b'\\' => b"wWdDpPSuU".contains(&pair[1]),
        first => first == b'-' && !pair[1].is_ascii(),
    };
    let inline = |group: &str| group.chars().take_while(char::is_ascii_lowercase).any(|flag| flag == 'i');
    let any_case = flags.contains('i') || text.split("(?").skip(1).any(inline);
    text.as_bytes().windows(2).filter(wide).count() * if any_case { 20 } else { 1 }
}

/// Python's dialect of regular expressions in Rust's, where the two read the same text differently.
fn translate(python: &str) -> String {
    let (mut rust, mut rest) = (String::new(), python);
    // Where in `rust` the members of the open class begin.
    let mut class: Option<usize> = None;
    while let Some(next) = take(&mut rest) {
        match (next, class) {
            ('\\', _) => match take(&mut rest) {
                Some('w') => rust.push_str(r"[\p{L}\p{N}_]"),
                Some('W') => rust.push_str(r"[^\p{L}\p{N}_]"),
                Some('s') => rust.push_str(r"[\s\x1c-\x1f]"),
                Some('S') => rust.push_str(r"[^\s\x1c-\x1f]"),
                Some('Z') => rust.push_str(r"\z"),
                Some('b') if class.is_some() => rust.push_str(r"\x08"),
                Some('0') => {
                    let digits =
                        rest.bytes().take(2).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
                    rust.push_str(&hex(u8::from_str_radix(&rest[..digits], 8).unwrap_or(0).into()));
                    rest = &rest[digits..];
                }
                Some(mark) if !mark.is_ascii_alphanumeric() => rust.push_str(&hex(mark)),
                letter => rust.extend(['\\'].into_iter().chain(letter)),
            },
            ('[', None) => {
                rust.push('[');
                rust.extend(rest.starts_with('^').then(|| take(&mut rest)).flatten());
                class = Some(rust.len());
            }
            (']', Some(start)) if start < rust.len() => {
                rust.push(']');
                class = None;
            }
            ('-', Some(start)) if start == rust.len() || rust.ends_with('-') || rest.starts_with(']') => {
                rust.push_str(&hex('-'));
            }
            ('[' | ']' | '&' | '~' | '#' | ' ', Some(_)) => rust.push_str(&hex(next)),
            ('{', None) if !(rust.ends_with("\\p") || rust.ends_with("\\P")) => {
                let after = rest.trim_start_matches(|next: char| next.is_ascii_digit() || next == ',');
                match after.starts_with('}') && after.len() < rest.len() {
                    true => rust.push_str(if rest.starts_with(',') { "{0" } else { "{" }),
                    false => rust.push_str(r"\{"),
                }
            }
            _ => rust.push(next),
        }
    }
    rust
}

/// Lark reads `\\ \" \n \r \t \f \x \u \U`, and keeps the backslash before anything else.
fn unescape(mut rest: &str) -> Result<String> {
    let mut text = String::new();
    while let Some(next) = take(&mut rest) {
        match (next, (next == '\\').then(|| take(&mut rest)).flatten()) {
            (plain, None) | (_, Some(plain @ ('\\' | '"'))) => text.push(plain),
            (_, Some('n')) => text.push('\n'),
            (_, Some('r')) => text.push('\r'),
            (_, Some('t')) => text.push('\t'),
            (_, Some('f')) => text.push('\x0c'),
            (_, Some(kind @ ('x' | 'u' | 'U'))) => {
                let count = if kind == 'x' {
                    2
                } else if kind == 'u' {
                    4
                } else {
                    8
                };
                let code = rest.get(..count).and_then(|digits| u32::from_str_radix(digits, 16).ok());
                let bad = || Error(format!("\\{kind} needs the {count} hexadecimal digits of a character"));
                text.push(code.and_then(char::from_u32).ok_or_else(bad)?);
                rest = &rest[count..];
            }
            (_, Some(other)) => text.extend(['\\', other]),
        }
    }
    Ok(text)
}

fn take(rest: &mut &str) -> Option<char> {
    let next = rest.chars().next()?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

fn hex(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

fn span(first: char, last: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(first, last)])
}
