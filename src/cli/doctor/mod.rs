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

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Ok,
    /// Something optional is missing.
    Note,
    /// Mounting cannot work.
    Fail,
}

/// One finding of `rootbound doctor`. It has a remedy unless all is well.
#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub verdict: Health,
    pub detail: String,
    pub remedy: Option<String>,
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
            name,
            verdict: Health::Note,
            detail: detail.into(),
            remedy: Some(remedy.into()),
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
pub fn examine() -> Vec<Check> {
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
