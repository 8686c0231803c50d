//! Byte-range locks that belong to one open file description.

use std::ops::Range;
use std::os::fd::AsFd;

use nix::fcntl::{FcntlArg, fcntl};
use rustix::io::{Errno, Result};

/// Just past the last byte that a file can have.
const END: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    Read = libc::F_RDLCK as isize,
    Write = libc::F_WRLCK as isize,
    Unlock = libc::F_UNLCK as isize,
}

#[derive(Clone, Debug)]
pub struct Lock {
    pub mode: LockMode,
    /// Never empty.
    pub range: Range<u64>,
    /// The process that holds it, or 0.
    pub pid: u32,
}

impl Lock {
    pub const UNLOCK_ALL: Self = Self {
        mode: LockMode::Unlock,
        range: 0..END,
        pid: 0,
    };

    /// Takes an `F_*LCK` constant and the first and last byte.
    pub fn new(mode: i32, first: u64, last: u64, pid: u32) -> Result<Self> {
        let modes = [LockMode::Read, LockMode::Write, LockMode::Unlock];
        let mode = modes
            .into_iter()
            .find(|known| *known as i32 == mode)
            .ok_or(Errno::INVAL)?;
        if first > last || last >= END {
            return Err(Errno::INVAL);
        }
        let range = first..last + 1;
        Ok(Self { mode, range, pid })
    }

    fn raw(&self) -> libc::flock {
        // To `fcntl`, a length of 0 means "to the end of the file, however far it grows".
        let length = if self.range.end == END {
            0
        } else {
            self.range.end - self.range.start
        };
        libc::flock {
            l_type: self.mode as _,
            l_whence: libc::SEEK_SET as _,
            l_start: self.range.start as _,
            l_len: length as _,
            l_pid: 0,
        }
    }

    /// `EAGAIN` if another lock stands in the way.
    pub fn set_on(&self, file: impl AsFd) -> Result<()> {
        fcntl(file, FcntlArg::F_OFD_SETLK(&self.raw())).map_err(convert)?;
        Ok(())
    }

    /// The lock that stands in the way of this one, if any.
    pub fn test_on(&self, file: impl AsFd) -> Result<Option<Lock>> {
        let mut raw = self.raw();
        fcntl(file, FcntlArg::F_OFD_GETLK(&mut raw)).map_err(convert)?;
        let first = raw.l_start as u64;
        let length = raw.l_len as u64;
        let last = if length == 0 { END } else { first.saturating_add(length) } - 1;
        let found = Lock::new(raw.l_type.into(), first, last, raw.l_pid.try_into().unwrap_or(0))?;
        Ok((found.mode != LockMode::Unlock).then_some(found))
    }
}

fn convert(errno: nix::Error) -> Errno {
    Errno::from_raw_os_error(errno as i32)
}
