//! A descriptor on one object of the backing store, and what can be done to it without a name.

use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Timestamps, Uid, XattrFlags};
use rustix::io::Errno;

use super::layers::Borrowed;
use super::setgid::keeping_setgid;
use super::{Result, Stat, proc, stat};

/// What the root's filesystem is like. Every object opened beneath it inherits this.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terrain {
    /// The mount that operations must stay on, or `None` if they may enter others.
    pub mount_id: Option<u64>,
    pub stable_birth: bool,
    /// Whether every change is made by this kernel, so that inotify sees it and cached attributes are exact.
    pub local: bool,
}

#[derive(Debug)]
pub struct Object {
    pub(super) fd: OwnedFd,
    pub(super) terrain: Terrain,
    /// False for an `O_PATH` descriptor.
    pub(super) opened: bool,
    /// Set in an overlay, for what was found in the real root.
    pub(super) borrowed: Option<Arc<Borrowed>>,
}

impl AsFd for Object {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Object {
    pub fn stat(&self) -> Result<Stat> {
        let raw = fs::statx(&self.fd, c"", AtFlags::EMPTY_PATH, stat::FIELDS)?;
        let mut stat = Stat::new(&raw, self.terrain.stable_birth);
        stat.identity.birth ^= self.borrowed.as_ref().map_or(0, |borrowed| borrowed.salt);
        Ok(stat)
    }

    /// Opens this object for I/O. `stat` is its own, and proves that it is no FIFO, socket or device.
    pub fn open(&self, stat: &Stat, flags: OFlags) -> Result<Self> {
        if !stat.is_regular() {
            return Err(Errno::NXIO);
        }
        if flags.intersects(OFlags::RWMODE | OFlags::TRUNC) {
            self.changing()?;
        }
        // A lease that the host holds must not stall the daemon: fail instead of waiting for it to break.
        let fd = self.reopen(flags | OFlags::NONBLOCK)?;
        Ok(Self {
            fd,
            terrain: self.terrain,
            opened: true,
            borrowed: self.borrowed.clone(),
        })
    }

    pub(super) fn reopen(&self, flags: OFlags) -> Result<OwnedFd> {
        proc::at(self.as_fd(), |dir, name| {
            fs::openat(dir, name, flags | OFlags::CLOEXEC, Mode::empty())
        })
    }

    /// Where the kernel says that this object is now.
    pub(super) fn location<'a>(&self, buffer: &'a mut [std::mem::MaybeUninit<u8>]) -> Result<&'a [u8]> {
        proc::at(self.as_fd(), |dir, name| fs::readlinkat_raw(dir, name, buffer)).map(|(text, _)| &*text)
    }

    pub fn read_link(&self) -> Result<Vec<u8>> {
        fs::readlinkat(&self.fd, c"", Vec::new()).map(std::ffi::CString::into_bytes)
    }

    /// Reads from `offset` until `buffer` is full or the file ends.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match rustix::io::pread(&self.fd, &mut buffer[filled..], offset.saturating_add(filled as u64))? {
                0 => break,
                count => filled += count,
            }
        }
        Ok(filled)
    }

    /// Reads a whole regular file of at most `limit` bytes.
    pub fn read_all(&self, limit: u64) -> Result<Vec<u8>> {
        let stat = self.stat()?;
        if stat.size > limit {
            return Err(Errno::FBIG);
        }
        let mut content = vec![0; stat.size as usize];
        let length = self.open(&stat, OFlags::RDONLY)?.read_at(&mut content, 0)?;
        content.truncate(length);
        Ok(content)
    }

    pub fn write_all(&self, mut content: &[u8]) -> Result<()> {
        while !content.is_empty() {
            content = &content[rustix::io::write(&self.fd, content)?..];
        }
        Ok(())
    }

    pub fn chmod(&self, mode: u32) -> Result<()> {
        self.changing()?;
        let mode = Mode::from_raw_mode(mode);
        let chmod = || match self.opened {
            true => fs::fchmod(&self.fd, mode),
            false => proc::at(self.as_fd(), |dir, name| fs::chmodat(dir, name, mode, AtFlags::empty())),
        };
        if mode.contains(Mode::SGID) {
            keeping_setgid(chmod)
        } else {
            chmod()
        }
    }

    pub fn chown(&self, uid: Option<u32>, gid: Option<u32>) -> Result<()> {
        self.changing()?;
        let (uid, gid) = (uid.map(Uid::from_raw_unchecked), gid.map(Gid::from_raw_unchecked));
        fs::chownat(&self.fd, c"", uid, gid, AtFlags::EMPTY_PATH)
    }

    pub fn set_times(&self, times: &Timestamps) -> Result<()> {
        self.changing()?;
        fs::utimensat(&self.fd, c"", times, AtFlags::EMPTY_PATH)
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
        self.changing()?;
        keeping_setgid(|| fs::setxattr(self.path(), name, value, flags))
    }

    pub fn remove_xattr(&self, name: &OsStr) -> Result<()> {
        self.changing()?;
        keeping_setgid(|| fs::removexattr(self.path(), name))
    }

    /// Whether running or opening this object gives rights that its user may lack. Errs towards yes.
    pub fn is_privileged(&self, stat: &Stat) -> bool {
        let capabilities = || self.get_xattr(OsStr::new("security.capability"), &mut []);
        stat.is_device()
            || stat.is_setid()
            || (stat.is_regular() && !matches!(capabilities(), Err(Errno::NODATA | Errno::OPNOTSUPP)))
    }

    /// Takes the setuid and setgid bits and the capabilities off a regular file.
    pub fn disarm(&self, stat: &Stat) -> Result<()> {
        if stat.is_setid() {
            self.chmod(stat.mode & 0o1777)?;
        }
        // A chown that changes nothing still drops capabilities, and needs no right to write them.
        self.chown(None, None)
    }

    pub(super) fn path(&self) -> String {
        proc::path(self.as_fd())
    }
}
