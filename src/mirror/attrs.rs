//! Reading and changing attributes.

use std::time::Duration;

use rustix::fs::{Access, OFlags, Timestamps};
use rustix::io::Errno;

use super::guard::Edit;
use super::locate::{Reach, Target};
use super::state::State;
use super::{Cache, Caller, HandleId, Mirror};
use crate::backing::Stat;
use crate::error::Result;
use crate::refusal::Reason;
use crate::tree::{Kind, NodeId, Stamps};

/// Attributes as callers see them.
pub struct Attrs {
    pub id: NodeId,
    pub stat: Stat,
    pub ttl: Duration,
}

pub struct Changes {
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub size: Option<u64>,
    pub times: Option<Timestamps>,
    pub handle: Option<HandleId>,
}

impl Mirror {
    pub fn get_attrs(&self, caller: Caller, id: NodeId) -> Result<Attrs> {
        let namespace = self.namespace.read();
        let watched = self.is_watched(id);
        let stat = self.reach(&namespace, caller, id, Reach::Held)?.stat;
        Ok(self.present(&mut self.state.lock(), id, stat, watched))
    }

    pub fn set_attrs(&self, caller: Caller, id: NodeId, changes: Changes) -> Result<Attrs> {
        self.writable()?;
        if let Some(size) = changes.size {
            let file = self.file_for(caller, id, changes.handle, OFlags::WRONLY)?;
            self.disarm(&file, &file.stat()?)?;
            rustix::fs::ftruncate(&*file, size)?;
        }
        let namespace = self.namespace.read();
        let watched = self.is_watched(id);
        let target = self.reach(&namespace, caller, id, Reach::Held)?;
        let mode = changes.mode.map(|mode| mode & 0o7777);
        // A request that changes nothing is a chown to no one, or the kernel taking setuid bits off before a write.
        let is_empty = mode.is_none() && changes.size.is_none() && changes.times.is_none();
        let owner = match (changes.uid, changes.gid) {
            (None, None) => is_empty.then_some((None, None)),
            owner => (!self.settings.ignore_chown).then_some(owner),
        };
        if mode.is_some() || owner.is_some() || (changes.times.is_some() && changes.size.is_none()) {
            let only_probes = owner.is_none()
                && changes.times.is_none()
                && mode.is_some_and(|mode| (mode ^ target.stat.mode) & !0o100 == 0);
            self.may_change(
                &namespace,
                id,
                &target.stat,
                if only_probes { Edit::ProbeMode } else { Edit::Any },
            )?;
        }
        if let Some(mode) = mode {
            self.vet_mode(id, &target, mode)?;
        }
        if let Some((uid, gid)) = owner {
            if target.stat.is_device() {
                return Err(Reason::Privileged.at(self.path_of(id)).into());
            }
            self.disarm(&target.object, &target.stat)?;
            target.object.chown(uid, gid)?;
        }
        // Setting the bits that a setuid file has already could put them back just after a write took them off.
        if let Some(mode) = mode.filter(|&mode| !(target.stat.is_regular() && mode & 0o6000 != 0)) {
            target.object.chmod(mode)?;
        }
        if let Some(times) = &changes.times {
            target.object.set_times(times)?;
        }
        let stat = target.object.stat()?;
        let mut state = self.state.lock();
        // This answer supersedes all others in the kernel.
        state.tree.forget_attrs(id);
        Ok(self.present(&mut state, id, stat, watched))
    }

    /// Asked only where the kernel does not check permissions itself.
    pub fn access(&self, caller: Caller, id: NodeId, access: Access) -> Result<()> {
        let target = self.reach(&self.namespace.read(), caller, id, Reach::Held)?;
        Ok(target.object.access(access)?)
    }

    fn vet_mode(&self, id: NodeId, target: &Target, mode: u32) -> Result<()> {
        let Target { object, stat } = target;
        let reason = if stat.kind() == Kind::Link {
            return Err(Errno::OPNOTSUPP.into());
        } else if stat.is_regular() && mode & 0o6000 != 0 && mode != stat.mode {
            Reason::Setuid
        } else if mode & !stat.mode != 0 && object.is_privileged(&Stat { mode, ..*stat }) {
            Reason::Privileged
        } else {
            return Ok(());
        };
        Err(reason.at(self.path_of(id)).into())
    }

    /// Whether the watcher reports changes to the attributes of `id`.
    fn is_watched(&self, id: NodeId) -> bool {
        let state = self.state.lock();
        state.tree.node(id).is_ok_and(|node| match node.places().first() {
            Some(_) if node.identity().kind == Kind::Dir => state.is_watched(id),
            Some(place) => state.is_watched(place.parent),
            // The root is asked about often, so that a dead daemon or a lost root shows at once.
            None => false,
        })
    }

    /// Notes that the kernel is getting `stat`, and returns it as callers are to see it.
    pub(super) fn present(&self, state: &mut State, id: NodeId, mut stat: Stat, watched: bool) -> Attrs {
        let (stamp, unwatched_dir) = (stat.stamp(), stat.kind() == Kind::Dir && !state.is_watched(id));
        if let Some(stamps) = state.tree.stamps(id) {
            let differs = stamps.attrs != stamp && stamps.attrs != Stamps::NOTHING;
            // Of two answers in flight the kernel may keep the older, so it may not get this one.
            stamps.attrs = if differs && stat.kind() != Kind::Dir {
                Stamps::UNKNOWN
            } else {
                stamp
            };
            // The kernel checks a cached listing by the time of modification alone.
            if unwatched_dir && self.settings.cache != Cache::None && (differs || !stat.is_settled()) {
                self.suspects.add_dir(id);
            }
        }
        if stat.kind() == Kind::Link
            && let Some(text) = state.tree.node(id).ok().and_then(|node| node.link()?.text())
        {
            stat.size = text.len() as u64;
        }
        if let Some(owner) = self.settings.shown_owner {
            (stat.uid, stat.gid) = (owner.uid, owner.gid);
        }
        // Each name of a symlink has its own node, so the kernel cannot know when another one changes it.
        let is_shared_link = stat.kind() == Kind::Link && stat.nlink > 1;
        Attrs {
            id,
            stat,
            ttl: if is_shared_link {
                Duration::ZERO
            } else {
                self.ttl(watched)
            },
        }
    }
}
