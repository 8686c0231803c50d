//! `rootbound homes` and `rootbound scratch`, for the directories that last from one run to the next.

use std::path::PathBuf;

use super::output;
use crate::config::ShortName;
use crate::sandbox::{kept_home, scratch};
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

/// List or remove the homes that `agent` and --home keep
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound homes
  rootbound homes remove claude")]
pub struct HomesArgs {
    #[arg(value_enum, default_value_t)]
    action: HomesAction,
    /// The homes to remove
    #[arg(value_name = "NAME", required_if_eq("action", "remove"))]
    names: Vec<ShortName>,
    /// Print the list as an array of objects
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum HomesAction {
    /// Name each home, and say where it is
    #[default]
    List,
    /// Delete homes, with their logins, history and caches
    Remove,
}

pub fn homes(args: &HomesArgs) -> Outcome {
    if args.action == HomesAction::Remove {
        return args.names.iter().try_for_each(kept_home::remove);
    }
    output::list(&kept_home::list()?, args.json, "no homes", |home| {
        let state = if home.in_use { " (in use)" } else { "" };
        format!("{:11} {}{state}", home.name, Escaped::path(&home.path))
    })
}

/// List or remove the directories that --scratch keeps
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound scratch
  rootbound scratch remove node_modules
  rootbound scratch remove ~/project")]
pub struct ScratchArgs {
    #[arg(value_enum, default_value_t)]
    action: ScratchAction,
    /// The paths whose directories to remove. A root stands for all of its own
    #[arg(value_name = "PATH", required_if_eq("action", "remove"))]
    paths: Vec<PathBuf>,
    /// Print the list as an array of objects
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum ScratchAction {
    /// Name those of every root, and say where they are kept
    #[default]
    List,
    /// Delete them. The root's own directories stay
    Remove,
}

pub fn scratch(args: &ScratchArgs) -> Outcome {
    if args.action == ScratchAction::Remove {
        return args.paths.iter().try_for_each(|path| scratch::remove(path));
    }
    output::list(&scratch::list()?, args.json, "no scratch directories", |it| {
        let state = match (it.in_use, it.root_is_gone) {
            (true, _) => " (in use)",
            (false, true) => " (its root is no longer there)",
            (false, false) => "",
        };
        let files = Escaped::path(&it.files);
        format!("{}{state}\n  kept in {files}", Escaped::path(&it.place.in_full()))
    })
}
