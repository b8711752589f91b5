//! The functions and types that the mask writes. Roles with the same function grants share one lexicon,
//! and with it every cached piece of a mask.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use super::config::{Entry, Flags};
use super::names::{NameSet, Sort, fresh_id};
use super::rules::{Hook, Rules};
use super::word::Word;
use crate::cache::Cache;
use crate::sql::Name;
use crate::sql::dialect::Dialect;
use crate::sql::functions::{Functions, Signature, Use};
use crate::sql::role::Role;
use crate::sql::syntax::{Purpose, Syntax, Terminal, Terminals};

const CACHE_BYTES: usize = 16 << 20;
/// Those that are valid only in some places, or only with literal arguments. `check` takes them.
const NEVER: [&str; 7] = ["convert", "grouping", "grouping_id", "interval", "json_value", "mode", "row"];
/// MySQL's grammar takes only a literal for the arguments past this many.
const MYSQL_LITERALS: [(&str, usize); 10] = [
    ("curtime", 0),
    ("lag", 1),
    ("lead", 1),
    ("now", 0),
    ("nth_value", 1),
    ("ntile", 0),
    ("sysdate", 0),
    ("utc_date", 0),
    ("utc_time", 0),
    ("utc_timestamp", 0),
];

pub struct Lexicon {
    /// 0 for the built-in functions, in every process.
    pub id: u64,
    pub scalars: NameSet,
    pub aggregates: NameSet,
    pub windows: NameSet,
    pub types: NameSet,
    /// The keywords of functions that are not granted.
    pub banned: Terminals,
    /// Every word that means something, whatever the catalog, and what each means.
    pub words: NameSet,
    meanings: Box<[Meaning]>,
}

pub struct Meaning {
    pub keyword: Option<Terminal>,
    /// A function's stack entry.
    pub call: Option<Entry>,
    pub reserved: bool,
    /// It is an alias only after `AS`.
    pub needs_as: bool,
}

impl Lexicon {
    pub fn of(role: &Role) -> Arc<Self> {
        static BUILT_IN: [OnceLock<Arc<Lexicon>>; 4] = [const { OnceLock::new() }; 4];
        static CHOSEN: LazyLock<Cache<(Dialect, Functions), Arc<Lexicon>>> =
            LazyLock::new(|| Cache::new(CACHE_BYTES));
        let dialect = role.catalog.dialect;
        let build = |id| Arc::new(Self::new(id, dialect, &role.functions));
        match &role.functions {
            Cow::Borrowed(_) => BUILT_IN[dialect as usize].get_or_init(|| build(0)).clone(),
            Cow::Owned(functions) => CHOSEN.get_or_insert_with((dialect, functions.clone()), || {
                (build(fresh_id()), (128 << 10) + 256 * functions.iter().count())
            }),
        }
    }

    #[inline]
    pub fn meaning(&self, word: &Word) -> &Meaning {
        let at = word.range(&self.words).next().filter(|&at| self.words.keys[at].len() == word.text.len());
        at.map_or(&Meaning { keyword: None, call: None, reserved: false, needs_as: false }, |at| {
            &self.meanings[at]
        })
    }

    fn new(id: u64, dialect: Dialect, functions: &Functions) -> Self {
        let rules = Rules::of(dialect);
        let callable = |name: &Name| {
            let keyword = rules.syntax.terminal(name).is_some_and(|id| rules.leading.contains(id));
            let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let soft = matches!(&**name, "date" | "timestamp") || name == "time" && dialect == Dialect::Mysql;
            plain && name.starts_with(char::is_alphabetic) && (!keyword || soft) && !NEVER.contains(&&**name)
        };
        let entries = functions.iter().filter(|(name, _)| callable(name));
        let calls: FxHashMap<_, _> =
            entries.filter_map(|(name, all)| Some((name.clone(), entry(dialect, name, all)?))).collect();
        let set = |flags: Flags| {
            let chosen =
                calls.iter().filter(|(_, entry)| entry.flags & (Flags::AGGREGATE | Flags::WINDOW) == flags);
            NameSet::new(Sort::Words, chosen.map(|(name, _)| name.clone()).collect())
        };
        let granted = |terminal: &usize| {
            rules.syntax.spellings[*terminal].iter().all(|name| functions.get(name).is_some())
        };
        let (known, checked) = (dialect.words(), Syntax::of(dialect, Purpose::Check));
        let keywords =
            [rules.syntax, checked].into_iter().flat_map(|syntax| syntax.spellings.iter().flatten());
        let listed = known.reserved.iter().chain(&known.labels).chain(&known.types).map(|&word| word.into());
        let words = NameSet::new(
            Sort::Words,
            keywords.map(Name::from).chain(listed).chain(calls.keys().cloned()).collect(),
        );
        let meaning = |word: &Name| Meaning {
            keyword: rules.syntax.terminal(word),
            call: calls.get(word).copied(),
            reserved: known.reserved.contains(&**word),
            needs_as: known.labels.contains(&**word) || checked.terminal(word).is_some(),
        };
        Self {
            id,
            scalars: set(Flags::empty()),
            aggregates: set(Flags::AGGREGATE),
            windows: set(Flags::WINDOW),
            types: NameSet::new(Sort::Words, dialect.words().types.iter().map(|&name| name.into()).collect()),
            banned: rules
                .hooked(&[Hook::Grant, Hook::Ordered])
                .iter()
                .filter(|terminal| !granted(terminal))
                .collect(),
            meanings: words.keys.iter().map(meaning).collect(),
            words,
        }
    }
}

fn entry(dialect: Dialect, name: &str, signatures: &[Signature]) -> Option<Entry> {
    let returns_rows = |all: &[Signature]| all.iter().any(|signature| signature.usage == Use::Table);
    if dialect.words().functions.get(name).is_some_and(returns_rows) {
        return None;
    }
    let Signature { usage, min, mut max } = signatures[0];
    if let Some(&(_, most)) =
        MYSQL_LITERALS.iter().find(|(known, _)| dialect == Dialect::Mysql && *known == name)
    {
        max = max.min(most);
    }
    let placed = match usage {
        Use::Aggregate => Flags::AGGREGATE,
        Use::Window => Flags::WINDOW,
        Use::Scalar | Use::Table => Flags::empty(),
    };
    let syntax = match name {
        "count" => Flags::COUNT | Flags::TAKES_DISTINCT,
        "avg" | "max" | "min" | "sum" | "total" => Flags::TAKES_DISTINCT,
        "array_agg" | "group_concat" | "list" | "string_agg" => Flags::TAKES_DISTINCT | Flags::TAKES_ORDER,
        "substring" => Flags::SUBSTRING,
        "trim" => Flags::TRIM,
        _ => Flags::empty(),
    };
    let byte = |count: usize| u8::try_from(count).unwrap_or(Entry::UNBOUNDED);
    (min <= max).then(|| Entry {
        min: byte(min),
        max: byte(max),
        ..Entry::with(Flags::FUNCTION | placed | syntax)
    })
}
