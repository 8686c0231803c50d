//! Sends the mirror's notifications. One fails only if the kernel holds nothing that it is about, or is gone.

use std::ffi::OsStr;

use fuser::{INodeNo, Notifier};

use crate::mirror::Kernel;
use crate::tree::{NodeId, Slot};

pub(super) struct Notifications {
    pub notifier: Notifier,
    pub expire_only: bool,
}

impl Kernel for Notifications {
    fn expire_entry(&self, slot: Slot<'_>) {
        if !self.expire_only {
            return self.drop_entry(slot);
        }
        let _ = self
            .notifier
            .expire_entry(INodeNo(slot.parent.0), slot.name.as_os_str());
    }

    fn drop_entry(&self, slot: Slot<'_>) {
        let _ = self.notifier.inval_entry(INodeNo(slot.parent.0), slot.name.as_os_str());
    }

    fn await_rename(&self, slot: Slot<'_>) -> bool {
        let parent = INodeNo(slot.parent.0);
        if self.expire_only {
            return self.notifier.expire_entry(parent, slot.name.as_os_str()).is_ok();
        }
        // The kernel takes the directory's lock before it finds that no entry has this name.
        self.notifier
            .inval_entry(parent, OsStr::new(".rootbound-barrier"))
            .is_ok()
    }

    fn drop_attrs(&self, id: NodeId) {
        // A negative offset leaves the cached pages alone.
        let _ = self.notifier.inval_inode(INodeNo(id.0), -1, 0);
    }

    fn drop_content(&self, id: NodeId) {
        let _ = self.notifier.inval_inode(INodeNo(id.0), 0, 0);
    }

    fn store(&self, id: NodeId, content: &[u8]) -> bool {
        self.notifier.store(INodeNo(id.0), 0, content).is_ok()
    }
}
