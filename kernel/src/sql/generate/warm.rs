//! Lists ahead of time the tokens that a role's first statements would wait for: those that start a name
//! at the usual sites, and those that go on where many names fork. The rest are listed when first needed.

use super::Env;
use super::names::Style;
use super::piece::Then;
use crate::sql::syntax::Hole;

/// Of more tables than this, few are ever named, so listing each would mostly waste memory.
const FEW_TABLES: usize = 32;

pub fn warm(env: &Env) {
    let (index, usual) = (env.index(), env.shared.usual.get().map_or(&[][..], Vec::as_slice));
    let sites = |not: Then| usual.iter().filter(move |(then, _)| *then != not).map(|(_, site)| &**site);
    for (set, not) in [(&index.all.names, Then::Name(Hole::Table)), (&index.qualifiers, Then::Member)] {
        sites(not).for_each(|site| drop(env.spellings_at(set, site)));
        for (names, depth) in set.forks() {
            env.spellings(set, names, depth, env.shared.root(Style::Bare));
        }
    }
    let tables = if index.table_count() <= FEW_TABLES { FEW_TABLES } else { 0 };
    for columns in index.table_columns(&env.role).take(tables) {
        sites(Then::Name(Hole::Table)).for_each(|site| drop(env.spellings_at(&columns.names, site)));
    }
}
