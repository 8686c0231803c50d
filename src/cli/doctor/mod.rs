//! `rootbound doctor`: finds out what this machine lets this user do, by trying it wherever that is possible.

mod machine;
mod trial;

use std::process::ExitCode;

use serde::Serialize;

use super::output;
use crate::sys::failure::{Exit, Outcome};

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
    let checks = examine();
    if args.json {
        output::json(&checks)?;
    } else {
        for check in &checks {
            let verdict = output::name_of(&check.verdict);
            output::line(format_args!("{verdict:6}{:18}{}", check.name, check.detail))?;
            if let Some(remedy) = &check.remedy {
                output::line(format_args!("{:24}remedy: {remedy}", ""))?;
            }
        }
    }
    if checks.iter().any(|check| check.verdict == Health::Fail) {
        return Ok(ExitCode::from(Exit::Findings as u8));
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Health {
    Ok,
    /// Something optional is missing.
    Note,
    /// Mounting cannot work.
    Fail,
}

/// One finding of `rootbound doctor`. It has a remedy unless all is well.
#[derive(Serialize)]
struct Check {
    name: &'static str,
    verdict: Health,
    detail: String,
    remedy: Option<String>,
}

impl Check {
    fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self {
            name,
            verdict: Health::Ok,
            detail: detail.into(),
            remedy: None,
        }
    }

    fn note(name: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            verdict: Health::Note,
            remedy: Some(remedy.into()),
            ..Self::ok(name, detail)
        }
    }

    fn fail(name: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            verdict: Health::Fail,
            ..Self::note(name, detail, remedy)
        }
    }
}

/// Runs every check. The process must have one thread, because some checks fork.
fn examine() -> Vec<Check> {
    let mut checks = vec![machine::kernel(), machine::fuse_device(), machine::fusermount()];
    // If a requirement of mounting is missing, a trial mount would only report the same fault again.
    if checks.iter().all(|check| check.verdict != Health::Fail) {
        checks.extend(trial::mount());
    }
    checks.extend([
        machine::user_allow_other(),
        machine::docker_access(),
        machine::watch_limits(),
        machine::user_namespaces(),
        trial::sandbox(),
    ]);
    checks
}
