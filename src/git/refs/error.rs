//! Why there is no answer about a repository's refs.

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::git::GitFault;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RefError {
    /// With the number of the error.
    Unreadable(i32),
    Damaged,
    Incomplete,
    TooLarge,
    NoGit,
    CannotRun,
    NoObject,
    CannotMove,
    MovedMeanwhile,
}

impl RefError {
    /// For the user.
    pub fn cause(self) -> &'static str {
        match self {
            Self::Unreadable(_) => "its refs cannot be read",
            Self::Damaged => "its refs are not as git writes them; git fsck may say more",
            Self::Incomplete => "a table of its reftable is missing",
            Self::TooLarge => "it has too many refs or stashes",
            Self::NoGit => "its refs are in a reftable, which takes git 2.46 or later on PATH, outside the root",
            Self::CannotRun => "git cannot be started to read its reftable; it needs room in /tmp",
            Self::NoObject => "an object that a ref is to name is not in the repository",
            Self::CannotMove => "git does not allow such refs, as when one's name lies beneath another's",
            Self::MovedMeanwhile => "a ref has moved meanwhile; try again",
        }
    }
}

impl std::fmt::Display for RefError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.cause())?;
        match self {
            Self::Unreadable(_) => write!(f, ": {}", Errno::from(*self)),
            _ => Ok(()),
        }
    }
}

impl From<Errno> for RefError {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::FBIG => Self::TooLarge,
            _ => Self::Unreadable(errno.raw_os_error()),
        }
    }
}

/// Only the private directory in which git works gives this kind of error.
impl From<std::io::Error> for RefError {
    fn from(_: std::io::Error) -> Self {
        Self::CannotRun
    }
}

impl From<GitFault> for RefError {
    fn from(fault: GitFault) -> Self {
        match fault {
            GitFault::Missing => Self::NoGit,
            GitFault::CannotRun => Self::CannotRun,
            GitFault::Killed => Self::Damaged,
        }
    }
}

impl From<RefError> for Errno {
    fn from(error: RefError) -> Self {
        match error {
            RefError::Unreadable(number) => Self::from_raw_os_error(number),
            RefError::TooLarge => Self::FBIG,
            _ => Self::IO,
        }
    }
}
