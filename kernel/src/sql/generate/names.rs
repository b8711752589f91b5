//! Sets of names. A set is a sorted list, so the names under a prefix are one range of it: a trie with
//! no nodes to build.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

use crate::names::head;
use crate::sql::Name;
use crate::sql::dialect::{Class, Dialect, closing_quote, continues_word};

/// Never reused, so a cache entry cannot outlive what it describes and be taken for another's.
pub fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// How a lexeme is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Style {
    Bare,
    Number,
    /// Opened by this byte.
    Quoted(u8),
}

impl Style {
    pub fn closing(self) -> Option<u8> {
        if let Self::Quoted(opening) = self { Some(closing_quote(opening)) } else { None }
    }

    /// Whether `byte` would be part of a lexeme with no quotes.
    pub fn continues(self, byte: u8) -> bool {
        continues_word(byte) || self == Self::Number && byte == b'.'
    }

    /// Whether `byte` may come straight after a whole lexeme, or closes it.
    pub fn ends_at(self, byte: u8) -> bool {
        match self.closing() {
            Some(closing) => byte == closing,
            None => !self.continues(byte) && !b"'\"`[".contains(&byte),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Names(Dialect, Class),
    /// Keywords, functions and types: in any case, and never in quotes.
    Words,
    Values,
}

/// Sorts and removes repeats.
pub fn sort_names(keys: &mut Vec<Name>) {
    if !keys.is_sorted() {
        keys.sort_unstable();
    }
    keys.dedup();
}

/// Ascending positions in a set.
pub type Except = SmallVec<[u32; 6]>;

pub struct NameSet {
    pub id: u64,
    pub sort: Sort,
    pub keys: Box<[Name]>,
    /// The first eight bytes of each, which settle most comparisons.
    heads: Box<[u64]>,
    bare: Box<[bool]>,
}

impl NameSet {
    pub fn new(sort: Sort, mut keys: Vec<Name>) -> Self {
        sort_names(&mut keys);
        let bare = |key: &Name| match sort {
            Sort::Names(dialect, _) => dialect.is_bare(key),
            _ => sort == Sort::Words,
        };
        let heads = keys.iter().map(|key| head(key.as_bytes())).collect();
        Self { id: fresh_id(), sort, heads, bare: keys.iter().map(bare).collect(), keys: keys.into() }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.keys.len() * (size_of::<Name>() + size_of::<u64>() + 1)
    }

    #[inline]
    pub fn position(&self, key: &str) -> Option<u32> {
        let first = self.range(key.as_bytes()).next();
        first.filter(|&at| self.keys[at].len() == key.len()).map(|at| at as u32)
    }

    pub fn except<'a>(&self, keys: impl Iterator<Item = &'a Name>) -> Except {
        let mut except: Except = keys.filter_map(|key| self.position(key)).collect();
        except.sort_unstable();
        except.dedup();
        except
    }

    /// The positions of the keys that `others`, which ascend, have too.
    pub fn common<'a>(
        &'a self,
        others: impl Iterator<Item = &'a Name> + 'a,
    ) -> impl Iterator<Item = u32> + 'a {
        let mut others = others.peekable();
        (0..self.keys.len() as u32).filter(move |&at| {
            let key = &self.keys[at as usize];
            while others.next_if(|&other| other < key).is_some() {}
            others.peek() == Some(&key)
        })
    }

    #[inline]
    pub fn folds(&self, style: Style) -> bool {
        match self.sort {
            Sort::Names(dialect, class) => dialect.folds(class, style != Style::Bare),
            sort => sort == Sort::Words,
        }
    }

    /// Whether the name at this position can be written in this style.
    #[inline]
    pub fn fits(&self, at: usize, style: Style) -> bool {
        match style {
            Style::Bare => self.bare[at],
            Style::Number => super::pattern::Pattern::Number.matches(self.keys[at].as_bytes(), style),
            Style::Quoted(b'[') => self.sort != Sort::Words && !self.keys[at].contains(']'),
            // To SQLite, symbols in double quotes are a string, and the mask never doubles a quote in one.
            Style::Quoted(b'"') if matches!(self.sort, Sort::Names(Dialect::Sqlite, _)) => !self.keys[at]
                .bytes()
                .take_while(|byte| !byte.is_ascii_alphanumeric())
                .any(|byte| byte == b'"'),
            Style::Quoted(_) => self.sort != Sort::Words,
        }
    }

    /// The names that start with `prefix`, which is folded if the set folds it.
    #[inline]
    pub fn range(&self, prefix: &[u8]) -> Range<usize> {
        let least = head(prefix);
        let most = least | u64::MAX.checked_shr(8 * prefix.len().min(8) as u32).unwrap_or(0);
        let start = self.heads.partition_point(|&head| head < least);
        if self.heads.get(start).is_none_or(|&head| head > most) {
            return start..start;
        }
        let alike = &self.keys[start..start + self.heads[start..].partition_point(|&head| head <= most)];
        // No name holds a NUL, so only a longer prefix needs the text.
        if prefix.len() <= size_of::<u64>() && !prefix.contains(&0) {
            return start..start + alike.len();
        }
        let before = alike.partition_point(|key| key.as_bytes() < prefix);
        start + before
            ..start + before + alike[before..].partition_point(|key| key.as_bytes().starts_with(prefix))
    }

    /// The positions in `range` that can be written in `style` and are not excepted.
    #[inline]
    pub fn usable<'a>(
        &'a self,
        range: Range<usize>,
        style: Style,
        except: &'a [u32],
    ) -> impl Iterator<Item = usize> + 'a {
        range.filter(move |&at| self.fits(at, style) && except.binary_search(&(at as u32)).is_err())
    }
}
