//! Removing names.

use std::sync::Arc;

use super::Mirror;
use super::guard::refuse;
use super::locate::Located;
use super::state::{Orphan, State};
use crate::backing::{Object, Stat};
use crate::error::Result;
use crate::path::Name;
use crate::rules::Access;
use crate::tree::{Kind, NodeId, Slot};

/// What is about to lose a name.
pub(super) struct Victim {
    object: Arc<Object>,
    pub stat: Stat,
    /// Its node under that name, if the kernel knows it.
    pub node: Option<NodeId>,
}

impl Mirror {
    pub fn unlink(&self, slot: Slot<'_>) -> Result<()> {
        self.remove(slot, |parent| Ok(parent.dir.unlink(slot.name)?))
    }

    pub fn remove_dir(&self, slot: Slot<'_>) -> Result<()> {
        self.remove(slot, |parent| Ok(parent.dir.remove_dir(slot.name)?))
    }

    fn remove(&self, slot: Slot<'_>, remove: impl FnOnce(&Located) -> Result<()>) -> Result<()> {
        self.writable()?;
        let namespace = self.namespace.write();
        let parent = self.locate(&namespace, slot.parent)?;
        let victim = self.victim(&parent, slot.name)?;
        match self.ruling_in(&namespace, &parent, slot.name, victim.stat.kind()) {
            Some(ruling) if ruling.access == Access::GitConfig => self.vet_config(&parent, slot.name, b"")?,
            Some(ruling) => return Err(refuse(ruling, parent.path.join(slot.name))),
            None => {}
        }
        self.spare_worktrees(&namespace, &parent.path.join(slot.name))?;
        remove(&parent)?;
        if !self.clones.is_empty() {
            self.clones.note_removed(&parent.path.join(slot.name));
        }
        self.change_state(|state| {
            state.tree.remove(slot);
            self.bury(state, &victim);
        });
        Ok(())
    }

    /// Pins what is under `name`. That also puts off freeing its blocks until the caller has its answer.
    pub(super) fn victim(&self, parent: &Located, name: Name<'_>) -> rustix::io::Result<Victim> {
        let object = parent.dir.pin(name).map_err(busy_if_mounted)?;
        let stat = object.stat()?;
        let state = self.state.lock();
        let current = state.tree.current(Slot {
            parent: parent.id,
            name,
        });
        let node = current
            .filter(|(_, node)| node.identity() == stat.identity)
            .map(|(id, _)| id);
        Ok(Victim {
            object: Arc::new(object),
            stat,
            node,
        })
    }

    /// Keeps a victim that has lost its last known name usable until the kernel forgets it.
    pub(super) fn bury(&self, state: &mut State, victim: &Victim) {
        let Some(id) = victim.node else { return };
        if state.tree.node(id).is_ok_and(|node| node.places().is_empty())
            && let Some(permit) = self.handles.spare_permit()
        {
            let size = victim.stat.blocks.saturating_mul(512);
            state.orphans.insert(
                id,
                Orphan {
                    object: Arc::clone(&victim.object),
                    size,
                    _permit: permit,
                },
            );
        }
        if victim.stat.kind() == Kind::Dir {
            state.pins.pop(&id);
        }
    }
}

/// A mount point can be neither removed nor renamed.
pub(super) fn busy_if_mounted(errno: rustix::io::Errno) -> rustix::io::Errno {
    if errno == rustix::io::Errno::XDEV {
        rustix::io::Errno::BUSY
    } else {
        errno
    }
}
