//! The system calls that change one path of the root.

use rustix::fs::RenameFlags;
use rustix::io::{Errno, Result};

use super::in_place::make_patched;
use super::{Landing, Task};
use crate::changes::plan::{Author, Step};
use crate::changes::{Item, trees};
use crate::contain::door::{Dir, Object, Serial, SerialGuard, Writer};
use crate::sys::backing::Version;
use crate::sys::path::{Name, RelPath};

impl Landing<'_> {
    pub(super) fn lock(&self) -> Result<Option<SerialGuard<'_>>> {
        let serial = self.serial.map(Serial::lock).transpose()?;
        self.root.check()?;
        Ok(serial)
    }

    /// Shuts out the renames of mounts on this root, and confirms that `path`, in `dir`, is still `old`.
    pub(super) fn confirm(&self, path: &RelPath, old: Option<&Item>, dir: &Dir) -> Result<Option<SerialGuard<'_>>> {
        let serial = self.lock()?;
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

    pub(super) fn delete(&self, task: &Task<'_>) -> Result<()> {
        let Some(old) = task.old else { return Ok(()) };
        let (dir, name) = self.root.dir().descend_to_parent(task.path)?;
        let serial = self.confirm(task.path, Some(old), &dir)?;
        let removed = if old.is_dir() {
            Writer::in_dir(&dir).remove_dir(name)
        } else {
            Writer::in_dir(&dir).unlink(name)
        };
        drop(serial);
        match removed {
            // What the host has added there was not in the review, so it stays, and so does the directory.
            Err(Errno::NOTEMPTY) if task.step.is_reviewed() => {}
            removed => removed?,
        }
        self.landed(task)
    }

    /// Does nothing for a deletion.
    pub(super) fn add(&mut self, task: &Task<'_>) -> Result<()> {
        match task.new {
            None => Ok(()),
            Some(new) if new.is_dir() => self.make_dir(task),
            Some(new) => {
                self.plan.note_objects(task.step)?;
                self.put(task, new).and_then(|()| self.landed(task))
            }
        }
    }

    /// Makes a directory that only its owner can enter. It gets its real mode from [`Self::finish_dir`].
    fn make_dir(&self, &Task { path, old, .. }: &Task<'_>) -> Result<()> {
        if path.is_root() {
            return Ok(());
        }
        let (dir, name) = self.root.dir().descend_to_parent(path)?;
        let _serial = self.confirm(path, old, &dir)?;
        self.books.before_directory(path)?;
        match old {
            // The new mode is meant for this very directory, and not for another that has taken its name.
            Some(old) if old.is_dir() && dir.stat(name)?.identity != old.stat.identity => return Err(Errno::STALE),
            Some(old) if old.is_dir() => return Ok(()),
            Some(_) => Writer::in_dir(&dir).unlink(name)?,
            None => {}
        }
        Writer::in_dir(&dir).make_dir(name, 0o700)
    }

    pub(super) fn finish_dir(&self, task: &Task<'_>) -> Result<()> {
        let Some(new) = task.new.filter(|new| new.is_dir()) else {
            return Ok(());
        };
        let dir = self.root.dir().descend(task.path)?;
        if task.step.is_reviewed() {
            Writer::on(dir.object()).chmod(new.stat.mode)?;
        } else {
            new.give_attributes(dir.object(), new.stat.mode, self.plan.policy.can_chown)?;
        }
        self.landed(task)
    }

    /// Lands anything but a directory. A directory that is in its place must be empty by now.
    fn put(&mut self, task: &Task<'_>, new: &Item) -> Result<()> {
        if task.step.is_reviewed() {
            self.make_parents(task.path)?;
        }
        let (dir, name) = self.root.dir().descend_to_parent(task.path)?;
        let mut made = None;
        let mut land_from = |from: &Dir, from_name: Name<'_>| {
            made = (new.stat.nlink > 1).then(|| from.stat(from_name)).transpose()?;
            self.rename_into_place(task, (from, from_name), (&dir, name))
        };
        let other_name = self.other_name_of(task.step, new);
        if let Some(parked) = self.parked_for(task.step)
            && other_name.is_none()
        {
            // This is the file's only copy, so it never gets the temporary name, which is cleared after a failure.
            let (parking, number) = self.root.dir().descend_to_parent(parked)?;
            land_from(&parking, number)?;
        } else {
            self.books.with_temporary_name(task.path, &mut |temporary| {
                let landed = match self.make(task.step, new, other_name.as_ref(), &dir, temporary) {
                    Ok(()) => land_from(&dir, temporary),
                    failed => failed,
                };
                // A rename between two names of one file leaves both, so this is needed after success too.
                if landed.is_err() || other_name.is_some() {
                    let _ = Writer::in_dir(&dir).unlink(temporary);
                }
                landed
            })?;
            self.finish_moving_back(task, new)?;
        }
        if let Some(made) = made {
            (self.linkable).insert(new.stat.identity, (task.path.clone(), made.identity));
        }
        Ok(())
    }

    fn rename_into_place(
        &self,
        task: &Task<'_>,
        (from, from_name): (&Dir, Name<'_>),
        (dir, name): (&Dir, Name<'_>),
    ) -> Result<()> {
        let _serial = self.confirm(task.path, task.old, dir)?;
        let replaces_dir = task.old.is_some_and(Item::is_dir);
        if replaces_dir {
            self.books.before_directory(task.path)?;
            Writer::in_dir(dir).remove_dir(name)?;
        }
        // Where nothing is expected, the rename must not overwrite what the host has made at the last moment.
        let mut flags = RenameFlags::empty();
        flags.set(RenameFlags::NOREPLACE, task.old.is_none() || replaces_dir);
        match Writer::in_dir(from).rename(from_name, dir, name, flags) {
            // NFS knows no flags.
            Err(Errno::INVAL) => Writer::in_dir(from).rename(from_name, dir, name, RenameFlags::empty()),
            renamed => renamed,
        }
    }

    /// Makes `name` in `dir` what `new` is: by a hard link, by moving it there, or else by copying it.
    fn make(&self, step: &Step, new: &Item, other_name: Option<&Object>, dir: &Dir, name: Name<'_>) -> Result<()> {
        if let Some(file) = other_name
            && Writer::in_dir(dir).link(name, file).is_ok()
        {
            return Ok(());
        }
        if let Some(parked) = self.parked_for(step) {
            return self.unpark(parked, dir, name);
        }
        if let Some(moved) = self.move_back(step, new, dir, name) {
            return moved;
        }
        let copy = match step.origin().and_then(|origin| origin.patch.as_ref()) {
            Some(patch) => make_patched(new, patch, &step.source()?.open()?, dir, name)?,
            None => new.make_like(dir, name, || step.source()?.open())?,
        };
        if new.stat.is_regular() && new.made.is_none() {
            step.source()?.confirm_copy(&copy)?;
        }
        // Build tools go by times. With its old time, a file would look older than what was built from the later version.
        if step.origin().is_some() && new.stat.is_regular() {
            return new.give_access(&copy, new.stat.mode & 0o1777, self.plan.policy.can_chown);
        }
        if !step.is_reviewed() {
            return new.give_attributes(&copy, new.stat.mode & 0o1777, self.plan.policy.can_chown);
        }
        // A review shows no extended attributes, so none land.
        Writer::on(&copy).take_owner_and_mode(&new.stat)?;
        Writer::on(&copy).copy_times(&new.stat)?;
        if new.stat.is_regular() {
            rustix::fs::fsync(&copy)?;
        }
        Ok(())
    }

    /// The file in the root that `new` is another name of, if it may get that name.
    fn other_name_of(&self, step: &Step, new: &Item) -> Option<Object> {
        let (other, identity) = self.linkable.get(&new.stat.identity)?;
        let policy = &self.plan.policy;
        let may_link = match step.author {
            // Rules go by path. If either name is under a rule, a hard link would let the other name get around it.
            Author::Caller { .. } => !policy.is_ruled(other) && !policy.is_ruled(&step.change.path),
            Author::Reviewed(_) => false,
            // The names were those of one file before.
            Author::Restored(_) => true,
        };
        let (file, stat) = trees::inspect(self.root.dir(), other).ok()?;
        (may_link && stat.identity == *identity && !file.is_privileged(&stat)).then_some(file)
    }

    /// The host sees no file in a directory that has only held ones, and may have removed it, as `git clean` does.
    fn make_parents(&self, path: &RelPath) -> Result<()> {
        self.root.check()?;
        let mut dir = self.root.dir().clone();
        for name in path.names().take(path.depth() - 1) {
            if dir.find(name)?.is_none() {
                Writer::in_dir(&dir).make_dir(name, 0o777)?;
                let above = dir.object().stat()?;
                let _ = Writer::on(&dir.pin(name)?).chown(Some(above.uid), Some(above.gid));
            }
            dir = dir.pin_dir(name)?;
        }
        Ok(())
    }

    /// The store of held changes forgets each as soon as it has landed, so its name must be on disk by then.
    fn landed(&self, task: &Task<'_>) -> Result<()> {
        if task.step.is_reviewed() {
            self.root.dir().descend_to_parent(task.path)?.0.sync()?;
        }
        self.books.landed(task.path)
    }
}
