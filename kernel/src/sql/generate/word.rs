//! A keyword, name, number or listed value in progress: whether it can still become one that is
//! offered, and what it is once it ends.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Env;
use super::config::{Entry, Flags};
use super::cursor::Node;
use super::names::{NameSet, Style};
use super::pattern::{MAX_NAME, Pattern};
use super::scope::Clause;
use super::words::{Offer, holes};
use crate::sql::dialect::{Class, Dialect};
use crate::sql::lexer::INTEGER_DIGITS;
use crate::sql::syntax::{Hole, Purpose, Syntax, Terminal};

type Text = SmallVec<[u8; 24]>;

#[derive(Debug, Hash)]
pub struct Word {
    pub style: Style,
    /// Without quotes.
    pub text: Text,
    /// The same in lower case.
    folded: Text,
    /// Its closing quote has been written.
    pub closed: bool,
    /// A new name that may outgrow its pattern.
    pub overflows: bool,
    /// Then it is no alias without `AS`.
    starts_line: bool,
}

impl Clone for Word {
    #[inline]
    fn clone(&self) -> Self {
        Self { text: Text::from_slice(&self.text), folded: Text::from_slice(&self.folded), ..*self }
    }
}

impl Word {
    pub fn new(style: Style, first: u8, starts_line: bool) -> Self {
        let mut word = Self {
            style,
            text: Text::new(),
            folded: Text::new(),
            closed: false,
            overflows: false,
            starts_line,
        };
        if style.closing().is_none() {
            word.push(first);
        }
        word
    }

    /// With its closing quote, if it has one.
    pub fn closed(&self) -> Self {
        Self { closed: self.style.closing().is_some(), ..self.clone() }
    }

    fn push(&mut self, byte: u8) {
        self.text.push(byte);
        self.folded.push(byte.to_ascii_lowercase());
    }

    /// Takes `byte` if it belongs to this lexeme.
    #[inline]
    pub fn take(&mut self, byte: u8) -> bool {
        match self.style.closing() {
            Some(closing) if byte == closing && !self.closed => self.closed = true,
            Some(closing) if self.closed && (byte != closing || closing == b']') => return false,
            None if !self.style.continues(byte) => return false,
            _ => {
                self.closed = false;
                self.push(byte);
            }
        }
        true
    }

    /// The names of the set that start with this word.
    #[inline]
    pub fn range(&self, set: &NameSet) -> Range<usize> {
        set.range(if set.folds(self.style) { &self.folded } else { &self.text })
    }

    pub fn holes(&self, env: &Env, node: &Node) -> impl Iterator<Item = Hole> + use<> {
        let starts_line = self.starts_line;
        let allowed = move |hole: &Hole| !(starts_line && matches!(hole, Hole::BareAlias | Hole::BareLabel));
        holes(env, &node.config, node.follow, self.style).filter(allowed)
    }

    /// Every offer that this word could be, keywords included.
    #[inline]
    pub fn offers(&self, env: &Env, node: &Node, visit: &mut dyn FnMut(Offer)) {
        if self.style == Style::Bare && !env.rules.words.range(&self.folded).is_empty() {
            visit(Offer::new(&env.shared.keywords(env, node.follow), Flags::empty()));
        }
        for hole in self.holes(env, node) {
            node.config.fixed_offers(env, hole, visit);
            node.config.offers(env, hole, visit);
        }
    }

    /// The patterns that this word follows so far, each with its state.
    #[inline]
    pub fn patterns<'a>(&'a self, env: &'a Env, node: &'a Node) -> impl Iterator<Item = (Pattern, u8)> + 'a {
        let patterns = self.holes(env, node).filter_map(|hole| node.config.pattern(env, hole));
        patterns.filter_map(|pattern| Some((pattern, pattern.run(&self.text, self.style)?)))
    }

    pub fn may_grow(&self, env: &Env, node: &Node) -> bool {
        if self.closed {
            // Only a doubled quote can follow.
            let mut doubled = self.clone();
            return self.style.closing().is_some_and(|quote| doubled.take(quote))
                && doubled.may_grow(env, node);
        }
        self.overflows || self.patterns(env, node).next().is_some() || self.starts_offer(env, node)
    }

    fn starts_offer(&self, env: &Env, node: &Node) -> bool {
        let mut any = false;
        self.offers(env, node, &mut |offer| {
            any = any || offer.set.usable(self.range(offer.set), self.style, offer.except).next().is_some();
        });
        any
    }

    #[inline]
    pub fn is_stuck(&self, env: &Env, node: &Node) -> bool {
        // A full name ends with two digits, or is long.
        let full = matches!(self.text[..], [_, .., b'0'..=b'9', b'0'..=b'9'])
            || self.text.len() == usize::from(MAX_NAME);
        full && !self.closed
            && self.patterns(env, node).map(|(pattern, at)| pattern.is_full(at)).min() == Some(true)
            && self.closed().commit(env, node).is_none()
            && !self.starts_offer(env, node)
    }

    /// The node after this word, if it may end here.
    pub fn commit(&self, env: &Env, node: &Node) -> Option<Arc<Node>> {
        (self.closed == self.style.closing().is_some()).then_some(())?;
        let (text, folded) = (str::from_utf8(&self.text).ok()?, str::from_utf8(&self.folded).ok()?);
        let keyword = env
            .rules
            .syntax
            .terminal(folded)
            .filter(|&id| self.style == Style::Bare && node.follow.contains(id));
        let mut holes = self.holes(env, node);
        let (hole, second) = (holes.next(), holes.next());
        // A keyword that may begin an expression can be a name too, if the grammar says so.
        let named = hole.filter(|_| keyword.is_none_or(|keyword| env.rules.leading.contains(keyword)));
        let entry = named.and_then(|hole| self.entry(env, node, hole, folded));
        // Such a word is a string to SQLite even where a column could be called so.
        let bare_symbols = || second.is_some() && !text.bytes().any(|byte| byte.is_ascii_alphanumeric());
        let (terminal, entry) = match (keyword, hole, entry) {
            (Some(keyword), _, None) => return node.shift(env, keyword, Entry::default()),
            (Some(keyword), _, Some(entry)) => (keyword, entry),
            (None, Some(Hole::Number | Hole::Integer), Some(entry)) => {
                return self.number(env, node, text, entry);
            }
            (None, Some(Hole::String), Some(entry)) => {
                return node.shift(env, Hole::String as Terminal, entry);
            }
            (None, Some(hole), Some(entry)) if !bare_symbols() => (hole as Terminal, entry),
            _ => {
                self.entry(env, node, second?, folded)
                    .filter(|_| bare_symbols() || node.config.is_no_column(env, folded))?;
                return node.shift(env, Hole::String as Terminal, Entry::with(Flags::WHOLE));
            }
        };
        let mut config = node.config.clone();
        config.prepare(env, terminal).ok()?;
        let (scope, quoted) = (&mut config.scope, self.style != Style::Bare);
        let key = |class| if env.dialect.folds(class, quoted) { folded.into() } else { text.into() };
        (scope.column, scope.relation) = (key(Class::Column), key(Class::Relation));
        if entry.flags.is_empty() {
            scope.status.longest = scope.status.longest.max(text.len() as u8);
        }
        config.named(env, hole?)?;
        config.shift(env, terminal, entry).ok()?;
        Node::new(env, config)
    }

    /// The stack entry of this word, if it may fill `hole`.
    fn entry(&self, env: &Env, node: &Node, hole: Hole, folded: &str) -> Option<Entry> {
        let mut found: Option<Entry> = None;
        let mut look = |offer: Offer| {
            let at = self.range(offer.set).next().filter(|&at| offer.set.keys[at].len() == self.text.len());
            let Some(at) = at.and_then(|at| offer.set.usable(at..at + 1, self.style, offer.except).next())
            else {
                return;
            };
            let entry = found.get_or_insert_default();
            entry.flags |= offer.flags;
            if offer.flags == Flags::FUNCTION {
                let call = env.lexicon().calls[folded];
                (entry.flags, entry.min, entry.max) = (entry.flags | call.flags, call.min, call.max);
            }
            if let Some(values) = offer.columns.and_then(|columns| columns.values(&offer.set.keys[at])) {
                (entry.flags, entry.values) = (entry.flags | Flags::ENFORCED, values);
            }
        };
        node.config.fixed_offers(env, hole, &mut look);
        node.config.offers(env, hole, &mut look);
        let follows = |pattern: Pattern| self.overflows || pattern.matches(&self.text, self.style);
        if node.config.pattern(env, hole).is_some_and(follows) && self.may_be_new(env, node, hole, folded) {
            found.get_or_insert_default().flags |=
                if hole == Hole::Operand { Flags::QUALIFIER } else { Flags::empty() };
        }
        found
    }

    /// Without quotes, a new name is never a reserved word; without `AS`, never a keyword at all.
    fn may_be_new(&self, env: &Env, node: &Node, hole: Hole, folded: &str) -> bool {
        let (words, scope) = (env.dialect.words(), &node.config.scope);
        let keyword = || {
            words.labels.contains(folded)
                || Syntax::of(env.dialect, Purpose::Check).terminal(folded).is_some()
        };
        // These would capture SQLite's constants, even in quotes, or start a query after a parenthesis.
        let captures =
            folded == "values" || env.dialect == Dialect::Sqlite && matches!(folded, "true" | "false");
        let introduced = matches!(hole, Hole::Alias | Hole::Label | Hole::CteColumn);
        // A declared relation with no column to name would leave nothing to write after the dot.
        let barren = || {
            let key = env.dialect.key(
                Class::Relation,
                str::from_utf8(&self.text).unwrap_or_default(),
                self.style != Style::Bare,
            );
            scope.source(env.dialect, &key).is_some_and(|source| source.columns.names.keys.is_empty())
        };
        (self.style != Style::Bare || !words.reserved.contains(folded) && (introduced || !keyword()))
            && !(captures && hole != Hole::String)
            && !(hole == Hole::Operand && scope.status.clause != Clause::Select && barren())
    }

    fn number(&self, env: &Env, node: &Node, text: &str, mut entry: Entry) -> Option<Arc<Node>> {
        let integer = text.parse::<usize>().ok().filter(|_| text.len() <= INTEGER_DIGITS);
        let scope = &node.config.scope;
        let output = integer.and_then(|nth| scope.frame.outputs.get(nth.checked_sub(1)?));
        let position = output.is_some_and(|output| match scope.status.clause {
            Clause::Group => !output.aggregate && !output.window && scope.status.stars == 0,
            clause => clause == Clause::Order,
        });
        entry.flags = if position { Flags::CONSTANT | Flags::POSITION } else { Flags::CONSTANT };
        node.shift(env, if integer.is_some() { Hole::Integer } else { Hole::Number } as Terminal, entry)
    }
}
