//! Making, changing and removing one name. Each request either passes on to the root, or goes to the store.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rustix::fs::{FileType, Mode};
use rustix::io::Errno;

use super::late_writes::{ClosedFile, FollowedCopy};
use crate::changes::change::beneath;
use crate::changes::hold::HeldFiles;
use crate::changes::hold::entries::Entries;
use crate::changes::hold::harmless::Harmless;
use crate::changes::hold::host::Host;
use crate::changes::hold::record::{FileId, HostVersion};
use crate::changes::hold::view::{Showing, View};
use crate::changes::trees;
use crate::contain::door::{AfterClose, Dir, Holder, Make, Named, Object, Renaming, Writer};
use crate::refusals::log::RefusalLog;
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{Caller, Identity, Kind, Stat};
use crate::sys::path::{Name, NameBuf, RelPath};

const DIR_OVER_FILE: &str = "a directory cannot take the place of a guarded file of the host's";

pub(in crate::changes::hold) struct Router {
    pub host: Arc<Host>,
    pub store: Arc<HeldFiles>,
    pub entries: Entries,
    pub view: Arc<View>,
    pub harmless: Harmless,
    /// It is locked after the store.
    pub(super) followed: Mutex<Vec<FollowedCopy>>,
    /// Shared by the requests that may come to write to a held file, or to link it. It is taken before the store's lock.
    pub(super) changing: RwLock<()>,
    refusal_log: Option<Arc<RefusalLog>>,
}

impl Holder for Router {
    fn closed(self: Arc<Self>, path: RelPath, file: Identity) -> Box<dyn AfterClose> {
        self.harmless.land_closed(&path);
        let router = self;
        Box::new(ClosedFile { router, path, file })
    }

    fn stand_in(&self, path: &RelPath, found: Option<&Stat>) -> rustix::io::Result<Option<(Object, Stat)>> {
        match self.view.showing(path, found)? {
            Showing::Host => Ok(None),
            Showing::Nothing => Err(Errno::NOENT),
            Showing::StandIn(_, object, stat) => {
                // It may be a hard link to a file in the root, so `--undo` must hear of a change through this name.
                if let Some(keeper) = self.host.root.dir().object().keeper()
                    && stat.nlink > 1
                {
                    object.report_to(keeper);
                }
                Ok(Some((object, stat)))
            }
        }
    }

    fn may_replace(&self, path: &RelPath) -> bool {
        self.view.is_fleeting(path, Kind::File)
    }

    fn correct(&self, path: &RelPath, names: &mut Vec<(NameBuf, FileType)>) -> rustix::io::Result<()> {
        self.view.correct_names(path, names)
    }

    fn add(&self, caller: Caller, at: &Named<'_>, kind: Kind, make: Make<'_>) -> Result<()> {
        let path = at.path();
        if !self.host.is_guarded_file(&path, kind) {
            match make(&at.parent.dir.bare(), at.name) {
                // The host may have something there whose removal is held, so that the name is free for callers.
                Err(Errno::EXIST) => {}
                Ok(()) => return self.forget_removal(&path),
                Err(errno) => return Err(errno.into()),
            }
        }
        let editing = self.entries.edit()?;
        if self.view.stat(&path)?.is_some() {
            return Err(Errno::EXIST.into());
        }
        if kind == Kind::Dir {
            return self.bring_back_dir(&path, make);
        }
        editing.hold_new(&path, kind, make)?;
        self.announce(caller, "create", &path, kind);
        Ok(())
    }

    fn link(&self, caller: Caller, at: &Named<'_>, source: &Object) -> Result<()> {
        let stat = source.stat()?;
        let is_held = self.host.held_as(&at.path(), stat.kind()).is_some();
        let mut copy = None;
        let mut link_or_copy = |dir: &Dir, name: Name<'_>| match Writer::in_dir(dir).link(name, source) {
            // A link into or out of a store on another filesystem.
            Err(Errno::XDEV) if is_held || stat.mount_id != self.host.root.stat().mount_id => {
                copy = Some(trees::copy_file(source, &stat, dir, name)?);
                Ok(())
            }
            linked => linked,
        };
        self.add(caller, at, stat.kind(), &mut link_or_copy)?;
        // A file from `O_TMPFILE` gets its only name this way, and may be written afterwards.
        if let Some(copy) = copy
            && stat.is_regular()
            && stat.nlink == 0
        {
            self.follow(source, copy, &at.path());
        }
        Ok(())
    }

    fn remove(&self, caller: Caller, at: &Named<'_>, is_dir: bool) -> Result<()> {
        let dir = at.parent.dir.bare();
        let path = at.path();
        if is_dir {
            return self.remove_dir(caller, &path, &dir, at.name);
        }
        // The door has just looked the name up, which has read the store's log to its end.
        if !self.store.had_entry(&path) && !self.host.guard.rules().may_hold(&path) {
            return Ok(Writer::in_dir(&dir).unlink(at.name)?);
        }
        self.remove_file(caller, &path)
    }

    fn rename(&self, caller: Caller, renaming: &Renaming<'_>, plain: PlainRename<'_>) -> Result<bool> {
        self.rename_any(caller, renaming, plain)
    }
}

/// Makes a rename in the root, as a mount without holding would. It returns whether the new name holds a copy.
pub(super) type PlainRename<'a> = &'a dyn Fn() -> rustix::io::Result<bool>;

impl Router {
    pub fn new(harmless: Harmless, refusal_log: Option<Arc<RefusalLog>>) -> Self {
        Self {
            host: harmless.host.clone(),
            store: harmless.view.store.clone(),
            entries: harmless.view.entries.clone(),
            view: harmless.view.clone(),
            followed: Mutex::default(),
            changing: RwLock::default(),
            harmless,
            refusal_log,
        }
    }

    /// Whether a change to the `kind` of thing at `path` must go to the store.
    pub(super) fn must_hold(&self, path: &RelPath, kind: Kind) -> rustix::io::Result<bool> {
        if self.host.is_guarded_file(path, kind) {
            return Ok(true);
        }
        let Some(entry) = self.store.entry(path)? else {
            return Ok(false);
        };
        Ok(self.entries.applies(path, &entry, self.host.stat(path)?.as_ref()))
    }

    /// The stand-in for the host's `object` at `path`. The first change makes it.
    pub(super) fn copy_up(
        &self,
        caller: Caller,
        path: &RelPath,
        object: &Object,
        stat: &Stat,
    ) -> Result<(Object, FileId)> {
        let editing = self.entries.edit()?;
        let id = match self.view.showing(path, Some(stat))? {
            Showing::StandIn(id, ..) if !self.host.is_secret(path, stat) => id,
            Showing::Host => {
                let mut copy = |dir: &Dir, name: Name<'_>| trees::copy_file(object, stat, dir, name).map(drop);
                let id = editing.hold_new(path, stat.kind(), &mut copy)?;
                self.announce(caller, "change", path, stat.kind());
                id
            }
            _ => return Err(Error::STALE),
        };
        Ok((self.store.file(&id)?.0, id))
    }

    /// Call this when something new is at `path` in the root. If a removal was held there, it would hide that.
    pub(super) fn forget_removal(&self, path: &RelPath) -> Result<()> {
        if self.store.had_entry(path) {
            let editing = self.entries.edit()?;
            if self.store.entry(path)?.is_some_and(|entry| entry.file.is_none()) {
                editing.log.put(path, None)?;
            }
        }
        Ok(())
    }

    pub(super) fn remove_file(&self, caller: Caller, path: &RelPath) -> Result<()> {
        let (dir, name) = self.host.root.dir().descend_to_parent(path)?;
        let kind = self.view.stat(path)?.ok_or(Errno::NOENT)?.kind();
        if kind == Kind::Dir || !self.must_hold(path, kind)? {
            return Ok(Writer::in_dir(&dir).unlink(name)?);
        }
        let editing = self.entries.edit()?;
        if self.harmless.may_remove_from_host(path) {
            if path.is_named(".git") {
                self.harmless.note_clean_files(&path.parent());
            }
            editing.keep_earlier(path)?;
            Writer::in_dir(&dir).unlink(name)?;
            return Ok(editing.log.put(path, None)?);
        }
        let mut removal = editing.entry_for(path, kind)?;
        removal.file = None;
        let is_change = !self.store.is_unchanged(&removal);
        // Even a secret that was never shown needs the entry, or it would appear once git tracks it.
        let is_needed = removal.host != HostVersion::Absent;
        editing.log.put(path, is_needed.then_some(removal))?;
        if is_change {
            self.announce(caller, "unlink", path, kind);
        } else {
            self.host.touch_parent(path);
        }
        Ok(())
    }

    /// Removes the directory `name` of `dir`, which is at `path`. If the host still has guarded files in it, it stays
    /// there, and its removal is held.
    pub(super) fn remove_dir(&self, caller: Caller, path: &RelPath, dir: &Dir, name: Name<'_>) -> Result<()> {
        // The door runs no other request of this mount meanwhile. The store's lock keeps out the other mounts.
        let has_entries = self
            .store
            .table(|table| beneath(&table.entries, path).next().is_some())?;
        if !has_entries {
            match Writer::in_dir(dir).remove_dir(name) {
                Err(Errno::NOTEMPTY) => {}
                removed => return Ok(removed?),
            }
        }
        let editing = self.entries.edit()?;
        if !self.view.names(path)?.is_empty() {
            return Err(Errno::NOTEMPTY.into());
        }
        match Writer::in_dir(dir).remove_dir(name) {
            Err(Errno::NOTEMPTY) => {}
            removed => return Ok(removed?),
        }
        editing.hold_for_dir(path, HostVersion::Directory)?;
        // This raises an event for the directory's own name, which other mounts may have cached.
        self.host.touch_dir(path);
        self.announce(caller, "rmdir", path, Kind::Dir);
        Ok(())
    }

    /// `mkdir` at `path`, where the host still has a directory whose removal is held. That one is shown again.
    pub(super) fn bring_back_dir(&self, path: &RelPath, make: Make<'_>) -> Result<()> {
        let editing = self.entries.edit()?;
        let Some((dir, _)) = self.host.find(path)?.filter(|(_, stat)| stat.kind() == Kind::Dir) else {
            return Err(Reason::NotHoldable(DIR_OVER_FILE).at(path.clone()).into());
        };
        // One is made in the store, only to learn which mode a new one would have.
        let sample = FileId::random()?;
        make(&self.store.files, sample.name())?;
        let new = self.store.files.stat(sample.name());
        Writer::in_dir(&self.store.files).remove_dir(sample.name())?;
        let mode = new?.mode | (dir.stat()?.mode & Mode::SGID.bits());
        if !self.host.is_mode_guarded(path, &dir, mode) {
            let _ = Writer::on(&dir).chmod(mode);
        }
        editing.log.put(path, None)?;
        self.host.touch_parent(path);
        Ok(())
    }

    /// Tells other mounts and the log that a change to `path` has been held.
    pub(super) fn announce(&self, caller: Caller, operation: &str, path: &RelPath, kind: Kind) {
        self.host.touch_parent(path);
        if let Some(refusal_log) = &self.refusal_log {
            let guard = &self.host.guard;
            let rule = guard.held_as(path, kind).map(|(_, rule)| rule.to_string());
            let rule = rule.unwrap_or_else(|| "hold".into());
            refusal_log.held(operation, caller.pid, path, rule, guard.how_to_review());
        }
    }
}
