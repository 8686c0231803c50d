//! `rootbound completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, output};
use crate::sys::failure::Outcome;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(rootbound completions bash)
  rootbound completions fish >~/.config/fish/completions/rootbound.fish")]
pub struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run(args: &CompletionsArgs) -> Outcome {
    // The generators offer hidden commands too.
    let cli = Cli::command();
    let visible = cli.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut public = clap::Command::new("rootbound")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(visible);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public, "rootbound", &mut script);
    output::line(String::from_utf8_lossy(&script).trim_end())
}
