//! Reads a run's log, in either direction. A log may have millions of steps, so it is never in memory as a whole.

use std::ops::Range;

use super::left::LeftNotes;
use super::log::{RunHeader, TimedStep};
use super::store::{History, LOG};
use crate::contain::door::Object;
use crate::sys::backing::read_at;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::storage::FileLock;

/// How much is read at a time, unless one line is longer.
const CHUNK: u64 = 32 << 10;

/// A run, as its log tells it.
pub struct RecordedRun {
    pub number: u64,
    pub header: RunHeader,
    /// When its daemon ended. `None` while it lives.
    pub ended: Option<i128>,
    /// The steps up to this time are passed over.
    pub starts_after: i64,
    pub notes: LeftNotes,
    log: LogFile,
    /// Where the steps lie. What a live run adds later is left out.
    steps: Range<u64>,
    /// While this is locked, the run is not dropped to make room.
    _in_use: FileLock,
}

struct LogFile {
    file: Object,
    store: History,
    number: u64,
}

impl RecordedRun {
    /// `file` is the log, open for reading. `None` if its header was never finished.
    pub(super) fn open(
        store: &History,
        number: u64,
        file: Object,
        ended: Option<i128>,
        in_use: FileLock,
    ) -> Outcome<Option<Self>> {
        let store = store.clone();
        let log = LogFile { file, store, number };
        let size = log.file.stat().map_err(|errno| log.damaged(errno))?.size;
        let Some(first) = log.lines(0..size).next().transpose()? else {
            return Ok(None);
        };
        Ok(Some(Self {
            number,
            header: serde_json::from_slice(&first).map_err(|_| log.damaged("line 1 cannot be read"))?,
            ended,
            starts_after: i64::MIN,
            notes: LeftNotes::read(&log.store, number).map_err(|errno| log.damaged(errno))?,
            steps: first.len() as u64..size,
            log,
            _in_use: in_use,
        }))
    }

    /// Each with its time, the oldest first.
    pub fn steps(&self) -> impl Iterator<Item = Outcome<TimedStep>> {
        let steps = self.log.lines(self.steps.clone()).zip(2..).map(|(line, number)| {
            serde_json::from_slice(&line?).map_err(|_| self.log.damaged(format!("line {number} cannot be read")))
        });
        steps
            .filter(|step| self.counts(step))
            .filter_map(|step| self.complete(step))
    }

    /// The same, the newest first.
    pub fn steps_backwards(&self) -> impl Iterator<Item = Outcome<TimedStep>> {
        // Only reading from the start tells the number of a line.
        let damaged = || (self.steps().find_map(Result::err)).unwrap_or_else(|| self.log.damaged("it has changed"));
        let lines = self.log.lines_backwards(self.steps.clone());
        let steps = lines.map(move |line| serde_json::from_slice(&line?).map_err(|_| damaged()));
        steps
            .take_while(|step| self.counts(step))
            .filter_map(|step| self.complete(step))
    }

    fn complete(&self, step: Outcome<TimedStep>) -> Option<Outcome<TimedStep>> {
        step.map(|(time, step)| Some((time, self.notes.complete(step)?)))
            .transpose()
    }

    fn counts(&self, step: &Outcome<TimedStep>) -> bool {
        !step.as_ref().is_ok_and(|(time, _)| *time <= self.starts_after)
    }
}

impl LogFile {
    fn damaged(&self, why: impl ToString) -> Failure {
        self.store.damaged(format!("{}/{LOG}", self.number), &why.to_string())
    }

    /// The lines in `unread`, each with its newline. A last one without it counts for nothing.
    fn lines(&self, mut unread: Range<u64>) -> impl Iterator<Item = Outcome<Vec<u8>>> {
        in_batches(move || {
            let mut length = CHUNK;
            loop {
                let end = unread.end.min(unread.start + length);
                let lines = whole_lines(&self.read(unread.start..end)?);
                if !lines.is_empty() || end == unread.end {
                    unread.start += lines.iter().map(|line| line.len() as u64).sum::<u64>();
                    return Ok(lines);
                }
                length *= 2;
            }
        })
    }

    fn lines_backwards(&self, mut unread: Range<u64>) -> impl Iterator<Item = Outcome<Vec<u8>>> {
        in_batches(move || {
            let mut length = CHUNK;
            loop {
                let mut start = unread.start.max(unread.end.saturating_sub(length));
                let mut lines = whole_lines(&self.read(start..unread.end)?);
                lines.reverse();
                let is_all = start == unread.start;
                // The earliest line may have begun before `start`, so it waits for the next batch.
                if !is_all {
                    start += lines.pop().map_or(0, |line| line.len() as u64);
                }
                if !lines.is_empty() || is_all {
                    unread.end = start;
                    return Ok(lines);
                }
                length *= 2;
            }
        })
    }

    fn read(&self, range: Range<u64>) -> Outcome<Vec<u8>> {
        let mut text = vec![0; (range.end - range.start) as usize];
        let length = read_at(&self.file, &mut text, range.start).map_err(|errno| self.damaged(errno))?;
        text.truncate(length);
        Ok(text)
    }
}

fn whole_lines(text: &[u8]) -> Vec<Vec<u8>> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text).map(|newline| newline + 1);
    Vec::from_iter(ends.map(|end| text[std::mem::replace(&mut start, end)..end].to_vec()))
}

/// All that `read_batch` gives, until that is nothing or a failure.
fn in_batches<T>(mut read_batch: impl FnMut() -> Outcome<Vec<T>>) -> impl Iterator<Item = Outcome<T>> {
    let mut has_failed = false;
    let batches = std::iter::from_fn(move || match (!has_failed).then(&mut read_batch)? {
        Ok(batch) => (!batch.is_empty()).then(|| Vec::from_iter(batch.into_iter().map(Ok))),
        Err(failure) => {
            has_failed = true;
            Some(vec![Err(failure)])
        }
    });
    batches.flatten()
}
