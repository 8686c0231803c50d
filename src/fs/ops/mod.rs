//! The operations, one file per family. Each is a method of [`Mirror`](super::Mirror), which asks the door and then tells
//! the other parts what has happened. What they do to a file that is open already goes straight to its descriptor.

mod attrs;
mod create;
mod dirs;
mod files;
mod io;
mod lookup;
mod remove;
mod target;
#[cfg(test)]
mod tests;

pub use attrs::Changes;
pub use dirs::{DirSink, END};
pub use files::{Io, Opened, Passthrough};
pub use io::{FileRef, WriteMode};
