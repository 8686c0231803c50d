//! Thin wrappers of the system calls on a descriptor of the backing store. None takes a name, so none can reach
//! another object than the one that `access` has pinned.

mod creator;
mod filesystem;
mod flags;
mod identity;
mod keeper;
mod link_texts;
mod listing;
mod object;
mod proc;
mod range_locks;
mod setgid;
pub mod sparse;
mod stat;
mod version;
mod watcher;

pub use creator::{Caller, Creator, NewMode, Owner};
pub use filesystem::Filesystem;
pub use flags::{Flag, SharedFlags};
pub use identity::{Identity, Kind};
pub use keeper::{Act, Alteration, Keeper};
pub use link_texts::LinkTexts;
pub use listing::{ListEntry, Listing};
pub use object::{LowerFile, Object, read_at, write_at};
pub use proc::{command_of, pin_own_descriptors};
pub use range_locks::{Lock, LockMode};
pub use stat::Stat;
pub use version::{Version, nanoseconds};
pub use watcher::{Cookie, QuietMoment, WatchEvent, WatchId, Watcher};
