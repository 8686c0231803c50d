//! What it takes for git to work under the rules. Each function here makes one exception to a rule, or adds one.

mod arrivals;
mod clones;
pub mod config;
pub mod hidden;
mod index;
mod inputs;
mod locks;
mod stray_heads;
mod worktrees;

pub use clones::Clones;
pub use index::Indexes;
pub use inputs::may_steer_commit;
pub use locks::{OwnLocks, locked_config};
pub use stray_heads::StrayHeads;
pub use worktrees::needed_by_worktree;
