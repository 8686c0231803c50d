//! A pinned directory, and the operations on one name in it.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir, RenameFlags, ResolveFlags, SeekFrom};
use rustix::io::Errno;
use rustix::path::Arg;

use super::layers::Spot;
use super::root::OVERLAYFS;
use super::{Object, Result, Stat, proc, stat};
use crate::path::{Name, NameBuf, RelPath};
use crate::sys;

/// How much of a path one system call takes, with room for one more name under `PATH_MAX`.
const PATH_CHUNK: usize = 3800;

/// In an overlay it knows its place, so that what it finds there can be confirmed against the layers.
#[derive(Clone, Debug)]
pub struct Dir(pub(super) Arc<Object>, pub(super) Option<Arc<Spot>>);

impl Dir {
    pub fn object(&self) -> &Arc<Object> {
        &self.0
    }

    /// `EXDEV` means that another filesystem is mounted on `name`.
    pub fn stat(&self, name: Name<'_>) -> Result<Stat> {
        self.stat_as(name, None)
    }

    /// The same for an entry that a listing of this directory has just given.
    pub fn stat_listed(&self, entry: &ListEntry<'_>) -> Result<Stat> {
        self.stat_as(Name::new(entry.name)?, Some(entry.ino))
    }

    fn stat_as(&self, name: Name<'_>, listed_ino: Option<u64>) -> Result<Stat> {
        let terrain = self.0.terrain;
        let mut flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        match terrain.mount_id {
            // statx enters mounts. Unsynchronised, it cannot hang on one, and the mount id gives it away.
            Some(_) if terrain.local => flags |= AtFlags::STATX_DONT_SYNC,
            Some(_) => return self.pin(name)?.stat(),
            None => {}
        }
        let stat = Stat::new(
            &fs::statx(&self.0.fd, name.bytes(), flags, stat::FIELDS)?,
            terrain.stable_birth,
        );
        if terrain.mount_id.is_some_and(|id| id != stat.mount_id) {
            return Err(Errno::XDEV);
        }
        self.1
            .as_ref()
            .map_or(Ok(stat), |spot| spot.admit_stat(name, stat, listed_ino))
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
        self.resolve(name.bytes(), OFlags::PATH, 0)
    }

    /// Pins what is at the end of `path`, if that is short enough for one system call.
    pub fn pin_path(&self, path: &RelPath) -> Result<(Object, Stat)> {
        self.inspect(path, self.open_beneath(path.bytes(), OFlags::PATH, 0)?)
    }

    /// Opens the regular file at `path` for reading, on a kernel that can refuse every other type unopened.
    pub fn open_regular(&self, path: &RelPath) -> Result<(Object, Stat)> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let fd = path
            .bytes()
            .into_with_c_str(|path| sys::open_regular(self.0.as_fd(), path, flags, self.resolve_flags()))?;
        self.inspect(
            path,
            Object {
                fd,
                terrain: self.0.terrain,
                opened: true,
                borrowed: None,
            },
        )
    }

    /// Whether the kernel has what [`Self::open_regular`] needs: it must know the flag, and refuse a directory.
    pub fn can_open_regular(&self) -> bool {
        let opened = sys::open_regular(
            self.0.as_fd(),
            c".",
            OFlags::RDONLY | OFlags::CLOEXEC,
            self.resolve_flags(),
        );
        !matches!(opened, Ok(_) | Err(Errno::INVAL | Errno::TOOBIG | Errno::NOSYS))
    }

    pub fn pin_dir(&self, name: Name<'_>) -> Result<Self> {
        self.resolve_dir(name.bytes())
    }

    /// The same, with its metadata.
    pub fn inspect_dir(&self, name: Name<'_>) -> Result<(Self, Stat)> {
        let object = self.open_beneath(name.bytes(), OFlags::PATH | OFlags::DIRECTORY, 0)?;
        let (object, stat) = self.inspect(&std::iter::once(name).collect(), object)?;
        Ok((self.child(name.bytes(), object)?, stat))
    }

    /// Pins the directory at `path`, of any length.
    pub fn descend(&self, path: &RelPath) -> Result<Self> {
        let (mut dir, mut rest) = (self.clone(), path.bytes());
        while !rest.is_empty() {
            let cut = rest.iter().skip(PATH_CHUNK).position(|&byte| byte == b'/');
            let (chunk, after) = rest.split_at(cut.map_or(rest.len(), |cut| PATH_CHUNK + cut));
            dir = dir.resolve_dir(chunk)?;
            rest = after.get(1..).unwrap_or_default();
        }
        Ok(dir)
    }

    /// Pins the directory that holds the last name of `path`, and returns that name.
    pub fn descend_to_parent<'a>(&self, path: &'a RelPath) -> Result<(Self, Name<'a>)> {
        let mut names = path.names();
        let last = names.next_back().ok_or(Errno::INVAL)?;
        Ok((self.descend(&names.collect())?, last))
    }

    pub fn read_link(&self, name: Name<'_>) -> Result<Vec<u8>> {
        if self.1.is_some() {
            self.stat(name)?;
        }
        fs::readlinkat(&self.0.fd, name.bytes(), Vec::new()).map(std::ffi::CString::into_bytes)
    }

    /// Makes and opens a regular file. An existing name is always `EEXIST`.
    pub fn create(&self, name: Name<'_>, flags: OFlags, mode: u32) -> Result<Object> {
        self.adding(name, || {
            self.resolve(name.bytes(), flags | OFlags::CREATE | OFlags::EXCL, mode)
        })
    }

    /// Makes and opens a regular file that has no name.
    pub fn create_unnamed(&self, flags: OFlags, mode: u32) -> Result<Object> {
        self.0.changing()?;
        self.resolve(b".", flags | OFlags::TMPFILE, mode)
    }

    pub fn make_dir(&self, name: Name<'_>, mode: u32) -> Result<()> {
        self.adding(name, || {
            fs::mkdirat(&self.0.fd, name.bytes(), Mode::from_raw_mode(mode))
        })
    }

    /// Makes a FIFO, a socket or an empty regular file.
    pub fn make_node(&self, name: Name<'_>, file_type: FileType, mode: u32) -> Result<()> {
        if !matches!(file_type, FileType::Fifo | FileType::Socket | FileType::RegularFile) {
            return Err(Errno::PERM);
        }
        self.adding(name, || {
            fs::mknodat(&self.0.fd, name.bytes(), file_type, Mode::from_raw_mode(mode), 0)
        })
    }

    pub fn make_symlink(&self, name: Name<'_>, text: &[u8]) -> Result<()> {
        self.adding(name, || fs::symlinkat(text, &self.0.fd, name.bytes()))
    }

    /// Gives `object` itself another name, even if it is a symlink.
    pub fn link(&self, name: Name<'_>, object: &Object) -> Result<()> {
        object.changing()?;
        self.adding(name, || {
            proc::at(object.as_fd(), |dir, old| {
                fs::linkat(dir, old, &self.0.fd, name.bytes(), AtFlags::SYMLINK_FOLLOW)
            })
        })
    }

    pub fn unlink(&self, name: Name<'_>) -> Result<()> {
        self.taking(name)?;
        fs::unlinkat(&self.0.fd, name.bytes(), AtFlags::empty())
    }

    pub fn remove_dir(&self, name: Name<'_>) -> Result<()> {
        self.taking(name)?;
        fs::unlinkat(&self.0.fd, name.bytes(), AtFlags::REMOVEDIR)
    }

    pub fn rename(&self, name: Name<'_>, to: &Self, new_name: Name<'_>, flags: RenameFlags) -> Result<()> {
        self.taking(name).and(to.taking(new_name))?;
        fs::renameat_with(&self.0.fd, name.bytes(), &to.0.fd, new_name.bytes(), flags)
    }

    pub fn sync(&self) -> Result<()> {
        fs::fsync(self.open()?)
    }

    pub fn list(&self) -> Result<Listing> {
        Ok(Listing {
            fd: self.open()?,
            offset: 0,
        })
    }

    /// Every name in the directory, with its type if the filesystem tells it.
    pub fn names(&self) -> Result<Vec<(NameBuf, FileType)>> {
        let (mut listing, mut names) = (self.list()?, Vec::new());
        listing.read(0, 32 * 1024, |entry| {
            names.extend(Name::new(entry.name).ok().map(|name| (name.to_buf(), entry.file_type)));
            Ok::<_, Errno>(true)
        })?;
        self.complete(&mut names)?;
        Ok(names)
    }

    /// Whether names here are matched without regard to case. Errs towards yes.
    pub fn folds_case(&self) -> bool {
        const FS_CASEFOLD_FL: u32 = 0x4000_0000;
        const CASE_SENSITIVE: [u32; 4] = [0xef53, 0x9123_683e, 0x0102_1994, OVERLAYFS]; // ext4, btrfs, tmpfs
        let Ok(fd) = self.open() else { return true };
        if fs::ioctl_getflags(&fd).is_ok_and(|flags| flags.bits() & FS_CASEFOLD_FL != 0) {
            return true;
        }
        if fs::fstatfs(&fd).is_ok_and(|info| CASE_SENSITIVE.contains(&(info.f_type as u32))) {
            return false;
        }
        // Elsewhere, one name that is missing when spelled in the other case proves that case matters.
        let flip = |byte: &u8| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { *byte };
        !self.names().unwrap_or_default().iter().take(16).any(|(name, _)| {
            let flipped: Vec<u8> = name.as_name().bytes().iter().map(flip).collect();
            matches!(Name::new(&flipped).and_then(|flipped| self.find(flipped)), Ok(None))
                && self.stat(name.as_name()).is_ok()
        })
    }

    pub(super) fn open(&self) -> Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        match fs::openat(&self.0.fd, c".", flags, Mode::empty()) {
            // A directory may be readable without being searchable.
            Err(Errno::ACCESS) => self.0.reopen(flags),
            opened => opened,
        }
    }

    fn resolve_dir(&self, path: &[u8]) -> Result<Self> {
        self.child(path, self.resolve(path, OFlags::PATH | OFlags::DIRECTORY, 0)?)
    }

    fn child(&self, path: &[u8], object: Object) -> Result<Self> {
        Ok(Self(
            Arc::new(object),
            self.1.as_ref().map(|spot| spot.below(path)).transpose()?,
        ))
    }

    fn resolve(&self, path: &[u8], flags: OFlags, mode: u32) -> Result<Object> {
        let object = self.open_beneath(path, flags, mode)?;
        // Only what has just been made is opened here.
        if object.opened || self.1.is_none() {
            return Ok(object);
        }
        Ok(self.inspect(&RelPath::parse(path)?, object)?.0)
    }

    /// In an overlay, what this finds has not been confirmed yet.
    fn open_beneath(&self, path: &[u8], flags: OFlags, mode: u32) -> Result<Object> {
        let all_flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let fd = fs::openat2(
            &self.0.fd,
            path,
            all_flags,
            Mode::from_raw_mode(mode),
            self.resolve_flags(),
        )?;
        Ok(Object {
            fd,
            terrain: self.0.terrain,
            opened: !flags.contains(OFlags::PATH),
            borrowed: None,
        })
    }

    /// How every name is opened.
    fn resolve_flags(&self) -> ResolveFlags {
        let mut how = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        how.set(ResolveFlags::NO_XDEV, self.0.terrain.mount_id.is_some());
        how
    }

    /// Reads the metadata of what was found at `path`. An overlay also confirms it against its layers.
    fn inspect(&self, path: &RelPath, object: Object) -> Result<(Object, Stat)> {
        let stat = object.stat()?;
        match &self.1 {
            Some(spot) => spot.admit(path, object, stat),
            None => Ok((object, stat)),
        }
    }
}

/// An open directory stream. Offsets are the backing store's own, so they survive changes to the directory.
pub struct Listing {
    fd: OwnedFd,
    /// Where the descriptor stands, or `u64::MAX` if that is unknown.
    offset: u64,
}

pub struct ListEntry<'a> {
    /// May be `.` or `..`.
    pub name: &'a [u8],
    pub ino: u64,
    pub file_type: FileType,
    /// The offset of the entry after this one.
    pub next: u64,
}

impl Listing {
    /// Passes entries from `offset` on to `accept` until it returns false, fetching about `batch` bytes at a
    /// time. Returns whether the end was reached.
    pub fn read<E: From<Errno>>(
        &mut self,
        offset: u64,
        batch: usize,
        mut accept: impl FnMut(ListEntry<'_>) -> std::result::Result<bool, E>,
    ) -> std::result::Result<bool, E> {
        if std::mem::replace(&mut self.offset, u64::MAX) != offset {
            fs::seek(&self.fd, SeekFrom::Start(offset))?;
        }
        let mut buffer = [MaybeUninit::uninit(); 32 * 1024];
        let batch = batch.clamp(2048, buffer.len());
        let mut entries = RawDir::new(&self.fd, &mut buffer[..batch]);
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let (name, ino, file_type) = (entry.file_name().to_bytes(), entry.ino(), entry.file_type());
            if !accept(ListEntry {
                name,
                ino,
                file_type,
                next: entry.next_entry_cookie(),
            })? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
