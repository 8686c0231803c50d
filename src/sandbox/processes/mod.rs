//! The processes of a run, and what they say to each other. The overview of `sandbox` draws them.
//!
//! Outside the sandbox, `staging` mounts the grants, `bubblewrap` starts the sandbox and `remounts` finishes its mounts.
//! `streams` prepares the command's standard streams, and `relay` passes signals in until the command has ended.
//! `named_run` is the outside of `rootbound exec` and `stop`.
//!
//! Inside, `init` is the first process. It applies `confine`, and is the parent of each `command`. The two sides share only
//! a channel, which carries the `messages`.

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
