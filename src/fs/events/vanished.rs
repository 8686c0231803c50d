//! Answers a `GETATTR` about what the host has just taken away.
//!
//! The usual answer is `ESTALE`, on which the kernel walks the path again. It does not for `inotify_add_watch` or for a
//! listing, which are just what a watcher does when it hears of an edit. Vite ends on that error.

use std::time::Duration;

use rustix::io::Errno;

use super::Events;
use crate::contain::tree::{NodeId, Place};
use crate::fs::cache::Attrs;
use crate::sys::backing::Caller;

impl Events {
    /// The name of `id`, if [`Self::attrs_of_vanished`] may need it.
    pub fn place_for_vanished(&self, id: NodeId) -> Option<Place> {
        self.replayer.as_ref()?;
        self.mount.place_of(id)
    }

    /// What to say instead of `ESTALE` about `id`, which `was` at that place. For a file, that is what the kernel would have
    /// had in its cache. If another file has taken its place, the kernel must walk again and find that, since the mount
    /// itself may have put it there.
    pub fn attrs_of_vanished(&self, caller: Caller, id: NodeId, was: Option<Place>) -> Option<Attrs> {
        self.replayer.as_ref()?;
        let recent = self.cache.recent_attrs(id);
        let identity = self.mount.tree().identity(id).ok()?;
        let stat = match recent {
            Some(stat) if stat.identity == identity && was.is_some_and(|place| self.is_vacant(&place)) => stat,
            _ => self.mount.deleted_dir(id)?,
        };
        // The caller is not told `ESTALE` after all. So the kernel has yet to make its one retry of an `open` that follows.
        self.files.retries.finish(caller);
        self.cache.forget_attrs(id);
        Some(Attrs {
            id,
            stat: self.mount.as_shown(stat),
            ttl: Duration::ZERO,
        })
    }

    fn is_vacant(&self, place: &Place) -> bool {
        match self.mount.search(place.parent) {
            Ok(dir) => dir.stat(place.name.as_name()).err() == Some(Errno::NOENT),
            Err(_) => self.mount.deleted_dir(place.parent).is_some(),
        }
    }
}
