//! A descriptor on one object of the backing store, and what can be read of it without a name.

use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::descriptor::Descriptor;
use super::{Alteration, Edit, Keeper, LowerFile, is_settable_xattr, writes};
use crate::sys::backing::{Filesystem, Stat, proc, read_at};

/// The kernel's limit on the value of an extended attribute, and on a list of their names.
const MAX_XATTR: usize = 64 * 1024;

/// The extended attributes that users may set, sorted by name.
pub type Xattrs = Vec<(Vec<u8>, Vec<u8>)>;

pub struct Object {
    fd: Descriptor,
    /// The root's filesystem, even if this object lies on a nested mount.
    filesystem: Filesystem,
    /// False for an `O_PATH` descriptor.
    pub(super) opened: bool,
    /// Set in an overlay, if the object was found in the lower layer.
    lower: Option<Arc<dyn LowerFile>>,
    /// Set on a root under `--undo`, and passed on to all that is found through it.
    keeper: OnceLock<&'static dyn Keeper>,
}

impl AsFd for Object {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.as_fd().fmt(f)
    }
}

impl Object {
    pub fn new(fd: OwnedFd, filesystem: Filesystem, opened: bool) -> Self {
        Self {
            fd: Descriptor::new(fd),
            filesystem,
            opened,
            lower: None,
            keeper: OnceLock::new(),
        }
    }

    /// The object of `fd`, which was opened through this one, and so has the same keeper.
    pub(super) fn derive(&self, fd: OwnedFd, opened: bool) -> Self {
        let mut object = Self::new(fd, self.filesystem, opened);
        if let Some(keeper) = self.keeper() {
            object.report_to(keeper);
            if opened
                && object.fd.can_write()
                && let Ok(stat) = object.stat()
            {
                object.fd.report_to(keeper, stat.identity);
            }
        }
        object
    }

    pub fn keeper(&self) -> Option<&'static dyn Keeper> {
        self.keeper.get().copied()
    }

    /// Runs `act`, which makes `alteration` to this object, past the keeper if there is one.
    pub fn altering<T>(&self, alteration: Alteration<'_>, act: impl Fn() -> Result<T>) -> Result<T> {
        let Some(keeper) = self.keeper() else {
            return act();
        };
        let mut made = None;
        keeper.alter(self, alteration, &mut || act().map(|result| made = Some(result)))?;
        made.ok_or(Errno::IO)
    }

    /// Runs `act`, which makes `edit` to this open file, past the keeper if there is one. `act` returns how many bytes it has
    /// written, if it was given any.
    pub fn editing(&self, edit: Edit<'_>, mut act: impl FnMut() -> Result<usize>) -> Result<usize> {
        match self.keeper().zip(self.fd.reported_file()) {
            Some((keeper, file)) => keeper.edit(self, file, edit, &mut act),
            None => act(),
        }
    }

    /// From now on, `keeper` sees each change to this directory, and to what is found through it.
    pub fn report_to(&self, keeper: &'static dyn Keeper) {
        self.keeper.get_or_init(|| keeper);
    }

    #[must_use]
    pub fn of_lower_layer(self, lower: Arc<dyn LowerFile>) -> Self {
        Self {
            lower: Some(lower),
            ..self
        }
    }

    pub fn filesystem(&self) -> Filesystem {
        self.filesystem
    }

    pub fn stat(&self) -> Result<Stat> {
        let mut stat = Stat::of(self, self.filesystem)?;
        if let Some(lower) = &self.lower {
            stat.identity = lower.identity(stat.identity);
        }
        Ok(stat)
    }

    /// Call this before anything that makes an overlay copy this object up.
    pub fn before_copy_up(&self) -> Result<()> {
        self.lower.as_ref().map_or(Ok(()), |lower| lower.before_copy_up(self))
    }

    /// Whether this is a file of the real root, and still there. An overlay that deletes it only covers it.
    pub fn is_only_covered(&self, stat: &Stat) -> bool {
        self.lower.as_ref().is_some_and(|lower| lower.is_in_place(stat))
    }

    /// Opens this very object with `flags`. No path is walked again, so the host cannot swap in another.
    fn reopen(&self, flags: OFlags) -> Result<Self> {
        let open = |flags: OFlags| {
            let lower = self.lower.clone();
            Ok(Self {
                lower,
                ..self.derive(self.reopen_fd(flags)?, !flags.contains(OFlags::PATH))
            })
        };
        if !flags.contains(OFlags::TRUNC) || self.keeper().is_none() {
            return open(flags);
        }
        // Emptying the file is a write like any other. It comes after the open, so that nothing is kept if that fails.
        let file = open(flags - OFlags::TRUNC)?;
        if flags.intersects(OFlags::RWMODE) {
            file.resize(0)?;
        } else {
            open(OFlags::WRONLY | OFlags::NONBLOCK)?.resize(0)?;
        }
        Ok(file)
    }

    fn reopen_fd(&self, flags: OFlags) -> Result<OwnedFd> {
        proc::at(self.as_fd(), |dir, name| {
            fs::openat(dir, name, flags | OFlags::CLOEXEC, Mode::empty())
        })
    }

    /// Opens this directory for reading.
    pub fn open_dir(&self) -> Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        match fs::openat(&self.fd, c".", flags, Mode::empty()) {
            // A directory may be readable without being searchable.
            Err(Errno::ACCESS) => self.reopen_fd(flags),
            opened => opened,
        }
    }

    /// Where the kernel says that this object is now.
    pub fn location(&self) -> Result<Vec<u8>> {
        proc::location(self.as_fd())
    }

    pub fn read_link(&self) -> Result<Vec<u8>> {
        fs::readlinkat(&self.fd, c"", Vec::new()).map(std::ffi::CString::into_bytes)
    }

    /// Reads the first `length` bytes, or as many as there are.
    pub fn read_start(&self, length: usize) -> Result<Vec<u8>> {
        let mut content = vec![0; length];
        let length = read_at(self, &mut content, 0)?;
        content.truncate(length);
        Ok(content)
    }

    pub fn write_all(&self, mut content: &[u8]) -> Result<()> {
        while !content.is_empty() {
            let write = || rustix::io::write(&self.fd, content);
            let count = match self.fd.reported_file() {
                Some(_) => self.editing(Edit::Write(fs::tell(&self.fd)?, content), write)?,
                None => write()?,
            };
            content = &content[count..];
        }
        Ok(())
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        let resize = || fs::ftruncate(&self.fd, size).map(|()| 0);
        self.editing(Edit::Resize(size), resize).map(drop)
    }

    /// Writes all of `data`.
    pub fn write_at(&self, data: &[u8], offset: u64) -> Result<()> {
        self.write_as(Edit::Write, data, offset)
    }

    pub(super) fn write_as<'a>(&self, edit: fn(u64, &'a [u8]) -> Edit<'a>, data: &'a [u8], offset: u64) -> Result<()> {
        let mut written = 0;
        while written < data.len() {
            let (rest, at) = (&data[written..], offset + written as u64);
            written += self.editing(edit(at, rest), || rustix::io::pwrite(&self.fd, rest, at))?;
        }
        Ok(())
    }

    /// Checks access with the daemon's own rights.
    pub fn access(&self, access: fs::Access) -> Result<()> {
        proc::at(self.as_fd(), |dir, name| {
            fs::accessat(dir, name, access, AtFlags::EACCESS)
        })
    }

    /// With an empty buffer, returns the size of the value.
    pub fn get_xattr(&self, name: &OsStr, value: &mut [u8]) -> Result<usize> {
        match (self.opened, value.is_empty()) {
            (true, true) => fs::fgetxattr_query(&self.fd, name),
            (true, false) => fs::fgetxattr(&self.fd, name, value),
            (false, true) => fs::getxattr_query(proc::path(self.as_fd()), name),
            (false, false) => fs::getxattr(proc::path(self.as_fd()), name, value),
        }
    }

    pub fn list_xattrs(&self, list: &mut [u8]) -> Result<usize> {
        match self.opened {
            true => fs::flistxattr(&self.fd, list),
            false => fs::listxattr(proc::path(self.as_fd()), list),
        }
    }

    /// Pins this very object anew, without opening it.
    pub fn pin_again(&self) -> Result<Self> {
        self.reopen(OFlags::PATH)
    }

    /// Opens this very file for reading. `stat` is its own.
    pub fn open(&self, stat: &Stat) -> Result<Self> {
        self.open_with(stat, OFlags::RDONLY)
    }

    /// Opens this very object for I/O. `stat` is its own. A FIFO, a socket or a device would lead out of the root.
    pub(super) fn open_with(&self, stat: &Stat, flags: OFlags) -> Result<Self> {
        if !stat.is_regular() {
            return Err(Errno::NXIO);
        }
        if writes(flags) {
            self.before_copy_up()?;
        }
        // A lease that the host holds must not stall the daemon: fail instead of waiting for it to break.
        self.reopen(flags | OFlags::NONBLOCK)
    }

    /// Whether running or opening this object gives rights that its user may lack. Errs towards yes.
    pub fn is_privileged(&self, stat: &Stat) -> bool {
        let capabilities = || self.get_xattr(OsStr::new("security.capability"), &mut []);
        let has_capabilities = || !matches!(capabilities(), Err(Errno::NODATA | Errno::OPNOTSUPP));
        stat.is_device() || stat.is_setid() || (stat.is_regular() && has_capabilities())
    }

    /// Reads a whole regular file of at most `limit` bytes.
    pub fn read_all(&self, limit: u64) -> Result<Vec<u8>> {
        let stat = self.stat()?;
        if stat.size > limit {
            return Err(Errno::FBIG);
        }
        self.open(&stat)?.read_start(stat.size as usize)
    }

    pub fn xattrs(&self) -> Result<Xattrs> {
        // Most objects have none, which this finds out without the large buffers.
        if matches!(self.list_xattrs(&mut [0]), Ok(0) | Err(Errno::OPNOTSUPP)) {
            return Ok(Xattrs::new());
        }
        let mut list = vec![0; MAX_XATTR];
        let mut value = vec![0; MAX_XATTR];
        let size = self.list_xattrs(&mut list)?;

        let mut xattrs = Xattrs::new();
        for name in list[..size]
            .split(|&byte| byte == 0)
            .filter(|name| is_settable_xattr(name))
        {
            let size = self.get_xattr(OsStr::from_bytes(name), &mut value)?;
            xattrs.push((name.to_vec(), value[..size].to_vec()));
        }
        xattrs.sort();
        Ok(xattrs)
    }
}
