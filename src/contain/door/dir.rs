//! Looks names up. Each system call starts at a pinned directory, and takes a [`Name`] or a [`RelPath`], which
//! hold no `..`. None follows a symlink. So nothing that is found here lies outside that directory (promise 1).

use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

use super::{Holder, Layer, Listing, Object};
use crate::sys;
use crate::sys::backing::Stat;
use crate::sys::path::{Name, NameBuf, RelPath};

/// How much of a path one system call takes, with room for one more name under `PATH_MAX`.
const PATH_CHUNK: usize = 3800;

#[derive(Clone)]
pub struct Dir {
    pub(super) object: Arc<Object>,
    /// The mount that operations must stay on, or `None` if they may enter others.
    pub(super) mount_id: Option<u64>,
    pub(super) layer: Option<Arc<dyn Layer>>,
    /// With `--hold`: who may show something else under a name here, and the path of this directory.
    pub(super) view: Option<(Arc<dyn Holder>, RelPath)>,
}

impl std::fmt::Debug for Dir {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.object().fmt(f)
    }
}

impl Dir {
    pub fn crosses_mounts(&self) -> bool {
        self.mount_id.is_none()
    }

    pub fn object(&self) -> &Arc<Object> {
        &self.object
    }

    /// The same directory as the host has it, without what is held.
    pub fn bare(&self) -> Self {
        Self {
            view: None,
            ..self.clone()
        }
    }

    /// What is shown instead of what the host has, which is `found`. `path` gives its path from that of this directory.
    fn stand_in(&self, path: impl Fn(&RelPath) -> RelPath, found: Result<&Stat>) -> Result<Option<(Object, Stat)>> {
        match (&self.view, found) {
            (Some((holder, at)), Ok(_) | Err(Errno::NOENT)) => holder.stand_in(&path(at), found.ok()),
            _ => Ok(None),
        }
    }

    /// `EXDEV` means that another filesystem is mounted on `name`.
    pub fn stat(&self, name: Name<'_>) -> Result<Stat> {
        self.stat_listed(name, None)
    }

    /// The same, with the inode number that a listing has just given for `name`.
    pub(super) fn stat_listed(&self, name: Name<'_>, listed_ino: Option<u64>) -> Result<Stat> {
        let found = self.stat_bare(name, listed_ino);
        let held = self.stand_in(|at| at.join(name), found.as_ref().map_err(|errno| *errno))?;
        held.map_or(found, |held| Ok(held.1))
    }

    fn stat_bare(&self, name: Name<'_>, listed_ino: Option<u64>) -> Result<Stat> {
        let filesystem = self.object.filesystem();
        let mut flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        match self.mount_id {
            // statx enters mounts. Unsynchronised, it cannot hang on one, and the mount id gives it away.
            Some(_) if filesystem.local => flags |= AtFlags::STATX_DONT_SYNC,
            Some(_) => return Ok(self.bare().inspect(&name.into())?.1),
            None => {}
        }
        let stat = Stat::new(
            &fs::statx(&self.object, name.bytes(), flags, Stat::FIELDS)?,
            filesystem.stable_birth,
        );
        match &self.layer {
            _ if self.mount_id.is_some_and(|id| id != stat.mount_id) => Err(Errno::XDEV),
            Some(layer) => layer.confirm_stat(name, stat, listed_ino),
            None => Ok(stat),
        }
    }

    /// Like [`Self::stat`], with `None` for a missing name.
    pub fn find(&self, name: Name<'_>) -> Result<Option<Stat>> {
        match self.stat(name) {
            Err(Errno::NOENT) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Pins whatever `name` is, a symlink too, without opening it.
    pub fn pin(&self, name: Name<'_>) -> Result<Object> {
        match self.view {
            Some(_) => Ok(self.inspect(&name.into())?.0),
            None => self.pin_path(&name.into(), OFlags::PATH),
        }
    }

    /// The same for a path that is short enough for one system call, and with the metadata of what was pinned.
    pub fn inspect(&self, path: &RelPath) -> Result<(Object, Stat)> {
        let found = self.open_beneath(path.bytes(), OFlags::PATH, 0);
        let found = found.and_then(|object| self.confirmed(path, object));
        let stat = found.as_ref().map(|found| &found.1).map_err(|errno| *errno);
        self.stand_in(|at| at.concat(path), stat)?.map_or(found, Ok)
    }

    /// Opens the file at `path` for reading. The kernel refuses anything but a regular file, without opening it.
    pub fn open_regular(&self, path: &RelPath) -> Result<(Object, Stat)> {
        if matches!(&self.view, Some((holder, at)) if holder.may_replace(&at.concat(path))) {
            return Err(Errno::STALE);
        }
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let dir = self.object.as_fd();
        let how = self.resolve_flags();
        let fd = path
            .bytes()
            .into_with_c_str(|path| sys::open_regular(dir, path, flags, how))?;
        self.confirmed(path, self.object.derive(fd, true))
    }

    pub fn pin_dir(&self, name: Name<'_>) -> Result<Self> {
        self.descend(&name.into())
    }

    /// Pins the directory at `path`, of any length.
    pub fn descend(&self, path: &RelPath) -> Result<Self> {
        let mut dir = self.clone();
        for chunk in path.chunks(PATH_CHUNK) {
            dir.object = Arc::new(dir.pin_path(&chunk, OFlags::PATH | OFlags::DIRECTORY)?);
            dir.layer = dir.layer.map(|layer| layer.below(&chunk));
            dir.view = dir.view.map(|(holder, at)| (holder, at.concat(&chunk)));
        }
        Ok(dir)
    }

    /// Pins the directory that holds the last name of `path`, and returns that name.
    pub fn descend_to_parent<'a>(&self, path: &'a RelPath) -> Result<(Self, Name<'a>)> {
        let (parent, name) = path.split_last().ok_or(Errno::INVAL)?;
        Ok((self.descend(&parent)?, name))
    }

    pub fn read_link(&self, name: Name<'_>) -> Result<Vec<u8>> {
        self.pin(name)?.read_link()
    }

    pub(super) fn list(&self) -> Result<Listing> {
        Ok(Listing::open(&self.object)?.or(self.layer.as_ref().and_then(|layer| layer.upper_half())))
    }

    /// Every name in the directory, with its type if the filesystem tells it.
    pub fn names(&self) -> Result<Vec<(NameBuf, FileType)>> {
        let mut names = self.list()?.names()?;
        if let Some(layer) = &self.layer {
            layer.complete(&self.bare(), &mut names)?;
        }
        if let Some((holder, at)) = &self.view {
            holder.correct(at, &mut names)?;
        }
        Ok(names)
    }

    pub fn sync(&self) -> Result<()> {
        fs::fsync(self.object.open_dir()?)
    }

    pub fn sync_filesystem(&self) -> Result<()> {
        fs::syncfs(self.object.open_dir()?)
    }

    /// How every name is opened. With `O_PATH` nothing happens to the object, even if it is a device or a FIFO.
    pub(super) fn open_beneath(&self, path: &[u8], flags: OFlags, mode: u32) -> Result<Object> {
        let all_flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(mode);
        let fd = fs::openat2(&self.object, path, all_flags, mode, self.resolve_flags())?;
        Ok(self.object.derive(fd, !flags.contains(OFlags::PATH)))
    }

    fn resolve_flags(&self) -> ResolveFlags {
        let mut how = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        how.set(ResolveFlags::NO_XDEV, self.mount_id.is_some());
        how
    }

    fn pin_path(&self, path: &RelPath, flags: OFlags) -> Result<Object> {
        let object = self.open_beneath(path.bytes(), flags, 0)?;
        match self.layer {
            Some(_) => Ok(self.confirmed(path, object)?.0),
            None => Ok(object),
        }
    }

    fn confirmed(&self, path: &RelPath, object: Object) -> Result<(Object, Stat)> {
        let stat = object.stat()?;
        match &self.layer {
            Some(layer) => layer.confirm(path, object, stat),
            None => Ok((object, stat)),
        }
    }
}
