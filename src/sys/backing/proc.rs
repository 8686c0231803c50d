//! `/proc/self/fd`, the only way to do some things to an `O_PATH` descriptor without naming its file again.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Result;
use rustix::path::DecInt;
use rustix::process::{Resource, Rlimit};

static OWN_DESCRIPTORS: OnceLock<OwnedFd> = OnceLock::new();
static WORKING_DIR: OnceLock<Arc<dyn AsFd + Send + Sync>> = OnceLock::new();

/// Makes two frequent questions cheaper. The process must neither fork nor change its directory afterwards.
///
/// Opening `/proc/self/fd` once saves a path walk in most requests. And every open asks where the root is, which
/// `getcwd` tells in a tenth of the time that `/proc` takes. So `root` becomes the working directory.
pub fn pin_own_descriptors(root: Arc<dyn AsFd + Send + Sync>) -> Result<()> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let dir = rustix::fs::open("/proc/self/fd", flags, Mode::empty())?;
    OWN_DESCRIPTORS.get_or_init(|| dir);
    // A core dump may go to the working directory, where callers could read it.
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    rustix::process::setrlimit(Resource::Core, none)?;
    if rustix::process::fchdir(&root).is_ok() {
        WORKING_DIR.get_or_init(|| root);
    }
    Ok(())
}

/// Where the kernel says that the object of `fd` is now.
pub fn location(fd: BorrowedFd<'_>) -> Result<Vec<u8>> {
    // `getcwd` gives no absolute path for a directory that is deleted or out of reach.
    if WORKING_DIR
        .get()
        .is_some_and(|dir| dir.as_fd().as_raw_fd() == fd.as_raw_fd())
        && let Ok(path) = rustix::process::getcwd(Vec::new())
        && path.as_bytes().starts_with(b"/")
    {
        return Ok(path.into_bytes());
    }
    Ok(at(fd, |dir, name| rustix::fs::readlinkat(dir, name, Vec::new()))?.into_bytes())
}

/// Calls `call` with a directory and a name that lead to the very object that `fd` refers to.
pub fn at<T>(fd: BorrowedFd<'_>, call: impl FnOnce(BorrowedFd<'_>, &str) -> T) -> T {
    match OWN_DESCRIPTORS.get() {
        Some(dir) => call(dir.as_fd(), DecInt::from_fd(fd).as_str()),
        None => call(CWD, &path(fd)),
    }
}

/// The same as an absolute path, for the calls that take no directory.
pub fn path(fd: BorrowedFd<'_>) -> String {
    format!("/proc/self/fd/{}", DecInt::from_fd(fd).as_str())
}
