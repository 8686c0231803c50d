//! From a name to a node, and back.

use std::time::Duration;

use rustix::io::Errno;

use crate::contain::door::{Authorized, Browse, ReadLink};
use crate::contain::tree::{NodeId, Slot};
use crate::fs::cache::{Entry, Lookup, Watch};
use crate::fs::{Mirror, mount_points};
use crate::refusals::log::disguises_traversal;
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{Caller, Kind};
use crate::sys::path::RelPath;

impl Mirror {
    pub fn lookup(&self, caller: Caller, slot: Slot<'_>) -> Result<Lookup> {
        if caller.is_replayer
            && let Some(answer) = self.events.pretend_lookup(caller, slot)
        {
            return Ok(answer);
        }
        if let Some(entry) = mount_points::entry_at(&self.mount, slot) {
            return Ok(Lookup::Found(entry));
        }
        if mount_points::is_made_up(&self.mount, slot.parent) {
            return Ok(Lookup::Missing(Duration::ZERO));
        }
        self.cache.barrier.once_settled(|| {
            let watched = self.cache.watches.has(slot.parent);
            let dir = self.mount.access.authorize(caller, slot.parent, Browse::Search)?;
            let path = || dir.path().join(slot.name);
            if disguises_traversal(slot.name.bytes()) && !caller.is_replayer {
                self.mount.refusal_log.disguise("lookup", caller.pid, &path(), None);
            }
            // If the name turns out to be missing, its node is given up. That is found first, since another request may
            // serve a new file under the name meanwhile.
            let known = self.mount.node_at(slot);
            // `openat2` also gives `EXDEV` if the host moves the file out just then. Only a mount gives it twice.
            let found = match self.look_in(&dir, caller, slot, watched) {
                Err(Error::Os(Errno::XDEV)) => self.look_in(&dir, caller, slot, watched),
                found => found,
            };
            let answer = match found {
                Ok(Some(entry)) => {
                    self.events.keep_size_for_readers(caller, entry.attrs.id);
                    self.warmer.note_lookup(caller, slot.parent, &entry);
                    return Ok(Lookup::Found(entry));
                }
                Ok(None) => Ok(Lookup::Missing(Duration::ZERO)),
                Err(Error::Os(Errno::NOENT)) if self.may_get_stand_in(path) => Ok(Lookup::Missing(Duration::ZERO)),
                Err(Error::Os(Errno::NOENT)) => Ok(Lookup::Missing(self.cache.ttl_of_missing(watched))),
                Err(Error::Os(Errno::XDEV)) => return Err(Reason::NestedMount.at(path()).into()),
                Err(hidden) if hidden.is_missing() => Err(hidden),
                Err(error) => return Err(error),
            };
            // The name is missing for the caller, so the node that was served under it no longer stands for it.
            if let Some(id) = known {
                self.mount.access.displace(id, slot);
            }
            answer
        })
    }

    /// Whether a stand-in may appear at `path`. That raises no event, so the kernel must not remember the name.
    pub(super) fn may_get_stand_in(&self, path: impl FnOnce() -> RelPath) -> bool {
        let stand_ins = self.mount.hooks.stand_ins.as_ref();
        stand_ins.is_some_and(|stand_ins| stand_ins.may_appear_at(&path()))
    }

    /// `None` for an escaping link that is left out.
    fn look_in(
        &self,
        dir: &Authorized<'_, Browse>,
        caller: Caller,
        slot: Slot<'_>,
        watched: bool,
    ) -> Result<Option<Entry>> {
        // This walk is the kernel's only retry after `ESTALE`. Pin what it finds, so that the request which follows
        // succeeds even if the host replaces the file again.
        let (pinned, stat) = if self.files.retries.is_retrying(caller) {
            let (pinned, stat) = dir.pin(slot.name)?;
            (Some((pinned, stat.identity)), stat)
        } else {
            (None, dir.stat(slot.name)?)
        };
        let seen = dir.see(slot.name, stat)?;
        if seen.escapes() && self.mount.hides_escaping_links() {
            return Ok(None);
        }
        let served = dir.serve(slot.name, seen)?;
        if let Some((pinned, identity)) = pinned
            && identity == served.stat.identity
            && identity.kind != Kind::Dir
        {
            self.files.retries.pin(caller, served.id, pinned);
        }
        let lend = |watch: Watch<'_>| dir.lend_dir(served.id, watch);
        Ok(Some(self.cache.entry(&served, watched, lend)))
    }

    pub fn read_link(&self, caller: Caller, id: NodeId) -> Result<Vec<u8>> {
        self.mount.access.authorize(caller, id, ReadLink)?.text()
    }

    pub fn forget(&self, forgotten: impl Iterator<Item = (NodeId, u64)>) {
        self.mount.access.forget(forgotten);
        self.files.orphans.close_overdue();
    }
}
