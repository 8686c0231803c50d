//! `rootbound mount`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::backing::Root;
use crate::daemon::{self, DefaultLog, Embedding, Request};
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
    let request = Request {
        root: Root::open(&args.root, args.options.cross_mounts)?,
        root_as_given: args.root,
        mountpoint: args.mountpoint,
        options: args.options,
        embedding: Embedding::default(),
    };
    if args.foreground {
        daemon::serve(request, DefaultLog::Stderr, |_| {})?;
    } else {
        daemon::spawn(request)?;
    }
    Ok(ExitCode::SUCCESS)
}
