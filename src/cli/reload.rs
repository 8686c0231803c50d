//! `rootbound reload`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::log::find_mount;
use super::output;
use crate::config::refuse_link_on_the_way;
use crate::daemon::control::registry::{Record, Registry};
use crate::daemon::control::{self, Ask};
use crate::sys::failure::{Exit, Failure, Outcome};
use crate::sys::path::Escaped;

/// Read a mount's policy file again, and put its rules in force
///
/// Applies hide, protect and preset, to every root of a sandbox, and its allow-host and host-port. A bad file leaves the
/// old rules in force. Exits with 1 if other keys have changed too, since those need a new mount, or if a file that the
/// new rules guard is still open.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound reload /tmp/project
  rootbound reload ~/project")]
pub struct ReloadArgs {
    /// The mount point, the root, or an id from `rootbound status`
    #[arg(value_name = "MOUNTPOINT")]
    mount: PathBuf,
}

pub fn run(args: &ReloadArgs) -> Outcome<ExitCode> {
    let registry = Registry::open()?;
    let named = find_mount(&registry, &args.mount)?;
    let Some(source) = &named.policy else {
        let failure = Failure::bad_input(format!(
            "{} was mounted without a policy file",
            Escaped::path(&named.root)
        ));
        return Err(failure.remedy("start it with --policy FILE to change its rules while it runs"));
    };
    let in_same_sandbox = |record: &Record| {
        source.sandbox.is_some()
            && record
                .policy
                .as_ref()
                .is_some_and(|other| other.sandbox == source.sandbox)
    };
    let mut mounts = registry.records();
    mounts.retain(|record| record.id == named.id || in_same_sandbox(record));

    // The file is checked and read once, before any mount is told, so that a bad one changes nothing anywhere.
    let trusted = mounts
        .iter()
        .try_for_each(|record| refuse_link_on_the_way(&source.file, &record.root));
    let revision = trusted.and_then(|()| source.reread());
    let revision = revision.map_err(|failure| failure.remedy("the old rules stay in force"))?;
    let hosts = source
        .hosts(&revision)
        .map_err(|failure| failure.remedy("the old rules stay in force"))?;
    let mut any_open = false;
    for (record, source) in mounts
        .iter()
        .filter_map(|record| Some((record, record.policy.as_ref()?)))
    {
        let open: Option<Vec<String>> = control::ask(
            &registry,
            record,
            &Ask::Reload {
                rules: source.rules(&revision)?,
            },
        )?;
        let (file, root) = (Escaped::path(&source.file), Escaped::path(&record.root));
        output::note(format_args!("the rules of {file} are in force for {root}"));
        for path in open.unwrap_or_default() {
            output::note(format_args!(
                "{path} is still open in {root}, and stays usable through that descriptor"
            ));
            any_open = true;
        }
    }
    if let Some(rules) = hosts {
        let question = Ask::ReloadHosts { rules };
        mounts
            .iter()
            .try_for_each(|record| control::ask::<Outcome>(&registry, record, &question)?)?;
    }
    let stale = Vec::from_iter(source.stale_keys(&revision));
    if stale.is_empty() && any_open {
        let failure = Failure::new(
            Exit::Findings,
            "the new rules do not reach the files that are named above",
        );
        return Err(failure.remedy("end the programs that have them open; fuser -v FILE in the mount lists those"));
    }
    if stale.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let failure = Failure::new(
        Exit::Findings,
        format!("these changes are not in force: {}", stale.join(", ")),
    );
    Err(failure.remedy("they take a new mount, or a new run"))
}
