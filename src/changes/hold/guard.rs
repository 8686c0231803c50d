//! The door's guard on a holding mount. It asks the rules that still refuse, and then keeps changes off the host's
//! guarded files.

use parking_lot::RwLockReadGuard;
use rustix::io::Errno;

use super::Holding;
use super::record::FileId;
use super::view::Showing;
use crate::contain::door::{Access, Action, Approval, Effect, Found, Guard, Named, Turn};
use crate::refusals::{Error, Reason, Refusal, Result};
use crate::rules::guard::only_mode;
use crate::sys::backing::{Caller, Kind};
use crate::sys::path::RelPath;

const HARD_LINKED: &str = "it is a hard link to a guarded file, and a request does not say which name it is about";

/// While this lives, no held file is sealed.
struct ChangingTurn<'a> {
    _rules: Option<Box<dyn Turn + 'a>>,
    _changing: RwLockReadGuard<'a, ()>,
}

impl Turn for ChangingTurn<'_> {}

impl Guard for Holding {
    fn has_rules(&self) -> bool {
        true
    }

    fn take_turn(&self, effect: Effect) -> Result<Option<Box<dyn Turn + '_>>> {
        let turn = self.guard.take_turn(effect)?;
        if !matches!(effect, Effect::Changes | Effect::Adds) {
            return Ok(turn);
        }
        Ok(Some(Box::new(ChangingTurn {
            _rules: turn,
            _changing: self.changing.read(),
        })))
    }

    fn check(&self, access: &Access, caller: Caller, action: &Action<'_>) -> Result<Approval> {
        let approval = self.guard.check(access, caller, action)?;
        let (path, kind) = match *action {
            Action::Change(..) if matches!(approval, Approval::NameOnly) => return Ok(approval),
            Action::Change(dir, Some(change)) if dir.stat.kind() == Kind::Dir => {
                return self.divert_mode(access, caller, dir, change);
            }
            Action::Change(found, change) => return self.divert(access, caller, found, only_mode(change).is_none()),
            Action::Show(dir, name, kind, _) => (dir.path.join(name), kind),
            Action::Add(at, _, kind, source) => {
                // A write through the new name would change the host's file. The kernel will ask again, for its copy.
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
            Approval::Full if self.is_fleeting(&path, kind) => Approval::Fleeting,
            approval => approval,
        })
    }

    fn done(&self, action: &Action<'_>) {
        self.guard.done(action);
    }

    fn why_not_empty(&self, at: &Named<'_>) -> Option<Refusal> {
        self.guard.why_not_empty(at)
    }

    fn hides_link(&self, path: &RelPath) -> bool {
        self.guard.hides_link(path)
    }
}

impl Holding {
    /// Says where a change to `found` goes. A request does not say which name was used, so all that are known count.
    fn divert(&self, access: &Access, caller: Caller, found: &Found, may_write: bool) -> Result<Approval> {
        let (kind, identity) = (found.stat.kind(), found.stat.identity);
        // What is open for writing was approved when it was opened, and what has no name is nobody's on the host.
        if kind == Kind::Dir || found.pinned.is_writable() || found.stat.nlink == 0 {
            return Ok(Approval::Full);
        }
        let unseal = |id: &FileId| if may_write { self.store.unseal(id) } else { Ok(()) };
        let mut hosts = Vec::new();
        let (paths, has_several) = self.guard.paths_that_may_be_held(access, found.id);
        for path in paths.into_iter().filter(|path| self.held_as(path, kind).is_some()) {
            let host = self.on_host(&path)?;
            match (self.showing(&path, host.as_ref().map(|host| &host.1))?, host) {
                (_, Some((object, stat))) if stat.identity == identity => hosts.push((path, object, stat)),
                (Showing::StandIn(id, _, held), _) if held.identity == identity => unseal(&id)?,
                // The host has taken it from this name, and may have given it another that is guarded too.
                _ => return Err(Errno::STALE.into()),
            }
        }
        match hosts.pop() {
            None => Ok(Approval::Full),
            Some((path, ..)) if has_several && found.stat.nlink > 1 => {
                Err(Reason::NotHoldable(HARD_LINKED).at(path).into())
            }
            Some((path, object, stat)) => {
                let (stand_in, id) = self.copy_up(caller, &path, &object, &stat)?;
                unseal(&id)?;
                Ok(Approval::StandIn(stand_in))
            }
        }
    }
}
