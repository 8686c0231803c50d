//! Removing and renaming.

use rustix::fs::RenameFlags;
use rustix::io::Errno;

use crate::contain::door::{Remove, Removed, Rename};
use crate::contain::tree::Slot;
use crate::fs::{Mirror, mount_points};
use crate::refusals::{Reason, Result};
use crate::sys::backing::Caller;

impl Mirror {
    pub fn remove(&self, caller: Caller, intent: Remove<'_>) -> Result<()> {
        let (Remove::File(slot) | Remove::Dir(slot)) = intent;
        if caller.is_replayer {
            return self.events.pretend_removal(slot);
        }
        // For the caller the directory holds a mount point, although on the host it may be empty.
        if matches!(intent, Remove::Dir(_)) && mount_points::path_above_one(&self.mount, slot).is_some() {
            return Err(Errno::NOTEMPTY.into());
        }
        self.mount.access.authorize(caller, (), intent)?.remove(|removed| {
            self.events.note_own_name(slot);
            self.keep_usable(removed);
        })
    }

    pub fn rename(&self, caller: Caller, from: Slot<'_>, to: Slot<'_>, flags: RenameFlags) -> Result<()> {
        if caller.is_replayer {
            return self.events.pretend_removal(from);
        }
        // The scratch directory would move along, and come off at the next lookup.
        let above_mount_point = |slot| mount_points::path_above_one(&self.mount, slot);
        if let Some(path) = above_mount_point(from).or_else(|| above_mount_point(to)) {
            return Err(Reason::AboveScratch.at(path).into());
        }
        let path = |slot: Slot<'_>| self.mount.path_of(slot.parent).join(slot.name);
        let checks = self
            .mount
            .hooks
            .copies
            .as_ref()
            .filter(|it| it.is_slow_to_check(to.name));
        let _checked = checks.and_then(|checks| checks.look_ahead(&path(from), &path(to)));
        let renaming = self.mount.access.authorize(caller, from, Rename(to, flags))?;
        let (unfinished, copied) = renaming.rename(|replaced| self.keep_usable(replaced))?;
        self.events.note_own_name(from);
        self.events.note_own_name(to);
        if unfinished {
            self.cache.barrier.request();
        }
        // The kernel would cache the new name for as long as it may cache the old one, and so miss a later stand-in.
        if self.may_get_stand_in(|| path(to)) {
            self.cache.pending.add_lost(to.to_place());
        }
        // The rename has put a copy in this node's place, so the attributes that the kernel has are out of date.
        if let Some(original) = copied {
            self.mount.kernel().drop_attrs(original);
        }
        Ok(())
    }

    /// Holds what has lost its last known name until the kernel forgets it. That also puts off freeing its blocks
    /// until the caller has its answer.
    fn keep_usable(&self, removed: &Removed) {
        // The tree stays locked, so that the node is not forgotten before its orphan is kept.
        let tree = self.mount.tree();
        if let Some(id) = removed.node
            && tree.node(id).is_ok_and(|node| node.places().is_empty())
            && let Some(permit) = self.files.budget.spare_permit()
        {
            let size = removed.stat.blocks.saturating_mul(512);
            self.files.orphans.keep(id, removed.pinned.clone(), size, permit);
        }
    }
}
