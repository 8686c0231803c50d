//! Making directories, files, FIFOs, sockets and hard links.

use std::sync::Arc;

use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;

use super::files::{Opened, Passthrough, backing_flags};
use super::guard::Edit;
use super::locate::{Located, Reach};
use super::lookup::Seen;
use super::{Caller, Entry, Mirror, Namespace};
use crate::error::{Error, Result};
use crate::path::Name;
use crate::refusal::Reason;
use crate::tree::{Kind, NodeId, Slot};

/// The mode that a caller asks for, and its umask.
#[derive(Clone, Copy)]
pub struct NewMode {
    pub mode: u32,
    pub umask: u32,
}

impl NewMode {
    fn bits(self) -> u32 {
        self.mode & 0o7777
    }

    fn for_regular_file(self, dir: &Located, name: Option<Name<'_>>) -> Result<u32> {
        if self.mode & 0o6000 == 0 {
            return Ok(self.bits());
        }
        Err(Reason::Setuid
            .at(name.map_or_else(|| dir.path.clone(), |name| dir.path.join(name)))
            .into())
    }
}

impl Mirror {
    pub fn make_dir(&self, caller: Caller, slot: Slot<'_>, mode: NewMode) -> Result<Entry> {
        self.add_name(caller, slot, Kind::Dir, |namespace, parent| {
            let is_new_repository =
                slot.name.bytes() == b".git" && parent.dir.names().is_ok_and(|names| names.is_empty());
            self.creator
                .run(caller.owner, mode.umask, || parent.dir.make_dir(slot.name, mode.bits()))?;
            if is_new_repository && !parent.path.is_root() {
                self.clones.add_work_tree(&self.root, &parent.path);
            }
            self.serve_made(namespace, parent, slot.name, true)
        })
    }

    pub fn make_node(&self, caller: Caller, slot: Slot<'_>, mode: NewMode) -> Result<Entry> {
        self.add_name(caller, slot, Kind::File, |namespace, parent| {
            let file_type = FileType::from_raw_mode(mode.mode);
            let bits = match file_type {
                FileType::RegularFile => mode.for_regular_file(parent, Some(slot.name))?,
                FileType::Fifo | FileType::Socket => mode.bits(),
                _ => return Err(Reason::Device.at(parent.path.join(slot.name)).into()),
            };
            self.creator.run(caller.owner, mode.umask, || {
                parent.dir.make_node(slot.name, file_type, bits)
            })?;
            self.serve_made(namespace, parent, slot.name, true)
        })
    }

    pub fn create(
        &self,
        caller: Caller,
        slot: Slot<'_>,
        mode: NewMode,
        flags: OFlags,
        passthrough: Passthrough<'_>,
    ) -> Result<(Entry, Opened)> {
        if let Some(created) = self.create_config(caller, slot, mode)? {
            return Ok(created);
        }
        self.add_name(caller, slot, Kind::File, |namespace, parent| {
            let bits = mode.for_regular_file(parent, Some(slot.name))?;
            let permit = self.permit(caller, || parent.path.join(slot.name))?;
            let create = || parent.dir.create(slot.name, backing_flags(flags), bits);
            let file = match self.creator.run(caller.owner, mode.umask, create) {
                Err(Errno::EXIST) if !flags.contains(OFlags::EXCL) => {
                    // The host made it first. The kernel must look it up and check access, unless it is hidden.
                    let seen = parent
                        .dir
                        .stat(slot.name)
                        .and_then(|stat| self.see(namespace, parent, slot.name, stat));
                    let hidden = seen.is_ok_and(|seen| self.hides_link(&seen));
                    let refusal = || Reason::ExistingEscapingLink.at(parent.path.join(slot.name)).into();
                    return Err(if hidden { refusal() } else { Error::STALE });
                }
                file => Arc::new(file?),
            };
            let entry = self.serve(
                parent,
                slot.name,
                Seen {
                    stat: file.stat()?,
                    link: None,
                },
                true,
            )?;
            let opened = self.register_new(entry.attrs.id, file, flags, permit, passthrough);
            Ok((entry, opened))
        })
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
        self.writable()?;
        let namespace = self.namespace.read();
        let parent = self.locate(&namespace, parent)?;
        let bits = mode.for_regular_file(&parent, None)?;
        let permit = || self.permit(caller, || parent.path.clone());
        let (for_handle, for_orphan) = (permit()?, permit()?);
        let create = || {
            parent
                .dir
                .create_unnamed(backing_flags(flags) | (flags & OFlags::EXCL), bits)
        };
        let file = Arc::new(self.creator.run(caller.owner, mode.umask, create)?);
        let stat = file.stat()?;
        let attrs = self.change_state(|state| {
            let id = state.tree.serve_unnamed(stat.identity);
            state.orphans.insert(
                id,
                super::state::Orphan {
                    object: Arc::clone(&file),
                    size: u64::MAX,
                    _permit: for_orphan,
                },
            );
            self.present(state, id, stat, false)
        });
        let opened = self.register_new(attrs.id, file, flags, for_handle, passthrough);
        Ok((Entry { ttl: attrs.ttl, attrs }, opened))
    }

    pub fn link(&self, caller: Caller, id: NodeId, slot: Slot<'_>) -> Result<Entry> {
        let kind = self.state.lock().tree.node(id)?.identity().kind;
        self.add_name(caller, slot, kind, |namespace, parent| {
            let source = self.reach(namespace, caller, id, Reach::Beneath)?;
            self.may_change(namespace, id, &source.stat, Edit::Any)?;
            if source.object.is_privileged(&source.stat) {
                return Err(Reason::Privileged
                    .at(self.path_of(id))
                    .to(parent.path.join(slot.name).bytes())
                    .into());
            }
            if kind == Kind::Link {
                self.vet_linked_symlink(namespace, id, &source.object.read_link()?, parent, slot.name)?;
            }
            parent.dir.link(slot.name, &source.object)?;
            if kind == Kind::Link {
                // Each name of a symlink has its own node, so the kernel cannot know that this one's count changed.
                self.notify(|kernel| kernel.drop_attrs(id));
            }
            self.serve_made(namespace, parent, slot.name, false)
        })
    }

    /// Runs `make` once the rules allow a new `kind` of thing at `slot`.
    pub(super) fn add_name<T>(
        &self,
        caller: Caller,
        slot: Slot<'_>,
        kind: Kind,
        make: impl Fn(&Namespace, &Located) -> Result<T>,
    ) -> Result<T> {
        self.writable()?;
        self.once_settled(|| {
            // A rename checks what lies beneath a directory before it moves it. Nothing that matters to that
            // check may appear in between.
            let _serial = (kind == Kind::Link).then(|| self.serialise()).transpose()?;
            let has_rules = !self.namespace.read().rules.is_empty();
            let _turn = has_rules.then(|| self.turns.to_add()).transpose()?;
            let namespace = self.namespace.read();
            let parent = self.locate(&namespace, slot.parent)?;
            self.make_if_allowed(&namespace, caller, (&parent, slot.name), kind, || {
                make(&namespace, &parent)
            })
        })
    }

    pub(super) fn serve_made(
        &self,
        namespace: &Namespace,
        parent: &Located,
        name: Name<'_>,
        new: bool,
    ) -> Result<Entry> {
        let seen = self.see(namespace, parent, name, parent.dir.stat(name)?)?;
        self.serve(parent, name, seen, new)
    }
}
