//! The operations, one file per family. Each asks the door, and then tells the other parts what has happened.

mod attrs;
mod create;
mod dirs;
mod files;
mod io;
mod locking;
mod lookup;
mod remove;
mod target;
mod xattrs;

pub use attrs::Changes;
pub use dirs::{Cursors, DirSink, END, Listed};
pub use files::{Io, Opened};
pub use io::{FileRef, WriteMode};
pub use lookup::Lookup;
