//! The text that finishes a statement from any state: the grammar's shortest way to the end, with a
//! remedy wherever a hook refuses it. It is written through the real cursor, so it cannot be invalid.

use rustc_hash::FxHashMap;

use super::Env;
use super::config::{Config, Entry, Flags};
use super::cursor::{After, Cursor, Lexeme};
use super::names::Style;
use super::prices::{NEVER, Yield};
use super::rules::Hook;
use super::scope::{MAX_ITEMS, Scope};
use super::word::Word;
use super::words::{Offer, holes};
use crate::lr::Automaton;
use crate::sql::role::Verb;
use crate::sql::syntax::{Hole, Terminal};
use crate::sql::{Name, REFUSAL};

/// Far more lexemes than any completion has.
const MAX_STEPS: usize = 10_000;

pub fn completion(env: &Env, cursor: &Cursor) -> Option<Vec<u8>> {
    let mut writer = Writer { env, cursor: cursor.clone(), text: Vec::new() };
    writer.cursor.unstick(env);
    if writer.cursor.is_start() {
        writer.write(if env.index().allows(Verb::Select) { "SELECT" } else { REFUSAL }.as_bytes())?;
    }
    writer.finish_lexeme()?;
    for _ in 0..MAX_STEPS {
        if writer.cursor.can_end() {
            return Some(writer.text);
        }
        writer.next_lexeme()?;
    }
    None
}

struct Writer<'a> {
    env: &'a Env,
    cursor: Cursor,
    text: Vec<u8>,
}

impl Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> Option<()> {
        self.cursor = self.cursor.advance(self.env, bytes)?;
        self.text.extend_from_slice(bytes);
        Some(())
    }

    /// Writes `bytes` only if they leave a whole word.
    fn write_word(&mut self, bytes: &[u8]) -> Option<()> {
        self.cursor.advance(self.env, bytes).filter(|cursor| cursor.next.is_some())?;
        self.write(bytes)
    }

    fn finish_lexeme(&mut self) -> Option<()> {
        let (env, cursor) = (self.env, self.cursor.clone());
        match &cursor.lexeme {
            Lexeme::Gap(_) | Lexeme::TextEnd => Some(()),
            Lexeme::Refusal(written) => self.write(&REFUSAL.as_bytes()[usize::from(*written)..]),
            Lexeme::Text(0) => self.write(b"'"),
            Lexeme::Text(_) => {
                self.write(b"\x80").or_else(|| self.write(b"\xa0")).and_then(|()| self.finish_lexeme())
            }
            Lexeme::Symbol(text) => {
                let (shortest, _) = cursor.symbols(env, text).min_by_key(|(spelling, _)| spelling.len())?;
                self.write(&[&shortest[text.len()..], b" "].concat())
            }
            Lexeme::Word(_) if cursor.next.is_some() => Some(()),
            Lexeme::Word(word) => self.finish_word(word),
        }
    }

    fn finish_word(&mut self, word: &Word) -> Option<()> {
        let (env, node, closing) = (self.env, self.cursor.node.clone(), word.style.closing());
        if word.closed {
            self.write(&[closing?])?;
            return self.finish_lexeme();
        }
        let mut endings = Vec::<Vec<u8>>::new();
        word.offers(env, &node, &mut |offer| {
            let shortest = offer
                .set
                .usable(word.range(offer.set), word.style, offer.except)
                .take(64)
                .min_by_key(|&at| offer.set.keys[at].len());
            endings.extend(shortest.map(|at| offer.set.keys[at].as_bytes()[word.text.len()..].to_vec()));
        });
        endings.sort_by_key(Vec::len);
        let fillers =
            [&b""[..], b".5", b"\x80", b"\xa0", b"\x80\x80", b"\xa0\x80", b"\x80\x80\x80", b"\xa0\x80\x80"];
        let letters = b"1234567890abcdefghijklmnopqrstuvwxyz".iter().map(|&byte| vec![byte]);
        for ending in endings.into_iter().chain(fillers.map(<[u8]>::to_vec)).chain(letters) {
            let doubled = ending
                .iter()
                .flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(Some(byte) == closing)));
            if self.write_word(&doubled.chain(closing).collect::<Vec<_>>()).is_some() {
                return Some(());
            }
        }
        None
    }

    /// Writes a lexeme, after a space unless it may or must touch the last.
    fn spaced(&self, text: &str) -> Vec<u8> {
        let tight =
            matches!(self.cursor.lexeme, Lexeme::Gap(After::Spaces(1.., _) | After::Symbol(b'.' | b'(')))
                || text.starts_with(['.', ',', ')']);
        [if tight { "" } else { " " }, text].concat().into_bytes()
    }

    fn next_lexeme(&mut self) -> Option<()> {
        let env = self.env;
        let node = self.cursor.next.as_ref().unwrap_or(&self.cursor.node).clone();
        let terminal = shortest_way(env, &node.config)?;
        let mut trial = node.config.clone();
        let text = match (trial.shift(env, terminal, Entry::default()), Hole::ALL.get(terminal)) {
            (Err(hook), _) => return self.remedy(hook?, &trial),
            (Ok(()), None) => env.rules.syntax.spellings[terminal][0].to_uppercase(),
            (Ok(()), Some(Hole::Integer)) => "1".into(),
            (Ok(()), Some(Hole::Number)) => "0.5".into(),
            (Ok(()), Some(Hole::String)) => "''".into(),
            (Ok(()), Some(_)) => return self.name(),
        };
        self.write(&self.spaced(&text))?;
        self.finish_lexeme()
    }

    /// The shortest name on offer, or a new one.
    fn name(&mut self) -> Option<()> {
        let styles = [Style::Bare, Style::Quoted(self.env.dialect.quotes()[0])];
        let node = self.cursor.next.as_ref().unwrap_or(&self.cursor.node).clone();
        let hole = holes(self.env, &node.config, node.place.follow, Style::Bare).next()?;
        let mut names = Vec::new();
        if node.config.pattern(self.env, hole).is_none() {
            let mut collect = |offer: Offer| {
                let usable = styles.iter().flat_map(|&style| {
                    offer.set.usable(0..offer.set.keys.len(), style, offer.except).take(64)
                });
                names.extend(
                    usable.map(|at| (!offer.flags.contains(Flags::COLUMN), offer.set.keys[at].clone())),
                );
            };
            node.config.fixed_offers(self.env, hole, &mut collect);
            node.config.offers(self.env, hole, &mut collect);
            names.sort_by_key(|(indirect, name)| (*indirect, name.len()));
        }
        let new = (1..100).map(|nth| Name::from(format!("z{nth}")));
        for name in names.into_iter().map(|(_, name)| name).chain(new) {
            let spelled = if hole == Hole::Type { name.to_string() } else { self.spell(&name) };
            if self.write_word(&self.spaced(&spelled)).is_some() {
                return Some(());
            }
        }
        // Every table would clash with an obligation, so a subquery stands in.
        self.write(&self.spaced("(SELECT"))
    }

    fn spell(&self, key: &str) -> String {
        let dialect = self.env.dialect;
        let keyword = self.env.rules.syntax.terminal(&key.to_ascii_lowercase()).is_some();
        if keyword { dialect.quote(key) } else { dialect.spell(key) }
    }

    /// What to write where `hook` refuses the shortest way. `config` is as it was then.
    fn remedy(&mut self, hook: Hook, config: &Config) -> Option<()> {
        let text = match hook {
            Hook::EndItems | Hook::CloseRow | Hook::CloseCall => ", NULL".into(),
            Hook::NoArguments => "NULL".into(),
            Hook::Key | Hook::InnerKey => "IS NULL".into(),
            Hook::Item | Hook::Relation => "AS".into(),
            Hook::EndCall => "OVER ()".into(),
            Hook::AllTargets => "(".into(),
            Hook::Column | Hook::Table | Hook::OpenCall if config.top().has(Flags::FUNCTION) => "(".into(),
            Hook::Column | Hook::Table | Hook::OpenCall if config.top().has(Flags::QUALIFIER) => ".".into(),
            // A keyword that could have been a name: only the grammar's other way is left.
            Hook::Column => {
                let node = self.cursor.next.as_ref()?;
                if node.takes(Hole::String as Terminal) { "''" } else { "(" }.into()
            }
            Hook::Star => return self.name(),
            Hook::Using => "ON".into(),
            Hook::NoFrom => format!("FROM {}", self.provider(&config.scope)),
            Hook::EndFrom => format!(", {}", self.provider(&config.scope)),
            _ => return None,
        };
        self.write(&self.spaced(&text))
    }

    /// A subquery that meets the first unmet obligation, and all others with its qualifier.
    fn provider(&self, scope: &Scope) -> String {
        let first =
            scope.unmet(self.env.dialect).next().map(|owed| owed.qualifier.clone()).unwrap_or_default();
        let columns: Vec<_> = match first.is_empty() {
            true => scope
                .unmet(self.env.dialect)
                .filter(|owed| owed.qualifier.is_empty())
                .map(|owed| &owed.column)
                .collect(),
            false => scope.owed_by(&first).collect(),
        };
        let items: Vec<_> =
            columns.iter().take(MAX_ITEMS.into()).map(|key| format!("NULL AS {}", self.spell(key))).collect();
        let alias = if first.is_empty() { String::new() } else { format!(" AS {}", self.spell(&first)) };
        format!("(SELECT {}){alias}", if items.is_empty() { "NULL".into() } else { items.join(", ") })
    }
}

/// The first terminal of the grammar's shortest completion of this stack.
fn shortest_way(env: &Env, config: &Config) -> Option<Terminal> {
    /// With `state` on top of the first `below` entries.
    fn cheapest(
        env: &Env,
        stack: &[Entry],
        below: usize,
        state: u16,
        known: &mut FxHashMap<(usize, u16), Yield>,
    ) -> Yield {
        if state == Automaton::ACCEPTING {
            return (0, Some(Hole::End as Terminal));
        }
        if let Some(&found) = known.get(&(below, state)) {
            return found;
        }
        known.insert((below, state), NEVER);
        let (syntax, mut best) = (env.rules.syntax, NEVER);
        for (&(production, dot), rest) in
            syntax.tables.kernel(state).iter().zip(&env.shared.prices.rests[usize::from(state)])
        {
            let kept = below + 1 - usize::from(dot);
            let lhs = syntax.grammar.productions[usize::from(production)].lhs;
            let after = cheapest(env, stack, kept, syntax.tables.goto(stack[kept - 1].state, lhs), known);
            if rest.0 + after.0 < best.0 {
                best = (rest.0 + after.0, rest.1.or(after.1));
            }
        }
        known.insert((below, state), best);
        best
    }
    cheapest(env, &config.stack, config.stack.len() - 1, config.top().state, &mut FxHashMap::default()).1
}
