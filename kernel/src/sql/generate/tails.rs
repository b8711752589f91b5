//! A vocabulary's tokens by the lexeme that they end in, in lower case.
//!
//! `name`, ` Name`, `.name` and `(NAME` are far apart in the token trie and one node here. So listing a
//! set's tokens takes one walk, not one for each case and each *lead*, the bytes before the lexeme.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::names::Style;
use crate::names::NameTrie;
use crate::sql::dialect::continues_word;
use crate::vocabulary::{TokenTrie, Vocabulary};

#[derive(Serialize, Deserialize)]
pub struct Tails {
    pub trie: NameTrie,
    /// By rank: the lead and the token.
    entries: Box<[(u32, u32)]>,
    /// The leads, as nodes of the token trie, and their numbers.
    leads: FxHashMap<u32, u32>,
}

impl Tails {
    /// Of lexemes that follow this quote. With none: of bare words, and of whole tokens.
    pub fn of(vocabulary: &Vocabulary, quote: Option<u8>, stored: Option<Self>) -> Arc<Self> {
        vocabulary.shared(&format!("{quote:?}"), || stored.unwrap_or_else(|| Self::new(vocabulary, quote)))
    }

    fn new(vocabulary: &Vocabulary, quote: Option<u8>) -> Self {
        let (mut leads, mut text, mut found) = (FxHashMap::default(), Vec::new(), Vec::new());
        for token in 0..vocabulary.len() as u32 {
            let (bytes, start) = (vocabulary.token(token), text.len());
            text.extend(bytes.iter().map(u8::to_ascii_lowercase));
            let starts_lexeme = |&at: &usize| match quote {
                Some(quote) => bytes[..at].last() == Some(&quote),
                None => at == 0 || !continues_word(bytes[at - 1]) && continues_word(bytes[at]),
            };
            for at in (0..bytes.len()).filter(starts_lexeme) {
                let node = vocabulary.trie().walk(TokenTrie::ROOT, &bytes[..at]).expect("it starts a token");
                let next = leads.len() as u32;
                found.push((start + at..text.len(), (*leads.entry(node).or_insert(next), token)));
            }
        }
        let trie = NameTrie::new(found.iter().zip(0..).map(|((tail, _), id)| (&text[tail.clone()], id)));
        let entries = trie.below(NameTrie::ROOT).iter().map(|&id| found[id as usize].1).collect();
        Self { trie, entries, leads }
    }
}

/// The places in the token trie where a lexeme of one style may start.
pub struct Leads {
    pub style: Style,
    pub tails: Arc<Tails>,
    /// The tokens that end with the opening quote, and so lead into any name.
    pub opening: Box<[u32]>,
    chosen: Box<[u64]>,
}

impl Leads {
    pub fn new(vocabulary: &Vocabulary, style: Style, nodes: &[u32]) -> Self {
        let quote = match style {
            Style::Quoted(quote) if nodes != [TokenTrie::ROOT] => Some(quote),
            _ => None,
        };
        let tails = Tails::of(vocabulary, quote, None);
        let mut chosen = vec![0; tails.leads.len().div_ceil(64)];
        for &lead in nodes.iter().filter_map(|node| tails.leads.get(node)) {
            chosen[lead as usize / 64] |= 1 << (lead % 64);
        }
        let opening =
            nodes.iter().filter(|_| quote.is_some()).flat_map(|&node| vocabulary.trie().tokens(node));
        Self { style, tails, opening: opening.copied().collect(), chosen: chosen.into() }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.opening) + size_of_val(&*self.chosen)
    }

    /// Adds the tokens of these ranks that have one of the leads.
    #[inline]
    pub fn list(&self, ranks: std::ops::Range<usize>, tokens: &mut Vec<u32>) {
        // Half are wanted, in no order, so a branch would cost more than the write.
        for &(lead, token) in &self.tails.entries[ranks] {
            let kept = tokens.len() + (self.chosen[lead as usize / 64] >> (lead % 64) & 1) as usize;
            tokens.push(token);
            tokens.truncate(kept);
        }
    }
}
