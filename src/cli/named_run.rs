//! `rootbound exec` and `rootbound stop`, for a run that was given a name.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::config::{ShortName, Variable};
use crate::sandbox;
use crate::sys::failure::Outcome;

/// Run a further command in the sandbox of a named run
///
/// It is confined like the first command, and has that one's environment. Exits as the command does.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound run --name job -- sleep infinity &
  rootbound exec job -- make test")]
pub struct ExecArgs {
    /// What `run` was given as --name
    name: ShortName,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    /// Pass an environment variable on, or set it (repeatable)
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = OsStringValueParser::new().try_map(Variable::parse))]
    env: Vec<Variable>,
}

pub fn exec(args: ExecArgs) -> Outcome<ExitCode> {
    Ok(sandbox::exec(&args.name, args.command, &args.env)?.imitate())
}

/// End a named run
///
/// Every process in its sandbox gets SIGTERM, and then SIGKILL. Returns once the run has written its report.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound stop job
  rootbound stop job --timeout 0")]
pub struct StopArgs {
    /// What `run` was given as --name
    name: ShortName,
    /// How long the processes get before SIGKILL
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    timeout: u32,
}

pub fn stop(args: &StopArgs) -> Outcome {
    sandbox::stop(&args.name, Duration::from_secs(args.timeout.into()))
}
