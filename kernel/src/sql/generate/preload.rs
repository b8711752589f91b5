//! Fills the shared cache before any tenant needs it, by replaying common shapes of statement over a
//! made-up catalog. A piece holds no name, so those found here serve every schema.

use std::cmp::Reverse;
use std::sync::Arc;

use super::cursor::{Cursor, Lexeme};
use super::names::Style;
use super::piece::{Opening, Piece, Then};
use super::shared::{Shared, Site};
use super::{Env, fill, snapshot};
use crate::sql::catalog::Catalog;
use crate::sql::dialect::Dialect;
use crate::sql::role::Role;
use crate::sql::syntax::Hole;
use crate::vocabulary::Vocabulary;

const TABLES: [(&str, &[&str]); 2] = [
    ("shop", &["id", "town", "size", "kind", "age", "date", "shop"]),
    ("sale", &["shop_id", "item", "cost"]),
];
/// What `<tests>` stands for in a statement, with `x` as its operand.
const TESTS: &str =
    r#"x = 1 AND x < 2 AND x = "a" AND x = 'a' OR x > 3 OR x != "a" OR x = 'a' AND x BETWEEN 1 AND 2"#;
const USUAL_SITES: usize = 12;
const ROLE: &str = r#"{
    "functions": {"defaults": true, "allow": [], "deny": []},
    "grants": [{"table": 0, "select": null}, {"table": 1, "select": null}]
}"#;

/// Loads what an earlier call returned. Without that it builds the tables, and returns them to be stored.
pub fn preload(dialect: Dialect, vocabulary: &Arc<Vocabulary>, stored: Option<&[u8]>) -> Option<Vec<u8>> {
    let mut built = None;
    shared(dialect, vocabulary, stored, |shared| built = Some(snapshot::write(dialect, vocabulary, shared)));
    built
}

pub fn is_preloaded(dialect: Dialect, vocabulary: &Vocabulary) -> bool {
    vocabulary.shares::<Arc<Shared>>(&dialect.to_string())
}

/// `on_built` sees the tables before any tenant has added to them.
pub(super) fn shared(
    dialect: Dialect,
    vocabulary: &Arc<Vocabulary>,
    stored: Option<&[u8]>,
    on_built: impl FnOnce(&Shared),
) -> Arc<Shared> {
    let memo = vocabulary.shared(&dialect.to_string(), || {
        let loaded = stored.and_then(|bytes| snapshot::read(dialect, vocabulary, bytes));
        let built = loaded.is_none();
        let shared = Arc::new(loaded.unwrap_or_else(|| Shared::new(dialect, vocabulary)));
        replay(dialect, vocabulary, &shared);
        if built {
            on_built(&shared);
        }
        shared
    });
    Arc::clone(&memo)
}

fn replay(dialect: Dialect, vocabulary: &Arc<Vocabulary>, shared: &Arc<Shared>) {
    let named = |name: &&str| serde_json::json!({"name": name});
    let tables = TABLES.map(|(name, columns)| serde_json::json!({"name": name, "columns": columns.iter().map(named).collect::<Vec<_>>()}));
    let catalog = serde_json::json!({"dialect": dialect.to_string(), "tables": tables}).to_string();
    let role =
        Catalog::from_json(catalog.as_bytes()).and_then(|catalog| Role::from_json(catalog, ROLE.as_bytes()));
    let env = Env::with(
        Arc::new(role.expect("the catalog and the role are valid")),
        vocabulary.clone(),
        shared.clone(),
    );
    let (mut row, mut met) = (vec![0; vocabulary.words()], Vec::new());
    for statement in include_str!("common.sql").lines() {
        let statement = match statement.split_once("<tests>") {
            Some((before, after)) => {
                let (before, operand) = before.rsplit_once(' ').expect("an operand comes before the tests");
                format!("{before} {}{after}", TESTS.replace('x', operand))
            }
            None => statement.into(),
        };
        // Double quotes make a string only in SQLite.
        let statement = if dialect == Dialect::Sqlite { statement } else { statement.replace('"', "'") };
        let mut cursor = Cursor::start(&env);
        fill::fill(&env, &cursor, &mut row);
        for byte in statement.bytes() {
            cursor = cursor.advance(&env, &[byte]).expect("every dialect takes these statements");
            fill::fill(&env, &cursor, &mut row);
            met.extend(piece_after(&env, &cursor));
        }
    }
    shared.usual.get_or_init(|| usual_sites(&met));
}

/// If a lexeme may end at the cursor.
fn piece_after(env: &Env, cursor: &Cursor) -> Option<Arc<Piece>> {
    let between = match cursor.lexeme {
        Lexeme::Word(_) => Cursor::after(cursor.next.as_ref()?),
        Lexeme::Text(_) => return None,
        _ => cursor.clone(),
    };
    Some(env.shared.piece(env, &between, env.shared.root(Style::Bare)))
}

fn usual_sites(pieces: &[Arc<Piece>]) -> Vec<(Then, Arc<Site>)> {
    let named = |opening: &&Opening| {
        matches!(opening.then, Then::Operand { .. } | Then::Member | Then::Name(Hole::Operand | Hole::Table))
    };
    let mut openings: Vec<_> = pieces.iter().flat_map(|piece| &piece.openings).filter(named).collect();
    openings.sort_by_key(|opening| opening.site.id);
    let mut sites: Vec<_> = openings.chunk_by(|a, b| a.site.id == b.site.id).collect();
    sites.sort_by_key(|uses| Reverse(uses.len()));
    sites.iter().take(USUAL_SITES).map(|uses| (uses[0].then, uses[0].site.clone())).collect()
}
