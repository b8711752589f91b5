//! A vocabulary's tokens by the word that they end in, in lower case.
//!
//! `name`, ` Name`, `.name` and `(NAME` are far apart in the token trie and one node here. So listing a
//! set's tokens takes one walk, not one for each case and each symbol that may come first.

use rustc_hash::FxHashMap;

use super::names::Style;
use crate::names::NameTrie;
use crate::sql::dialect::continues_word;
use crate::vocabulary::{TokenTrie, Vocabulary};

/// After a word in `Tails::trie`: the token goes on past that word.
pub const PAST: u8 = 0;

pub struct Tails {
    pub trie: NameTrie,
    /// By rank: the lead that comes before the word, and the token; after `PAST`, its node in the token trie.
    entries: Box<[(u32, u32)]>,
    /// The token trie's nodes at which a word starts, numbered.
    leads: FxHashMap<u32, u32>,
}

/// A set of leads.
#[derive(Default)]
pub struct Leads(Box<[u64]>);

impl Tails {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let tokens = vocabulary.trie();
        let (mut leads, mut text, mut found) = (FxHashMap::default(), Vec::new(), Vec::new());
        // With each node: the word so far, and its lead.
        let mut open = vec![(TokenTrie::ROOT, 0..0, 0)];
        while let Some((node, word, lead)) = open.pop() {
            for (byte, child) in tokens.children(node) {
                let (start, mut lead) = (text.len(), lead);
                text.extend_from_within(word.clone());
                if continues_word(byte) {
                    if word.is_empty() {
                        let next = leads.len() as u32;
                        lead = *leads.entry(node).or_insert(next);
                    }
                    text.push(byte.to_ascii_lowercase());
                    found
                        .extend(tokens.tokens(child).iter().map(|&token| (start..text.len(), (lead, token))));
                    open.push((child, start..text.len(), lead));
                } else {
                    text.push(PAST);
                    found.extend(
                        (!word.is_empty() && Style::Bare.ends_at(byte))
                            .then_some((start..text.len(), (lead, child))),
                    );
                    open.push((child, 0..0, 0));
                }
            }
        }
        let trie = NameTrie::new(found.iter().zip(0..).map(|((word, _), id)| (&text[word.clone()], id)));
        let entries = trie.below(NameTrie::ROOT).iter().map(|&id| found[id as usize].1).collect();
        Self { trie, entries, leads }
    }

    pub fn leads(&self, nodes: impl Iterator<Item = u32>) -> Leads {
        let mut bits = Vec::new();
        for &lead in nodes.filter_map(|node| self.leads.get(&node)) {
            bits.resize(bits.len().max(lead as usize / 64 + 1), 0);
            bits[lead as usize / 64] |= 1 << (lead % 64);
        }
        Leads(bits.into())
    }

    /// What ends at `node` and has one of these leads.
    #[inline]
    pub fn at<'a>(&'a self, node: u32, leads: &'a Leads) -> impl Iterator<Item = u32> + 'a {
        let first = self.trie.range(node).start;
        let wanted =
            |lead: u32| leads.0.get(lead as usize / 64).is_some_and(|bits| bits >> (lead % 64) & 1 == 1);
        let entries = self.entries[first..first + self.trie.ends(node).len()].iter();
        entries.filter(move |&&(lead, _)| wanted(lead)).map(|&(_, value)| value)
    }
}
