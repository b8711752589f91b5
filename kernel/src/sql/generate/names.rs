//! Sets of names, and the tokens that spell them.
//!
//! A set is a sorted list, so the names under a prefix are one range of it: a trie with no nodes to
//! build. Its tokens are listed once for each place where a name can start or go on, and a name
//! that the scope rules out is skipped when the list is written, so the list itself stays shared.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

use super::canvas::{Canvas, Tokens};
use crate::names::head;
use crate::sql::Name;
use crate::sql::dialect::{Class, Dialect, closing_quote, continues_word};
use crate::vocabulary::TokenTrie;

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

    /// Whether `byte` may come straight after a whole lexeme, or closes it.
    pub fn ends_at(self, byte: u8) -> bool {
        match self.closing() {
            Some(closing) => byte == closing,
            None => {
                !continues_word(byte) && !b"'\"`[".contains(&byte) && !(self == Self::Number && byte == b'.')
            }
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

/// The tokens that lead into the names of one set, from one place.
#[derive(Default)]
pub struct Spellings {
    tokens: Tokens,
    /// By the first name that each leads into.
    groups: Box<[Group]>,
}

/// Tokens that lead into the same names.
struct Group {
    names: Range<u32>,
    tokens: Range<u32>,
    style: Style,
}

/// A walk over a set and the vocabulary at once.
struct Meeting<'a> {
    set: &'a NameSet,
    trie: &'a TokenTrie,
    style: Style,
    /// A stack of frontiers: the trie nodes that spell the current prefix, in any case.
    nodes: Vec<u32>,
    tokens: Vec<u32>,
    doubtful: Vec<u32>,
    groups: Vec<Group>,
}

impl Spellings {
    /// For the `names` that share their first `depth` bytes, from each of these trie nodes.
    pub fn new(
        set: &NameSet,
        names: Range<usize>,
        depth: usize,
        trie: &TokenTrie,
        from: &[(Style, u32)],
    ) -> Self {
        let (nodes, tokens, groups) =
            (Vec::with_capacity(128), Vec::with_capacity(256), Vec::with_capacity(64));
        let mut meeting =
            Meeting { set, trie, style: Style::Bare, nodes, tokens, doubtful: Vec::new(), groups };
        for run in from.chunk_by(|a, b| a.0 == b.0) {
            meeting.style = run[0].0;
            meeting.nodes.clear();
            meeting.nodes.extend(run.iter().map(|&(_, node)| node));
            // A token that ends with the opening quote leads into any name.
            meeting.visit(names.clone(), depth, 0, depth == 0 && meeting.style.closing().is_some());
        }
        let Meeting { tokens, doubtful, mut groups, .. } = meeting;
        groups.sort_unstable_by_key(|group| group.names.start);
        Self { tokens: Tokens::listed(tokens, doubtful), groups: groups.into() }
    }

    pub fn bytes(&self) -> usize {
        self.tokens.bytes() + size_of_val(&*self.groups)
    }

    #[inline]
    pub fn paint(&self, set: &NameSet, except: &[u32], canvas: &mut Canvas) {
        let mut skipped = SmallVec::<[Range<u32>; 8]>::new();
        let mut groups = &self.groups[..];
        for &at in except {
            groups = &groups[groups.partition_point(|group| group.names.start < at)..];
            let lost = |group: &&Group| {
                set.usable(group.names.start as usize..group.names.end as usize, group.style, except)
                    .next()
                    .is_none()
            };
            let starting = groups.iter().take_while(|group| group.names.start == at);
            skipped.extend(starting.filter(lost).map(|group| group.tokens.clone()));
        }
        skipped.sort_unstable_by_key(|range| range.start);
        canvas.paint_except(&self.tokens, &skipped);
    }
}

impl Meeting<'_> {
    /// The frontier is `nodes[frontier..]`. `entered` says that its tokens hold part of the name.
    fn visit(&mut self, mut names: Range<usize>, depth: usize, frontier: usize, entered: bool) {
        let (set, trie, style, end) = (self.set, self.trie, self.style, self.nodes.len());
        let Some(first) = set.usable(names.clone(), style, &[]).next() else { return };
        names.start = first;
        if entered {
            let start = self.tokens.len() as u32;
            self.nodes[frontier..].iter().for_each(|&node| self.tokens.extend_from_slice(trie.tokens(node)));
            let (range, tokens) = (names.start as u32..names.end as u32, start..self.tokens.len() as u32);
            match self.groups.last_mut() {
                Some(last) if last.names == range && last.style == style => last.tokens.end = tokens.end,
                _ if tokens.is_empty() => {}
                _ => self.groups.push(Group { names: range, tokens, style }),
            }
        }
        if set.keys[first].len() == depth {
            names.start += 1;
            for &node in self.nodes[frontier..].iter().filter(|_| entered) {
                self.doubtful.extend(
                    trie.children(node).filter(|&(byte, _)| style.ends_at(byte)).map(|(_, child)| child),
                );
            }
        }
        while !names.is_empty() {
            let byte = set.keys[names.start].as_bytes()[depth];
            let alike = |key: &Name| key.as_bytes()[depth] == byte;
            let count = if names.len() == 1 { 1 } else { set.keys[names.clone()].partition_point(alike) };
            let upper = (set.folds(style) && byte.is_ascii_lowercase()).then(|| byte.to_ascii_uppercase());
            for at in frontier..end {
                let node = self.nodes[at];
                self.nodes.extend(trie.child(node, byte));
                self.nodes.extend(upper.and_then(|upper| trie.child(node, upper)));
            }
            if style.closing() == Some(byte) {
                self.doubtful.extend_from_slice(&self.nodes[end..]);
            } else if self.nodes.len() > end {
                self.visit(names.start..names.start + count, depth + 1, end, true);
            }
            self.nodes.truncate(end);
            names.start += count;
        }
    }
}
