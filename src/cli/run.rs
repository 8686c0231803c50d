//! `rootbound run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::config::{Config, GivenFlags, MountOptions, RunOptions};
use crate::failure::Outcome;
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
pub struct RunArgs {
    /// The directory to work in [default: the current one]
    root: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    /// Be the sandbox's first process
    #[arg(long, hide = true)]
    as_init: bool,
    #[command(flatten)]
    options: GivenFlags<MountOptions>,
    #[command(flatten)]
    run: GivenFlags<RunOptions>,
}

pub fn run(args: RunArgs) -> Outcome<ExitCode> {
    if args.as_init {
        return sandbox::init::run().map(|()| ExitCode::SUCCESS);
    }
    let config = Config::resolve_for_sandbox(&[args.options.flags, args.run.flags].concat())?;
    config.mount.rules().warnings().for_each(output::note);
    let ending = sandbox::run(args.root.as_deref(), &config, args.command, |text| output::note(text))?;
    Ok(ending.imitate())
}
