//! Renaming a directory on a holding mount.
//!
//! It moves whole if all that it carries stays as guarded as it was. Otherwise its files move one by one, each as a
//! rename of its own would move it. The host's guarded files then stay where they are, and their removal is held.

use rustix::fs::FileType;
use rustix::io::Errno;

use super::record::{InProgress, LogStep, StoredRelPath};
use super::{Holding, content};
use crate::contain::door::{Dir, Unguarded, Visit, walk};
use crate::refusals::{Error, Reason, Result};
use crate::rules::HeldAs;
use crate::rules::guard::kind_of;
use crate::sys::backing::{Caller, Kind};
use crate::sys::path::{Name, RelPath};

const GIT_OF_THE_HOST: &str = "it holds a git directory or redirection of the host's, which would mean another there";

/// What a directory carries, from the least to the most in the way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cargo {
    Ordinary,
    StaysGuarded,
    ChangesGuard,
}

impl Holding {
    pub(super) fn carries_nothing_guarded(&self, from: &RelPath, to: &RelPath) -> Result<bool> {
        Ok(self.cargo(from, to)? == Cargo::Ordinary)
    }

    /// Returns whether the new name holds a copy.
    pub(super) fn rename_dir(
        &self,
        caller: Caller,
        from: &RelPath,
        to: &RelPath,
        plain: &dyn Fn() -> rustix::io::Result<bool>,
    ) -> Result<bool> {
        // The rename has its turn, so no mount makes a name meanwhile.
        let cargo = self.cargo(from, to)?;
        let writing = self.write()?;
        if self.shown(to)?.is_some() && !self.looks_empty(to)? {
            return Err(Errno::NOTEMPTY.into());
        }
        let is_way_clear = match self.on_host(to)? {
            Some((_, stat)) => stat.kind() == Kind::Dir && self.root.dir().descend(to)?.names()?.is_empty(),
            None => true,
        };
        // A secret may leave the place at which it was ignored, or an ignore file may arrive beside one.
        if cargo != Cargo::Ordinary || !is_way_clear {
            self.guard.note_git_change();
        }
        self.keep_earlier_beneath(from, to)?;
        if cargo == Cargo::ChangesGuard || !is_way_clear {
            return self.move_file_by_file(caller, from, to).map(|()| true);
        }
        let is_copy = if self.store.entries_beneath(from)?.is_empty() {
            plain()?
        } else {
            let [old, new] = [from, to].map(|path| StoredRelPath(path.clone()));
            writing.commit(vec![LogStep::Begin(InProgress::Moving(old, new))])?;
            let moved = plain();
            // If this fails, the next change to the store finishes it.
            let _ = self.conclude(&writing);
            moved?
        };
        let _ = self.note_replaced(to);
        Ok(is_copy)
    }

    /// Looks at all that the host and the store have beneath `from`, which is to become `to`.
    fn cargo(&self, from: &RelPath, to: &RelPath) -> Result<Cargo> {
        let refuse = |reason: Reason| Error::from(reason.at(from.clone()).to(to.bytes()));
        let mut cargo = Cargo::Ordinary;
        walk(&self.root.dir().descend(from)?, |visit| match visit {
            Visit::Failed { errno, .. } => Err(refuse(Reason::Unscannable(errno))),
            Visit::Entry {
                dir,
                path,
                name,
                file_type,
            } => {
                let below = path.join(name);
                let paths = [from.concat(&below), to.concat(&below)];
                cargo = cargo.max(self.hosts_cargo(dir, name, kind_of(file_type), paths).map_err(refuse)?);
                Ok(())
            }
        })?;
        for (old, entry) in self.store.entries_beneath(from)? {
            let new = to.concat(&old.below(from));
            let kind = match &entry.file {
                Some(file) => self.store.file(file)?.1.kind(),
                None => Kind::File,
            };
            let stays = self.held_as(&old, kind) == self.held_as(&new, kind);
            cargo = cargo.max(if stays {
                Cargo::StaysGuarded
            } else {
                Cargo::ChangesGuard
            });
        }
        // `.vscode` could otherwise become `.idea`. And `apply` would take what an overlay has moved for new files.
        let is_top_guarded = [from, to].iter().any(|top| self.held_as(top, Kind::Dir).is_some());
        if cargo == Cargo::StaysGuarded && (is_top_guarded || self.root.layer().is_some()) {
            return Ok(Cargo::ChangesGuard);
        }
        Ok(cargo)
    }

    /// Judges the host's `name` in `dir`, with its path before and after the move.
    fn hosts_cargo(
        &self,
        dir: &Dir,
        name: Name<'_>,
        kind: Kind,
        [old, new]: [RelPath; 2],
    ) -> std::result::Result<Cargo, Reason> {
        if kind == Kind::Dir {
            return Ok(Cargo::Ordinary);
        }
        let (before, after) = (self.held_as(&old, kind), self.held_as(&new, kind));
        if before.is_none() {
            return Ok(if after.is_none() {
                Cargo::Ordinary
            } else {
                Cargo::ChangesGuard
            });
        }
        // The rules have been asked only about what callers find, and this file may not be among that.
        for path in [&old, &new] {
            if let Some(ruling) = self.guard.ruling(path, kind) {
                let (path, rule) = (path.clone(), ruling.rule);
                return Err(Reason::CrossesRule { path, rule });
            }
        }
        let is_harmless_config = || after == before && self.guard.configs().approve_move(dir, name, &old, &new);
        match before {
            // It is the same anywhere.
            Some(HeldAs::GitConfig) if is_harmless_config() => Ok(Cargo::Ordinary),
            Some(HeldAs::GitConfig | HeldAs::Git) => Err(Reason::NotHoldable(GIT_OF_THE_HOST)),
            // A guarded link guards its target too, and may have another from the new place.
            _ if before != after || kind == Kind::Link => Ok(Cargo::ChangesGuard),
            _ => Ok(Cargo::StaysGuarded),
        }
    }

    /// An error or a kill leaves some files in each directory, and loses none.
    fn move_file_by_file(&self, caller: Caller, from: &RelPath, to: &RelPath) -> Result<()> {
        let (mut dirs, mut files, mut next) = (vec![RelPath::default()], Vec::new(), 0);
        while let Some(below) = dirs.get(next).cloned() {
            let mut names = self.root.dir().descend(&from.concat(&below))?.names()?;
            self.correct_names(&from.concat(&below), &mut names)?;
            for (name, file_type) in names {
                let path = below.join(name.as_name());
                let is_dir = match file_type {
                    FileType::Unknown => self
                        .shown(&from.concat(&path))?
                        .is_some_and(|it| it.1.kind() == Kind::Dir),
                    _ => file_type == FileType::Directory,
                };
                if is_dir { dirs.push(path) } else { files.push(path) }
            }
            next += 1;
        }
        let mut originals = Vec::new();
        for below in &dirs {
            self.ensure_dir(&to.concat(below))?;
            let original = self.root.dir().descend(&from.concat(below))?;
            let stat = original.object().stat()?;
            // A rename of the whole would not have needed to write to it.
            if stat.mode & 0o700 != 0o700 {
                let _ = original.object().chmod(stat.mode | 0o700);
            }
            originals.push(stat);
        }
        for below in &files {
            self.move_file(caller, &from.concat(below), &to.concat(below))?;
        }
        for (below, original) in dirs.iter().zip(&originals).rev() {
            let (old, new) = (from.concat(below), self.root.dir().descend(&to.concat(below))?);
            let (parent, name) = self.root.dir().descend_to_parent(&old)?;
            self.remove_dir(caller, &old, &parent, name)?;
            if self.keeps_its_mode(&to.concat(below), new.object(), original.mode) {
                continue;
            }
            // One that was there already may be another user's.
            let _ =
                content::take_owner_and_mode(new.object(), original).and_then(|()| new.object().copy_times(original));
        }
        Ok(())
    }

    fn ensure_dir(&self, path: &RelPath) -> Result<()> {
        let mut make = |dir: &Dir, name: Name<'_>| {
            dir.make_dir(name, 0o700)?;
            // The umask is that of the last caller.
            dir.pin(name)?.chmod(0o700)
        };
        let (parent, name) = self.root.dir().descend_to_parent(path)?;
        match make(&parent, name) {
            Err(Errno::EXIST) if self.shown(path)?.is_some_and(|(_, stat)| stat.kind() == Kind::Dir) => Ok(()),
            Err(Errno::EXIST) => self.bring_back_dir(path, &mut make),
            made => made.map_err(Error::from).and_then(|()| self.note_replaced(path)),
        }
    }
}
