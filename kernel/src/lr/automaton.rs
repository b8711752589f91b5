//! The LR(0) states of a grammar, built under a budget because their number can be exponential.

use rustc_hash::FxHashMap;

use super::lookahead::Lookaheads;
use super::{Grammar, Symbol};

/// A production, and how many of its symbols have been read.
pub type Item = (u16, u16);

/// Items visited for each state of the budget, which bounds grammars with few but enormous states.
const WORK_PER_STATE: usize = 400;

pub(super) struct State {
    pub kernel: Vec<Item>,
    /// Sorted by symbol.
    pub transitions: Vec<(Symbol, u16)>,
    /// The productions that are complete here, sorted.
    pub reductions: Vec<u16>,
    /// The step by which the breadth-first search first came here.
    parent: Option<(u16, Symbol)>,
}

impl State {
    fn new(kernel: Vec<Item>, parent: Option<(u16, Symbol)>) -> Self {
        Self { kernel, transitions: Vec::new(), reductions: Vec::new(), parent }
    }

    /// Where in `transitions` the one on `symbol` stands.
    pub fn position(&self, symbol: Symbol) -> Option<usize> {
        self.transitions.binary_search_by_key(&symbol, |&(on, _)| on).ok()
    }
}

/// LR(0) states and their LALR(1) look-aheads. State 0 is the start.
pub struct Automaton {
    states: Vec<State>,
    lookaheads: Lookaheads,
}

impl Automaton {
    /// The state reached from 0 by the start symbol, which accepts at the end of the input.
    pub const ACCEPTING: u16 = 1;
    pub const MAX_STATES: usize = u16::MAX as usize;

    /// `None` if the grammar needs more than `max_states` states, or work out of proportion to that.
    pub fn build(grammar: &Grammar, max_states: usize) -> Option<Self> {
        let max_states = max_states.min(Self::MAX_STATES);
        let fits = |count: usize| count < usize::from(u16::MAX);
        if !fits(grammar.productions.len()) || !grammar.productions.iter().all(|p| fits(p.rhs.len())) {
            return None;
        }
        let max_work = max_states * WORK_PER_STATE;
        let states = explore(grammar, max_states, max_work)?;
        let lookaheads = Lookaheads::compute(grammar, &states, max_work)?;
        Some(Self { states, lookaheads })
    }

    pub fn states(&self) -> usize {
        self.states.len()
    }

    /// The items that entered `state`. The implicit `accept: start` production is never listed.
    pub fn kernel(&self, state: u16) -> &[Item] {
        &self.states[usize::from(state)].kernel
    }

    /// Shifts, then gotos, each in the order of their symbols.
    pub fn transitions(&self, state: u16) -> &[(Symbol, u16)] {
        &self.states[usize::from(state)].transitions
    }

    /// Every `(terminal, production)` such that `state` may reduce the production before the terminal.
    pub fn reductions(&self, state: u16) -> impl Iterator<Item = (usize, u16)> + '_ {
        let state = usize::from(state);
        self.states[state].reductions.iter().enumerate().flat_map(move |(nth, &production)| {
            self.lookaheads.terminals(state, nth).map(move |terminal| (terminal, production))
        })
    }

    /// A shortest sequence of symbols that leads to `state`.
    pub fn prefix(&self, state: u16) -> Vec<Symbol> {
        let parent = |state: u16| self.states[usize::from(state)].parent;
        let mut symbols: Vec<Symbol> =
            std::iter::successors(parent(state), |&(from, _)| parent(from)).map(|(_, on)| on).collect();
        symbols.reverse();
        symbols
    }
}

fn explore(grammar: &Grammar, max_states: usize, max_work: usize) -> Option<Vec<State>> {
    let alternatives = grammar.alternatives();
    let start = Symbol::N(grammar.start);
    let mut states = vec![State::new(Vec::new(), None), State::new(Vec::new(), Some((0, start)))];
    let mut by_kernel: FxHashMap<Vec<Item>, u16> = FxHashMap::default();
    let mut expanded_in = vec![usize::MAX; grammar.nonterminals];
    let (mut current, mut work) = (0, 0);
    while current < states.len() {
        let mut items = states[current].kernel.clone();
        let mut expand = |nonterminal: usize, items: &mut Vec<Item>| {
            if std::mem::replace(&mut expanded_in[nonterminal], current) != current {
                items.extend(alternatives[nonterminal].iter().map(|&p| (p as u16, 0)));
            }
        };
        if current == 0 {
            expand(grammar.start, &mut items);
        }
        let (mut moves, mut reductions, mut transitions) = (Vec::new(), Vec::new(), Vec::new());
        while let Some((production, dot)) = items.pop() {
            work += 1;
            match grammar.productions[usize::from(production)].rhs.get(usize::from(dot)) {
                None => reductions.push(production),
                Some(&symbol) => {
                    moves.push((symbol, (production, dot + 1)));
                    if let Symbol::N(nonterminal) = symbol {
                        expand(nonterminal, &mut items);
                    }
                }
            }
        }
        moves.sort_unstable();
        for group in moves.chunk_by(|a, b| a.0 == b.0) {
            let symbol = group[0].0;
            let kernel: Vec<Item> = group.iter().map(|&(_, item)| item).collect();
            if current == 0 && symbol == start {
                states[usize::from(Automaton::ACCEPTING)].kernel = kernel;
                continue;
            }
            if states.len() > max_states {
                return None;
            }
            let target = *by_kernel.entry(kernel).or_insert_with_key(|kernel| {
                states.push(State::new(kernel.clone(), Some((current as u16, symbol))));
                (states.len() - 1) as u16
            });
            transitions.push((symbol, target));
        }
        if current == 0 {
            transitions.push((start, Automaton::ACCEPTING));
            transitions.sort_unstable();
        }
        if work > max_work || states.len() > max_states {
            return None;
        }
        reductions.sort_unstable();
        (states[current].transitions, states[current].reductions) = (transitions, reductions);
        current += 1;
    }
    Some(states)
}
