//! What happens, and what `run` says, once the command has ended.

pub mod discarded;
pub mod git_warnings;
pub mod held;
pub mod leftover_git;
pub mod pinned_roots;
pub mod refusals;
