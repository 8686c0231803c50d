//! The directories on which a sandbox binds its scratch directories.
//!
//! They are made up, and nothing on the host changes them. The kernel takes a mount off when its directory goes, so with the
//! root's own directory, the host's `rm -rf node_modules` would send the command's later writes to the root. Should a mount
//! come off all the same, what is left is empty and read-only.

use std::time::Duration;

use rustix::fs::FileType;

use super::cache::{Attrs, Entry};
use super::mount::Mount;
use crate::contain::tree::{NodeId, Slot};
use crate::sys::backing::Stat;
use crate::sys::path::{Name, NameBuf, RelPath};

const TTL: Duration = Duration::from_secs(3600);

/// The nodes that `events` makes up have the number 0, and those from 2^31 on.
fn node_of(index: usize) -> NodeId {
    NodeId::made_up(1 + index as u32)
}

pub fn is_made_up(mount: &Mount, id: NodeId) -> bool {
    (0..mount.settings.mount_points.len()).any(|index| node_of(index) == id)
}

pub fn entry_at(mount: &Mount, slot: Slot<'_>) -> Option<Entry> {
    let is_here =
        |path: &RelPath| path.names().next_back() == Some(slot.name) && path_at(mount, slot).as_ref() == Some(path);
    let attrs = attrs(mount, node_of(mount.settings.mount_points.iter().position(is_here)?));
    Some(Entry { attrs, ttl: TTL })
}

pub fn attrs(mount: &Mount, id: NodeId) -> Attrs {
    let stat = mount.as_shown(Stat {
        file_type: FileType::Directory,
        mode: 0o555,
        nlink: 2,
        ..mount.settings.root_stat
    });
    Attrs { id, stat, ttl: TTL }
}

pub fn names_in(mount: &Mount, dir: &RelPath) -> impl Iterator<Item = NameBuf> {
    let is_inside = |path: &&RelPath| path.depth() == dir.depth() + 1 && path.starts_with(dir);
    let inside = mount.settings.mount_points.iter().filter(is_inside);
    inside.filter_map(|path| path.names().next_back().map(Name::to_buf))
}

/// The path of `slot`, if a mount point lies beneath it.
pub fn path_above_one(mount: &Mount, slot: Slot<'_>) -> Option<RelPath> {
    let nested = || mount.settings.mount_points.iter().filter(|path| path.depth() > 1);
    // Most mounts have none, and then no path is built.
    nested().next()?;
    path_at(mount, slot).filter(|above| nested().any(|path| path.starts_with(above)))
}

fn path_at(mount: &Mount, slot: Slot<'_>) -> Option<RelPath> {
    Some(mount.tree().path(slot.parent).ok()?.join(slot.name))
}
