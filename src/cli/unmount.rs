//! `rootbound unmount`.

use std::path::PathBuf;

use super::output;
use crate::daemon;
use crate::sys::failure::Outcome;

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

pub fn run(args: &UnmountArgs) -> Outcome {
    if let Some(pid) = daemon::unmount(&args.mountpoint, args.lazy)? {
        output::note(format_args!(
            "unmounted here, but a process or container still uses the mount, and the daemon serves it until then\n  to cut it off now: kill {pid}"
        ));
    }
    Ok(())
}
