//! All that is known of git repositories: where their directories are, and how to read what is in them.
//!
//! - [`Repository`] is one whose directories are open. It gives its refs, its [`Index`] and its objects.
//! - [`GitPlaces`] opens the repository of a work tree, if that lies in the directories which may be read.
//! - [`Location`] says where a work tree's git directories are, by way of the [`Pointer`] files that git keeps.
//! - [`Files`] is where small files come from. Besides the disk, that can be a root as it was, or as it will be.
//! - [`config`] and [`Ignores`] read config files and ignore files.
//!
//! A hostile caller may have written any of this. So git itself never sees a repository, no link in one is followed,
//! nothing but a regular file is opened, every size has a limit, and alternates are not followed. Only to read a reftable and
//! to check a pack is git started, `confined` to a private directory.
//!
//! This folder only reads. What may be done to a repository is decided in `rules` and `changes`.

pub mod config;
mod confined;
mod files;
mod ignores;
pub mod index;
mod location;
mod objects;
pub mod refs;
mod reftable;
mod repository;
#[cfg(test)]
mod tests;

#[cfg(test)]
pub use confined::ConfinedGit;
pub use confined::{GitFault, start_helper};
pub use files::{Entry, Files, MAX_TEXT, host_dir, problem, read_file};
pub use ignores::Ignores;
pub use index::{Index, index_time};
pub use location::{
    Location, Pointer, common_dir_of, dot_git_above, follow, git_dir_of, may_be_git_dir, repository_of_worktree,
};
pub use objects::files::{ObjectRole, PackFacts, claimed_checksum, is_loose_object};
pub use objects::{
    Ancestry, Commit, FileVersion, LookupError, NewPack, ObjectReader, is_blob, is_checkout_of, may_be_commit,
};
#[cfg(test)]
pub use reftable::OLDEST_GIT;
pub use repository::{GitPlaces, Repository};
