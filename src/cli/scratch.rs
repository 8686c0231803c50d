//! `rootbound scratch`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::sandbox::scratch;
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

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

pub fn run(args: &ScratchArgs) -> Outcome<ExitCode> {
    if args.action == ScratchAction::Remove {
        args.paths.iter().try_for_each(|path| scratch::remove(path))?;
        return Ok(ExitCode::SUCCESS);
    }
    let listed = scratch::list()?;
    if args.json {
        output::json(&listed)?;
    } else if listed.is_empty() {
        output::line("no scratch directories")?;
    } else {
        for it in listed {
            let state = match (it.in_use, it.root_is_gone) {
                (true, _) => " (in use)",
                (false, true) => " (its root is no longer there)",
                (false, false) => "",
            };
            let path = it.place.in_full();
            let [path, files] = [&path, &it.files].map(|path| Escaped::path(path));
            output::line(format_args!("{path}{state}\n  kept in {files}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
