//! What the rules need to know of the backing store.

pub mod git;
pub mod turns;
