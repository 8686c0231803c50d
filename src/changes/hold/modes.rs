//! Holds a new mode for a guarded directory.
//!
//! The store has no directories, so mounts go on showing the host's, with its mode. Only a review sees the new one.

use rustix::io::Errno;

use super::record::{Content, HeldEntry, HostVersion};
use super::review::item;
use super::{HeldChange, Holding, content};
use crate::changes::diff::SourceLayer;
use crate::contain::door::{Access, Approval, Change, Found, Object};
use crate::refusals::{Reason, Result};
use crate::rules::guard::AccessChange;
use crate::sys::backing::{Caller, Kind, Stat};
use crate::sys::path::RelPath;

const NOT_A_MODE: &str = "a new owner or ACL of a guarded directory cannot be held";
const OF_THE_ROOT: &str = "a new mode of the root cannot be held";

impl Holding {
    /// Says whether `change` to the directory `dir` is to be made, or has been held instead.
    pub(super) fn divert_mode(
        &self,
        access: &Access,
        caller: Caller,
        dir: &Found,
        change: &Change<'_>,
    ) -> Result<Approval> {
        let Some((path, change)) = self.guard.access_change(access, dir, change) else {
            return Ok(Approval::Full);
        };
        if self.guard.rule_on_access(&path, &dir.stat, change).is_none() {
            // The latest mode is the one that counts.
            if self.store.entry(&path)?.is_some_and(|entry| entry.new_mode().is_some()) {
                self.write()?.put(&path, None)?;
            }
            return Ok(Approval::Full);
        }
        let mode = match change {
            AccessChange::Mode(_) if path.is_root() => return Err(Reason::NotHoldable(OF_THE_ROOT).at(path).into()),
            AccessChange::Mode(mode) => mode,
            AccessChange::OwnerOrAcl => return Err(Reason::NotHoldable(NOT_A_MODE).at(path).into()),
        };
        let entry = HeldEntry {
            file: None,
            host: HostVersion::NewMode(mode),
            secret: false,
        };
        let writing = self.write()?;
        self.keep_earlier(&path)?;
        writing.put(&path, Some(entry))?;
        self.announce(caller, "change", &path, Kind::Dir);
        Ok(Approval::NameOnly)
    }

    /// Whether the host's directory at `path` must not get `mode` unreviewed.
    pub(super) fn keeps_its_mode(&self, path: &RelPath, dir: &Object, mode: u32) -> bool {
        let rule = |stat: Stat| self.guard.rule_on_access(path, &stat, AccessChange::Mode(mode));
        dir.stat().map_or(true, |stat| rule(stat).is_some())
    }

    /// What a review shows of `entry`, which holds `mode` for the host's `dir` at `path`.
    pub(super) fn mode_change(
        path: RelPath,
        entry: HeldEntry,
        mode: u32,
        dir: (Object, Stat),
    ) -> rustix::io::Result<HeldChange> {
        let old = item(SourceLayer::Root, &path, &dir)?;
        let mut new = old.clone();
        new.stat.mode = mode;
        let content = Content {
            mode: new.stat.file_type.as_raw_mode() | mode,
            sha256: content::sha256(b""),
        };
        Ok(HeldChange {
            old: Some(old),
            new: Some(new),
            conflict: None,
            replaces_secret: false,
            is_damaged: false,
            content: Some(content),
            entry: Some(entry),
            path,
        })
    }

    pub(super) fn accept_mode(&self, change: &HeldChange, mode: u32) -> rustix::io::Result<()> {
        let (dir, stat) = self.on_host(&change.path)?.ok_or(Errno::STALE)?;
        if change.old.as_ref().is_none_or(|old| old.stat.identity != stat.identity) {
            return Err(Errno::STALE);
        }
        dir.chmod(mode)
    }
}
