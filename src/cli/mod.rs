//! The command line: arguments in, output and an exit code out. Each command has its own file, with its arguments, its
//! help text and a `run`.
//!
//! A command resolves its options with `config`, calls the folder that does the work, and prints the result with
//! `output`. It fails by returning a `Failure`, which [`run`] prints. Nothing here changes a root by itself.

mod agent;
mod apply;
mod changes;
mod check;
mod checkpoint;
mod completions;
mod diff;
mod discard;
mod docker_plugin;
mod doctor;
mod exec;
mod explain;
mod find_mount;
mod held;
mod history;
mod homes;
mod hosts;
mod log;
mod man;
mod mount;
mod mount_helper;
mod output;
mod reload;
mod report;
mod run;
mod scratch;
mod status;
mod stop;
mod undo;
mod unmount;
mod verdict;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::sandbox;
use crate::sys::failure::Outcome;

/// Mirror one directory at a mount point that symlinks and races cannot escape
#[derive(Parser)]
#[command(name = "rootbound", version, max_term_width = 100)]
#[command(after_help = "Examples:
  rootbound agent claude
  rootbound mount ~/project /tmp/project
  rootbound unmount /tmp/project
  rootbound /srv/project /mnt/project -o ro,allow_other    (as mount -t fuse.rootbound calls it)

Exit codes:
  0  success
  1  the command worked, and found something that needs attention
  2  the arguments, or what they name, are unusable
  3  the command failed
  4  the mount or directory is busy")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Agent(agent::AgentArgs),
    Mount(mount::MountArgs),
    Unmount(unmount::UnmountArgs),
    Status(status::StatusArgs),
    Check(check::CheckArgs),
    Run(run::RunArgs),
    Exec(exec::ExecArgs),
    Stop(stop::StopArgs),
    Homes(homes::HomesArgs),
    Scratch(scratch::ScratchArgs),
    Hosts(hosts::HostsArgs),
    Log(log::LogArgs),
    Explain(explain::ExplainArgs),
    Reload(reload::ReloadArgs),
    Held(held::HeldArgs),
    Changes(history::ChangesArgs),
    Undo(undo::UndoArgs),
    History(history::HistoryArgs),
    Checkpoint(checkpoint::CheckpointArgs),
    Diff(diff::DiffArgs),
    Apply(apply::ApplyArgs),
    Discard(discard::DiscardArgs),
    DockerPlugin(docker_plugin::DockerPluginArgs),
    #[command(name = crate::volumes::VOLUME_COMMAND, hide = true)]
    DockerVolume(docker_plugin::VolumeArgs),
    Doctor(doctor::DoctorArgs),
    Completions(completions::CompletionsArgs),
    Man(man::ManArgs),
}

/// Runs the `rootbound` command with `args`, the first of which is the program's name.
///
/// Commands that mount will fork and confine the process, so call this from `main`, before any thread starts.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let args: Vec<_> = args.into_iter().collect();
    let outcome = match &args[..] {
        // Every sandbox waits for its first process, which needs no parser.
        [_, role] if role == sandbox::AS_INIT => sandbox::init::run().map(success),
        [_, role] if role == sandbox::AS_BROKER => sandbox::run_broker().map(success),
        _ if mount_helper::is_called(&args) => mount_helper::translate(args).and_then(dispatch),
        _ => dispatch(args),
    };
    outcome.unwrap_or_else(|failure| {
        output::note(&failure.message);
        ExitCode::from(failure.exit as u8)
    })
}

fn dispatch(args: Vec<OsString>) -> Outcome<ExitCode> {
    match Cli::parse_from(args).command {
        Command::Agent(args) => agent::run(args),
        Command::Mount(args) => mount::run(args).map(success),
        Command::Unmount(args) => unmount::run(&args).map(success),
        Command::Status(args) => status::run(&args).map(success),
        Command::Check(args) => check::run(args),
        Command::Run(args) => run::run(args),
        Command::Exec(args) => exec::run(args),
        Command::Stop(args) => stop::run(&args).map(success),
        Command::Homes(args) => homes::run(&args),
        Command::Scratch(args) => scratch::run(&args),
        Command::Hosts(args) => hosts::run(&args),
        Command::Log(args) => log::run(&args).map(success),
        Command::Explain(args) => explain::run(&args),
        Command::Reload(args) => reload::run(&args).map(success),
        Command::Held(args) => held::run(&args),
        Command::Changes(args) => history::show_changes(&args),
        Command::Undo(args) => undo::run(&args),
        Command::History(args) => history::list(&args),
        Command::Checkpoint(args) => checkpoint::run(&args).map(success),
        Command::Diff(args) => diff::run(&args),
        Command::Apply(args) => apply::run(&args),
        Command::Discard(args) => discard::run(&args),
        Command::DockerPlugin(args) => docker_plugin::run(args).map(success),
        Command::DockerVolume(args) => docker_plugin::run_volume(args).map(success),
        Command::Doctor(args) => doctor::run(&args),
        Command::Completions(args) => completions::run(&args).map(success),
        Command::Man(args) => man::run(&args).map(success),
    }
}

fn success((): ()) -> ExitCode {
    ExitCode::SUCCESS
}
