//! A parser configuration: the LR stack and the scope beside it. It is the oracle for what may come
//! next, and with the lexeme in progress it is all that a mask depends on.

use smallvec::SmallVec;

use super::Env;
use super::rules::{Hook, Reduction};
use super::scope::Scope;
use crate::lr::Action;
use crate::sql::syntax::{Terminal, Terminals};

bitflags::bitflags! {
    /// What the binder knows of a stack entry.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        // What a word may be. In FROM, COLUMN is a table and QUALIFIER a schema.
        const COLUMN = 1;
        const QUALIFIER = 1 << 1;
        const FUNCTION = 1 << 2;
        /// An output's name that may stand only as a whole key.
        const OUTPUT = 1 << 3;
        // What an expression is.
        const NAMED = 1 << 4;
        const CONSTANT = 1 << 5;
        const POSITION = 1 << 6;
        /// No operator may extend it.
        const WHOLE = 1 << 7;
        /// A column with enforced values; on an operator, the literal that follows is one of them.
        const ENFORCED = 1 << 8;
        /// The right side of a comparison follows.
        const COMPARED = 1 << 9;
        // Calls.
        const CALL = 1 << 10;
        const AGGREGATE = 1 << 11;
        const WINDOW = 1 << 12;
        const COUNT = 1 << 13;
        const TAKES_DISTINCT = 1 << 14;
        const TAKES_ORDER = 1 << 15;
        const SUBSTRING = 1 << 16;
        const TRIM = 1 << 17;
        const HAS_DISTINCT = 1 << 18;
        const HAS_ORDER = 1 << 19;
        // What kind of query follows.
        const CTE = 1 << 20;
        const DERIVED = 1 << 21;
        const EXISTS = 1 << 22;
        const LIST = 1 << 23;
        const ARM = 1 << 24;
        const UNION = 1 << 25;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Entry {
    pub state: u16,
    /// With `ENFORCED`, which of the role's value sets.
    pub values: u16,
    pub flags: Flags,
    /// Of a call: how many more arguments it needs and takes, the current one included.
    pub min: u8,
    pub max: u8,
}

impl Entry {
    pub const UNBOUNDED: u8 = u8::MAX;

    pub fn with(flags: Flags) -> Self {
        Self { flags, ..Self::default() }
    }

    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }
}

#[derive(Hash)]
pub struct Config {
    pub stack: SmallVec<[Entry; 24]>,
    pub scope: Scope,
}

impl Clone for Config {
    #[inline]
    fn clone(&self) -> Self {
        Self { stack: SmallVec::from_slice(&self.stack), scope: self.scope.clone() }
    }
}

/// Why a terminal cannot come next: the hook that refused it, or else the grammar.
pub type Refusal = Option<Hook>;

/// Names a configuration for the shared cache.
pub type Key = SmallVec<[u64; 24]>;

impl Config {
    pub fn start() -> Self {
        Self { stack: SmallVec::from_slice(&[Entry::default()]), scope: Scope::default() }
    }

    #[inline]
    pub fn top(&self) -> &Entry {
        &self.stack[self.stack.len() - 1]
    }

    /// Makes the reductions that `terminal` calls for, and returns the state that it then leads to.
    #[inline]
    pub fn prepare(&mut self, env: &Env, terminal: Terminal) -> Result<Option<u16>, Refusal> {
        loop {
            return match env.rules.syntax.tables.action(self.top().state, terminal) {
                Action::Reduce(production) => {
                    let reduction = &env.rules.reductions[usize::from(production)];
                    self.reduce(env, reduction).ok_or(reduction.hook)?;
                    continue;
                }
                Action::Shift(next) => Ok(Some(next)),
                Action::Accept => Ok(None),
                Action::Error => Err(None),
            };
        }
    }

    /// Takes a terminal that `follow` holds. `entry` carries what the lexeme's text told.
    pub fn shift(&mut self, env: &Env, terminal: Terminal, mut entry: Entry) -> Result<(), Refusal> {
        let Some(state) = self.prepare(env, terminal)? else { return Ok(()) };
        if env.rules.constants.contains(terminal) {
            entry.flags |= Flags::CONSTANT;
        }
        if let Some(hook) = env.rules.state(state).hook {
            if !self.permits(env, hook) {
                return Err(Some(hook));
            }
            self.shifted(env, hook, &mut entry);
        }
        // What the entry below was no longer matters, and forgetting it lets more states share a key.
        let below = self.stack.last_mut().expect("the stack is never empty");
        if terminal != env.rules.close
            && !below.has(Flags::CALL | Flags::COMPARED | Flags::ENFORCED | Flags::AGGREGATE | Flags::WINDOW)
        {
            *below = Entry { state: below.state, ..Entry::default() };
        }
        self.stack.push(Entry { state, ..entry });
        Ok(())
    }

    #[inline]
    fn reduce(&mut self, env: &Env, reduction: &Reduction) -> Option<()> {
        let kept = self.stack.len() - reduction.length;
        let entry = match reduction.hook {
            Some(hook) => self.reduced(env, hook, kept)?,
            None if reduction.length == 1 => self.stack[kept],
            None if reduction.length == 0 => Entry::with(self.top().flags & Flags::WHOLE),
            None => Entry::default(),
        };
        let stack = &mut self.stack[..];
        let entry =
            Entry { state: env.rules.syntax.tables.goto(stack[kept - 1].state, reduction.lhs), ..entry };
        match stack.get_mut(kept) {
            Some(first) => *first = entry,
            None => self.stack.push(entry),
        }
        if reduction.length > 1 {
            self.stack.truncate(kept + 1);
        }
        Some(())
    }

    /// Every terminal that may come next. It makes each reduction once, for all the terminals that call for it.
    pub fn follow(&self, env: &Env) -> Terminals {
        let mut live = Terminals::ALL - env.lexicon().banned;
        if self.top().has(Flags::CALL) && self.top().max == 0 && self.entered_by(env, env.rules.open) {
            live = Terminals::of(env.rules.close);
        }
        match env.rules.state(self.top().state).reductions[..] {
            [] => self.shiftable(env, live),
            _ => self.clone().follow_among(env, live),
        }
    }

    fn entered_by(&self, env: &Env, terminal: Terminal) -> bool {
        env.rules.state(self.top().state).terminal == Some(terminal)
    }

    fn follow_among(&mut self, env: &Env, mut live: Terminals) -> Terminals {
        let mut found = Terminals::default();
        loop {
            found |= self.shiftable(env, live);
            let reductions = &env.rules.state(self.top().state).reductions;
            let mut wanted = reductions.iter().filter(|(lookahead, _)| !(*lookahead & live).is_empty());
            let Some((lookahead, reduction)) = wanted.next() else { return found };
            for (lookahead, other) in wanted {
                found |= self.follow_aside(env, other, live & *lookahead);
            }
            live = live & *lookahead;
            if self.reduce(env, reduction).is_none() {
                return found;
            }
        }
    }

    /// What follows from a reduction that is not the usual one here. The configuration is left as it was.
    fn follow_aside(&mut self, env: &Env, reduction: &Reduction, live: Terminals) -> Terminals {
        let (top, length) = (*self.top(), self.stack.len());
        let below = self.stack[length - reduction.length - 1].state;
        let next = env.rules.state(env.rules.syntax.tables.goto(below, reduction.lhs));
        if reduction.hook.is_some() || reduction.length > 1 || !next.reductions.is_empty() {
            let mut branch = self.clone();
            return branch
                .reduce(env, reduction)
                .map_or_else(Terminals::default, |()| branch.follow_among(env, live));
        }
        // Most lead straight to a shift, and are easier undone than cloned.
        let found =
            self.reduce(env, reduction).map_or_else(Terminals::default, |()| self.shiftable(env, live));
        self.stack.truncate(length);
        self.stack[length - 1] = top;
        found
    }

    #[inline]
    fn shiftable(&self, env: &Env, live: Terminals) -> Terminals {
        let state = env.rules.state(self.top().state);
        let mut shifts = state.shifts & live;
        if shifts.is_empty() {
            return shifts;
        }
        if self.top().has(Flags::WHOLE) {
            let ends =
                state.hooked.iter().filter(|(_, hook)| matches!(hook, Hook::Between | Hook::NextMember));
            return shifts & ends.map(|&(terminal, _)| terminal).chain([env.rules.close]).collect();
        }
        for &(terminal, hook) in &state.hooked {
            if shifts.contains(terminal) && !self.permits(env, hook) {
                shifts = shifts - Terminals::of(terminal);
            }
        }
        shifts
    }

    /// The entries down to this query's `SELECT`, on which symbols and literals depend until one closes it.
    pub fn query_depth(&self, env: &Env) -> usize {
        let select =
            self.stack.iter().rposition(|entry| env.rules.state(entry.state).hook == Some(Hook::Select));
        self.stack.len() - select.unwrap_or(0)
    }

    /// Adds a summary of the scope, and the top `depth` entries. Neither holds a name.
    #[inline]
    pub fn key(&self, env: &Env, depth: usize, key: &mut Key) {
        key.push(self.scope.summary(env));
        key.extend(self.stack[self.stack.len() - depth..].iter().map(|entry| {
            let bytes = u16::from_le_bytes([entry.min, entry.max]);
            u64::from(entry.state) << 48 | u64::from(bytes) << 32 | u64::from(entry.flags.bits())
        }));
    }
}
