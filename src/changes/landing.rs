//! Writes changes to a root, for `apply`, `held accept` and `undo`.
//!
//! No link is followed. Each file is written under a temporary name and then renamed, so the root has either the old
//! version or the whole new one. And nothing is replaced unless it is still what was checked: otherwise the error is
//! `ESTALE`.

use foldhash::HashMap;
use rustix::fs::RenameFlags;
use rustix::io::{Errno, Result};

use crate::changes::diff::{Item, PathChange};
use crate::contain::door::{Dir, Object, Root, Serial, SerialGuard, Unguarded};
use crate::sys::backing::{Identity, Version};
use crate::sys::path::{Name, NameBuf, RelPath, Subtrees};

/// Changes one path at a time. `old` is what the root had there when the change was checked.
#[derive(Clone, Copy)]
pub struct RootWriter<'a> {
    pub root: &'a Root,
    /// `None` if the caller has this lock already.
    pub serial: Option<&'a Serial>,
}

/// Where the new side of changes comes from.
pub trait ChangeSource {
    /// Makes `name` in `dir` what `new` is, which is no directory.
    fn make(&self, path: &RelPath, new: &Item, dir: &Dir, name: Name<'_>) -> Result<()>;
    fn give_attributes(&self, new: &Item, dir: &Object) -> Result<()>;
    /// Whether the file at `path` may have a further name.
    fn may_link(&self, path: &RelPath) -> bool;
    /// A directory is about to be made or replaced at `path`, which takes more than one step.
    fn note_busy(&self, path: &RelPath) -> Result<()>;
}

/// Writes a list of changes, which is sorted by path. Call [`Self::clear_the_way`], then [`Self::add`] for each change,
/// and then [`Self::finish`].
pub struct Landing<'a> {
    pub writer: RootWriter<'a>,
    pub source: &'a dyn ChangeSource,
    pub changes: &'a [PathChange],
    /// The temporary name.
    pub stage: NameBuf,
    /// For each new file with several names: one that it has in the root, and what is there.
    pub landed: HashMap<Identity, (RelPath, Identity)>,
    /// Called after each change.
    pub progress: &'a dyn Fn(),
}

/// Where the writing stopped, and why.
pub struct Stopped(pub RelPath, pub Errno);

impl Stopped {
    pub fn cause(&self) -> String {
        match self.1 {
            Errno::STALE | Errno::LOOP | Errno::NOTEMPTY | Errno::EXIST => "it has just changed".into(),
            errno => errno.to_string(),
        }
    }
}

impl RootWriter<'_> {
    pub fn delete(&self, path: &RelPath, old: &Item) -> Result<()> {
        let (dir, name) = self.root.dir().descend_to_parent(path)?;
        let _serial = self.confirm(path, Some(old), &dir)?;
        if old.is_dir() {
            dir.remove_dir(name)
        } else {
            dir.unlink(name)
        }
    }

    /// Lands anything but a directory, which `make` makes under the name `stage`. A directory that is in its place must
    /// be empty by now.
    pub fn put(
        &self,
        path: &RelPath,
        old: Option<&Item>,
        stage: Name<'_>,
        make: impl FnOnce(&Dir) -> Result<()>,
    ) -> Result<()> {
        let (dir, name) = self.root.dir().descend_to_parent(path)?;
        let landed = make(&dir).and_then(|()| {
            let _serial = self.confirm(path, old, &dir)?;
            let replaces_dir = old.is_some_and(Item::is_dir);
            if replaces_dir {
                dir.remove_dir(name)?;
            }
            // Where nothing is expected, the rename must not overwrite what the host has made at the last moment.
            let mut flags = RenameFlags::empty();
            flags.set(RenameFlags::NOREPLACE, old.is_none() || replaces_dir);
            match dir.rename(stage, &dir, name, flags) {
                // NFS knows no flags.
                Err(Errno::INVAL) => dir.rename(stage, &dir, name, RenameFlags::empty()),
                renamed => renamed,
            }
        });
        // A rename between two names of one file leaves both, so this is needed after success too.
        let _ = dir.unlink(stage);
        landed
    }

    /// Shuts out the renames of mounts on this root, and confirms that `path`, in `dir`, is as it was checked.
    pub fn confirm(&self, path: &RelPath, old: Option<&Item>, dir: &Dir) -> Result<Option<SerialGuard<'_>>> {
        let serial = self.serial.map(Serial::lock).transpose()?;
        self.root.check()?;
        let (now, name) = self.root.dir().descend_to_parent(path)?;
        let is_unchanged = match (old, now.find(name)?) {
            // Deleting one name of a file changes the others' count and time, which the old count excuses.
            (Some(old), Some(found)) => Version::of(&old.stat).is(&found),
            (old, found) => old.is_none() && found.is_none(),
        };
        let is_in_place = now.object().stat()?.identity == dir.object().stat()?.identity;
        if is_unchanged && is_in_place {
            Ok(serial)
        } else {
            Err(Errno::STALE)
        }
    }
}

impl Landing<'_> {
    /// Empties the directories whose place something else takes.
    pub fn clear_the_way(&self) -> std::result::Result<(), Stopped> {
        let replaced = self.replaced_dirs();
        self.delete_where(|path| replaced.has(path))
    }

    /// Does nothing for a deletion.
    pub fn add(&mut self, change: &PathChange) -> std::result::Result<(), Stopped> {
        let Some(new) = &change.new else { return Ok(()) };
        let added = if new.is_dir() {
            self.make_dir(change)
        } else {
            self.put(change, new)
        };
        added
            .map_err(|errno| Stopped(change.path.clone(), errno))
            .map(|()| (self.progress)())
    }

    /// Deletions come last, so that a later run can still tell what was only moved. And a directory gets its mode after
    /// those, because that may forbid writing.
    pub fn finish(&self) -> std::result::Result<(), Stopped> {
        let replaced = self.replaced_dirs();
        self.delete_where(|path| !replaced.has(path))?;
        for PathChange { path, new, .. } in self.changes.iter().rev() {
            if let Some(new) = new.as_ref().filter(|new| new.is_dir()) {
                let dir = self.writer.root.dir().descend(path);
                let finished = dir.and_then(|dir| self.source.give_attributes(new, dir.object()));
                finished.map_err(|errno| Stopped(path.clone(), errno))?;
            }
        }
        Ok(())
    }

    fn replaced_dirs(&self) -> Subtrees {
        let is_replaced = |change: &&PathChange| {
            change.old.as_ref().is_some_and(Item::is_dir) && change.new.as_ref().is_some_and(|new| !new.is_dir())
        };
        self.changes
            .iter()
            .filter(is_replaced)
            .map(|dir| dir.path.clone())
            .collect()
    }

    /// In reverse order, a directory comes after all that it holds.
    fn delete_where(&self, is_due: impl Fn(&RelPath) -> bool) -> std::result::Result<(), Stopped> {
        for PathChange { path, old, new, .. } in self.changes.iter().rev() {
            if let (Some(old), None, true) = (old, new, is_due(path)) {
                self.writer
                    .delete(path, old)
                    .map_err(|errno| Stopped(path.clone(), errno))?;
                (self.progress)();
            }
        }
        Ok(())
    }

    /// Makes a directory that only its owner can enter. It gets its real mode when all it holds has landed.
    fn make_dir(&self, PathChange { path, old, .. }: &PathChange) -> Result<()> {
        if path.is_root() {
            return Ok(());
        }
        let (dir, name) = self.writer.root.dir().descend_to_parent(path)?;
        let _serial = self.writer.confirm(path, old.as_ref(), &dir)?;
        self.source.note_busy(path)?;
        match old {
            Some(old) if old.is_dir() => return Ok(()),
            Some(_) => dir.unlink(name)?,
            None => {}
        }
        dir.make_dir(name, 0o700)
    }

    fn put(&mut self, PathChange { path, old, .. }: &PathChange, new: &Item) -> Result<()> {
        let (stage, mut staged) = (self.stage.as_name(), None);
        self.writer.put(path, old.as_ref(), stage, |dir| {
            if self.link_to_landed(path, new, dir).is_none() {
                self.source.make(path, new, dir, stage)?;
            }
            staged = (new.stat.nlink > 1).then(|| dir.stat(stage)).transpose()?;
            match old {
                Some(old) if old.is_dir() => self.source.note_busy(path),
                _ => Ok(()),
            }
        })?;
        self.landed
            .extend(staged.map(|stat| (new.stat.identity, (path.clone(), stat.identity))));
        Ok(())
    }

    /// Stages `new` as a hard link, if another of its names has landed.
    fn link_to_landed(&self, path: &RelPath, new: &Item, dir: &Dir) -> Option<()> {
        let (other, identity) = self.landed.get(&new.stat.identity)?;
        let (parent, name) = self.writer.root.dir().descend_to_parent(other).ok()?;
        let (object, stat) = parent.inspect(&name.into()).ok()?;
        let is_free = self.source.may_link(other) && self.source.may_link(path);
        let may_link = is_free && stat.identity == *identity && !object.is_privileged(&stat);
        may_link.then(|| dir.link(self.stage.as_name(), &object).ok())?
    }
}
