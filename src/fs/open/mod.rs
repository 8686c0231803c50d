//! The descriptors that the daemon holds for callers.

mod handles;
mod locks;
mod one_side;
mod orphans;
mod retries;
mod streams;

pub use handles::{BackingTicket, Handle, HandleId, Handles, Permit, Serving};
pub use locks::{LockRequest, Locks};
pub use one_side::is_lmdb_lock;
pub use orphans::Orphans;
pub use retries::Retries;
pub use streams::StreamedFiles;
