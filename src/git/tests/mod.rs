//! Real git makes each repository, and says what is in it.

mod config;
mod forged_index;
mod index;
mod location;
mod lookup;
mod objects;
mod ref_moves;
mod refs;
mod written_index;

use gix_hash::ObjectId;

use super::*;
use crate::sys::path::{RelPath, absolute_spelling};
use crate::testing::{TempRoot, rel};

fn absolute(root: &TempRoot, path: &str) -> RelPath {
    absolute_spelling(&root.path().join(path)).unwrap()
}

/// Only the root may be read.
fn places(root: &TempRoot) -> GitPlaces {
    let mut places = GitPlaces::default();
    places.add(absolute(root, ""), root.open().dir().clone());
    places
}

fn repository_at(root: &TempRoot, work_tree: &str) -> Repository<'static> {
    let repository = places(root).repository_at(&absolute(root, work_tree), &|_| false);
    repository.expect("no repository is there")
}

fn repository(root: &TempRoot) -> Repository<'static> {
    repository_at(root, "")
}

/// A repository with one commit of a few files.
fn project(hash: &str) -> TempRoot {
    let root = TempRoot::new();
    root.git(&["init", "-q", "--template=", "-b", "main", "--object-format", hash]);
    for path in ["file", "dir/a", "dir/b", "other/deep/c"] {
        root.write(path, path);
    }
    root.commit();
    root
}

fn id(hex: &str) -> ObjectId {
    ObjectId::from_hex(hex.as_bytes()).unwrap()
}

fn id_of(root: &TempRoot, revision: &str) -> ObjectId {
    id(&root.git(&["rev-parse", revision]))
}

fn remove(root: &TempRoot, path: &str) {
    let path = root.path().join(path);
    std::fs::remove_file(&path)
        .or_else(|_| std::fs::remove_dir_all(&path))
        .unwrap();
}
