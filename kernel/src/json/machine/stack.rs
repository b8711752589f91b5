//! A persistent stack that hashes in constant time, and compares and drops without recursion.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

pub struct Stack<T>(Option<Arc<Link<T>>>);

struct Link<T> {
    item: T,
    below: Stack<T>,
    hash: u64,
}

impl<T: Hash> Stack<T> {
    pub fn push(&self, item: T) -> Self {
        let hash = FxBuildHasher.hash_one((&item, self));
        Self(Some(Arc::new(Link { item, below: self.clone(), hash })))
    }

    /// With `item` in place of the top.
    pub fn replace(&self, item: T) -> Self {
        self.below().push(item)
    }
}

impl<T> Stack<T> {
    #[inline]
    pub fn top(&self) -> &T {
        &self.0.as_ref().expect("the stack is not empty").item
    }

    #[inline]
    pub fn below(&self) -> &Self {
        self.0.as_ref().map_or(self, |link| &link.below)
    }

    /// From the top down.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.as_deref(), |link| link.below.0.as_deref()).map(|link| &link.item)
    }
}

impl<T> Default for Stack<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for Stack<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Hash for Stack<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0.as_ref().map_or(0, |link| link.hash));
    }
}

impl<T: Eq> PartialEq for Stack<T> {
    fn eq(&self, other: &Self) -> bool {
        let (mut ours, mut theirs) = (self, other);
        loop {
            match (&ours.0, &theirs.0) {
                (Some(one), Some(other)) if Arc::ptr_eq(one, other) => return true,
                (Some(one), Some(other)) if one.hash == other.hash && one.item == other.item => {
                    (ours, theirs) = (&one.below, &other.below);
                }
                (one, other) => return one.is_none() && other.is_none(),
            }
        }
    }
}

impl<T: Eq> Eq for Stack<T> {}

impl<T> Drop for Link<T> {
    fn drop(&mut self) {
        let mut below = self.below.0.take();
        while let Some(mut link) = below.and_then(Arc::into_inner) {
            below = link.below.0.take();
        }
    }
}
