//! The caches of a dialect and a vocabulary. They hold no tenant's names.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::Env;
use super::canvas::Tokens;
use super::config::{Config, Key};
use super::cursor::{Cursor, Lexeme, Node};
use super::names::{NameSet, Style};
use super::pattern::Pattern;
use super::piece::{Piece, Then};
use super::place::Place;
use super::prices::Prices;
use super::rules::{Rules, spell};
use super::spellings::Spellings;
use super::tails::Leads;
use crate::cache::Cache;
use crate::mask::Row;
use crate::sql::dialect::Dialect;
use crate::sql::role::Verb;
use crate::sql::syntax::Terminals;
use crate::vocabulary::{TokenTrie, Vocabulary};

pub const MB: usize = 1 << 20;

/// Trie nodes at which a lexeme starts, each with the style that it is written in.
#[derive(Serialize, Deserialize)]
pub struct Site {
    /// The same in every process, since stored keys hold it.
    pub id: u64,
    /// Ascending.
    pub nodes: Box<[(Style, u32)]>,
    /// The same, by style.
    #[serde(skip)]
    pub leads: Box<[Leads]>,
}

impl Site {
    fn new(vocabulary: &Vocabulary, nodes: Vec<(Style, u32)>) -> Self {
        let leads = nodes.chunk_by(|a, b| a.0 == b.0).map(|run| {
            Leads::new(vocabulary, run[0].0, &run.iter().map(|&(_, node)| node).collect::<Vec<_>>())
        });
        Self {
            id: super::fingerprint(&(vocabulary.digest(), &nodes)),
            leads: leads.collect(),
            nodes: nodes.into(),
        }
    }
}

/// The tokens that stay inside an open lexeme, and where others leave it.
#[derive(Serialize, Deserialize)]
pub struct Inside {
    pub tokens: Tokens,
    /// Of a string: the nodes just past its closing quote.
    pub exits: Arc<Site>,
}

/// The ids of a set and a site, and for a word in progress, its first name and its length.
pub type Spelled = (u64, u64, u32, u32);

/// A pattern, its state and a site's id.
pub type Patterned = (Pattern, u8, u64);

pub struct Shared {
    /// The trie's root in each style, and its child by each closing quote.
    roots: Vec<(Style, Site)>,
    closed: Vec<(u8, Site)>,
    pub prices: Prices,
    /// The sites at which names start most often, and what starts there.
    pub usual: OnceLock<Vec<(Then, Arc<Site>)>>,
    pub spellings: Cache<Spelled, Arc<Spellings>>,
    places: Cache<Key, Arc<Place>>,
    pub pieces: Cache<Key, Arc<Piece>>,
    pub patterns: Cache<Patterned, Arc<Inside>>,
    keywords: Cache<Terminals, Arc<NameSet>>,
    sites: Cache<Box<[(Style, u32)]>, Arc<Site>>,
    rows: Cache<Arc<Row>, Arc<Row>>,
}

impl Shared {
    pub fn new(dialect: Dialect, vocabulary: &Vocabulary) -> Self {
        let site = |style, node: Option<u32>| {
            Site::new(vocabulary, node.map(|node| (style, node)).into_iter().collect())
        };
        let quoted = b"'\"`[".map(Style::Quoted);
        let styles = [Style::Bare, Style::Number].into_iter().chain(quoted);
        let closed = |quote| (quote, site(Style::Bare, vocabulary.trie().child(TokenTrie::ROOT, quote)));
        Self {
            roots: styles.map(|style| (style, site(style, Some(TokenTrie::ROOT)))).collect(),
            closed: quoted.into_iter().filter_map(Style::closing).map(closed).collect(),
            prices: Prices::new(Rules::of(dialect), vocabulary),
            usual: OnceLock::new(),
            spellings: Cache::new(32 * MB),
            places: Cache::new(32 * MB),
            pieces: Cache::new(256 * MB),
            patterns: Cache::new(32 * MB),
            keywords: Cache::new(4 * MB),
            sites: Cache::new(8 * MB),
            rows: Cache::new(32 * MB),
        }
    }

    #[inline]
    pub fn root(&self, style: Style) -> &Site {
        &self.roots.iter().find(|(known, _)| *known == style).expect("every style has one").1
    }

    pub fn closed(&self, quote: u8) -> &Site {
        &self.closed.iter().find(|(known, _)| *known == quote).expect("every quote has one").1
    }

    pub fn site(&self, vocabulary: &Vocabulary, mut nodes: Vec<(Style, u32)>) -> Arc<Site> {
        nodes.sort_unstable();
        self.sites.get(&nodes[..]).unwrap_or_else(|| {
            let site = Arc::new(Site::new(vocabulary, nodes));
            let bytes = 2 * size_of_val(&*site.nodes) + site.leads.iter().map(Leads::bytes).sum::<usize>();
            self.sites.insert(site.nodes.clone(), site, bytes)
        })
    }

    pub fn tokens(&self, row: Row, mut doubtful: Vec<u32>) -> Tokens {
        doubtful.sort_unstable();
        doubtful.dedup();
        self.intern(Tokens::new(row, doubtful))
    }

    /// Equal rows become one, which keeps those in use in the processor's cache.
    pub fn intern(&self, mut tokens: Tokens) -> Tokens {
        let intern = |row: Arc<Row>| self.rows.get_or_insert_with(row.clone(), || (row.clone(), row.bytes()));
        tokens.head = tokens.head.map(intern);
        tokens
    }

    #[inline]
    pub fn place(&self, env: &Env, config: &Config) -> Arc<Place> {
        let mut key = Key::new();
        key.push(env.lexicon().id << 1 | u64::from(env.index().allows(Verb::Select)));
        config.key(env, config.stack.len(), &mut key);
        let known = (!config.scope.is_summed_up()).then(|| config.follow(env));
        known.inspect(|follow| key.extend_from_slice(&follow.words()));
        let place = self.places.get(&key).unwrap_or_else(|| {
            let follow = known.unwrap_or_else(|| config.follow(env));
            let bytes = size_of::<Place>() + size_of_val(&*key);
            self.places.insert(key, Arc::new(Place::new(follow, self.keywords(env, follow))), bytes)
        });
        debug_assert_eq!(place.follow, config.follow(env), "the key holds all that the hooks read");
        place
    }

    fn keywords(&self, env: &Env, follow: Terminals) -> Arc<NameSet> {
        let keywords = follow & env.rules.keywords;
        self.keywords.get_or_insert_with(keywords, || {
            let set = spell(env.rules.syntax, keywords);
            let bytes = set.bytes();
            (Arc::new(set), bytes)
        })
    }

    /// The piece of the tokens at `site`, for a cursor that is not inside a word or a string.
    #[inline]
    pub fn piece(&self, env: &Env, cursor: &Cursor, site: &Site) -> Arc<Piece> {
        let lexeme = match &cursor.lexeme {
            Lexeme::Gap(after) => after.code(),
            Lexeme::Symbol(text) => text.iter().fold(4, |code, &byte| code << 8 | u64::from(byte)),
            Lexeme::Refusal(written) => 5 << 32 | u64::from(*written),
            Lexeme::TextEnd => 6 << 32,
            Lexeme::Word(_) | Lexeme::Text(_) => unreachable!("a piece starts between lexemes"),
        };
        let Node { config, place } = &*cursor.node;
        place.piece((site.id, lexeme), || {
            let [a, b, c] = place.follow.words();
            let mut key = Key::from_slice(&[site.id, env.lexicon().id, lexeme, a, b, c]);
            config.key(env, config.query_depth(env), &mut key);
            self.pieces.get(&key).unwrap_or_else(|| self.keep_piece(key, Piece::new(env, cursor, site)))
        })
    }

    pub fn keep_piece(&self, key: Key, piece: Piece) -> Arc<Piece> {
        let bytes = piece.bytes() + size_of_val(&*key);
        self.pieces.insert(key, Arc::new(piece), bytes)
    }

    /// The tokens at `site` that follow `pattern` from state `at`.
    #[inline]
    pub fn pattern(&self, env: &Env, pattern: Pattern, at: u8, site: &Site) -> Arc<Inside> {
        self.patterns.get_or_insert_with((pattern, at, site.id), || {
            let trie = env.vocabulary.trie();
            let (mut row, mut doubtful, mut exits) =
                (Row::new(env.vocabulary.words()), Vec::new(), Vec::new());
            for &(style, start) in &site.nodes {
                // With each node: the pattern's state, and whether the token has a letter or digit of the lexeme.
                let mut open = vec![(start, at, false)];
                while let Some((node, at, lettered)) = open.pop() {
                    if node != start || style.closing().is_some() {
                        trie.tokens(node).iter().for_each(|&token| row.set(token));
                    }
                    for (byte, child) in trie.children(node) {
                        if let Some(next) = pattern.step(at, byte, style) {
                            open.push((child, next, lettered || byte.is_ascii_alphanumeric()));
                        } else if pattern.ends_at(at, byte, style) {
                            match (pattern, style) {
                                (Pattern::Text { .. }, Style::Quoted(b'\'')) => {
                                    exits.push((Style::Bare, child))
                                }
                                _ if node == start => {}
                                (Pattern::Text { .. }, _) if !lettered => exits.push((Style::Bare, child)),
                                _ => doubtful.extend_from_slice(trie.below(child)),
                            }
                        }
                    }
                }
            }
            let inside =
                Inside { tokens: self.tokens(row, doubtful), exits: self.site(&env.vocabulary, exits) };
            let bytes = inside.tokens.bytes();
            (Arc::new(inside), bytes)
        })
    }
}
