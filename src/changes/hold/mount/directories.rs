//! Renaming a directory on a holding mount.
//!
//! It moves whole if all that it carries stays as guarded as it was. Otherwise its files move one by one, each as a
//! rename of its own would move it. The host's guarded files then stay where they are, and their removal is held.

use rustix::fs::FileType;
use rustix::io::Errno;

use super::router::{PlainRename, Router};
use crate::changes::hold::entries::Entries;
use crate::changes::hold::host::Host;
use crate::changes::hold::record::{InProgress, StoredRelPath};
use crate::contain::door::{Dir, Visited, Writer, walk};
use crate::refusals::{Error, Reason, Result};
use crate::rules::HeldAs;
use crate::sys::backing::{Caller, Kind};
use crate::sys::path::{Name, RelPath};

const GIT_OF_THE_HOST: &str = "it holds a git directory or redirection of the host's, which would mean another there";

/// What the rename of a directory takes along, from the least to the most in the way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Carried {
    NothingGuarded,
    /// Guarded files that have the same rules at their new paths.
    StaysGuarded,
    /// A file that would come under a rule, or leave one.
    ChangesGuard,
}

impl Router {
    /// Returns whether the new name holds a copy.
    pub(super) fn rename_dir(
        &self,
        caller: Caller,
        from: &RelPath,
        to: &RelPath,
        plain: PlainRename<'_>,
    ) -> Result<bool> {
        // `Guard::take_turn` keeps every mount from making a name during a rename, so what this scan finds stays true.
        let carried = carried(&self.entries, from, to)?;
        let editing = self.entries.edit()?;
        if self.view.stat(to)?.is_some() && !self.view.names(to)?.is_empty() {
            return Err(Errno::NOTEMPTY.into());
        }
        // The host may still have files at `to` that callers do not see. `rename` would fail over those.
        let is_way_clear = match self.host.stat(to)? {
            Some(stat) => stat.kind() == Kind::Dir && self.host.dir(to)?.names()?.is_empty(),
            None => true,
        };
        // A secret may leave the place at which git ignored it, or an ignore file may arrive beside one.
        if carried != Carried::NothingGuarded || !is_way_clear {
            self.host.guard.note_git_change();
        }
        editing.keep_earlier_beneath(from, to)?;
        if carried == Carried::ChangesGuard || !is_way_clear {
            self.move_file_by_file(caller, from, to)?;
            return Ok(true);
        }
        let is_copy = if self.store.entries_beneath(from)?.is_empty() {
            plain()?
        } else {
            let moving = InProgress::Moving(StoredRelPath(from.clone()), StoredRelPath(to.clone()));
            editing.in_progress(moving, plain)?
        };
        let _ = self.forget_removal(to);
        Ok(is_copy)
    }

    /// An error or a kill leaves some files in each directory, and loses none.
    fn move_file_by_file(&self, caller: Caller, from: &RelPath, to: &RelPath) -> Result<()> {
        // Both lists have paths below `from`. Each directory comes before those that it holds.
        let mut dirs = vec![RelPath::default()];
        let mut files = Vec::new();
        let mut next = 0;
        while let Some(below) = dirs.get(next).cloned() {
            for (name, file_type) in self.view.names(&from.concat(&below))? {
                let path = below.join(name.as_name());
                let is_dir = match file_type {
                    FileType::Unknown => self.view.is_dir(&from.concat(&path))?,
                    _ => file_type == FileType::Directory,
                };
                if is_dir { dirs.push(path) } else { files.push(path) }
            }
            next += 1;
        }
        let mut originals = Vec::new();
        for below in &dirs {
            self.ensure_dir(&to.concat(below))?;
            let original = self.host.dir(&from.concat(below))?;
            let stat = original.object().stat()?;
            // Renaming it whole would have worked even if it is read-only, but taking files out of it does not.
            if stat.mode & 0o700 != 0o700 {
                let _ = Writer::on(original.object()).chmod(stat.mode | 0o700);
            }
            originals.push(stat);
        }
        for below in &files {
            self.move_file(caller, &from.concat(below), &to.concat(below))?;
        }
        for (below, original) in dirs.iter().zip(&originals).rev() {
            let [old, new] = [from, to].map(|top| top.concat(below));
            let new_dir = self.host.dir(&new)?;
            let (parent, name) = self.host.root.dir().descend_to_parent(&old)?;
            self.remove_dir(caller, &old, &parent, name)?;
            // This may fail, since a directory that was there already may be another user's.
            if !self.host.is_mode_guarded(&new, new_dir.object(), original.mode)
                && Writer::on(new_dir.object()).take_owner_and_mode(original).is_ok()
            {
                let _ = Writer::on(new_dir.object()).copy_times(original);
            }
        }
        Ok(())
    }

    fn ensure_dir(&self, path: &RelPath) -> Result<()> {
        let mut make = |dir: &Dir, name: Name<'_>| {
            Writer::in_dir(dir).make_dir(name, 0o700)?;
            // This thread has the umask of whichever caller it served last.
            Writer::on(&dir.pin(name)?).chmod(0o700)
        };
        let (parent, name) = self.host.root.dir().descend_to_parent(path)?;
        match make(&parent, name) {
            Ok(()) => self.forget_removal(path),
            Err(Errno::EXIST) if self.view.is_dir(path)? => Ok(()),
            Err(Errno::EXIST) => self.bring_back_dir(path, &mut make),
            Err(errno) => Err(errno.into()),
        }
    }
}

/// Looks at all that the host and the store have beneath `from`, which is to become `to`.
pub(super) fn carried(Entries { host, store }: &Entries, from: &RelPath, to: &RelPath) -> Result<Carried> {
    let refuse = |reason: Reason| Error::from(reason.at(from.clone()).to(to.bytes()));
    let mut worst = Carried::NothingGuarded;
    walk(&host.dir(from)?, |visit| {
        let found = visit.entry(|_, errno| refuse(Reason::Unscannable(errno)))?;
        worst = worst.max(carried_file(host, &found, from, to).map_err(refuse)?);
        Ok::<_, Error>(())
    })?;
    for (old, entry) in store.entries_beneath(from)? {
        let kind = match &entry.file {
            Some(file) => store.file(file)?.1.kind(),
            None => Kind::File,
        };
        worst = worst.max(Carried::StaysGuarded);
        if host.held_as(&old, kind) != host.held_as(&to.concat(&old.below(from)), kind) {
            worst = Carried::ChangesGuard;
        }
    }
    // The files of `.vscode` would be just as guarded in `.idea`, but another tool would obey them. And `apply` would take
    // the guarded files that an overlay has moved for new ones.
    let is_top_guarded = [from, to].iter().any(|top| host.held_as(top, Kind::Dir).is_some());
    if worst == Carried::StaysGuarded && (is_top_guarded || host.root.layer().is_some()) {
        return Ok(Carried::ChangesGuard);
    }
    Ok(worst)
}

/// Judges one `file` that the host has beneath `from`.
fn carried_file(host: &Host, file: &Visited<'_>, from: &RelPath, to: &RelPath) -> std::result::Result<Carried, Reason> {
    let kind = Kind::of(file.file_type);
    if kind == Kind::Dir {
        return Ok(Carried::NothingGuarded);
    }
    let [old, new] = [from, to].map(|top| top.concat(&file.path));
    let [before, after] = [&old, &new].map(|path| host.held_as(path, kind));
    match (before, after) {
        (None, None) => return Ok(Carried::NothingGuarded),
        (None, Some(_)) => return Ok(Carried::ChangesGuard),
        (Some(_), _) => {}
    }
    // The door has checked the user's own rules against what callers find in the directory. This file may not be among
    // that, if it is a secret or its removal is held.
    for path in [&old, &new] {
        if let Some(ruling) = host.guard.ruling(path, kind) {
            let path = path.clone();
            let rule = ruling.rule;
            return Err(Reason::CrossesRule { path, rule });
        }
    }
    let is_harmless_config = || after == before && host.guard.configs.approve_move(file.dir, file.name, &old, &new);
    match before {
        // It means the same anywhere.
        Some(HeldAs::GitConfig) if is_harmless_config() => Ok(Carried::NothingGuarded),
        Some(HeldAs::GitConfig | HeldAs::Git) => Err(Reason::NotHoldable(GIT_OF_THE_HOST)),
        // The target of a guarded symlink is guarded too, and from its new place the link may have another target.
        _ if before != after || kind == Kind::Link => Ok(Carried::ChangesGuard),
        _ => Ok(Carried::StaysGuarded),
    }
}
