//! The only module with `unsafe` code: the calls that no dependency wraps safely.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use nix::unistd::ForkResult;

/// Forks, and refuses to while other threads exist.
pub fn fork() -> io::Result<ForkResult> {
    if std::fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("cannot fork a process that has several threads"));
    }
    // SAFETY: this is the only thread, so the child inherits no lock that another thread holds.
    Ok(unsafe { nix::unistd::fork() }?)
}

/// Closes the descriptors above 2 that this process inherited. Its own are all close-on-exec.
pub fn close_inherited() -> io::Result<()> {
    let numbers =
        std::fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for number in numbers.collect::<Vec<RawFd>>() {
        drop(take_inherited(number));
    }
    Ok(())
}

/// Takes ownership of the inherited descriptor `number`. A second call for it fails.
pub fn take_inherited(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: these two commands touch no memory, and fail on a number that is not open.
    let claimed = number > 2
        && unsafe {
            libc::fcntl(number, libc::F_GETFD) == 0 && libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) == 0
        };
    if !claimed {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: it is open, and nothing here owns it, since every descriptor that is owned here is close-on-exec.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}
