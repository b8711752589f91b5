//! The tokens that spell a set's names. They are listed once for each place where a name can start or
//! go on. A name that the scope rules out is skipped when the list is painted, so the list stays shared.

use std::ops::Range;

use smallvec::SmallVec;

use super::Env;
use super::canvas::{Canvas, Tokens};
use super::names::{NameSet, Style};
use super::shared::Site;
use super::tails::{Leads, PAST, Tails};
use crate::names::NameTrie;
use crate::sql::Name;
use crate::vocabulary::TokenTrie;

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
    /// Where the walk is in this index, not in the token trie.
    tails: Option<(&'a Tails, &'a Leads)>,
    /// A stack of frontiers: the trie nodes that spell the current prefix, in any case.
    nodes: Vec<u32>,
    tokens: Vec<u32>,
    doubtful: Vec<u32>,
    groups: Vec<Group>,
}

impl Spellings {
    /// For the `names` that share their first `depth` bytes, from each node of the site.
    pub fn new(env: &Env, set: &NameSet, names: Range<usize>, depth: usize, site: &Site) -> Self {
        let (nodes, tokens, groups) =
            (Vec::with_capacity(64), Vec::with_capacity(256), Vec::with_capacity(32));
        let (trie, doubtful) = (env.vocabulary.trie(), Vec::new());
        let mut meeting =
            Meeting { set, trie, style: Style::Bare, tails: None, nodes, tokens, doubtful, groups };
        for run in site.nodes.chunk_by(|a, b| a.0 == b.0) {
            meeting.style = run[0].0;
            meeting.tails = (meeting.style == Style::Bare && set.folds(Style::Bare))
                .then_some((&*env.shared.tails, &site.leads));
            meeting.nodes.clear();
            match meeting.tails {
                Some(_) => meeting.nodes.push(NameTrie::ROOT),
                None => meeting.nodes.extend(run.iter().map(|&(_, node)| node)),
            }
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
        if except.is_empty() {
            return canvas.paint(&self.tokens);
        }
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
            for &node in &self.nodes[frontier..] {
                match self.tails {
                    Some((tails, leads)) => self.tokens.extend(tails.at(node, leads)),
                    None => self.tokens.extend_from_slice(trie.tokens(node)),
                }
            }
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
                let ends = |&(byte, _): &(u8, u32)| style.ends_at(byte);
                match self.tails {
                    None => self.doubtful.extend(trie.children(node).filter(ends).map(|(_, child)| child)),
                    Some((tails, leads)) => {
                        self.doubtful.extend(
                            tails.trie.child(node, PAST).into_iter().flat_map(|past| tails.at(past, leads)),
                        );
                    }
                }
            }
        }
        while !names.is_empty() {
            let byte = set.keys[names.start].as_bytes()[depth];
            let alike = |key: &Name| key.as_bytes()[depth] == byte;
            let count = if names.len() == 1 { 1 } else { set.keys[names.clone()].partition_point(alike) };
            let both_cases = self.tails.is_none() && set.folds(style) && byte.is_ascii_lowercase();
            let upper = both_cases.then(|| byte.to_ascii_uppercase());
            let walked: &NameTrie = self.tails.map_or(trie, |(tails, _)| &tails.trie);
            for at in frontier..end {
                let node = self.nodes[at];
                self.nodes.extend(walked.child(node, byte));
                self.nodes.extend(upper.and_then(|upper| walked.child(node, upper)));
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
