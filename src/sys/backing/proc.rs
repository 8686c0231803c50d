//! `/proc/self/fd`, the only way to do some things to an `O_PATH` descriptor without naming its file again.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Result;
use rustix::path::DecInt;
use rustix::process::{Resource, Rlimit};

use super::Object;

static OWN_DESCRIPTORS: OnceLock<OwnedFd> = OnceLock::new();
static WORKING_DIR: OnceLock<Arc<Object>> = OnceLock::new();

/// Makes two frequent questions cheaper. The process must neither fork nor change its directory afterwards.
///
/// Opening `/proc/self/fd` once saves a path walk in most requests. And every open asks where the root is, which
/// `getcwd` tells in a tenth of the time that `/proc` takes. So `root` becomes the working directory.
pub fn pin_own_descriptors(root: &Arc<Object>) -> Result<()> {
    let dir = rustix::fs::open(
        "/proc/self/fd",
        OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    OWN_DESCRIPTORS.get_or_init(|| dir);
    // A core dump may go to the working directory, where callers could read it.
    rustix::process::setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    )?;
    if rustix::process::fchdir(root).is_ok() {
        WORKING_DIR.get_or_init(|| Arc::clone(root));
    }
    Ok(())
}

pub(super) fn location(object: &Object) -> Result<Vec<u8>> {
    // `getcwd` gives no absolute path for a directory that is deleted or out of reach.
    if WORKING_DIR.get().is_some_and(|dir| std::ptr::eq(&**dir, object))
        && let Ok(path) = rustix::process::getcwd(Vec::new())
        && path.as_bytes().starts_with(b"/")
    {
        return Ok(path.into_bytes());
    }
    Ok(at(object.as_fd(), |dir, name| {
        rustix::fs::readlinkat(dir, name, Vec::new())
    })?
    .into_bytes())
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
