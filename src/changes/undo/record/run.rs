//! Writes one run's directory: its log, and the files that it keeps.

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::log::{RunHeader, UndoStep};
use super::store::{History, LOG, SIZE, TIDY, named};
use crate::changes::store::{Log, json_line, name};
use crate::contain::door::{Dir, Object, Writer};
use crate::sys::backing::NOW;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;
use crate::sys::storage::{FileLock, Wait};

/// Room is claimed in steps of at most this much, since each claim looks at all the other runs.
const CLAIM: u64 = 4 << 20;

pub struct RunWriter {
    pub(super) store: History,
    pub number: u64,
    pub(super) dir: Dir,
    log: Log,
    size: Object,
    /// On the log, for as long as the run lives.
    alive: FileLock,
    /// On the directory, so that the run is not dropped.
    in_use: FileLock,
    limit: u64,
    claimed: u64,
    /// How many files are kept, and the room that they take.
    files: u64,
    file_bytes: u64,
    /// Where the header ends.
    start: u64,
    last_time: i64,
}

/// How far the writing has got.
#[derive(Clone, Copy)]
pub(super) struct LogPosition {
    log_bytes: u64,
    files: u64,
    file_bytes: u64,
}

impl RunWriter {
    /// All runs of the root together may take up `limit` bytes.
    pub fn begin(store: History, mut header: RunHeader, limit: u64) -> Outcome<Self> {
        let what = format!("cannot begin a run in {}", Escaped::path(store.path()));
        header.time = now();
        let begin = || {
            let _lock = store.lock()?;
            store.upgrade()?;
            let number = store.numbers()?.last().map_or(1, |last| last.saturating_add(1));
            Writer::in_dir(store.dir()).make_dir(named(number).as_name(), 0o700)?;
            let dir = store.run_dir(number)?;
            let in_use = FileLock::shared(dir.object().open_dir()?, Wait::Forever)?;
            let log = Writer::in_dir(&dir).create(name(LOG), OFlags::WRONLY, 0o600)?;
            let mut run = Self {
                in_use,
                alive: FileLock::exclusive(rustix::io::fcntl_dupfd_cloexec(&log, 0)?, Wait::Forever)?,
                log: Log::new(log, 0),
                size: Writer::in_dir(&dir).create(name(SIZE), OFlags::WRONLY, 0o600)?,
                store: store.clone(),
                files: 0,
                file_bytes: 0,
                last_time: header.time,
                claimed: 0,
                start: 0,
                number,
                dir,
                limit,
            };
            let begun = run.write_size("").and_then(|()| run.log.append(&json_line(&header)?));
            begun.inspect_err(|_| _ = store.drop_run(number))?;
            run.start = run.log.end();
            Ok::<_, Errno>(run)
        };
        let begun = begin().or_failed(what);
        begun.map_err(|failure| failure.remedy("make room there, or set XDG_STATE_HOME to another place"))
    }

    /// For the process that outlives the daemon. It notes the time, and lets readers see that the run has ended.
    pub fn note_end(&self) {
        let _ = Writer::on(self.log.file()).set_times(&NOW);
        self.alive.release();
        self.in_use.release();
    }

    /// For a daemon that will act as another user.
    pub fn give_to(&self, uid: u32) -> Result<()> {
        self.store
            .0
            .give_to(uid, &[self.dir.object(), self.log.file(), &self.size])
    }

    /// Writes a step that must come before a change, if the limit leaves room for it.
    pub(super) fn append(&mut self, step: &UndoStep) -> Result<()> {
        let line = self.timed(step)?;
        self.claim(line.len() as u64)?;
        self.log.append(&line)
    }

    /// Writes a step that tells of what has happened. Without it a reader is only more careful, so the limit does not apply.
    pub(super) fn add_note(&mut self, step: &UndoStep) -> Result<()> {
        let line = self.timed(step)?;
        self.log.append(&line)
    }

    /// The steps of several runs are merged by their times, so those of one must never go back.
    fn timed(&mut self, step: &UndoStep) -> Result<Vec<u8>> {
        self.last_time = now().max(self.last_time + 1);
        json_line(&(self.last_time, step))
    }

    /// The name for a file of `bytes` that is about to be kept.
    pub(super) fn new_file(&mut self, bytes: u64) -> Result<u64> {
        self.claim(bytes)?;
        self.files += 1;
        self.file_bytes += bytes;
        Ok(self.files)
    }

    /// Counts `bytes` of ranges that are about to be kept.
    pub(super) fn reserve(&mut self, bytes: u64) -> Result<()> {
        self.claim(bytes)?;
        self.file_bytes += bytes;
        Ok(())
    }

    /// Makes sure that the limit leaves room for a file of `bytes`, before it is copied.
    pub(super) fn has_room(&mut self, bytes: u64) -> Result<()> {
        self.claim(bytes)
    }

    pub(super) fn limit(&self) -> u64 {
        self.limit
    }

    pub(super) fn position(&self) -> LogPosition {
        LogPosition {
            log_bytes: self.log.end(),
            files: self.files,
            file_bytes: self.file_bytes,
        }
    }

    /// Takes back what was written for a change that has failed.
    pub(super) fn go_back(&mut self, to: LogPosition) {
        // While the log names the files, they must stay.
        if self.log.cut_back(to.log_bytes).is_err() {
            return;
        }
        for file in to.files + 1..=self.files {
            let _ = Writer::in_dir(&self.dir).unlink(named(file).as_name());
        }
        self.files = to.files;
        self.file_bytes = to.file_bytes;
    }

    fn used(&self) -> u64 {
        self.log.end() + self.file_bytes
    }

    /// Makes sure that the limit leaves room for `more` bytes. `EDQUOT` if it cannot.
    fn claim(&mut self, more: u64) -> Result<()> {
        let needed = self.used().saturating_add(more);
        if needed <= self.claimed {
            return Ok(());
        }
        let room = self.limit.checked_sub(needed).ok_or(Errno::DQUOT)?;
        let _lock = self.store.lock()?;
        let ahead = CLAIM.min(self.limit / 64).min(room);
        self.claimed = match self.store.make_room(self.number, room - ahead) {
            Err(Errno::DQUOT) => self.store.make_room(self.number, room).map(|()| needed)?,
            made => made.map(|()| needed + ahead)?,
        };
        self.write_size("")
    }

    /// Always as long, so that it needs no more room on a full disk.
    fn write_size(&self, state: &str) -> Result<()> {
        rustix::io::pwrite(&self.size, format!("{:20} {state:4}\n", self.claimed).as_bytes(), 0).map(drop)
    }

    /// Gives back the room that was not used. A run that has changed nothing leaves nothing.
    pub(super) fn end(&mut self) {
        self.claimed = self.used();
        let _ = self.write_size(TIDY);
        if self.log.end() == self.start {
            // A request that is still under way must not count on this log.
            self.limit = 0;
            self.claimed = 0;
            if let Ok(_lock) = self.store.lock() {
                let _ = self.store.drop_run(self.number);
            }
        }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
