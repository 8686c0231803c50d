//! What to do, and what to say, when the overlay's disk is full.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use crate::sys::failure::{Failure, Outcome};

pub const MAKE_ROOM: &str = "the overlay's disk is full, and nothing is lost: make room there, apply or discard some \
    other PATH first, or move the overlay directory to another disk with mv";

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// For the result of a write to the overlay directory.
pub trait OverlayWrite<T> {
    /// `None` if the disk is full. This is for a write that the work can be rescued without.
    fn unless_full(self) -> io::Result<Option<T>>;
    /// Like `or_failed`, with the remedy for a full disk.
    fn or_unwritten(self, what: impl Display) -> Outcome<T>;
}

impl<T, E: Into<io::Error>> OverlayWrite<T> for Result<T, E> {
    fn unless_full(self) -> io::Result<Option<T>> {
        match self.map_err(Into::into) {
            Err(error) if is_full(&error) => Ok(None),
            result => result.map(Some),
        }
    }

    fn or_unwritten(self, what: impl Display) -> Outcome<T> {
        self.map_err(Into::into).map_err(|error| {
            let failure = Failure::failed(format!("{what}: {error}"));
            if is_full(&error) {
                failure.remedy(MAKE_ROOM)
            } else {
                failure
            }
        })
    }
}
