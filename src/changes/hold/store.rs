//! The private directory in which a root's held changes wait. Every holding mount of the root shares it.
//!
//! It has a log, and a directory of files with random names. No name that a caller chose is ever used in it.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use foldhash::HashSet;
use lru::LruCache;
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard, RwLock};
use rustix::io::{Errno, Result};

use super::log::{HeldLog, LOG, LogError};
use super::record::{Content, FileId, HeldEntry, HeldTable, HostVersion, LogStep};
use crate::changes::change::beneath;
use crate::changes::store::{CHOOSE_STATE_HOME, Store, name};
use crate::changes::trees;
use crate::contain::door::{Dir, Object, Writer};
use crate::sys::backing::{Kind, Stat};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, RelPath};
use crate::sys::storage::{FileLock, Wait};

const FILES: &str = "files";
/// How long a change waits for another process that is changing the store.
const PATIENCE: Wait = Wait::UpTo(Duration::from_secs(20));
const MAX_FOUND_INTACT: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

pub struct HeldFiles {
    top: Store,
    pub files: Dir,
    log: RwLock<HeldLog>,
    /// True while the thread that has it holds the lock on `top`.
    writing: ReentrantMutex<Cell<bool>>,
    /// The stamps with which files were found to agree with their seals.
    pub(super) found_intact: Mutex<LruCache<FileId, u64>>,
    trouble_logged: Once,
}

/// The right to change the store. A thread that has it may ask for it again.
pub struct Writing<'a> {
    store: &'a HeldFiles,
    /// Only the thread's first has this.
    lock: Option<FileLock>,
    is_locked: ReentrantMutexGuard<'a, Cell<bool>>,
}

impl HeldFiles {
    /// Opens the store at `dir`, and makes it for `root` if there is none.
    pub fn open_or_make(dir: &Path, root: &Path) -> Outcome<Self> {
        let what = format!("cannot make {} for held changes", Escaped::path(dir));
        let top = Store::open_or_make(dir, &what).map_err(|failure| failure.or_remedy(CHOOSE_STATE_HOME))?;
        fill(&top, root).or_failed(&what)?;
        Self::load(top)
    }

    /// A store that is damaged or too new is left as it is.
    pub fn open(dir: &Path) -> Outcome<Self> {
        Self::load(Store::open(dir)?)
    }

    fn load(top: Store) -> Outcome<Self> {
        let unusable = |error: LogError| {
            let remedy = match error {
                LogError::TooNew(_) => "use the newer rootbound that wrote it",
                LogError::Os(Errno::BUSY) => "find the process that has it locked with lslocks",
                _ => "move it away to start afresh; the held files are in its directory 'files'",
            };
            let dir = Escaped::path(top.path());
            Failure::bad_input(format!("cannot use the store of held changes {dir}: {error}")).remedy(remedy)
        };
        let (log, files) = read(&top).map_err(unusable)?;
        Ok(Self {
            top,
            files,
            log: RwLock::new(log),
            writing: ReentrantMutex::default(),
            found_intact: Mutex::new(LruCache::sparse(MAX_FOUND_INTACT)),
            trouble_logged: Once::new(),
        })
    }

    pub fn dir(&self) -> &Dir {
        self.top.dir()
    }

    /// Lets a daemon that works as `uid` go on using the store.
    pub fn give_to(&self, uid: u32) -> Result<()> {
        self.top
            .give_to(uid, &[self.files.object(), &self.dir().pin(name(LOG))?])
    }

    /// Says that a mount uses the store, for as long as the result lives. The caller holds the store's lock.
    pub(super) fn mark_in_use(&self) -> Result<FileLock> {
        FileLock::shared(self.files.object().open_dir()?, Wait::Never)
    }

    /// `None` if a mount uses the store. Otherwise none can begin to while the result lives.
    pub(super) fn lock_if_unused(&self) -> Result<Option<FileLock>> {
        Ok(FileLock::exclusive(self.files.object().open_dir()?, Wait::Never).ok())
    }

    pub(super) fn remove(self) -> std::io::Result<()> {
        self.top.remove()
    }

    /// Looks at the table as it is now. `look` must not use the store.
    pub(super) fn table<T>(&self, look: impl FnOnce(&HeldTable) -> T) -> Result<T> {
        let log = self.log.read();
        if log.is_current() {
            return Ok(look(&log.table));
        }
        drop(log);
        let mut log = self.log.write();
        if let Err(error) = log.refresh(&self.top) {
            let dir = Escaped::path(self.top.path());
            self.trouble_logged.call_once(|| {
                tracing::error!("cannot use the store of held changes {dir}: {error}; unmount and mount again");
            });
            return Err(Errno::IO);
        }
        Ok(look(&log.table))
    }

    pub(super) fn entry(&self, path: &RelPath) -> Result<Option<HeldEntry>> {
        self.table(|table| table.entries.get(path).cloned())
    }

    /// Whether `path` had an entry when the table was last looked at. This takes no system call.
    pub(super) fn had_entry(&self, path: &RelPath) -> bool {
        self.log.read().table.entries.contains_key(path)
    }

    pub(super) fn entries_beneath(&self, top: &RelPath) -> Result<Vec<(RelPath, HeldEntry)>> {
        self.table(|table| {
            Vec::from_iter(beneath(&table.entries, top).map(|(path, entry)| (path.clone(), entry.clone())))
        })
    }

    pub(super) fn file(&self, id: &FileId) -> Result<(Object, Stat)> {
        let (object, stat) = self.files.inspect(&id.name().into())?;
        // The mount would let callers look up names in it, which lie outside the root.
        if stat.kind() == Kind::Dir {
            return Err(Errno::IO);
        }
        Ok((object, stat))
    }

    /// `EIO` if it is damaged, so that it passes for no other file.
    pub(super) fn content_of(&self, entry: &HeldEntry) -> Result<Option<Content>> {
        if self.is_damaged(entry) {
            return Err(Errno::IO);
        }
        let file = entry.file.as_ref().map(|file| self.file(file)).transpose()?;
        Ok(file.map(|(object, stat)| Content::of(&object, &stat)))
    }

    /// Whether `entry` shows what the caller was given in the first place, so that there is nothing to review.
    pub(super) fn is_unchanged(&self, entry: &HeldEntry) -> bool {
        let held = || self.content_of(entry).ok().flatten();
        match &entry.host {
            HostVersion::Absent | HostVersion::Secret { tracked: None, .. } => entry.file.is_none(),
            HostVersion::File { content, .. } => held().is_some_and(|held| held.is_same(content)),
            HostVersion::Secret {
                tracked: Some(copy), ..
            } => held().is_some_and(|held| held.is_same_for_git(&copy.content)),
            HostVersion::Directory | HostVersion::Earlier | HostVersion::NewMode(_) => false,
        }
    }

    /// The root that the store was last told of.
    pub fn root(&self) -> PathBuf {
        self.log.read().header.root.clone()
    }

    /// The paths at which a caller has changed something.
    pub fn changed_paths(&self) -> Result<Vec<RelPath>> {
        let mut entries = self.entries_beneath(&RelPath::default())?;
        entries.retain(|(_, entry)| !self.is_unchanged(entry));
        Ok(entries.into_iter().map(|(path, _)| path).collect())
    }

    pub(super) fn has_changes(&self) -> Result<bool> {
        Ok(!self.changed_paths()?.is_empty())
    }

    /// `EBUSY` if another process keeps the lock for too long.
    pub(super) fn write(&self) -> Result<Writing<'_>> {
        let is_locked = self.writing.lock();
        let lock = if is_locked.get() {
            None
        } else {
            Some(self.top.lock(PATIENCE)?)
        };
        is_locked.set(true);
        Ok(Writing {
            store: self,
            lock,
            is_locked,
        })
    }
}

impl Writing<'_> {
    pub fn is_outermost(&self) -> bool {
        self.lock.is_some()
    }

    /// Takes all `steps` or none, and then deletes the files that they leave without a path.
    pub fn commit(&self, steps: Vec<LogStep>) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let mut unused = HashSet::default();
        self.store.table(|table| {
            for step in &steps {
                if let LogStep::Set(path, _) | LogStep::Clear(path) = step {
                    unused.extend(table.entries.get(&path.0).and_then(|entry| entry.file.clone()));
                }
            }
        })?;
        for step in &steps {
            if let LogStep::Set(_, HeldEntry { file: Some(file), .. }) = step {
                unused.remove(file);
            }
        }
        self.store.log.write().append(&self.store.top, steps)?;
        for file in unused {
            let _ = Writer::in_dir(&self.store.files).unlink(file.name());
        }
        Ok(())
    }

    pub fn put(&self, path: &RelPath, entry: Option<HeldEntry>) -> Result<()> {
        self.commit(vec![LogStep::put(path, entry)])
    }

    /// Deletes the files that a kill has left without a path.
    pub fn sweep(&self) -> Result<()> {
        let entries = self.store.entries_beneath(&RelPath::default())?;
        let files = entries.iter().filter_map(|(_, entry)| entry.file.as_ref());
        let used = HashSet::from_iter(files.map(|file| file.name().to_buf()));
        let names = self.store.files.names()?;
        let mut unused = names.iter().filter(|(name, _)| !used.contains(name));
        unused.try_for_each(|(name, _)| trees::remove_tree(&self.store.files, name.as_name()))
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        self.is_locked.set(!self.is_outermost());
    }
}

/// Gives a new store its parts. One that has files and no log is damaged, and is left alone.
fn fill(store: &Store, root: &Path) -> Result<()> {
    let _lock = store.lock(PATIENCE)?;
    let dir = store.dir();
    if dir.find(name(LOG))?.is_some() {
        return Ok(());
    }
    if dir.find(name(FILES))?.is_none() {
        Writer::in_dir(dir).make_dir(name(FILES), 0o700)?;
    }
    if dir.pin_dir(name(FILES))?.names()?.is_empty() {
        HeldLog::replace(store, root, &HeldTable::default())?;
    }
    Ok(())
}

/// The log and the directory of files, if that has each file that the log names.
fn read(store: &Store) -> std::result::Result<(HeldLog, Dir), LogError> {
    let _lock = store.lock(PATIENCE)?;
    let dir = store.dir();
    let missing = |what: &str| LogError::Damaged(format!("{what} is missing"));
    dir.find(name(LOG))?.ok_or_else(|| missing("its log"))?;
    let log = HeldLog::open(store)?;
    dir.find(name(FILES))?.ok_or_else(|| missing("its directory 'files'"))?;
    let files = dir.pin_dir(name(FILES))?;
    for (path, entry) in &log.table.entries {
        if let Some(file) = &entry.file {
            let what = || missing(&format!("the file for {path}"));
            files.find(file.name())?.ok_or_else(what)?;
        }
    }
    Ok((log, files))
}
