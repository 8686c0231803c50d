//! rootbound mirrors one directory at a mount point that symlinks and races cannot escape.
//!
//! The product is the `rootbound` command; this library exposes only its entry point.
//! `docs/architecture.md` describes the layers.

mod changes;
mod cli;
mod config;
mod contain;
mod daemon;
mod fs;
mod git;
mod net;
mod refusals;
mod rules;
mod sandbox;
mod sys;
#[cfg(test)]
mod testing;
mod volumes;

pub use cli::run;
