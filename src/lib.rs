//! rootbound mirrors one directory at a mount point that symlinks and races cannot escape.
//!
//! The product is the `rootbound` command; this library exposes only its entry point.
//! `docs/architecture.md` describes the layers.

mod access;
mod backing;
mod check;
mod cli;
mod config;
mod control;
mod daemon;
mod diff;
mod docker;
mod doctor;
mod error;
mod failure;
mod fuse;
mod git;
mod guard;
mod hard_links;
mod history;
mod hold;
mod host_guard;
mod journal;
mod landing;
mod link;
mod mirror;
mod network;
mod overlay;
mod overlayfs;
mod path;
mod review;
mod rules;
mod sandbox;
mod sys;
mod tree;
mod undo;

pub use cli::run;
