//! A context-free grammar in plain form, and the facts about it that several passes need.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use crate::lr::{self, Automaton, Conflict, Symbol, Tables};

const MAX_STATES: usize = 20_000;
const MAX_TABLE_CELLS: usize = 1 << 24;

pub type Body = Vec<Symbol>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// For a helper, the name of the rule that it was made for.
    pub name: String,
    pub helper: bool,
    pub bodies: Vec<Body>,
}

/// Rule 0 is the start, and terminal 0 the end of the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    pub terminals: usize,
    pub rules: Vec<Rule>,
}

/// The cheapest derivation of each nonterminal that has one: its cost, and the body that it starts with.
pub struct Cheapest(Vec<Option<(u32, Body)>>);

impl Cheapest {
    /// Knuth's generalisation of Dijkstra's search. A terminal with no cost cannot be written.
    pub fn new(
        productions: &[(usize, &[Symbol])],
        count: usize,
        cost: impl Fn(usize) -> Option<u32>,
    ) -> Self {
        let mut users = vec![Vec::new(); count];
        let (mut unknown, mut sums) = (vec![0; productions.len()], vec![0_u32; productions.len()]);
        let mut ready = BinaryHeap::new();
        for (index, (_, body)) in productions.iter().enumerate() {
            for &symbol in *body {
                match symbol {
                    Symbol::T(terminal) => match cost(terminal) {
                        Some(cost) => sums[index] = sums[index].saturating_add(cost),
                        None => unknown[index] += 1,
                    },
                    Symbol::N(rule) => {
                        users[rule].push(index);
                        unknown[index] += 1;
                    }
                }
            }
            ready.extend((unknown[index] == 0).then_some(Reverse((sums[index], index))));
        }
        let mut best = vec![None; count];
        while let Some(Reverse((sum, index))) = ready.pop() {
            let (rule, body) = productions[index];
            if best[rule].is_none() {
                best[rule] = Some((sum, body.to_vec()));
                for &user in &users[rule] {
                    (sums[user], unknown[user]) = (sums[user].saturating_add(sum), unknown[user] - 1);
                    ready.extend((unknown[user] == 0).then_some(Reverse((sums[user], user))));
                }
            }
        }
        Self(best)
    }

    pub fn cost(&self, rule: usize) -> Option<u32> {
        self.0[rule].as_ref().map(|best| best.0)
    }

    /// The terminals of the symbol's cheapest derivation. A nonterminal that has none gives nothing.
    pub fn terminals(&self, symbol: Symbol) -> impl Iterator<Item = usize> + '_ {
        let mut open = vec![symbol];
        std::iter::from_fn(move || {
            loop {
                match open.pop()? {
                    Symbol::T(terminal) => return Some(terminal),
                    Symbol::N(rule) => open.extend(self.0[rule].iter().flat_map(|best| best.1.iter().rev())),
                }
            }
        })
    }
}

impl Rules {
    pub fn productions(&self) -> impl Iterator<Item = (usize, &[Symbol])> {
        let rules = self.rules.iter().enumerate();
        rules.flat_map(|(index, rule)| rule.bodies.iter().map(move |body| (index, &body[..])))
    }

    /// Symbols and productions, together.
    pub fn size(&self) -> usize {
        self.productions().map(|(_, body)| body.len() + 1).sum()
    }

    /// Numbers terminals and nonterminals in one range, terminals first.
    pub fn index(&self, symbol: Symbol) -> usize {
        match symbol {
            Symbol::T(terminal) => terminal,
            Symbol::N(rule) => self.terminals + rule,
        }
    }

    pub fn cheapest(&self, cost: impl Fn(usize) -> Option<u32>) -> Cheapest {
        Cheapest::new(&self.productions().collect::<Vec<_>>(), self.rules.len(), cost)
    }

    /// Without repeated bodies, and without whatever no sentence of `writable` terminals uses. `None` if
    /// there is no such sentence.
    pub fn reduced(mut self, writable: impl Fn(usize) -> bool) -> Option<Self> {
        let cheapest = self.cheapest(|terminal| writable(terminal).then_some(1));
        cheapest.cost(0)?;
        let useful = |symbol: &Symbol| match *symbol {
            Symbol::T(terminal) => writable(terminal),
            Symbol::N(rule) => cheapest.cost(rule).is_some(),
        };
        let (mut reached, mut open) = (vec![false; self.rules.len()], vec![0]);
        while let Some(index) = open.pop() {
            if !std::mem::replace(&mut reached[index], true) {
                let (bodies, mut seen) = (&mut self.rules[index].bodies, FxHashSet::default());
                bodies.retain(|body| {
                    body.iter().all(useful) && body[..] != [Symbol::N(index)] && seen.insert(body.clone())
                });
                open.extend(bodies.iter().flat_map(|body| nonterminals(body)));
            }
        }
        let kept: Vec<usize> = (0..reached.len()).filter(|&index| reached[index]).collect();
        let mut reached = reached.into_iter();
        self.rules.retain(|_| reached.next() == Some(true));
        for symbol in self.rules.iter_mut().flat_map(|rule| &mut rule.bodies).flatten() {
            if let Symbol::N(rule) = symbol {
                *rule = kept.partition_point(|index| index < rule);
            }
        }
        Some(self)
    }

    pub fn to_lr(&self) -> lr::Grammar {
        let production =
            |(lhs, rhs): (usize, &[Symbol])| lr::Production { lhs, rhs: rhs.into(), precedence: None };
        let productions = self.productions().map(production).collect();
        lr::Grammar {
            terminals: self.terminals,
            nonterminals: self.rules.len(),
            productions,
            ..Default::default()
        }
    }

    /// The number of LALR(1) states and their conflicts; `None` if the tables would be too large.
    pub fn lalr(&self) -> Option<(usize, Vec<Conflict>)> {
        let grammar = self.to_lr();
        let max_states = MAX_STATES.min(MAX_TABLE_CELLS / (self.terminals + self.rules.len()));
        let automaton = Automaton::build(&grammar, max_states)?;
        Some((automaton.states(), Tables::new(&grammar, automaton).err().unwrap_or_default()))
    }

    /// A different valid name for each rule.
    pub fn names(&self) -> Vec<String> {
        let taken: FxHashSet<&str> = self.rules.iter().map(|rule| &rule.name[..]).collect();
        let mut numbers = 1..;
        let mut fresh = |base: &str| {
            let mut names =
                numbers.by_ref().map(|number| format!("_{}_{number}", base.trim_start_matches('_')));
            names.find(|name| !taken.contains(&name[..])).expect("numbers do not run out")
        };
        self.rules
            .iter()
            .map(|rule| if rule.helper { fresh(&rule.name) } else { rule.name.clone() })
            .collect()
    }
}

pub fn nonterminals(body: &[Symbol]) -> impl Iterator<Item = usize> + '_ {
    body.iter().filter_map(|symbol| match *symbol {
        Symbol::T(_) => None,
        Symbol::N(rule) => Some(rule),
    })
}
