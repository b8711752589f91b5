//! The audit trace of a generation: each step's state, mask and token, chained with BLAKE2b.
//!
//! It is made by replaying the accepted tokens. That repeats their (now warm) steps on another
//! thread, and in return the decode thread records nothing, drafts that were rolled back leave no
//! mark, and recording and verifying are the same code.

use crate::constraint::Constraint;
use crate::error::{Error, Result};
use crate::mask::{Digest, digest};
use crate::matcher::Matcher;

pub struct Step {
    pub position: u32,
    /// Of the state before the token.
    pub fingerprint: u64,
    /// Of the mask that the token was drawn under.
    pub mask: Digest,
    pub token: u32,
    /// How many of the vocabulary's tokens that mask blocked.
    pub blocked: u32,
}

impl Step {
    /// The digest of `chain` and the fields in order, numbers little-endian.
    fn link(&self, chain: Digest) -> Digest {
        let fields: [&[u8]; 6] = [
            &chain,
            &self.position.to_le_bytes(),
            &self.fingerprint.to_le_bytes(),
            &self.mask,
            &self.token.to_le_bytes(),
            &self.blocked.to_le_bytes(),
        ];
        digest(&fields.concat())
    }
}

pub struct Trace {
    pub steps: Vec<Step>,
    /// The last link. The chain starts from 32 zero bytes.
    pub chain: Digest,
}

impl Trace {
    pub fn replay(constraint: &Constraint, max_tokens: Option<usize>, tokens: &[u32]) -> Result<Self> {
        let vocabulary = constraint.vocabulary();
        let mut matcher = Matcher::new(constraint, max_tokens)?;
        let mut steps = Vec::with_capacity(tokens.len());
        for (&token, position) in tokens.iter().zip(0..) {
            let (mask, fingerprint) = (matcher.mask(), matcher.fingerprint());
            let blocked = (vocabulary.len() - mask.count()) as u32;
            steps.push(Step { position, fingerprint, mask: mask.digest(vocabulary.words()), token, blocked });
            if !matcher.accept(token) {
                return Err(Error(format!("token {token} is not allowed at position {position}")));
            }
        }
        let chain = steps.iter().fold(Digest::default(), |chain, step| step.link(chain));
        Ok(Self { steps, chain })
    }
}
