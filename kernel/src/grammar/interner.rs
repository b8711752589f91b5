//! Gives equal slices one small id, so that comparing and hashing structures costs one word.

use std::hash::Hash;
use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// The id of the empty slice.
pub const EMPTY: u32 = 0;

/// What an entry costs beyond its items: two pointers, the counts, and the allocator's and the map's slack.
const OVERHEAD: usize = 80;

pub struct Interner<T> {
    slices: Vec<Arc<[T]>>,
    ids: FxHashMap<Arc<[T]>, u32>,
    bytes: usize,
}

impl<T: Copy + Hash + Eq> Default for Interner<T> {
    fn default() -> Self {
        let mut interner = Self { slices: Vec::new(), ids: FxHashMap::default(), bytes: 0 };
        interner.intern(&[]);
        interner
    }
}

impl<T: Copy + Hash + Eq> Interner<T> {
    /// Ids count up from [`EMPTY`].
    #[inline]
    pub fn intern(&mut self, items: &[T]) -> u32 {
        if let Some(&id) = self.ids.get(items) {
            return id;
        }
        let (id, slice) = (self.slices.len() as u32, Arc::<[T]>::from(items));
        self.bytes += OVERHEAD + size_of_val(items);
        self.slices.push(slice.clone());
        self.ids.insert(slice, id);
        id
    }

    /// Interns `items` as a set, whatever their order and repeats.
    pub fn intern_set(&mut self, items: &mut Vec<T>) -> u32
    where
        T: Ord,
    {
        items.sort_unstable();
        items.dedup();
        self.intern(items)
    }

    /// A slice that stays readable while more are interned.
    pub fn share(&self, id: u32) -> Arc<[T]> {
        self.slices[id as usize].clone()
    }

    pub fn count(&self) -> usize {
        self.slices.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl<T> Index<u32> for Interner<T> {
    type Output = [T];

    #[inline]
    fn index(&self, id: u32) -> &[T] {
        &self.slices[id as usize]
    }
}
