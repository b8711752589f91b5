//! LALR(1) tables from a context-free grammar.
//!
//! [`Automaton`] holds the LR(0) states with their look-aheads, conflicts and all; [`Tables`] is its
//! deterministic form. The tables are dense and have no default reductions, which costs memory and lets a
//! mask read a state's terminals straight from its row.

mod automaton;
mod lookahead;
mod sets;
mod tables;
#[cfg(test)]
mod tests;

pub use automaton::{Automaton, Item};
pub use sets::{Sets, components};
pub use tables::{Action, Conflict, Tables};

/// The terminal that stands for the end of the input. No production may use it.
pub const END: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    T(usize),
    N(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assoc {
    Left,
    Right,
    None,
}

/// A higher level binds tighter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precedence {
    pub level: usize,
    pub assoc: Assoc,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Production {
    pub lhs: usize,
    pub rhs: Vec<Symbol>,
    /// Overrides the precedence of the last terminal, as yacc's `%prec` does.
    pub precedence: Option<Precedence>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grammar {
    /// How many terminals there are, [`END`] included.
    pub terminals: usize,
    pub nonterminals: usize,
    pub start: usize,
    pub productions: Vec<Production>,
    /// By terminal. Terminals past its end have no precedence.
    pub precedence: Vec<Option<Precedence>>,
}

impl Grammar {
    /// Which nonterminals derive the empty string.
    pub fn nullable(&self) -> Vec<bool> {
        let mut nullable = vec![false; self.nonterminals];
        let mut unproven: Vec<usize> = self.productions.iter().map(|p| p.rhs.len()).collect();
        let mut users = vec![Vec::new(); self.nonterminals];
        for (index, production) in self.productions.iter().enumerate() {
            for symbol in &production.rhs {
                if let Symbol::N(n) = *symbol {
                    users[n].push(index);
                }
            }
        }
        let mut proven: Vec<usize> = (0..unproven.len()).filter(|&p| unproven[p] == 0).collect();
        while let Some(index) = proven.pop() {
            let lhs = self.productions[index].lhs;
            if !std::mem::replace(&mut nullable[lhs], true) {
                for &user in &users[lhs] {
                    unproven[user] -= 1;
                    if unproven[user] == 0 {
                        proven.push(user);
                    }
                }
            }
        }
        nullable
    }

    /// The indices of each nonterminal's productions.
    pub fn alternatives(&self) -> Vec<Vec<usize>> {
        let mut alternatives = vec![Vec::new(); self.nonterminals];
        for (index, production) in self.productions.iter().enumerate() {
            alternatives[production.lhs].push(index);
        }
        alternatives
    }
}
