//! A descriptor on one object of the backing store, and what can be done to it without a name.

use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Timestamps, Uid, XattrFlags};
use rustix::io::{Errno, Result};

use super::keeper::Descriptor;
use super::setgid::keeping_setgid;
use super::{Alteration, Filesystem, Keeper, Stat, proc};
use crate::sys::backing::Identity;

#[derive(Debug)]
pub struct Object {
    fd: Descriptor,
    /// The root's filesystem, even if this object lies on a nested mount.
    filesystem: Filesystem,
    /// False for an `O_PATH` descriptor.
    opened: bool,
    /// Set in an overlay, if the object was found in the lower layer.
    lower: Option<Arc<dyn LowerFile>>,
    /// Set on a root. What is found beneath it gets this with its `filesystem`.
    keeper: OnceLock<&'static dyn Keeper>,
}

/// Goes with an object of an overlay that may still be the real root's.
pub trait LowerFile: std::fmt::Debug + Send + Sync {
    /// The identity to serve, where overlayfs shows `shown`. It tells files apart wrongly if they are hard-linked.
    fn identity(&self, shown: Identity) -> Identity;
    /// Records the real root's version of `object`, before overlayfs copies it up.
    fn before_change(&self, object: &Object) -> Result<()>;
    /// Whether the real root still has it where it was found.
    fn is_in_place(&self, stat: &Stat) -> bool;
}

impl AsFd for Object {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Object {
    pub fn new(fd: OwnedFd, filesystem: Filesystem, opened: bool) -> Self {
        let mut fd = Descriptor::new(fd);
        if let Some(keeper) = filesystem.keeper.filter(|_| opened && fd.can_write())
            && let Ok(stat) = Stat::of(&fd, filesystem)
        {
            fd.report_to(keeper, stat.identity);
        }
        Self {
            fd,
            filesystem,
            opened,
            lower: None,
            keeper: OnceLock::new(),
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
        let keeper = self.keeper.get().copied().or(self.filesystem.keeper);
        Filesystem {
            keeper,
            ..self.filesystem
        }
    }

    pub fn stat(&self) -> Result<Stat> {
        let mut stat = Stat::of(self, self.filesystem)?;
        if let Some(lower) = &self.lower {
            stat.identity = lower.identity(stat.identity);
        }
        Ok(stat)
    }

    /// Call this before anything that makes an overlay copy this object up.
    pub fn before_change(&self) -> Result<()> {
        self.lower.as_ref().map_or(Ok(()), |lower| lower.before_change(self))
    }

    /// Whether this is a file of the real root, and still there. An overlay that deletes it only covers it.
    pub fn is_only_covered(&self, stat: &Stat) -> bool {
        self.lower.as_ref().is_some_and(|lower| lower.is_in_place(stat))
    }

    /// Calls `call` with a directory and a name in `/proc` that lead to this very object.
    pub fn in_proc<T>(&self, call: impl FnOnce(BorrowedFd<'_>, &str) -> T) -> T {
        proc::at(self.as_fd(), call)
    }

    /// Opens this very object with `flags`. No path is walked again, so the host cannot swap in another.
    pub fn reopen(&self, flags: OFlags) -> Result<Self> {
        let open = || {
            let lower = self.lower.clone();
            Ok(Self {
                lower,
                ..Self::new(self.reopen_fd(flags)?, self.filesystem(), true)
            })
        };
        match flags.intersects(OFlags::RWMODE | OFlags::TRUNC) {
            true => self.altering(Alteration::Content, open),
            false => open(),
        }
    }

    fn reopen_fd(&self, flags: OFlags) -> Result<OwnedFd> {
        self.in_proc(|dir, name| fs::openat(dir, name, flags | OFlags::CLOEXEC, Mode::empty()))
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
        proc::location(self)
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
            content = &content[rustix::io::write(&self.fd, content)?..];
        }
        Ok(())
    }

    fn changing_attributes(&self, change: impl Fn() -> Result<()>) -> Result<()> {
        self.before_change()?;
        self.altering(Alteration::Attributes, change)
    }

    pub fn chmod(&self, mode: u32) -> Result<()> {
        let mode = Mode::from_raw_mode(mode);
        let chmod = || match self.opened {
            true => fs::fchmod(&self.fd, mode),
            false => proc::at(self.as_fd(), |dir, name| fs::chmodat(dir, name, mode, AtFlags::empty())),
        };
        // Without `CAP_FSETID`, the kernel silently drops the bit if the daemon is not in the object's group.
        self.changing_attributes(|| {
            if mode.contains(Mode::SGID) {
                keeping_setgid(chmod)
            } else {
                chmod()
            }
        })
    }

    pub fn chown(&self, uid: Option<u32>, gid: Option<u32>) -> Result<()> {
        let (uid, gid) = (uid.map(Uid::from_raw_unchecked), gid.map(Gid::from_raw_unchecked));
        self.changing_attributes(|| fs::chownat(&self.fd, c"", uid, gid, AtFlags::EMPTY_PATH))
    }

    pub fn set_times(&self, times: &Timestamps) -> Result<()> {
        self.changing_attributes(|| fs::utimensat(&self.fd, c"", times, AtFlags::EMPTY_PATH))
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
            (false, true) => fs::getxattr_query(self.path(), name),
            (false, false) => fs::getxattr(self.path(), name, value),
        }
    }

    pub fn list_xattrs(&self, list: &mut [u8]) -> Result<usize> {
        fs::listxattr(self.path(), list)
    }

    pub fn set_xattr(&self, name: &OsStr, value: &[u8], flags: XattrFlags) -> Result<()> {
        // Setting an ACL also sets the mode, and can drop the setgid bit as `chmod` does.
        self.changing_attributes(|| keeping_setgid(|| fs::setxattr(self.path(), name, value, flags)))
    }

    pub fn remove_xattr(&self, name: &OsStr) -> Result<()> {
        self.changing_attributes(|| keeping_setgid(|| fs::removexattr(self.path(), name)))
    }

    fn path(&self) -> String {
        proc::path(self.as_fd())
    }
}

/// Reads from `offset` until `buffer` is full or the file ends.
pub fn read_at(file: impl AsFd, buffer: &mut [u8], offset: u64) -> Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match rustix::io::pread(&file, &mut buffer[filled..], offset.saturating_add(filled as u64))? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(filled)
}

/// Writes all of `data` at `offset`.
pub fn write_at(file: impl AsFd, data: &[u8], offset: u64) -> Result<()> {
    let mut written = 0;
    while written < data.len() {
        written += rustix::io::pwrite(&file, &data[written..], offset + written as u64)?;
    }
    Ok(())
}
