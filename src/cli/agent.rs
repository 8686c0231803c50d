//! `rootbound agent`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::config::{Agent, GivenFlags, MountOptions, RunOptions};
use crate::sys::failure::Outcome;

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

pub fn run(args: AgentArgs) -> Outcome<ExitCode> {
    if args.show {
        return output::line(args.agent.policy().trim_end()).map(|()| ExitCode::SUCCESS);
    }
    let flags = [args.options.flags, args.run.flags].concat();
    let command = [vec![args.agent.command()], args.arguments].concat();
    super::run::start(Some(args.agent), args.root.as_deref(), &flags, command)
}
