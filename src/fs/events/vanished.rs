//! Answers about what the host has just taken away.
//!
//! The usual answer is `ESTALE`, on which the kernel walks the path again. It does not for `inotify_add_watch` or for a
//! listing, which are just what a watcher does when it hears of an edit. Vite ends on that error.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;
use rustix::io::Errno;

use crate::contain::door::{Browse, Inspect, Target};
use crate::contain::tree::{NodeId, Place};
use crate::fs::{Attrs, Mirror};
use crate::sys::backing::{Caller, Kind, Stat};

const KEPT: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
const MAX_AGE: Duration = Duration::from_secs(1);

/// The latest attributes of files for which the kernel has none in its cache.
pub struct RecentStats(Mutex<LruCache<NodeId, (Stat, Instant)>>);

impl Default for RecentStats {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(KEPT)))
    }
}

impl RecentStats {
    pub fn note(&self, id: NodeId, stat: &Stat) {
        if stat.kind() == Kind::File {
            self.0.lock().put(id, (*stat, Instant::now()));
        }
    }
}

impl Mirror {
    /// The name of `id`, for [`Self::attrs_of_vanished`]. A request that finds the node gone takes it away.
    pub(in crate::fs) fn place_for_events(&self, id: NodeId) -> Option<Place> {
        self.events.as_ref()?;
        self.place_of(id)
    }

    /// What to say instead of `ESTALE`. For a file that is what the kernel would have had in its cache. If another file
    /// has taken its place, the kernel must walk again and find that, since the mount itself may have put it there.
    pub(in crate::fs) fn attrs_of_vanished(&self, caller: Caller, id: NodeId, was: Option<Place>) -> Option<Attrs> {
        let recent = self.events.as_ref()?.recent.0.lock().peek(&id).copied();
        let identity = self.access.tree().identity(id).ok()?;
        let recent = recent.filter(|(stat, seen)| stat.identity == identity && seen.elapsed() < MAX_AGE);
        let stat = match recent {
            Some((stat, _)) if was.is_some_and(|place| self.is_vacant(&place)) => stat,
            _ => self.deleted_dir(id)?,
        };
        // An open that follows has not had its retry yet.
        self.retries.finish(caller);
        self.cache.forget_attrs(id);
        Some(Attrs {
            id,
            stat: self.cache.as_shown(stat),
            ttl: Duration::ZERO,
        })
    }

    fn is_vacant(&self, place: &Place) -> bool {
        match self.access.authorize(Caller::DAEMON, place.parent, Browse::Search) {
            Ok(dir) => dir.stat(place.name.as_name()).err() == Some(Errno::NOENT),
            Err(_) => self.deleted_dir(place.parent).is_some(),
        }
    }

    /// The attributes of a directory that is known to have been deleted. One that has only moved must not pass for that,
    /// since its listing would then seem empty.
    pub(in crate::fs) fn deleted_dir(&self, id: NodeId) -> Option<Stat> {
        let target = Target::InUse(id, self.access.pin_of(id)?);
        let stat = self
            .access
            .authorize(Caller::DAEMON, target, Inspect::Attrs)
            .ok()?
            .stat();
        (stat.nlink == 0).then_some(stat)
    }
}
