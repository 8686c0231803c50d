//! Writes one run's directory: its log, and the files that it keeps.

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::links::Links;
use super::log::{RunHeader, UndoStep};
use super::notes::{RunNote, RunNotes};
use super::reserve::Asker;
use super::room::{Droppable, Room, RunSize, how_to_let_go};
use super::store::{History, LOG, SIZE, named};
use crate::changes::store::{Log, json_line, name};
use crate::contain::door::{Dir, Object, Writer};
use crate::sys::backing::NOW;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;
use crate::sys::storage::{FileLock, Wait};

/// Room is made in steps of at most this much, since each time all the other runs are looked at.
const STEP: u64 = 4 << 20;
/// What the directory of a run and its few small files take, so that runs that keep nothing cannot pile up for ever.
const OVERHEAD: u64 = 16 << 10;

pub struct RunWriter {
    pub(super) store: History,
    pub number: u64,
    pub(super) dir: Dir,
    pub(super) asker: Asker,
    log: Log,
    pub(super) notes: RunNotes,
    pub(super) links: Links,
    size: Object,
    /// What `size` says.
    stated_size: u64,
    /// On the log, for as long as the run lives.
    alive: FileLock,
    /// On the directory, so that the run is not dropped.
    in_use: FileLock,
    pub(super) limit: u64,
    kept: Tally,
    /// Up to this much new space, there is no need to look at the other runs again.
    claimed: u64,
    /// Set while optional bytes are known not to fit.
    is_crowded: bool,
    has_told_of_full_disk: bool,
    /// Set once a run that has changed nothing has been removed.
    is_gone: bool,
    /// Whether the root is a linked worktree. The run then stands for its other half too, and stays although it is empty.
    has_repository: bool,
    /// Where the header ends.
    start: u64,
    last_time: i64,
}

/// How many files are kept, and their bytes by [`Room`].
#[derive(Clone, Copy, Default)]
struct Tally {
    files: u64,
    limited: u64,
    linked: u64,
    other: u64,
    has_destroyed: bool,
}

/// How far the writing has got.
#[derive(Clone, Copy)]
pub(super) struct LogPosition {
    log_bytes: u64,
    kept: Tally,
}

impl LogPosition {
    /// Once `lines` have been written too.
    pub fn after(mut self, lines: &[u8]) -> Self {
        self.log_bytes += lines.len() as u64;
        self
    }
}

impl RunWriter {
    /// For a mount. Old runs go once all runs of the root together take more than `limit` bytes.
    pub fn begin(store: History, header: RunHeader, limit: u64) -> Outcome<Self> {
        Self::begin_as(Asker::Mount, store, header, limit)
    }

    /// It has no limit, since a history that is full must not keep anyone from undoing.
    pub(super) fn begin_for_command(store: History, header: RunHeader) -> Outcome<Self> {
        Self::begin_as(Asker::Command, store, header, u64::MAX)
    }

    fn begin_as(asker: Asker, store: History, mut header: RunHeader, limit: u64) -> Outcome<Self> {
        let what = format!("cannot begin a run in {}", Escaped::path(store.path()));
        header.time = now();
        header.notes_git = true;
        let begin = || {
            let _lock = store.lock()?;
            store.upgrade()?;
            store.fill_reserve();
            let number = store.numbers()?.last().map_or(1, |last| last.saturating_add(1));
            store.with_reserve(asker, || {
                Writer::in_dir(store.dir()).make_dir(named(number).as_name(), 0o700)?;
                Self::fill_dir(asker, &store, number, &header, limit).inspect_err(|_| _ = store.drop_run(number))
            })
        };
        let begun = begin().or_failed(what);
        begun.map_err(|failure| failure.remedy("make room there, or set XDG_STATE_HOME to another place"))
    }

    fn fill_dir(asker: Asker, store: &History, number: u64, header: &RunHeader, limit: u64) -> Result<Self> {
        let dir = store.run_dir(number)?;
        let in_use = FileLock::shared(dir.object().open_dir()?, Wait::Forever)?;
        let log = Writer::in_dir(&dir).create(name(LOG), OFlags::WRONLY, 0o600)?;
        let mut run = Self {
            in_use,
            alive: FileLock::exclusive(rustix::io::fcntl_dupfd_cloexec(&log, 0)?, Wait::Forever)?,
            log: Log::new(log, 0),
            notes: RunNotes::new(store, &dir),
            links: Links::default(),
            size: Writer::in_dir(&dir).create(name(SIZE), OFlags::WRONLY, 0o600)?,
            stated_size: 0,
            store: store.clone(),
            kept: Tally::default(),
            last_time: header.time,
            claimed: 0,
            is_crowded: false,
            has_told_of_full_disk: false,
            is_gone: false,
            has_repository: header.repository.is_some(),
            start: 0,
            asker,
            number,
            dir,
            limit,
        };
        run.write_size(RunSize::default())?;
        run.log.append(&json_line(header)?)?;
        run.start = run.log.end();
        Ok(run)
    }

    /// For the process that outlives the daemon. It notes the time, and lets readers see that the run has ended.
    pub fn note_end(&self) {
        let _ = Writer::on(self.log.file()).set_times(&NOW);
        self.alive.release();
        self.in_use.release();
    }

    /// For a daemon that will act as another user.
    pub fn give_to(&self, uid: u32) -> Result<()> {
        let reserve = self.store.pin_reserve();
        let mut parts = vec![&**self.dir.object(), self.log.file(), &self.size];
        parts.extend(&reserve);
        self.store.0.give_to(uid, &parts)
    }

    /// Writes a step. The limit refuses none.
    pub(super) fn append(&mut self, step: &UndoStep) -> Result<()> {
        let line = self.line_for(step)?;
        self.append_lines(&line)?;
        self.kept.has_destroyed |= matches!(step, UndoStep::Remove { state: Some(_), .. });
        Ok(())
    }

    /// The line of a step that is written next.
    pub(super) fn line_for(&mut self, step: &UndoStep) -> Result<Vec<u8>> {
        // The steps of several runs are merged by their times, so those of one must never go back.
        self.last_time = now().max(self.last_time + 1);
        json_line(&(self.last_time, step))
    }

    pub(super) fn append_lines(&mut self, lines: &[u8]) -> Result<()> {
        // A request that is still under way must not count on a log that has been removed.
        if self.is_gone {
            return Err(Errno::STALE);
        }
        if self.log.end() == self.start {
            // Runs that only make files would pile up otherwise. It does not matter if there is no room.
            let _ = self.make_room(lines.len() as u64, Droppable::Harmless);
        }
        self.store.with_reserve(self.asker, || self.log.append(lines))?;
        self.state_size();
        Ok(())
    }

    /// Writes a step that tells of what has happened. Without it a reader is only more careful.
    pub(super) fn add_note(&mut self, step: &UndoStep) -> Result<()> {
        self.append(step)
    }

    /// The name for a file of `bytes` that is about to be kept.
    pub(super) fn new_file(&mut self, bytes: u64, room: Room) -> Result<u64> {
        self.claim(bytes, room)?;
        self.kept.files += 1;
        Ok(self.kept.files)
    }

    /// Counts `bytes` that are about to be kept. `EDQUOT` if the limit refuses them.
    pub(super) fn claim(&mut self, bytes: u64, room: Room) -> Result<()> {
        match room {
            Room::Limited if self.kept.limited.saturating_add(bytes) > self.limit => return Err(Errno::DQUOT),
            Room::Optional if self.is_crowded => return Err(Errno::DQUOT),
            Room::Optional => self.make_room(bytes, Droppable::Harmless)?,
            // Once this run has deleted much, what earlier ones have deleted must fit within the limit.
            Room::Linked if self.kept.linked.saturating_add(bytes) > self.step() => {
                self.make_room(0, Droppable::Any)?
            }
            Room::Linked => {}
            Room::Limited | Room::Always => self.make_room(bytes, Droppable::Any)?,
        }
        let sum = match room {
            Room::Limited => &mut self.kept.limited,
            Room::Linked => &mut self.kept.linked,
            Room::Always | Room::Optional => &mut self.kept.other,
        };
        *sum = sum.saturating_add(bytes);
        self.kept.has_destroyed |= room != Room::Optional;
        self.state_size();
        Ok(())
    }

    /// Runs `write`, which adds a little to a file of the run. On a full disk it draws on the reserve, as the log does.
    pub(super) fn with_reserve(&self, write: impl FnMut() -> Result<()>) -> Result<()> {
        self.store.with_reserve(self.asker, write)
    }

    pub(super) fn position(&self) -> LogPosition {
        LogPosition {
            log_bytes: self.log.end(),
            kept: self.kept,
        }
    }

    /// Takes back what was written for a change that has failed.
    pub(super) fn go_back(&mut self, to: LogPosition) {
        // While the log names the files, they must stay.
        if self.log.cut_back(to.log_bytes).is_err() {
            return;
        }
        for file in to.kept.files + 1..=self.kept.files {
            let _ = Writer::in_dir(&self.dir).unlink(named(file).as_name());
        }
        self.kept = to.kept;
    }

    fn step(&self) -> u64 {
        STEP.min(self.limit / 64)
    }

    /// What the run has added to the disk.
    fn new_space(&self) -> u64 {
        (self.log.end().saturating_add(self.kept.limited)).saturating_add(self.kept.other)
    }

    /// Drops old runs until `more` bytes fit within the limit. Only with [`Droppable::Harmless`] can that give `EDQUOT`.
    fn make_room(&mut self, more: u64, droppable: Droppable) -> Result<()> {
        let needed = self.new_space().saturating_add(more);
        if needed <= self.claimed {
            return Ok(());
        }
        let wanted = needed.saturating_add(self.step());
        let room = match self.limit.checked_sub(wanted) {
            Some(room) => room,
            None if droppable == Droppable::Harmless => return Err(Errno::DQUOT),
            None if needed <= self.limit => self.limit - needed,
            // This run is over the limit by itself, which the loss of the others would not change.
            None => self.limit,
        };
        let _lock = self.store.lock()?;
        let chosen = self.store.choose_to_drop(self.number, room, droppable);
        self.is_crowded = chosen.is_err() && more <= self.step();
        for number in chosen? {
            // Someone may have begun to read it just now.
            if let Ok(_unused) = self.store.lock_if_unused(number) {
                let run = self.store.describe(number);
                self.store.drop_run(number)?;
                tracing::warn!("dropped {run} from the history, to stay within --undo-limit");
                self.notes.add(&RunNote::Dropped(run));
            }
        }
        self.claimed = wanted;
        Ok(())
    }

    /// Keeps the file `size` ahead of what the run takes, for other runs to read, also after a kill.
    fn state_size(&mut self) {
        let used = self.new_space().saturating_add(self.kept.linked);
        if used > self.stated_size {
            self.stated_size = used.saturating_add(self.step());
            let _ = self.write_size(RunSize {
                bytes: self.stated_size,
                ..RunSize::default()
            });
            self.tell_of_full_disk();
        }
    }

    fn write_size(&self, size: RunSize) -> Result<()> {
        rustix::io::pwrite(&self.size, size.text().as_bytes(), 0).map(drop)
    }

    /// Gives back the room that was not used. A run that has changed nothing leaves nothing. `uncounted` bytes were written
    /// without a claim.
    pub(super) fn end(&mut self, uncounted: u64) {
        let uncounted = uncounted + OVERHEAD.min(self.limit / 1024);
        let _ = self.write_size(RunSize {
            bytes: self
                .new_space()
                .saturating_add(self.kept.linked)
                .saturating_add(uncounted),
            is_tidy: true,
            is_harmless: !self.kept.has_destroyed,
        });
        if self.log.end() == self.start
            && !self.notes.has_news()
            && !self.has_repository
            && !self.is_gone
            && let Ok(_lock) = self.store.lock()
        {
            self.is_gone = true;
            let _ = self.store.drop_run(self.number);
        }
        self.tell_of_full_disk();
    }

    /// Whoever deletes files to make room gets none, and must learn why.
    fn tell_of_full_disk(&mut self) {
        if self.kept.linked > 0
            && self.asker == Asker::Mount
            && !self.has_told_of_full_disk
            && self.store.is_disk_full()
        {
            self.has_told_of_full_disk = true;
            tracing::warn!("{}, after this mount has ended", how_to_let_go(&[self.number], ""));
        }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
