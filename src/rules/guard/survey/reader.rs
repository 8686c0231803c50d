//! Reads the host's files for a survey, by absolute paths, and notes what the result depends on.
//!
//! Links are followed here one by one, as the host's kernel would follow them, since each step in the root must be guarded.

use std::path::PathBuf;
use std::sync::OnceLock;

use foldhash::HashSet;
use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::after_changes::{PlannedChanges, PlannedFile};
use crate::contain::door::{Dir, Object, Root};
use crate::git::host_dir;
use crate::rules::guard::{GuardMemory, MAX_CONFIG};
use crate::rules::{GuardedPlace, PlaceRole, ruling_by_name};
use crate::sys::backing::{Identity, Kind, Stat};
use crate::sys::failure::Outcome;
use crate::sys::path::{MAX_LINKS, Name, NameBuf, RelPath, absolute_spelling, components};

pub struct HostFiles {
    pub memory: GuardMemory,
    /// The system's and the user's git configs.
    pub user_configs: Vec<PathBuf>,
    pub root: Root,
    pub root_path: RelPath,
    /// The directory `/`.
    host: Dir,
    pub mount_point: OnceLock<RelPath>,
    pub disregarded_links: Mutex<HashSet<Identity>>,
    /// These are taken to have landed. A mount has none.
    pub planned: PlannedChanges,
}

/// What a path was like when a survey looked at it. If it changes, the survey is done again.
pub enum Dependency {
    /// Only which object is there mattered.
    Found(RelPath, Result<Identity>),
    /// So did its content, which this is the stamp of.
    Read(RelPath, Identity, u64),
    /// The stamp of the guard's memory.
    Memory(Option<u64>),
    /// It had only just changed, and could do so again without getting another stamp.
    Unsettled,
}

/// One survey under way.
pub struct Reader<'a> {
    pub files: &'a HostFiles,
    pub places: Vec<GuardedPlace>,
    pub dependencies: Vec<Dependency>,
    pub names_listed: usize,
    /// Something could not be read, so there may be more places.
    pub is_incomplete: bool,
    /// A config that could not be read or parsed.
    pub bad_config: Option<RelPath>,
}

impl HostFiles {
    pub fn new(root: &Root, memory: GuardMemory, user_configs: Vec<PathBuf>) -> Outcome<Self> {
        Ok(Self {
            memory,
            user_configs,
            root: root.clone(),
            root_path: absolute_spelling(root.path()).unwrap_or_default(),
            host: host_dir()?,
            mount_point: OnceLock::new(),
            disregarded_links: Mutex::default(),
            planned: PlannedChanges::default(),
        })
    }

    /// The same files, as they will be after the `planned` changes.
    pub fn after(&self, planned: PlannedChanges) -> Self {
        Self {
            memory: self.memory.clone(),
            user_configs: self.user_configs.clone(),
            root: self.root.clone(),
            root_path: self.root_path.clone(),
            host: self.host.clone(),
            mount_point: self.mount_point.clone(),
            disregarded_links: Mutex::default(),
            planned,
        }
    }

    /// `None` if `path` stays as it is.
    fn planned_at(&self, path: &RelPath) -> Option<Result<&PlannedFile>> {
        if self.planned.is_empty() {
            return None;
        }
        Some(self.planned.get(&self.in_root(path)?)?.as_ref().ok_or(Errno::NOENT))
    }

    /// The path in the root of the absolute `path`, if it lies there.
    pub fn in_root(&self, path: &RelPath) -> Option<RelPath> {
        path.inside(&self.root_path)
    }

    pub fn absolute(&self, path_in_root: &RelPath) -> RelPath {
        self.root_path.concat(path_in_root)
    }

    /// No link is followed.
    pub fn stat(&self, path: &RelPath) -> Result<Stat> {
        if let Some(planned) = self.planned_at(path) {
            // A survey goes only by the type. With a time of change that is long past, its findings last.
            let mut stat = *self.root.stat();
            stat.file_type = planned?.file_type;
            stat.identity.kind = Kind::of(stat.file_type);
            stat.ctime.tv_sec = 0;
            return Ok(stat);
        }
        match self.split(path) {
            (top, below) if below.is_root() => top.object().stat(),
            (top, below) => Ok(top.inspect(&below)?.1),
        }
    }

    pub fn read_link(&self, path: &RelPath) -> Result<Vec<u8>> {
        match self.planned_at(path) {
            Some(planned) => planned?.link.clone().ok_or(Errno::INVAL),
            None => self.inspect(path)?.0.read_link(),
        }
    }

    fn inspect(&self, path: &RelPath) -> Result<(Object, Stat)> {
        let (top, below) = self.split(path);
        top.inspect(&below)
    }

    /// The directory from which the absolute `path` is opened, and the path from there.
    fn split(&self, path: &RelPath) -> (&Dir, RelPath) {
        match self.in_root(path) {
            Some(inside) => (self.root.dir(), inside),
            None => (&self.host, path.clone()),
        }
    }

    /// Runs `read` on a thread that Landlock lets read `path`. Those that serve requests can read only the root.
    fn reading<T: Send + 'static>(
        &self,
        path: &RelPath,
        read: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if path.starts_with(&self.root_path) {
            return read();
        }
        self.memory.outside.run(read)
    }
}

impl Dependency {
    pub fn holds(&self, files: &HostFiles) -> bool {
        match self {
            Self::Found(path, before) => files.stat(path).map(|stat| stat.identity) == *before,
            Self::Read(path, identity, stamp) => {
                matches!(files.stat(path), Ok(now) if now.identity == *identity && now.stamp() == *stamp)
            }
            Self::Memory(stamp) => files.memory.stat().map(|now| now.stamp()) == *stamp,
            Self::Unsettled => false,
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a HostFiles) -> Self {
        Self {
            files,
            places: Vec::new(),
            dependencies: Vec::new(),
            names_listed: 0,
            is_incomplete: false,
            bad_config: None,
        }
    }

    /// Gives the absolute `path` a role, if that bears on the root.
    pub fn add(&mut self, path: &RelPath, role: PlaceRole) {
        let root = &self.files.root_path;
        let (path, role) = match (path.inside(root), root.inside(path), role) {
            (Some(inside), _, role) => (inside, role),
            // The whole root lies in that place.
            (None, Some(rest), PlaceRole::Like(other)) => (RelPath::default(), PlaceRole::Like(other.concat(&rest))),
            (None, Some(_), role @ PlaceRole::Obeyed(_)) => (RelPath::default(), role),
            _ => return,
        };
        self.places.push(GuardedPlace { path, role });
    }

    /// What kind of thing is at `path`.
    pub fn kind_at(&mut self, path: &RelPath) -> Option<Kind> {
        let found = self.files.stat(path).map(|stat| stat.identity);
        self.dependencies.push(Dependency::Found(path.clone(), found));
        self.present(found).map(|identity| identity.kind)
    }

    /// The content of the regular file at `path`.
    pub fn read(&mut self, path: &RelPath) -> Option<Vec<u8>> {
        if !self.stat_to_read(path)?.is_regular() {
            return None;
        }
        if let Some(Ok(planned)) = self.files.planned_at(path) {
            return self.present((planned.read)());
        }
        let (file, _) = self.present(self.files.inspect(path))?;
        let text = self.files.reading(path, move || file.read_all(MAX_CONFIG));
        self.present(text)
    }

    /// The names in the directory at `path`, once the planned changes have landed.
    pub fn list(&mut self, path: &RelPath) -> Vec<(NameBuf, Kind)> {
        if self.stat_to_read(path).is_none_or(|stat| stat.kind() != Kind::Dir) {
            return Vec::new();
        }
        let mut names = self.list_present(path);
        let planned = &self.files.planned;
        if !planned.is_empty()
            && let Some(dir) = self.files.in_root(path)
        {
            names.retain(|(name, _)| !planned.contains_key(&dir.join(name.as_name())));
            // Paths sort by their bytes, so `a-b` comes between `a` and `a/b`.
            let near = planned.range(&dir..);
            for (path, file) in near.take_while(|(path, _)| path.bytes().starts_with(dir.bytes())) {
                if let (Some((parent, name)), Some(file)) = (path.split_last(), file)
                    && parent == dir
                {
                    names.push((name.to_buf(), Kind::of(file.file_type)));
                }
            }
        }
        names
    }

    fn list_present(&mut self, path: &RelPath) -> Vec<(NameBuf, Kind)> {
        let (top, below) = self.files.split(path);
        let Some(dir) = self.present(top.descend(&below)) else {
            return Vec::new();
        };
        let with_kinds = move || {
            let mut names = Vec::new();
            for (name, file_type) in dir.names()? {
                let kind = match file_type {
                    FileType::Unknown => dir.stat(name.as_name()).map_or(Kind::File, |stat| stat.kind()),
                    file_type => Kind::of(file_type),
                };
                names.push((name, kind));
            }
            Ok(names)
        };
        let names = self.present(self.files.reading(path, with_kinds)).unwrap_or_default();
        self.names_listed += names.len();
        names
    }

    /// The guard's memory. The survey depends on it from now on.
    pub fn memory(&mut self) -> &'a GuardMemory {
        self.dependencies.push(match self.files.memory.stat() {
            Some(stat) if !stat.is_settled() => Dependency::Unsettled,
            stat => Dependency::Memory(stat.map(|stat| stat.stamp())),
        });
        &self.files.memory
    }

    /// Makes the survey depend on the content of what is at `path`.
    fn stat_to_read(&mut self, path: &RelPath) -> Option<Stat> {
        let found = self.files.stat(path);
        // Most files are read just after their path was resolved, and one dependency will do.
        let identity = found.map(|stat| stat.identity);
        self.dependencies
            .pop_if(|last| matches!(last, Dependency::Found(seen, before) if seen == path && *before == identity));
        self.dependencies.push(match found {
            Ok(stat) if stat.is_settled() => Dependency::Read(path.clone(), stat.identity, stat.stamp()),
            Ok(_) => Dependency::Unsettled,
            Err(errno) => Dependency::Found(path.clone(), Err(errno)),
        });
        self.present(found)
    }

    /// The text of the link at `path`, unless a caller's git has checked that out.
    pub fn link_text(&mut self, path: &RelPath) -> Option<Vec<u8>> {
        if let Some(planned) = self.files.planned_at(path) {
            return planned.ok()?.link.clone();
        }
        let found = self.files.inspect(path);
        let identity = found.as_ref().map(|(_, stat)| stat.identity).map_err(|errno| *errno);
        // If a directory on the way is replaced, the dependency of what lies beneath it says so.
        if !identity.is_ok_and(|identity| identity.kind == Kind::Dir) {
            self.dependencies.push(Dependency::Found(path.clone(), identity));
        }
        let (link, stat) = self.present(found)?;
        if stat.kind() != Kind::Link || self.files.disregarded_links.lock().contains(&stat.identity) {
            return None;
        }
        self.present(link.read_link())
    }

    /// Where `text` leads from the directory `base`, also if that is missing. Each step in the root gets the role `way`.
    pub fn resolve(&mut self, base: &RelPath, text: &[u8], way: &PlaceRole) -> Option<RelPath> {
        let mut at = base.clone();
        let mut ahead = Vec::new();
        let mut next_text = Some(text.to_vec());
        for _ in 0..=MAX_LINKS {
            let Some(text) = next_text.take() else { return Some(at) };
            if text.starts_with(b"/") {
                at = RelPath::default();
            }
            ahead.extend(components(&text).rev().map(Vec::from));
            while next_text.is_none()
                && let Some(part) = ahead.pop()
            {
                next_text = self.step(&mut at, &part, way);
            }
        }
        None
    }

    /// The same for a path that the host's tools do not obey.
    pub fn resolve_unguarded(&mut self, base: &RelPath, text: &[u8]) -> Option<RelPath> {
        let count = self.places.len();
        let target = self.resolve(base, text, &PlaceRole::WayIntoPackages);
        self.places.truncate(count);
        target
    }

    /// Moves `at` on by one `part` of a path. If that is a link, `at` stays, and this returns the link's text.
    fn step(&mut self, at: &mut RelPath, part: &[u8], way: &PlaceRole) -> Option<Vec<u8>> {
        let Ok(name) = Name::new(part) else {
            at.pop();
            return None;
        };
        at.push(name);
        if self.files.mount_point.get() == Some(at) {
            *at = self.files.root_path.clone();
        }
        // The root's own path has no link in it.
        if self.files.root_path.starts_with(at) {
            return None;
        }
        let is_unguarded = |inside| ruling_by_name(&inside, Kind::Link).is_none();
        if self.files.in_root(at).is_some_and(is_unguarded) {
            self.add(at, way.clone());
        }
        let text = self.link_text(at)?;
        at.pop();
        Some(text)
    }

    /// `None` if nothing was found. Any other error leaves the survey incomplete.
    fn present<T>(&mut self, found: Result<T>) -> Option<T> {
        self.is_incomplete |= !matches!(found, Ok(_) | Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP));
        found.ok()
    }
}
