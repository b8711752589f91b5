//! What configurations have in common when they differ only in their names. It is worked out once, for
//! all tenants, which spares most steps a trial of every reduction.

use std::sync::{Arc, OnceLock, Weak};

use super::names::NameSet;
use super::piece::Piece;
use crate::sql::syntax::Terminals;

/// A site, and the lexeme in progress.
type Start = (u64, u64);

pub struct Place {
    /// Every terminal that may come next.
    pub follow: Terminals,
    /// How the keywords among them are spelled.
    pub keywords: Arc<NameSet>,
    /// The first few pieces asked for here. Their cache owns them, so that its limit holds.
    pieces: [OnceLock<(Start, Weak<Piece>)>; 4],
}

impl Place {
    pub fn new(follow: Terminals, keywords: Arc<NameSet>) -> Self {
        Self { follow, keywords, pieces: Default::default() }
    }

    #[inline]
    pub fn piece(&self, start: Start, find: impl FnOnce() -> Arc<Piece>) -> Arc<Piece> {
        let slot = self.pieces.iter().find(|slot| slot.get().is_none_or(|(known, _)| *known == start));
        let known = slot.and_then(OnceLock::get).filter(|(known, _)| *known == start);
        known.and_then(|(_, piece)| piece.upgrade()).unwrap_or_else(|| {
            let piece = find();
            slot.map(|slot| slot.get_or_init(|| (start, Arc::downgrade(&piece))));
            piece
        })
    }
}
