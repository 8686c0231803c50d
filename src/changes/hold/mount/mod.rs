//! What only a mount does: it takes its callers' changes, and sends each to the root or to the store.
//!
//! The door asks [`HoldingGuard`] before every request, which turns a change to a guarded file's content or attributes
//! aside to a copy. It leaves the making, removing and renaming of names to [`Router`]. When a written file is closed,
//! `late_writes` and `sealer` finish what could not be done while it was open.

mod directories;
mod guard;
mod late_writes;
mod renames;
mod router;
mod sealer;

pub(super) use guard::HoldingGuard;
pub(super) use router::Router;
