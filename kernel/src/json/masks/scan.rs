//! Sorts the tokens at one place in a pattern: those that stay in the string, and those that close it.
//!
//! Neither depends on the schema around the string, so a scan is kept with the vocabulary, under the
//! automaton's digest. Plain strings, lengths and formats are then scanned once per process.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bytes::Bytes;
use super::tokens::{MANY_TOKENS, Subtree, Tokens, indent};
use crate::json::machine::is_space;
use crate::json::strings::{Cursor, Read, Spelling, Text};
use crate::mask::{Digest, Row};
use crate::names::NameTrie;
use crate::vocabulary::Vocabulary;

/// With fewer tokens than this, a list is as quick to write out as a row.
const DENSE: usize = 512;

/// A node of the vocabulary's trie or of the trimmed one, and how many bytes lead to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub trimmed: bool,
    pub node: u32,
    pub depth: usize,
}

impl Origin {
    pub fn root(trimmed: bool) -> Self {
        Self { trimmed, node: NameTrie::ROOT, depth: 0 }
    }
}

pub type ScanKey = (Origin, Digest, (u32, u32, u32), Spelling);

pub struct Scan {
    /// The tokens that stay inside are these two together.
    pub row: Option<Arc<Row>>,
    pub inside: Vec<u32>,
    /// The tokens that close the string, by what they have after the quote.
    pub exits: NameTrie,
    pub closers: FxHashMap<u32, Closer>,
}

#[derive(Clone)]
pub struct Closer {
    /// The characters before the quote.
    pub body: Box<str>,
    /// Where in the token the rest begins, after the quote.
    rest: usize,
    /// Whether it goes on to another member, where it may matter which string this one was.
    pub has_comma: bool,
}

struct Scanner<'a> {
    vocabulary: &'a Vocabulary,
    trie: &'a NameTrie,
    subtrees: Option<&'a FxHashMap<u32, Subtree>>,
    text: &'a Text,
    /// For each state, the bytes that leave it where it is.
    loops: FxHashMap<u32, Bytes>,
    body: String,
    inside: Vec<&'a [u32]>,
    closers: FxHashMap<u32, Closer>,
}

impl Tokens {
    pub fn scan(
        &self,
        vocabulary: &Vocabulary,
        origin: Origin,
        text: &Text,
        cursor: Cursor,
        spelling: Spelling,
    ) -> Arc<Scan> {
        let key = (origin, text.dfa.digest, text.outlook(cursor, self.extremes.bytes as u32), spelling);
        self.scans.get_or_insert_with(key, || {
            if text.dfa.is_any()
                && *text != **Text::any()
                && origin == Origin::root(false)
                && spelling == Spelling::Between
            {
                let (_, need, room) = key.2;
                return self.scan_lengths(vocabulary, need as usize, room as usize);
            }
            let mut scanner = Scanner {
                vocabulary,
                trie: if origin.trimmed { &self.trimmed } else { vocabulary.trie() },
                subtrees: (!origin.trimmed).then_some(&self.subtrees),
                text,
                loops: FxHashMap::default(),
                body: String::new(),
                inside: Vec::new(),

                closers: FxHashMap::default(),
            };
            scanner.visit(origin.node, origin.depth, cursor, spelling);
            let Scanner { inside: groups, closers, .. } = scanner;
            let (mut row, mut inside) = (None, Vec::new());
            // A trimmed token may yet be dropped for its whitespace, so those stay a list.
            if origin.trimmed || groups.iter().map(|group| group.len()).sum::<usize>() < DENSE {
                inside = groups.concat();
            } else {
                let row = row.insert(Row::new(vocabulary.words()));
                groups.iter().for_each(|group| group.iter().for_each(|&token| row.set(token)));
            }
            Scan::sized(vocabulary, row, inside, closers)
        })
    }

    /// A string with nothing but lengths takes those tokens of a plain string that are short enough.
    fn scan_lengths(&self, vocabulary: &Vocabulary, need: usize, room: usize) -> (Arc<Scan>, usize) {
        let plain =
            self.scan(vocabulary, Origin::root(false), Text::any(), Cursor::default(), Spelling::Between);
        let mut row = Row::new(vocabulary.words());
        for ((word, plain), counts) in
            row.0.iter_mut().zip(plain.row.iter().flat_map(|row| &row.0)).zip(self.characters.chunks(32))
        {
            *word = plain
                & counts
                    .iter()
                    .rev()
                    .fold(0, |short, &count| short << 1 | u32::from(usize::from(count) <= room));
        }
        let short = |&token: &u32| usize::from(self.characters[token as usize]) <= room;
        let mut closers = plain.closers.clone();
        closers.retain(|_, closer| (need..=room).contains(&closer.body.chars().count()));
        Scan::sized(vocabulary, Some(row), plain.inside.iter().copied().filter(short).collect(), closers)
    }
}

impl Scan {
    /// With its bytes, for the cache.
    fn sized(
        vocabulary: &Vocabulary,
        row: Option<Row>,
        inside: Vec<u32>,
        closers: FxHashMap<u32, Closer>,
    ) -> (Arc<Self>, usize) {
        let exits =
            NameTrie::new(closers.iter().map(|(&id, closer)| (&vocabulary.token(id)[closer.rest..], id)));
        let bytes =
            row.as_ref().map_or(0, Row::bytes) + 4 * inside.len() + 80 * closers.len() + 24 * exits.nodes();
        (Arc::new(Self { row: row.map(Arc::new), inside, exits, closers }), size_of::<Self>() + bytes)
    }
}

impl Scanner<'_> {
    /// Sorts the tokens below `node`, but not those at it.
    fn visit(&mut self, node: u32, depth: usize, cursor: Cursor, spelling: Spelling) {
        let trie = self.trie;
        if spelling == Spelling::Between
            && trie.below(node).len() >= MANY_TOKENS
            && self.takes_all(node, cursor)
        {
            return self.inside.push(&trie.below(node)[trie.ends(node).len()..]);
        }
        for (byte, child) in trie.children(node) {
            let length = self.body.len();
            let next = match spelling.read(byte) {
                Some(Read::Char(char)) => self.text.next(cursor, char).map(|next| {
                    self.body.push(char);
                    (next, Spelling::Between)
                }),
                Some(Read::Part(part)) => self.text.can_read(cursor, part).then_some((cursor, part)),
                Some(Read::Quote) if self.text.accepts(cursor) => {
                    self.close(child, depth + 1);
                    None
                }
                _ => None,
            };
            if let Some((cursor, spelling)) = next {
                if let tokens @ [_, ..] = trie.ends(child) {
                    self.inside.push(tokens);
                }
                self.visit(child, depth + 1, cursor, spelling);
                self.body.truncate(length);
            }
        }
    }

    /// Whether every token below `node` only goes round a loop of the automaton, and has room to.
    fn takes_all(&mut self, node: u32, cursor: Cursor) -> bool {
        let Some(subtree) = self.subtrees.and_then(|subtrees| subtrees.get(&node)) else { return false };
        let (dfa, state) = (&self.text.dfa, cursor.state);
        let stays = |&byte: &u8| match Spelling::Between.read(byte) {
            Some(Read::Char(char)) => dfa.next(state, char) == Some(state),
            Some(Read::Part(lead @ Spelling::Utf8 { .. })) => {
                lead.candidates().all(|chars| dfa.loops_on(state, chars))
            }
            _ => (0x80..0xc0).contains(&byte),
        };
        let loops = self.loops.entry(state).or_insert_with(|| (0..=u8::MAX).filter(stays).collect());
        subtree.bytes.is_subset(loops) && self.text.fits(cursor, subtree.depth)
    }

    fn close(&mut self, quote: u32, depth: usize) {
        for &id in self.trie.below(quote) {
            let token = self.vocabulary.token(id);
            let rest = depth + if self.subtrees.is_none() { indent(token) } else { 0 };
            let after = &token[rest..];
            if after.iter().find(|&&byte| !is_space(byte)).is_none_or(|byte| b",:]}".contains(byte)) {
                self.closers.insert(
                    id,
                    Closer { body: self.body[..].into(), rest, has_comma: after.contains(&b',') },
                );
            }
        }
    }
}
