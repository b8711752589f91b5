//! The preloaded tables as bytes: all that takes a walk over the vocabulary to find. Only the build that
//! wrote them may read them, and the caller sees to that.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::config::Key;
use super::piece::Piece;
use super::shared::{Inside, Patterned, Shared};
use super::tails::Tails;
use crate::sql::dialect::Dialect;
use crate::vocabulary::Vocabulary;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    tails: Vec<(Option<u8>, Arc<Tails>)>,
    pieces: Vec<(Key, Arc<Piece>)>,
    patterns: Vec<(Patterned, Arc<Inside>)>,
}

pub fn write(dialect: Dialect, vocabulary: &Vocabulary, shared: &Shared) -> Vec<u8> {
    let quotes = dialect.quotes().iter().chain(b"'").copied().map(Some).chain([None]);
    let snapshot = Snapshot {
        tails: quotes.map(|quote| (quote, Tails::of(vocabulary, quote, None))).collect(),
        pieces: shared.pieces.entries(),
        patterns: shared.patterns.entries(),
    };
    postcard::to_stdvec(&snapshot).expect("it holds only numbers and lists")
}

pub fn read(dialect: Dialect, vocabulary: &Vocabulary, bytes: &[u8]) -> Option<Shared> {
    let Snapshot { tails, pieces, patterns } = postcard::from_bytes(bytes).ok()?;
    for (quote, tails) in tails {
        Tails::of(vocabulary, quote, Arc::into_inner(tails));
    }
    let shared = Shared::new(dialect, vocabulary);
    // Rows and sites were stored once for each holder, and now become one again.
    for (key, piece) in pieces {
        let mut piece = Arc::into_inner(piece)?;
        piece.tokens = shared.intern(piece.tokens);
        for opening in &mut piece.openings {
            opening.site = shared.site(vocabulary, opening.site.nodes.to_vec());
        }
        shared.keep_piece(key, piece);
    }
    for (key, inside) in patterns {
        let Inside { tokens, exits } = Arc::into_inner(inside)?;
        let (tokens, exits) = (shared.intern(tokens), shared.site(vocabulary, exits.nodes.to_vec()));
        let bytes = tokens.bytes();
        shared.patterns.insert(key, Arc::new(Inside { tokens, exits }), bytes);
    }
    Some(shared)
}
