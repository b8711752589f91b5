//! Everything that runs per token or per byte.

pub mod lr;
#[cfg(feature = "python")]
mod python;
