//! The rules where they meet the backing store: clones, linked worktrees, overlays and other daemons.

mod clones;
mod overlays;
mod turns;
mod worktrees;
