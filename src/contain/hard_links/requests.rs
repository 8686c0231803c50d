//! Which of a mount's requests need a file of the root's own, and what becomes of the node once there is a copy.

use std::ffi::OsStr;

use rustix::fs::OFlags;

use super::names::Unlinking;
use super::{HardLinks, Separation};
use crate::contain::door::{Access, Change, Found, Object, OpenFile, Separator, Turn};
use crate::contain::tree::{Mark, NodeId, Place};
use crate::refusals::{Error, Result};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

/// Has those who read the node read this file from now on. False if they cannot.
type MoveReaders = Box<dyn Fn(NodeId, &OpenFile) -> bool + Send + Sync>;

/// Has the kernel look these names up again when they are next used.
type ForgetNames = Box<dyn Fn(Vec<Place>) + Send + Sync>;

pub struct MountLinks {
    pub links: HardLinks,
    pub move_readers: MoveReaders,
    pub forget_names: ForgetNames,
}

impl Turn for Unlinking<'_> {}

impl Separator for MountLinks {
    fn is_in_doubt(&self, access: &Access, file: &Found, change: Option<Change<'_>>) -> Result<bool> {
        let object = file.pinned.object();
        let stat = &file.stat;
        if stat.kind() == Kind::Dir {
            return Ok(false);
        }
        if change.is_some_and(|change| changes_only_times(change, object, stat)) {
            // That may reach outside. But the guard would refuse it for a free name, while the file has a guarded one too.
            let paths = if stat.nlink > 1 {
                known_paths(access, file.id)
            } else {
                Vec::new()
            };
            let guarded = paths.iter().filter(|path| (self.links.is_guarded)(path, stat)).count();
            return Ok(0 < guarded && guarded < paths.len());
        }
        Ok(match stat.nlink {
            0 => false,
            // It was the root's own when it was opened, and stays usable wherever the host moves it.
            1 if file.pinned.is_writable() => false,
            1 => !self.links.has_kept_its_name(object)?,
            _ => true,
        })
    }

    fn make_own(&self, access: &Access, file: &mut Found, change: Option<Change<'_>>) -> Result<bool> {
        let id = file.id;
        let known = || known_paths(access, id);
        let separation = self.links.separate(file.pinned.object(), known, || access.stop_names());
        // Another request for this node has made the copy, while this one waited.
        if separation.is_err() && access.tree().identity(id)? != file.stat.identity {
            *file = access.find_again(id)?;
            return Ok(!self.is_in_doubt(access, file, None)?);
        }
        match separation? {
            Separation::Own(..) if file.pinned.is_writable() => Ok(true),
            Separation::Own(object, stat) => {
                *file = Found::new(id, stat, object);
                Ok(true)
            }
            Separation::Foreign => Ok(false),
            Separation::Copied {
                copy,
                stat,
                guarded,
                lock,
            } => {
                // A request does not say which name it came by. If that may have been one which the original has kept, the
                // kernel has to look the name up again, and then gets the right one of the two files.
                if known().iter().any(|path| guarded.contains(path)) {
                    // The kernel tries only once more, and opening a held file takes a try of its own. A held name is
                    // looked up for each use, so it is the latest one if this open came by it. The guard goes on from here.
                    let is_held =
                        self.links.held_files.is_some() && known().first().is_some_and(|it| guarded.contains(it));
                    let moved = places_except(access, id, &guarded);
                    let goes_on = is_held && change.is_none();
                    if goes_on {
                        lose_other_names(access, id);
                    }
                    drop(lock);
                    // The other free names would show the original until the watcher has caught up.
                    (self.forget_names)(moved);
                    return if goes_on { Ok(false) } else { Err(Error::STALE) };
                }
                // Otherwise the node stands for the copy from now on. That also serves the requests that the kernel does
                // not try again, such as `fchmod`.
                let reader = OpenFile::new(copy.open(&stat)?, OFlags::RDONLY);
                if !(self.move_readers)(id, &reader) {
                    return Err(Error::STALE);
                }
                *file = access.follow_copy(id, copy, stat);
                Ok(true)
            }
        }
    }

    fn before_unlinking(&self) -> Box<dyn Turn + '_> {
        Box::new(self.links.announce_unlink())
    }
}

/// The paths under which the node was served, the latest first.
fn known_paths(access: &Access, id: NodeId) -> Vec<RelPath> {
    let tree = access.tree();
    let older = tree.older_paths(id, Mark::default()).map(|(_, path)| path);
    tree.recent_paths(id).into_iter().chain(older).collect()
}

fn places_except(access: &Access, id: NodeId, paths: &[RelPath]) -> Vec<Place> {
    let tree = access.tree();
    let is_excepted = |place: &Place| {
        let dir = tree.path(place.parent);
        dir.is_ok_and(|dir| paths.contains(&dir.join(place.name.as_name())))
    };
    let places = tree.node(id).into_iter().flat_map(|node| node.places());
    places.filter(|place| !is_excepted(place)).cloned().collect()
}

/// Leaves the node only its latest name.
fn lose_other_names(access: &Access, id: NodeId) {
    let second = || access.tree().node(id).ok()?.places().get(1).cloned();
    while let Some(place) = second() {
        access.lose(id, place);
    }
}

/// Whether `change` would leave the file as it is, apart from its times.
fn changes_only_times(change: Change<'_>, file: &Object, stat: &Stat) -> bool {
    let value_of = |name: &OsStr, length: usize| {
        // One byte more, so that a longer value does not fit.
        let mut value = vec![0; length + 1];
        file.get_xattr(name, &mut value).map(|length| value[..length].to_vec())
    };
    match change {
        Change::Attrs { mode, owner, .. } => {
            // Even a `chown` to the same owner takes setuid bits and capabilities off a file.
            let keeps_owner = owner.is_none_or(|(uid, gid)| {
                uid.is_none_or(|uid| uid == stat.uid)
                    && gid.is_none_or(|gid| gid == stat.gid)
                    && !file.is_privileged(stat)
            });
            keeps_owner && mode.is_none_or(|mode| mode == stat.mode)
        }
        Change::SetXattr(name, value, _) => value_of(name, value.len()).is_ok_and(|present| present == value),
        Change::RemoveXattr(name) => value_of(name, 0) == Err(rustix::io::Errno::NODATA),
    }
}
