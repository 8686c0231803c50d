//! `rootbound doctor`.

use std::process::ExitCode;

use super::output;
use crate::doctor::{self, Health};
use crate::failure::{Exit, Outcome};

/// Check what this machine and user need to mount, and say how to get what is missing
///
/// Makes one trial mount in a temporary directory. Exits with 1 if mounting cannot work; a missing optional feature
/// is only noted.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound doctor
  rootbound doctor --json")]
pub struct DoctorArgs {
    /// Print an array of objects
    #[arg(long)]
    json: bool,
}

pub fn run(args: &DoctorArgs) -> Outcome<ExitCode> {
    let checks = doctor::examine();
    if args.json {
        output::json(&checks)?;
    } else {
        for check in &checks {
            output::line(format_args!(
                "{:6}{:18}{}",
                output::name_of(&check.verdict),
                check.name,
                check.detail
            ))?;
            check
                .remedy
                .iter()
                .try_for_each(|remedy| output::line(format_args!("{:24}remedy: {remedy}", "")))?;
        }
    }
    let fails = checks.iter().any(|check| check.verdict == Health::Fail);
    Ok(if fails {
        ExitCode::from(Exit::Findings as u8)
    } else {
        ExitCode::SUCCESS
    })
}
