//! Everything that runs per token or per byte.

#[cfg(feature = "python")]
mod python;
