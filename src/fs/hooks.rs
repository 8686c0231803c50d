//! What the daemon tells the filesystem about the features that are built on it.
//!
//! The door has its own hooks, by which a request is allowed or refused. These are for what does not pass the door: writes
//! to a file that is open already, events, and what is worth caching. A hook may run under a request's locks. So it may
//! read the tree, but must not call `authorize` or wait for the kernel's side of the mount.

use std::sync::Arc;
use std::time::Duration;

use crate::contain::door::{Access, Turn};
use crate::contain::tree::NodeId;
use crate::refusals::Result;
use crate::sys::backing::{Identity, Kind};
use crate::sys::path::{Name, NameBuf, RelPath};

pub struct Hooks {
    pub rules: Arc<dyn PathRules>,
    pub habits: Box<dyn Habits>,
    pub stand_ins: Option<Arc<dyn StandIns>>,
    pub copies: Option<Arc<dyn CheckedCopies>>,
}

pub trait PathRules: Send + Sync {
    /// Whether the file `id`, which was allowed to be opened for writing, may still be changed. It is asked for each write.
    fn allow_write(&self, access: &Access, id: NodeId) -> Result<()>;
    /// The file `id` is being closed, and the kernel may have written to it by passthrough, without asking.
    fn closing_unchecked(&self, access: &Access, id: NodeId);
    /// Whether callers must not hear of a `kind` of thing that the host has, or had, at `path`.
    fn hides_from_events(&self, path: &RelPath, kind: Kind) -> bool;
}

/// What is known of the programs that callers run.
pub trait Habits: Send + Sync {
    /// Whether the kernel must not cache the listing of `dir` in an overlay. No other mount asks.
    fn needs_fresh_listing(&self, access: &Access, dir: NodeId) -> bool;
    /// Whether most programs leave out the directory at `path`, so that it is warmed last.
    fn is_seldom_walked(&self, path: &RelPath) -> bool;
    /// If whoever opens `file` is about to look at all that is beneath some directory: that directory, and how long the
    /// open may wait for it to be warmed.
    fn walk_after_open(&self, access: &Access, file: NodeId, size: u64) -> Option<(NodeId, Duration)>;
}

/// Files that the door shows in place of the root's, or where the root has none.
pub trait StandIns: Send + Sync {
    /// Whether one may come to be at `path` at any time. No inotify event would report that.
    fn may_appear_at(&self, path: &RelPath) -> bool;
    /// Those in `dir` whose names the root's own directory lacks.
    fn added_to(&self, dir: &RelPath) -> Result<Vec<NameBuf>>;
}

/// Stand-ins of which the root gets a copy when a caller has written them.
pub trait CheckedCopies: Send + Sync {
    /// False for all other files. It takes no lock.
    fn is_stand_in(&self, file: Identity) -> bool;
    fn catch_up(&self, file: Identity, after: After) -> Result<()>;
    /// False for most names. True if the check of a file that is renamed to this one may take long.
    fn is_slow_to_check(&self, name: Name<'_>) -> bool;
    /// Does that check before the rename takes its locks. The result is kept until the rename has ended.
    fn look_ahead(&self, from: &RelPath, to: &RelPath) -> Option<Box<dyn Turn + '_>>;
}

/// What a caller has just done to a file.
#[derive(Clone, Copy)]
pub enum After {
    /// It has closed one descriptor, or changed an attribute.
    Change,
    Sync,
    /// It has written where the kernel reports no close, so this may have been its last write.
    LastWrite,
}

/// The process that makes system calls in the mount for the daemon. See `events`.
pub trait Replayer: Send + Sync {
    /// Its process id, which is how its requests are known.
    fn pid(&self) -> u32;
    /// Whether the call succeeded. `None` once the replayer has ended.
    fn call(&self, replay: &Replay) -> Option<bool>;
}

/// A system call for the replayer to make in the mount.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Replay {
    /// Only looks the path up.
    Find(RelPath),
    /// Reads directories, up to that many entries or subdirectories in all.
    List {
        paths: Vec<RelPath>,
        entries: usize,
        dirs: usize,
    },
    /// Sets the time of modification, which raises `IN_MODIFY`.
    Touch(RelPath),
    /// Opens a file for writing and allocates a byte. That raises `IN_MODIFY` too, and its answer has no attributes.
    Allocate(RelPath),
    Make(RelPath, Kind),
    Remove(RelPath, Kind),
    Rename(RelPath, RelPath),
}
