//! The pinned root, and the proof that something pinned earlier is still beneath it.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::{Dir, Holder, Layer, Object};
use crate::sys::backing::{Filesystem, Stat};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, RelPath, real_directory};

#[derive(Clone)]
pub struct Root {
    dir: Dir,
    stat: Stat,
    /// Where the kernel said that the root was when it was pinned.
    location: Vec<u8>,
    lost: Arc<AtomicBool>,
}

impl Root {
    /// Pins the directory at `path`. It is never named by path again.
    pub fn open(path: &Path, cross_mounts: bool) -> Outcome<Self> {
        let real = real_directory(path, "root")?;
        crate::sys::distrust(&real);
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let what = format!("cannot open the root {}", Escaped::path(&real));
        let root = Self::from_fd(fs::open(&real, flags, Mode::empty()).or_bad_input(&what)?, cross_mounts)?;
        if root.path() != real {
            return Err(Failure::failed(format!("{what}: it moved meanwhile")).remedy("try again"));
        }
        Ok(root)
    }

    /// Takes a directory that is pinned already.
    pub fn from_fd(fd: OwnedFd, cross_mounts: bool) -> Outcome<Self> {
        let what = "cannot inspect the root (Linux 5.8 or later and a mounted /proc are needed)";
        let filesystem = Filesystem::of(&fd).or_failed(what)?;
        let object = Object::new(fd, filesystem, false);
        let stat = object.stat().or_failed(what)?;
        let location = object.location().or_failed(what)?;
        if stat.file_type != FileType::Directory || stat.mount_id == 0 {
            return Err(Failure::failed(what));
        }
        let dir = Dir {
            object: Arc::new(object),
            mount_id: (!cross_mounts).then_some(stat.mount_id),
            layer: None,
            view: None,
        };
        Ok(Self {
            dir,
            stat,
            location,
            lost: Arc::default(),
        })
    }

    /// Takes the top of an overlayfs mount that is attached nowhere.
    pub fn overlay(fd: OwnedFd, layer: Arc<dyn Layer>) -> Outcome<Self> {
        let mut root = Self::from_fd(fd, false)?;
        if root.location != b"/" {
            return Err(Failure::failed("this kernel gives no paths in a detached mount"));
        }
        root.dir.layer = Some(layer);
        Ok(root)
    }

    /// The same root, with what `holder` shows in it.
    pub fn viewed_through(&self, holder: Arc<dyn Holder>) -> Self {
        let mut root = self.clone();
        root.dir.view = Some((holder, RelPath::default()));
        root
    }

    pub fn holder(&self) -> Option<&Arc<dyn Holder>> {
        self.dir.view.as_ref().map(|(holder, _)| holder)
    }

    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    /// The root's metadata when it was pinned.
    pub fn stat(&self) -> &Stat {
        &self.stat
    }

    pub fn layer(&self) -> Option<&dyn Layer> {
        self.dir.layer.as_deref()
    }

    /// The root beneath an overlay, and otherwise this one.
    pub fn real(&self) -> &Self {
        self.layer().map_or(self, Layer::real_root)
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.real().location))
    }

    /// Fails, for good, once the root has been deleted, moved or replaced, or its overlay deleted.
    pub fn check(&self) -> Result<()> {
        let real = self.real();
        if real.path_of(&real.dir.object).is_some_and(|path| path.is_empty()) {
            return self.layer().map_or(Ok(()), Layer::check);
        }
        if !real.lost.swap(true, Ordering::Relaxed) {
            let root = Escaped(&real.location);
            tracing::error!(
                "the root {root} was deleted, moved or replaced, so no name can be used; unmount and mount again"
            );
        }
        Err(Errno::IO)
    }

    /// A directory that was pinned earlier, if it is at `path` right now. A descriptor keeps working wherever the host
    /// moves its directory, so no request uses one without this, except through an [`super::OpenDir`].
    pub(super) fn confirm(&self, object: Arc<Object>, path: &RelPath) -> Option<Dir> {
        let layer = self.layer().map(|top| top.below(path));
        let is_there = self.path_of(&object)? == path.bytes();
        let is_there = is_there && layer.as_ref().is_none_or(|layer| layer.confirm_dir(&object));
        is_there.then_some(Dir {
            object,
            mount_id: self.dir.mount_id,
            layer,
            view: self.dir.view.clone().map(|(holder, _)| (holder, path.clone())),
        })
    }

    /// Whether `object` has a name beneath the root right now. The kernel also gives a path for a file whose name was
    /// removed, and whose other names may all be outside. So that path has to lead back to the object.
    pub(super) fn contains(&self, object: &Object, stat: &Stat) -> bool {
        let Some(Ok(path)) = self.path_of(object).map(|path| RelPath::parse(&path)) else {
            return false;
        };
        let found = self.check().and_then(|()| self.dir.inspect(&path));
        found.is_ok_and(|(_, found)| found.identity == stat.identity)
    }

    /// The path below the root that the kernel gives for `object`. `None` also when it cannot say.
    fn path_of(&self, object: &Object) -> Option<Vec<u8>> {
        match object.location().ok()?.strip_prefix(&*self.location)? {
            _ if self.lost.load(Ordering::Relaxed) => None,
            rest if rest.is_empty() || self.location == b"/" => Some(rest.into()),
            rest => rest.strip_prefix(b"/").map(Vec::from),
        }
    }
}
