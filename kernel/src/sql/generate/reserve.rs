//! The reserve: the text that finishes a statement from any state, and when it must be written.
//!
//! The text is the grammar's shortest completion, with a remedy wherever a hook refuses it. It is
//! due when the budget no longer covers it plus the margin: the most that one more token can add.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::Env;
use super::config::{Config, Entry, Flags};
use super::cursor::{After, Cursor, Lexeme};
use super::names::Style;
use super::rules::{Hook, Rules};
use super::scope::{MAX_WIDTH, Scope};
use super::word::Word;
use crate::lr::{Automaton, Symbol};
use crate::sql::dialect::continues_word;
use crate::sql::role::Verb;
use crate::sql::syntax::{Hole, Terminal};
use crate::sql::{Name, REFUSAL};
use crate::vocabulary::Vocabulary;

/// Past any of these a statement is closed, whatever its budget.
const MAX_STACK: usize = 64;
const MAX_OBLIGATIONS: usize = 128;
const MAX_RELATIONS: usize = 20;
const MAX_OUTPUTS: usize = 1_000;
const MAX_ARMS: u16 = 64;
/// Far more lexemes than any completion has.
const MAX_STEPS: usize = 10_000;

/// A shortest derivation: how many tokens it takes, and its first terminal.
type Yield = (usize, Option<Terminal>);
const NEVER: Yield = (usize::MAX / 4, None);

/// What the fixed parts of a completion cost in one vocabulary, in tokens.
pub struct Prices {
    /// By state and kernel item: the rest of the item.
    rests: Vec<Vec<Yield>>,
    /// By state: the costliest of those.
    most: Vec<usize>,
    /// `, NULL`
    item: usize,
    /// ` FROM (SELECT NULL AS c) AS q`, less the two names.
    relation: usize,
    /// The most that one keyword, or the name of a function, commits to.
    keyword: usize,
    /// The most that one token's symbols commit to.
    symbols: usize,
    /// The most words that one token starts.
    words: usize,
}

impl Prices {
    pub fn new(rules: &Rules, vocabulary: &Vocabulary) -> Self {
        let (syntax, price) = (rules.syntax, |text: &str| vocabulary.costliest_suffix(text.as_bytes()));
        let whole = |text: &str| vocabulary.encode(text.as_bytes()).map_or(text.len(), |tokens| tokens.len());
        let terminal = |id: Terminal| match syntax.spellings[id].first() {
            // It would need a FROM.
            Some(spelling) if spelling == "*" => whole(" * FROM z1"),
            Some(spelling) => whole(&format!(" {}", spelling.to_uppercase())),
            // A name costs more than any keyword that could stand for it, and its true price is added apart.
            None => whole(" NULL") + whole(" z1"),
        };
        let terminals: Vec<_> = (0..syntax.spellings.len()).map(terminal).collect();
        let mut yields = vec![NEVER; syntax.grammar.nonterminals];
        let shortest = |symbols: &[Symbol], yields: &[Yield]| {
            symbols.iter().fold((0, None), |(cost, first): Yield, symbol| {
                let (more, start) = match *symbol {
                    Symbol::T(id) => (terminals[id], Some(id)),
                    Symbol::N(id) => yields[id],
                };
                ((cost + more).min(NEVER.0), first.or(start))
            })
        };
        while {
            let before = yields.clone();
            for production in &syntax.grammar.productions {
                let found = shortest(&production.rhs, &yields);
                if found.0 < yields[production.lhs].0 {
                    yields[production.lhs] = found;
                }
            }
            before != yields
        } {}
        let rest = |&(production, dot): &(u16, u16)| {
            shortest(&syntax.grammar.productions[usize::from(production)].rhs[usize::from(dot)..], &yields)
        };
        let states = 0..syntax.tables.states() as u16;
        let rests: Vec<Vec<_>> =
            states.map(|state| syntax.tables.kernel(state).iter().map(rest).collect()).collect();
        let most = rests.iter().map(|items| items.iter().map(|rest| rest.0).max().unwrap_or(0)).collect();

        let (mut openers, mut words) = (0, 1);
        for token in (0..vocabulary.len() as u32).map(|id| vocabulary.token(id)) {
            openers = openers.max(token.iter().filter(|&&byte| byte == b'(').count());
            let parts = token.split(|&byte| !continues_word(byte) && byte != b'\'');
            words = words.max(parts.filter(|part| part.iter().any(u8::is_ascii_alphanumeric)).count());
        }
        let commitments = [
            " PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY NULL)",
            " REGEXP_SUBSTR(NULL, NULL, NULL, NULL, NULL, NULL) OVER ()",
            " WITH z AS (SELECT NULL) SELECT NULL",
            REFUSAL,
        ];
        Self {
            rests,
            most,
            item: whole(", NULL"),
            relation: whole(" FROM (SELECT NULL AS ) AS "),
            keyword: commitments.map(price).into_iter().max().unwrap_or(0),
            symbols: openers * whole(")") + whole(" NULL"),
            words,
        }
    }
}

/// The most tokens that any of a role's names or values takes, from any point in it.
#[derive(Default)]
pub struct NamePrice(OnceLock<usize>);

impl NamePrice {
    fn get(&self, env: &Env) -> usize {
        *self.0.get_or_init(|| {
            let (index, catalog) = (env.index(), &env.role.catalog);
            let tables = env.role.grants.iter().map(|grant| (grant, &catalog.tables[grant.table]));
            let names = tables.flat_map(|(grant, table)| {
                let fields = env.role.fields(grant).iter().enumerate();
                let usable = fields.filter(|(nth, field)| {
                    field.readable || grant.insert.contains(nth) || grant.update.contains(nth)
                });
                let relations = table
                    .schema
                    .iter()
                    .chain([&table.name])
                    .map(|name| env.dialect.key(super::Class::Relation, name, true));
                usable.map(|(_, field)| field.key.clone()).chain(relations)
            });
            let values = index.values.iter().flat_map(|set| set.keys.iter().cloned());
            let functions = index
                .lexicon
                .scalars
                .keys
                .iter()
                .filter(|name| env.dialect.words().functions.get(name).is_none());
            names.chain(values).chain(functions.cloned()).chain(catalog.home.clone()).fold(0, |most, name| {
                let spelled = env.dialect.quote(&name.replace('\'', "''"));
                if spelled.len() <= most {
                    most
                } else {
                    most.max(env.vocabulary.costliest_suffix(spelled.as_bytes()))
                }
            })
        })
    }
}

pub fn is_overgrown(env: &Env, cursor: &Cursor) -> bool {
    let Config { stack, scope } = &cursor.node.config;
    let crowded = |scope: &Scope| {
        let owed = &scope.frame.obligations;
        let first = |(nth, one): &(usize, &super::scope::Obligation)| {
            owed[..*nth].iter().all(|other| other.qualifier != one.qualifier)
        };
        owed.len() > MAX_OBLIGATIONS
            || owed.len() > MAX_RELATIONS && owed.iter().enumerate().filter(first).count() > MAX_RELATIONS
    };
    stack.len() > MAX_STACK
        || scope.frame.sources.len() > MAX_RELATIONS
        || scope.frame.outputs.len() > MAX_OUTPUTS
        || scope.status.arms > MAX_ARMS
        || scope.frame.ctes.as_ref().is_some_and(|ctes| ctes.len() > MAX_RELATIONS)
        || scope.levels().any(crowded)
        || cursor.is_stuck(env)
}

/// With `left` tokens to go, the EOS included: the tokens that close the statement, if they are due.
pub fn closing(env: &Env, cursor: &Cursor, left: usize) -> Option<Vec<u32>> {
    let (prices, overgrown) = (&env.shared.prices, is_overgrown(env, cursor));
    let config = &cursor.next.as_ref().unwrap_or(&cursor.node).config;
    let name = env.name_price.get(env).max(usize::from(config.scope.status.longest) + 2);
    let margin = margin(env, &config.scope, name);
    // A rough bound spares nearly every step the work of writing the completion.
    let entries = config
        .stack
        .iter()
        .map(|entry| prices.most[usize::from(entry.state)] + usize::from(entry.min) * prices.item);
    let scopes = config.scope.levels().map(|scope| {
        let owed = scope.unmet(env.dialect).count() * (prices.relation + 2 * name);
        owed + usize::from(scope.status.width.unwrap_or(0)) * prices.item + prices.relation
    });
    if !overgrown && entries.chain(scopes).sum::<usize>() + 2 * margin + 1 < left {
        return None;
    }
    let tokens = env.vocabulary.encode(&completion(env, cursor)?)?;
    (overgrown || tokens.len() + margin + 1 >= left).then_some(tokens)
}

/// The most that one token can add to the completion.
fn margin(env: &Env, scope: &Scope, name: usize) -> usize {
    let prices = &env.shared.prices;
    // `q.c`, and before FROM a subquery to provide it.
    let open = prices.words > 1 || scope.levels().any(|scope| scope.open_level(env.dialect).is_some());
    let column = 2 * name + 1 + if open { 2 * name + prices.relation } else { 0 };
    // A set operator or a new row, and as many items as the first has.
    let items =
        scope.levels().map(|scope| scope.status.width.unwrap_or(scope.status.items + 1)).max().unwrap_or(0);
    let arm =
        prices.relation + usize::from(items).min(MAX_WIDTH.max(scope.frame.outputs.len())) * prices.item;
    // A verb, its table and a column; or a join, its table and an alias.
    let table = if scope.status.verb.is_some() || scope.parent().is_none() {
        3 * name + prices.keyword
    } else {
        2 * name + prices.relation
    };
    let writes = Verb::ALL[1..].iter().any(|&verb| env.index().allows(verb));
    let table = if writes { table } else { table.min(2 * name + prices.relation) };
    prices.words * column.max(arm).max(table).max(prices.keyword) + prices.symbols
}

/// The text that finishes the statement.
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
        let hole = super::words::holes(self.env, &node.config, node.follow, Style::Bare).next()?;
        let mut names = Vec::new();
        if node.config.pattern(self.env, hole).is_none() {
            let mut collect = |offer: super::words::Offer| {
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
                if node.follow.contains(Hole::String as Terminal) { "''" } else { "(" }.into()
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
        let items: Vec<_> = columns
            .iter()
            .take(super::scope::MAX_ITEMS.into())
            .map(|key| format!("NULL AS {}", self.spell(key)))
            .collect();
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
