//! Keeps the host's git from writing or reverting what waits for a review.
//!
//! Callers commit and stage freely, also at guarded paths. The host's `git stash` or `git reset --hard` would then write that
//! version, and its `git commit -a` would commit the old file over it. So the host has another index than callers see.
//!
//! - Where `HEAD` has something unreviewed, the host's index has just that, with the bit `skip-worktree`.
//! - What is unreviewed and only staged is not in the host's index at all.
//!
//! A *mark* is one such difference. It is kept in the repository's record, with what callers have there instead.
//!
//! ```text
//! landing   what happens before and after an index or a ref lands, in a mount or in a plan
//! heads     what a HEAD leads to, also if its objects come late
//! worktree  one worktree's index, HEAD and marks     index_file  replaces the host's index, under git's lock
//! views     from one index to the other              record      the marks, as they are kept
//! ```
//!
//! The only file of a root that is ever written here is an index. `trust` says what is unreviewed.

mod heads;
mod index_file;
mod landing;
mod record;
mod views;
mod worktree;

use std::fmt;

use rustix::io::Errno;

pub use heads::may_bring_awaited;
pub use landing::{IndexFrom, Marks};

use crate::git::refs::RefError;
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

/// Why an index or a ref must not land.
#[derive(Debug)]
pub enum MarkError {
    Os(Errno),
    Refs(RefError),
    /// With what is wrong with it.
    Forged(String),
    HostsIndex,
    Locked,
    Incomplete,
    Malformed,
    LinkOverDir(RelPath),
    /// The work tree has a file where this unreviewed one needs a directory, or a directory in its place.
    InTheWay(RelPath),
}

/// Whether a `kind` of thing at `path` keeps a `file` from having its place. For the sake of that thing, the host's
/// `git add -A` would drop the file's entry, and with it the bit.
pub fn is_in_the_way(path: &RelPath, kind: Kind, file: &RelPath) -> bool {
    file.starts_with(path) && (path == file) == (kind == Kind::Dir)
}

type Result<T> = std::result::Result<T, MarkError>;

impl fmt::Display for MarkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const KEEP: &str = "cannot keep your git from writing unreviewed files";
        match self {
            Self::Os(errno) => write!(f, "{KEEP}: {errno}"),
            Self::Refs(error) => write!(f, "{KEEP}: {error}"),
            Self::Forged(flaw) => write!(f, "git writes no such index: {flaw}"),
            Self::HostsIndex => write!(f, "{KEEP}: the index cannot be read; delete it, and run git reset"),
            Self::Locked => write!(
                f,
                "{KEEP}: another git has index.lock; try again, or remove that if none runs"
            ),
            Self::Incomplete => f.write_str("HEAD would lead to a commit that is not wholly in the repository"),
            Self::Malformed => f.write_str("HEAD would lead to a tree that git never writes; git fsck may say more"),
            Self::InTheWay(path) => write!(
                f,
                "HEAD would have an unreviewed {path} with something else in its way, which your git could replace; \
                 move that, or accept the file first"
            ),
            Self::LinkOverDir(path) => write!(
                f,
                "HEAD would have an unreviewed link at {path}, which your git could put in the place of a directory; \
                 accept that link first, or make this change on the host"
            ),
        }
    }
}

impl From<Errno> for MarkError {
    fn from(errno: Errno) -> Self {
        Self::Os(errno)
    }
}

impl From<RefError> for MarkError {
    fn from(error: RefError) -> Self {
        Self::Refs(error)
    }
}
