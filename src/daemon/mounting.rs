//! Mounts and unmounts: directly with privilege, and otherwise through `fusermount3`.

use std::ffi::{CString, OsString};
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{MountFlags, UnmountFlags};

use crate::sys::descriptors;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::mount_table::{self, FS_TYPE};
use crate::sys::path::Escaped;
use crate::sys::privilege::restrictions;

/// `nosuid` and `nodev` are not among these: they are always set.
#[derive(Clone, Copy)]
pub struct KernelFlags {
    pub read_only: bool,
    pub allow_other: bool,
    /// The kernel checks permissions.
    pub permissions: bool,
    pub no_follow: bool,
    pub no_exec: bool,
}

/// A mount that exists, and that nobody serves yet.
pub struct Mounted {
    /// The open `/dev/fuse`, from which the mount's requests are read.
    pub device: OwnedFd,
    /// `major:minor` of the new filesystem.
    pub device_number: String,
    /// Whether the kernel refuses to follow links there.
    pub no_follow: bool,
}

/// Tries the system call first, and `fusermount3` if that is not permitted.
pub fn mount(root: &Path, mountpoint: &Path, mut flags: KernelFlags) -> Outcome<Mounted> {
    let device = match mount_directly(root, mountpoint, flags) {
        Err(Errno::PERM | Errno::ACCESS) => match mount_with_helper(root, mountpoint, flags) {
            // Older versions of fusermount3 do not know nosymfollow.
            Err(_) if flags.no_follow => {
                flags.no_follow = false;
                mount_with_helper(root, mountpoint, flags)?
            }
            device => device?,
        },
        Err(Errno::NOENT | Errno::NODEV) if !Path::new("/dev/fuse").exists() => {
            let failure = Failure::failed("there is no /dev/fuse");
            return Err(failure.remedy("run modprobe fuse; in a container, pass --device /dev/fuse"));
        }
        device => device.or_failed(format_args!("cannot mount on {}", Escaped::path(mountpoint)))?,
    };
    // The mount table says what was really mounted, which an older helper may have done with fewer flags.
    let mount = mount_table::at(mountpoint).filter(mount_table::Mount::is_rootbound);
    let mount = mount.ok_or_else(|| Failure::failed("the mount point moved while it was being mounted"))?;
    Ok(Mounted {
        device,
        no_follow: mount.has("nosymfollow"),
        device_number: mount.device,
    })
}

/// Opens the top of a mount without asking its daemon. The mount then lives on also when it is detached.
pub fn pin(mountpoint: &Path) -> rustix::io::Result<OwnedFd> {
    rustix::fs::open(mountpoint, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
}

/// A lazy unmount detaches the mount at once, and ends it when its last user is gone.
pub fn unmount(mountpoint: &Path, lazy: bool) -> Outcome {
    let shown = Escaped::path(mountpoint);
    let busy = || {
        let failure = Failure::new(
            Exit::Busy,
            format!("{shown} is busy: a process has a file open or its directory there"),
        );
        failure.remedy(format_args!(
            "find it with `fuser -vm {shown}`, or detach the mount now with --lazy"
        ))
    };
    let mut flags = UnmountFlags::NOFOLLOW;
    flags.set(UnmountFlags::DETACH, lazy);
    match rustix::mount::unmount(mountpoint, flags) {
        Err(Errno::BUSY) => Err(busy()),
        Err(Errno::PERM) => match run_helper(helper().arg(if lazy { "-uz" } else { "-u" }).arg("--").arg(mountpoint)) {
            Err(failure) if failure.message.contains("resource busy") => Err(busy()),
            unmounted => unmounted,
        },
        unmounted => unmounted.or_failed(format_args!("cannot unmount {shown}")),
    }
}

/// The options of FUSE itself, each after a comma.
fn fuse_options(flags: KernelFlags) -> String {
    let others = if flags.allow_other { ",allow_other" } else { "" };
    let permissions = if flags.permissions { ",default_permissions" } else { "" };
    [others, permissions].concat()
}

fn mount_directly(root: &Path, mountpoint: &Path, flags: KernelFlags) -> rustix::io::Result<OwnedFd> {
    let device = rustix::fs::open("/dev/fuse", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
    let uid = rustix::process::getuid().as_raw();
    let gid = rustix::process::getgid().as_raw();
    // `rootmode` is the file type of the mount's top, in octal: a directory.
    let data = format!("fd={},rootmode=40000,user_id={uid},group_id={gid}", device.as_raw_fd()) + &fuse_options(flags);
    let mut mount_flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount_flags.set(MountFlags::RDONLY, flags.read_only);
    mount_flags.set(MountFlags::NOSYMFOLLOW, flags.no_follow);
    mount_flags.set(MountFlags::NOEXEC, flags.no_exec);
    let data = CString::new(data).map_err(|_| Errno::INVAL)?;
    rustix::mount::mount(root, mountpoint, FS_TYPE, mount_flags, data.as_c_str())?;
    Ok(device)
}

fn mount_with_helper(root: &Path, mountpoint: &Path, flags: KernelFlags) -> Outcome<OwnedFd> {
    let access = if flags.read_only { "ro" } else { "rw" };
    let follow = if flags.no_follow { ",nosymfollow" } else { "" };
    let exec = if flags.no_exec { ",noexec" } else { "" };
    let fuse = fuse_options(flags);
    let mut options = format!("{access},nosuid,nodev{follow}{exec}{fuse},subtype=rootbound,fsname=").into_bytes();
    // The root's path is the last option. An unescaped comma in it would start another.
    for &byte in root.as_os_str().as_bytes() {
        options.extend(matches!(byte, b',' | b'\\').then_some(b'\\').into_iter().chain([byte]));
    }
    // The helper sends the opened device back over the socket whose number it is told: its standard input.
    let (ours, theirs) = UnixStream::pair().or_failed("cannot make a socket")?;
    let mut command = helper();
    command.env("_FUSE_COMMFD", "0").stdin(OwnedFd::from(theirs));
    command.arg("-o").arg(OsString::from_vec(options));
    run_helper(command.arg("--").arg(mountpoint))?;
    // `command` still holds the helper's end of the socket. With that open, the read below would wait for ever if the
    // helper had sent nothing.
    drop(command);

    let what = "fusermount3 did not hand over the FUSE device";
    // Its protocol is one meaningless byte, with the descriptor attached.
    let (_, mut fds) = descriptors::receive(&ours, &mut [0]).or_failed(what)?;
    fds.pop().ok_or_else(|| Failure::failed(what))
}

/// `fusermount3` in the C locale, since its error messages are searched for English words.
fn helper() -> Command {
    let mut command = Command::new("fusermount3");
    command.env("LC_ALL", "C").stdin(Stdio::null());
    command
}

fn run_helper(command: &mut Command) -> Outcome {
    let output = match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(
                Failure::failed("mounting without privilege needs fusermount3").remedy("install the fuse3 package")
            );
        }
        output => output.or_failed("cannot run fusermount3")?,
    };
    if output.status.success() {
        return Ok(());
    }
    let failure = Failure::failed(Escaped(output.stderr.trim_ascii()).to_string());
    let remedy = match failure.message.contains("user_allow_other") {
        true => Some("as root, add the line user_allow_other to /etc/fuse.conf"),
        false => restrictions::fusermount_remedy(&failure.message),
    };
    Err(failure.remedy(remedy.unwrap_or("rootbound doctor checks what mounting needs")))
}
