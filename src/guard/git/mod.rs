//! What it takes for git to work under the rules.

pub mod clones;
mod pointers;
pub mod worktrees;
