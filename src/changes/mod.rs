//! Changes that wait for the user, or that can be taken back.
//!
//! Three features keep such changes, each in its own way: [`hold`] keeps changes to guarded files for a review, [`undo`]
//! keeps what a run destroys, and [`overlay`] keeps all of a run's work beside the root. They share the rest:
//!
//! - A [`Change`] says what the root has at one path, and what it is to get. Each side is an [`Item`].
//! - A [`store::Store`] is a versioned, locked directory outside the root, in which a feature keeps its data.
//! - A [`plan::Plan`] lists changes with who wrote each. `apply`, `held accept` and `undo` can write to the root only a
//!   plan that has passed its check.
//! - [`gate`] lets a caller's index and refs reach the root only as checked copies.
//! - [`objects`] lets no object reach it under another's name.
//! - [`trust`] tells what runs have brought into a repository from the host's own history.
//! - [`marks`] keeps the host's git from writing what runs have committed or staged at guarded paths.
//! - `merge` joins two sides' edits of one text.
//! - [`trees`] copies and removes files and whole trees.
//! - [`diff`] prints changes, as a patch or as a list.
//! - [`findings`] names the secrets that git would commit, and the refs with unreviewed content, until that is resolved.
//!
//! This folder may read the root, and write to its stores. It takes rules as plain data, and reads no options.

mod change;
pub mod diff;
pub mod findings;
pub mod gate;
mod git_edits;
pub mod hold;
mod item;
pub mod marks;
mod merge;
pub mod objects;
pub mod overlay;
pub mod plan;
pub mod store;
pub mod trees;
pub mod trust;
pub mod undo;

pub use change::{Change, Conflict};
pub use item::{Item, SourceLayer, has_writers, read_item};
