//! How a filesystem request fails, and the log in which users read why.
//!
//! An [`Error`] is an errno of the backing store or a deliberate [`Refusal`]. Each [`Reason`] for one has its errno, its
//! explanation and its remedy. [`log`] records refusals for `rootbound log` and the audit file. Nothing here decides
//! what is refused, or touches a root. A command's failure is another thing: see `sys::failure`.

pub mod log;
mod refusal;
mod rule;

use rustix::io::Errno;

pub use refusal::{Reason, Refusal};
pub use rule::{Rule, secrets};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, derive_more::From)]
pub enum Error {
    /// What the backing store said, or an ordinary filesystem error.
    #[from]
    Os(Errno),
    /// A deliberate refusal, which is logged and explained.
    #[from(Refusal)]
    Refused(Box<Refusal>),
    /// The answer depends on a rename that the kernel may not have finished. The request waits and runs again.
    Unsettled,
}

impl Error {
    /// Makes the kernel look the path up afresh and try once more.
    pub const STALE: Self = Self::Os(Errno::STALE);

    pub fn is_stale(&self) -> bool {
        matches!(self, Self::Os(Errno::STALE))
    }

    /// Whether the name is not there for the caller.
    pub fn is_missing(&self) -> bool {
        self.errno() == Errno::NOENT
    }

    pub fn errno(&self) -> Errno {
        match self {
            Self::Os(errno) => *errno,
            Self::Refused(refusal) => refusal.reason.errno(),
            Self::Unsettled => Errno::STALE,
        }
    }
}
