//! What it takes for git to work under the rules. Each function here makes one exception to a rule, or adds one.
//!
//! `config` and `locks` let git change a config in harmless ways. `clones` lets it check out a new repository, and `hidden`
//! keeps it from taking a hidden file for deleted. `worktrees` and `new_work_trees` add rules. `stray_heads` and
//! `commit_inputs` only take notes for the end of a run. `files` tells the index and the refs from other files.

mod clones;
mod commit_inputs;
pub mod config;
mod files;
pub mod hidden;
mod locks;
mod new_work_trees;
mod stray_heads;
mod worktrees;

pub use clones::Clones;
pub use commit_inputs::{is_commit_input, may_steer_commit};
pub use hidden::Indexes;
pub use locks::{OwnLocks, locked_config};
pub use worktrees::spare_worktrees;
