//! The store's log: a header, and then a line of JSON for each change to the table.
//!
//! Lines are only appended, so a reader takes no lock, and one `fstat` tells it whether anything is new. A line without
//! its end is what a kill or a full disk left, and does not count.

use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::record::{HeldTable, LogStep};
use crate::changes::trees;
use crate::contain::door::{Dir, Object, Unguarded};
use crate::sys::path::{Name, exact_path};

/// Each format has all the steps of the one before, so an older log only needs a new header.
const FORMAT: u32 = 2;
pub const LOG: &[u8] = b"log";
const NEW_LOG: &[u8] = b"log.new";
/// The log is written anew once it has this many lines more than twice what it needs.
const SLACK: usize = 1000;

#[derive(Serialize, Deserialize)]
struct LogHeader {
    format: u32,
    #[serde(with = "exact_path")]
    root: PathBuf,
}

/// All that a later format must keep of the header.
#[derive(Deserialize)]
struct LogFormat {
    format: u32,
}

pub enum LogError {
    Os(Errno),
    TooNew(u32),
    Damaged(String),
}

pub struct HeldLog {
    file: Object,
    format: u32,
    /// How many bytes, and how many whole lines, `table` stands for.
    length: u64,
    lines: usize,
    pub root: PathBuf,
    pub table: HeldTable,
}

impl HeldLog {
    pub fn open(dir: &Dir) -> Result<Self, LogError> {
        let (pinned, stat) = dir.inspect(&Name::new(LOG)?.into())?;
        let mut log = Self {
            file: pinned.open(&stat, OFlags::RDWR | OFlags::APPEND)?,
            format: FORMAT,
            length: 0,
            lines: 0,
            root: PathBuf::new(),
            table: HeldTable::default(),
        };
        log.read_on()?;
        if log.lines == 0 {
            return Err(LogError::Damaged("its log has no header".into()));
        }
        Ok(log)
    }

    /// Gives `dir` a new log in one step, which says that `root` has `table`.
    pub fn replace(dir: &Dir, root: &Path, table: &HeldTable) -> rustix::io::Result<()> {
        let mut text = line(&LogHeader {
            format: FORMAT,
            root: root.into(),
        })?;
        for step in table.steps() {
            text.extend(line(&[step])?);
        }
        let (new, owner) = (Name::new(NEW_LOG)?, dir.object().stat()?);
        trees::remove_tree(dir, new)?;
        let file = dir.create(new, OFlags::WRONLY, 0o600)?;
        // Neither the umask of the last caller nor a review by root may lock the store's owner out.
        file.chmod(0o600)?;
        file.chown(Some(owner.uid), None)?;
        file.write_all(&text)?;
        rustix::fs::fsync(&file)?;
        dir.rename(new, dir, Name::new(LOG)?, RenameFlags::empty())
    }

    pub fn is_current(&self) -> bool {
        rustix::fs::fstat(&self.file).is_ok_and(|now| now.st_nlink > 0 && now.st_size as u64 == self.length)
    }

    pub fn refresh(&mut self, dir: &Dir) -> Result<(), LogError> {
        let now = self.file.stat()?;
        if now.nlink == 0 || now.size < self.length {
            *self = Self::open(dir)?;
        }
        self.read_on()
    }

    /// The caller holds the store's lock, and has refreshed since it took it.
    pub fn append(&mut self, dir: &Dir, steps: Vec<LogStep>) -> rustix::io::Result<()> {
        let text = line(&steps)?;
        if !self.is_current() {
            rustix::fs::ftruncate(&self.file, self.length)?;
        }
        self.file.write_all(&text)?;
        (self.length, self.lines) = (self.length + text.len() as u64, self.lines + 1);
        steps.into_iter().for_each(|step| self.table.apply(step));
        // An entry takes two lines in a new log: its own, and that of its seal.
        let needed = 2 * self.table.entries.len() + self.table.shown.as_ref().map_or(0, |shown| shown.len());
        if self.lines > 2 * needed + SLACK || self.format < FORMAT {
            // If this fails, the long log is still right.
            let _ = Self::replace(dir, &self.root, &self.table);
        }
        Ok(())
    }

    fn read_on(&mut self) -> Result<(), LogError> {
        let file = std::fs::File::from(self.file.as_fd().try_clone_to_owned()?);
        let (mut reader, mut text) = (BufReader::new(file), Vec::new());
        reader.seek(SeekFrom::Start(self.length))?;
        while reader.read_until(b'\n', &mut text)? > 0 && text.ends_with(b"\n") {
            self.take_line(&text)?;
            (self.length, self.lines) = (self.length + text.len() as u64, self.lines + 1);
            text.clear();
        }
        Ok(())
    }

    fn take_line(&mut self, text: &[u8]) -> Result<(), LogError> {
        let number = self.lines + 1;
        let damaged = |_| LogError::Damaged(format!("line {number} of its log cannot be read"));
        if self.lines > 0 {
            let steps: Vec<LogStep> = serde_json::from_slice(text).map_err(damaged)?;
            steps.into_iter().for_each(|step| self.table.apply(step));
            return Ok(());
        }
        match serde_json::from_slice(text).map_err(damaged)? {
            LogFormat {
                format: format @ 1..=FORMAT,
            } => {
                self.format = format;
                self.root = serde_json::from_slice::<LogHeader>(text).map_err(damaged)?.root
            }
            LogFormat { format } => return Err(LogError::TooNew(format)),
        }
        Ok(())
    }
}

fn line(value: &impl Serialize) -> rustix::io::Result<Vec<u8>> {
    let mut text = serde_json::to_vec(value).map_err(|_| Errno::INVAL)?;
    text.push(b'\n');
    Ok(text)
}

impl From<Errno> for LogError {
    fn from(errno: Errno) -> Self {
        Self::Os(errno)
    }
}

impl From<std::io::Error> for LogError {
    fn from(error: std::io::Error) -> Self {
        Self::Os(Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }
}

impl std::fmt::Display for LogError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Os(errno) => errno.fmt(f),
            Self::TooNew(format) => write!(
                f,
                "it has format {format}, and this rootbound knows only those up to {FORMAT}"
            ),
            Self::Damaged(why) => write!(f, "it is damaged: {why}"),
        }
    }
}
