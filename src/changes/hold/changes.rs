//! Making, changing and removing one name. Each request either passes on to the root, or goes to the store.

use std::sync::Arc;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::record::{Content, FileId, HeldEntry, HostVersion, StoredBytes};
use super::view::Showing;
use super::{Holding, content};
use crate::contain::door::{AfterClose, Dir, Holder, Make, Named, Object, Renaming, Unguarded};
use crate::refusals::{Error, Reason, Result};
use crate::rules::HeldAs;
use crate::rules::guard::MAX_CONFIG;
use crate::sys::backing::{Caller, Identity, Kind, Stat};
use crate::sys::path::{Name, NameBuf, RelPath};

impl Holder for Holding {
    fn closed(self: Arc<Self>, path: RelPath, file: Identity) -> Box<dyn AfterClose> {
        Box::new(self.after_close(path, file))
    }

    fn stand_in(&self, path: &RelPath, found: Option<&Stat>) -> rustix::io::Result<Option<(Object, Stat)>> {
        match self.showing(path, found)? {
            Showing::Host => Ok(None),
            Showing::Nothing => Err(Errno::NOENT),
            Showing::StandIn(_, object, stat) => {
                // Its other name may be in the root, so `--undo` must see a change that comes by this one.
                if let Some(keeper) = self.root.dir().object().keeper()
                    && stat.nlink > 1
                {
                    object.report_to(keeper);
                }
                Ok(Some((object, stat)))
            }
        }
    }

    fn may_replace(&self, path: &RelPath) -> bool {
        self.is_fleeting(path, Kind::File)
    }

    fn correct(&self, path: &RelPath, names: &mut Vec<(NameBuf, FileType)>) -> rustix::io::Result<()> {
        self.correct_names(path, names)
    }

    fn add(&self, caller: Caller, at: &Named<'_>, kind: Kind, make: Make<'_>) -> Result<()> {
        let path = at.path();
        if kind == Kind::Dir || self.held_as(&path, kind).is_none() {
            match make(&at.parent.dir.bare(), at.name) {
                // The host's may be one that callers do not find.
                Err(Errno::EXIST) => {}
                Ok(()) => return self.note_replaced(&path),
                Err(errno) => return Err(errno.into()),
            }
        }
        let _writing = self.write()?;
        if self.shown(&path)?.is_some() {
            return Err(Errno::EXIST.into());
        }
        if kind == Kind::Dir {
            return self.bring_back_dir(&path, make);
        }
        self.hold_new(&path, kind, make)?;
        self.announce(caller, "create", &path, kind);
        Ok(())
    }

    fn link(&self, caller: Caller, at: &Named<'_>, source: &Object) -> Result<()> {
        let stat = source.stat()?;
        let is_held = self.held_as(&at.path(), stat.kind()).is_some();
        let mut copy = None;
        self.add(caller, at, stat.kind(), &mut |dir, name| match dir.link(name, source) {
            // A link into or out of a store on another filesystem.
            Err(Errno::XDEV) if is_held || stat.mount_id != self.root.stat().mount_id => {
                copy = Some(content::copy_and_keep_open(source, &stat, dir, name)?);
                Ok(())
            }
            linked => linked,
        })?;
        // A file from `O_TMPFILE` gets its only name this way, and may be written afterwards.
        if let Some(copy) = copy.filter(|_| stat.is_regular() && stat.nlink == 0) {
            self.follow(source, copy, &at.path());
        }
        Ok(())
    }

    fn remove(&self, caller: Caller, at: &Named<'_>, is_dir: bool) -> Result<()> {
        let (dir, path) = (at.parent.dir.bare(), at.path());
        if is_dir {
            return self.remove_dir(caller, &path, &dir, at.name);
        }
        // The door has just looked the name up, so the table is fresh.
        if !self.store.had_entry(&path) && !self.guard.may_hold(&path) {
            return Ok(dir.unlink(at.name)?);
        }
        self.remove_file(caller, &path)
    }

    fn rename(
        &self,
        caller: Caller,
        renaming: &Renaming<'_>,
        plain: &dyn Fn() -> rustix::io::Result<bool>,
    ) -> Result<bool> {
        self.rename_any(caller, renaming, plain)
    }
}

impl Holding {
    /// Whether a change to the `kind` of thing at `path` must go to the store.
    pub(super) fn is_kept(&self, path: &RelPath, kind: Kind) -> rustix::io::Result<bool> {
        if kind != Kind::Dir && self.held_as(path, kind).is_some() {
            return Ok(true);
        }
        let Some(entry) = self.store.entry(path)? else {
            return Ok(false);
        };
        Ok(self.stands(path, &entry, self.on_host(path)?.as_ref().map(|host| &host.1)))
    }

    /// The entry that `path` has, or would get for a `kind` of thing. The caller has the store's lock.
    pub(super) fn entry_for(&self, path: &RelPath, kind: Kind) -> rustix::io::Result<HeldEntry> {
        let host = self.on_host(path)?;
        let secret = self.held_as(path, kind) == Some(HeldAs::Secret)
            || host.as_ref().is_some_and(|(_, stat)| self.is_secret(path, stat));
        let found = host.as_ref().map(|host| &host.1);
        if let Some(entry) = self
            .store
            .entry(path)?
            .filter(|entry| self.is_in_view(path, entry, found))
        {
            let secret = secret || entry.secret;
            return Ok(HeldEntry { secret, ..entry });
        }
        self.keep_earlier(path)?;
        let host = match host {
            None => HostVersion::Absent,
            Some((_, stat)) if stat.kind() == Kind::Dir => return Err(Errno::ISDIR),
            Some((_, stat)) if secret => HostVersion::Secret {
                stamp: stat.stamp(),
                tracked: None,
            },
            Some((object, stat)) => self.version_of(path, &object, &stat),
        };
        Ok(HeldEntry {
            file: None,
            host,
            secret,
        })
    }

    pub(super) fn version_of(&self, path: &RelPath, object: &Object, stat: &Stat) -> HostVersion {
        let is_config = self.held_as(path, stat.kind()) == Some(HeldAs::GitConfig);
        HostVersion::File {
            // A file that has only just changed can change again and keep its stamp.
            stamp: if stat.is_settled() { stat.stamp() } else { 0 },
            content: Content::of(object, stat),
            config: is_config
                .then(|| object.read_all(MAX_CONFIG).ok())
                .flatten()
                .map(StoredBytes),
        }
    }

    /// Makes a file in the store, and shows it at `path` from now on.
    pub(super) fn hold_new(&self, path: &RelPath, kind: Kind, make: Make<'_>) -> rustix::io::Result<FileId> {
        let _writing = self.write()?;
        let entry = self.entry_for(path, kind)?;
        self.hold_as(path, entry, make)
    }

    /// The same, with the rest of its `entry` given. The caller has had the store's lock since it made that.
    pub(super) fn hold_as(&self, path: &RelPath, entry: HeldEntry, make: Make<'_>) -> rustix::io::Result<FileId> {
        self.store_file(make, |id| {
            (
                path,
                HeldEntry {
                    file: Some(id.clone()),
                    ..entry
                },
            )
        })
    }

    /// Makes a file in the store, and records the path and the entry that `entry_with` gives for its name.
    pub(super) fn store_file<'a>(
        &self,
        make: Make<'_>,
        entry_with: impl FnOnce(&FileId) -> (&'a RelPath, HeldEntry),
    ) -> rustix::io::Result<FileId> {
        let (writing, id) = (self.write()?, FileId::random()?);
        let (path, entry) = entry_with(&id);
        let held = make(&self.store.files, id.name()).and_then(|()| writing.put(path, Some(entry)));
        if let Err(errno) = held {
            let _ = self.store.files.unlink(id.name());
            return Err(errno);
        }
        // No request knows the file yet. One that is open gets its seal when it is closed.
        let _ = self.store.seal(&id);
        Ok(id)
    }

    /// The stand-in for the host's `object` at `path`. The first change makes it.
    pub(super) fn copy_up(
        &self,
        caller: Caller,
        path: &RelPath,
        object: &Object,
        stat: &Stat,
    ) -> Result<(Object, FileId)> {
        let _writing = self.write()?;
        let id = match self.showing(path, Some(stat))? {
            Showing::StandIn(id, ..) if !self.is_secret(path, stat) => id,
            Showing::Host => {
                let id = self.hold_new(path, stat.kind(), &mut |dir, name| {
                    content::copy(object, stat, dir, name)
                })?;
                self.announce(caller, "change", path, stat.kind());
                id
            }
            _ => return Err(Error::STALE),
        };
        Ok((self.store.file(&id)?.0, id))
    }

    /// An ordinary change has put something at `path`. A removal that was held there is thereby taken back.
    pub(super) fn note_replaced(&self, path: &RelPath) -> Result<()> {
        if self.store.had_entry(path) {
            let writing = self.write()?;
            if self.store.entry(path)?.is_some_and(|entry| entry.file.is_none()) {
                writing.put(path, None)?;
            }
        }
        Ok(())
    }

    pub(super) fn remove_file(&self, caller: Caller, path: &RelPath) -> Result<()> {
        let (dir, name) = self.root.dir().descend_to_parent(path)?;
        let kind = self.shown(path)?.ok_or(Errno::NOENT)?.1.kind();
        if kind == Kind::Dir || !self.is_kept(path, kind)? {
            return Ok(dir.unlink(name)?);
        }
        let writing = self.write()?;
        if self.may_remove_from_host(path) {
            self.keep_earlier(path)?;
            dir.unlink(name)?;
            return Ok(writing.put(path, None)?);
        }
        let entry = HeldEntry {
            file: None,
            ..self.entry_for(path, kind)?
        };
        let is_change = !self.is_unchanged(&entry);
        // Without an entry, a secret that git has come to track would be shown again.
        writing.put(path, Some(entry).filter(|entry| entry.host != HostVersion::Absent))?;
        if is_change {
            self.announce(caller, "unlink", path, kind);
        } else {
            self.touch_parent(path);
        }
        Ok(())
    }

    /// Removes the directory `name` of `dir`, which is at `path`. If the host still has guarded files in it, it is only
    /// covered.
    pub(super) fn remove_dir(&self, caller: Caller, path: &RelPath, dir: &Dir, name: Name<'_>) -> Result<()> {
        // The door runs no other request of this mount meanwhile. The lock keeps out the other mounts.
        let has_entries = self.store.table(|table| table.beneath(path).next().is_some())?;
        if !has_entries {
            match dir.remove_dir(name) {
                Err(Errno::NOTEMPTY) => {}
                removed => return Ok(removed?),
            }
        }
        let writing = self.write()?;
        if !self.looks_empty(path)? {
            return Err(Errno::NOTEMPTY.into());
        }
        match dir.remove_dir(name) {
            Err(Errno::NOTEMPTY) => {}
            removed => return Ok(removed?),
        }
        let entry = HeldEntry {
            file: None,
            host: HostVersion::Directory,
            secret: false,
        };
        self.keep_earlier(path)?;
        writing.put(path, Some(entry))?;
        self.signal_dir(path);
        self.announce(caller, "rmdir", path, Kind::Dir);
        Ok(())
    }

    pub(super) fn looks_empty(&self, path: &RelPath) -> rustix::io::Result<bool> {
        let mut names = self.root.dir().descend(path)?.names()?;
        self.correct_names(path, &mut names)?;
        Ok(names.is_empty())
    }

    /// Makes a directory at `path`, where callers find nothing although the host has something.
    pub(super) fn bring_back_dir(&self, path: &RelPath, make: Make<'_>) -> Result<()> {
        let writing = self.write()?;
        let Some((host, _)) = self.on_host(path)?.filter(|(_, stat)| stat.kind() == Kind::Dir) else {
            return Err(Reason::NotHoldable(DIR_OVER_FILE).at(path.clone()).into());
        };
        // One is made in the store, only to learn which mode a new one would have.
        let (files, sample) = (&self.store.files, FileId::random()?);
        make(files, sample.name())?;
        let new = files.stat(sample.name());
        files.remove_dir(sample.name())?;
        let mode = new?.mode | (host.stat()?.mode & 0o2000);
        if !self.keeps_its_mode(path, &host, mode) {
            let _ = host.chmod(mode);
        }
        writing.put(path, None)?;
        self.touch_parent(path);
        Ok(())
    }

    /// Raises an event for the name of the directory `path`, which other mounts may have cached.
    pub(super) fn signal_dir(&self, path: &RelPath) {
        if let Ok(any) = Name::new(b"any") {
            self.touch_parent(&path.join(any));
        }
    }
}

const DIR_OVER_FILE: &str = "a directory cannot take the place of a guarded file of the host's";
