//! Renames on a holding mount, and the move of one file into the store, out of it, or within it.
//!
//! The new name is always made before the old one goes, so a kill in between leaves both.

use rustix::fs::RenameFlags;
use rustix::io::Errno;

use super::directories::{Carried, carried};
use super::router::{PlainRename, Router};
use crate::changes::hold::record::HeldEntry;
use crate::changes::hold::view::Showing;
use crate::changes::trees;
use crate::contain::door::{Dir, Renaming, Writer};
use crate::refusals::{Reason, Result};
use crate::sys::backing::{Caller, Kind};
use crate::sys::path::{Name, RelPath};

const EXCHANGE: &str = "an exchange of guarded files cannot be held; use two renames";

impl Router {
    /// Returns whether the new name holds a copy.
    pub(super) fn rename_any(&self, caller: Caller, renaming: &Renaming<'_>, plain: PlainRename<'_>) -> Result<bool> {
        let from = renaming.from.path();
        let to = renaming.to.path();
        let kind = renaming.moved.kind();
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
            // The rename has happened, so the caller must not be told that it failed.
            let _ = self.forget_removal(&to);
            return Ok(is_copy);
        }
        self.move_file(caller, &from, &to)?;
        let now = self.view.stat(&to).ok().flatten();
        Ok(now.is_none_or(|stat| stat.identity != renaming.moved.identity))
    }

    /// Whether nothing that is guarded or held would move, or be replaced.
    fn is_ordinary_move(&self, from: &RelPath, to: &RelPath, kind: Kind) -> Result<bool> {
        if self.must_hold(from, kind)? || self.must_hold_arrival(to, kind)? {
            return Ok(false);
        }
        Ok(kind != Kind::Dir || carried(&self.entries, from, to)? == Carried::NothingGuarded)
    }

    /// Whether a `kind` of thing that is renamed to `path` must go to the store.
    fn must_hold_arrival(&self, path: &RelPath, kind: Kind) -> rustix::io::Result<bool> {
        if self.must_hold(path, kind)? {
            return Ok(true);
        }
        if !self.host.guard.rules().may_hold(path) {
            return Ok(false);
        }
        // The host may have a symlink there that is guarded, although a file that replaces it would not be.
        let replaced = self.host.stat(path)?;
        Ok(replaced.is_some_and(|stat| self.host.is_guarded_file(path, stat.kind())))
    }

    /// Moves the file or link that callers find at `from`.
    pub(super) fn move_file(&self, caller: Caller, from: &RelPath, to: &RelPath) -> Result<()> {
        let editing = self.entries.edit()?;
        let on_host = self.host.find(from)?;
        let showing = self.view.showing(from, on_host.as_ref().map(|(_, stat)| stat))?;
        let (source, stat, is_stand_in) = match (showing, on_host) {
            (Showing::StandIn(_, object, stat), _) => (object, stat, true),
            (Showing::Host, Some((object, stat))) => (object, stat, false),
            _ => return Err(Errno::NOENT.into()),
        };
        let kind = stat.kind();
        if self.is_ordinary_move(from, to, kind)? {
            let (old, old_name) = self.host.root.dir().descend_to_parent(from)?;
            let (new, new_name) = self.host.root.dir().descend_to_parent(to)?;
            Writer::in_dir(&old).rename(old_name, &new, new_name, RenameFlags::empty())?;
            return self.forget_removal(to);
        }
        // A hard link keeps it the same file for whoever has it open. But the host's guarded file stays where it is, and a
        // caller could write to it through the link. And a link to a setuid file would outlive the host's removing it.
        let may_link = (is_stand_in || self.host.held_as(from, kind).is_none()) && !source.is_privileged(&stat);
        let mut copy = None;
        let mut link_or_copy = |dir: &Dir, name: Name<'_>| {
            if may_link && Writer::in_dir(dir).link(name, &source).is_ok() {
                return Ok(());
            }
            copy = Some(trees::copy_file(&source, &stat, dir, name)?);
            Ok(())
        };
        if self.must_hold_arrival(to, kind)? {
            editing.hold_new(to, kind, &mut link_or_copy)?;
            // Git renames `config.lock` to `config`. The lock must keep the host's git out until the config has landed.
            let _ = self.harmless.land_if_harmless(to);
            match self.store.entry(to)? {
                Some(entry) if !self.store.is_unchanged(&entry) => self.announce(caller, "rename", to, kind),
                _ => self.host.touch_parent(to),
            }
        } else {
            editing.land(to, link_or_copy)?;
            self.forget_removal(to)?;
        }
        self.remove_file(caller, from)?;
        if let Some(copy) = copy
            && may_link
            && stat.is_regular()
        {
            self.follow(&source, copy, to);
        }
        // A file with two names gets no seal, and this one had two until now.
        if let Some(HeldEntry { file: Some(id), .. }) = self.store.entry(to)? {
            let _ = self.store.seal(&id);
        }
        Ok(())
    }
}
