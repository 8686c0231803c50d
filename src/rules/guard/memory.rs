//! What the guard must still know in a later run: the remotes that callers have removed, and their links into packages.
//!
//! Each record is a file in the state directory. It is named after the root in which it was written, by that directory's
//! inode and birth time, and a path in it. So it follows a root that moves, and a new project at the same path has none.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::outside::OutsideThread;
use crate::contain::door::Root;
use crate::rules::Routes;
use crate::sys::backing::{Stat, nanoseconds};
use crate::sys::path::{Escaped, Name, RelPath};
use crate::sys::sha256;
use crate::sys::storage::{self, FileLock, FormatError, STAGE, Wait};

const VERSION: u32 = 1;
const MAX_RECORD: u64 = 4 << 20;
/// No path in a root has this spelling.
const PACKAGE_LINKS: &[u8] = b"/package-links";

#[derive(Clone)]
pub struct GuardMemory {
    /// `None` without a home.
    place: Option<PathBuf>,
    dir: OnceLock<Arc<File>>,
    pub outside: OutsideThread,
    root: Root,
    root_path: RelPath,
}

#[derive(Serialize, Deserialize)]
struct MemoryRecord<T> {
    version: u32,
    /// The path that it is about, only for people.
    about: String,
    content: T,
}

impl GuardMemory {
    /// `state_dir` is the real path of rootbound's. Nothing is opened or made yet.
    pub fn new(root: &Root, state_dir: Option<&Path>) -> Self {
        // A privileged daemon may work as the root's owner, who must not get at the records of other users.
        let place = state_dir.map(|state| state.join("guard").join(root.real().stat().uid.to_string()));
        Self {
            place,
            dir: OnceLock::new(),
            outside: OutsideThread::default(),
            root_path: RelPath::parse(root.path().as_os_str().as_encoded_bytes()).unwrap_or_default(),
            root: root.real().clone(),
        }
    }

    /// The metadata of the records' directory, whose stamp changes with any of them.
    pub fn stat(&self) -> Option<Stat> {
        let found = rustix::fs::statx(self.open().ok()?, c"", AtFlags::EMPTY_PATH, Stat::FIELDS);
        Some(Stat::new(&found.ok()?, true))
    }

    /// Where another `kind` of record lies for the root's owner. `None` without a home.
    pub fn place_for(&self, kind: &str) -> Option<PathBuf> {
        let place = self.place.as_ref()?;
        Some(place.parent()?.with_file_name(kind).join(place.file_name()?))
    }

    /// Makes and opens that directory. A daemon does so before it is confined.
    pub fn make(&self) -> io::Result<Arc<File>> {
        if let (None, Some(dir)) = (self.dir.get(), &self.place) {
            // The home of a service's account is often one that must not exist.
            if std::env::home_dir().is_some_and(|home| dir.starts_with(&home) && !home.exists()) {
                return Err(Errno::NOENT.into());
            }
            storage::make_private_dir(dir)?;
        }
        self.open()
    }

    /// That directory, if it exists.
    pub fn open(&self) -> io::Result<Arc<File>> {
        if let Some(dir) = self.dir.get() {
            return Ok(Arc::clone(dir));
        }
        let opened = File::open(self.place.as_ref().ok_or(Errno::NOENT)?)?;
        Ok(Arc::clone(self.dir.get_or_init(|| Arc::new(opened))))
    }

    /// The routes that callers have taken out of the config at the absolute `path`. `None` if no caller has ever taken
    /// anything from a config there, nor removed one.
    pub fn recall_config(&self, path: &RelPath) -> Result<Option<Routes>, String> {
        let mut top = path.clone();
        let mut all = None;
        // Any directory above it may have been the root of another run.
        while self.open().is_ok() && top.pop() {
            let Some(stat) = self.stat_of(&top) else { continue };
            let below = path.below(&top);
            if let Some(routes) = self.read(&name_of(&stat, below.bytes()))? {
                all.get_or_insert_with(Routes::default).add(routes);
            }
        }
        Ok(all)
    }

    /// Adds to what the config at `path` in the root has lost.
    pub fn remember_config(&self, path: &RelPath, lost: Routes) -> Result<(), String> {
        let _lock = self.lock()?;
        let name = name_of(self.root.stat(), path.bytes());
        let before: Option<Routes> = self.read(&name)?;
        // The record of a root further down ends with that directory, which a caller of this one can delete.
        let mut routes = self.recall_config(&self.root_path.concat(path))?.unwrap_or_default();
        routes.add(lost);
        if before.as_ref() == Some(&routes) {
            return Ok(());
        }
        self.write(&name, path, routes)
    }

    /// By their paths in the root.
    pub fn package_links(&self) -> Result<Vec<RelPath>, String> {
        let links = self.read(&name_of(self.root.stat(), PACKAGE_LINKS))?;
        Ok(links.unwrap_or_default())
    }

    /// Of the earlier links, those are kept that `is_link` still finds.
    pub fn add_package_links(&self, mut links: Vec<RelPath>, is_link: impl Fn(&RelPath) -> bool) -> Result<(), String> {
        let _lock = self.lock()?;
        links.sort();
        let mut earlier = self.package_links()?;
        earlier.retain(|link| links.binary_search(link).is_err() && is_link(link));
        links.extend(earlier);
        self.write(&name_of(self.root.stat(), PACKAGE_LINKS), &RelPath::default(), links)
    }

    fn stat_of(&self, dir: &RelPath) -> Option<Stat> {
        if *dir == self.root_path {
            return Some(*self.root.stat());
        }
        let found = rustix::fs::statx(rustix::fs::CWD, dir.on_host(), AtFlags::SYMLINK_NOFOLLOW, Stat::FIELDS);
        Some(Stat::new(&found.ok()?, true))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        // Where there is no such directory, nothing could be remembered.
        if self.open().is_err() {
            return Ok(None);
        }
        let read = || -> io::Result<T> {
            let mut text = Vec::new();
            let file = File::from(self.open_in_dir(name)?);
            file.take(MAX_RECORD).read_to_end(&mut text)?;
            match storage::parse_versioned(&text, VERSION) {
                Ok(MemoryRecord { content, .. }) => Ok(content),
                Err(FormatError::Unknown(_)) => Err(io::Error::other("a newer rootbound has written it")),
                Err(FormatError::Damaged(error)) => Err(error.into()),
            }
        };
        match read() {
            Ok(content) => Ok(Some(content)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(format!(
                "cannot read {}: {error}; delete it to start afresh",
                self.shown(name)
            )),
        }
    }

    /// Opens `name` for reading.
    fn open_in_dir(&self, name: &str) -> io::Result<OwnedFd> {
        let dir = self.open()?;
        let name = name.to_owned();
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        self.outside
            .run(move || Ok(rustix::fs::openat(&dir, name, flags, Mode::empty())?))
    }

    /// No other thread or process changes a record while the result lives.
    fn lock(&self) -> Result<FileLock, String> {
        let lock = || -> io::Result<FileLock> {
            self.make()?;
            Ok(FileLock::exclusive(self.open_in_dir(".")?, Wait::Forever)?)
        };
        lock().map_err(|error| self.unwritable(&error))
    }

    fn unwritable(&self, error: &io::Error) -> String {
        let dir = self.shown("");
        format!(
            "rootbound cannot remember that in {dir}: {error}; set XDG_STATE_HOME to a directory that you can write"
        )
    }

    fn write(&self, name: &str, about: &RelPath, content: impl Serialize) -> Result<(), String> {
        let record = MemoryRecord {
            version: VERSION,
            about: format!("/{}", self.root_path.concat(about)),
            content,
        };
        let write = || -> io::Result<()> {
            let text = serde_json::to_vec(&record)?;
            if text.len() as u64 > MAX_RECORD {
                return Err(Errno::FBIG.into());
            }
            let dir = self.open()?;
            let name = Name::new(name.as_bytes())?.to_buf();
            let stage = Name::new(STAGE.as_bytes())?;
            self.outside
                .run(move || storage::replace(dir, stage, name.as_name(), &text))?;
            Ok(())
        };
        write().map_err(|error| self.unwritable(&error))
    }

    fn shown(&self, name: &str) -> String {
        let dir = self.place.clone().unwrap_or_default();
        Escaped::path(&dir.join(name)).to_string()
    }
}

/// What a record is about, for telling whose it is.
pub struct RememberedPath {
    /// Where that was when the record was written.
    pub path: PathBuf,
    record: PathBuf,
}

impl RememberedPath {
    /// `None` if the file `record` cannot be read, or if its path had to be escaped.
    pub fn read(record: &Path) -> Option<Self> {
        let text = std::fs::read(record).ok()?;
        let MemoryRecord::<IgnoredAny> { about, .. } = storage::parse_versioned(&text, VERSION).ok()?;
        (!about.contains('\\')).then(|| Self {
            path: about.into(),
            record: record.into(),
        })
    }

    /// Whether the record was written in the root that has this inode number and birth time.
    pub fn is_in_root(&self, inode: u64, birth: Option<i64>) -> bool {
        let below = (self.path.ancestors()).filter_map(|top| self.path.strip_prefix(top).ok());
        let mut paths = below
            .map(|path| path.as_os_str().as_encoded_bytes())
            .chain([PACKAGE_LINKS]);
        paths.any(|path| self.record.ends_with(name_in(inode, birth.unwrap_or(0).into(), path)))
    }

    /// The record does not say where in its path the root ends.
    pub fn likely_root(&self) -> &Path {
        let git_dir = self.path.ancestors().find(|dir| dir.ends_with(".git"));
        git_dir.and_then(Path::parent).unwrap_or(&self.path)
    }
}

/// The name of the record for `path` beneath the directory `top`.
fn name_of(top: &Stat, path: &[u8]) -> String {
    name_in(top.identity.ino, top.btime.map_or(0, nanoseconds), path)
}

fn name_in(inode: u64, birth: i128, path: &[u8]) -> String {
    let key = [format!("{inode} {birth} ").as_bytes(), path].concat();
    format!("{}.json", &sha256(&key)[..32])
}
