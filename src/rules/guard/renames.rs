//! What the rules say to a rename. What could not be removed here and made there cannot be moved either.

use super::actions::refuse;
use super::git::spare_worktrees;
use super::modes::OTHERS_WRITE;
use super::{RuleGuard, may_hold_clone, ruling};
use crate::contain::door::{Approval, Dir, Renaming, walk};
use crate::refusals::{self, Reason};
use crate::rules::{Restriction, Ruling};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath};

impl RuleGuard {
    pub(super) fn check_rename(&self, renaming: &Renaming<'_>) -> refusals::Result<Approval> {
        self.before_change(&renaming.from.path());
        self.before_change(&renaming.to.path());
        let replaced = renaming.other.as_ref().map(|other| other.stat.kind());
        let mut lands_config = false;
        for (from, to, moved) in renaming.legs() {
            let old = from.path();
            let new = to.path();
            // The new name must be open to what arrives there, and to what it replaces. No rename leads onto a config's
            // lock, because the host's git may take that lock in the same instant.
            let may_be_config = moved.is_regular() && !renaming.is_exchange;
            for kind in std::iter::once(moved.kind()).chain(replaced) {
                match self.ruling(&new, kind).or_else(|| self.lock_ruling(&new)) {
                    Some(ruling) if is_config(&ruling) && may_be_config => lands_config = true,
                    Some(ruling) => return Err(refuse(ruling, new)),
                    None => {}
                }
            }
            if let Some(ruling) = self.ruling_on(&old, moved.identity) {
                return Err(refuse(ruling, old));
            }
            if moved.kind() == Kind::Link {
                let checked = self.check_link(&new, &from.parent.dir.read_link(from.name)?, RelPath::clone);
                checked.map_err(|reason| reason.at(old.clone()).to(new.bytes()))?;
            }
            if moved.kind() == Kind::Dir {
                self.check_arrival(&old, &new)?;
                let dir = from.parent.dir.pin_dir(from.name)?;
                let carried = self
                    .check_mode_of_moved(&from.parent.dir, from.name, &old, &new)
                    .and_then(|()| self.check_carried(&dir, &old, &new));
                carried.map_err(|reason| reason.at(old.clone()).to(new.bytes()))?;
            }
            spare_worktrees(self, &old)?;
            self.note_stray_head(&new, moved.kind());
        }
        if lands_config {
            return self.configs.approve_replacing(&renaming.to, &renaming.from);
        }
        Ok(Approval::Full)
    }

    /// The directory `name` in `dir` may not become a guarded one while any user can write to it.
    fn check_mode_of_moved(&self, dir: &Dir, name: Name<'_>, old: &RelPath, new: &RelPath) -> Result<(), Reason> {
        if let Some(rule) = self.rule_against_others(new)
            && self.rule_against_others(old).is_none()
            && dir.stat(name).map_err(Reason::Unscannable)?.mode & OTHERS_WRITE != 0
        {
            let path = new.clone();
            return Err(Reason::CrossesRule { path, rule });
        }
        Ok(())
    }

    /// Checks everything beneath the directory `top`, which is to move from `old` to `new`.
    fn check_carried(&self, top: &Dir, old: &RelPath, new: &RelPath) -> Result<(), Reason> {
        let rules = self.rules();
        let keeps_checkouts = may_hold_clone(&rules, &self.root, new);
        let now_at = |path: &RelPath| match path.starts_with(new) {
            true => old.concat(&path.below(new)),
            false => path.clone(),
        };
        walk(top, |visit| {
            let entry = visit.entry(|_, errno| Reason::Unscannable(errno))?;
            let kind = Kind::of(entry.file_type);
            let old = old.concat(&entry.path);
            let new = new.concat(&entry.path);
            self.note_stray_head(&new, kind);
            if kind == Kind::Dir {
                self.check_mode_of_moved(entry.dir, entry.name, &old, &new)?;
            }
            let is_checkout = || keeps_checkouts && self.clones.is_checked_out(&self.root, &old);
            // A config's lock does not move: the host's could be changed in the new place, and brought back.
            let before = self.ruling(&old, kind).or_else(|| self.lock_ruling(&old));
            let after = ruling(&rules, &self.root, &new, kind, is_checkout).or_else(|| self.lock_ruling(&new));
            let config_may_move = || self.configs.approve_move(entry.dir, entry.name, &old, &new);
            match (before, after) {
                (None, None) if kind == Kind::Link => {
                    let text = entry.dir.read_link(entry.name).map_err(Reason::Unscannable)?;
                    self.check_link(&new, &text, now_at)
                }
                (None, None) => Ok(()),
                (Some(before), Some(after)) if is_config(&before) && is_config(&after) && config_may_move() => Ok(()),
                (Some(Ruling { rule, .. }), _) => Err(Reason::CrossesRule { path: old, rule }),
                (None, Some(Ruling { rule, .. })) => Err(Reason::CrossesRule { path: new, rule }),
            }
        })
    }
}

fn is_config(ruling: &Ruling) -> bool {
    ruling.restriction == Restriction::GitConfig
}
