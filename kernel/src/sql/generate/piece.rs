//! The part of a mask that holds no name: the tokens that cross from one lexeme into the next.
//!
//! A piece is found by walking the vocabulary with the real cursor, once for each `Config::key`, and
//! is then shared by every tenant. Tokens that go on with the same bytes are walked as one class. The
//! walk stops where a name starts, and at the `)` that closes the query. Those
//! places are kept, and settled against the live state at each step.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::Env;
use super::canvas::{Canvas, Tokens};
use super::config::Flags;
use super::cursor::{Cursor, Lexeme};
use super::names::Style;
use super::pattern::Pattern;
use super::rules::Hook;
use super::scope::{Clause, Status};
use super::shared::Site;
use super::word::Word;
use super::words::Offer;
use crate::mask::Row;
use crate::sql::REFUSAL;
use crate::sql::dialect::continues_word;
use crate::sql::syntax::{Hole, Terminal};
use crate::vocabulary::TokenTrie;

/// A token with more terminals than this could reach past what a key describes.
const MAX_TERMINALS: usize = 14;

#[derive(Serialize, Deserialize)]
pub struct Piece {
    pub tokens: Tokens,
    pub openings: Vec<Opening>,
}

/// Where tokens go on after the terminals of `path`.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub path: Box<[Terminal]>,
    pub then: Then,
    pub site: Arc<Site>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Then {
    /// Into a name that fills this hole.
    Name(Hole),
    /// The two common cases of that, in which the path leaves the scope as it is and need not be followed.
    Operand {
        starts_key: bool,
    },
    Member,
    /// Into the query around this one.
    Outer,
}

impl Piece {
    pub fn bytes(&self) -> usize {
        self.tokens.bytes() + self.openings.len() * 2 * size_of::<Opening>()
    }

    /// Of the tokens at and below `site`, whose bytes so far have led to `cursor`.
    pub fn new(env: &Env, cursor: &Cursor, site: &Site) -> Self {
        let mut row = Row::new(env.vocabulary.words());
        let mut walk = Walk {
            env,
            trie: env.vocabulary.trie(),
            canvas: Canvas::new(&mut row.0),
            start: cursor.node.config.scope.status,
            path: vec![],
            found: vec![],
        };
        walk.visit(cursor, &site.nodes.iter().map(|&(_, node)| node).collect::<Vec<_>>());
        let (doubtful, found) = (walk.canvas.doubtful.to_vec(), walk.found);
        let opening = |found: Found| Opening {
            path: found.path.into(),
            then: found.then,
            site: env.shared.site(&env.vocabulary, found.nodes),
        };
        Self { tokens: env.shared.tokens(row, doubtful), openings: found.into_iter().map(opening).collect() }
    }
}

struct Found {
    then: Then,
    /// Paths with one context lead to the same offers, so the shortest stands for all.
    context: u64,
    path: Vec<Terminal>,
    nodes: Vec<(Style, u32)>,
}

struct Walk<'a> {
    env: &'a Env,
    trie: &'a TokenTrie,
    canvas: Canvas<'a>,
    start: Status,
    path: Vec<Terminal>,
    found: Vec<Found>,
}

impl Walk<'_> {
    fn visit(&mut self, cursor: &Cursor, nodes: &[u32]) {
        let (env, trie) = (self.env, self.trie);
        if cursor.clone().settle(env) {
            nodes.iter().for_each(|&node| self.canvas.list(trie.tokens(node)));
        }
        let mut children: Vec<_> = nodes.iter().flat_map(|&node| trie.children(node)).collect();
        children.sort_unstable();
        let between = matches!(cursor.lexeme, Lexeme::Gap(_) | Lexeme::Symbol(_));
        for (sample, starts) in [(b'a', false), (b'0', true)] {
            if between
                && children.iter().any(|&(byte, _)| continues_word(byte) && byte.is_ascii_digit() == starts)
            {
                self.step(cursor, sample, nodes);
            }
        }
        for class in children.chunk_by(|a, b| a.0 == b.0) {
            let byte = class[0].0;
            if !between || !continues_word(byte) || cursor.is_start() && byte == REFUSAL.as_bytes()[0] {
                self.step(cursor, byte, &class.iter().map(|&(_, child)| child).collect::<Vec<_>>());
            }
        }
    }

    /// `nodes` are those after `byte`, or before it if it starts a word with no quotes.
    fn step(&mut self, before: &Cursor, byte: u8, nodes: &[u32]) {
        let (env, mut cursor, length) = (self.env, before.clone(), self.path.len());
        if let Lexeme::Word(word) = &before.lexeme {
            // SQLite's double-quoted string: with a letter in it, it may be a name.
            if word.style.closing() == Some(byte) && word.text.iter().any(u8::is_ascii_alphanumeric) {
                return self.doubt(nodes);
            }
            if word.closed {
                self.path.push(STRING_IN_DOUBLE_QUOTES);
            }
        }
        let path = &mut self.path;
        if cursor.step(env, byte, &mut |terminal| path.push(terminal)).is_some() {
            let closed = self.path.len() > length
                && env.rules.state(cursor.node.config.top().state).hook == Some(Hook::Close);
            match &cursor.lexeme {
                _ if self.path.len() > MAX_TERMINALS => self.doubt(nodes),
                _ if closed => {
                    self.keep(Then::Outer, super::fingerprint(&cursor.node.config), Style::Bare, nodes)
                }
                Lexeme::Word(word)
                    if word
                        .patterns(env, &cursor.node)
                        .any(|(pattern, _)| matches!(pattern, Pattern::Text { .. })) =>
                {
                    self.visit(&cursor, nodes);
                }
                Lexeme::Word(_) if matches!(before.lexeme, Lexeme::Word(_)) => {}
                Lexeme::Word(word) => self.open(&cursor, word, nodes),
                _ => self.visit(&cursor, nodes),
            }
        }
        self.path.truncate(length);
    }

    fn doubt(&mut self, nodes: &[u32]) {
        nodes.iter().for_each(|&node| self.canvas.doubtful.extend_from_slice(self.trie.below(node)));
    }

    /// A word starts at `nodes`. What is the same for every tenant is painted now.
    fn open(&mut self, cursor: &Cursor, word: &Word, nodes: &[u32]) {
        let (env, config, style) = (self.env, &cursor.node.config, word.style);
        let site = env.shared.site(&env.vocabulary, nodes.iter().map(|&node| (style, node)).collect());
        let mut paint =
            |offer: Offer| env.spellings_at(offer.set, &site).paint(offer.set, &[], &mut self.canvas);
        if style == Style::Bare {
            paint(Offer::new(&cursor.node.place.keywords, Flags::empty()));
            word.holes(env, &cursor.node).for_each(|hole| config.fixed_offers(env, hole, &mut paint));
        }
        for hole in word.holes(env, &cursor.node) {
            if let Some(pattern) = config.pattern(env, hole) {
                self.canvas.paint(&env.shared.pattern(env, pattern, 0, &site).tokens);
            }
            if config.may_offer(env, hole) {
                let (status, top) = (config.scope.status, config.top());
                let starts_key = env.rules.state(top.state).starts_key;
                let place = |status: Status| (status.clause, status.in_aggregate, status.in_window);
                let then = match hole {
                    Hole::Operand if place(status) == place(self.start) => Then::Operand { starts_key },
                    Hole::Member if self.path == [env.rules.dot] => Then::Member,
                    _ => Then::Name(hole),
                };
                // All that symbols and literals can change of the offers.
                let cell = (status.clause == Clause::Values).then_some(status.items);
                let context = FxBuildHasher.hash_one((place(status), cell, starts_key));
                self.keep(then, context, style, nodes);
            }
        }
    }

    fn keep(&mut self, then: Then, context: u64, style: Style, nodes: &[u32]) {
        let known = self.found.iter().position(|found| (found.then, found.context) == (then, context));
        let at = known.unwrap_or_else(|| {
            self.found.push(Found { then, context, path: self.path.clone(), nodes: Vec::new() });
            self.found.len() - 1
        });
        let found = &mut self.found[at];
        if self.path.len() < found.path.len() {
            found.path.clone_from(&self.path);
        }
        found.nodes.extend(nodes.iter().map(|&node| (style, node)));
    }
}

/// In a path, where the terminal alone would not say that no operator may follow.
pub const STRING_IN_DOUBLE_QUOTES: Terminal = Hole::Parameter as Terminal;
