//! Every system call on the backing store. An operation takes a pinned descriptor and at most a [`Name`] or a
//! path of names, and never follows a symlink.
//!
//! [`Name`]: crate::path::Name

mod allowed;
mod creator;
mod dir;
mod layers;
mod marks;
mod object;
mod proc;
mod range_locks;
mod recall;
mod root;
mod serial;
mod setgid;
mod stat;
mod trees;
mod view;
mod walk;
mod watcher;

pub use allowed::AllowedTargets;
pub use creator::{Creator, Owner};
pub use dir::{Dir, ListEntry, Listing};
pub use layers::{Layers, Witness};
pub use marks::Marks;
pub use object::Object;
pub use proc::{command_of, pin_own_descriptors};
pub use range_locks::{Lock, LockMode};
pub use root::Root;
pub use serial::{Serial, SerialGuard};
pub use stat::Stat;
pub use trees::{MOVE_STAGE, Xattrs};
pub use view::View;
pub use walk::{Visit, walk};
pub use watcher::{Calm, Change, WatchId, Watcher};

pub type Result<T> = rustix::io::Result<T>;
