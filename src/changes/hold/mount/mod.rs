//! What only a mount does: it takes its callers' changes, and sends each to the root or to the store.
//!
//! [`Router`] is both of the door's hooks. As its `Guard`, it is asked before every request, and turns a change to a guarded
//! file's content or attributes aside to a copy. As its `Holder`, it makes, removes and renames names. When a written file
//! is closed, `late_writes` finishes what could not be done while it was open.

mod directories;
mod guard;
mod late_writes;
mod renames;
mod router;

pub(super) use router::Router;
