//! The directories on which a sandbox binds its scratch directories.
//!
//! They are made up, and nothing on the host changes them. The kernel takes a mount off when its directory goes, so with the
//! root's own directory, the host's `rm -rf node_modules` would send the command's later writes to the root. Should a mount
//! come off all the same, what is left is empty and read-only.

use std::time::Duration;

use rustix::fs::FileType;

use super::{Attrs, Entry, Mirror};
use crate::contain::tree::{NodeId, Slot};
use crate::sys::backing::Stat;
use crate::sys::path::{Name, NameBuf, RelPath};

const TTL: Duration = Duration::from_secs(3600);

/// The replayer's nodes have the number 0, and those from 2^31 on.
fn node_of(index: usize) -> NodeId {
    NodeId::made_up(1 + index as u32)
}

impl Mirror {
    pub(super) fn is_mount_point(&self, id: NodeId) -> bool {
        (0..self.settings.mount_points.len()).any(|index| node_of(index) == id)
    }

    pub(super) fn mount_point_at(&self, slot: Slot<'_>) -> Option<Entry> {
        let is_here =
            |path: &RelPath| path.names().next_back() == Some(slot.name) && self.path_at(slot).as_ref() == Some(path);
        let index = self.settings.mount_points.iter().position(is_here)?;
        let attrs = self.mount_point_attrs(node_of(index));
        Some(Entry { attrs, ttl: TTL })
    }

    pub(super) fn mount_point_attrs(&self, id: NodeId) -> Attrs {
        let stat = self.cache.as_shown(Stat {
            file_type: FileType::Directory,
            mode: 0o555,
            nlink: 2,
            ..self.root_stat
        });
        Attrs { id, stat, ttl: TTL }
    }

    pub(super) fn mount_points_in(&self, dir: &RelPath) -> impl Iterator<Item = NameBuf> {
        let is_inside = |path: &&RelPath| path.depth() == dir.depth() + 1 && path.starts_with(dir);
        let inside = self.settings.mount_points.iter().filter(is_inside);
        inside.filter_map(|path| path.names().next_back().map(Name::to_buf))
    }

    /// The path of `slot`, if a mount point lies beneath it.
    pub(super) fn path_above_mount_point(&self, slot: Slot<'_>) -> Option<RelPath> {
        let mut nested = self
            .settings
            .mount_points
            .iter()
            .filter(|path| path.depth() > 1)
            .peekable();
        let above = nested.peek().and_then(|_| self.path_at(slot))?;
        nested.any(|path| path.starts_with(&above)).then_some(above)
    }

    fn path_at(&self, slot: Slot<'_>) -> Option<RelPath> {
        Some(self.access.tree().path(slot.parent).ok()?.join(slot.name))
    }
}
