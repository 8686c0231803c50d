//! The user's private runtime directory, with a record, a control socket and a log for each mount.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::PolicySource;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::mount_table::Mount;
use crate::sys::path::{Escaped, exact_path};
use crate::sys::storage::make_private_dir;

pub const RECORD_VERSION: u32 = 1;

/// What is known of a mount without asking its daemon. It outlives a crash, and another release may read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub id: String,
    pub pid: u32,
    /// The pid of the daemon's supervisor.
    pub supervisor: Option<u32>,
    #[serde(with = "exact_path")]
    pub root: PathBuf,
    #[serde(with = "exact_path")]
    pub mountpoint: PathBuf,
    /// `major:minor` of the mount.
    pub device: String,
    /// How many of the mount point's last components were made for the mount.
    pub created_levels: usize,
    pub policy: Option<PolicySource>,
    /// The name of the run, for the mount of a sandbox.
    pub run: Option<String>,
    /// With `--undo`, its number in the root's history.
    pub undo_run: Option<u64>,
}

impl Record {
    /// Whether `mount` is the one that this record was written for.
    pub fn describes(&self, mount: &Mount) -> bool {
        mount.is_rootbound() && mount.mountpoint == self.mountpoint && mount.device == self.device
    }
}

/// The open runtime directory. Its files are `ID.json`, `ID.sock` and `ID.log`.
pub struct Registry {
    path: PathBuf,
    dir: File,
}

/// An id with its files. They are removed again unless the record gets published.
pub struct Reservation<'a> {
    registry: &'a Registry,
    pub id: String,
    published: bool,
}

pub fn random_id() -> Outcome<String> {
    crate::sys::random_hex::<4>().or_failed("cannot get random bytes")
}

impl Registry {
    /// Makes the directory if it is missing, and closes it to other users.
    pub fn open() -> Outcome<Self> {
        let uid = rustix::process::geteuid().as_raw();
        let variable = |name| Some(PathBuf::from(std::env::var_os(name)?)).filter(|path| path != Path::new(""));
        // After `su` or `sudo`, `XDG_RUNTIME_DIR` may still name another user's directory.
        let is_own = |dir: &PathBuf| dir.metadata().is_ok_and(|found| found.uid() == uid);
        let path = variable("ROOTBOUND_RUNTIME_DIR").unwrap_or_else(|| {
            let system = (uid == 0).then(|| PathBuf::from("/run")).filter(is_own);
            match system.or_else(|| variable("XDG_RUNTIME_DIR").filter(is_own)) {
                Some(dir) => dir.join("rootbound"),
                None => format!("/tmp/rootbound-{uid}").into(),
            }
        });
        let what = format!("cannot use the runtime directory {}", Escaped::path(&path));
        let remedy =
            |failure: Failure| failure.remedy("set ROOTBOUND_RUNTIME_DIR to a directory that only you can enter");
        let open = || {
            make_private_dir(&path)?;
            let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
            File::options().read(true).custom_flags(flags).open(&path)
        };
        let dir = open().or_failed(&what).map_err(remedy)?;
        // In /tmp another user may have made the directory first, and could then pose as any daemon.
        let found = dir.metadata().or_failed(&what)?;
        if found.uid() != uid {
            return Err(remedy(Failure::failed(format!("{what}: it belongs to another user"))));
        }
        if found.mode() & 0o077 != 0 {
            rustix::fs::fchmod(&dir, rustix::fs::Mode::RWXU).or_failed(&what)?;
        }
        Ok(Self {
            path: path.canonicalize().or_failed(&what)?,
            dir,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A new id for a mount.
    pub fn reserve(&self) -> Outcome<Reservation<'_>> {
        Ok(Reservation {
            registry: self,
            id: random_id()?,
            published: false,
        })
    }

    /// Every record that can be read, of live and dead daemons alike.
    pub fn records(&self) -> Vec<Record> {
        let entries = std::fs::read_dir(&self.path).into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path());
        let records = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        let read = |path| serde_json::from_slice(&std::fs::read(path).ok()?).ok();
        records.filter_map(read).collect()
    }

    /// The root of the mount that the real path `dir` lies in.
    pub fn root_mounted_around(&self, dir: &Path) -> Option<PathBuf> {
        let mut records = self.records().into_iter();
        Some(records.find(|record| dir.starts_with(&record.mountpoint))?.root)
    }

    /// The socket's path by way of the directory's descriptor. A socket's address holds only 108 bytes, which the
    /// directory's own path may exceed.
    pub fn socket_path(&self, id: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{id}.sock", self.dir.as_raw_fd()).into()
    }

    pub fn log_path(&self, id: &str) -> PathBuf {
        self.file(id, "log")
    }

    /// Leaves the record and the log, which say what became of a crashed daemon.
    pub fn remove_socket(&self, id: &str) {
        let _ = std::fs::remove_file(self.file(id, "sock"));
    }

    pub fn remove(&self, id: &str) {
        for extension in ["json", "log", "sock"] {
            let _ = std::fs::remove_file(self.file(id, extension));
        }
    }

    fn file(&self, id: &str, extension: &str) -> PathBuf {
        self.path.join(format!("{id}.{extension}"))
    }
}

impl Reservation<'_> {
    /// The socket listens before the record appears, so a record without a listener means a dead daemon.
    pub fn publish(&mut self, record: &Record) -> Outcome<UnixListener> {
        let dir = Escaped::path(&self.registry.path);
        let what = format!("cannot write to the runtime directory {dir}");
        // The kernel reuses the number of a mount that is gone, and its record must not pass for this one's.
        for old in self.registry.records() {
            if old.mountpoint == record.mountpoint && old.device == record.device && !old.device.is_empty() {
                self.registry.remove(&old.id);
            }
        }
        let listener = UnixListener::bind(self.registry.socket_path(&self.id)).or_failed(&what)?;
        let private = rustix::fs::Mode::RUSR | rustix::fs::Mode::WUSR;
        rustix::fs::chmod(self.registry.socket_path(&self.id), private).or_failed(&what)?;
        let json = serde_json::to_vec(record).or_failed(&what)?;
        std::fs::write(self.registry.file(&self.id, "json"), json).or_failed(&what)?;
        self.published = true;
        Ok(listener)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if !self.published {
            self.registry.remove(&self.id);
        }
    }
}
