//! The side of `--undo` that works inside a mount: it records each change, with what that destroys, before it happens.
//!
//! A *run* is one mount, or one command that writes. It has a log of *steps*, which starts with a *checkpoint* and may have more. The
//! first change to an object after a checkpoint *keeps* its state. What the run has made since needs no keeping. For
//! example, `echo x >>a; echo y >>a; mv a b` logs these steps:
//!
//! ```text
//! change a   with its attributes, and a copy of its content as the file "1"
//! left       its size, times and content after the latest write, by which a later edit by the host is noticed
//! rename a b
//! left
//! ```
//!
//! A *stretch* is the run's writes to one file up to somebody else's edit of it, or to a checkpoint. Only its first write is
//! logged (`edits`), and the others update its `left` in place. Of a small file it keeps the whole before and after
//! (`whole_stretch`), and of a large one the ranges that it overwrites (`range_stretch`).
//!
//! [`UndoKeeper`] is the door's `Keeper` hook, and picks the steps. `tracked` remembers what has been kept. [`RunWriter`]
//! writes one run's directory in the root's [`History`]. Nothing here changes the root, but for lending a file's owner the
//! right to read it while it is copied.
//!
//! `room` applies the limit, `links` keeps deleted files without copying them, and `reserve` helps on a full disk. `skipping`
//! decides what goes unrecorded, and asks `git_tracked` for the exceptions. `batches` logs many files of an `undo` at once.

mod batches;
mod command_run;
mod content;
pub mod digest;
mod edits;
mod extents;
mod git;
mod git_tracked;
mod keeper;
mod kept;
mod left;
mod links;
mod log;
mod made;
mod notes;
mod pack;
mod range_stretch;
mod reader;
mod recorder;
mod renames;
mod reserve;
mod room;
mod run;
mod skip;
mod skipping;
mod store;
mod tracked;
mod whole_stretch;
mod write;

pub use command_run::CommandRun;
pub use extents::{BLOCKS, Extent};
pub use git::{GitEvent, is_of_head, repository_above};
pub use keeper::UndoKeeper;
pub use kept::{KeptContent, SMALL, Written};
pub use left::LeftNote;
pub use log::{KeptState, ObjectKey, RunHeader, SeenObject, UndoRequest, UndoStep};
pub use made::Stamp;
pub use notes::RunNote;
pub use reader::RecordedRun;
pub use run::RunWriter;
pub use skip::SkipList;
pub use store::History;
