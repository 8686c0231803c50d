//! The root as the host has it, without anything that is held, and what the rules say about its paths.

use std::sync::Arc;

use rustix::io::Result;

use super::record::{Content, HostVersion, StoredBytes};
use crate::changes::trees;
use crate::changes::trust::TrustRecords;
use crate::contain::door::{Dir, Object, Root, Writer};
use crate::contain::link::Scope;
use crate::git::GitPlaces;
use crate::rules::guard::{AccessChange, MAX_CONFIG, RuleGuard};
use crate::rules::{HeldAs, Restriction};
use crate::sys::backing::{Kind, NOW, Stat};
use crate::sys::path::RelPath;

pub(super) struct Host {
    pub root: Arc<Root>,
    pub guard: Arc<RuleGuard>,
    pub scope: Scope,
    /// Where git's files may be read.
    pub git_places: GitPlaces,
    pub trust: Option<Arc<TrustRecords>>,
}

impl Host {
    pub fn find(&self, path: &RelPath) -> Result<Option<(Object, Stat)>> {
        trees::unless_missing(trees::inspect(self.root.dir(), path))
    }

    pub fn stat(&self, path: &RelPath) -> Result<Option<Stat>> {
        Ok(self.find(path)?.map(|(_, stat)| stat))
    }

    pub fn dir(&self, path: &RelPath) -> Result<Dir> {
        self.root.dir().descend(path)
    }

    /// `None` unless changes to a `kind` of thing at `path` are held.
    pub fn held_as(&self, path: &RelPath, kind: Kind) -> Option<HeldAs> {
        self.guard.held_as(path, kind).map(|(held_as, _)| held_as)
    }

    pub fn is_guarded_file(&self, path: &RelPath, kind: Kind) -> bool {
        kind != Kind::Dir && self.held_as(path, kind).is_some()
    }

    pub fn is_secret(&self, path: &RelPath, stat: &Stat) -> bool {
        stat.kind() != Kind::Dir && self.held_as(path, stat.kind()) == Some(HeldAs::Secret)
    }

    pub fn is_hidden_by_user(&self, path: &RelPath) -> bool {
        let ruling = self.guard.ruling(path, Kind::File);
        ruling.is_some_and(|ruling| ruling.restriction == Restriction::Hidden)
    }

    /// Whether giving `mode` to the directory `dir` at `path` needs a review. In doubt it does.
    pub fn is_mode_guarded(&self, path: &RelPath, dir: &Object, mode: u32) -> bool {
        let Ok(stat) = dir.stat() else { return true };
        let rule = self.guard.rule_on_access(path, &stat, AccessChange::Mode(mode));
        rule.is_some()
    }

    /// What an entry remembers of the host's file at `path`, in order to notice when the host changes it.
    pub fn version_of(&self, path: &RelPath, object: &Object, stat: &Stat) -> HostVersion {
        HostVersion::File {
            // Timestamps are coarse: a file that has only just changed can change again and keep its stamp.
            stamp: if stat.is_settled() { stat.stamp() } else { 0 },
            content: Content::of(object, stat),
            config: match self.held_as(path, stat.kind()) {
                Some(HeldAs::GitConfig) => object.read_all(MAX_CONFIG).ok().map(StoredBytes),
                _ => None,
            },
        }
    }

    /// Gives the directory `path` a new time. A held change does not touch the root, so without this, other mounts would
    /// get no inotify event, and would go on serving what they have cached of the directory.
    pub fn touch_dir(&self, path: &RelPath) {
        if let Ok(dir) = self.dir(path) {
            let _ = Writer::on(dir.object()).set_times(&NOW);
        }
    }

    pub fn touch_parent(&self, path: &RelPath) {
        if let Some((parent, _)) = path.split_last() {
            self.touch_dir(&parent);
        }
    }
}
