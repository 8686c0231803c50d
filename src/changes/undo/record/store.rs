//! Where the runs of one root are kept: a file `version`, and a directory for each run, named by its number.
//!
//! A run's daemon holds an exclusive lock on the run's log, which tells others that it lives. Whoever uses a run holds a
//! shared lock on its directory, which keeps it from being dropped.

#[cfg(test)]
mod tests;

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::{Errno, Result};

use super::content::replace_by_copy;
use super::log::RunHeader;
use super::reader::RecordedRun;
use super::room::RunSize;
use crate::changes::plan::{BATCH_FILE_BYTES, BATCH_FILES};
use crate::changes::store::{RootStores, Store, VERSION_FILE, name, whole_records};
use crate::changes::trees::remove_tree;
use crate::contain::door::{Dir, Object, Root, Writer};
use crate::sys::backing::nanoseconds;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::{Escaped, NameBuf};
use crate::sys::storage::{FileLock, Wait};

const VERSION: &str = "2";
/// A history of this version is read as it is, and gets the present one when a run is added to it.
const OLDER_VERSION: &str = "1";
pub(super) const LOG: &str = "log";
/// Holds a [`RunSize`].
pub(super) const SIZE: &str = "size";
/// A run's directory has this name while it is being removed.
const DROPPED: &str = "dropped";

#[derive(Clone)]
pub struct History(pub(super) Store);

impl History {
    /// `None` if the real path `root` has never been mounted with `--undo`.
    pub fn open(root: &Path) -> Outcome<Option<Self>> {
        match RootStores::find(root)?.map(|stores| stores.undo()) {
            Some(place) if place.exists() => Self(Store::open(&place)?).checked().map(Some),
            _ => Ok(None),
        }
    }

    pub fn open_or_make(root: &Root) -> Outcome<Self> {
        let stores = RootStores::of(root).map_err(|failure| failure.remedy("or use --no-undo"))?;
        Self::open_or_make_at(&stores.undo())
    }

    pub fn open_or_make_at(place: &Path) -> Outcome<Self> {
        let what = format!("cannot make {}, where --undo keeps things", Escaped::path(place));
        let remedy = |failure: Failure| failure.or_remedy("set XDG_STATE_HOME to another place, or use --no-undo");
        let history = Self(Store::open_or_make(place, &what).map_err(remedy)?);
        let _lock = history.lock().or_failed(&what)?;
        if history.is_new() {
            history.0.write_version(VERSION).or_failed(&what).map_err(remedy)?;
        }
        history.checked()
    }

    /// Keeps an older rootbound from misreading the run that is about to be added. The version is one digit, which is
    /// overwritten in place: `undo` holds its lock on that file, and a kill must not leave it empty.
    pub(super) fn upgrade(&self) -> Result<()> {
        if self.0.version().as_deref() != Some(OLDER_VERSION) {
            return Ok(());
        }
        let file = self.dir().pin(name(VERSION_FILE))?;
        Writer::on(&file)
            .open(&file.stat()?, OFlags::WRONLY)?
            .write_all(VERSION.as_bytes())
    }

    /// A kill may have left the version unwritten.
    fn is_new(&self) -> bool {
        self.0.version().is_none() && self.numbers().is_ok_and(|runs| runs.is_empty())
    }

    fn checked(self) -> Outcome<Self> {
        if self.is_new() {
            return Ok(self);
        }
        match self.0.version().unwrap_or_default() {
            version if version == VERSION || version == OLDER_VERSION => Ok(self),
            version if version.parse::<u32>().is_ok() => {
                let place = Escaped::path(self.path());
                let message = format!("{place} has format {version}, and this version reads up to {VERSION}");
                Err(Failure::bad_input(message).remedy("use the version of rootbound that made it, or move it away"))
            }
            _ => Err(self.damaged(VERSION_FILE, "it names no format")),
        }
    }

    pub fn damaged(&self, part: impl AsRef<Path>, why: &str) -> Failure {
        let file = self.0.path().join(part);
        let [file, dir] = [&file, file.parent().unwrap_or(&file)].map(Escaped::path);
        let failure = Failure::bad_input(format!("{file} is damaged, and was left as it is: {why}"));
        failure.remedy(format_args!("to go on without what it kept, move {dir} away"))
    }

    pub fn dir(&self) -> &Dir {
        self.0.dir()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Held while a run is begun or dropped.
    pub(super) fn lock(&self) -> Result<FileLock> {
        self.0.lock(Wait::Forever)
    }

    /// Only one `undo` works on a root at a time.
    pub fn lock_for_undo(&self) -> Outcome<FileLock> {
        let version = self.dir().pin(name(VERSION_FILE)).and_then(|file| reopen(&file));
        FileLock::exclusive(version.or_failed("cannot open the history")?, Wait::Never)
            .map_err(|_| Failure::new(Exit::Busy, "another undo is at work on this root").remedy("wait for it"))
    }

    /// The oldest comes first.
    pub fn numbers(&self) -> Result<Vec<u64>> {
        numbers_in(self.dir())
    }

    /// When something was last written to the run's log.
    pub fn last_active(&self, number: u64) -> Option<i128> {
        Some(nanoseconds(self.file(number, LOG).ok()?.stat().ok()?.mtime))
    }

    /// `None` if the run has just been dropped, or was killed as it began.
    pub fn read(&self, number: u64) -> Outcome<Option<RecordedRun>> {
        let read = || {
            let in_use = FileLock::shared(self.run_dir(number)?.object().open_dir()?, Wait::Forever)?;
            // This is asked first, so that the log of a run that has ended is read whole.
            let ended = self.has_ended(number)?.then(|| self.last_active(number)).flatten();
            let log = self.file(number, LOG)?;
            Ok::<_, Errno>((log.open(&log.stat()?)?, ended, in_use))
        };
        match read() {
            Ok((log, ended, in_use)) => RecordedRun::open(self, number, log, ended, in_use),
            Err(Errno::NOENT) => Ok(None),
            Err(errno) => Err(self.damaged(format!("{number}/{LOG}"), &errno.to_string())),
        }
    }

    pub fn has_ended(&self, number: u64) -> Result<bool> {
        Ok(FileLock::shared(reopen(&self.file(number, LOG)?)?, Wait::Never).is_ok())
    }

    /// Pins a file of the run `number`.
    pub fn file(&self, number: u64, name: impl std::fmt::Display) -> Result<Object> {
        self.run_dir(number)?.pin(named(name).as_name())
    }

    /// Opens a file of the run `number` for reading.
    pub fn open_file(&self, number: u64, name: impl std::fmt::Display) -> Result<Object> {
        let file = self.file(number, name)?;
        file.open(&file.stat()?)
    }

    pub(super) fn run_dir(&self, number: u64) -> Result<Dir> {
        self.dir().pin_dir(named(number).as_name())
    }

    /// The run `number` for people, as escaped text.
    pub(super) fn describe(&self, number: u64) -> String {
        let start = self.open_file(number, LOG).and_then(|log| log.read_start(1 << 16));
        let start = start.unwrap_or_default();
        let line = whole_records(&start, b'\n').next().unwrap_or_default();
        match serde_json::from_slice::<RunHeader>(line) {
            Ok(header) => format!(
                "run {number} ({})",
                Escaped(header.name.unwrap_or(header.command).as_bytes())
            ),
            Err(_) => format!("run {number}"),
        }
    }

    /// A run keeps a file by giving it a second name, and then removes it from the root. If it was killed between the two,
    /// a write in the root would change the kept file too. So a copy takes that one's place.
    pub(super) fn tidy_if_killed(&self, number: u64, size: RunSize) -> Result<()> {
        if !self.has_ended(number)? {
            return Ok(());
        }
        let dir = self.run_dir(number)?;
        // That is the last file, or any of a batch of small ones.
        for (age, kept) in numbers_in(&dir)?.into_iter().rev().take(BATCH_FILES).enumerate() {
            let (file, stat) = dir.inspect(&named(kept).as_name().into())?;
            if stat.nlink > 1 && (age == 0 || stat.size <= BATCH_FILE_BYTES) {
                replace_by_copy(&dir, kept, &file, &stat)?;
            }
        }
        let file = self.file(number, SIZE)?;
        let file = Writer::on(&file).open(&file.stat()?, OFlags::WRONLY)?;
        file.write_all(RunSize { is_tidy: true, ..size }.text().as_bytes())
    }

    /// A kill leaves the run whole or gone. The caller has the store's lock.
    pub(super) fn drop_run(&self, number: u64) -> Result<()> {
        let dir = self.dir();
        self.forget_size_of(number);
        remove_tree(dir, name(DROPPED))?;
        Writer::in_dir(dir).rename(named(number).as_name(), dir, name(DROPPED), RenameFlags::empty())?;
        remove_tree(dir, name(DROPPED))
    }
}

/// The names in `dir` that are numbers, in rising order.
fn numbers_in(dir: &Dir) -> Result<Vec<u64>> {
    let names = dir.names()?.into_iter();
    let mut numbers =
        Vec::from_iter(names.filter_map(|(name, _)| str::from_utf8(name.as_name().bytes()).ok()?.parse().ok()));
    numbers.sort_unstable();
    Ok(numbers)
}

/// A descriptor of its own for the regular `file`, to take a lock with.
fn reopen(file: &Object) -> Result<OwnedFd> {
    rustix::io::fcntl_dupfd_cloexec(file.open(&file.stat()?)?.as_fd(), 0)
}

/// A number, or one of the names that this module fixes.
pub(super) fn named(text: impl std::fmt::Display) -> NameBuf {
    name(&text.to_string()).to_buf()
}
