//! `rootbound reload`.

use std::path::PathBuf;

use super::find_mount::find_mount;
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

pub fn run(args: &ReloadArgs) -> Outcome {
    let registry = Registry::open()?;
    let named = find_mount(&registry, &args.mount)?;
    let Some(source) = &named.policy else {
        let message = format!("{} was mounted without a policy file", Escaped::path(&named.root));
        return Err(Failure::bad_input(message).remedy("start it with --policy FILE to change its rules while it runs"));
    };
    let sandbox_of = |record: &Record| record.policy.as_ref()?.sandbox.clone();
    let mut mounts = registry.records();
    mounts.retain(|record| record.id == named.id || (source.sandbox.is_some() && sandbox_of(record) == source.sandbox));

    // The file is checked and read once, before any mount is told, so that a bad one changes nothing anywhere.
    let unchanged = |failure: Failure| failure.remedy("the old rules stay in force");
    for record in &mounts {
        refuse_link_on_the_way(&source.file, &record.root).map_err(unchanged)?;
    }
    let revision = source.reread().map_err(unchanged)?;
    let hosts = source.hosts(&revision).map_err(unchanged)?;
    let mut any_open = false;
    for record in &mounts {
        let Some(source) = &record.policy else { continue };
        let rules = source.rules(&revision)?;
        let open: Vec<String> = control::ask(&registry, record, &Ask::Reload { rules })?;
        let root = Escaped::path(&record.root);
        let file = Escaped::path(&source.file);
        output::note(format_args!("the rules of {file} are in force for {root}"));
        for path in open {
            output::note(format_args!(
                "{path} is still open in {root}, and stays usable through that descriptor"
            ));
            any_open = true;
        }
    }
    if let Some(rules) = hosts {
        let question = Ask::ReloadHosts { rules };
        for record in &mounts {
            control::ask::<Outcome>(&registry, record, &question)??;
        }
    }
    let stale = Vec::from_iter(source.stale_keys(&revision)).join(", ");
    if !stale.is_empty() {
        let failure = Failure::new(Exit::Findings, format!("these changes are not in force: {stale}"));
        return Err(failure.remedy("they take a new mount, or a new run"));
    }
    if any_open {
        let message = "the new rules do not reach the files that are named above";
        let remedy = "end the programs that have them open; fuser -v FILE in the mount lists those";
        return Err(Failure::new(Exit::Findings, message).remedy(remedy));
    }
    Ok(())
}
