//! The versions that an overlay took from the root, which tell the host's changes from the overlay's.
//!
//! The file is a sequence of records that each end in NUL. A later record of a path replaces an earlier one:
//!
//! ```text
//! took MODE INODE LINKS SIZE MTIME CTIME PATH     decimal; MODE with its type bits; times in nanoseconds
//! busy PATH                                       apply has begun to make or replace a directory there
//! ```

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rustix::io::Errno;

use crate::changes::store::{Log, whole_records};
use crate::contain::door::Object;
use crate::sys::backing::{Stat, Version};
use crate::sys::path::RelPath;
use crate::sys::storage::FileLock;

/// The largest ledger that is read or written. It holds about two million paths of the usual length.
pub const MAX_LEDGER: u64 = 256 << 20;

/// What is known of one path. Without a version, the overlay saw nothing there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Base {
    pub version: Option<Version>,
    /// An `apply` has begun to make or replace a directory here.
    pub busy: bool,
}

/// For each path, what the root had there when the overlay copied or deleted it.
#[derive(Debug, Default)]
pub struct Ledger(pub BTreeMap<RelPath, Base>);

impl Ledger {
    /// Skips what it cannot read, such as a record that a crash cut short. A missing version makes a conflict.
    pub fn parse(content: &[u8]) -> Self {
        let mut ledger = Self::default();
        for record in whole_records(content, 0) {
            if let Some((path, version)) = record.strip_prefix(b"took ").and_then(parse_version) {
                let version = Some(version);
                ledger.0.insert(path, Base { version, busy: false });
            } else if let Some(path) = record.strip_prefix(b"busy ").and_then(|path| RelPath::parse(path).ok()) {
                ledger.0.entry(path).or_default().busy = true;
            }
        }
        ledger
    }

    /// What the overlay started from at `path`.
    pub fn base(&self, path: &RelPath) -> Base {
        self.0.get(path).copied().unwrap_or_default()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut content = Vec::new();
        for (path, base) in &self.0 {
            if let Some(version) = &base.version {
                content.extend(took(path, version));
            }
            if base.busy {
                content.extend(busy(path));
            }
        }
        content
    }
}

/// Appends to the ledger.
pub struct Recorder {
    log: Mutex<Log>,
    limit_logged: std::sync::Once,
    /// Keeps the overlay in use for as long as anything can be recorded.
    _lock: FileLock,
}

impl Recorder {
    /// `file` holds `content`, and is open for writing without `O_APPEND`.
    pub fn new(file: Object, content: &[u8], lock: FileLock) -> Self {
        let end = memchr::memrchr(0, content).map_or(0, |last| last as u64 + 1);
        Self {
            log: Mutex::new(Log::new(file, end)),
            limit_logged: std::sync::Once::new(),
            _lock: lock,
        }
    }

    pub fn took(&self, path: &RelPath, stat: &Stat) -> rustix::io::Result<()> {
        self.append(&took(path, &Version::of(stat)))
    }

    pub fn busy(&self, path: &RelPath) -> rustix::io::Result<()> {
        self.append(&busy(path))
    }

    fn append(&self, record: &[u8]) -> rustix::io::Result<()> {
        let mut log = self.log.lock();
        // A larger ledger would be refused when it is read, so the change is refused now.
        if log.end() + record.len() as u64 > MAX_LEDGER {
            self.limit_logged.call_once(|| {
                let limit = MAX_LEDGER >> 20;
                tracing::error!(
                    "the overlay's ledger has reached its limit of {limit} MiB, so no more of the root can be changed; \
                     unmount, and apply or discard some changes"
                );
            });
            return Err(Errno::DQUOT);
        }
        log.append(record)
    }
}

fn took(path: &RelPath, version: &Version) -> Vec<u8> {
    let fields = format!(
        "took {} {} {} {} {} {} ",
        version.mode, version.ino, version.nlink, version.size, version.mtime, version.ctime
    );
    [fields.as_bytes(), path.bytes(), b"\0"].concat()
}

fn busy(path: &RelPath) -> Vec<u8> {
    [b"busy ", path.bytes(), b"\0"].concat()
}

/// Reads what follows `took`. The path comes last, so it may hold spaces.
fn parse_version(record: &[u8]) -> Option<(RelPath, Version)> {
    fn number<T: std::str::FromStr>(field: Option<&[u8]>) -> Option<T> {
        std::str::from_utf8(field?).ok()?.parse().ok()
    }
    let mut fields = record.splitn(7, |&byte| byte == b' ');
    let version = Version {
        mode: number(fields.next())?,
        ino: number(fields.next())?,
        nlink: number(fields.next())?,
        size: number(fields.next())?,
        mtime: number(fields.next())?,
        ctime: number(fields.next())?,
    };
    Some((RelPath::parse(fields.next()?).ok()?, version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let fixture = b"took 33188 12 1 5 -7 1700000000000000001 a b/\n\xff\0busy a b/\n\xff\0busy d\0";
        let ledger = Ledger::parse(fixture);
        let version = Version {
            mode: 0o100644,
            ino: 12,
            nlink: 1,
            size: 5,
            mtime: -7,
            ctime: 1700000000000000001,
        };
        assert_eq!(
            ledger.base(&RelPath::parse(b"a b/\n\xff").unwrap()),
            Base {
                version: Some(version),
                busy: true
            }
        );
        assert_eq!(ledger.to_bytes(), fixture);
    }

    #[test]
    fn no_record_is_written_beyond_the_limit() {
        let file = tempfile::tempfile().unwrap();
        let filesystem = crate::sys::backing::Filesystem::of(&file).unwrap();
        let object = Object::new(file.try_clone().unwrap().into(), filesystem, true);
        let lock = FileLock::exclusive(file.try_clone().unwrap().into(), crate::sys::storage::Wait::Never).unwrap();
        let recorder = Recorder::new(object, b"", lock);
        let path = RelPath::parse(b"d").unwrap();
        recorder
            .log
            .lock()
            .cut_back(MAX_LEDGER - busy(&path).len() as u64)
            .unwrap();
        assert_eq!(recorder.busy(&path), Ok(()));
        assert_eq!(recorder.busy(&path), Err(Errno::DQUOT));
        assert_eq!(file.metadata().unwrap().len(), MAX_LEDGER);
    }

    #[test]
    fn torn_and_climbing_records_are_skipped() {
        assert!(
            Ledger::parse(b"busy ../x\0took 1 2\0took 33188 12 1 5 6 7 cut-shor")
                .0
                .is_empty()
        );
    }
}
