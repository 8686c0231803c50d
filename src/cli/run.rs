//! `rootbound run`, and `rootbound agent`, which is that with a built-in policy.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::stdin;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rustix::termios::tcgetattr;

use super::output;
use super::report::ReportFile;
use super::review::{Dialogue, has_a_user};
use crate::config::{Agent, Config, GivenFlags, MountOptions, RunOptions};
use crate::sandbox;
use crate::sys::failure::Outcome;

/// Run COMMAND in a sandbox that sees ROOT, contained, and little else
///
/// Besides ROOT, at its own path, the command sees read-only system directories and toolchains, a private /tmp and
/// home, and its own processes. Exits as the command does.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound run -- bash
  rootbound run ~/project --no-network -- make test
  rootbound run --allow-host example.com --publish 5173 -- npm run dev
  rootbound run --add-ro ../docs --env API_KEY -- my-agent")]
pub struct RunArgs {
    /// The directory to work in [default: the current one]
    root: Option<PathBuf>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    options: GivenFlags<MountOptions>,
    #[command(flatten)]
    run: GivenFlags<RunOptions>,
}

pub fn run(args: RunArgs) -> Outcome<ExitCode> {
    let flags = [args.options.flags, args.run.flags].concat();
    start(None, args.root.as_deref(), &flags, args.command)
}

/// Start a coding agent in a sandbox around this project
///
/// This is `rootbound run` with a built-in policy. Changes to hooks, settings and secrets are held for your review, and
/// the agent has a home of its own, in which its login, its history and package caches last.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound agent claude
  rootbound agent codex --home work -- resume --last
  rootbound agent shell
  rootbound agent claude --show >agent.toml")]
pub struct AgentArgs {
    #[arg(value_name = "NAME", ignore_case = true)]
    agent: Agent,
    /// Arguments for the agent
    #[arg(last = true)]
    arguments: Vec<OsString>,
    /// The directory to work in [default: the top of the repository that the current one is in]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Print the agent's policy file, and start nothing
    #[arg(long)]
    show: bool,
    #[command(flatten)]
    options: GivenFlags<MountOptions>,
    #[command(flatten)]
    run: GivenFlags<RunOptions>,
}

pub fn agent(args: AgentArgs) -> Outcome<ExitCode> {
    if args.show {
        return output::line(args.agent.policy().trim_end()).map(|()| ExitCode::SUCCESS);
    }
    let flags = [args.options.flags, args.run.flags].concat();
    let command = [vec![args.agent.command()], args.arguments].concat();
    start(Some(args.agent), args.root.as_deref(), &flags, command)
}

/// All that `run` and `agent` have in common.
fn start(agent: Option<Agent>, root: Option<&Path>, flags: &[OsString], command: Vec<OsString>) -> Outcome<ExitCode> {
    let config = Config::resolve_for_sandbox(agent, flags);
    let (report, quiet, added) = match &config {
        Ok(Config { run, .. }) => (run.report.clone(), run.quiet, &run.add[..]),
        Err(_) => (Config::report_in(flags), false, &[][..]),
    };
    let report = report.map(|path| ReportFile::create(&path, root, added)).transpose()?;
    let notes = RefCell::new(Vec::new());
    let note = |text: &str| {
        notes.borrow_mut().push(text.to_owned());
        if !quiet {
            output::note(text);
        }
    };
    let terminal = tcgetattr(stdin()).ok();
    let finished = config.and_then(|config| {
        config.mount.rules().warnings().for_each(|warning| note(&warning));
        config.run.network.warning().inspect(|warning| note(warning));
        sandbox::run(root, &config, command, note)
    });
    // The command's own ending decides the exit code, whatever becomes of the report or of a review.
    if let Some(Err(failure)) = report.map(|report| report.write(&finished, notes.take())) {
        output::note(failure.message);
    }
    let finished = finished?;
    drop(finished.name);
    finished.failures.iter().for_each(output::note);
    let ending = finished.ending?;
    let may_ask = !quiet && !finished.was_stopped && has_a_user();
    if may_ask && let Some(terminal) = terminal {
        for review in &finished.reviews {
            Dialogue::new(review, terminal.clone())
                .offer()
                .unwrap_or_else(|failure| output::note(failure.message));
        }
    }
    Ok(ending.imitate())
}
