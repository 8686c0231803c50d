//! The pinned root, and the check that a pinned directory is still beneath it.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;

use super::layers::Layers;
use super::object::Terrain;
use super::{Dir, Object, Result, Stat};
use crate::failure::{Context, Failure, Outcome};
use crate::path::{Escaped, RelPath, real_directory};

pub(super) const OVERLAYFS: u32 = 0x794c_7630;

/// How long an overlay trusts a look at where the real root is, and at what is mounted in it. The watcher of a plain
/// mount takes about as long.
pub(super) const LATELY: Duration = Duration::from_micros(500);

/// Filesystems that can change without this kernel's knowledge: NFS, SMB, CIFS, SMB2, FUSE and virtiofs, 9p,
/// Ceph, AFS, kAFS, Lustre, GFS2, OCFS2 and vboxsf.
const REMOTE: [u32; 13] = [
    0x6969,
    0x517b,
    0xff53_4d42,
    0xfe53_4d42,
    0x6573_5546,
    0x0102_1997,
    0x00c3_6400,
    0x5346_414f,
    0x6b41_4653,
    0x0bd0_0bd0,
    0x0116_1970,
    0x7461_636f,
    0x786f_4256,
];

pub struct Root {
    dir: Dir,
    stat: Stat,
    /// What `/proc/self/fd` said of the root when it was pinned.
    location: Vec<u8>,
    lost: AtomicBool,
    checked: Mutex<Instant>,
    /// What lies beneath, if this is an overlay of the real root.
    layers: Option<Arc<Layers>>,
}

impl Root {
    /// Pins the directory at `path`. It is never named by path again.
    pub fn open(path: &Path, cross_mounts: bool) -> Outcome<Self> {
        let real = real_directory(path, "root")?;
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
        let fs_type = fs::fstatfs(&fd).or_failed(what)?.f_type as u32;
        // On overlayfs a file gets a new birth time when it is copied up.
        let terrain = Terrain {
            mount_id: None,
            stable_birth: fs_type != OVERLAYFS,
            local: !REMOTE.contains(&fs_type),
        };
        let mut object = Object {
            fd,
            terrain,
            opened: false,
            borrowed: None,
        };
        let stat = object.stat().or_failed(what)?;
        if stat.file_type != fs::FileType::Directory || stat.mount_id == 0 {
            return Err(Failure::failed(what));
        }
        object.terrain.mount_id = (!cross_mounts).then_some(stat.mount_id);
        let location = object
            .location(&mut [MaybeUninit::uninit(); 4096])
            .or_failed(what)?
            .to_vec();
        let (lost, checked) = (AtomicBool::new(false), Mutex::new(Instant::now()));
        Ok(Self {
            dir: Dir(Arc::new(object), None),
            stat,
            location,
            lost,
            checked,
            layers: None,
        })
    }

    /// Takes the top of an overlayfs mount of `layers` that is attached nowhere.
    pub fn overlay(fd: OwnedFd, layers: Layers) -> Outcome<Self> {
        let mut root = Self::from_fd(fd, false)?;
        if root.location != b"/" {
            return Err(Failure::failed(
                "this kernel does not say where things are in a detached mount",
            ));
        }
        let layers = Arc::new(layers);
        root.dir.1 = Some(layers.spot(RelPath::default()));
        root.layers = Some(layers);
        Ok(root)
    }

    /// The path in the real root of what is at `path`, if an overlay has renamed a directory above it.
    pub fn source_of(&self, path: &RelPath) -> Option<RelPath> {
        self.layers.as_ref()?.source_of(path)
    }

    pub fn is_overlay(&self) -> bool {
        self.layers.is_some()
    }

    /// Whether this is an overlay that has a view of the real root.
    pub fn has_view(&self) -> bool {
        self.layers.as_ref().is_some_and(|layers| layers.view.is_some())
    }

    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    /// The root's metadata when it was pinned.
    pub fn stat(&self) -> &Stat {
        &self.stat
    }

    /// The root beneath an overlay, and otherwise this one.
    pub fn real(&self) -> &Self {
        self.layers.as_ref().map_or(self, |layers| &layers.lower)
    }

    /// For an overlay, the path of the real root.
    pub fn path(&self) -> &Path {
        Path::new(std::ffi::OsStr::from_bytes(&self.real().location))
    }

    /// Whether the root's filesystem is built on another.
    pub fn is_stacked(&self) -> bool {
        !self.dir.0.terrain.stable_birth || !self.dir.0.terrain.local
    }

    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed)
    }

    /// Fails, for good, once the root has been deleted, moved or replaced.
    pub fn check(&self) -> Result<()> {
        if let Some(layers) = &self.layers {
            return layers
                .lower
                .check()
                .inspect_err(|_| self.lost.store(true, Ordering::Relaxed));
        }
        if self.holds(&self.dir, &RelPath::default()) {
            return Ok(());
        }
        if !self.lost.swap(true, Ordering::Relaxed) {
            tracing::error!(
                "the root {} was deleted, moved or replaced, so every request now fails; unmount and mount again",
                Escaped(&self.location)
            );
        }
        Err(Errno::IO)
    }

    /// Like [`Self::check`], but it trusts a check made just before.
    pub(super) fn check_lately(&self) -> Result<()> {
        let (mut checked, now) = (self.checked.lock(), Instant::now());
        if self.is_lost() || now - *checked > LATELY {
            self.check()?;
            *checked = now;
        }
        Ok(())
    }

    /// Whether `dir` is at `path` right now. A pinned descriptor keeps working wherever its directory goes, so
    /// every request asks this first. False also when the kernel cannot say, as for very long paths.
    pub fn holds(&self, dir: &Dir, path: &RelPath) -> bool {
        self.relative(&dir.0, |found| found == path.bytes())
            && self
                .layers
                .as_ref()
                .is_none_or(|layers| layers.vouches_for(path, &dir.0))
    }

    /// A directory that was pinned earlier, ready for one request, if it is at `path` right now.
    pub fn confirm(&self, dir: Dir, path: &RelPath) -> Option<Dir> {
        self.holds(&dir, path)
            .then(|| Dir(dir.0, self.layers.as_ref().map(|layers| layers.spot(path.clone()))))
    }

    /// Whether `object` has a name beneath the root right now. The kernel also gives a path for a file whose name was
    /// removed, and whose other names may all be outside. So that path has to lead back to the object.
    pub fn contains(&self, object: &Object, stat: &Stat) -> bool {
        self.relative(object, |path| {
            let found = RelPath::parse(path).and_then(|path| self.dir.pin_path(&path));
            found.is_ok_and(|(_, found)| found.identity == stat.identity)
        })
    }

    /// Whether `stat` is of something on the root's own mount.
    pub fn is_home(&self, stat: &Stat) -> bool {
        stat.mount_id == self.stat.mount_id
    }

    /// Whether inotify reports every change in `dir`.
    pub fn can_watch(&self, dir: &Dir, stat: &Stat) -> bool {
        if self.is_home(stat) {
            return self.dir.0.terrain.local;
        }
        fs::fstatfs(&dir.0.fd).is_ok_and(|info| !REMOTE.contains(&(info.f_type as u32)))
    }

    fn relative(&self, object: &Object, accept: impl FnOnce(&[u8]) -> bool) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let rest = object
            .location(&mut buffer)
            .ok()
            .and_then(|location| location.strip_prefix(&*self.location));
        !self.is_lost()
            && match rest {
                Some(rest) if rest.is_empty() || self.location == b"/" => accept(rest),
                Some([b'/', rest @ ..]) => accept(rest),
                _ => false,
            }
    }
}
