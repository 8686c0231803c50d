//! What it takes for git to work under the rules. Each function here makes one exception to a rule, or adds one.

mod clones;
mod commit_inputs;
pub mod config;
pub mod hidden;
mod index;
mod locks;
mod new_work_trees;
mod stray_heads;
mod worktrees;

pub use clones::Clones;
pub use commit_inputs::may_steer_commit;
pub use index::Indexes;
pub use locks::{OwnLocks, locked_config};
pub use stray_heads::StrayHeads;
pub use worktrees::needed_by_worktree;
