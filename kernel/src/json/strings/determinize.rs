//! Turns a pattern into an automaton, by the subset construction.
//!
//! A lookahead is an automaton of its own over the whole rest of the string. A thread that passes
//! one carries it along from there, and matches only if all that it carries accept.

use std::sync::Arc;

use regex_syntax::hir::ClassUnicode;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::dfa::{Alphabet, Dfa, successor, too_large};
use super::pattern::Pattern;
use super::text::UNBOUNDED;
use crate::error::Result;

/// Over one pattern and its lookaheads: nodes made, and threads followed.
const MAX_WORK: usize = 2_000_000;
const MATCHED: u32 = 0;

/// The automaton of the strings that hold a match of `pattern` anywhere.
pub fn search(pattern: &Pattern) -> Result<Arc<Dfa>> {
    build(pattern, Position::Anywhere, &mut 0)
}

/// Where a match begins.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Anywhere,
    Start,
    Later,
}

enum Node<'a> {
    /// Reads a member of the set, or with no set any character.
    Read(Option<&'a ClassUnicode>, u32),
    Split(u32, u32),
    Start(u32),
    /// The lookaheads for the start of the string and for later, and the next node.
    Ahead([u32; 2], u32),
}

/// A node, and the state of each lookahead on the way to it.
type Thread = (u32, SmallVec<[(u32, u32); 2]>);

struct Nfa<'a, 'w> {
    nodes: Vec<Node<'a>>,
    lookaheads: Vec<Arc<Dfa>>,
    compiled: FxHashMap<*const Pattern, [u32; 2]>,
    work: &'w mut usize,
}

fn holds(set: &ClassUnicode, char: char) -> bool {
    let ranges = set.ranges();
    ranges.get(ranges.partition_point(|range| range.end() < char)).is_some_and(|range| range.start() <= char)
}

fn build(pattern: &Pattern, position: Position, work: &mut usize) -> Result<Arc<Dfa>> {
    let nodes = vec![Node::Read(None, MATCHED)];
    let mut nfa = Nfa { nodes, lookaheads: Vec::new(), compiled: FxHashMap::default(), work };
    let mut entry = nfa.compile(pattern, MATCHED)?;
    if position == Position::Anywhere {
        let skip = nfa.add(Node::Read(None, nfa.nodes.len() as u32 + 1))?;
        entry = nfa.add(Node::Split(entry, skip))?;
    }
    let (alphabet, lookaheads) = (nfa.alphabet(pattern)?, nfa.lookaheads.clone());
    let mut seen = FxHashSet::default();
    let start = nfa.close(vec![(entry, SmallVec::new())], position != Position::Later, &mut seen)?;
    Dfa::explore(
        alphabet,
        start,
        |threads, char| {
            nfa.spend(threads.len() / 8)?;
            let moved: Vec<_> = threads.iter().filter_map(|thread| nfa.read(thread, char)).collect();
            if moved.is_empty() { Ok(None) } else { nfa.close(moved, false, &mut seen).map(Some) }
        },
        |threads| {
            let agrees = |&(index, state): &(u32, u32)| lookaheads[index as usize].accepts(state);
            threads.iter().any(|(node, carried)| *node == MATCHED && carried.iter().all(agrees))
        },
    )
}

impl<'a> Nfa<'a, '_> {
    fn spend(&mut self, work: usize) -> Result<()> {
        *self.work += work;
        if *self.work > MAX_WORK { Err(too_large()) } else { Ok(()) }
    }

    fn add(&mut self, node: Node<'a>) -> Result<u32> {
        self.nodes.push(node);
        self.spend(1).map(|()| self.nodes.len() as u32 - 1)
    }

    fn alphabet(&mut self, pattern: &Pattern) -> Result<Alphabet> {
        let mut sets = Vec::new();
        pattern.visit(&mut |part| {
            if let Pattern::Set(set) = part {
                sets.push(set);
            }
        });
        sets.sort_unstable_by_key(|set| set.ranges());
        sets.dedup();
        let ranges = sets.iter().flat_map(|set| set.ranges());
        let cuts: Vec<_> =
            ranges.flat_map(|range| [Some(range.start()), successor(range.end())]).flatten().collect();
        self.spend(cuts.len() * sets.len() / 8)?;
        Ok(Alphabet::new(cuts, |char| sets.iter().map(|set| holds(set, char)).collect::<Vec<_>>()))
    }

    /// Returns the node that matches `pattern` and goes on to `next`.
    fn compile(&mut self, pattern: &'a Pattern, next: u32) -> Result<u32> {
        self.spend(1)?;
        match pattern {
            Pattern::Set(set) => self.add(Node::Read(Some(set), next)),
            Pattern::Start => self.add(Node::Start(next)),
            Pattern::Sequence(parts) => {
                parts.iter().rev().try_fold(next, |next, part| self.compile(part, next))
            }
            Pattern::Either(branches) => {
                let first = self.compile(&branches[0], next)?;
                branches[1..].iter().try_fold(first, |others, branch| {
                    let entry = self.compile(branch, next)?;
                    self.add(Node::Split(entry, others))
                })
            }
            &Pattern::Repeat { ref body, mut min, max } => {
                let mut entry = next;
                if max == UNBOUNDED {
                    entry = self.add(Node::Split(next, next))?;
                    let again = self.compile(body, entry)?;
                    self.nodes[entry as usize] = Node::Split(again, next);
                    if min > 0 {
                        (entry, min) = (again, min - 1);
                    }
                } else {
                    for _ in min..max {
                        let once = self.compile(body, entry)?;
                        entry = self.add(Node::Split(once, next))?;
                    }
                }
                (0..min).try_fold(entry, |next, _| self.compile(body, next))
            }
            Pattern::Ahead { body, matches } => {
                let lookaheads = self.lookaheads(body, *matches)?;
                self.add(Node::Ahead(lookaheads, next))
            }
        }
    }

    fn lookaheads(&mut self, body: &Pattern, matches: bool) -> Result<[u32; 2]> {
        if let Some(&known) = self.compiled.get(&std::ptr::from_ref(body)) {
            return Ok(known);
        }
        let mut anchored = false;
        body.visit(&mut |part| anchored |= *part == Pattern::Start);
        let mut add = |position| -> Result<u32> {
            let dfa = Dfa::any().meet(&build(body, position, self.work)?, matches)?;
            let known = self.lookaheads.iter().position(|other| other.digest == dfa.digest);
            self.spend(100 + dfa.cells())?;
            Ok(known.unwrap_or_else(|| {
                self.lookaheads.push(dfa);
                self.lookaheads.len() - 1
            }) as u32)
        };
        let later = add(Position::Later)?;
        let both = [if anchored { add(Position::Start)? } else { later }, later];
        self.compiled.insert(body, both);
        Ok(both)
    }

    fn read(&self, (node, carried): &Thread, char: char) -> Option<Thread> {
        let Node::Read(set, next) = self.nodes[*node as usize] else { return None };
        if !set.is_none_or(|set| holds(set, char)) {
            return None;
        }
        let step =
            |&(index, state): &(u32, u32)| Some((index, self.lookaheads[index as usize].next(state, char)?));
        Some((next, carried.iter().map(step).collect::<Option<_>>()?))
    }

    /// Follows `open` as far as it goes without reading.
    fn close(
        &mut self,
        mut open: Vec<Thread>,
        at_start: bool,
        seen: &mut FxHashSet<Thread>,
    ) -> Result<Vec<Thread>> {
        let mut readers = Vec::new();
        seen.clear();
        while let Some((node, mut carried)) = open.pop() {
            self.spend(1 + carried.len() / 2)?;
            carried.sort_unstable();
            carried.dedup();
            if node == MATCHED && carried.is_empty() {
                return Ok(vec![(MATCHED, carried)]);
            }
            if !seen.insert((node, carried.clone())) {
                continue;
            }
            match self.nodes[node as usize] {
                Node::Read(..) => readers.push((node, carried)),
                Node::Split(one, other) => open.extend([(one, carried.clone()), (other, carried)]),
                Node::Start(next) => open.extend(at_start.then_some((next, carried))),
                Node::Ahead(lookaheads, next) => {
                    carried.push((lookaheads[usize::from(!at_start)], 0));
                    open.push((next, carried));
                }
            }
        }
        readers.sort_unstable();
        Ok(readers)
    }
}
