//! `rootbound stop`.

use std::time::Duration;

use crate::config::ShortName;
use crate::sandbox;
use crate::sys::failure::Outcome;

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

pub fn run(args: &StopArgs) -> Outcome {
    sandbox::stop(&args.name, Duration::from_secs(args.timeout.into()))
}
