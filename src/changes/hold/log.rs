//! The log of held changes: a header, and then a line of JSON for each change to the table.
//!
//! Every holding mount of the root reads and writes it. One `fstat` tells each whether another has added anything.

use std::path::{Path, PathBuf};

use derive_more::{Display, From};
use rustix::fs::OFlags;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::record::{HeldTable, LogStep};
use crate::changes::store::{Log, Store, json_line, name};
use crate::contain::door::Writer;
use crate::sys::path::exact_path;
use crate::sys::storage::{FormatError, parse_versioned};

/// Each format has all the steps of the one before, so an older log only needs a new header.
const FORMAT: u32 = 2;
pub const LOG: &str = "log";
/// The log is written anew once it has this many lines more than twice what it needs.
const SLACK: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Header {
    format: u32,
    #[serde(with = "exact_path")]
    pub root: PathBuf,
}

#[derive(Debug, Display, From)]
pub enum LogError {
    #[from]
    Os(Errno),
    #[display("it has format {_0}, and this rootbound knows only those up to {FORMAT}")]
    TooNew(u32),
    #[display("it is damaged: {_0}")]
    Damaged(String),
}

pub struct HeldLog {
    log: Log,
    /// How many lines `header` and `table` stand for.
    lines: usize,
    pub header: Header,
    pub table: HeldTable,
}

impl HeldLog {
    pub fn open(store: &Store) -> Result<Self, LogError> {
        let (pinned, stat) = store.dir().inspect(&name(LOG).into())?;
        let mut log = Self {
            log: Log::new(Writer::on(&pinned).open(&stat, OFlags::RDWR)?, 0),
            lines: 0,
            header: Header::default(),
            table: HeldTable::default(),
        };
        log.read_new_lines()?;
        if log.lines == 0 {
            return Err(LogError::Damaged("its log has no header".into()));
        }
        Ok(log)
    }

    /// Gives `store` a new log in one step, which says that `root` has `table`. The caller holds the store's lock.
    pub fn replace(store: &Store, root: &Path, table: &HeldTable) -> rustix::io::Result<()> {
        let mut text = json_line(&Header {
            format: FORMAT,
            root: root.into(),
        })?;
        for step in table.steps() {
            text.extend(json_line(&[step])?);
        }
        store.replace(LOG, &text)
    }

    pub fn is_current(&self) -> bool {
        rustix::fs::fstat(self.log.file()).is_ok_and(|now| now.st_nlink > 0 && now.st_size as u64 == self.log.end())
    }

    pub fn refresh(&mut self, store: &Store) -> Result<(), LogError> {
        let now = self.log.file().stat()?;
        if now.nlink == 0 || now.size < self.log.end() {
            *self = Self::open(store)?;
        }
        self.read_new_lines()
    }

    /// The caller holds the store's lock, and has refreshed since it took it.
    pub fn append(&mut self, store: &Store, steps: Vec<LogStep>) -> rustix::io::Result<()> {
        // Whatever is still unread is a line that a killed process has left unfinished.
        if !self.is_current() {
            self.log.cut_back(self.log.end())?;
        }
        self.log.append(&json_line(&steps)?)?;
        self.lines += 1;
        steps.into_iter().for_each(|step| self.table.apply(step));
        // An entry takes two lines in a new log: its own, and that of its seal.
        let needed = 2 * self.table.entries.len() + self.table.shown.as_ref().map_or(0, |shown| shown.len());
        if self.lines > 2 * needed + SLACK || self.header.format < FORMAT {
            // If this fails, the long log is still right.
            let _ = Self::replace(store, &self.header.root, &self.table);
        }
        Ok(())
    }

    fn read_new_lines(&mut self) -> Result<(), LogError> {
        self.log.read_new_lines(|line| {
            let number = self.lines + 1;
            let damaged = || LogError::Damaged(format!("line {number} of its log cannot be read"));
            if number == 1 {
                self.header = parse_versioned(line, FORMAT).map_err(|error| match error {
                    FormatError::Unknown(format) => LogError::TooNew(format),
                    FormatError::Damaged(_) => damaged(),
                })?;
            } else {
                let steps: Vec<LogStep> = serde_json::from_slice(line).map_err(|_| damaged())?;
                steps.into_iter().for_each(|step| self.table.apply(step));
            }
            self.lines = number;
            Ok(())
        })
    }
}
