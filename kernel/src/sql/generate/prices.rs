//! What text costs in tokens. The reserve's bounds are sums of these.

use std::sync::OnceLock;

use super::Env;
use super::rules::Rules;
use crate::lr::Symbol;
use crate::sql::REFUSAL;
use crate::sql::dialect::{Class, continues_word};
use crate::sql::syntax::Terminal;
use crate::vocabulary::Vocabulary;

/// A shortest derivation: how many tokens it takes, and its first terminal.
pub type Yield = (usize, Option<Terminal>);
pub const NEVER: Yield = (usize::MAX / 4, None);

/// What the fixed parts of a completion cost in one vocabulary, in tokens.
pub struct Prices {
    /// By state and kernel item: the rest of the item.
    pub rests: Vec<Vec<Yield>>,
    /// By state: the costliest of those.
    pub most: Vec<usize>,
    /// `, NULL`
    pub item: usize,
    /// ` FROM (SELECT NULL AS c) AS q`, less the two names.
    pub relation: usize,
    /// The most that one keyword, or the name of a function, commits to.
    pub keyword: usize,
    /// The most that one token's symbols commit to.
    pub symbols: usize,
    /// The most words that one token starts.
    pub words: usize,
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
    pub fn get(&self, env: &Env) -> usize {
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
                    .map(|name| env.dialect.key(Class::Relation, name, true));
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
