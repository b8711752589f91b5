//! Sets of tokens. A mask is one shared dense row plus a few ids of its own, so that thousands of
//! masks cost little more than their differences, and writing one out is little more than a copy.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

pub type Digest = [u8; 32];

/// BLAKE2b-256.
pub fn digest(bytes: &[u8]) -> Digest {
    let hash = blake2b_simd::Params::new().hash_length(size_of::<Digest>()).hash(bytes);
    hash.as_bytes().try_into().expect("the length was set above")
}

/// Token `i` is bit `i % 32` of word `i / 32`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Row(pub Box<[u32]>);

impl Row {
    pub fn new(words: usize) -> Self {
        Self(vec![0; words].into())
    }

    #[inline]
    pub fn set(&mut self, token: u32) {
        set(&mut self.0, token);
    }

    #[inline]
    pub fn unset(&mut self, token: u32) {
        self.0[token as usize / 32] &= !(1 << (token % 32));
    }

    #[inline]
    pub fn contains(&self, token: u32) -> bool {
        self.0.get(token as usize / 32).is_some_and(|word| word >> (token % 32) & 1 == 1)
    }

    pub fn union(&mut self, other: &Row) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Ascending.
    pub fn tokens(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().zip((0..).step_by(32)).flat_map(|(&word, first)| {
            let rest = |word: u32| (word != 0).then_some(word);
            std::iter::successors(rest(word), move |word| rest(word & (word - 1)))
                .map(move |word| first + word.trailing_zeros())
        })
    }

    /// BLAKE2b-256 of the words, little-endian.
    pub fn digest(&self) -> Digest {
        digest(&self.0.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    /// For a cache's accounts.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.0)
    }
}

#[inline]
pub(crate) fn set(row: &mut [u32], token: u32) {
    row[token as usize / 32] |= 1 << (token % 32);
}

#[derive(Debug)]
pub struct Mask {
    base: Option<Arc<Row>>,
    /// In any order, with repeats: sorting would cost a cold step more than it saves.
    extra: Box<[u32]>,
    count: OnceLock<usize>,
}

impl Mask {
    pub fn new(base: Option<Arc<Row>>, extra: Vec<u32>) -> Self {
        Self { base, extra: extra.into(), count: OnceLock::new() }
    }

    /// Overwrites all of `row`, which is at least as wide as the vocabulary.
    #[inline]
    pub fn fill(&self, row: &mut [u32]) {
        let base = self.base.as_ref().map_or(&[][..], |base| &base.0);
        let (head, tail) = row.split_at_mut(base.len());
        head.copy_from_slice(base);
        tail.fill(0);
        for &token in &self.extra {
            set(row, token);
        }
    }

    pub fn contains(&self, token: u32) -> bool {
        self.base.as_ref().is_some_and(|base| base.contains(token)) || self.extra.contains(&token)
    }

    pub fn count(&self) -> usize {
        *self.count.get_or_init(|| self.row().count())
    }

    /// Ascending.
    pub fn tokens(&self) -> Vec<u32> {
        self.row().tokens().collect()
    }

    /// For a cache's accounts. The base counts when no one else holds it.
    pub fn bytes(&self) -> usize {
        let own = self.base.as_ref().filter(|base| Arc::strong_count(base) == 1);
        size_of::<Self>() + size_of_val(&*self.extra) + own.map_or(0, |base| base.bytes())
    }

    fn row(&self) -> Row {
        let base = self.base.as_ref().map_or(0, |base| base.0.len());
        let extra = self.extra.iter().max().map_or(0, |&last| last as usize / 32 + 1);
        let mut row = Row::new(base.max(extra));
        self.fill(&mut row.0);
        row
    }
}
