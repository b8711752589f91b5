//! A mask is painted from shared sets of tokens, straight into the caller's row.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::sync::Arc;

use crate::mask::{Row, set};

/// Setting one bit takes as long as copying this many words.
const WORDS_PER_BIT: i64 = 12;

/// Vocabularies put their short and common tokens first, so a set is dense at the start and thins out.
#[derive(Default, Serialize, Deserialize)]
pub struct Tokens {
    /// The first words of a row.
    pub head: Option<Arc<Row>>,
    pub rest: Box<[u32]>,
    /// The tokens that finish a name and go on. What follows depends on that name, so each is tried on
    /// the live state. Real vocabularies have next to none.
    pub doubtful: Box<[u32]>,
}

impl Tokens {
    /// Cuts the row where painting costs least.
    pub fn new(mut row: Row, doubtful: Vec<u32>) -> Self {
        let (mut gain, mut best, mut cut) = (0, 0, 0);
        for (word, length) in row.0.iter().zip(1..) {
            gain += i64::from(word.count_ones()) * WORDS_PER_BIT - 1;
            if gain > best {
                (best, cut) = (gain, length);
            }
        }
        let head = (cut > 0).then(|| Arc::new(Row(row.0[..cut].into())));
        row.0[..cut].fill(0);
        Self { head, rest: row.tokens().collect(), doubtful: doubtful.into() }
    }

    pub fn bytes(&self) -> usize {
        let head = self.head.as_ref().map_or(0, |head| head.bytes());
        size_of::<Self>() + head + size_of_val(&*self.rest) + size_of_val(&*self.doubtful)
    }
}

pub struct Canvas<'a> {
    row: &'a mut [u32],
    /// The row still holds whatever the caller left in it.
    stale: bool,
    pub doubtful: SmallVec<[u32; 8]>,
}

impl<'a> Canvas<'a> {
    pub fn new(row: &'a mut [u32]) -> Self {
        Self { row, stale: true, doubtful: SmallVec::new() }
    }

    #[inline]
    pub fn row(&mut self) -> &mut [u32] {
        if std::mem::take(&mut self.stale) {
            self.row.fill(0);
        }
        self.row
    }

    #[inline]
    pub fn list(&mut self, tokens: &[u32]) {
        if !tokens.is_empty() {
            let row = self.row();
            tokens.iter().for_each(|&token| set(row, token));
        }
    }

    #[inline]
    pub fn paint(&mut self, tokens: &Tokens) {
        match &tokens.head {
            Some(dense) if std::mem::take(&mut self.stale) => {
                let (head, tail) = self.row.split_at_mut(dense.0.len());
                tail.fill(0);
                head.copy_from_slice(&dense.0);
            }
            Some(dense) => self.row.iter_mut().zip(&dense.0).for_each(|(word, more)| *word |= more),
            None => {}
        }
        self.list(&tokens.rest);
        tokens.doubtful.iter().for_each(|&token| self.doubtful.push(token));
    }
}
