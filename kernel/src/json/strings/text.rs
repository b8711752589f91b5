//! A set of strings given by an automaton and a range of lengths.
//!
//! Lengths stay counters rather than states, so `maxLength: 100000` costs nothing. A cursor exists
//! only where some string of the set goes on from it, which is what rules out dead ends.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use super::determinize::search;
use super::dfa::{Dfa, NEVER, ascii_by_preference};
use super::pattern::Pattern;
use super::spelling::Spelling;
use crate::cache::Cache;
use crate::error::{Error, Result};

/// No upper limit on a length or count.
pub const UNBOUNDED: u32 = u32::MAX;
const MAX_PATTERN_BYTES: usize = 1 << 16;
const MAX_TABLE_WORK: usize = 1 << 24;

/// Never empty.
pub struct Text {
    pub dfa: Arc<Dfa>,
    pub min: u32,
    pub max: u32,
    /// A format that this holds only part of, so that its complement is not known.
    pub partial: Option<&'static str>,
    /// Every cursor has infinitely many completions.
    pub endless: bool,
    /// For each count of characters still needed and each state, the shortest completion that long.
    shortest: Vec<u32>,
    /// The longest of those.
    slack: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Cursor {
    pub state: u32,
    /// Stops at `min` when there is no `max`.
    length: u32,
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        (&self.dfa.digest, self.min, self.max, self.partial)
            == (&other.dfa.digest, other.min, other.max, other.partial)
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.dfa.digest, self.min, self.max).hash(hasher);
    }
}

impl Text {
    /// `None` if no string fits.
    pub fn new(
        dfa: Arc<Dfa>,
        min: u32,
        max: u32,
        partial: Option<&'static str>,
    ) -> Result<Option<Arc<Self>>> {
        if min > max {
            return Ok(None);
        }
        let (states, rows) = (dfa.states(), if dfa.is_any() { 0 } else { min as usize });
        if rows * dfa.cells() > MAX_TABLE_WORK {
            return Err(Error(format!(
                "a length of at least {min} is too long to combine with this pattern"
            )));
        }
        let mut shortest = dfa.distances().to_vec();
        for row in 0..rows {
            for state in 0..states as u32 {
                let after = dfa.sample_moves(state).map(|(_, next)| shortest[row * states + next as usize]);
                shortest.push(after.min().unwrap_or(NEVER).saturating_add(1));
            }
        }
        let slack = shortest.iter().copied().filter(|&length| length != NEVER).fold(min, u32::max);
        let goes_on =
            |state| dfa.distances()[state] == NEVER || dfa.sample_moves(state as u32).next().is_some();
        let endless = max == UNBOUNDED && (0..states).all(goes_on);
        let text = Self { dfa, min, max, partial, endless, shortest, slack };
        Ok(text.fits(Cursor::default(), 0).then(|| Arc::new(text)))
    }

    pub fn any() -> &'static Arc<Self> {
        static ANY: LazyLock<Arc<Text>> = LazyLock::new(|| {
            Text::new(Dfa::any().clone(), 0, UNBOUNDED, None).ok().flatten().expect("some string exists")
        });
        &ANY
    }

    /// The strings that hold a match of an ECMA-262 pattern. Kept, since schemas share patterns.
    pub fn matching(source: &str) -> Result<Option<Arc<Self>>> {
        static KNOWN: LazyLock<Cache<String, Option<Arc<Text>>>> = LazyLock::new(|| Cache::new(32 << 20));
        if let Some(known) = KNOWN.get(source) {
            return Ok(known);
        }
        if source.len() > MAX_PATTERN_BYTES {
            return Err(Error(format!("it is longer than the limit of {MAX_PATTERN_BYTES} bytes")));
        }
        let (mut pattern, mut lengths) = (Pattern::parse(source)?, (0, UNBOUNDED));
        // In `^[a-z]{1,255}$` the count is a length, and one state does for all 255.
        if let Pattern::Sequence(parts) = &mut pattern
            && let [Pattern::Start, Pattern::Repeat { body, min, max }, end] = &mut parts[..]
            && matches!(**body, Pattern::Set(_))
            && *end == Pattern::end()
        {
            std::mem::swap(min, &mut lengths.0);
            std::mem::swap(max, &mut lengths.1);
        }
        let text = Self::new(search(&pattern)?, lengths.0, lengths.1, None)?;
        let bytes = source.len() + text.as_ref().map_or(0, |text| size_of::<Dfa>() + 8 * text.size());
        Ok(KNOWN.insert(source.to_owned(), text, bytes))
    }

    /// A measure of the memory and time that went into this.
    pub fn size(&self) -> usize {
        self.dfa.cells() + self.shortest.len()
    }

    pub fn intersect(self: &Arc<Self>, other: &Arc<Self>) -> Result<Option<Arc<Self>>> {
        if self == Self::any() || self == other {
            return Ok(Some(other.clone()));
        }
        if other == Self::any() {
            return Ok(Some(self.clone()));
        }
        let dfa = self.dfa.meet(&other.dfa, true)?;
        Self::new(dfa, self.min.max(other.min), self.max.min(other.max), self.partial.or(other.partial))
    }

    /// The strings that are not in `other`, in disjoint sets.
    pub fn subtract(self: &Arc<Self>, other: &Arc<Self>) -> Result<Vec<Arc<Self>>> {
        if self == other {
            return Ok(Vec::new());
        }
        if let Some(format) = other.partial {
            return Err(Error(format!("it needs the strings that are not of `format` \"{format}\"")));
        }
        if self.intersect(other)?.is_none() {
            return Ok(vec![self.clone()]);
        }
        let mut pieces = Vec::new();
        let mut add = |dfa, min: u32, max: u32| -> Result<()> {
            pieces.extend(Self::new(dfa, min.max(self.min), max.min(self.max), self.partial)?);
            Ok(())
        };
        if other.min > 0 {
            add(self.dfa.clone(), 0, other.min - 1)?;
        }
        if other.max < UNBOUNDED {
            add(self.dfa.clone(), other.max + 1, UNBOUNDED)?;
        }
        if !other.dfa.is_any() {
            add(self.dfa.meet(&other.dfa, false)?, other.min, other.max)?;
        }
        Ok(pieces)
    }

    pub fn contains(&self, string: &str) -> bool {
        self.walk(Cursor::default(), string).is_some_and(|cursor| self.accepts(cursor))
    }

    pub fn walk(&self, cursor: Cursor, string: &str) -> Option<Cursor> {
        string.chars().try_fold(cursor, |cursor, char| self.next(cursor, char))
    }

    /// The fewest characters that complete the string.
    #[inline]
    fn remaining(&self, cursor: Cursor) -> u32 {
        let need = self.min.saturating_sub(cursor.length);
        self.shortest.get(need as usize * self.dfa.states() + cursor.state as usize).copied().unwrap_or(need)
    }

    /// Whether there is a completion with `spare` characters of room left over.
    #[inline]
    pub fn fits(&self, cursor: Cursor, spare: u32) -> bool {
        let remaining = self.remaining(cursor);
        remaining != NEVER && cursor.length.saturating_add(remaining).saturating_add(spare) <= self.max
    }

    #[inline]
    fn enter(&self, cursor: Cursor, state: u32) -> Option<Cursor> {
        let length = cursor.length + u32::from(self.max != UNBOUNDED || cursor.length < self.min);
        Some(Cursor { state, length }).filter(|&next| self.fits(next, 0))
    }

    #[inline]
    pub fn next(&self, cursor: Cursor, char: char) -> Option<Cursor> {
        self.enter(cursor, self.dfa.next(cursor.state, char)?)
    }

    #[inline]
    pub fn accepts(&self, cursor: Cursor) -> bool {
        self.remaining(cursor) == 0
    }

    /// Each character that `spelling` can become and that leads on.
    pub fn moves(&self, cursor: Cursor, spelling: Spelling) -> impl Iterator<Item = (char, Cursor)> {
        let stretches = spelling.candidates().flat_map(move |chars| self.dfa.moves(cursor.state, chars));
        let live = stretches.filter_map(move |(chars, state)| Some((chars, self.enter(cursor, state)?)));
        live.flat_map(|(chars, next)| chars.map(move |char| (char, next)))
    }

    /// Whether a half-read character can become one that leads on.
    #[inline]
    pub fn can_read(&self, cursor: Cursor, spelling: Spelling) -> bool {
        if self.dfa.is_any() {
            cursor.length < self.max
        } else {
            self.moves(cursor, spelling).next().is_some()
        }
    }

    /// All that the next `reach` characters can depend on: the state, the characters still needed,
    /// and the room left.
    pub fn outlook(&self, cursor: Cursor, reach: u32) -> (u32, u32, u32) {
        let (need, room) = (self.min.saturating_sub(cursor.length), self.max - cursor.length);
        if self.dfa.is_any() {
            return (0, need.min(reach + 1), room.min(reach + 1));
        }
        (cursor.state, need, if room >= reach.saturating_add(self.slack) { UNBOUNDED } else { room })
    }

    /// One cursor for all those with this one's outlook, where that is simple to name.
    pub fn settle(&self, cursor: Cursor, reach: u32) -> Cursor {
        let roomy = self.max - cursor.length > reach.saturating_add(self.slack);
        Cursor { length: if roomy { cursor.length.min(self.min) } else { cursor.length }, ..cursor }
    }

    /// The most bytes that the shortest completion of any cursor takes, with one more character.
    pub fn longest_tail(&self) -> usize {
        (self.slack as usize + 1) * self.dfa.widest_sample()
    }

    /// The move that starts the shortest completion, or from an accepting cursor the shortest longer one.
    fn best_move(&self, cursor: Cursor) -> Option<(char, Cursor)> {
        let moves = self
            .dfa
            .sample_moves(cursor.state)
            .filter_map(|(char, state)| Some((char, self.enter(cursor, state)?)));
        moves.min_by_key(|&(char, next)| (self.remaining(next), !char.is_ascii_alphanumeric()))
    }

    /// Every completion, each once and a shortest one first. Each is an earlier one's prefix, one
    /// more character, and the shortest way on from there.
    pub fn completions(&self, start: Cursor) -> impl Iterator<Item = String> {
        let moves = move |cursor| {
            let best = self.best_move(cursor);
            let ascii = ascii_by_preference().filter_map(move |char| Some((char, self.next(cursor, char)?)));
            let others =
                ascii.chain(self.moves(cursor, Spelling::Between).filter(|(char, _)| !char.is_ascii()));
            best.into_iter().chain(others.filter(move |&other| Some(other) != best))
        };
        let (mut text, mut open) = (String::new(), vec![moves(start)]);
        let longer = std::iter::from_fn(move || {
            loop {
                let Some((char, cursor)) = open.last_mut()?.next() else {
                    open.pop();
                    text.pop();
                    continue;
                };
                text.push(char);
                open.push(moves(cursor));
                if self.accepts(cursor) {
                    return Some(text.clone());
                }
            }
        });
        self.accepts(start).then(String::new).into_iter().chain(longer)
    }

    /// A short completion that is not `taken`. It begins with a character that `spelling` can become.
    pub fn unused(&self, cursor: Cursor, spelling: Spelling, taken: impl Fn(&str) -> bool) -> Option<String> {
        let free = |text: &String| !taken(text);
        let after =
            |(char, next): (char, Cursor)| self.completions(next).map(move |rest| format!("{char}{rest}"));
        if spelling != Spelling::Between {
            let moves = || self.moves(cursor, spelling);
            let quick = moves().filter_map(|first| after(first).next()).find(free);
            return quick.or_else(|| moves().flat_map(after).find(free));
        }
        // Another first character nearly always does, and is shorter than going deeper.
        let letters = ascii_by_preference().filter_map(|char| Some((char, self.next(cursor, char)?)));
        let others = letters.chain(self.moves(cursor, spelling)).filter_map(|first| after(first).next());
        self.completions(cursor).take(1).chain(others).chain(self.completions(cursor)).find(free)
    }
}
