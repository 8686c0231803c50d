//! Where the runs of one root are kept: a file `version`, and a directory for each run, named by its number.

use std::fs::{DirBuilder, File};
use std::io::Read;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use rustix::fs::{FlockOperation, OFlags, RenameFlags, flock};
use rustix::io::{Errno, Result};

use super::content::replace_by_copy;
use super::log::{self, RecordedRun, StepCounts};
use crate::changes::store::RootStores;
use crate::changes::trees;
use crate::contain::door::{Dir, Object, Root, Unguarded};
use crate::sys::backing::nanoseconds;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::{Escaped, Name, NameBuf};

const VERSION: &str = "1";
pub(super) const LOG: &str = "log";
/// How many bytes the run may take up, in decimal, and [`TIDY`] once it has ended in order.
pub(super) const SIZE: &str = "size";
pub(super) const TIDY: &str = "tidy";
/// A run's directory has this name while it is being removed.
const DROPPED: &str = "dropped";
const MAX_RUNS: usize = 200;

#[derive(Clone)]
pub struct History(Root);

impl History {
    /// `None` if the real path `root` has never been mounted with `--undo`.
    pub fn open(root: &Path) -> Outcome<Option<Self>> {
        let place = RootStores::find(root)?.map(|stores| stores.undo());
        place
            .filter(|place| place.exists())
            .map(|place| Self(Root::open(&place, false)?).checked())
            .transpose()
    }

    pub fn open_or_make(root: &Root) -> Outcome<Self> {
        let stores = RootStores::of(root).map_err(|failure| failure.remedy("or use --no-undo"))?;
        let place = stores.undo();
        let what = format!("cannot make {}, where --undo keeps things", Escaped::path(&place));
        let remedy = |failure: Failure| failure.remedy("set XDG_STATE_HOME to another place, or use --no-undo");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&place);
        made.or_failed(&what).map_err(remedy)?;
        let store = Self(Root::open(&place, false)?);
        let _turn = store.lock().or_failed(&what)?;
        if store.is_new() {
            std::fs::write(place.join("version"), format!("{VERSION}\n"))
                .or_failed(&what)
                .map_err(remedy)?;
        }
        store.checked()
    }

    /// A kill may have left the version unwritten.
    fn is_new(&self) -> bool {
        self.numbers().is_ok_and(|runs| runs.is_empty()) && self.version().is_empty()
    }

    fn version(&self) -> String {
        let text = self
            .dir()
            .pin(named("version").as_name())
            .and_then(|file| file.read_all(100));
        Escaped(text.unwrap_or_default().trim_ascii()).to_string()
    }

    fn checked(self) -> Outcome<Self> {
        match self.version() {
            version if version == VERSION || self.is_new() => Ok(self),
            version if version.parse::<u32>().is_ok() => {
                let place = Escaped::path(self.0.path());
                let failure = Failure::bad_input(format!(
                    "{place} has format {version}, and this version reads {VERSION}"
                ));
                Err(failure.remedy("use the version of rootbound that made it, or move it away"))
            }
            _ => Err(self.damaged("version", "it names no format")),
        }
    }

    pub fn damaged(&self, part: impl AsRef<Path>, why: &str) -> Failure {
        let file = self.0.path().join(part);
        let failure = Failure::bad_input(format!(
            "{} is damaged, and was left as it is: {why}",
            Escaped::path(&file)
        ));
        let dir = file.parent().unwrap_or(&file);
        failure.remedy(format_args!(
            "to go on without what it kept, move {} away",
            Escaped::path(dir)
        ))
    }

    pub fn dir(&self) -> &Dir {
        self.0.dir()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Held while a run is begun or dropped.
    pub(super) fn lock(&self) -> Result<File> {
        locked(self.dir(), FlockOperation::LockExclusive)
    }

    /// Only one `undo` works on a root at a time.
    pub fn lock_for_undo(&self) -> Outcome<File> {
        let file = File::open(self.path().join("version")).or_failed("cannot open the history")?;
        file.try_lock()
            .map_err(|_| Failure::new(Exit::Busy, "another undo is at work on this root").remedy("wait for it"))?;
        Ok(file)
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
            let dir = locked(
                &self.dir().pin_dir(named(number).as_name())?,
                FlockOperation::LockShared,
            )?;
            let log = self.file(number, LOG)?;
            let mut log = File::from(rustix::io::dup(log.open(&log.stat()?, OFlags::RDONLY)?)?);
            let (has_ended, mut text) = (log.try_lock_shared().is_ok(), Vec::new());
            log.read_to_end(&mut text)?;
            Ok::<_, std::io::Error>((dir, text, self.last_active(number).filter(|_| has_ended)))
        };
        let part = format!("{number}/{LOG}");
        let (_dir, text, ended) = match read() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| self.damaged(&part, &error.to_string()))?,
        };
        let parsed = log::parse(&text).map_err(|line| self.damaged(&part, &format!("line {line} cannot be read")))?;
        Ok(parsed.map(|(header, steps)| RecordedRun {
            number,
            header,
            steps,
            ended,
            _dir,
        }))
    }

    pub fn count_steps(&self, number: u64) -> Outcome<StepCounts> {
        let log = self.file(number, LOG).and_then(|log| log.read_all(u64::MAX));
        let damaged = |errno: Errno| self.damaged(format!("{number}/{LOG}"), &errno.to_string());
        Ok(StepCounts::of(&log.map_err(damaged)?))
    }

    /// Pins a file of the run `number`.
    pub fn file(&self, number: u64, name: impl std::fmt::Display) -> Result<Object> {
        self.dir().pin_dir(named(number).as_name())?.pin(named(name).as_name())
    }

    /// Drops the oldest runs that are not in use, until the others than `own` take at most `room` bytes. If that cannot be,
    /// it drops none and gives `EDQUOT`. The caller has the store's lock.
    pub(super) fn make_room(&self, own: u64, room: u64) -> Result<()> {
        let size_of = |number| {
            let text = String::from_utf8(self.file(number, SIZE).and_then(|file| file.read_all(100)).ok()?).ok()?;
            if !text.contains(TIDY) {
                let _ = self.tidy_if_killed(number);
            }
            text.split_whitespace().next()?.parse::<u64>().ok()
        };
        let others = self.numbers()?.into_iter().filter(|&number| number != own);
        let others = Vec::from_iter(others.map(|number| (number, size_of(number).unwrap_or(0))));
        let (mut total, mut doomed) = (
            others.iter().map(|(_, size)| u128::from(*size)).sum::<u128>(),
            Vec::new(),
        );
        for &(number, size) in &others {
            if total <= room.into() && others.len() - doomed.len() < MAX_RUNS {
                break;
            }
            let dir = self.dir().pin_dir(named(number).as_name());
            if let Ok(unused) = dir.and_then(|dir| locked(&dir, FlockOperation::NonBlockingLockExclusive)) {
                total -= u128::from(size);
                doomed.push((number, unused));
            }
        }
        if total > room.into() {
            return Err(Errno::DQUOT);
        }
        doomed.iter().try_for_each(|(number, _)| self.drop_run(*number))
    }

    /// A run that was killed between keeping a file and removing it has left a second name of a file that is in use.
    fn tidy_if_killed(&self, number: u64) -> Result<()> {
        let (dir, log) = (self.dir().pin_dir(named(number).as_name())?, self.file(number, LOG)?);
        flock(
            log.open(&log.stat()?, OFlags::RDONLY)?,
            FlockOperation::NonBlockingLockShared,
        )?;
        if let Some(last) = numbers_in(&dir)?.pop() {
            let (file, stat) = dir.inspect(&named(last).as_name().into())?;
            if stat.nlink > 1 {
                replace_by_copy(&dir, last, &file, &stat)?;
            }
        }
        let size = self.file(number, SIZE)?;
        size.open(&size.stat()?, OFlags::WRONLY | OFlags::APPEND)?
            .write_all(TIDY.as_bytes())
    }

    /// A kill leaves the run whole or gone. The caller has the store's lock.
    pub(super) fn drop_run(&self, number: u64) -> Result<()> {
        let (dir, dropped) = (self.dir(), named(DROPPED));
        trees::remove_tree(dir, dropped.as_name())?;
        dir.rename(named(number).as_name(), dir, dropped.as_name(), RenameFlags::empty())?;
        trees::remove_tree(dir, dropped.as_name())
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

pub(super) fn locked(dir: &Dir, how: FlockOperation) -> Result<File> {
    let opened = dir.object().open_dir()?;
    rustix::io::retry_on_intr(|| flock(&opened, how))?;
    Ok(opened.into())
}

/// A number, or one of the names that this module fixes.
pub(super) fn named(text: impl std::fmt::Display) -> NameBuf {
    Name::new(text.to_string().as_bytes())
        .expect("a fixed name is one component")
        .to_buf()
}
