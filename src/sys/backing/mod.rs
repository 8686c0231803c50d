//! The system calls on a descriptor, and their plain results. None takes a name, so none can reach another object than
//! the one that its caller holds.

mod creator;
mod filesystem;
mod flags;
mod positioned;
pub mod proc;
mod range_locks;
pub mod sparse;
mod stat;
mod version;
mod watcher;

pub use creator::{Caller, Creator, NewMode, Owner, command_of};
pub use filesystem::{Filesystem, free_bytes};
pub use flags::{Flag, SharedFlags};
pub use positioned::{read_at, write_at};
pub use range_locks::{Lock, LockMode};
pub use stat::{Identity, Kind, NOW, Stat};
pub use version::{Version, nanoseconds};
pub use watcher::{Cookie, QuietMoment, WatchEvent, WatchId, Watcher};
