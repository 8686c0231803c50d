//! `rootbound mount`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::daemon::{self, DefaultLog, Request};
use crate::failure::Outcome;
use crate::options::MountOptions;

/// Mirror ROOT at MOUNTPOINT, and return once the mount serves
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound mount ~/project /tmp/project
  rootbound mount --preset agent --allow-link-to /usr/bin ~/project /tmp/project")]
pub struct Args {
    /// The directory to mirror
    root: PathBuf,
    /// Where to mount it; made if it is missing, and then removed at unmount
    mountpoint: PathBuf,
    /// Stay in the foreground, and log to standard error
    #[arg(short, long)]
    foreground: bool,
    #[command(flatten)]
    options: MountOptions,
}

pub fn run(args: Args) -> Outcome<ExitCode> {
    let request = Request::new(&args.root, &args.mountpoint, args.options)?;
    if args.foreground {
        daemon::serve(request, DefaultLog::Stderr, |_| {})?;
    } else {
        daemon::spawn(request)?;
    }
    Ok(ExitCode::SUCCESS)
}
