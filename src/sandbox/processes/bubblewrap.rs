//! Starts bubblewrap, with [`super::init`] or the network's broker as the first process.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::stdio;

use super::messages::Launch;
use super::named_run::TakenName;
use super::remounts;
use super::staging::StagedMount;
use crate::net::NetworkMode;
use crate::net::inside::NetworkNamespace;
use crate::sandbox::view::layout::{Layout, Shown};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;
use crate::sys::privilege::restrictions;
use crate::sys::{self, Channel};

/// Where this program is in the sandbox. It is bound read-only, so that `/proc/1/exe` is no way to change it.
pub const INIT: &str = "/.rootbound";

pub const AS_INIT: &str = "--as-init";
pub const AS_BROKER: &str = "--as-broker";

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

/// A running sandbox, with the channel to its first process. Dropping it ends every process inside.
pub struct Sandbox {
    bubblewrap: Child,
    pub channel: Channel,
}

impl Bubblewrap {
    pub fn find() -> Outcome<Self> {
        sys::find_program("bwrap").map(Self).ok_or_else(|| {
            let failure = Failure::failed("the sandbox needs bubblewrap, and there is no bwrap on PATH");
            failure.remedy("install the bubblewrap package, for example with apt install bubblewrap")
        })
    }

    /// Returns once the sandbox holds the mounts and the command has started. Without a prepared `network` it gets an empty
    /// one, unless `mode` asks for the host's.
    pub fn start(
        &self,
        layout: &Layout,
        mounts: &[StagedMount],
        mode: NetworkMode,
        network: Option<&NetworkNamespace>,
        launch: &Launch,
        name: Option<&TakenName>,
    ) -> Outcome<Sandbox> {
        let (mut command, _copies) = self.command(layout.iter(), mounts)?;
        if let Some(NetworkNamespace { user, network }) = network {
            sys::start_in_network(&mut command, user.as_fd(), network.as_fd())
                .or_failed("cannot pass on the network")?;
        } else if mode != NetworkMode::Host {
            command.arg("--unshare-net");
        }
        command.stdout(terminal());
        let mut sandbox = Sandbox::spawn(command, AS_INIT)?;
        let greeting = sandbox.channel.receive_with::<()>();
        let Some(namespace) = greeting.ok().and_then(|((), mut attached)| attached.pop()) else {
            return Err(sandbox.explain_failure());
        };
        remounts::make(namespace.as_fd(), layout)?;
        let listener = name.map(|name| name.listener.as_fd());
        // If this fails, the wait says why.
        let _ = sandbox.channel.send_with(launch, listener.as_slice());
        sandbox.wait_until_started().map(|()| sandbox)
    }

    /// The start of the command for a sandbox with `view`, and the files that must stay open until it is spawned.
    pub fn command<'a>(
        &self,
        view: impl Iterator<Item = (&'a Path, &'a Shown)>,
        mounts: &[StagedMount],
    ) -> Outcome<(Command, Vec<File>)> {
        let program = std::env::current_exe().or_failed("cannot find this program's file")?;
        let mut command = Command::new(&self.0);
        command.env_clear().current_dir("/").args(ISOLATION);
        command.args(["--proc", "/proc", "--dev", "/dev"]);
        command.arg("--ro-bind").arg(program).arg(INIT);
        // User 0 needs no capability to write the kernel's controls there, or to change their modes for the whole machine.
        if rustix::process::geteuid().is_root() {
            command.args(["--remount-ro", "/proc"]);
        }
        let mut copies = Vec::new();
        let mut read_only = Vec::new();
        for (path, shown) in view {
            copies.extend(show(&mut command, path, shown, mounts).or_failed("cannot copy a file for the sandbox")?);
            if *shown == Shown::ReadOnlyDir {
                read_only.push(path);
            }
        }
        // These come last, since bubblewrap had to make mount points in them.
        for dir in read_only {
            command.arg("--remount-ro").arg(dir);
        }
        Ok((command, copies))
    }
}

impl Sandbox {
    /// Has bubblewrap run this program with `role` as its only argument.
    pub fn spawn(mut command: Command, role: &str) -> Outcome<Self> {
        let (channel, theirs) = Channel::pair()?;
        command.args(["--remount-ro", "/", "--chdir", "/", "--", INIT, role]);
        // `command` is dropped here, and with it this process's copy of their end. With that open, a failed start would
        // never be noticed.
        let spawned = command.stdin(OwnedFd::from(theirs)).stderr(Stdio::piped()).spawn();
        let program = Escaped::path(command.get_program().as_ref());
        let bubblewrap = spawned.or_failed(format_args!("cannot run {program}"))?;
        Ok(Self { bubblewrap, channel })
    }

    pub fn wait_until_started(&mut self) -> Outcome {
        self.channel.receive().unwrap_or_else(|_| Err(self.explain_failure()))
    }

    /// Turns what bubblewrap wrote to standard error into a failure, with a remedy that fits it.
    fn explain_failure(&mut self) -> Failure {
        self.channel.close();
        let mut said = Vec::new();
        if let Some(mut stderr) = self.bubblewrap.stderr.take() {
            let _ = stderr.read_to_end(&mut said);
        }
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
        Shown::Private(_) | Shown::ReadOnlyDir => command.arg("--tmpfs"),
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
    let streams = [stdio::stdin(), stdio::stdout(), stdio::stderr()];
    let terminal = streams.into_iter().find(IsTerminal::is_terminal);
    let copy = terminal.and_then(|fd| fd.try_clone_to_owned().ok());
    copy.map_or_else(Stdio::null, Stdio::from)
}
