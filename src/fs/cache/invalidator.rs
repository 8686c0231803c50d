//! The thread that turns the host's changes into notifications to the kernel.
//!
//! An event only says that a name may have changed. The name is then compared with what the kernel was told, so the
//! echo of the mount's own work invalidates little, and no host edit is mistaken for an echo.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use rustix::io::Errno;

use super::pending::{Batch, Hints, MAX_PENDING};
use super::watches::REST;
use super::{ALWAYS_FRESH_UP_TO, Caches, HostEdit};
use crate::contain::door::{Authorized, Browse};
use crate::contain::tree::{NodeId, Place};
use crate::fs::open::Handle;
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::{Name, NameBuf};

/// The kernel may apply an old answer about a name just after that name was expired, so it is expired twice.
const REPEAT_AFTER: Duration = Duration::from_millis(200);
/// How many names are compared at a time. Renames and removals wait for that long.
const CHUNK: usize = 256;

/// The names to expire a second time, and when.
type Repeats = VecDeque<(Instant, Place)>;

/// A notification that is decided on while the directory is held, and sent once it has been let go.
enum Invalidation {
    Expire(Place),
    /// Frees the node at once, where expiring would keep it until memory runs short.
    Drop(Place),
    Content(NodeId),
}

impl Caches {
    /// Sends the notifications. It holds no lock while it does, because they wait for requests to be served.
    pub fn run_invalidator(&self) {
        let mut repeats = Repeats::new();
        let mut taken_at = SystemTime::now();
        let next_repeat = |repeats: &Repeats| repeats.front().map(|&(due, _)| due + REST);
        while let Some(batch) = self.pending.batch.take(Batch::is_empty, next_repeat(&repeats)) {
            // If edits were lost, the announcer searches for changes from this time on. An edit in this batch may have been
            // made a little before the last batch was taken.
            let since = std::mem::replace(&mut taken_at, SystemTime::now()) - Duration::from_secs(1);
            let edits = self.without_unseen_links(batch.edits);

            for (places, _waiter) in batch.to_drop {
                for place in places {
                    self.mount.kernel().drop_entry(place.slot());
                }
            }
            let mut expired = Vec::new();
            if batch.everything {
                self.pending.overflows.fetch_add(1, Ordering::Relaxed);
                self.recheck_everything();
            }
            if (self.is_on() || self.mount.settings.raises_events) && !batch.dirs.is_empty() {
                // A lookup may have read the old state and not yet recorded it in the tree. Wait for it, or the
                // comparison would miss what the kernel is about to be told.
                self.mount.access.between_lookups(|| ());
                for (dir, names) in batch.dirs {
                    self.recheck(dir, names, &mut expired);
                }
            }
            // Only now, so that whoever hears of an edit also sees it.
            if self.mount.settings.raises_events {
                self.edits.add(edits, since, !batch.everything);
            }
            let now = Instant::now();
            while let Some((_, place)) = repeats.pop_front_if(|(due, _)| *due <= now) {
                self.mount.kernel().expire_entry(place.slot());
            }
            // Without this feature, expiring a name drops it along with what is mounted on it, so it is not repeated.
            if self.mount.features().expire_only {
                let room = MAX_PENDING.saturating_sub(repeats.len());
                repeats.extend(expired.into_iter().take(room).map(|place| (now + REPEAT_AFTER, place)));
            }
        }
    }

    /// Once a file is gone, nothing tells whether it was an escaping link. Where those are left out of the mount, only the
    /// removal of a name that has been served may therefore be announced.
    fn without_unseen_links(&self, edits: Vec<HostEdit>) -> Vec<HostEdit> {
        let is_unseen = |place: &Place| self.mount.hides_escaping_links() && self.mount.node_at(place.slot()).is_none();
        let told = edits.into_iter().filter_map(|edit| match edit {
            HostEdit::Removed(place, Kind::File) if is_unseen(&place) => None,
            HostEdit::Renamed(from, to) if is_unseen(&from) => Some(HostEdit::Made(to)),
            edit => Some(edit),
        });
        told.collect()
    }

    /// Compares all that the kernel may have cached, for when events were lost or the rules have changed.
    pub fn recheck_everything(&self) {
        self.mount.access.between_lookups(|| ());
        let dirs = self.mount.tree().directories();
        for id in dirs {
            let mut names = self.mount.tree().names_in(id);
            // The kernel may remember any of the present names as missing.
            if let Ok(dir) = self.mount.search(id).map(|dir| dir.open()) {
                names.extend(dir.names().unwrap_or_default());
            }
            let hints = Hints {
                added: true,
                modified: true,
                lost: false,
            };
            let names = names.into_iter().map(|name| (name, hints)).collect();
            self.recheck(id, names, &mut Vec::new());
        }
    }

    /// Brings the kernel up to date about the directory `id` and `names` in it. Adds to `expired` each name that it
    /// expires or drops.
    fn recheck(&self, id: NodeId, names: HashMap<NameBuf, Hints>, expired: &mut Vec<Place>) {
        let kernel = self.mount.kernel();
        let mut names = names.into_iter().peekable();
        while names.peek().is_some() {
            let mut needed = Vec::new();
            let dir = self.mount.search(id).ok();
            for (name, hints) in names.by_ref().take(CHUNK) {
                self.compare(dir.as_ref(), Place { parent: id, name }, hints, &mut needed);
            }
            // Holding the directory keeps renames and removals waiting, and a notification may in turn wait for one of
            // those.
            drop(dir);
            for invalidation in needed {
                match &invalidation {
                    Invalidation::Expire(place) => kernel.expire_entry(place.slot()),
                    Invalidation::Drop(place) => kernel.drop_entry(place.slot()),
                    Invalidation::Content(id) => kernel.drop_content(*id),
                }
                if let Invalidation::Expire(place) | Invalidation::Drop(place) = invalidation {
                    expired.push(place);
                }
            }
        }
        // The kernel starts the root with mode 0, and an invalidation that overtakes the first answer about it would
        // leave it so. Its attributes expire by themselves, so only a listing needs one.
        if id != NodeId::ROOT || self.was_listed(id) {
            kernel.drop_content(id);
        }
        if id == NodeId::ROOT {
            // If the root itself has moved, this finds that out and logs it.
            let _ = self.mount.search(id);
        }
    }

    /// Adds to `needed` what it takes to bring the kernel up to date about `place`, which is in `dir`.
    fn compare(
        &self,
        dir: Option<&Authorized<'_, Browse>>,
        place: Place,
        hints: Hints,
        needed: &mut Vec<Invalidation>,
    ) {
        let slot = place.slot();
        let handles = &self.files.handles;
        let served = self.mount.tree().current(slot).map(|(id, node)| (id, node.identity()));
        if served.is_none() && !(hints.modified || hints.lost) {
            return;
        }
        let found = dir.map_or(Err(Errno::STALE), |dir| visible_stat(dir, slot.name));
        let same = served.filter(|(_, identity)| found.is_ok_and(|stat| stat.identity == *identity));
        let changed = match &found {
            Ok(stat) => self.drop_attrs_if_outdated(same.map(|(id, _)| id), stat),
            Err(_) => None,
        };

        match (served, found) {
            // The name no longer leads to the node that the kernel has for it.
            (Some((id, identity)), Ok(_) | Err(Errno::NOENT | Errno::XDEV | Errno::STALE)) if same.is_none() => {
                if dir.is_some() {
                    self.mount.access.displace(id, slot);
                }
                // Dropping a directory's entry would break getcwd for whoever has just entered its successor.
                let replaced_dir = identity.kind == Kind::Dir && found.is_ok();
                needed.push(if replaced_dir {
                    Invalidation::Expire(place)
                } else {
                    Invalidation::Drop(place)
                });
                needed.push(Invalidation::Content(id));
            }
            // The name seems to lead to the same object.
            (Some((id, identity)), Ok(_)) => {
                // A new link may have its predecessor's inode number and birth time, and another text. And if the answer to
                // a `LOOKUP` of a changed file is still on its way, the kernel has no inode whose attributes it could drop.
                // Expiring the name waits for that answer.
                let unopened_file = changed.is_some() && identity.kind != Kind::Dir && handles.any(id).is_none();
                if hints.lost
                    || (identity.kind == Kind::Link && hints.added)
                    || (unopened_file && self.mount.features().expire_only)
                {
                    needed.push(Invalidation::Expire(place));
                }
            }
            // The tree has no node under the name. The kernel may still hold one that the tree has given up, or
            // remember the name as missing.
            (None, Err(Errno::NOENT)) if hints.lost => needed.push(Invalidation::Drop(place)),
            (None, Err(Errno::NOENT)) => {}
            (None, Ok(_)) if !(hints.added || hints.lost) => {}
            _ => needed.push(Invalidation::Expire(place)),
        }
        // The pages of a file that a caller is writing stay, since the change is probably that caller's. If not, `read` still
        // drops them when it sees a new time. A mapping never looks, so a small file that can be mapped loses them now.
        let is_small = found.is_ok_and(|stat| stat.size <= ALWAYS_FRESH_UP_TO);
        let stays = |id| handles.has(id, Handle::is_writable) && !(is_small && handles.has(id, Handle::is_mappable));
        needed.extend(changed.filter(|&id| !stays(id)).map(Invalidation::Content));
    }

    /// If the kernel was told something other than `stat` about that object, drops it, and returns the node.
    fn drop_attrs_if_outdated(&self, served: Option<NodeId>, stat: &Stat) -> Option<NodeId> {
        let tree = self.mount.tree();
        // A file may be known to the kernel under another of its names.
        let id = served.or_else(|| tree.file(stat.identity))?;
        if tree.stamps(id)?.attrs.get() == stat.stamp() {
            return None;
        }
        drop(tree);
        self.note_uncached(id, stat);
        self.drop_attrs(id);
        Some(id)
    }
}

/// What a lookup of `name` would find.
fn visible_stat(dir: &Authorized<'_, Browse>, name: Name<'_>) -> rustix::io::Result<Stat> {
    let stat = dir.stat(name)?;
    dir.may_show(name, stat.kind()).map_err(|error| error.errno())?;
    Ok(stat)
}
