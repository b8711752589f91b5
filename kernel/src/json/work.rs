//! A limit on the work of a compilation. It counts steps, not time, so a schema is taken or declined
//! alike on every machine.

use crate::error::{Error, Result};

pub struct Work {
    pub spent: usize,
    limit: usize,
}

impl Work {
    pub fn new(limit: usize) -> Self {
        Self { spent: 0, limit }
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(steps);
        if self.spent > self.limit {
            return Err(Error::new("it passes the limit on the work of compiling; simplify it"));
        }
        Ok(())
    }
}
