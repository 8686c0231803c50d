//! Changes the store's entries under its lock, so that no held work is lost, whether to a later change or to a kill.
//!
//! If the host changes a file for which a change is held, the mount shows the host's file again, and a caller's next
//! change starts from that. The work that was held before is then kept beside it, as `NAME.earlier-1`. Only a review
//! shows it there.

use rustix::fs::RenameFlags;
use rustix::io::{Errno, Result};

use super::HeldFiles;
use super::entries::Entries;
use super::host::Host;
use super::record::{FileId, HeldEntry, HostVersion, InProgress, LogStep, StoredRelPath};
use super::store::Writing;
use crate::changes::plan::remove_leftover;
use crate::contain::door::{Dir, Make, Writer};
use crate::rules::{HeldAs, PRIVATE_PREFIX};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath};

const EARLIER_SUFFIX: &str = ".earlier-";
/// With its suffix, a name this long still fits into the 255 bytes that a name may have.
const MAX_STEM: usize = 220;

/// The store's lock, and what needs it.
pub(super) struct Editing<'a> {
    host: &'a Host,
    store: &'a HeldFiles,
    entries: &'a Entries,
    pub log: Writing<'a>,
}

impl Entries {
    /// Takes the store's lock. A thread that has it may take it again.
    pub fn edit(&self) -> Result<Editing<'_>> {
        let editing = Editing {
            host: &self.host,
            store: &self.store,
            log: self.store.write()?,
            entries: self,
        };
        // If a change is in progress although nobody had the lock, its process was killed.
        if editing.log.is_outermost() {
            editing.conclude()?;
        }
        Ok(editing)
    }
}

impl Editing<'_> {
    /// Logs `change` as in progress while `work` makes it in the root, so that the next process can clean up after a kill.
    pub fn in_progress<T>(&self, change: InProgress, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.log.commit(vec![LogStep::Begin(change)])?;
        let outcome = work();
        // If this fails, whoever takes the lock next does it.
        let _ = self.conclude();
        outcome
    }

    /// Removes the temporary file of the change in progress, or makes the entries follow the directory that it moved.
    fn conclude(&self) -> Result<()> {
        let mut steps = vec![LogStep::End];
        match self.store.table(|table| table.in_progress.clone())? {
            None => return Ok(()),
            Some(InProgress::Staged(StoredRelPath(path))) => {
                // This takes only a temporary name, so a damaged log cannot get one of the user's files deleted.
                if let Ok((dir, name)) = self.host.root.dir().descend_to_parent(&path) {
                    remove_leftover(&dir, name);
                }
            }
            Some(InProgress::Moving(from, to)) if self.host.find(&from.0)?.is_none() => {
                for (old, entry) in self.store.entries_beneath(&from.0)? {
                    let new = to.0.concat(&old.below(&from.0));
                    steps.extend([LogStep::put(&old, None), LogStep::put(&new, Some(entry))]);
                }
            }
            Some(InProgress::Moving(..)) => {}
        }
        self.log.commit(steps)
    }

    /// Gives `work` a temporary name beside `path` in the root, which no caller can use. What it leaves there is removed.
    pub fn staging(&self, path: &RelPath, work: impl FnOnce(Name<'_>) -> Result<()>) -> Result<()> {
        let (parent, _) = path.split_last().ok_or(Errno::INVAL)?;
        let staged = format!("{PRIVATE_PREFIX}{}", FileId::random()?);
        let staged = Name::new(staged.as_bytes())?;
        self.in_progress(InProgress::Staged(StoredRelPath(parent.join(staged))), || work(staged))
    }

    /// Has `make` make a file, and puts it at `path` in the root in one step.
    pub fn land(&self, path: &RelPath, make: impl FnOnce(&Dir, Name<'_>) -> Result<()>) -> Result<()> {
        let (dir, name) = self.host.root.dir().descend_to_parent(path)?;
        self.staging(path, |staged| {
            make(&dir, staged)?;
            Writer::in_dir(&dir).rename(staged, &dir, name, RenameFlags::empty())
        })
    }

    /// The entry from which a change to a `kind` of thing at `path` starts: the one that mounts show, or else a new one.
    pub fn entry_for(&self, path: &RelPath, kind: Kind) -> Result<HeldEntry> {
        let on_host = self.host.find(path)?;
        let found = on_host.as_ref().map(|(_, stat)| stat);
        let secret = self.host.held_as(path, kind) == Some(HeldAs::Secret)
            || found.is_some_and(|stat| self.host.is_secret(path, stat));
        if let Some(mut entry) = self.store.entry(path)?
            && self.entries.is_in_view(path, &entry, found)
        {
            entry.secret |= secret;
            return Ok(entry);
        }
        self.keep_earlier(path)?;
        let host = match on_host {
            None => HostVersion::Absent,
            Some((_, stat)) if stat.kind() == Kind::Dir => return Err(Errno::ISDIR),
            Some((_, stat)) if secret => HostVersion::Secret {
                stamp: stat.stamp(),
                tracked: None,
            },
            Some((object, stat)) => self.host.version_of(path, &object, &stat),
        };
        let file = None;
        Ok(HeldEntry { file, host, secret })
    }

    /// Has `make` make a file in the store, which mounts show at `path` from now on.
    pub fn hold_new(&self, path: &RelPath, kind: Kind, make: Make<'_>) -> Result<FileId> {
        self.hold_as(path, self.entry_for(path, kind)?, make)
    }

    /// The same, with the rest of its `entry` given.
    pub fn hold_as(&self, path: &RelPath, entry: HeldEntry, make: Make<'_>) -> Result<FileId> {
        let id = FileId::random()?;
        self.hold_under(&id, path, entry, make)?;
        Ok(id)
    }

    /// The same, with the file's new name in the store given too.
    pub fn hold_under(&self, id: &FileId, path: &RelPath, mut entry: HeldEntry, make: Make<'_>) -> Result<()> {
        entry.file = Some(id.clone());
        if let Err(errno) = make(&self.store.files, id.name()).and_then(|()| self.log.put(path, Some(entry))) {
            let _ = Writer::in_dir(&self.store.files).unlink(id.name());
            return Err(errno);
        }
        // No other request knows the file yet, so none can be opening it. If `make` left it open, its close seals it.
        let _ = self.store.seal(id);
        Ok(())
    }

    /// Gives `path` an entry without a file, which says that a directory of the host's is removed or has a new mode.
    pub fn hold_for_dir(&self, path: &RelPath, change: HostVersion) -> Result<()> {
        self.keep_earlier(path)?;
        self.log.put(path, Some(HeldEntry::without_file(change)))
    }

    /// Call this before `path` gets another entry. It puts aside the held file there, if the caller has not seen that.
    pub fn keep_earlier(&self, path: &RelPath) -> Result<()> {
        let Some(entry @ HeldEntry { file: Some(_), .. }) = self.store.entry(path)? else {
            return Ok(());
        };
        let is_in_view = self.entries.is_in_view(path, &entry, self.host.stat(path)?.as_ref());
        if is_in_view || (self.entries.is_needless(path, &entry) && !self.store.is_being_written(&entry)) {
            return Ok(());
        }
        self.put_aside(path, entry)
    }

    /// Call this before the directory `from` becomes `to`. Files may still be held beneath `to`, as after the host has
    /// removed a directory of that name. It puts aside those that the move would replace.
    pub fn keep_earlier_beneath(&self, from: &RelPath, to: &RelPath) -> Result<()> {
        let mut waiting = self.store.entries_beneath(to)?;
        while let Some((path, entry)) = waiting.pop() {
            let arriving = from.concat(&path.below(to));
            let is_replaced = self.store.entry(&arriving)?.is_some() || self.host.find(&arriving)?.is_some();
            if is_replaced && entry.file.is_some() && !self.entries.is_needless(&path, &entry) {
                self.put_aside(&path, entry)?;
                // Something may be about to arrive at its new place too.
                waiting = self.store.entries_beneath(to)?;
            }
        }
        Ok(())
    }

    fn put_aside(&self, path: &RelPath, entry: HeldEntry) -> Result<()> {
        let mut earlier = HeldEntry::without_file(HostVersion::Earlier);
        earlier.file = entry.file;
        let place = self.place_for_earlier(path)?;
        let steps = vec![LogStep::put(path, None), LogStep::put(&place, Some(earlier))];
        self.log.commit(steps)
    }

    /// A path beside `path` at which neither the host nor the store has anything.
    pub fn place_for_earlier(&self, path: &RelPath) -> Result<RelPath> {
        let (dir, name) = path.split_last().ok_or(Errno::INVAL)?;
        let stem = &name.bytes()[..name.bytes().len().min(MAX_STEM)];
        let mut number = 1;
        loop {
            let name = [stem, format!("{EARLIER_SUFFIX}{number}").as_bytes()].concat();
            let place = dir.join(Name::new(&name)?);
            if self.store.entry(&place)?.is_none() && self.host.find(&place)?.is_none() {
                return Ok(place);
            }
            number += 1;
        }
    }
}

/// The path of which `earlier` has an earlier version.
pub(super) fn origin_of(earlier: &RelPath) -> Option<RelPath> {
    let end = memchr::memmem::rfind(earlier.bytes(), EARLIER_SUFFIX.as_bytes())?;
    RelPath::parse(&earlier.bytes()[..end]).ok()
}
