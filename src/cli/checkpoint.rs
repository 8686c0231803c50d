//! `rootbound checkpoint`.

use std::path::PathBuf;

use super::find_mount::find_mount;
use super::output;
use crate::config::ShortName;
use crate::daemon::control::registry::Registry;
use crate::daemon::control::{self, Ask};
use crate::sys::failure::{Failure, Outcome};

/// Mark this moment in a live mount with --undo, and print its id
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound checkpoint . before-refactor
  rootbound undo --since before-refactor")]
pub struct CheckpointArgs {
    /// The mount point, the root, or an id from `rootbound status`
    mount: PathBuf,
    /// A name that --since takes in place of the id
    name: Option<ShortName>,
}

pub fn run(args: &CheckpointArgs) -> Outcome {
    let name = args.name.as_ref().map(ToString::to_string);
    if let Some(name) = &name
        && name.chars().all(|c| c.is_ascii_digit() || c == '.')
    {
        return Err(Failure::bad_input("a name of digits would be taken for an id").remedy("put a letter in it"));
    }
    let registry = Registry::open()?;
    let record = find_mount(&registry, &args.mount)?;
    let id: String = control::ask(&registry, &record, &Ask::Checkpoint { name })?;
    output::line(id)
}
