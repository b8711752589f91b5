//! The caches of a catalog, or of the catalogs of one namespace. They serve all its roles.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::names::{NameSet, Sort, sort_names};
use super::shared::{MB, Spelled};
use super::spellings::Spellings;
use crate::cache::Cache;
use crate::sql::Name;

/// A set as a key: by what it holds.
type Content = (Sort, Box<[Name]>);

pub struct Tenant {
    pub spellings: Cache<Spelled, Arc<Spellings>>,
    sets: Cache<Content, Arc<NameSet>>,
    unions: Cache<(u64, Vec<Name>), Arc<NameSet>>,
}

impl Default for Tenant {
    fn default() -> Self {
        Self::new(40 * MB)
    }
}

impl Tenant {
    fn new(limit: usize) -> Self {
        let fifth = limit / 5;
        Self { spellings: Cache::new(2 * fifth), sets: Cache::new(2 * fifth), unions: Cache::new(fifth) }
    }

    /// The same one for as long as a catalog holds it. Keys are contents and ids that are never
    /// used twice, so catalogs cannot take each other's entries for their own.
    pub fn named(name: String, limit: usize) -> Arc<Self> {
        static LIVE: Mutex<BTreeMap<(String, usize), Weak<Tenant>>> = Mutex::new(BTreeMap::new());
        let mut live = LIVE.lock();
        live.retain(|_, tenant| tenant.strong_count() > 0);
        let known = live.entry((name, limit)).or_default();
        let tenant = known.upgrade().unwrap_or_else(|| Arc::new(Self::new(limit)));
        *known = Arc::downgrade(&tenant);
        tenant
    }

    pub fn bytes(&self) -> usize {
        self.spellings.bytes() + self.sets.bytes() + self.unions.bytes()
    }

    /// Equal sets become one, so that roles and statements share their tokens.
    pub fn intern(&self, sort: Sort, mut keys: Vec<Name>) -> Arc<NameSet> {
        sort_names(&mut keys);
        let content = (sort, keys.into_boxed_slice());
        self.sets.get(&content).unwrap_or_else(|| {
            let set = NameSet::new(sort, content.1.to_vec());
            let bytes = 2 * set.bytes();
            self.sets.insert(content, Arc::new(set), bytes)
        })
    }

    /// The columns of a role's tables that have all of `owed`.
    pub fn union(&self, index: u64, owed: Vec<Name>, build: impl FnOnce() -> Arc<NameSet>) -> Arc<NameSet> {
        let bytes = size_of_val(&*owed);
        self.unions.get_or_insert_with((index, owed), || {
            let set = build();
            (set.clone(), bytes + set.bytes())
        })
    }
}
