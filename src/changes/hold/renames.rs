//! Renames on a holding mount, and the move of one file into the store, out of it, or within it.
//!
//! The new name is always made before the old one goes, so a kill in between leaves both.

use rustix::fs::RenameFlags;
use rustix::io::Errno;

use super::record::{HeldEntry, LogStep};
use super::view::Showing;
use super::{Holding, content};
use crate::contain::door::{Dir, Renaming, Unguarded};
use crate::refusals::{Reason, Result};
use crate::sys::backing::{Caller, Kind};
use crate::sys::path::{Name, RelPath};

const EXCHANGE: &str = "an exchange of guarded files cannot be held; use two renames";

impl Holding {
    /// Returns whether the new name holds a copy.
    pub(super) fn rename_any(
        &self,
        caller: Caller,
        renaming: &Renaming<'_>,
        plain: &dyn Fn() -> rustix::io::Result<bool>,
    ) -> Result<bool> {
        let (from, to, kind) = (renaming.from.path(), renaming.to.path(), renaming.moved.kind());
        if renaming.is_exchange {
            for (old, new, stat) in renaming.legs() {
                if !self.is_ordinary_move(&old.path(), &new.path(), stat.kind())? {
                    return Err(Reason::NotHoldable(EXCHANGE).at(from).to(to.bytes()).into());
                }
            }
            return Ok(plain()?);
        }
        // The kernel has checked these against its cache, which another mount may have outdated.
        match renaming.other.as_ref().map(|other| other.stat.kind()) {
            Some(_) if renaming.flags.contains(RenameFlags::NOREPLACE) => return Err(Errno::EXIST.into()),
            Some(Kind::Dir) if kind != Kind::Dir => return Err(Errno::ISDIR.into()),
            Some(Kind::File | Kind::Link) if kind == Kind::Dir => return Err(Errno::NOTDIR.into()),
            _ => {}
        }
        if kind == Kind::Dir {
            return self.rename_dir(caller, &from, &to, plain);
        }
        if self.is_ordinary_move(&from, &to, kind)? {
            let is_copy = plain()?;
            // The rename has happened, whatever becomes of the record.
            let _ = self.note_replaced(&to);
            return Ok(is_copy);
        }
        self.move_file(caller, &from, &to)?;
        let now = self.shown(&to).ok().flatten();
        Ok(now.is_none_or(|(_, stat)| stat.identity != renaming.moved.identity))
    }

    /// Whether nothing that is guarded or held would move, or be replaced.
    fn is_ordinary_move(&self, from: &RelPath, to: &RelPath, kind: Kind) -> Result<bool> {
        let is_ordinary = !(self.is_kept(from, kind)? || self.is_kept(to, kind)? || self.replaces_guarded(to)?);
        Ok(is_ordinary && (kind != Kind::Dir || self.carries_nothing_guarded(from, to)?))
    }

    /// Whether the host has a guarded file at `path`. A link may be guarded where a file that replaces it is not.
    fn replaces_guarded(&self, path: &RelPath) -> rustix::io::Result<bool> {
        if !self.guard.may_hold(path) {
            return Ok(false);
        }
        let host = self.on_host(path)?.map(|(_, stat)| stat.kind());
        Ok(host.is_some_and(|kind| kind != Kind::Dir && self.held_as(path, kind).is_some()))
    }

    /// Moves the file or link that callers find at `from`.
    pub(super) fn move_file(&self, caller: Caller, from: &RelPath, to: &RelPath) -> Result<()> {
        let _writing = self.write()?;
        let host = self.on_host(from)?;
        let (source, stat, is_stand_in) = match (self.showing(from, host.as_ref().map(|host| &host.1))?, host) {
            (Showing::StandIn(_, object, stat), _) => (object, stat, true),
            (Showing::Host, Some((object, stat))) => (object, stat, false),
            _ => return Err(Errno::NOENT.into()),
        };
        let kind = stat.kind();
        if self.is_ordinary_move(from, to, kind)? {
            let ((old, old_name), (new, new_name)) = (
                self.root.dir().descend_to_parent(from)?,
                self.root.dir().descend_to_parent(to)?,
            );
            old.rename(old_name, &new, new_name, RenameFlags::empty())?;
            return self.note_replaced(to);
        }
        // A link keeps the file what it is for whoever has it open. But through a link to the host's guarded file, a
        // caller could change that, and one to a privileged file would outlive the host's removing it.
        let may_link = (is_stand_in || self.held_as(from, kind).is_none()) && !source.is_privileged(&stat);
        let mut copy = None;
        let mut link_or_copy = |dir: &Dir, name: Name<'_>| {
            if may_link && dir.link(name, &source).is_ok() {
                return Ok(());
            }
            copy = Some(content::copy_and_keep_open(&source, &stat, dir, name)?);
            Ok(())
        };
        if self.is_kept(to, kind)? || self.replaces_guarded(to)? {
            self.hold_new(to, kind, &mut link_or_copy)?;
            // Git's lock is the old name, so a config lands before that goes.
            let _ = self.land_if_harmless(to);
            self.announce_move(caller, to, kind)?;
        } else {
            self.land(to, link_or_copy)?;
            self.note_replaced(to)?;
        }
        self.remove_file(caller, from)?;
        if let Some(copy) = copy.filter(|_| may_link && stat.is_regular()) {
            self.follow(&source, copy, to);
        }
        // Only now has it a single name.
        if let Some(HeldEntry { file: Some(id), .. }) = self.store.entry(to)? {
            let _ = self.store.seal(&id);
        }
        Ok(())
    }

    fn announce_move(&self, caller: Caller, to: &RelPath, kind: Kind) -> rustix::io::Result<()> {
        match self.store.entry(to)? {
            Some(entry) if !self.is_unchanged(&entry) => self.announce(caller, "rename", to, kind),
            _ => self.touch_parent(to),
        }
        Ok(())
    }

    /// The steps that move the entries beneath the directory `from` to beneath `to`.
    pub(super) fn carry(&self, from: &RelPath, to: &RelPath) -> rustix::io::Result<Vec<LogStep>> {
        let mut steps = Vec::new();
        for (path, entry) in self.store.entries_beneath(from)? {
            let new = to.concat(&path.below(from));
            steps.extend([LogStep::put(&path, None), LogStep::put(&new, Some(entry))]);
        }
        Ok(steps)
    }
}
