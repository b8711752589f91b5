//! The contextual lexer: a DFA over the terminals that the parser can take next, built as it is used.
//!
//! A state is the set of positions that the current lexeme has reached. Whether the lexeme may end is
//! decided by the next byte alone, so a state needs no memory of earlier matches.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::interner::{EMPTY, Interner};
use super::terminals::{Terminals, is_word};
use crate::lr::END;

/// In an ending, stands for any ignored terminal.
pub const IGNORED: u32 = 0;

const UNKNOWN: Move = Move { next: u32::MAX, ending: EMPTY };
/// The size at which the lexer stops looking for witnesses.
const MAX_WITNESS_BYTES: usize = 1 << 24;

/// What one byte does. Either part may be `EMPTY`.
#[derive(Clone, Copy)]
pub struct Move {
    /// The state if the lexeme goes on.
    pub next: u32,
    /// The terminals as which the lexeme may end before this byte.
    pub ending: u32,
}

pub struct Lexer {
    pub terminals: Arc<Terminals>,
    pub states: Interner<u32>,
    pub endings: Interner<u32>,
    column: [u8; 256],
    columns: usize,
    moves: Vec<Move>,
    /// By state: the most bytes that finishing the lexeme can take.
    reach: Vec<u32>,
}

impl Lexer {
    pub fn new(terminals: Arc<Terminals>) -> Self {
        let (column, columns) = (terminals.column, terminals.samples.len());
        let (states, endings) = Default::default();
        Self { terminals, states, endings, column, columns, moves: vec![UNKNOWN; columns], reach: vec![0] }
    }

    /// The state for a set of positions.
    pub fn state(&mut self, mut positions: Vec<u32>) -> u32 {
        let state = self.states.intern_set(&mut positions);
        if state as usize == self.reach.len() {
            self.moves.resize(self.states.count() * self.columns, UNKNOWN);
            self.reach.push(positions.iter().map(|&at| self.terminals.reach(at)).max().unwrap_or(0));
        }
        state
    }

    pub fn reach(&self, state: u32) -> u32 {
        self.reach[state as usize]
    }

    /// The state before a lexeme that is ignored or one of `expected`, which may hold `END`.
    pub fn start(&mut self, expected: &[usize]) -> u32 {
        let all = &self.terminals;
        let starts = expected.iter().filter(|&&id| id != END).map(|&id| all.terminals[id].positions.start);
        let mut starts: Vec<u32> = starts.collect();
        let wanted = starts.len();
        for terminal in all.terminals[1..].iter().filter(|it| it.ignored && !it.witness.is_empty()) {
            let leads_on = |&byte: &u8| starts[..wanted].iter().any(|&start| all.next(start, byte).is_some());
            if terminal
                .exits
                .as_ref()
                .is_none_or(|exits| expected.contains(&END) || exits.iter().any(leads_on))
            {
                starts.push(terminal.positions.start);
            }
        }
        self.state(starts)
    }

    #[inline]
    pub fn step(&mut self, state: u32, byte: u8) -> Move {
        let cell = state as usize * self.columns + self.column[byte as usize] as usize;
        if self.moves[cell].next == UNKNOWN.next {
            self.moves[cell] = self.discover(state, byte);
        }
        self.moves[cell]
    }

    pub fn run(&mut self, state: u32, text: &[u8]) -> u32 {
        text.iter().fold(state, |state, &byte| self.step(state, byte).next)
    }

    /// The positions at which the lexeme may end before `byte`, or at the end of the text.
    pub fn ends(&self, state: u32, byte: Option<u8>) -> Vec<u32> {
        let (all, positions) = (&self.terminals, &self.states[state]);
        let best = self.best_rank(state);
        let rival_goes_on = byte.is_some_and(|byte| {
            !all.separators.contains(&byte) && positions.iter().any(|&position| all.extends(position, byte))
        });
        let stands = |&at: &u32| {
            let (position, terminal) = (all.position(at), all.owner(at));
            let beaten = rival_goes_on || (terminal.yields && Some(terminal.rank) < best);
            byte.map_or(position.accepts, |byte| all.may_end(at, byte))
                && (terminal.ignored || !position.greedy || !beaten)
        };
        positions.iter().copied().filter(stands).collect()
    }

    /// The terminal that the parser is given when a lexeme ends at `position`.
    pub fn terminal(&self, position: u32) -> u32 {
        if self.terminals.owner(position).ignored {
            IGNORED
        } else {
            self.terminals.position(position).terminal
        }
    }

    /// A shortest text of `terminal` that no higher rank among the terminals of `start` matches too.
    fn unbeaten(&mut self, start: u32, terminal: usize) -> Option<Vec<u8>> {
        let all = self.terminals.clone();
        let own = &all.terminals[terminal];
        let plain = self.run(start, &own.witness);
        if self.best_rank(plain) == Some(own.rank) {
            return Some(own.witness.clone());
        }
        let mut seen = FxHashSet::default();
        let mut queue = VecDeque::from([(start, own.positions.start, Vec::new())]);
        while let Some((state, position, text)) =
            queue.pop_front().filter(|_| self.bytes() < MAX_WITNESS_BYTES)
        {
            for &byte in &all.samples {
                let Some(position) = all.next(position, byte) else { continue };
                let (state, text) = (self.step(state, byte).next, [&text[..], &[byte]].concat());
                if all.position(position).accepts && self.best_rank(state) == Some(own.rank) {
                    return Some(text);
                }
                queue.extend(seen.insert(state).then_some((state, position, text)));
            }
        }
        None
    }

    /// The word bytes that turn a keyword into a match of one of the patterns of `start`.
    fn glue(&mut self, start: u32, terminal: usize) -> Vec<u8> {
        let all = self.terminals.clone();
        let own = &all.terminals[terminal];
        let state = if own.rank.1 { self.run(start, &own.witness) } else { EMPTY };
        let is_pattern = |position: &&u32| !all.owner(**position).ignored && !all.owner(**position).rank.1;
        let patterns: Vec<&u32> = self.states[state].iter().filter(is_pattern).collect();
        (0..=255).filter(|&byte| is_word(byte) && patterns.iter().any(|&&at| all.extends(at, byte))).collect()
    }

    pub fn bytes(&self) -> usize {
        self.states.bytes() + self.endings.bytes() + size_of_val(&*self.moves)
    }

    fn best_rank(&self, state: u32) -> Option<(i32, bool)> {
        let ends = self.states[state].iter().filter(|&&position| self.terminals.position(position).accepts);
        ends.map(|&end| self.terminals.owner(end))
            .filter(|owner| !owner.ignored)
            .map(|owner| owner.rank)
            .max()
    }

    #[cold]
    fn discover(&mut self, state: u32, byte: u8) -> Move {
        let mut ending = self.ends(state, Some(byte)).into_iter().map(|end| self.terminal(end)).collect();
        let next =
            self.states[state].iter().filter_map(|&position| self.terminals.next(position, byte)).collect();
        Move { next: self.state(next), ending: self.endings.intern_set(&mut ending) }
    }
}

/// Works out what the `used` terminals mean for one another.
///
/// Each gets a witness that no higher rank can take from it; one that has no such text stops yielding, or it
/// could never be written. And a keyword cannot run into a name, even where no name is expected.
pub fn settle(terminals: Terminals, used: &[usize]) -> Arc<Terminals> {
    let mut lexer = Lexer::new(Arc::new(terminals));
    let start = lexer.start(used);
    let found: Vec<_> =
        used[1..].iter().map(|&it| (lexer.unbeaten(start, it), lexer.glue(start, it))).collect();
    let all = Arc::get_mut(&mut lexer.terminals).expect("no one else holds them");
    for (&index, (witness, glue)) in used[1..].iter().zip(found) {
        let terminal = &mut all.terminals[index];
        (terminal.yields, terminal.glue) = (witness.is_some(), glue);
        if let Some(witness) = witness {
            terminal.witness = witness;
        }
    }
    lexer.terminals
}
