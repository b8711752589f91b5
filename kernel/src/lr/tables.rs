//! Dense action and goto tables, with yacc's precedence rules. Any other conflict is an error.

use std::cmp::Ordering;

use super::{Assoc, Automaton, END, Grammar, Item, Precedence, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Shift(u16),
    Reduce(u16),
    Accept,
    Error,
}

/// A place where one terminal of look-ahead does not decide what to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub state: u16,
    pub terminal: usize,
    /// The productions that could be reduced.
    pub productions: Vec<usize>,
    /// Whether the terminal could be shifted (or the input accepted) instead.
    pub shift: bool,
    /// A shortest sequence of symbols that leads to the state.
    pub example: Vec<Symbol>,
}

pub struct Tables {
    terminals: usize,
    nonterminals: usize,
    actions: Vec<Action>,
    gotos: Vec<u16>,
    automaton: Automaton,
}

impl Tables {
    /// No more conflicts than this are reported.
    pub const MAX_CONFLICTS: usize = 1_000;
    /// What [`Tables::goto`] gives where the state has no transition.
    pub const NO_GOTO: u16 = u16::MAX;

    /// The tables of a built-in grammar. For a user's, give [`Automaton::build`] a budget and use [`Tables::new`].
    ///
    /// # Panics
    /// If the grammar needs more than [`Automaton::MAX_STATES`] states.
    pub fn build(grammar: &Grammar) -> Result<Self, Vec<Conflict>> {
        let automaton = Automaton::build(grammar, Automaton::MAX_STATES);
        Self::new(grammar, automaton.expect("a built-in grammar fits 16-bit states"))
    }

    pub fn new(grammar: &Grammar, automaton: Automaton) -> Result<Self, Vec<Conflict>> {
        let (terminals, nonterminals) = (grammar.terminals, grammar.nonterminals);
        let mut actions = vec![Action::Error; automaton.states() * terminals];
        let mut gotos = vec![Self::NO_GOTO; automaton.states() * nonterminals];
        let mut conflicts = Vec::new();
        actions[usize::from(Automaton::ACCEPTING) * terminals + END] = Action::Accept;
        for (index, row) in actions.chunks_mut(terminals).enumerate() {
            let state = index as u16;
            for &(symbol, target) in automaton.transitions(state) {
                match symbol {
                    Symbol::T(terminal) => row[terminal] = Action::Shift(target),
                    Symbol::N(nonterminal) => gotos[index * nonterminals + nonterminal] = target,
                }
            }
            // More reductions than terminals mean a conflict, so those left out cannot hide one.
            let mut reductions: Vec<(usize, u16)> =
                automaton.reductions(state).take(16 * terminals).collect();
            reductions.sort();
            for group in reductions.chunk_by(|a, b| a.0 == b.0) {
                let (terminal, shift) = (group[0].0, row[group[0].0]);
                match decide(grammar, shift, group) {
                    Some(action) => row[terminal] = action,
                    None if conflicts.len() == Self::MAX_CONFLICTS => return Err(conflicts),
                    None => conflicts.push(Conflict {
                        state,
                        terminal,
                        productions: group.iter().map(|&(_, production)| production.into()).collect(),
                        shift: shift != Action::Error,
                        example: automaton.prefix(state),
                    }),
                }
            }
        }
        if !conflicts.is_empty() {
            return Err(conflicts);
        }
        Ok(Self { terminals, nonterminals, actions, gotos, automaton })
    }

    pub fn states(&self) -> usize {
        self.automaton.states()
    }

    #[inline]
    pub fn action(&self, state: u16, terminal: usize) -> Action {
        self.actions[usize::from(state) * self.terminals + terminal]
    }

    #[inline]
    pub fn goto(&self, state: u16, nonterminal: usize) -> u16 {
        self.gotos[usize::from(state) * self.nonterminals + nonterminal]
    }

    /// The items that entered `state`. The implicit `accept: start` production is never listed.
    pub fn kernel(&self, state: u16) -> &[Item] {
        self.automaton.kernel(state)
    }
}

/// Chooses among a shift (`Error` if there is none) and the reductions on the same terminal.
fn decide(grammar: &Grammar, shift: Action, reductions: &[(usize, u16)]) -> Option<Action> {
    let &[(terminal, index)] = reductions else { return None };
    let reduce = Action::Reduce(index);
    if shift == Action::Error {
        return Some(reduce);
    }
    let of_terminal = |terminal: usize| -> Option<Precedence> { *grammar.precedence.get(terminal)? };
    let production = &grammar.productions[usize::from(index)];
    let last_terminal = production.rhs.iter().rev().find_map(|symbol| match *symbol {
        Symbol::T(terminal) => Some(terminal),
        Symbol::N(_) => None,
    });
    let behind = production.precedence.or_else(|| of_terminal(last_terminal?))?;
    let ahead = of_terminal(terminal)?;
    Some(match (behind.level.cmp(&ahead.level), ahead.assoc) {
        (Ordering::Greater, _) | (Ordering::Equal, Assoc::Left) => reduce,
        (Ordering::Less, _) | (Ordering::Equal, Assoc::Right) => shift,
        (Ordering::Equal, Assoc::None) => Action::Error,
    })
}
