//! From a node to its object on the backing store. This is where the first promise is kept: every request
//! confirms anew that what it works on is beneath the root.

use std::sync::Arc;

use rustix::io::Errno;
use smallvec::SmallVec;

use super::{Caller, Mirror, Namespace};
use crate::backing::{Dir, Object, Stat};
use crate::error::{Error, Result};
use crate::path::RelPath;
use crate::tree::{Identity, Kind, NodeId, Place};

/// How many of a file's names an open checks for having been replaced.
const NAMES_CHECKED: usize = 8;

/// A directory that was at `path` beneath the root a moment ago.
pub(super) struct Located {
    pub id: NodeId,
    pub dir: Dir,
    pub path: RelPath,
    /// Whether the watcher was reporting its changes by then.
    pub watched: bool,
}

pub(super) struct Target {
    pub object: Arc<Object>,
    pub stat: Stat,
}

/// What a request may be served from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// It may come through a descriptor, so a file that is open will do, wherever it is now.
    Held,
    /// It gives new access, so the object must be beneath the root, or deleted.
    Beneath,
    /// The same, and the caller must not get a file that has been replaced under the name it used.
    Current,
}

impl Mirror {
    pub(super) fn locate(&self, _: &Namespace, id: NodeId) -> Result<Located> {
        let (path, identity, pinned, watched) = {
            let mut state = self.state.lock();
            let identity = state.tree.node(id)?.identity();
            (
                state.tree.path(id)?,
                identity,
                state.pins.get(&id).cloned(),
                state.is_watched(id),
            )
        };
        if identity.kind != Kind::Dir {
            return Err(Errno::NOTDIR.into());
        }
        if let Some(dir) = pinned.and_then(|dir| self.root.confirm(dir, &path)) {
            return Ok(Located { id, dir, path, watched });
        }
        self.root.check()?;
        match self
            .root
            .dir()
            .descend(&path)
            .and_then(|dir| Ok((dir.object().stat()?, dir)))
        {
            Ok((stat, dir)) if stat.identity == identity => {
                self.keep_pinned(id, &dir, &stat);
                Ok(Located { id, dir, path, watched })
            }
            Ok(_) | Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::XDEV) => {
                let place = self.state.lock().tree.node(id)?.places().first().cloned();
                place.inspect(|place| self.lose(id, place));
                Err(Error::STALE)
            }
            Err(errno) => Err(errno.into()),
        }
    }

    pub(super) fn keep_pinned(&self, id: NodeId, dir: &Dir, stat: &Stat) {
        // A descriptor on a nested mount would keep the host from unmounting it.
        if self.root.is_home(stat) {
            let mut state = self.state.lock();
            let evicted = state.tree.node(id).is_ok().then(|| state.pins.push(id, dir.lasting()));
            drop((state, evicted));
        }
    }

    pub(super) fn reach(&self, namespace: &Namespace, caller: Caller, id: NodeId, reach: Reach) -> Result<Target> {
        let target = |object: Arc<Object>| {
            Ok(Target {
                stat: object.stat()?,
                object,
            })
        };
        if let Some(handle) = (reach == Reach::Held).then(|| self.handles.any(id)).flatten() {
            return target(Arc::clone(&handle.object));
        }
        let (identity, places, orphan) = {
            let state = self.state.lock();
            let node = state.tree.node(id)?;
            let orphan = state.orphans.get(&id).map(|orphan| Arc::clone(&orphan.object));
            (
                node.identity(),
                node.places().iter().cloned().collect::<SmallVec<[Place; 1]>>(),
                orphan,
            )
        };
        let orphan = orphan.map(target).transpose()?;
        // A removed name may have been one of several, and the others may all be outside the root.
        if let Some(orphan) = orphan.filter(|orphan| {
            reach == Reach::Held || orphan.stat.nlink == 0 || orphan.object.is_in_real_root(&orphan.stat)
        }) {
            return Ok(orphan);
        }
        if identity.kind == Kind::Dir {
            return target(Arc::clone(self.locate(namespace, id)?.dir.object()));
        }

        if let Some(target) = self.pin_directly(namespace, id) {
            return Ok(target);
        }
        let (mut found, mut replaced) = (None, false);
        for (index, place) in places.iter().enumerate() {
            if found.is_some() && (reach != Reach::Current || index >= NAMES_CHECKED) {
                break;
            }
            match self.look_at(namespace, place, identity)? {
                Some(target) => found = found.or(Some(target)),
                None => {
                    self.lose(id, place);
                    replaced = true;
                }
            }
        }
        if found.is_some() && !(replaced && reach == Reach::Current) {
            return found.ok_or(Error::STALE);
        }
        // The kernel retries only once. If this is that retry, it has just looked the file up, or the caller
        // names it through /proc/PID/fd.
        let Some(pinned) = self.retries.second_try(caller, id) else {
            return Err(Error::STALE);
        };
        let held = pinned.or_else(|| self.handles.any(id).map(|handle| Arc::clone(&handle.object)));
        let usable = |held: &Target| {
            held.stat.nlink == 0 || (namespace.rules.is_empty() && self.root.contains(&held.object, &held.stat))
        };
        found
            .or(held.map(target).transpose()?.filter(usable))
            .ok_or(Error::STALE)
    }

    /// Pins what is at `place`, if that is the object with `identity`.
    fn look_at(&self, namespace: &Namespace, place: &Place, identity: Identity) -> Result<Option<Target>> {
        let pinned = self
            .locate(namespace, place.parent)
            .and_then(|parent| Ok(parent.dir.pin(place.name.as_name())?));
        let object = match pinned {
            Err(Error::Os(Errno::NOENT | Errno::STALE | Errno::XDEV)) => return Ok(None),
            pinned => Arc::new(pinned?),
        };
        let stat = object.stat()?;
        Ok((stat.identity == identity).then_some(Target { object, stat }))
    }

    /// The host has taken `id` away from `place`.
    fn lose(&self, id: NodeId, place: &Place) {
        self.change_state(|state| state.tree.displace(id, place.slot()));
        self.suspects.add_lost(place.clone());
    }
}
