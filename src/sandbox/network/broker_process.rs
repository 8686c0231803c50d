//! Runs the broker in a sandbox of its own, which has the host's network and none of the user's files.
//!
//! It is a new program, and not a fork, so none of this process's environment is in its memory.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::DumpableBehavior;

use crate::net::BrokerSetup;
use crate::net::broker::{self, is_proxy_variable};
use crate::sandbox::processes::bubblewrap::{Bubblewrap, Sandbox};
use crate::sandbox::processes::confine;
use crate::sandbox::view::layout::{Layout, Shown};
use crate::sys::Channel;
use crate::sys::failure::{Context, Outcome};

/// What it takes to start this program, and for the C library to look up names as it does on the host. The directories
/// are shown whole, because a change of network replaces the files in them.
const NEEDED: [&str; 13] = [
    "/etc",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/nix/store",
    "/run/NetworkManager",
    "/run/avahi-daemon",
    "/run/resolvconf",
    "/run/systemd/resolve",
    "/var/run/nscd",
    "/etc/hosts",
    "/etc/resolv.conf",
];

/// `layout` is the command's, with its secrets covered.
pub fn start(
    bubblewrap: &Bubblewrap,
    layout: &Layout<'_>,
    setup: &BrokerSetup,
    channels: [OwnedFd; 3],
) -> Outcome<Sandbox> {
    let view = view_beside(layout);
    let (mut command, _) = bubblewrap.command(view.iter().map(|(path, shown)| (&**path, shown)), &[])?;
    // Ctrl-C and Ctrl-Z are for the command.
    command.process_group(0).stdout(Stdio::null()).arg("--new-session");
    command.envs(std::env::vars_os().filter(|(name, _)| is_proxy_variable(name)));
    // With a search domain, an allowed name that does not exist would be looked up as one that is not allowed. A
    // proxy resolves such names itself, and its own may be a short one.
    let has_proxy = command
        .get_envs()
        .any(|(name, _)| !name.eq_ignore_ascii_case("no_proxy"));
    if !setup.list.is_public && !has_proxy {
        command.env("LOCALDOMAIN", "");
    }
    let sandbox = Sandbox::spawn(command, crate::sandbox::AS_BROKER)?;
    // If this fails, `wait_until_started` says why.
    let _ = sandbox.channel.send_with(setup, &channels.each_ref().map(AsFd::as_fd));
    Ok(sandbox)
}

fn view_beside(layout: &Layout<'_>) -> BTreeMap<PathBuf, Shown> {
    let mut view = BTreeMap::new();
    let is_in = |view: &BTreeMap<PathBuf, Shown>, path: &Path| view.keys().any(|shown| path.starts_with(shown));
    for spelled in NEEDED.map(Path::new) {
        let Ok(real) = spelled.canonicalize() else { continue };
        if real != spelled && !is_in(&view, spelled) {
            view.insert(spelled.into(), Shown::Link(real.clone()));
        }
        if !is_in(&view, &real) {
            view.insert(real, Shown::Host);
        }
    }
    // What is kept from the command is kept from the broker. So are a root and a home that lie in the system.
    for (path, shown) in layout.iter() {
        let is_dir = match shown {
            Shown::Masked { is_dir } => *is_dir,
            Shown::Grant(_) | Shown::Private(_) => true,
            _ => continue,
        };
        let around = path.ancestors().find_map(|dir| view.get(dir));
        if around == Some(&Shown::Host) && !view.contains_key(path) && path.exists() {
            view.insert(path.into(), Shown::Masked { is_dir });
        }
    }
    view
}

/// The broker's `main`. It takes its orders from the channel on standard input.
pub fn run_broker() -> Outcome {
    rustix::thread::set_name(c"rootbound-net").or_failed("cannot name the broker")?;
    // Its memory holds the login of the user's proxy.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).or_failed("cannot protect the broker")?;
    confine::filter_system_calls()?;
    confine::scope()?;
    broker::serve(Channel::from_stdin().or_failed("the channel to rootbound run is broken")?)
}
