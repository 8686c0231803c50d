//! Says which paths of a repository are guarded, and what the host has there.

use std::collections::BTreeSet;

use gix_hash::Kind as HashKind;
use gix_object::Kind as ObjectKind;
use rustix::fs::FileType;

use crate::contain::door::{Object, Root};
use crate::git::{FileVersion, Files, is_checkout_of};
use crate::rules::guard::RootSurvey;
use crate::rules::{HeldAs, Restriction, Rules, guard, ruling_by_name};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

/// Git's objects are not read if they are larger, so neither is a file that is compared with one.
const MAX_COMPARED: u64 = 16 << 20;

/// The work trees that one repository has in a root. There may be none, as when the root is only the git directory.
#[derive(Clone)]
pub struct WorkTrees<'a> {
    rules: &'a Rules,
    root: &'a Root,
    tops: Vec<RelPath>,
}

impl<'a> WorkTrees<'a> {
    /// `root` is as the host has it, and `tops` are paths in it.
    pub fn new(rules: &'a Rules, root: &'a Root, tops: Vec<RelPath>) -> Self {
        Self { rules, root, tops }
    }

    /// Those of the repository whose objects are in `git_dir`, which is a path in `root`.
    pub fn of_git_dir(rules: &'a Rules, root: &'a Root, survey: &RootSurvey, git_dir: &RelPath) -> Self {
        let config = root.dir().text(&git_dir.with("config")).unwrap_or_default();
        let mut tops = survey.tops_of_repository(git_dir, &config);
        tops.retain(|top| top != git_dir);
        Self::new(rules, root, tops)
    }

    /// Whether `version` at `path` falls under a rule, or could take the place of one of the `places` that do.
    pub fn is_guarded(&self, path: &RelPath, version: Option<FileVersion>, places: &BTreeSet<RelPath>) -> bool {
        if places.iter().any(|place| place.starts_with(path) && place != path) {
            return true;
        }
        // A submodule's files are those of another repository.
        if version.is_some_and(FileVersion::is_submodule) {
            return false;
        }
        let kind = match version {
            Some(version) if version.is_link() => Kind::Link,
            _ => Kind::File,
        };
        if self.tops.is_empty() {
            return ruling_by_name(path, kind).is_some() || places.iter().any(|place| path.starts_with(place));
        }
        // A name counts even if this run's rules exempt it, or its work tree lies among packages. Another's may not.
        ruling_by_name(path, kind).is_some() || self.in_root(path).any(|path| self.restriction(&path, kind).is_some())
    }

    /// Whether a work tree has this very file. It is never so for a hidden one, or a caller could test its guesses.
    pub fn host_has(&self, path: &RelPath, version: FileVersion) -> bool {
        self.in_root(path).any(|path| {
            self.root.dir().inspect(&path).is_ok_and(|(file, stat)| {
                self.restriction(&path, stat.kind()) == Some(Restriction::Protected)
                    && is_version(&file, &stat, version)
            })
        })
    }

    /// The paths that are guarded because a config or a link leads there.
    pub(super) fn places(&self) -> BTreeSet<RelPath> {
        let mut found = BTreeSet::new();
        for top in &self.tops {
            let places = self.rules.places_around(&top.with(".git"), Kind::Dir);
            let inside = places.iter().flat_map(|places| places.obeyed_in(top));
            found.extend(inside.filter(|path| !path.is_root() && path.names().all(|it| it.bytes() != b".git")));
        }
        found
    }

    fn in_root(&self, path: &RelPath) -> impl Iterator<Item = RelPath> {
        self.tops.iter().map(move |top| top.concat(path))
    }

    /// Whether or not a change there would be held.
    fn restriction(&self, path: &RelPath, kind: Kind) -> Option<Restriction> {
        let ruling = guard::ruling(self.rules, self.root, path, kind, || false);
        let may_fold_case = || !self.root.dir().object().filesystem().minds_case;
        let held = self.rules.held_as(path, kind, may_fold_case).map(|held| match held.0 {
            HeldAs::Secret => Restriction::Hidden,
            _ => Restriction::Protected,
        });
        ruling.map(|ruling| ruling.restriction).max(held)
    }
}

/// Whether checking out `version` would give this file.
pub fn is_version(file: &Object, stat: &Stat, version: FileVersion) -> bool {
    FileVersion::new(stat.file_type.as_raw_mode() | stat.mode, version.id) == version
        && content_of(file, stat).is_some_and(|content| is_checkout_of(version.id, &content))
}

/// What git would make of this file or link, without any filter.
pub fn version_of(file: &Object, stat: &Stat, hash: HashKind) -> Option<FileVersion> {
    let id = gix_object::compute_hash(hash, ObjectKind::Blob, &content_of(file, stat)?).ok()?;
    Some(FileVersion::new(stat.file_type.as_raw_mode() | stat.mode, id))
}

fn content_of(file: &Object, stat: &Stat) -> Option<Vec<u8>> {
    match stat.file_type {
        FileType::Symlink => file.read_link().ok(),
        _ => file.read_all(MAX_COMPARED).ok(),
    }
}
