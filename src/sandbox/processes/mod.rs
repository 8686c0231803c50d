//! The processes of a run, and what they say to each other.

pub mod bubblewrap;
pub mod command;
pub mod confine;
pub mod init;
pub mod messages;
pub mod named_run;
pub mod relay;
pub mod remounts;
pub mod staging;
pub mod streams;
