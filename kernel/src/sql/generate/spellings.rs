//! The tokens that spell a set's names. They are listed once for each place where a name can start or
//! go on. A name that the scope rules out is skipped when the list is painted, so the list stays shared.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::canvas::{Canvas, Tokens};
use super::names::{NameSet, Style};
use super::shared::Site;
use super::tails::Leads;
use crate::mask::Row;
use crate::names::NameTrie;
use crate::vocabulary::Vocabulary;

const MANY: usize = 1_200;

/// The tokens that lead into the names of one set, from one place.
pub struct Spellings {
    /// With no head, and in the order of the groups.
    tokens: Tokens,
    /// The same, if they are many.
    packed: Option<Box<Tokens>>,
    /// By `first`.
    groups: Box<[Group]>,
}

/// Tokens that lead into the same names: those that share `length` bytes with the `first`.
#[derive(Clone)]
struct Group {
    first: u32,
    length: u32,
    tokens: Range<u32>,
    style: Style,
}

struct Listing<'a> {
    set: &'a NameSet,
    vocabulary: &'a Vocabulary,
    /// The bytes of each name that are written already.
    depth: usize,
    tokens: Vec<u32>,
    doubtful: Vec<u32>,
    groups: SmallVec<[Group; 128]>,
}

impl Spellings {
    /// For the `names` that share their first `depth` bytes, from each node of the site.
    pub fn new(
        vocabulary: &Vocabulary,
        set: &NameSet,
        names: Range<usize>,
        depth: usize,
        site: &Site,
    ) -> Self {
        let (tokens, groups) = (Vec::with_capacity(250), SmallVec::new());
        let mut listing = Listing { set, vocabulary, depth, tokens, doubtful: Vec::new(), groups };
        site.leads.iter().for_each(|leads| listing.scan(names.clone(), leads));
        let Listing { tokens, doubtful, groups, .. } = &mut listing;
        if site.leads.len() > 1 {
            groups.sort_unstable_by_key(|group| group.first);
        }
        let packed = (tokens.len() >= MANY).then(|| {
            let mut row = Row::new(vocabulary.words());
            tokens.iter().for_each(|&token| row.set(token));
            Box::new(Tokens::new(row, doubtful.clone()))
        });
        let tokens = Tokens { head: None, rest: tokens[..].into(), doubtful: doubtful[..].into() };
        Self { tokens, packed, groups: groups[..].into() }
    }

    pub fn bytes(&self) -> usize {
        self.tokens.bytes()
            + self.packed.as_ref().map_or(0, |packed| packed.bytes())
            + size_of_val(&*self.groups)
    }

    #[inline]
    pub fn paint(&self, set: &NameSet, except: &[u32], canvas: &mut Canvas) {
        if except.is_empty() {
            return canvas.paint(self.packed.as_deref().unwrap_or(&self.tokens));
        }
        let mut skipped = SmallVec::<[Range<u32>; 16]>::new();
        let mut groups = &self.groups[..];
        for &at in except {
            groups = &groups[groups.partition_point(|group| group.first < at)..];
            let lost = |group: &&Group| {
                let alike = set.shared[at as usize + 1..].iter().take_while(|&&bytes| bytes >= group.length);
                set.usable((at as usize + 1..).zip(alike).map(|(at, _)| at), group.style, except)
                    .next()
                    .is_none()
            };
            let starting = groups.iter().take_while(|group| group.first == at);
            skipped.extend(starting.filter(lost).map(|group| group.tokens.clone()));
        }
        skipped.sort_unstable_by_key(|range| range.start);
        let mut from = 0;
        for range in skipped {
            canvas.list(&self.tokens.rest[from..range.start as usize]);
            from = range.end as usize;
        }
        canvas.list(&self.tokens.rest[from..]);
        canvas.doubtful.extend_from_slice(&self.tokens.doubtful);
    }
}

impl Listing<'_> {
    /// Takes the names in order. Each walks the tails only from where it parts from the one before.
    fn scan(&mut self, mut names: Range<usize>, leads: &Leads) {
        let (set, trie, style, depth) = (self.set, &leads.tails.trie, leads.style, self.depth);
        let (mut path, mut shared): (SmallVec<[u32; 32]>, _) = (smallvec![NameTrie::ROOT], 0);
        let mut opening = &*leads.opening;
        while let Some(at) = names.next() {
            shared = shared.min((set.shared[at] as usize).saturating_sub(depth));
            if !set.fits(at, style) {
                continue;
            }
            self.tokens.extend_from_slice(std::mem::take(&mut opening));
            self.group(at, 0, style);
            let rest = &set.keys[at].as_bytes()[depth..];
            path.truncate(shared + 1);
            let mut node = path[path.len() - 1];
            for &byte in &rest[path.len() - 1..] {
                let Some(child) = trie.child(node, byte.to_ascii_lowercase()) else { break };
                if style.closing() == Some(byte) {
                    leads.list(trie.range(child), &mut self.doubtful);
                    break;
                }
                node = child;
                self.list(leads, node, &rest[..path.len()]);
                self.group(at, depth + path.len(), style);
                path.push(node);
            }
            if path.len() <= rest.len() {
                // No token reaches further, so the names that go on alike add none.
                let reach = (depth + path.len()) as u32;
                names.start += set.shared[names.clone()].iter().take_while(|&&bytes| bytes >= reach).count();
            } else if !rest.is_empty() || depth == 0 {
                for (_, past) in trie.children(node).filter(|&(byte, _)| style.ends_at(byte)) {
                    leads.list(trie.range(past), &mut self.doubtful);
                }
            }
            shared = usize::MAX;
        }
    }

    /// The tokens that end with `text`, which has led to `node`.
    #[inline]
    fn list(&mut self, leads: &Leads, node: u32, text: &[u8]) {
        let start = self.tokens.len();
        leads.list(leads.tails.trie.ending(node), &mut self.tokens);
        if !self.set.folds(leads.style) {
            let vocabulary = self.vocabulary;
            self.tokens.extract_if(start.., |token| !vocabulary.token(*token).ends_with(text)).for_each(drop);
        }
    }

    /// Files the tokens listed since the last group, which spell `length` bytes of name `at`.
    #[inline]
    fn group(&mut self, at: usize, length: usize, style: Style) {
        let tokens = self.groups.last().map_or(0, |last| last.tokens.end)..self.tokens.len() as u32;
        // Past the next name's share, every length means this name alone.
        let alone = self.set.shared.get(at + 1).map_or(0, |&bytes| bytes + 1);
        let (first, length) = (at as u32, alone.min(length as u32));
        match self.groups.last_mut() {
            Some(last) if (last.first, last.length, last.style) == (first, length, style) => {
                last.tokens.end = tokens.end;
            }
            _ if tokens.is_empty() => {}
            _ => self.groups.push(Group { first, length, tokens, style }),
        }
    }
}
