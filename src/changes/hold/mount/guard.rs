//! The door's guard on a holding mount. It asks the rules that still refuse, and then keeps changes off the host's
//! guarded files.

use parking_lot::RwLockReadGuard;
use rustix::io::Errno;

use super::Router;
use crate::changes::hold::record::{FileId, HostVersion};
use crate::changes::hold::view::Showing;
use crate::contain::door::{Access, Action, Approval, Change, Effect, Found, Guard, Turn};
use crate::refusals::{Error, Reason, Result};
use crate::rules::guard::{AccessChange, only_mode};
use crate::sys::backing::{Caller, Kind};

const HARD_LINKED: &str = "it is a hard link to a guarded file, and a request does not say which name it is about";
const NOT_A_MODE: &str = "a new owner or ACL of a guarded directory cannot be held";
const OF_THE_ROOT: &str = "a new mode of the root cannot be held";

/// While this lives, no held file is sealed.
struct ChangingTurn<'a> {
    _rules: Option<Box<dyn Turn + 'a>>,
    _changing: RwLockReadGuard<'a, ()>,
}

impl Turn for ChangingTurn<'_> {}

impl Guard for Router {
    fn inner(&self) -> Option<&dyn Guard> {
        Some(&*self.host.guard)
    }

    fn take_turn(&self, effect: Effect) -> Result<Option<Box<dyn Turn + '_>>> {
        let turn = self.host.guard.take_turn(effect)?;
        if !matches!(effect, Effect::Changes | Effect::Adds) {
            return Ok(turn);
        }
        Ok(Some(Box::new(ChangingTurn {
            _rules: turn,
            _changing: self.changing.read(),
        })))
    }

    fn check(&self, access: &Access, caller: Caller, action: &Action<'_>) -> Result<Approval> {
        let approval = self.host.guard.check(access, caller, action)?;
        let (path, kind) = match *action {
            Action::Change(..) if matches!(approval, Approval::NameOnly) => return Ok(approval),
            Action::Change(dir, Some(change)) if dir.stat.kind() == Kind::Dir => {
                return self.divert_mode(access, caller, dir, change);
            }
            Action::Change(found, change) => return self.divert(access, caller, found, only_mode(change).is_none()),
            Action::Show(dir, name, kind, _) => (dir.path.join(name), kind),
            Action::Add(at, _, kind, source) => {
                // A hard link to the host's guarded file would let a caller write to that. So the file is copied to the store,
                // and after `ESTALE` the kernel looks the source up again, and asks to link the copy.
                if let Some(source) = source
                    && matches!(self.divert(access, caller, source, true)?, Approval::StandIn(_))
                {
                    return Err(Error::STALE);
                }
                (at.path(), kind)
            }
            Action::Inspect | Action::Read(_) | Action::Remove(..) | Action::Rename(_) => return Ok(approval),
        };
        Ok(match approval {
            Approval::Full if self.view.is_fleeting(&path, kind) => Approval::Fleeting,
            approval => approval,
        })
    }
}

impl Router {
    /// Says where a change to `found` goes. A request does not say which name was used, so all that are known count.
    fn divert(&self, access: &Access, caller: Caller, found: &Found, may_write: bool) -> Result<Approval> {
        let Self { host, store, view, .. } = self;
        let kind = found.stat.kind();
        // What is open for writing was approved when it was opened, and what has no name is nobody's on the host.
        if kind == Kind::Dir || found.pinned.is_writable() || found.stat.nlink == 0 {
            return Ok(Approval::Full);
        }
        let unseal = |id: &FileId| if may_write { store.unseal(id) } else { Ok(()) };
        let mut guarded_on_host = None;
        let (paths, has_several) = self.host.guard.paths_that_may_be_held(access, found.id);
        for path in paths.into_iter().filter(|path| host.held_as(path, kind).is_some()) {
            let on_host = host.find(&path)?;
            match (view.showing(&path, on_host.as_ref().map(|(_, stat)| stat))?, on_host) {
                (_, Some((object, stat))) if stat.identity == found.stat.identity => {
                    guarded_on_host = Some((path, object, stat));
                }
                (Showing::StandIn(id, _, held), _) if held.identity == found.stat.identity => unseal(&id)?,
                // The host has taken it from this name, and may have given it another that is guarded too.
                _ => return Err(Errno::STALE.into()),
            }
        }
        let Some((path, object, stat)) = guarded_on_host else {
            return Ok(Approval::Full);
        };
        if has_several && found.stat.nlink > 1 {
            return Err(Reason::NotHoldable(HARD_LINKED).at(path).into());
        }
        let (stand_in, id) = self.copy_up(caller, &path, &object, &stat)?;
        unseal(&id)?;
        Ok(Approval::StandIn(stand_in))
    }

    /// Says whether `change` to the directory `dir` is to be made, or has been held instead. The store has no
    /// directories, so mounts go on showing the host's, with its mode. Only a review sees the new one.
    fn divert_mode(&self, access: &Access, caller: Caller, dir: &Found, change: &Change<'_>) -> Result<Approval> {
        let Self { store, entries, .. } = self;
        let Some((path, change)) = self.host.guard.access_change(access, dir, change) else {
            return Ok(Approval::Full);
        };
        if self.host.guard.rule_on_access(&path, &dir.stat, change).is_none() {
            // This harmless mode replaces one that was held earlier.
            if store.entry(&path)?.is_some_and(|entry| entry.new_mode().is_some()) {
                entries.edit()?.log.put(&path, None)?;
            }
            return Ok(Approval::Full);
        }
        let mode = match change {
            AccessChange::Mode(_) if path.is_root() => return Err(Reason::NotHoldable(OF_THE_ROOT).at(path).into()),
            AccessChange::Mode(mode) => mode,
            AccessChange::OwnerOrAcl => return Err(Reason::NotHoldable(NOT_A_MODE).at(path).into()),
        };
        entries.edit()?.hold_for_dir(&path, HostVersion::NewMode(mode))?;
        self.announce(caller, "change", &path, Kind::Dir);
        Ok(Approval::NameOnly)
    }
}
