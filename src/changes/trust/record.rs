//! The two files of one repository's record: its [`Filter`], and a log of [`Fact`]s. Many processes use them at once.

use std::cell::Cell;
use std::time::Duration;

use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};
use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::facts::{Fact, Facts, Header, Time, VERSION};
use super::filter::Filter;
use crate::changes::store::{Log, Store, json_line, name};
use crate::contain::door::{Object, Writer};
use crate::sys::storage::{FileLock, Wait, parse_versioned};

pub const LOG_ENDING: &str = ".log";
pub const FILTER_ENDING: &str = ".filter";
const PATIENCE: Wait = Wait::UpTo(Duration::from_secs(60));
/// The log is written anew when it has grown by this much, and to twice its size.
const SLACK: u64 = 64 << 10;

pub struct Record {
    store: Store,
    /// The names of its files start with this.
    stem: String,
    pub filter: Filter,
    read: Mutex<ReadLog>,
    /// True while the thread that has it holds the lock on the filter's file.
    is_locked: ReentrantMutex<Cell<bool>>,
}

struct ReadLog {
    log: Log,
    header: Option<Header>,
    facts: Facts,
    /// The length of the second line, which has all that the log began with.
    first_size: u64,
}

/// Keeps all other threads and processes from changing a record. A thread that has it may take it again.
pub struct Locked<'a> {
    /// Only the thread's first has this.
    lock: Option<FileLock>,
    is_locked: ReentrantMutexGuard<'a, Cell<bool>>,
}

impl Record {
    /// `ENOENT` if there is none, and `EBADMSG` if it is damaged or too new.
    pub fn open(store: &Store, stem: &str) -> Result<Self> {
        let read = ReadLog::open(store, stem)?;
        let filter = open_file(store, stem, FILTER_ENDING).map_err(|errno| match errno {
            Errno::NOENT => Errno::BADMSG,
            errno => errno,
        });
        Ok(Self {
            store: store.clone(),
            stem: stem.into(),
            filter: Filter(filter?),
            read: Mutex::new(read),
            is_locked: ReentrantMutex::default(),
        })
    }

    /// Makes one that starts with `facts`, and with the members of `filters`. The caller holds the store's lock. The log
    /// comes last, so a kill leaves a whole record or none.
    pub fn make(store: &Store, stem: &str, made: Time, facts: &[Fact], filters: &[&Filter]) -> Result<Self> {
        store.replace(&format!("{stem}{FILTER_ENDING}"), b"")?;
        let filter = Filter(open_file(store, stem, FILTER_ENDING)?);
        filters.iter().try_for_each(|other| filter.add_all(other))?;
        let version = VERSION;
        write_log(store, stem, &Header { version, made }, facts)?;
        Self::open(store, stem)
    }

    pub fn made(&self) -> Time {
        self.read.lock().header.as_ref().map_or(0, |header| header.made)
    }

    /// Looks at the facts as they are now. `look` must not use the record.
    pub fn facts<T>(&self, look: impl FnOnce(&Facts) -> T) -> Result<T> {
        let mut read = self.read.lock();
        read.refresh(&self.store, &self.stem)?;
        Ok(look(&read.facts))
    }

    /// Adds all of `facts` or none.
    pub fn add(&self, facts: Vec<Fact>) -> Result<()> {
        if facts.is_empty() {
            return Ok(());
        }
        let _locked = self.lock()?;
        let mut read = self.read.lock();
        read.refresh(&self.store, &self.stem)?;
        read.log.append(&json_line(&facts)?)?;
        facts.into_iter().for_each(|fact| read.facts.apply(fact));
        if read.log.end() > 2 * read.first_size + SLACK
            && let Some(header) = &read.header
        {
            // If this fails, the log only stays longer.
            let _ = write_log(&self.store, &self.stem, header, &read.facts.all());
        }
        Ok(())
    }

    pub fn lock(&self) -> Result<Locked<'_>> {
        let is_locked = self.is_locked.lock();
        let mut lock = None;
        if !is_locked.get() {
            let file = open_file(&self.store, &self.stem, FILTER_ENDING)?;
            lock = Some(FileLock::exclusive(
                rustix::io::fcntl_dupfd_cloexec(&file, 0)?,
                PATIENCE,
            )?);
        }
        is_locked.set(true);
        Ok(Locked { lock, is_locked })
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // A child that another thread has just started has the descriptor too.
        self.lock.iter().for_each(FileLock::release);
        self.is_locked.set(self.lock.is_none());
    }
}

impl ReadLog {
    fn open(store: &Store, stem: &str) -> Result<Self> {
        let mut read = Self {
            log: Log::new(open_file(store, stem, LOG_ENDING)?, 0),
            header: None,
            facts: Facts::default(),
            first_size: 0,
        };
        read.read_on()?;
        if read.header.is_none() {
            return Err(Errno::BADMSG);
        }
        Ok(read)
    }

    fn refresh(&mut self, store: &Store, stem: &str) -> Result<()> {
        let stat = self.log.file().stat()?;
        if stat.nlink == 0 {
            *self = Self::open(store, stem)?;
        } else if stat.size > self.log.end() {
            self.read_on()?;
        }
        Ok(())
    }

    fn read_on(&mut self) -> Result<()> {
        self.log.read_new_lines(|line| {
            if self.header.is_none() {
                self.header = Some(parse_versioned(line, VERSION).or(Err(Errno::BADMSG))?);
                return Ok(());
            }
            let facts: Vec<Fact> = serde_json::from_slice(line).or(Err(Errno::BADMSG))?;
            facts.into_iter().for_each(|fact| self.facts.apply(fact));
            if self.first_size == 0 {
                self.first_size = line.len() as u64;
            }
            Ok(())
        })
    }
}

fn open_file(store: &Store, stem: &str, ending: &str) -> Result<Object> {
    let file = store.dir().pin(name(&format!("{stem}{ending}")))?;
    Writer::on(&file).open(&file.stat()?, OFlags::RDWR)
}

fn write_log(store: &Store, stem: &str, header: &Header, facts: &[Fact]) -> Result<()> {
    let text = [json_line(header)?, json_line(&facts)?].concat();
    // The records of other repositories are written under other locks.
    let stage = format!("{stem}.new");
    let written = store.replace_by_way_of(name(&stage), &format!("{stem}{LOG_ENDING}"), &text);
    written.map(drop)
}
