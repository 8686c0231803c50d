//! `rootbound homes`.

use std::process::ExitCode;

use super::output;
use crate::config::ShortName;
use crate::sandbox::kept_home;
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

pub fn run(args: &HomesArgs) -> Outcome<ExitCode> {
    if args.action == HomesAction::Remove {
        args.names.iter().try_for_each(kept_home::remove)?;
        return Ok(ExitCode::SUCCESS);
    }
    let homes = kept_home::list()?;
    if args.json {
        output::json(&homes)?;
    } else if homes.is_empty() {
        output::line("no homes")?;
    } else {
        for home in homes {
            let state = if home.in_use { " (in use)" } else { "" };
            output::line(format_args!("{:11} {}{state}", home.name, Escaped::path(&home.path)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
