//! The side of `--undo` that works inside a mount: it records each change, with what that destroys, before it happens.
//!
//! A *run* is one mount, or one `undo`. It has a log of *steps*, which starts with a *checkpoint* and may have more. The
//! first change to an object after a checkpoint *keeps* its state. What the run has made since needs no keeping. For
//! example, `echo x >>a; echo y >>a; mv a b` logs these steps:
//!
//! ```text
//! change a   with its attributes, and a copy of its content as the file "1"
//! left       its size and times at the close, by which a later edit by the host is noticed
//! change a   without a state, since that was kept already
//! left
//! rename a b
//! left
//! ```
//!
//! [`UndoKeeper`] is the door's `Keeper` hook, and picks the steps. `recorder` remembers what has been kept. [`RunWriter`]
//! writes one run's directory in the root's [`History`]. Nothing here changes the root, but for lending a file's owner the
//! right to read it while it is copied.

mod command_run;
mod content;
mod digest;
mod keeper;
mod kept;
mod left;
mod log;
mod notes;
mod reader;
mod recorder;
mod renames;
mod reserve;
mod room;
mod run;
mod skip;
mod store;
mod unseen_writer;

pub use command_run::CommandRun;
pub use keeper::UndoKeeper;
pub use kept::{KeptContent, Written};
pub use left::LeftNotes;
pub use log::{KeptState, ObjectKey, RunHeader, SeenObject, UndoRequest, UndoStep};
pub use notes::RunNote;
pub use reader::RecordedRun;
pub use run::RunWriter;
pub use skip::SkipList;
pub use store::History;
pub use unseen_writer::UnseenWriter;
