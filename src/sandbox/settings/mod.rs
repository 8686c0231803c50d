//! The user's programs, settings and environment, as far as the command gets them.
//!
//! [`setup::UserSetup`] puts together the `environment`, the installations of the `programs` on `PATH`, and `copies` of the
//! settings of git, npm, pip and others. Only what is on a list passes, and nothing that looks like a secret. A file that
//! an earlier command could have written decides nothing. This part reads the user's home, and writes no file.

pub mod copies;
pub mod environment;
pub mod programs;
pub mod setup;

#[cfg(test)]
mod tests;
