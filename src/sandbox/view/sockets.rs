//! `--socket`: Unix sockets of the host that the command may connect to.

use std::ffi::OsString;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::grants::is_kernel_path;
use super::layout::{Layout, Shown};
use crate::config::SocketName;
use crate::sandbox::settings::environment::Environment;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;

pub const SSH_AGENT: &str = "SSH_AUTH_SOCK";
pub const KNOWN_HOSTS: &str = ".ssh/known_hosts";

/// The servers behind these run whatever they are told to, on the host.
const RUNS_COMMANDS: [&str; 5] = [
    "docker.sock",
    "podman.sock",
    "containerd.sock",
    "bus",
    "system_bus_socket",
];

/// Shows each socket at its own path. Returns the variables that name them.
pub fn pass(
    sockets: &[SocketName],
    layout: &mut Layout<'_>,
    runtime_dir: &Path,
    note: impl Fn(&str),
) -> Outcome<Environment> {
    let mut variables = Environment::new();
    for socket in sockets {
        let (given, variable) = match socket {
            SocketName::Path(path) => (path.clone(), None),
            SocketName::InVariable(name) => (named_by(name)?, Some(name.clone())),
        };
        let given = from_here(&given).or_bad_input("cannot pass the socket")?;
        let real = check(&given, layout, runtime_dir)?;
        if RUNS_COMMANDS.iter().any(|name| real.ends_with(name)) {
            note(&format!(
                "warning: through {}, the command can run anything on the host",
                Escaped::path(&given)
            ));
        }
        let agent = layout.home.variable(SSH_AGENT).map(Path::new);
        let is_agent = agent.is_some_and(|path| path.canonicalize().is_ok_and(|it| it == real));
        let names = variable.into_iter().chain(is_agent.then(|| SSH_AGENT.into()));
        variables.extend(names.map(|name| (name, real.clone().into())));
        layout.add_own(&real, Shown::Host);
        layout.link(&given, real);
    }
    Ok(variables)
}

/// Makes `path` absolute. The current directory's path has no link in it, so a leading `..` needs no lookup.
fn from_here(mut path: &Path) -> std::io::Result<PathBuf> {
    let mut start = std::env::current_dir()?;
    while let Ok(rest) = path.strip_prefix("..") {
        start.pop();
        path = rest;
    }
    Ok(start.join(path))
}

fn named_by(variable: &OsString) -> Outcome<PathBuf> {
    let value = std::env::var_os(variable).filter(|value| !value.is_empty());
    let what = format!("cannot pass the socket in {}: that is not set", variable.display());
    let remedy = "start its server, such as ssh-agent, or leave the socket out";
    Ok(value.ok_or_else(|| Failure::bad_input(what).remedy(remedy))?.into())
}

/// Returns the socket's real path.
fn check(given: &Path, layout: &Layout<'_>, runtime_dir: &Path) -> Outcome<PathBuf> {
    let what = format!("cannot pass the socket {}", Escaped::path(given));
    let refuse = |why: &str, remedy: &str| Err(Failure::bad_input(format!("{what}: {why}")).remedy(remedy));
    let real = given.canonicalize().or_bad_input(&what)?;
    if !real.metadata().or_bad_input(&what)?.file_type().is_socket() {
        return refuse("it is not a socket", "--add-ro gives a file or a directory");
    }
    // An earlier command could have put a link there, to any other socket of the host's.
    if layout.grants.can_redirect(given) || layout.grants.contains(&real) || is_kernel_path(&real) {
        return refuse(
            "it lies in a directory that the command is given",
            "have its server make it elsewhere",
        );
    }
    // Through a daemon's socket, the command could replace its own rules.
    if real.starts_with(runtime_dir) {
        return refuse("it is one of rootbound's own", "leave it out");
    }
    Ok(real)
}

/// With an agent, ssh can log in. It then also needs to know the hosts.
pub fn known_hosts(layout: &Layout<'_>) -> Option<Vec<u8>> {
    let path = layout.home.path.join(KNOWN_HOSTS);
    let is_small = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.size() < 4 << 20);
    (is_small && !layout.grants.can_redirect(&path)).then(|| std::fs::read(&path).ok())?
}
