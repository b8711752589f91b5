//! Walks the machine over a token trie, and takes the scans' word for the insides of strings.

use std::sync::Arc;

use smallvec::SmallVec;

use super::bytes::Bytes;
use super::scan::{Origin, Scan};
use super::tokens::{MANY_TOKENS, Tokens, indent};
use crate::json::machine::{Levels, Lexeme, MAX_SPACES, Program, Quoted, Run, State, Strings};
use crate::json::strings::Spelling;
use crate::mask::{Mask, Row};
use crate::names::NameTrie;
use crate::vocabulary::Vocabulary;

struct Walk<'a> {
    tokens: &'a Tokens,
    vocabulary: &'a Vocabulary,
    program: &'a Program,
    start: &'a State,
    base: Option<Arc<Row>>,
    extra: Vec<u32>,
}

impl Tokens {
    pub fn mask(&self, vocabulary: &Vocabulary, program: &Program, start: &State) -> Mask {
        let mut walk =
            Walk { tokens: self, vocabulary, program, start, base: None, extra: Vec::with_capacity(1024) };
        let (State { levels, lexeme }, whole) = (start, program.can_end(start));
        let root = |trimmed| Some(Origin::root(trimmed));
        match *lexeme {
            Lexeme::Gap(..) if whole => {}
            Lexeme::Gap(_, spaces) => {
                let room = usize::from(MAX_SPACES - spaces);
                walk.base = Some(self.blank_row(vocabulary, room).clone());
                walk.below(&self.trimmed, NameTrie::ROOT, root(true), levels, lexeme);
                if self.longest_indent > room {
                    walk.extra.retain(|&token| indent(vocabulary.token(token)) <= room);
                }
            }
            _ => walk.below(vocabulary.trie(), NameTrie::ROOT, root(false), levels, lexeme),
        }
        if whole {
            walk.extra.extend(vocabulary.eos());
        }
        Mask::new(walk.base, walk.extra)
    }
}

impl Walk<'_> {
    /// Adds the tokens below `node` that the machine takes. Only a trie with an `origin` has scans.
    fn below(
        &mut self,
        trie: &NameTrie,
        node: u32,
        origin: Option<Origin>,
        levels: &Levels,
        lexeme: &Lexeme,
    ) {
        let (mut first, mut words) = (Bytes::ALL, None);
        if let Lexeme::String(quoted) = lexeme
            && trie.below(node).len() >= MANY_TOKENS
        {
            let strings = Strings::new(self.program, levels, quoted.key);
            if quoted.runs.iter().all(Run::is_words) {
                first = first_bytes(&strings, quoted);
            } else if let Some(origin) = origin.filter(|_| !is_cornered(&strings, quoted)) {
                self.patterns(origin, levels, &strings, quoted);
                let Some(rest) = quoted.with(quoted.runs.iter().copied().filter(Run::is_words)) else {
                    return;
                };
                first = first_bytes(&strings, &rest);
                words = Some(Lexeme::String(rest));
            }
        }
        let lexeme = words.as_ref().unwrap_or(lexeme);
        for (byte, child) in trie.children(node).filter(|&(byte, _)| first.contains(byte)) {
            if let Some((changed, next)) = self.program.step(levels, lexeme, byte) {
                self.extra.extend_from_slice(trie.ends(child));
                if trie.children(child).len() > 0 {
                    let origin =
                        origin.map(|origin| Origin { node: child, depth: origin.depth + 1, ..origin });
                    self.below(trie, child, origin, changed.as_ref().unwrap_or(levels), &next);
                }
            }
        }
    }

    /// Adds the tokens that some run through a pattern takes. Runs that share a scan close together.
    fn patterns(&mut self, origin: Origin, levels: &Levels, strings: &Strings, quoted: &Quoted) {
        let mut groups: Vec<(Arc<Scan>, SmallVec<[_; 2]>)> = Vec::new();
        for &run in &quoted.runs {
            let Some((text, cursor)) = strings.pattern(&run) else { continue };
            let scan = self.tokens.scan(self.vocabulary, origin, text, cursor, quoted.spelling);
            match groups.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &scan)) {
                Some((_, runs)) => runs.push(run),
                None => groups.push((scan, smallvec::smallvec![run])),
            }
        }
        for (scan, runs) in groups {
            self.extra.extend_from_slice(&scan.inside);
            match (&mut self.base, &scan.row) {
                (Some(base), Some(row)) => Arc::make_mut(base).union(row),
                (base, row) => *base = base.take().or_else(|| row.clone()),
            }
            let Some((changed, next)) = strings.end(&runs, None).filter(|_| !scan.closers.is_empty()) else {
                continue;
            };
            let from = self.extra.len();
            self.extra.extend_from_slice(scan.exits.ends(NameTrie::ROOT));
            self.below(&scan.exits, NameTrie::ROOT, None, changed.as_ref().unwrap_or(levels), &next);
            if quoted.text().is_some() {
                // The walk took the string to be like no other. Ask again where it may not be.
                let mut rivals: Vec<_> = runs.iter().flat_map(|run| strings.rivals(quoted, run)).collect();
                rivals.sort_unstable();
                let (program, start, vocabulary) = (self.program, self.start, self.vocabulary);
                let refused = |token: &mut u32| {
                    let closer = &scan.closers[token];
                    (closer.has_comma || rivals.binary_search(&&*closer.body).is_ok())
                        && program.feed(start, vocabulary.token(*token)).is_none()
                };
                self.extra.extract_if(from.., refused).for_each(drop);
            }
        }
    }
}

/// The bytes that may come next in a string that only words can fill.
fn first_bytes(strings: &Strings, quoted: &Quoted) -> Bytes {
    if quoted.spelling != Spelling::Between {
        return Bytes::ALL;
    }
    let endings = quoted.runs.iter().flat_map(|run| strings.endings(run));
    endings.map(|ending| ending.bytes().next().unwrap_or(b'"')).chain([b'\\']).collect()
}

/// Whether a token could lead to where only rivals are left, which a scan knows nothing of.
fn is_cornered(strings: &Strings, quoted: &Quoted) -> bool {
    quoted.runs.iter().any(|run| {
        let Some((text, cursor)) = strings.pattern(run).filter(|(text, _)| !text.endless) else {
            return false;
        };
        let rivals = strings.rivals(quoted, run);
        rivals.iter().any(|rival| {
            let taken = |more: &str| rivals.iter().any(|other| other.strip_prefix(rival) == Some(more));
            text.walk(cursor, rival).is_some_and(|end| text.unused(end, Spelling::Between, taken).is_none())
        })
    })
}
