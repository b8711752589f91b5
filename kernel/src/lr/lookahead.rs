//! LALR(1) look-aheads by DeRemer and Pennello's relations, in time linear in the size of those relations.

use super::automaton::{Automaton, State};
use super::{END, Grammar, Symbol};

/// Equally long sets of terminals in one allocation.
struct Sets {
    words: usize,
    bits: Vec<u64>,
}

impl Sets {
    fn new(count: usize, terminals: usize) -> Self {
        let words = terminals.div_ceil(64);
        Self { words, bits: vec![0; count * words] }
    }

    fn row(&self, set: usize) -> &[u64] {
        &self.bits[set * self.words..][..self.words]
    }

    fn insert(&mut self, set: usize, terminal: usize) {
        self.bits[set * self.words + terminal / 64] |= 1 << (terminal % 64);
    }

    fn absorb(&mut self, set: usize, other: usize) {
        for word in 0..self.words {
            self.bits[set * self.words + word] |= self.bits[other * self.words + word];
        }
    }

    /// Grows each set by all the sets that it reaches along `edges`: Tarjan's algorithm, without recursion.
    fn close(&mut self, edges: &[Vec<u32>]) {
        const DONE: usize = usize::MAX;
        let mut low = vec![0; edges.len()];
        let (mut open, mut calls) = (Vec::new(), Vec::new());
        for root in 0..edges.len() {
            if low[root] == 0 {
                open.push(root);
                low[root] = open.len();
                calls.push((root, 0, open.len()));
            }
            while let Some(&mut (node, ref mut nth, depth)) = calls.last_mut() {
                match edges[node].get(*nth).map(|&next| next as usize) {
                    Some(next) if low[next] == 0 => {
                        open.push(next);
                        low[next] = open.len();
                        calls.push((next, 0, open.len()));
                    }
                    Some(next) => {
                        *nth += 1;
                        low[node] = low[node].min(low[next]);
                        self.absorb(node, next);
                    }
                    None => {
                        calls.pop();
                        if low[node] == depth {
                            for member in open.drain(depth - 1..) {
                                low[member] = DONE;
                                self.absorb(member, node);
                            }
                        }
                    }
                }
            }
        }
    }
}

pub(super) struct Lookaheads {
    /// Each state's first set; it has one for each of its reductions.
    first: Vec<usize>,
    sets: Sets,
}

/// The running totals of `counts`, from 0 to their sum.
fn offsets(counts: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut offsets = vec![0];
    for count in counts {
        offsets.push(offsets[offsets.len() - 1] + count);
    }
    offsets
}

impl Lookaheads {
    /// `None` if it takes more than `max_work` steps.
    pub fn compute(grammar: &Grammar, states: &[State], max_work: usize) -> Option<Self> {
        let (nullable, alternatives) = (grammar.nullable(), grammar.alternatives());
        let shifts: Vec<usize> =
            states.iter().map(|s| s.transitions.partition_point(|t| matches!(t.0, Symbol::T(_)))).collect();
        let first_goto = offsets(states.iter().zip(&shifts).map(|(s, shifts)| s.transitions.len() - shifts));
        let first = offsets(states.iter().map(|state| state.reductions.len()));
        let gotos = first_goto[states.len()];
        let goto_at = |state: usize, position: usize| first_goto[state] + position - shifts[state];
        let mut work = (gotos + first[states.len()]) * grammar.terminals.div_ceil(64);
        if work > max_work {
            return None;
        }

        let mut follow = Sets::new(gotos, grammar.terminals);
        let (mut reads, mut includes) = (vec![Vec::new(); gotos], vec![Vec::new(); gotos]);
        let mut lookbacks = Vec::new();
        for (from, state) in states.iter().enumerate() {
            for (position, &(symbol, target)) in state.transitions.iter().enumerate() {
                let Symbol::N(nonterminal) = symbol else { continue };
                let goto = goto_at(from, position);
                if target == Automaton::ACCEPTING {
                    follow.insert(goto, END);
                }
                let target = usize::from(target);
                for (position, &(next, _)) in states[target].transitions.iter().enumerate() {
                    match next {
                        Symbol::T(terminal) => follow.insert(goto, terminal),
                        Symbol::N(n) if nullable[n] => reads[goto].push(goto_at(target, position) as u32),
                        Symbol::N(_) => {}
                    }
                }
                work += states[target].transitions.len() / 8;
                for &production in &alternatives[nonterminal] {
                    let rhs = &grammar.productions[production].rhs;
                    let last_solid = rhs.iter().rposition(|s| !matches!(*s, Symbol::N(n) if nullable[n]));
                    let mut at = from;
                    for (dot, &symbol) in rhs.iter().enumerate() {
                        let position = states[at].position(symbol).expect("every item has its transition");
                        if matches!(symbol, Symbol::N(_)) && Some(dot) >= last_solid {
                            includes[goto_at(at, position)].push(goto as u32);
                        }
                        at = usize::from(states[at].transitions[position].1);
                    }
                    let nth = states[at].reductions.partition_point(|&p| usize::from(p) < production);
                    lookbacks.push(((first[at] + nth) as u32, goto as u32));
                    work += rhs.len() + 1;
                }
                if work > max_work {
                    return None;
                }
            }
        }
        follow.close(&reads);
        follow.close(&includes);

        let mut sets = Sets::new(first[states.len()], grammar.terminals);
        for (set, goto) in lookbacks {
            let row = &mut sets.bits[set as usize * sets.words..];
            row.iter_mut().zip(follow.row(goto as usize)).for_each(|(word, more)| *word |= more);
        }
        Some(Self { first, sets })
    }

    /// The terminals before which `state` makes its `nth` reduction.
    pub fn terminals(&self, state: usize, nth: usize) -> impl Iterator<Item = usize> + '_ {
        self.sets.row(self.first[state] + nth).iter().enumerate().flat_map(|(index, &word)| {
            std::iter::successors(Some(word), |&rest| Some(rest & rest.wrapping_sub(1)))
                .take_while(|&rest| rest != 0)
                .map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        })
    }
}
