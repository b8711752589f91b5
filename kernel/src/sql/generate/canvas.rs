//! A mask is painted from shared lists of tokens, straight into the caller's row.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::mask::{Row, set};

/// From this many tokens on, copying a dense row is quicker than clearing one and setting them.
pub const COPIED: usize = 200;
/// From this many on, merging one is quicker than setting them too.
pub const MERGED: usize = 600;

#[derive(Default)]
pub struct Tokens {
    pub list: Box<[u32]>,
    /// The same tokens. From `MERGED` on, the list may be left empty.
    pub row: Option<Arc<Row>>,
    /// Trie nodes whose tokens finish a name and go on. What follows depends on that name, so each
    /// is tried on the live state. Real vocabularies have next to none.
    pub doubtful: Box<[u32]>,
}

impl Tokens {
    pub fn listed(list: Vec<u32>, doubtful: Vec<u32>) -> Self {
        let row = (list.len() >= 2 * MERGED).then(|| {
            let mut row = Row::new(list.iter().max().map_or(0, |&last| last as usize / 32 + 1));
            list.iter().for_each(|&token| row.set(token));
            Arc::new(row)
        });
        Self { list: list.into(), row, doubtful: doubtful.into() }
    }

    pub fn bytes(&self) -> usize {
        let row = self.row.as_ref().map_or(0, |row| row.bytes());
        size_of::<Self>() + size_of_val(&*self.list) + size_of_val(&*self.doubtful) + row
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
        match &tokens.row {
            Some(dense) if std::mem::take(&mut self.stale) => {
                let (head, tail) = self.row.split_at_mut(dense.0.len());
                head.copy_from_slice(&dense.0);
                tail.fill(0);
            }
            Some(dense) if !(1..MERGED).contains(&tokens.list.len()) => {
                self.row.iter_mut().zip(&dense.0).for_each(|(word, more)| *word |= more);
            }
            _ => self.list(&tokens.list),
        }
        tokens.doubtful.iter().for_each(|&node| self.doubtful.push(node));
    }

    /// `skipped` are ascending ranges of the list.
    #[inline]
    pub fn paint_except(&mut self, tokens: &Tokens, skipped: &[Range<u32>]) {
        if skipped.is_empty() {
            return self.paint(tokens);
        }
        let mut from = 0;
        for range in skipped {
            self.list(&tokens.list[from..range.start as usize]);
            from = range.end as usize;
        }
        self.list(&tokens.list[from..]);
        self.doubtful.extend_from_slice(&tokens.doubtful);
    }
}
