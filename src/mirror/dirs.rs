//! Listing and syncing directories.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::locate::Located;
use super::previews::Preview;
use super::{Caller, Entry, Mirror, Namespace};
use crate::backing::{ListEntry, Listing, Stat};
use crate::error::{Error, Result};
use crate::path::Name;
use crate::tree::{Identity, Kind, NodeId, Stamps};

/// The offset that ext4 gives after a directory's last entry.
pub(super) const END: u64 = i64::MAX as u64;
const MAX_CURSORS: NonZeroUsize = NonZeroUsize::new(16).unwrap();

pub struct Listed<'a> {
    pub name: &'a [u8],
    pub ino: u64,
    pub file_type: FileType,
    pub next: u64,
    /// Missing where the name can be listed but not looked up.
    pub entry: Option<Entry>,
}

/// The reply to a listing request.
pub trait DirSink {
    /// Whether entries carry attributes and count as lookups.
    const WITH_ENTRIES: bool;
    /// About how many bytes of raw directory entries fill the reply.
    fn appetite(&self) -> usize;
    fn fits(&self, name: &[u8]) -> bool;
    fn add(&mut self, listed: Listed<'_>);
}

/// The streams of listings under way, by directory and thread. The kernel may not announce opens of
/// directories, and some filesystems keep offsets stable only within one stream.
pub(super) struct Cursors(Mutex<LruCache<(Identity, u32), Listing>>);

impl Default for Cursors {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_CURSORS)))
    }
}

impl Mirror {
    pub fn read_dir<S: DirSink>(&self, caller: Caller, id: NodeId, offset: u64, sink: &mut S) -> Result<()> {
        if offset == END {
            return Ok(());
        }
        self.once_settled(|| {
            let namespace = self.namespace.read();
            let dir = self.locate(&namespace, id)?;
            self.may_read(&namespace, id)?;
            let key = {
                let mut state = self.state.lock();
                state
                    .tree
                    .stamps(id)
                    .into_iter()
                    .for_each(|stamps| stamps.pages = Stamps::UNKNOWN);
                (state.tree.node(id)?.identity(), caller.pid)
            };
            let preview = (offset == 0).then(|| self.take_preview(&namespace, id)).flatten();
            let cursor = || (offset != 0).then(|| self.cursors.0.lock().pop(&key)).flatten();
            let Preview { mut listing, entries } = match preview {
                Some(preview) => preview,
                None => Preview {
                    listing: cursor().map_or_else(|| dir.dir.list(), Ok)?,
                    entries: Vec::new(),
                },
            };
            let (appetite, mut last, mut subdirs) = (sink.appetite(), None, Vec::new());
            let mut offer = |raw: ListEntry<'_>, stat: Option<Stat>| {
                if !sink.fits(raw.name) {
                    return Ok(false);
                }
                if let Some(listed) = self.examine(&namespace, &dir, &raw, stat, S::WITH_ENTRIES)? {
                    let attrs = listed.entry.iter().map(|entry| &entry.attrs);
                    subdirs.extend(
                        attrs
                            .filter(|attrs| attrs.stat.kind() == Kind::Dir)
                            .map(|attrs| attrs.id),
                    );
                    sink.add(listed);
                    last = Some(raw.next);
                }
                Ok::<_, Error>(raw.next != END)
            };
            let stopped = entries
                .iter()
                .map(|entry| offer(entry.raw(), entry.stat))
                .find(|go| !matches!(go, Ok(true)));
            let rest = entries.last().map_or(offset, |entry| entry.raw().next);
            let read = stopped.unwrap_or_else(|| listing.read(rest, appetite, |raw| offer(raw, None)));
            self.previews.expect(&subdirs);
            if last.is_some_and(|last| last != END) {
                self.cursors.0.lock().push(key, listing);
            }
            // Lookups have been counted for what is in the reply, so it must go out. The error will recur.
            if last.is_some() { Ok(()) } else { read.map(drop) }
        })
    }

    /// Returns `None` for a name that is not to be listed. `stat` is its metadata, if that has been read already.
    fn examine<'a>(
        &self,
        namespace: &Namespace,
        dir: &Located,
        raw: &ListEntry<'a>,
        stat: Option<Stat>,
        serve: bool,
    ) -> Result<Option<Listed<'a>>> {
        let listed = Listed {
            name: raw.name,
            ino: raw.ino,
            file_type: raw.file_type,
            next: raw.next,
            entry: None,
        };
        let Ok(name) = Name::new(listed.name) else {
            return Ok(Some(listed));
        };
        let seen = match stat
            .map_or_else(|| dir.dir.stat_listed(raw), Ok)
            .and_then(|stat| self.see(namespace, dir, name, stat))
        {
            Err(Errno::NOENT) => return Ok(None),
            seen => seen.ok(),
        };
        let listed_kind = if listed.file_type == FileType::Directory {
            Kind::Dir
        } else {
            Kind::File
        };
        let kind = seen.as_ref().map_or(listed_kind, |seen| seen.stat.kind());
        if self.hidden_by(namespace, dir, name, kind).is_some()
            || seen.as_ref().is_some_and(|seen| self.hides_link(seen))
        {
            return Ok(None);
        }
        let entry = seen
            .filter(|_| serve)
            .map(|seen| self.serve(dir, name, seen, false))
            .transpose()?;
        Ok(Some(Listed { entry, ..listed }))
    }

    pub fn sync_dir(&self, id: NodeId) -> Result<()> {
        let dir = self.locate(&self.namespace.read(), id)?.dir;
        Ok(dir.sync()?)
    }
}
