//! Lark's grammar syntax, read into plain rules and one regular expression per terminal.
//!
//! Whatever only shapes Lark's parse trees (aliases, `?`, `!`, `_`, priorities of rules) is read and has no
//! effect, since a mask builds no tree.

mod lower;
mod patterns;
mod syntax;

pub use lower::{TerminalSpec, read};
