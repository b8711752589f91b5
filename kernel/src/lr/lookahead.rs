//! LALR(1) look-aheads by DeRemer and Pennello's relations, in time linear in the size of those relations.

use super::automaton::{Automaton, State};
use super::{END, Grammar, Sets, Symbol};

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
            sets.extend(set as usize, follow.row(goto as usize));
        }
        Some(Self { first, sets })
    }

    /// The terminals before which `state` makes its `nth` reduction.
    pub fn terminals(&self, state: usize, nth: usize) -> impl Iterator<Item = usize> + '_ {
        Sets::members(self.sets.row(self.first[state] + nth))
    }
}
