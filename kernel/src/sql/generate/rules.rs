//! The mask's parse tables, arranged by state so that a step works on sets of terminals.

use std::sync::OnceLock;

use super::names::{NameSet, Sort};
use crate::lr::{Action, Production, Symbol};
use crate::sql::Name;
use crate::sql::dialect::Dialect;
use crate::sql::syntax::{Hole, Purpose, Syntax, Terminal, Terminals};

/// The places in `sql.grammar` where the binder has a say. `hooks.rs` says what it does at each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[rustfmt::skip]
pub enum Hook {
    // Queries.
    With, Recursive, OpenCte, OpenDerived, OpenExists, OpenList, Close, Select, Plain, Union, Combine, First,
    Item, NextItem, EndItems, Star, Where, Group, Having, Order, OrderOutputs, Key, Limit,
    // FROM.
    From, NoFrom, EndFrom, Comma, Join, OuterJoin, On, EndOn, Using, Table, Relation,
    // Writes.
    Insert, Update, Delete, Target, NextTarget, EndTargets, AllTargets, Assign, OpenRow, NextCell, CloseRow, Returning,
    // Expressions.
    Column, Dot, Qualified, Sign, Parentheses, Equal, Compare, Between, Member, NextMember,
    // Calls.
    Grant, OpenCall, NoArguments, CountAll, DistinctArguments, NextArgument, OrderArguments, Separator, InnerKey,
    Substring, Trim, CloseCall, Invocation, Filter, Over, EndCall, EndOver, Ordered, EndOrdered,
}

#[derive(Clone, Copy)]
pub struct Reduction {
    pub length: usize,
    pub lhs: usize,
    pub hook: Option<Hook>,
}

#[derive(Default)]
pub struct State {
    /// The terminal that leads here, and its hook.
    pub terminal: Option<Terminal>,
    pub hook: Option<Hook>,
    pub shifts: Terminals,
    /// The shifts that have a hook.
    pub hooked: Vec<(Terminal, Hook)>,
    /// Each with its lookahead.
    pub reductions: Vec<(Terminals, Reduction)>,
    /// A key of `GROUP BY` or `ORDER BY` starts here.
    pub starts_key: bool,
}

pub struct Rules {
    pub syntax: &'static Syntax,
    pub states: Vec<State>,
    /// By production.
    pub reductions: Vec<Reduction>,
    pub keywords: Terminals,
    /// The keywords that may begin an expression.
    pub leading: Terminals,
    pub symbols: Vec<(&'static [u8], Terminal)>,
    /// `NULL`, `TRUE`, `FALSE` and strings, which cannot be a key.
    pub constants: Terminals,
    pub open: Terminal,
    pub close: Terminal,
    pub dot: Terminal,
}

impl Rules {
    pub fn of(dialect: Dialect) -> &'static Self {
        static BUILT: [OnceLock<Rules>; 4] = [const { OnceLock::new() }; 4];
        BUILT[dialect as usize].get_or_init(|| Self::new(Syntax::of(dialect, Purpose::Mask)))
    }

    fn new(syntax: &'static Syntax) -> Self {
        let (tables, productions) = (&syntax.tables, &syntax.grammar.productions);
        let hook = |production: u16, at: usize| {
            syntax.notes[usize::from(production)].hooks[at].map(|name| name.parse().expect("a known hook"))
        };
        let entering = |state| {
            tables.kernel(state).iter().find_map(|&(production, dot)| hook(production, usize::from(dot) - 1))
        };
        let terminal = |spelling| syntax.terminal(spelling).expect("every dialect has it");
        let close = terminal(")");
        let keys = ["key", "group_key"].map(|name| syntax.nonterminal(name));
        let reduction = |(rule, id): (&Production, u16)| {
            let length = rule.rhs.len();
            Reduction { length, lhs: rule.lhs, hook: hook(id, length) }
        };
        let reductions: Vec<_> = productions.iter().zip(0..).map(reduction).collect();
        let state = |id: u16| {
            let mut state = State { hook: entering(id), ..State::default() };
            state.starts_key = keys.iter().any(|&key| tables.goto(id, key) != crate::lr::Tables::NO_GOTO);
            if let Some(&(production, dot)) = tables.kernel(id).first()
                && let Symbol::T(terminal) = productions[usize::from(production)].rhs[usize::from(dot) - 1]
            {
                state.terminal = Some(terminal);
            }
            let mut lookaheads = std::collections::BTreeMap::<u16, Terminals>::new();
            for terminal in syntax.expected(id).iter() {
                match tables.action(id, terminal) {
                    Action::Reduce(production) => {
                        *lookaheads.entry(production).or_default() |= Terminals::of(terminal)
                    }
                    action => {
                        state.shifts |= Terminals::of(terminal);
                        if let Action::Shift(next) = action {
                            state.hooked.extend(entering(next).map(|hook| (terminal, hook)));
                        }
                    }
                }
            }
            state.reductions =
                lookaheads.into_iter().map(|(id, set)| (set, reductions[usize::from(id)])).collect();
            // The one that can end a statement or a subquery has the longest chain after it, so it goes first.
            state.reductions.sort_by_key(|(lookahead, _)| {
                !lookahead.contains(close) && !lookahead.contains(Hole::End as Terminal)
            });
            state
        };
        let states: Vec<_> = (0..tables.states() as u16).map(state).collect();

        let spellings = syntax
            .spellings
            .iter()
            .zip(0..)
            .flat_map(|(all, id)| all.iter().map(move |one| (one.as_bytes(), id)));
        let (words, symbols): (Vec<_>, Vec<_>) =
            spellings.partition(|(spelling, _)| spelling[0].is_ascii_alphabetic());
        let keywords: Terminals = words.into_iter().map(|(_, id)| id).collect();
        let operands = states.iter().filter(|state| state.shifts.contains(Hole::Operand as Terminal));
        Self {
            syntax,
            keywords,
            leading: operands.fold(keywords, |leading, state| leading & state.shifts),
            symbols,
            constants: [terminal("null"), terminal("true"), Hole::String as Terminal].into_iter().collect(),
            open: terminal("("),
            close,
            dot: terminal("."),
            states,
            reductions,
        }
    }

    #[inline]
    pub fn state(&self, id: u16) -> &State {
        &self.states[usize::from(id)]
    }

    /// The terminals whose shift has one of these hooks.
    pub fn hooked(&self, hooks: &[Hook]) -> Terminals {
        let entered = self.states.iter().filter(|state| state.hook.is_some_and(|hook| hooks.contains(&hook)));
        entered.filter_map(|state| state.terminal).collect()
    }
}

pub fn spell(syntax: &Syntax, keywords: Terminals) -> NameSet {
    NameSet::new(
        Sort::Words,
        keywords.iter().flat_map(|terminal| &syntax.spellings[terminal]).map(Name::from).collect(),
    )
}
