//! Limits on compilation. They count steps rather than time, so a grammar compiles everywhere or nowhere.

use crate::error::{Error, Result};

pub struct Budget {
    left: usize,
    what: &'static str,
}

impl Budget {
    /// `what` completes "the grammar is too large: ...".
    pub fn new(steps: usize, what: &'static str) -> Self {
        Self { left: steps, what }
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        let left = self.left.checked_sub(steps);
        self.left = left.unwrap_or(0);
        left.map(drop).ok_or_else(|| Error(format!("the grammar is too large: {}", self.what)))
    }
}

/// An error about one line of the grammar's text.
pub fn at(line: usize, message: impl std::fmt::Display) -> Error {
    Error(format!("line {line}: {message}"))
}
