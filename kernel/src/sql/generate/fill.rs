//! Paints a cursor's mask: a shared piece, the tokens of the names that it leaves open, and those that
//! go on with the lexeme in progress. No step walks the vocabulary unless a cache misses.

use super::Env;
use super::canvas::Canvas;
use super::config::{Config, Entry, Flags};
use super::cursor::{Cursor, Lexeme};
use super::names::Style;
use super::pattern::Pattern;
use super::piece::{STRING_IN_DOUBLE_QUOTES, Then};
use super::shared::Site;
use super::word::Word;
use super::words::{Offer, members, operands};
use crate::sql::syntax::{Hole, Terminal};
use crate::vocabulary::TokenTrie;

pub fn fill(env: &Env, cursor: &Cursor, row: &mut [u32]) {
    let mut canvas = Canvas::new(row);
    match &cursor.lexeme {
        Lexeme::Word(word) => paint_word(env, cursor, word, &mut canvas),
        Lexeme::Text(at) => {
            let inside = env.shared.pattern(env, env.text(), *at, env.shared.root(Style::Quoted(b'\'')));
            canvas.paint(&inside.tokens);
            cross(env, &Cursor::at(cursor.node.clone(), Lexeme::TextEnd), &inside.exits, &mut canvas);
        }
        _ => cross(env, cursor, env.shared.root(Style::Bare), &mut canvas),
    }
    if cursor.can_end() {
        canvas.list(env.vocabulary.eos());
    }
    let doubtful = std::mem::take(&mut canvas.doubtful);
    let row = canvas.row();
    for &token in &doubtful {
        let (word, bit) = (&mut row[token as usize / 32], 1 << (token % 32));
        *word = if cursor.advance(env, env.vocabulary.token(token)).is_some() {
            *word | bit
        } else {
            *word & !bit
        };
    }
}

/// The tokens at and below `site`, whose bytes so far have led to `cursor`.
fn cross(env: &Env, cursor: &Cursor, site: &Site, canvas: &mut Canvas) {
    let piece = env.shared.piece(env, cursor, site);
    canvas.paint(&piece.tokens);
    let config = &cursor.node.config;
    for opening in &piece.openings {
        let mut paint =
            |offer: Offer| env.spellings_at(offer.set, &opening.site).paint(offer.set, offer.except, canvas);
        match opening.then {
            Then::Operand { starts_key } => operands(env, &config.scope, starts_key, &mut paint),
            Then::Member => members(env, &config.scope, &config.scope.relation, &mut paint),
            Then::Name(hole) if opening.path.is_empty() => config.offers(env, hole, &mut paint),
            Then::Name(hole) => {
                let mut config = config.clone();
                follow_path(env, &mut config, &opening.path);
                config.offers(env, hole, &mut paint);
            }
            Then::Outer => {
                let close = |config: &mut _| {
                    follow_path(env, config, &opening.path);
                    Some(())
                };
                if let Some(node) = cursor.node.then(env, close) {
                    cross(env, &Cursor::after(&node), &opening.site, canvas);
                }
            }
        }
    }
}

fn follow_path(env: &Env, config: &mut Config, path: &[Terminal]) {
    for &terminal in path {
        let shifted = match terminal {
            STRING_IN_DOUBLE_QUOTES => config.shift(env, Hole::String as Terminal, Entry::with(Flags::WHOLE)),
            _ => config.shift(env, terminal, Entry::default()),
        };
        shifted.expect("a piece's key holds all that its paths depend on");
    }
}

fn paint_word(env: &Env, cursor: &Cursor, word: &Word, canvas: &mut Canvas) {
    let (node, trie) = (&cursor.node, env.vocabulary.trie());
    let quote = word.style.closing().and_then(|quote| trie.child(TokenTrie::ROOT, quote));
    if word.closed {
        cursor
            .next
            .as_ref()
            .inspect(|next| cross(env, &Cursor::after(next), env.shared.root(Style::Bare), canvas));
        let doubling = quote.filter(|_| word.may_grow(env, node));
        return canvas.doubtful.extend_from_slice(doubling.map_or(&[], |quote| trie.below(quote)));
    }
    let paint = |offer: Offer, canvas: &mut Canvas| {
        let names = word.range(offer.set);
        if word.falls_short(offer.set, &names) {
            env.spellings_after(offer.set, names, word).paint(offer.set, offer.except, canvas);
        }
    };
    for (pattern, at) in word.patterns(env, node) {
        let inside = env.shared.pattern(env, pattern, at, env.shared.root(word.style));
        canvas.paint(&inside.tokens);
        if let Pattern::Text { .. } = pattern {
            // SQLite's double-quoted string. A token that adds only symbols and closes it makes no name but an odd one.
            let string = node.shift(env, Hole::String as Terminal, Entry::with(Flags::WHOLE));
            string.inspect(|string| cross(env, &Cursor::after(string), &inside.exits, canvas));
            paint(Offer::new(&env.index().odd, Flags::empty()), canvas);
        }
    }
    match word.style.closing() {
        None => {
            cursor
                .next
                .as_ref()
                .inspect(|next| cross(env, &Cursor::after(next), env.shared.root(Style::Bare), canvas));
        }
        Some(closing) => {
            let closed = word.closed().commit(env, node);
            closed.inspect(|next| cross(env, &Cursor::after(next), env.shared.closed(closing), canvas));
        }
    }
    word.offers(env, node, &mut |offer| paint(offer, canvas));
}
