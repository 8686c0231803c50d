//! Writes one run's directory: its log, and the files that it keeps.

use std::fs::File;

use rustix::fs::{FlockOperation, OFlags, Timespec, Timestamps, UTIME_NOW, flock};
use rustix::io::{Errno, Result};

use super::log::{RunHeader, UndoStep};
use super::store::{History, LOG, SIZE, TIDY, locked, named};
use crate::contain::door::{Dir, Object, Unguarded};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;

/// Room is claimed in steps of at most this much, since each claim looks at all the other runs.
const CLAIM: u64 = 4 << 20;

pub struct RunWriter {
    pub(super) store: History,
    pub(super) number: u64,
    pub(super) dir: Dir,
    /// It is locked for as long as the run lives.
    log: Object,
    size: Object,
    in_use: File,
    limit: u64,
    claimed: u64,
    position: LogPosition,
    /// Where the header ends.
    start: u64,
    last_time: i64,
}

/// How far the writing has got.
#[derive(Clone, Copy, Default)]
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
            let _turn = store.lock()?;
            let number = store.numbers()?.last().map_or(1, |last| last.saturating_add(1));
            store.dir().make_dir(named(number).as_name(), 0o700)?;
            let dir = store.dir().pin_dir(named(number).as_name())?;
            let create = |name| dir.create(named(name).as_name(), OFlags::WRONLY, 0o600);
            let mut run = Self {
                in_use: locked(&dir, FlockOperation::LockShared)?,
                log: create(LOG)?,
                size: create(SIZE)?,
                store: store.clone(),
                position: LogPosition::default(),
                last_time: header.time,
                claimed: 0,
                start: 0,
                number,
                dir,
                limit,
            };
            flock(&run.log, FlockOperation::LockExclusive)?;
            let begun = run.write_size("").and_then(|()| run.write_line(&line_of(&header)?));
            begun.inspect_err(|_| _ = store.drop_run(number))?;
            run.start = run.position.log_bytes;
            Ok::<_, Errno>(run)
        };
        begin()
            .or_failed(what)
            .map_err(|failure| failure.remedy("make room there, or set XDG_STATE_HOME to another place"))
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// For the process that outlives the daemon. It notes the time, and lets readers see that the run has ended.
    pub fn note_end(&self) {
        let now = Timespec {
            tv_sec: 0,
            tv_nsec: UTIME_NOW,
        };
        let _ = self.log.set_times(&Timestamps {
            last_access: now,
            last_modification: now,
        });
        let _ = (flock(&self.log, FlockOperation::Unlock), self.in_use.unlock());
    }

    /// For a daemon that will act as another user.
    pub fn give_to(&self, uid: u32) -> Result<()> {
        let parts = [&**self.store.dir().object(), self.dir.object(), &self.log, &self.size];
        parts.iter().try_for_each(|part| part.chown(Some(uid), None))
    }

    /// Writes a step that must come before a change, if the limit leaves room for it.
    pub(super) fn append(&mut self, step: &UndoStep) -> Result<()> {
        let line = self.timed(step)?;
        self.claim(line.len() as u64)?;
        self.write_line(&line)
    }

    /// Writes a step that tells of what has happened. Without it a reader is only more careful, so the limit does not apply.
    pub(super) fn add_note(&mut self, step: &UndoStep) -> Result<()> {
        self.timed(step).and_then(|line| self.write_line(&line))
    }

    /// The steps of several runs are merged by their times, so those of one must never go back.
    fn timed(&mut self, step: &UndoStep) -> Result<Vec<u8>> {
        self.last_time = now().max(self.last_time + 1);
        line_of(&(self.last_time, step))
    }

    /// A full disk can cut a line short. What is left of it has no newline, and the next is written over it.
    fn write_line(&mut self, line: &[u8]) -> Result<()> {
        let mut written = 0;
        while written < line.len() {
            written += rustix::io::pwrite(&self.log, &line[written..], self.position.log_bytes + written as u64)?;
        }
        self.position.log_bytes += written as u64;
        Ok(())
    }

    /// The name for a file of `bytes` that is about to be kept.
    pub(super) fn new_file(&mut self, bytes: u64) -> Result<u64> {
        self.claim(bytes)?;
        self.position.files += 1;
        self.position.file_bytes += bytes;
        Ok(self.position.files)
    }

    pub(super) fn position(&self) -> LogPosition {
        self.position
    }

    /// Takes back what was written for a change that has failed.
    pub(super) fn go_back(&mut self, to: LogPosition) {
        if rustix::fs::ftruncate(&self.log, to.log_bytes).is_ok() {
            (to.files + 1..=self.position.files).for_each(|file| _ = self.dir.unlink(named(file).as_name()));
            self.position = to;
        }
    }

    fn used(&self) -> u64 {
        self.position.log_bytes + self.position.file_bytes
    }

    /// Makes sure that the limit leaves room for `more` bytes. `EDQUOT` if it cannot.
    fn claim(&mut self, more: u64) -> Result<()> {
        let needed = self.used().saturating_add(more);
        if needed <= self.claimed {
            return Ok(());
        }
        let room = self.limit.checked_sub(needed).ok_or(Errno::DQUOT)?;
        let _turn = self.store.lock()?;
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
        if self.position.log_bytes == self.start {
            // A request that is still under way must not count on this log.
            (self.limit, self.claimed) = (0, 0);
            let _ = self.store.lock().and_then(|_turn| self.store.drop_run(self.number));
        }
    }
}

fn line_of(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let mut line = Vec::with_capacity(512);
    serde_json::to_writer(&mut line, value).map_err(|_| Errno::INVAL)?;
    line.push(b'\n');
    Ok(line)
}

fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
