//! A directory that gets a `.git` becomes a work tree, and git then obeys files in it that anyone could write until now.

use rustix::io::Errno;

use crate::refusals::{Reason, Result};
use crate::rules::guard::{RuleGuard, case};
use crate::rules::{PlaceRole, Preset, Rule};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

impl RuleGuard {
    /// Whether the directory `source` may come to be at `path`. For a new directory the two are the same.
    pub(in crate::rules::guard) fn check_arrival(&self, source: &RelPath, path: &RelPath) -> Result<()> {
        let Some(work_tree) = self.work_tree_of(path) else {
            return Ok(());
        };
        // Both paths are asked about. Until the rename, the config is at `source`. And the guard's memory of an earlier
        // repository, such as its removed remotes, is kept under `path`.
        for git_dir in [source, path] {
            if let Some((file, rule)) = self.unguarded_but_obeyed(&work_tree, git_dir) {
                return Err(Reason::CrossesRule { path: file, rule }.at(path.clone()).into());
            }
        }
        Ok(())
    }

    /// The directory above `path`, if that is a `.git` and the preset is on.
    pub(in crate::rules::guard) fn work_tree_of(&self, path: &RelPath) -> Option<RelPath> {
        let is_dot_git = path.names().next_back()?.bytes().eq_ignore_ascii_case(b".git");
        if !is_dot_git || self.rules().set().preset == Preset::None {
            return None;
        }
        Some(path.parent())
    }

    /// Something unguarded that git would run or obey once `work_tree` belongs to `git_dir`, and the rule it would get.
    pub fn unguarded_but_obeyed(&self, work_tree: &RelPath, git_dir: &RelPath) -> Option<(RelPath, Rule)> {
        let rules = self.rules();
        let host = self.root.dir().bare();
        let kind_at = |path: &RelPath| match host.inspect(path) {
            Ok((_, stat)) => Some(stat.kind()),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => None,
            // A closed directory may hold anything.
            Err(_) => Some(Kind::File),
        };
        let places = self.survey.places_as_work_tree(work_tree, git_dir);
        places.into_iter().find_map(|place| {
            let (path, what) = match (place.role, kind_at(&place.path)?) {
                (PlaceRole::Obeyed(what), _) | (PlaceRole::Way(what), Kind::Link) => (place.path, what),
                (PlaceRole::NoRepository, Kind::Dir) => (place.path.with("HEAD"), crate::rules::REMOTE),
                (PlaceRole::NoRepository, _) => (place.path, crate::rules::REMOTE),
                _ => return None,
            };
            let kind = kind_at(&path)?;
            let guard = rules.preset_guard(&path, kind, || case::is_ignored_above(&self.root, &path));
            let is_fine = guard.is_some() || path.is_root() || rules.is_exempt(&path, kind);
            (!is_fine).then_some((path, Rule::Preset(what)))
        })
    }
}
