//! Writes a log on a thread of its own, so that a reader that stops, or a disk that hangs, stalls no request.
//!
//! While the log keeps up, a sender waits until its line is written. A refusal is then in the log before its caller
//! hears of it, and a kill cannot lose it. Once a line has taken too long, nobody waits until the log has caught up.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::LogFile;

/// How many bytes may wait for a log that has fallen behind. Further lines are dropped, and counted.
const MAX_WAITING: usize = 1 << 20;
/// How long a sender waits for its line.
const PATIENCE: Duration = Duration::from_millis(200);
/// How long the lines that still wait get when the process ends.
const LAST_CHANCE: Duration = Duration::from_millis(500);
const THREAD: &str = "log-writer";

pub struct Spool {
    /// What messages call this log.
    name: &'static str,
    file: Mutex<LogFile>,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    has_thread: bool,
    lines: VecDeque<Vec<u8>>,
    /// The length of `lines`, and of the line that is being written.
    bytes: usize,
    /// How many lines have been queued, and how many of those have been written or given up.
    queued: u64,
    done: u64,
    /// Set when a sender has waited in vain, until nothing is left to write.
    is_behind: bool,
    lost: u64,
    /// How many of the lost lines the daemon's log has told of.
    reported: u64,
}

impl Spool {
    /// Until [`Self::start_thread`], each sender writes its own line.
    pub fn new(name: &'static str, file: LogFile) -> Arc<Self> {
        Arc::new(Self {
            name,
            file: Mutex::new(file),
            queue: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    /// Call this once the process has forked and confined itself, which it can do only with one thread.
    pub fn start_thread(self: &Arc<Self>) -> io::Result<()> {
        let spool = Arc::clone(self);
        let thread = std::thread::Builder::new().name(THREAD.into());
        thread.spawn(move || spool.write_forever())?;
        self.queue.lock().has_thread = true;
        Ok(())
    }

    /// `line` ends with a newline.
    pub fn send(&self, line: Vec<u8>) {
        let mut queue = self.queue.lock();
        if !queue.has_thread {
            queue.lost += u64::from(self.file.lock().append(&line).is_err());
            return;
        }
        if queue.bytes + line.len() > MAX_WAITING {
            queue.lost += 1;
            return;
        }
        queue.bytes += line.len();
        queue.queued += 1;
        queue.lines.push_back(line);
        self.changed.notify_all();
        // The writer's own messages may come through here, and it must not wait for itself.
        if !queue.is_behind && std::thread::current().name() != Some(THREAD) {
            self.wait_for_queued(&mut queue, PATIENCE);
        }
    }

    /// How many lines were dropped, or could not be written.
    pub fn lost(&self) -> u64 {
        self.queue.lock().lost
    }

    /// Gives the waiting lines a moment before the process ends, and logs how many did not make it.
    pub fn finish(&self) {
        let mut queue = self.queue.lock();
        self.wait_for_queued(&mut queue, LAST_CHANCE);
        queue.lost += queue.queued - queue.done;
        self.report_losses(&mut queue);
    }

    fn wait_for_queued(&self, queue: &mut MutexGuard<'_, Queue>, limit: Duration) {
        let last = queue.queued;
        self.changed.wait_while_for(queue, |queue| queue.done < last, limit);
        queue.is_behind |= queue.done < last;
    }

    fn write_forever(&self) {
        let mut is_failing = false;
        let mut queue = self.queue.lock();
        loop {
            let Some(line) = queue.lines.pop_front() else {
                queue.is_behind = false;
                self.changed.wait(&mut queue);
                continue;
            };
            let written = MutexGuard::unlocked(&mut queue, || self.file.lock().append(&line));
            queue.bytes -= line.len();
            queue.done += 1;
            queue.lost += u64::from(written.is_err());
            self.changed.notify_all();

            let was_failing = std::mem::replace(&mut is_failing, written.is_err());
            match written {
                Ok(()) if queue.lines.is_empty() => self.report_losses(&mut queue),
                // This is said once, because the message may itself be a line of the log that fails.
                Err(error) if !was_failing => {
                    MutexGuard::unlocked(&mut queue, || {
                        tracing::error!("cannot write to the {}: {error}", self.name)
                    });
                }
                _ => {}
            }
        }
    }

    fn report_losses(&self, queue: &mut MutexGuard<'_, Queue>) {
        let name = self.name;
        let count = queue.lost - queue.reported;
        queue.reported = queue.lost;
        if count > 0 {
            MutexGuard::unlocked(queue, || {
                tracing::error!("lines lost from the {name}, which was not read or could not be written: {count}");
            });
        }
    }
}

/// The logging library hands over each message in one write.
impl Write for &Spool {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        self.send(message.to_vec());
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
