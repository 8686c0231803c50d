//! The command line: arguments in, output and an exit code out. A file has one command, or two that belong together,
//! each with its arguments, its help text and a function that runs it.
//!
//! A command resolves its options with `config`, calls the folder that does the work, and prints the result with
//! `output`. It fails by returning a `Failure`, which [`run`] prints. Nothing here changes a root by itself.

mod apply;
mod changes;
mod check;
mod checkpoint;
mod docker_plugin;
mod doctor;
mod explain;
mod find_mount;
mod findings;
mod generated;
mod held;
mod history;
mod hosts;
mod kept;
mod log;
mod mount;
mod mount_helper;
mod named_run;
mod output;
mod overlay;
mod pager;
mod reload;
mod report;
mod review;
mod run;
mod run_paths;
mod status;
mod stores;
mod undo;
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
    Agent(run::AgentArgs),
    Mount(mount::MountArgs),
    Unmount(mount::UnmountArgs),
    Status(status::StatusArgs),
    Check(check::CheckArgs),
    Run(run::RunArgs),
    Exec(named_run::ExecArgs),
    Stop(named_run::StopArgs),
    Homes(kept::HomesArgs),
    Scratch(kept::ScratchArgs),
    Stores(stores::StoresArgs),
    Hosts(hosts::HostsArgs),
    Log(log::LogArgs),
    Explain(explain::ExplainArgs),
    Reload(reload::ReloadArgs),
    Held(held::HeldArgs),
    Changes(history::ChangesArgs),
    Undo(undo::UndoArgs),
    History(history::HistoryArgs),
    Checkpoint(checkpoint::CheckpointArgs),
    Diff(overlay::DiffArgs),
    Apply(apply::ApplyArgs),
    Discard(overlay::DiscardArgs),
    DockerPlugin(docker_plugin::DockerPluginArgs),
    #[command(name = crate::volumes::VOLUME_COMMAND, hide = true)]
    DockerVolume(docker_plugin::VolumeArgs),
    Doctor(doctor::DoctorArgs),
    Completions(generated::CompletionsArgs),
    Man(generated::ManArgs),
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
        Command::Agent(args) => run::agent(args),
        Command::Mount(args) => mount::mount(args).map(success),
        Command::Unmount(args) => mount::unmount(&args).map(success),
        Command::Status(args) => status::run(&args).map(success),
        Command::Check(args) => check::run(args),
        Command::Run(args) => run::run(args),
        Command::Exec(args) => named_run::exec(args),
        Command::Stop(args) => named_run::stop(&args).map(success),
        Command::Homes(args) => kept::homes(&args).map(success),
        Command::Scratch(args) => kept::scratch(&args).map(success),
        Command::Stores(args) => stores::run(&args).map(success),
        Command::Hosts(args) => hosts::run(&args).map(success),
        Command::Log(args) => log::run(&args).map(success),
        Command::Explain(args) => explain::run(&args).map(success),
        Command::Reload(args) => reload::run(&args).map(success),
        Command::Held(args) => held::run(&args).map(success),
        Command::Changes(args) => history::show_changes(&args),
        Command::Undo(args) => undo::run(&args).map(success),
        Command::History(args) => history::list(&args).map(success),
        Command::Checkpoint(args) => checkpoint::run(&args).map(success),
        Command::Diff(args) => overlay::diff(&args),
        Command::Apply(args) => apply::run(&args).map(success),
        Command::Discard(args) => overlay::discard(&args).map(success),
        Command::DockerPlugin(args) => crate::volumes::serve(&args.config).map(success),
        Command::DockerVolume(args) => docker_plugin::run_volume(args).map(success),
        Command::Doctor(args) => doctor::run(&args),
        Command::Completions(args) => generated::completions(&args).map(success),
        Command::Man(args) => generated::man(&args).map(success),
    }
}

fn success((): ()) -> ExitCode {
    ExitCode::SUCCESS
}
