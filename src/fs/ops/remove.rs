//! Removing and renaming.

use rustix::fs::RenameFlags;
use rustix::io::Errno;

use crate::contain::door::{Remove, Removed, Rename};
use crate::contain::tree::Slot;
use crate::fs::Mirror;
use crate::refusals::{Reason, Result};
use crate::sys::backing::Caller;

impl Mirror {
    pub fn unlink(&self, caller: Caller, slot: Slot<'_>) -> Result<()> {
        self.remove(caller, slot, Remove::File(slot))
    }

    pub fn remove_dir(&self, caller: Caller, slot: Slot<'_>) -> Result<()> {
        // On the host it may be empty.
        if !caller.is_replayer && self.path_above_mount_point(slot).is_some() {
            return Err(Errno::NOTEMPTY.into());
        }
        self.remove(caller, slot, Remove::Dir(slot))
    }

    pub fn rename(&self, caller: Caller, from: Slot<'_>, to: Slot<'_>, flags: RenameFlags) -> Result<()> {
        if let Some(events) = self.replayed_by(caller) {
            return self.pretend_taking(events, from);
        }
        // The scratch directory would move along, and come off at the next lookup.
        if let Some(path) = self
            .path_above_mount_point(from)
            .or_else(|| self.path_above_mount_point(to))
        {
            return Err(Reason::AboveScratch.at(path).into());
        }
        let renaming = self.access.authorize(caller, from, Rename(to, flags))?;
        let (unfinished, copied) = renaming.rename(|replaced| self.keep_usable(replaced))?;
        self.note_own_name(from);
        self.note_own_name(to);
        if unfinished {
            self.barrier.request();
        }
        // The kernel would keep the new name for as long as it was told to keep the old one.
        if self.may_be_held(|| self.path_of(to.parent).join(to.name)) {
            self.cache.pending.add_lost(to.to_place());
        }
        // The rename has put a copy in this node's place, so the attributes that the kernel has are out of date.
        if let Some(original) = copied {
            self.kernel.notify(|kernel| kernel.drop_attrs(original));
        }
        Ok(())
    }

    fn remove(&self, caller: Caller, slot: Slot<'_>, intent: Remove<'_>) -> Result<()> {
        if let Some(events) = self.replayed_by(caller) {
            return self.pretend_taking(events, slot);
        }
        self.access.authorize(caller, (), intent)?.remove(|removed| {
            self.note_own_name(slot);
            self.keep_usable(removed);
        })
    }

    /// Holds what has lost its last known name until the kernel forgets it. That also puts off freeing its blocks
    /// until the caller has its answer.
    fn keep_usable(&self, removed: &Removed) {
        // The tree stays locked, so that the node is not forgotten before its orphan is kept.
        let tree = self.access.tree();
        if let Some(id) = removed.node
            && tree.node(id).is_ok_and(|node| node.places().is_empty())
            && let Some(permit) = self.handles.spare_permit()
        {
            self.orphans.keep(
                id,
                removed.pinned.clone(),
                removed.stat.blocks.saturating_mul(512),
                permit,
            );
        }
    }
}
