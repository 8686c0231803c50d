//! Making directories, files, FIFOs, sockets and links.

use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;

use super::files::{Opened, Passthrough};
use super::target::Via;
use crate::contain::door::{Add, AddUnnamed, Authorized, Browse, New, OpenFile};
use crate::contain::tree::{NodeId, Slot};
use crate::fs::Mirror;
use crate::fs::cache::{Entry, Watch};
use crate::refusals::log::disguises_traversal;
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{Caller, Kind, NewMode};
use crate::sys::path::components;

impl Mirror {
    /// `mkdir` or `mknod`.
    pub fn make(&self, caller: Caller, slot: Slot<'_>, file_type: FileType, mode: NewMode) -> Result<Entry> {
        if caller.is_replayer {
            return self.events.pretend_add(caller, slot, Kind::of(file_type));
        }
        let new = || match file_type {
            FileType::Directory => New::Dir,
            other => New::Node(other),
        };
        let (entry, ..) = self.add(slot, || self.mount.access.authorize(caller, slot, Add(new(), mode)))?;
        Ok(entry)
    }

    pub fn make_symlink(&self, caller: Caller, slot: Slot<'_>, text: &[u8]) -> Result<Entry> {
        let intent = || Add(New::Symlink(text), NewMode::NONE);
        let (entry, ..) = self.add(slot, || self.mount.access.authorize(caller, slot, intent()))?;
        if components(text).any(disguises_traversal) {
            let path = self.mount.path_of(entry.attrs.id);
            self.mount
                .refusal_log
                .disguise("symlink", caller.pid, &path, Some(text));
        }
        Ok(entry)
    }

    pub fn link(&self, caller: Caller, id: NodeId, slot: Slot<'_>) -> Result<Entry> {
        let link_to = |source| Add(New::HardLink(source), NewMode::NONE);
        let authorize = |source| self.mount.access.authorize(caller, slot, link_to(source));
        let (entry, ..) = self.add(slot, || self.on_node(caller, id, Via::Name, authorize))?;
        if entry.attrs.stat.kind() == Kind::Link {
            // Each name of a symlink has its own node, so the kernel cannot know that this one's count changed.
            self.mount.kernel().drop_attrs(id);
        }
        Ok(entry)
    }

    /// Makes a regular file and opens it.
    pub fn create(
        &self,
        caller: Caller,
        slot: Slot<'_>,
        mode: NewMode,
        flags: OFlags,
        passthrough: Passthrough<'_>,
    ) -> Result<(Entry, Opened)> {
        let permit = self.permit(caller, || self.mount.path_of(slot.parent).join(slot.name))?;
        let authorize = || self.mount.access.authorize(caller, slot, Add(New::File(flags), mode));
        // The authorization is held until the file is registered, so that a reload finds every file that is open.
        let (entry, file, _adding) = match self.add(slot, authorize) {
            Err(Error::Os(Errno::EXIST)) if !flags.contains(OFlags::EXCL) => {
                return Err(self.made_by_host(caller, slot));
            }
            added => added?,
        };
        let opened = match file {
            Some(file) => self.register_new(entry.attrs.id, file, flags, permit, passthrough),
            // Without a handle, the door is asked about each write, and refuses it.
            None => Opened::WITHOUT_HANDLE,
        };
        Ok((entry, opened))
    }

    /// `O_TMPFILE`.
    pub fn create_unnamed(
        &self,
        caller: Caller,
        parent: NodeId,
        mode: NewMode,
        flags: OFlags,
        passthrough: Passthrough<'_>,
    ) -> Result<(Entry, Opened)> {
        let permit = || self.permit(caller, || self.mount.path_of(parent));
        // The file has no name to be found by, so it is kept as an orphan from the start. That takes a second permit.
        let [for_handle, for_orphan] = [permit()?, permit()?];
        let intent = AddUnnamed(flags, mode);
        let (served, file) = self.mount.access.authorize(caller, parent, intent)?.make()?;
        // Its final size is unknown, so it counts as too large for the reaper.
        self.files.orphans.keep(served.id, file.pinned(), u64::MAX, for_orphan);
        let attrs = self.cache.attrs(served.id, served.stat, false);
        let opened = self.register_new(served.id, file, flags, for_handle, passthrough);
        Ok((Entry { ttl: attrs.ttl, attrs }, opened))
    }

    /// Makes the name that `authorize` allows. Returns its entry, the file if one was opened, and the authorization,
    /// which keeps its locks until it is dropped.
    fn add<'a, 'n>(
        &'a self,
        slot: Slot<'_>,
        authorize: impl Fn() -> Result<Authorized<'a, Add<'n>>>,
    ) -> Result<(Entry, Option<OpenFile>, Authorized<'a, Add<'n>>)> {
        self.cache.barrier.once_settled(|| {
            let watched = self.cache.watches.has(slot.parent);
            let adding = authorize()?;
            let (served, file) = adding.make()?;
            self.events.note_own_name(slot);
            self.events.note_own_file(&served.stat);
            let lend = |watch: Watch<'_>| adding.lend_dir(served.id, watch);
            Ok((self.cache.entry(&served, watched, lend), file, adding))
        })
    }

    /// The answer to a create without `O_EXCL` that found its name taken. `ESTALE` makes the kernel look the name up,
    /// and check access to what is there. But it would never find an escaping link that is left out, so that gets a
    /// refusal which says why.
    fn made_by_host(&self, caller: Caller, slot: Slot<'_>) -> Error {
        if let Ok(dir) = self.mount.access.authorize(caller, slot.parent, Browse::Search)
            && self.mount.hides_escaping_links()
            && let Ok(stat) = dir.stat(slot.name)
            && dir.see(slot.name, stat).is_ok_and(|seen| seen.escapes())
        {
            return Reason::ExistingEscapingLink.at(dir.path().join(slot.name)).into();
        }
        Error::STALE
    }
}
