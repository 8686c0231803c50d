//! Sends the mirror's notifications. One fails only if the kernel holds nothing that it is about, or is gone.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::fd::OwnedFd;

use fuser::{INodeNo, Notifier};

use crate::contain::tree::{NodeId, Slot};
use crate::fs::kernel::{Features, Kernel};

const FUSE_NOTIFY_INVAL_ENTRY: u32 = 3;
const FUSE_EXPIRE_ONLY: u32 = 1;

pub(super) struct Notifications {
    pub notifier: Notifier,
    pub device: OwnedFd,
    pub features: Features,
}

impl Notifications {
    /// Expires an entry, and says whether the kernel had one. fuser does not: it takes `ENOENT` for success.
    fn expire_existing(&self, slot: Slot<'_>) -> bool {
        let name = slot.name.bytes();
        let name_length = name.len() as u32;
        let message = [
            // `fuse_out_header`: the whole length, the kind of notification, and 0 since it answers no request.
            &(16 + 16 + name_length + 1).to_ne_bytes()[..],
            &FUSE_NOTIFY_INVAL_ENTRY.to_ne_bytes(),
            &0u64.to_ne_bytes(),
            // `fuse_notify_inval_entry_out`.
            &slot.parent.0.to_ne_bytes(),
            &name_length.to_ne_bytes(),
            &FUSE_EXPIRE_ONLY.to_ne_bytes(),
            name,
            b"\0",
        ];
        rustix::io::write(&self.device, &message.concat()).is_ok()
    }
}

impl Kernel for Notifications {
    fn expire_entry(&self, slot: Slot<'_>) {
        if !self.features.expire_only {
            return self.drop_entry(slot);
        }
        self.expire_existing(slot);
    }

    fn drop_entry(&self, slot: Slot<'_>) {
        let _ = self.notifier.inval_entry(INodeNo(slot.parent.0), slot.name.as_os_str());
    }

    fn await_rename(&self, slot: Slot<'_>) -> bool {
        // Linux 6.19 to 7.1.3 answer "no such entry" without taking the directory's lock, and any walker can make an
        // entry vanish in the middle of a rename. So only success counts, which every kernel gives under the lock. That
        // rests on no version number, and therefore also holds where a distribution has backported the change.
        if self.features.can_expire {
            return self.expire_existing(slot);
        }
        // Dropping the directory's own entry would detach what is mounted beneath it. But a kernel this old takes the
        // lock before it finds that no entry has this name.
        self.notifier
            .inval_entry(INodeNo(slot.parent.0), OsStr::new(".rootbound-barrier"))
            .is_ok()
    }

    fn drop_attrs(&self, id: NodeId) {
        // A negative offset leaves the cached pages alone.
        let _ = self.notifier.inval_inode(INodeNo(id.0), -1, 0);
    }

    fn drop_content(&self, id: NodeId) {
        let _ = self.notifier.inval_inode(INodeNo(id.0), 0, 0);
    }

    fn drop_pages(&self, id: NodeId, bytes: Range<u64>) {
        // A length of 0 means "to the end".
        let length = i64::try_from(bytes.end).map_or(0, |end| end - bytes.start as i64);
        let _ = self.notifier.inval_inode(INodeNo(id.0), bytes.start as i64, length);
    }

    fn store(&self, id: NodeId, offset: u64, content: &[u8]) -> bool {
        self.notifier.store(INodeNo(id.0), offset, content).is_ok()
    }
}
