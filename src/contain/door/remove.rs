//! Removing names.

use rustix::io::Errno;

use super::{Access, Action, Approval, Authorized, Effect, Intent, Named, Pinned, Writer};
use crate::contain::tree::{NodeId, Slot};
use crate::refusals::{Error, Result};
use crate::sys::backing::Stat;

pub enum Remove<'a> {
    File(Slot<'a>),
    Dir(Slot<'a>),
}

/// What loses a name. The descriptor keeps it usable for whoever still has it in use.
#[derive(Clone)]
pub struct Removed {
    pub pinned: Pinned,
    pub stat: Stat,
    /// Its node under that name, if the kernel knows it.
    pub node: Option<NodeId>,
}

impl<'n> Intent for Remove<'n> {
    type Target = ();
    type Found = (Named<'n>, Removed);

    fn effect(&self) -> Effect {
        Effect::Exclusive
    }

    fn find(&self, access: &Access, (): ()) -> Result<Self::Found> {
        let (Self::File(slot) | Self::Dir(slot)) = *self;
        let at = access.locate_name(slot)?;
        let removed = access.pin_for_removal(&at)?;
        Ok((at, removed))
    }

    fn action<'a>(&self, (at, removed): &'a Self::Found) -> Action<'a> {
        Action::Remove(at, &removed.stat)
    }
}

impl Authorized<'_, Remove<'_>> {
    /// `keep` gets what was removed, before any other request can miss it. It must not wait for the kernel.
    pub fn remove(&self, keep: impl FnOnce(&Removed)) -> Result<()> {
        let (at, removed) = &self.found;
        if matches!(self.approval, Approval::NameOnly) {
            return Ok(());
        }
        let _unlinking = self.access.before_unlinking([&removed.stat].into_iter());
        let outcome = match (self.access.root.holder(), &self.intent) {
            (Some(holder), _) => holder.remove(self.caller, at, matches!(self.intent, Remove::Dir(_))),
            (None, Remove::Dir(_)) => Writer::in_dir(&at.parent.dir).remove_dir(at.name).map_err(Error::from),
            (None, Remove::File(_)) => Writer::in_dir(&at.parent.dir).unlink(at.name).map_err(Error::from),
        };
        if matches!(outcome, Err(Error::Os(Errno::NOTEMPTY)))
            && let Some(refusal) = self.access.guard.why_not_empty(at)
        {
            return Err(refusal.into());
        }
        outcome?;
        self.report_done();
        self.access.change_tree(|tree| tree.remove(at.slot()));
        self.access.hand_over(removed, keep);
        Ok(())
    }
}

impl Access {
    /// From now on `keep` decides when the last descriptor of what was removed is closed, which may wait for the disk.
    pub(super) fn hand_over(&self, removed: &Removed, keep: impl FnOnce(&Removed)) {
        removed.node.and_then(|id| self.pins.lock().pop(&id));
        keep(removed);
    }

    pub(super) fn pin_for_removal(&self, at: &Named<'_>) -> rustix::io::Result<Removed> {
        let (object, stat) = at.parent.dir.inspect(&at.name.into()).map_err(busy_if_mounted)?;
        let tree = self.tree();
        let node = tree
            .current(at.slot())
            .filter(|(_, node)| node.identity() == stat.identity);
        let pinned = Pinned::new(object, false);
        let node = node.map(|(id, _)| id);
        Ok(Removed { pinned, stat, node })
    }
}

/// A mount point can be neither removed nor renamed.
pub(super) fn busy_if_mounted(errno: Errno) -> Errno {
    if errno == Errno::XDEV { Errno::BUSY } else { errno }
}
