//! Starts bubblewrap, with [`super::init`] as the sandbox's first process.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::fs::{Access, MemfdFlags, memfd_create};

use super::layout::{Layout, Shown};
use super::messages::Launch;
use super::named::TakenName;
use super::staging::StagedMount;
use crate::failure::{Context, Failure, Outcome};
use crate::path::Escaped;
use crate::sys::Channel;
use crate::sys::privilege::restrictions;

/// Where this program is in the sandbox. It is bound read-only, so that `/proc/1/exe` is no way to change it.
pub const INIT: &str = "/.rootbound";

/// The flags that every sandbox gets. With `--as-pid-1`, our own init takes the place of bubblewrap's.
const ISOLATION: [&str; 9] = [
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-uts",
    "--unshare-cgroup-try",
    "--die-with-parent",
    "--as-pid-1",
    "--cap-drop",
    "ALL",
];

/// Root can write these without any capability, so it gets them read-only.
const KERNEL_CONTROLS: [&str; 8] = [
    "/proc/sys",
    "/proc/sysrq-trigger",
    "/proc/acpi",
    "/proc/asound",
    "/proc/driver",
    "/proc/dynamic_debug",
    "/proc/fs",
    "/proc/scsi",
];

/// What bubblewrap says when a user namespace is refused, or gives it no capabilities.
const NAMESPACE_SIGNS: [&str; 6] = [
    "namespace",
    "uid map",
    "setgroups",
    "RTM_NEWADDR",
    "mount proc",
    "slave",
];

/// The path of the `bwrap` program.
pub struct Bubblewrap(PathBuf);

/// A running sandbox, with the channel to its init. Dropping it ends every process inside.
pub struct Sandbox {
    bubblewrap: Child,
    channel: Channel,
}

impl Bubblewrap {
    pub fn find() -> Outcome<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut candidates = std::env::split_paths(&path).map(|dir| dir.join("bwrap"));
        let found = candidates.find(|file| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok());
        found.map(Self).ok_or_else(|| {
            let failure = Failure::failed("the sandbox needs bubblewrap, and there is no bwrap on PATH");
            failure.remedy("install the bubblewrap package, for example with apt install bubblewrap")
        })
    }

    /// Returns once the sandbox holds the mounts and the command has started.
    pub fn start(
        &self,
        layout: &Layout,
        mounts: &[StagedMount],
        network: bool,
        launch: &Launch,
        name: Option<&TakenName>,
    ) -> Outcome<Sandbox> {
        let program = std::env::current_exe().or_failed("cannot find this program's file")?;
        let (channel, theirs) = Channel::pair()?;
        let mut command = Command::new(&self.0);
        command.args(ISOLATION).args((!network).then_some("--unshare-net"));
        command
            .args(["--proc", "/proc", "--dev", "/dev", "--ro-bind"])
            .arg(program)
            .arg(INIT);
        if rustix::process::geteuid().is_root() {
            command.args(
                KERNEL_CONTROLS
                    .into_iter()
                    .flat_map(|path| ["--ro-bind-try", path, path]),
            );
        }
        // These stay open until bubblewrap has inherited them.
        let mut copies = Vec::new();
        for (path, shown) in layout.iter() {
            copies.extend(show(&mut command, path, shown, mounts).or_failed("cannot copy a file for the sandbox")?);
        }
        command.args([
            "--remount-ro",
            "/",
            "--chdir",
            "/",
            "--",
            INIT,
            "run",
            "--as-init",
            "--",
            "init",
        ]);
        command
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(theirs))
            .stdout(terminal())
            .stderr(Stdio::piped());
        let bubblewrap = command
            .spawn()
            .or_failed(format_args!("cannot run {}", Escaped::path(&self.0)))?;
        // `command` still holds init's end of the channel. With that open, a failed start would never be noticed.
        drop(command);

        let mut sandbox = Sandbox { bubblewrap, channel };
        match sandbox
            .channel
            .send_with(launch, name.map(AsFd::as_fd).as_slice())
            .and_then(|()| sandbox.channel.receive::<Outcome>())
        {
            Ok(started) => started.map(|()| sandbox),
            Err(_) => Err(sandbox.explain_failure()),
        }
    }
}

impl Sandbox {
    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    /// Turns what bubblewrap wrote to standard error into a failure, with a remedy that fits it.
    fn explain_failure(&mut self) -> Failure {
        self.channel.close();
        let mut said = Vec::new();
        let _ = self
            .bubblewrap
            .stderr
            .take()
            .map(|mut stderr| stderr.read_to_end(&mut said));
        let said = Escaped(said.trim_ascii()).to_string();
        let failure = Failure::failed(format!("cannot start the sandbox, so the command was not run: {said}"));
        if said.contains("Unknown option") {
            failure.remedy("install bubblewrap 0.4.1 or later")
        } else if NAMESPACE_SIGNS.iter().any(|sign| said.contains(sign)) {
            failure.remedy(restrictions::user_namespace_remedy())
        } else {
            failure.remedy("rootbound doctor checks what the sandbox needs")
        }
    }
}

impl Drop for Sandbox {
    /// Init ends when its channel closes, and every other process in the sandbox with it.
    fn drop(&mut self) {
        self.channel.close();
        let _ = self.bubblewrap.wait();
    }
}

/// Adds the arguments that make `shown` appear at `path` in the sandbox. Returns the descriptor that they name, if any.
fn show(command: &mut Command, path: &Path, shown: &Shown, mounts: &[StagedMount]) -> io::Result<Option<File>> {
    let mut inherited = None;
    match shown {
        Shown::Host => command.arg("--ro-bind").arg(path),
        Shown::Copy(content) => {
            let copy = inherited.insert(File::from(memfd_create("copy", MemfdFlags::empty())?));
            copy.write_all_at(content, 0)?;
            command.arg("--ro-bind-data").arg(copy.as_raw_fd().to_string())
        }
        Shown::Link(target) => command.arg("--symlink").arg(target),
        Shown::Private(_) => command.arg("--tmpfs"),
        Shown::Masked { is_dir: true } => command.arg("--tmpfs").arg(path).arg("--remount-ro"),
        // Bubblewrap binds with `nodev`, so opening this `/dev/null` fails, and the file does not just look empty.
        Shown::Masked { is_dir: false } => command.args(["--ro-bind", "/dev/null"]),
        Shown::Bound(dir) => command.arg("--bind").arg(dir),
        Shown::Grant(index) => command.arg("--bind").arg(&mounts[*index].record.mountpoint),
    }
    .arg(path);
    Ok(inherited)
}

/// Bubblewrap gives the terminal on its standard output a name in the sandbox, which `ttyname` needs.
fn terminal() -> Stdio {
    let (stdin, stdout, stderr) = (std::io::stdin(), std::io::stdout(), std::io::stderr());
    let terminal = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()]
        .into_iter()
        .find(IsTerminal::is_terminal);
    terminal
        .and_then(|fd| fd.try_clone_to_owned().ok())
        .map_or_else(Stdio::null, Stdio::from)
}
