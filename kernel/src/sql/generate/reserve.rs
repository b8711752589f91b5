//! When the completion must be written: once the budget no longer covers it plus the margin, which is
//! the most that one more token can add to it, or once the statement has outgrown a cap.

use super::Env;
use super::completion::completion;
use super::config::Config;
use super::cursor::Cursor;
use super::scope::{MAX_WIDTH, Obligation, Scope};
use crate::sql::role::Verb;

/// Past any of these a statement is closed, whatever its budget.
const MAX_STACK: usize = 64;
const MAX_OBLIGATIONS: usize = 128;
const MAX_RELATIONS: usize = 20;
const MAX_OUTPUTS: usize = 1_000;
const MAX_ARMS: u16 = 64;

pub fn is_overgrown(env: &Env, cursor: &Cursor) -> bool {
    let Config { stack, scope } = &cursor.node.config;
    let crowded = |scope: &Scope| {
        let owed = &scope.frame.obligations;
        let first = |(nth, one): &(usize, &Obligation)| {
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
    // A vocabulary may lack the bytes of a completion. Then the text is cut off, and reported as closed.
    let Some(tokens) = completion(env, cursor).and_then(|text| env.vocabulary.encode(&text)) else {
        return (overgrown || left <= 1).then(Vec::new);
    };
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
    // A join and its table; or a write's verb, table and first column.
    let writes = Verb::ALL.iter().any(|&verb| verb != Verb::Select && env.index().allows(verb));
    let table = if writes && scope.parent().is_none() {
        3 * name + prices.keyword
    } else {
        2 * name + prices.relation
    };
    prices.words * column.max(arm).max(table).max(prices.keyword) + prices.symbols
}
