//! The command line: arguments in, messages and exit codes out. Each command has its own file.

mod apply;
mod check;
mod diff;
mod discard;
mod explain;
mod log;
mod mount;
mod output;
mod reload;
mod run;
mod status;
mod unmount;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::failure::Outcome;

/// Mirror one directory at a mount point that symlinks and races cannot escape
#[derive(Parser)]
#[command(name = "rootbound", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Mount(mount::Args),
    Unmount(unmount::Args),
    Status(status::Args),
    Check(check::Args),
    Run(run::Args),
    Log(log::Args),
    Explain(explain::Args),
    Reload(reload::Args),
    Diff(diff::Args),
    Apply(apply::Args),
    Discard(discard::Args),
}

/// Runs the `rootbound` command with `args`, the first of which is the program's name.
///
/// Commands that mount will fork and confine the process, so call this from `main`, before any thread starts.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    dispatch(Cli::parse_from(args).command).unwrap_or_else(|failure| {
        output::note(&failure.message);
        ExitCode::from(failure.exit as u8)
    })
}

fn dispatch(command: Command) -> Outcome<ExitCode> {
    match command {
        Command::Mount(args) => mount::run(args),
        Command::Unmount(args) => unmount::run(&args),
        Command::Status(args) => status::run(&args),
        Command::Check(args) => check::run(args),
        Command::Run(args) => run::run(args),
        Command::Log(args) => log::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Reload(args) => reload::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Apply(args) => apply::run(&args),
        Command::Discard(args) => discard::run(&args),
    }
}
