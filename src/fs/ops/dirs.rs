//! Listing and syncing directories.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rustix::fs::FileType;
use rustix::io::Errno;

use crate::contain::door::{Authorized, Browse, ListEntry};
use crate::contain::tree::{NodeId, Slot};
use crate::fs::cache::{Entry, Watch};
use crate::fs::{Mirror, mount_points};
use crate::refusals::{Error, Result};
use crate::sys::backing::{Caller, Kind, Stat};
use crate::sys::path::{Name, NameBuf, RelPath};

/// The offset that ext4 gives after a directory's last entry.
pub const END: u64 = i64::MAX as u64;
/// The offsets from here on are those of names that the backing directory lacks. ext4's are hashes, of which one in two
/// billion is this high.
const FIRST_ADDED: u64 = END - u32::MAX as u64;
/// The inode number of such a name, until it is looked up.
const ADDED_INO: u64 = 1;

/// The reply to a listing request.
pub trait DirSink {
    /// Whether entries carry attributes and count as lookups.
    const WITH_ENTRIES: bool;
    /// About how many bytes of raw directory entries fill the reply.
    fn raw_bytes_wanted(&self) -> usize;
    fn fits(&self, name: &[u8]) -> bool;
    /// `entry` is missing where the name can be listed but not looked up.
    fn add(&mut self, listed: ListEntry<'_>, entry: Option<Entry>);
}

impl Mirror {
    pub fn read_dir<S: DirSink>(&self, caller: Caller, id: NodeId, offset: u64, sink: &mut S) -> Result<()> {
        // The kernel caches a listing only if it still has the first page when it comes to the end.
        let needs_fresh_listing = || self.mount.hooks.habits.needs_fresh_listing(&self.mount.access, id);
        if offset != 0 && self.mount.settings.is_overlay && needs_fresh_listing() {
            self.mount.kernel().drop_content(id);
        }
        if offset == END || mount_points::is_made_up(&self.mount, id) {
            return Ok(());
        }
        self.cache.barrier.once_settled(|| {
            let watched = self.cache.watches.has(id);
            let dir = match self.mount.access.authorize(caller, id, Browse::List) {
                // This is what a local disk says, and libc takes it for the end of the listing.
                Err(error) if error.is_stale() && self.mount.deleted_dir(id).is_some() => {
                    return Err(Errno::NOENT.into());
                }
                dir => dir?,
            };
            let open = dir.open();
            let key = (self.mount.tree().identity(id)?, caller.pid);
            // The kernel may cache this listing. Note that, so that the invalidator knows there is one to drop.
            self.cache.distrust_pages(id);
            // The added names come first. Once they are through, the backing directory is read from its start.
            let added = self.added_names(dir.path(), offset)?;
            let is_at_added = offset >= FIRST_ADDED && self.adds_names();
            let offset = if is_at_added { 0 } else { offset };
            // A new listing may have been read ahead. A continued one goes on with the stream of its last request.
            let resumed = match offset {
                0 if caller.is_replayer => None,
                0 => self.readahead.take(id),
                _ => self.files.listings.lock().pop(&key).map(|it| (Vec::new(), it)),
            };
            let (entries, mut listing) = match resumed {
                Some(start) => start,
                None => (Vec::new(), open.list()?),
            };

            let wanted = sink.raw_bytes_wanted();
            let mut last = None;
            let mut subdirs = Vec::new();
            // Puts one entry in the reply, unless it is not to be listed. Returns whether to go on.
            let mut offer = |raw: ListEntry<'_>, stat: Option<Stat>| {
                if !sink.fits(raw.name) {
                    return Ok(false);
                }
                let next = raw.next;
                let stat = |raw: &ListEntry<'_>| stat.map_or_else(|| open.stat(raw), Ok);
                let watched = S::WITH_ENTRIES.then_some(watched);
                if let Some((listed, entry)) = self.examine(caller, id, &dir, raw, stat, watched)? {
                    if let Some(Entry { attrs, .. }) = &entry {
                        self.events.keep_size_for_readers(caller, attrs.id);
                        if attrs.stat.kind() == Kind::Dir {
                            subdirs.push(attrs.id);
                        }
                    }
                    sink.add(listed, entry);
                    last = Some(next);
                }
                Ok::<_, Error>(next != END)
            };
            // The added names, then the entries that were read ahead, and, if the reply still has room, the stream after them.
            let stopped = added
                .iter()
                .map(|(next, name)| (added_entry(*next, name), None))
                .chain(entries.iter().map(|entry| (entry.raw(), entry.stat)))
                .map(|(raw, stat)| offer(raw, stat))
                .find(|go| !matches!(go, Ok(true)));
            let rest = entries.last().map_or(offset, |entry| entry.raw().next);
            let read = stopped.unwrap_or_else(|| listing.read(rest, wanted, |raw| offer(raw, None)));

            if !caller.is_replayer {
                self.readahead.expect(&subdirs);
            }
            if last.is_some_and(|last| last != END) {
                self.files.listings.lock().push(key, listing);
            }
            // Lookups have been counted for what is in the reply, so it must go out. The error will recur.
            if last.is_some() { Ok(()) } else { read.map(drop) }
        })
    }

    fn adds_names(&self) -> bool {
        self.mount.hooks.stand_ins.is_some() || !self.mount.settings.mount_points.is_empty()
    }

    /// The mount points in `dir`, and the stand-ins that the root lacks, with their offsets, if those are above `offset`.
    fn added_names(&self, dir: &RelPath, offset: u64) -> Result<Vec<(u64, NameBuf)>> {
        if !self.adds_names() || (1..FIRST_ADDED).contains(&offset) {
            return Ok(Vec::new());
        }
        let mut names = Vec::new();
        if let Some(stand_ins) = &self.mount.hooks.stand_ins {
            names = stand_ins.added_to(dir)?;
        }
        names.extend(mount_points::names_in(&self.mount, dir));
        // An offset follows from the name, so it stays good while other names come and go.
        let offset_of = |name: &NameBuf| FIRST_ADDED + (FixedState::default().hash_one(name.as_name().bytes()) >> 33);
        let mut names = Vec::from_iter(names.into_iter().map(|name| (offset_of(&name), name)));
        names.retain(|(own, _)| *own > offset);
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Turns an entry of the backing directory `id` into one for the reply, or `None` if it is not to be listed. `watched`
    /// is `Some` if the reply carries nodes, and then says whether the directory has a watch.
    fn examine<'a>(
        &self,
        caller: Caller,
        id: NodeId,
        dir: &Authorized<'_, Browse>,
        mut listed: ListEntry<'a>,
        stat: impl FnOnce(&ListEntry<'_>) -> rustix::io::Result<Stat>,
        watched: Option<bool>,
    ) -> Result<Option<(ListEntry<'a>, Option<Entry>)>> {
        // `.` and `..` are listed as they are, without a node.
        let Ok(name) = Name::new(listed.name) else {
            return Ok(Some((listed, None)));
        };
        // The host's file of that name is not shown. The mount point is listed once, among the added names.
        if listed.next >= FIRST_ADDED
            && listed.ino == ADDED_INO
            && mount_points::names_in(&self.mount, dir.path()).any(|it| it.as_name() == name)
        {
            listed.file_type = FileType::Directory;
            return Ok(Some((listed, None)));
        }
        let seen = match stat(&listed).map_err(Error::from).and_then(|stat| dir.see(name, stat)) {
            Ok(seen) if seen.escapes() && self.mount.hides_escaping_links() => return Ok(None),
            Ok(seen) => seen,
            Err(error) if error.is_missing() => return Ok(None),
            // It cannot be looked up, as a nested mount cannot, so the rules go by the type in the listing.
            Err(_) => {
                let is_dir = listed.file_type == FileType::Directory;
                let kind = if is_dir { Kind::Dir } else { Kind::File };
                return Ok(dir.may_show(name, kind).is_ok().then_some((listed, None)));
            }
        };
        // A stand-in may be of another type than the root's file.
        if self.mount.hooks.stand_ins.is_some() {
            listed.ino = seen.stat().identity.ino;
            listed.file_type = seen.stat().file_type;
        }
        let Some(watched) = watched else {
            return Ok(Some((listed, None)));
        };
        let stat_of_dir = || dir.lend_dir(id, |_| ());
        if caller.is_replayer && self.warmer.must_stop_at(Slot::new(id, name), seen.stat(), stat_of_dir) {
            return Err(Errno::AGAIN.into());
        }
        let served = dir.serve(name, seen)?;
        let lend = |watch: Watch<'_>| dir.lend_dir(served.id, watch);
        Ok(Some((listed, Some(self.cache.entry(&served, watched, lend)))))
    }

    pub fn sync_dir(&self, caller: Caller, id: NodeId) -> Result<()> {
        let dir = self.mount.access.authorize(caller, id, Browse::Search)?.open();
        Ok(dir.list()?.sync()?)
    }
}

fn added_entry(next: u64, name: &NameBuf) -> ListEntry<'_> {
    ListEntry {
        name: name.as_name().bytes(),
        ino: ADDED_INO,
        file_type: FileType::Unknown,
        next,
    }
}
