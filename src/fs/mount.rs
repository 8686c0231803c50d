//! What all parts of the filesystem share: the door, the settings, the hooks and the way to the kernel.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::hooks::Hooks;
use super::kernel::Kernel;
use super::{EscapingLinks, Features, Settings};
use crate::contain::door::{Access, Authorized, Browse, Inspect, Target};
use crate::contain::tree::{NodeId, Place, Slot, Tree};
use crate::refusals::Result;
use crate::refusals::log::RefusalLog;
use crate::sys::backing::{Caller, Stat};
use crate::sys::path::RelPath;

pub struct Mount {
    pub access: Arc<Access>,
    pub settings: Settings,
    pub hooks: Hooks,
    pub refusal_log: Arc<RefusalLog>,
    /// Set once the kernel's `INIT` has been answered, which is before any request is served or any thread started.
    connection: OnceLock<(Box<dyn Kernel>, Features)>,
}

impl Mount {
    pub fn new(access: Arc<Access>, settings: Settings, hooks: Hooks, refusal_log: Arc<RefusalLog>) -> Self {
        Self {
            access,
            settings,
            hooks,
            refusal_log,
            connection: OnceLock::new(),
        }
    }

    pub fn connect(&self, kernel: Box<dyn Kernel>, features: Features) {
        self.connection.get_or_init(|| (kernel, features));
    }

    pub fn kernel(&self) -> &dyn Kernel {
        &*self.connection.get().expect("the mirror has been started").0
    }

    pub fn features(&self) -> Features {
        self.connection.get().expect("the mirror has been started").1
    }

    pub fn hides_escaping_links(&self) -> bool {
        self.settings.escaping_links == EscapingLinks::Hide
    }

    /// `stat` as callers are to see it.
    pub fn as_shown(&self, mut stat: Stat) -> Stat {
        if let Some(owner) = self.settings.shown_owner {
            (stat.uid, stat.gid) = (owner.uid, owner.gid);
        }
        stat
    }

    /// The tree, which stays locked for as long as the result lives.
    pub fn tree(&self) -> impl Deref<Target = Tree> {
        self.access.tree()
    }

    /// The node that the kernel has under the name `slot`.
    pub fn node_at(&self, slot: Slot<'_>) -> Option<NodeId> {
        self.tree().current(slot).map(|(id, _)| id)
    }

    /// The name that `id` was last served under.
    pub fn place_of(&self, id: NodeId) -> Option<Place> {
        self.tree().node(id).ok()?.places().first().cloned()
    }

    /// A path of `id`, for messages.
    pub fn path_of(&self, id: NodeId) -> RelPath {
        self.tree().shown_path(id)
    }

    /// Asks the door to let the daemon itself look at the names in `dir`.
    pub fn search(&self, dir: NodeId) -> Result<Authorized<'_, Browse>> {
        self.access.authorize(Caller::DAEMON, dir, Browse::Search)
    }

    /// The present attributes of `target`, for the daemon itself.
    pub fn stat(&self, target: Target) -> Option<Stat> {
        let object = self.access.authorize(Caller::DAEMON, target, Inspect::Attrs).ok()?;
        Some(object.stat())
    }

    /// The attributes of a directory that is known to have been deleted. One that has only moved must not pass for that,
    /// since its listing would then seem empty.
    pub fn deleted_dir(&self, id: NodeId) -> Option<Stat> {
        let stat = self.stat(Target::InUse(id, self.access.pin_of(id)?))?;
        (stat.nlink == 0).then_some(stat)
    }
}
