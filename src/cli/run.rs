//! `rootbound run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::failure::Outcome;
use crate::options::{MountOptions, RunOptions};
use crate::sandbox;

/// Run COMMAND in a sandbox that sees ROOT, contained, and little else
///
/// Besides ROOT, at its own path, the command sees read-only system directories and toolchains, a private /tmp and
/// home, and its own processes. Exits as the command does.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound run -- bash
  rootbound run ~/project --no-network -- make test
  rootbound run --add-ro ../docs --env API_KEY -- my-agent")]
pub struct Args {
    /// The directory to work in [default: the current one]
    root: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    /// Be the sandbox's first process
    #[arg(long, hide = true)]
    as_init: bool,
    #[command(flatten)]
    options: MountOptions,
    #[command(flatten)]
    run: RunOptions,
}

pub fn run(args: Args) -> Outcome<ExitCode> {
    if args.as_init {
        return sandbox::init::run().map(|()| ExitCode::SUCCESS);
    }
    let ending = sandbox::run(args.root.as_deref(), (args.options, args.run), args.command, |text| {
        output::note(text)
    })?;
    Ok(ending.imitate())
}
