//! `rootbound man` and `rootbound completions`, whose output is generated from the definition of the command line.

use std::io;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{Cli, output};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;

/// Print the manual page, or write all pages to a directory
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound man | man -l -
  rootbound man --into ~/.local/share/man/man1")]
pub struct ManArgs {
    /// Write rootbound.1 and a page for each command to DIR
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
}

pub fn man(args: &ManArgs) -> Outcome {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    match &args.into {
        Some(dir) => write_all(&cli, dir).or_bad_input(format_args!("cannot write to {}", Escaped::path(dir))),
        None => output::line(String::from_utf8_lossy(&page(&cli).or_failed("cannot render the page")?).trim_end()),
    }
}

fn write_all(cli: &Command, dir: &Path) -> io::Result<()> {
    std::fs::create_dir_all(dir)?;
    for command in [cli].into_iter().chain(visible_commands(cli)) {
        std::fs::write(dir.join(Man::new(command.clone()).get_filename()), page(command)?)?;
    }
    Ok(())
}

/// The generators would offer the hidden ones too.
fn visible_commands(cli: &Command) -> impl Iterator<Item = &Command> {
    cli.get_subcommands().filter(|command| !command.is_hide_set())
}

/// Each titled paragraph after the help, such as the examples, becomes a section that keeps its lines.
fn page(command: &Command) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    let source = concat!("rootbound ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone().after_help(None::<&str>))
        .source(source)
        .render(&mut page)?;
    let mut roff = Roff::new();
    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    for paragraph in after_help.split("\n\n") {
        let titled = paragraph.split_once(":\n").filter(|(title, _)| !title.contains('\n'));
        let (title, body) = titled.unwrap_or(("Notes", paragraph));
        roff.control("SH", [title.to_uppercase().as_str()]).control("nf", []);
        for line in body.lines() {
            roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
        }
        roff.control("fi", []);
    }
    roff.to_writer(&mut page)?;
    Ok(page)
}

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(rootbound completions bash)
  rootbound completions fish >~/.config/fish/completions/rootbound.fish")]
pub struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

pub fn completions(args: &CompletionsArgs) -> Outcome {
    let mut public = Command::new("rootbound")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(visible_commands(&Cli::command()).cloned());
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public, "rootbound", &mut script);
    output::line(String::from_utf8_lossy(&script).trim_end())
}
