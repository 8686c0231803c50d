//! `rootbound mount` and `rootbound unmount`.

use std::path::PathBuf;

use super::output;
use crate::config::{Config, GivenFlags, MountOptions};
use crate::daemon::notify::ServiceManager;
use crate::daemon::{self, DefaultLog, Frontend, MountRequest, PremountedDevice};
use crate::sys::failure::Outcome;

/// Mirror ROOT at MOUNTPOINT, and return once the mount serves
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound mount ~/project /tmp/project
  rootbound mount --preset agent --allow-link-to /usr/bin ~/project /tmp/project
  rootbound mount --allow-other --as-user 1000:1000 --alias /workspace ~/project /tmp/for-docker")]
pub struct MountArgs {
    /// The directory to mirror
    root: PathBuf,
    /// Where to mount it; made if it is missing, and then removed at unmount. /dev/fd/N is a FUSE device that
    /// someone else has mounted
    mountpoint: PathBuf,
    /// Stay in the foreground, log to standard error, and tell systemd when the mount serves
    #[arg(short, long)]
    foreground: bool,
    #[command(flatten)]
    options: GivenFlags<MountOptions>,
}

pub fn mount(args: MountArgs) -> Outcome {
    let premounted = PremountedDevice::take(&args.mountpoint)?;
    let config = Config::resolve(&args.options.flags)?;
    config.mount.rules().warnings().for_each(output::note);
    let request = MountRequest::new(&args.root, &args.mountpoint, config, Frontend::Command)?;
    if args.foreground {
        let manager = ServiceManager::connect().inspect_err(|failure| output::note(&failure.message));
        daemon::serve(premounted, request, DefaultLog::Stderr, |_| {
            manager.unwrap_or_default().ready()
        })?;
    } else {
        daemon::spawn_on(premounted, request)?;
    }
    Ok(())
}

/// Unmount a mount, or clear a dead one
#[derive(clap::Args)]
#[command(visible_alias = "umount")]
#[command(after_help = "Examples:
  rootbound unmount /tmp/project
  rootbound unmount --lazy /tmp/project")]
pub struct UnmountArgs {
    /// Where it is mounted
    mountpoint: PathBuf,
    /// Detach a busy mount now, and let it end with its last user
    #[arg(short, long)]
    lazy: bool,
}

pub fn unmount(args: &UnmountArgs) -> Outcome {
    if let Some(pid) = daemon::unmount(&args.mountpoint, args.lazy)? {
        output::note(format_args!(
            "unmounted here, but a process or container still uses the mount, and the daemon serves it until then\n  to cut it off now: kill {pid}"
        ));
    }
    Ok(())
}
