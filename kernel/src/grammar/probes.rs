//! Families of sentences that drive one recursion ever deeper, for measuring how a cost grows.
//!
//! Whether a grammar is ambiguous is undecidable, so this is a search and can miss a bad case. It pumps each
//! recursion alone, and those of a conflict together with the others of their rule.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::corners::Corners;
use super::parser::Parser;
use super::rules::Rules;
use crate::lr::{Conflict, Symbol, components};

const MAX_PROBES: usize = 400;
const MAX_FILLERS: usize = 3;
/// In terminals: what one repeat may add, and what may stand around the repeats.
const MAX_PUMP: usize = 48;
const MAX_FRAME: usize = 512;

/// A probe runs away if the parser's work on it is still cubic at this many repeats.
const RUNAWAY_REPEATS: usize = 128;
const MAX_RUNAWAY_WORK: usize = 20_000_000;

/// Terminals to the left and to the right of something.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Around(Vec<usize>, Vec<usize>);

impl Around {
    fn wrap(&self, inner: &Self) -> Self {
        Self([&self.0[..], &inner.0].concat(), [&inner.1[..], &self.1].concat())
    }

    fn len(&self) -> usize {
        self.0.len() + self.1.len()
    }
}

#[derive(Clone)]
pub struct Probe {
    /// The rule that recurses.
    pub rule: usize,
    frame: Around,
    pump: Around,
    core: Vec<usize>,
}

impl Probe {
    pub fn sentence(&self, repeats: usize) -> Vec<usize> {
        let (left, right) = (self.pump.0.repeat(repeats), self.pump.1.repeat(repeats));
        [&self.frame.0[..], &left, &self.core, &right, &self.frame.1].concat()
    }
}

/// One rule's name in a body of another.
#[derive(Clone, Copy)]
struct Use<'a> {
    production: usize,
    user: usize,
    used: usize,
    body: &'a [Symbol],
    at: usize,
}

/// The shortest sentence, then the recursions, those in `conflicts` first.
pub fn probes(rules: &Rules, corners: &Corners, conflicts: &[Conflict]) -> Vec<Probe> {
    let mut uses = vec![Vec::new(); rules.rules.len()];
    for (production, (user, body)) in rules.productions().enumerate() {
        for (at, &symbol) in body.iter().enumerate() {
            if let Symbol::N(used) = symbol {
                uses[user].push(Use { production, user, used, body, at });
            }
        }
    }
    let mut component = vec![0; uses.len()];
    let edges: Vec<Vec<u32>> =
        uses.iter().map(|list| list.iter().map(|it| it.used as u32).collect()).collect();
    components(&edges, |members| members.iter().for_each(|&member| component[member] = members[0]));
    let owners: Vec<usize> = rules.productions().map(|(rule, _)| rule).collect();
    let productions: FxHashSet<usize> = conflicts.iter().flat_map(|it| &it.productions).copied().collect();
    let troubled: FxHashSet<Symbol> = productions.iter().map(|&it| Symbol::N(owners[it])).collect();
    // A conflict shows in the body that ends, or beside its rule.
    let conflicting = |it: &Use| {
        let mut others = it.body.iter().enumerate().filter(|&(at, _)| at != it.at).take(MAX_PUMP);
        productions.contains(&it.production) || others.any(|(_, symbol)| troubled.contains(symbol))
    };
    let mut recursions: Vec<_> =
        uses.iter().flatten().filter(|it| component[it.user] == component[it.used]).collect();
    recursions.sort_by_key(|recursion| !conflicting(recursion));

    let around = |path: &[Use], solid: bool| {
        path.iter().try_fold(Around::default(), |outer, it| {
            let sides = [&it.body[..it.at], &it.body[it.at + 1..]];
            let [left, right] = sides.map(|side| corners.texts(rules, side, solid, MAX_FRAME));
            Some(outer.wrap(&Around(left?, right?))).filter(|around| around.len() <= MAX_FRAME)
        })
    };
    let filled = |it: &Use, filler: &[Symbol]| {
        let [left, right] = [&it.body[..it.at], &it.body[it.at + 1..]].map(|side| {
            let parts: Vec<_> = side.split(|&symbol| symbol == Symbol::N(it.used)).collect();
            corners.texts(rules, &parts.join(filler), true, MAX_PUMP)
        });
        Some(Around(left?, right?))
    };
    let probe = |rule: usize, pump: Around| {
        let core = corners.texts(rules, &[Symbol::N(rule)], true, MAX_FRAME)?;
        Some(Probe { rule, frame: around(&path(&uses, 0, rule), false)?, pump, core })
    };
    let mut seen = FxHashSet::default();
    let mut single = Vec::new();
    for recursion in recursions.into_iter().take(MAX_PROBES) {
        let Some(back) = around(&path(&uses, recursion.used, recursion.user), false) else { continue };
        let steps = [false, true].map(|solid| around(&[*recursion], solid));
        // Where the rule stands twice, its cheapest text in the other place may hide the ambiguity.
        let fillers = &rules.rules[recursion.used].bodies[..];
        let fillers = fillers.iter().take(if conflicting(recursion) { MAX_FILLERS } else { 0 });
        for step in steps.into_iter().chain(fillers.map(|filler| filled(recursion, filler))).flatten() {
            let pump = step.wrap(&back);
            if (1..=MAX_PUMP).contains(&pump.len()) && seen.insert(pump.clone()) {
                single.extend(probe(recursion.user, pump).map(|probe| (probe, conflicting(recursion))));
            }
        }
    }
    let pairs = single.iter().filter(|(_, conflicts)| *conflicts).flat_map(|(outer, _)| {
        let mates = single.iter().filter(|(inner, _)| inner.rule == outer.rule && inner.pump != outer.pump);
        mates.map(|(inner, _)| Probe { pump: outer.pump.wrap(&inner.pump), ..outer.clone() })
    });
    let all =
        probe(0, Around::default()).into_iter().chain(single.iter().map(|it| it.0.clone())).chain(pairs);
    all.take(MAX_PROBES).collect()
}

/// The fewest uses that lead from one rule to another that it reaches.
fn path<'a>(uses: &[Vec<Use<'a>>], from: usize, to: usize) -> Vec<Use<'a>> {
    let (mut came_by, mut queue) = (FxHashMap::from_iter([(from, None)]), VecDeque::from([from]));
    while let Some(rule) = queue.pop_front().filter(|_| !came_by.contains_key(&to)) {
        for &it in &uses[rule] {
            came_by.entry(it.used).or_insert_with(|| {
                queue.push_back(it.used);
                Some(it)
            });
        }
    }
    let mut path: Vec<Use> = std::iter::successors(came_by[&to], |it| came_by[&it.user]).collect();
    path.reverse();
    path
}

/// A probe on which the cost of the parser's step grows with the square of the text, if one is found.
pub fn runaway(rules: &Rules, corners: &Arc<Corners>, conflicts: &[Conflict]) -> Option<Probe> {
    let mut spent = 0;
    let mut work = |probe: &Probe, repeats: usize| {
        let mut parser = Parser::new(corners.clone());
        let mut rest = parser.start();
        for terminal in probe.sentence(repeats) {
            rest = parser.after(rest, terminal as u32);
            (spent + parser.work < MAX_RUNAWAY_WORK).then_some(())?;
        }
        spent += parser.work;
        Some(parser.work)
    };
    // Twice the text takes twice the work at a flat cost per step, four times at a linear one, and eight times
    // at a quadratic one. A short text shows less than that, so the bar rises with its length.
    for probe in probes(rules, corners, conflicts) {
        let (mut repeats, mut before) = (8, work(&probe, 8)?);
        loop {
            let bar = if repeats == 8 { 3 } else { 5 };
            match work(&probe, 2 * repeats) {
                Some(after) if after < bar * before => break,
                Some(after) if 2 * repeats < RUNAWAY_REPEATS => (repeats, before) = (2 * repeats, after),
                None if repeats <= 16 => return None,
                _ => return Some(probe),
            }
        }
    }
    None
}
