//! The user's programs, settings and environment, as far as the command gets them.

pub mod copies;
pub mod environment;
pub mod programs;
pub mod setup;
