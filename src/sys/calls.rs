//! The only module with `unsafe` code: the calls that no dependency wraps safely.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::ErrnoSentinel;
use nix::sched::{CloneFlags, setns};
use nix::sys::signal::{SigHandler, Signal};
use nix::unistd::ForkResult;
use rustix::fs::{OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::MountAttrFlags;

/// Forks, and refuses to while other threads exist.
pub(super) fn fork() -> io::Result<ForkResult> {
    ensure_one_thread()?;
    // SAFETY: this is the only thread, so the child inherits no lock that another thread holds.
    Ok(unsafe { nix::unistd::fork() }?)
}

/// Closes the descriptors above 2 that this process inherited. Its own are all close-on-exec.
pub fn close_inherited() -> io::Result<()> {
    for number in open_descriptors()? {
        drop(take_inherited(number));
    }
    Ok(())
}

/// For the child of a fork: closes every descriptor but `kept`, runs `work` and ends the process. `work` must use no
/// other descriptor that was open before.
pub(super) fn finish_with_only(kept: &[BorrowedFd<'_>], work: impl FnOnce() -> io::Result<()>) -> ! {
    let outcome = ensure_one_thread().and_then(|()| {
        for number in open_descriptors()? {
            if number > 2 && kept.iter().all(|fd| fd.as_raw_fd() != number) {
                // SAFETY: whatever owns the descriptor belongs to a caller, and this function never returns.
                unsafe { libc::close(number) };
            }
        }
        work()
    });
    std::process::exit(outcome.is_err().into())
}

/// The list is read to its end at once, so that nothing is closed while the directory is being read.
fn open_descriptors() -> io::Result<Vec<RawFd>> {
    let entries = std::fs::read_dir("/proc/self/fd")?;
    Ok(entries
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect())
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

/// Whether `file` is the only open descriptor or mapping of its file, in any process.
pub fn is_only_descriptor(file: &impl AsFd) -> rustix::io::Result<bool> {
    // The kernel grants a write lease only then.
    take_lease(file.as_fd(), libc::F_WRLCK)
}

/// False if anyone has the file open or mapped for writing. Otherwise the next to try waits until `file` is closed.
pub fn lease_against_writers(file: &impl AsFd) -> rustix::io::Result<bool> {
    take_lease(file.as_fd(), libc::F_RDLCK)
}

/// Whether any process has the file open or mapped for writing. `file` is open for reading only.
pub fn has_writers(file: &impl AsFd) -> rustix::io::Result<bool> {
    if !lease_against_writers(file)? {
        return Ok(true);
    }
    control(file.as_fd(), libc::F_SETLEASE, libc::F_UNLCK).map(|_| false)
}

/// False as soon as someone waits for the lease of `file` to end.
pub fn has_lease(file: &impl AsFd) -> bool {
    control(file.as_fd(), libc::F_GETLEASE, 0).is_ok_and(|kind| kind != libc::F_UNLCK)
}

/// The lease ends when `file` is closed.
fn take_lease(file: BorrowedFd<'_>, kind: libc::c_int) -> rustix::io::Result<bool> {
    const F_SETSIG: libc::c_int = 10;
    // The kernel signals the holder when someone waits. Its usual SIGIO would end the process, and this one is ignored.
    control(file, F_SETSIG, libc::SIGURG)?;
    match control(file, libc::F_SETLEASE, kind) {
        Err(Errno::AGAIN) => Ok(false),
        taken => taken.map(|_| true),
    }
}

/// `fcntl`, for the commands on leases.
fn control(file: BorrowedFd<'_>, command: libc::c_int, number: libc::c_int) -> rustix::io::Result<libc::c_int> {
    // SAFETY: these commands take a number, and touch no memory.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), command, number) })
}

/// The C library reports a failure as -1, with the cause in `errno`.
fn checked<T: ErrnoSentinel + PartialEq>(result: T) -> rustix::io::Result<T> {
    // The number is read anew, since nix turns one that it does not know into 0. `OPENAT2_REGULAR` fails with such a one.
    nix::Error::result(result).map_err(|_| Errno::from_raw_os_error(nix::Error::last_raw()))
}

/// Has `command` start in the namespace `network`, which belongs to the namespace `user`.
pub fn start_in_network(command: &mut Command, user: BorrowedFd<'_>, network: BorrowedFd<'_>) -> io::Result<()> {
    let user = user.try_clone_to_owned()?;
    let network = network.try_clone_to_owned()?;
    let join = move || {
        setns(&user, CloneFlags::CLONE_NEWUSER)?;
        Ok(setns(&network, CloneFlags::CLONE_NEWNET)?)
    };
    // SAFETY: `join` makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(join) };
    Ok(())
}

/// What a program may do.
pub struct Confinement {
    /// A ruleset.
    pub landlock: Option<OwnedFd>,
    pub filter: seccompiler::BpfProgram,
    pub capabilities: rustix::thread::CapabilitySet,
    pub limits: &'static [(rustix::process::Resource, u64)],
}

/// Has `command` start under `confinement`, and end with the thread that starts it.
pub fn start_confined(command: &mut Command, confinement: Confinement) {
    let confine = move || {
        for &(resource, most) in confinement.limits {
            let maximum = Some(
                rustix::process::getrlimit(resource)
                    .maximum
                    .map_or(most, |now| now.min(most)),
            );
            let current = maximum;
            rustix::process::setrlimit(resource, rustix::process::Rlimit { current, maximum })?;
        }
        super::privilege::keep_only(confinement.capabilities)?;
        rustix::thread::set_no_new_privs(true)?;
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        if let Some(ruleset) = &confinement.landlock {
            // SAFETY: this call takes two numbers, and touches no memory.
            checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
        }
        seccompiler::apply_filter(&confinement.filter).map_err(|_| io::Error::last_os_error())
    };
    // SAFETY: `confine` only makes system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(confine) };
}

/// The user namespace that `namespace` belongs to.
pub fn owner_of_namespace(namespace: BorrowedFd<'_>) -> io::Result<OwnedFd> {
    // SAFETY: this request touches no memory.
    let fd = checked(unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS) })?;
    // SAFETY: the kernel has just made this descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Sets an environment variable of this process, and refuses to while other threads exist.
pub fn set_variable(name: &str, value: &OsStr) -> io::Result<()> {
    ensure_one_thread()?;
    // SAFETY: this is the only thread, so nothing reads the environment meanwhile.
    unsafe { std::env::set_var(name, value) };
    Ok(())
}

/// Gives `signal` its default action, also if the runtime has ignored or caught it.
pub fn restore_default_action(signal: Signal) -> io::Result<()> {
    // SAFETY: the default action runs no code of this process.
    unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) }?;
    Ok(())
}

/// Gives the kernel back the memory that has been freed. glibc keeps it otherwise, although large tables never reuse it.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes a number, and touches only memory that nothing uses.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn ensure_one_thread() -> io::Result<()> {
    match std::fs::read_dir("/proc/self/task")?.count() {
        1 => Ok(()),
        _ => Err(io::Error::other("the process has several threads")),
    }
}

/// `openat2` with `OPENAT2_REGULAR`, which fails on anything but a regular file without opening it. Kernels that
/// do not know the flag give `EINVAL`.
pub fn open_regular(dir: BorrowedFd<'_>, path: &CStr, flags: OFlags, how: ResolveFlags) -> rustix::io::Result<OwnedFd> {
    const OPENAT2_REGULAR: u64 = 1 << 32;
    // The fields of `struct open_how`: flags, mode and resolve.
    let open_how = [u64::from(flags.bits()) | OPENAT2_REGULAR, 0, how.bits()];
    // SAFETY: `path` ends in a NUL, and `open_how` has the layout and the size of the kernel's structure.
    let fd = unsafe {
        libc::syscall(
            libc::SYS_openat2,
            dir.as_raw_fd(),
            path.as_ptr(),
            &open_how,
            size_of_val(&open_how),
        )
    };
    let fd = checked(fd)?;
    // SAFETY: the kernel has just made this descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// `name_to_handle_at`: bytes that tell the object `fd` from every other that its filesystem has or ever had.
pub fn file_handle(fd: BorrowedFd<'_>) -> rustix::io::Result<Vec<u8>> {
    /// Asks for a handle that only identifies, which more filesystems have. It came with Linux 6.5.
    const AT_HANDLE_FID: i32 = 0x200;
    const MAX_SIZE: usize = 128;
    #[repr(C)]
    struct RawHandle {
        size: u32,
        kind: i32,
        bytes: [u8; MAX_SIZE],
    }
    let ask = |flags: i32| {
        let mut handle = RawHandle {
            size: MAX_SIZE as u32,
            kind: 0,
            bytes: [0; MAX_SIZE],
        };
        let mut mount_id = 0i32;
        // SAFETY: the path ends in a NUL, and `handle` has the layout of the kernel's structure and the room that it says.
        let result = unsafe {
            libc::syscall(
                libc::SYS_name_to_handle_at,
                fd.as_raw_fd(),
                c"".as_ptr(),
                &raw mut handle,
                &raw mut mount_id,
                libc::AT_EMPTY_PATH | flags,
            )
        };
        checked(result)?;
        Ok(handle.bytes[..MAX_SIZE.min(handle.size as usize)].to_vec())
    };
    ask(AT_HANDLE_FID).or_else(|_| ask(0))
}

/// `mount_setattr`: sets `attributes` on the mount that `mount` refers to, and lets no other mount spread to it.
pub fn restrict_mount(mount: BorrowedFd<'_>, attributes: MountAttrFlags) -> rustix::io::Result<()> {
    let private = rustix::mount::MountPropagationFlags::PRIVATE;
    // The fields of `struct mount_attr`: attributes to set, attributes to clear, propagation and user namespace.
    let change = [u64::from(attributes.bits()), 0, u64::from(private.bits()), 0];
    // SAFETY: the path ends in a NUL, and `change` has the layout and the size of the kernel's structure.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_EMPTY_PATH,
            &change,
            size_of_val(&change),
        )
    };
    checked(result).map(drop)
}

/// Whether the kernel has what [`open_regular`] needs: it must know the flag, and refuse the directory `dir`.
pub fn can_open_regular(dir: BorrowedFd<'_>) -> bool {
    let opened = open_regular(dir, c".", OFlags::RDONLY | OFlags::CLOEXEC, ResolveFlags::BENEATH);
    !matches!(opened, Ok(_) | Err(Errno::INVAL | Errno::TOOBIG | Errno::NOSYS))
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use nix::sys::wait::{WaitStatus, waitpid};

    use super::*;
    use crate::sys::child::{self, CANNOT_START, Child};
    use crate::sys::failure::Failure;

    #[test]
    fn an_error_keeps_its_number_although_nix_does_not_know_it() {
        nix::Error::set_raw(4000);
        assert_eq!(checked(-1), Err(Errno::from_raw_os_error(4000)));
    }

    /// Whether `test` returns true in a copy of this process that has one thread, and none of the other tests' descriptors.
    fn holds_with_one_thread(test: fn() -> bool) -> bool {
        let mut command = Command::new("never-run");
        let instead = move || finish_with_only(&[], || test().then_some(()).ok_or(io::ErrorKind::Other.into()));
        // SAFETY: the tests make system calls and allocate, and the C library's fork leaves its allocator usable. They
        // print nothing and do not read the environment, so they need no lock that another thread may have held.
        unsafe { command.pre_exec(instead) };
        command.status().unwrap().success()
    }

    #[test]
    fn no_child_is_started_beside_another_thread() {
        let started = std::thread::spawn(|| Child::start(CANNOT_START, |_| 0).err())
            .join()
            .unwrap();
        assert_eq!(
            started.unwrap().message,
            "cannot start a process: the process has several threads"
        );
    }

    #[test]
    fn a_child_gives_back_its_descriptors_and_is_reaped() {
        assert!(holds_with_one_thread(|| {
            let opened = child::run(|| Ok(Vec::from_iter(File::open("/").map(OwnedFd::from))));
            opened.is_ok_and(|fds| fds.len() == 1) && waitpid(None, None) == Err(nix::Error::ECHILD)
        }));
    }

    #[test]
    fn a_childs_failure_reaches_the_parent() {
        assert!(holds_with_one_thread(|| {
            child::run(|| Err(Failure::failed("its words"))).is_err_and(|failure| failure.message == "its words")
        }));
    }

    #[test]
    fn a_child_that_panics_ends_and_does_not_go_on_as_its_parent() {
        assert!(holds_with_one_thread(|| {
            let started =
                std::panic::catch_unwind(|| Child::start(CANNOT_START, |_| std::panic::resume_unwind(Box::new(()))));
            let Ok(Ok((child, channel))) = started else {
                return false;
            };
            channel.receive::<()>().is_err() && matches!(waitpid(child.pid(), None), Ok(WaitStatus::Exited(_, 101)))
        }));
    }

    #[test]
    fn a_child_notices_when_its_parent_lets_go_of_the_channel() {
        assert!(holds_with_one_thread(|| {
            let started = Child::start(CANNOT_START, |parent| {
                let is_closed = crate::sys::wait::for_input(parent, std::time::Duration::from_secs(5));
                u8::from(!is_closed)
            });
            let Ok((child, channel)) = started else { return false };
            drop(channel);
            matches!(waitpid(child.pid(), None), Ok(WaitStatus::Exited(_, 0)))
        }));
    }

    #[test]
    fn a_child_has_only_the_descriptors_that_are_kept_for_it() {
        assert!(holds_with_one_thread(|| {
            let Ok((kept, other)) = io::pipe() else { return false };
            let is_open = |number| std::fs::read_link(format!("/proc/self/fd/{number}")).is_ok();
            let numbers = [kept.as_raw_fd(), other.as_raw_fd()];
            let started = Child::start_with_only(CANNOT_START, &[kept.as_fd()], |parent| {
                parent.send(&numbers.map(is_open))
            });
            started.is_ok_and(|(_, channel)| channel.receive().ok() == Some([true, false]))
        }));
    }
}
