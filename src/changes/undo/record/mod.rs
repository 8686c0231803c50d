//! `--undo`: records each change to a root, with what it destroys, before it happens.
//!
//! A *run* is one mount, or one `undo`. It has a log, which starts with a *checkpoint* and may have more. The first
//! change to an object after a checkpoint *keeps* its state. What the run has made since needs no keeping.

mod content;
mod keeper;
mod log;
mod renames;
mod run;
mod skip;
mod store;
mod unseen_writer;

pub use content::staged_digest;
pub use keeper::UndoKeeper;
pub use log::{KeptState, ObjectKey, RecordedRun, RunHeader, SeenObject, StepCounts, UndoRequest, UndoStep};
pub use run::RunWriter;
pub use skip::SkipList;
pub use store::History;
pub use unseen_writer::UnseenWriter;
