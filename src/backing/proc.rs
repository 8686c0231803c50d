//! `/proc/self/fd`, the only way to do some things to an `O_PATH` descriptor without naming its file again.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::path::DecInt;

use super::Result;

static OWN_DESCRIPTORS: OnceLock<OwnedFd> = OnceLock::new();

/// Opens `/proc/self/fd` once, which saves a path walk in most requests. The process must not fork afterwards.
pub fn pin_own_descriptors() -> Result<()> {
    let dir = rustix::fs::open(
        "/proc/self/fd",
        OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    OWN_DESCRIPTORS.get_or_init(|| dir);
    Ok(())
}

/// Calls `call` with a directory and a name that lead to the very object that `fd` refers to.
pub(super) fn at<T>(fd: BorrowedFd<'_>, call: impl FnOnce(BorrowedFd<'_>, &str) -> T) -> T {
    match OWN_DESCRIPTORS.get() {
        Some(dir) => call(dir.as_fd(), DecInt::from_fd(fd).as_str()),
        None => call(CWD, &path(fd)),
    }
}

/// The same as an absolute path, for the calls that take no directory.
pub(super) fn path(fd: BorrowedFd<'_>) -> String {
    format!("/proc/self/fd/{}", DecInt::from_fd(fd).as_str())
}

/// The process that thread `pid` belongs to, and the name it gives itself. Anyone can choose any name.
pub fn command_of(pid: u32) -> Option<(u32, Vec<u8>)> {
    let status = std::fs::read(format!("/proc/{pid}/status")).ok()?;
    let line = status
        .split(|&byte| byte == b'\n')
        .find_map(|line| line.strip_prefix(b"Tgid:"))?;
    let process = std::str::from_utf8(line).ok()?.trim().parse().ok()?;
    let mut command = std::fs::read(format!("/proc/{process}/comm")).ok()?;
    command.pop();
    Some((process, command))
}
