//! The rules where they meet the backing store: clones, linked worktrees, overlays and other daemons.

mod clones;
mod config_locks;
mod hosts_tools;
mod overlays;
mod reload;
mod turns;
mod worktrees;
