//! rootbound mirrors one directory at a mount point that symlinks and races cannot escape.
//!
//! The product is the `rootbound` command; this library exposes only its entry point.
//! `docs/architecture.md` draws the folders. Here they stand from the top down: each uses only those after it.

// See clippy.toml for what these lints forbid.
#![deny(clippy::disallowed_types)]

#[cfg(test)]
mod testing;

mod cli;

mod sandbox;
mod volumes;

mod daemon;

mod config;

// Its tests play the host, which may do anything.
#[cfg_attr(not(test), deny(clippy::disallowed_methods))]
#[forbid(unsafe_code)]
mod fs;
mod net;

#[expect(clippy::disallowed_types, reason = "it writes its stores, and checked plans")]
mod changes;

mod rules;

mod git;

#[expect(clippy::disallowed_types, reason = "the door is here")]
mod contain;

mod refusals;

mod sys;

pub use cli::run;
