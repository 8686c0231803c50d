//! `rootbound mount`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::daemon::notify::ServiceManager;
use crate::daemon::{self, DefaultLog, HandedDevice, Request};
use crate::failure::Outcome;
use crate::options::MountOptions;

/// Mirror ROOT at MOUNTPOINT, and return once the mount serves
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound mount ~/project /tmp/project
  rootbound mount --preset agent --allow-link-to /usr/bin ~/project /tmp/project
  rootbound mount --allow-other --as-user 1000:1000 --alias /workspace ~/project /tmp/for-docker")]
pub struct Args {
    /// The directory to mirror
    root: PathBuf,
    /// Where to mount it; made if it is missing, and then removed at unmount. /dev/fd/N is a FUSE device that
    /// someone else has mounted
    mountpoint: PathBuf,
    /// Stay in the foreground, log to standard error, and tell systemd when the mount serves
    #[arg(short, long)]
    foreground: bool,
    /// Let no file in the mount be executed
    #[arg(long)]
    no_exec: bool,
    #[command(flatten)]
    options: MountOptions,
}

pub fn run(args: Args) -> Outcome<ExitCode> {
    let handed = HandedDevice::take(&args.mountpoint)?;
    let mut request = Request::new(&args.root, &args.mountpoint, args.options)?;
    request.embedding.no_exec = args.no_exec;
    if args.foreground {
        let manager = ServiceManager::connect().inspect_err(|failure| output::note(&failure.message));
        daemon::serve(handed, request, DefaultLog::Stderr, |_| {
            manager.unwrap_or_default().ready()
        })?;
    } else {
        daemon::spawn_on(handed, request)?;
    }
    Ok(ExitCode::SUCCESS)
}
