//! `rootbound history` and `rootbound changes`, and the arguments that they share with `undo`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::changes::{ListingArgs, find_root, report_unreadable, selection_in};
use super::output;
use super::undo::RunArgs;
use crate::changes::diff::counted;
use crate::changes::overlay::see_past_modes;
use crate::changes::undo::{HistoryEntry, Rewind, Span, history, recorded_root_around};
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

#[derive(clap::Args)]
pub(super) struct SpanArgs {
    /// Only these paths
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The root [default: the one that the current directory is in]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// From this run or checkpoint on, with all later runs. It is an id or a name
    #[arg(long, value_name = "ID")]
    pub since: Option<String>,
}

/// List the runs and checkpoints that --undo has recorded
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound history
  rootbound history src/main.rs")]
pub struct HistoryArgs {
    #[command(flatten)]
    span: SpanArgs,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
}

/// Show what the latest run with --undo has changed
///
/// Prints a patch from then to now. What a patch cannot carry is in lines that start with #.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound changes
  rootbound changes --run 3
  rootbound changes --stat --since 3 src")]
pub struct ChangesArgs {
    #[command(flatten)]
    span: RunArgs,
    #[command(flatten)]
    listing: ListingArgs,
}

impl SpanArgs {
    pub fn root(&self) -> Outcome<PathBuf> {
        find_root(self.root.as_deref(), recorded_root_around)
    }
}

pub fn list(args: &HistoryArgs) -> Outcome {
    let root = args.span.root()?;
    let listing = history(
        &root,
        args.span.since.as_deref(),
        &selection_in(&root, &args.span.paths)?,
    )?;
    listing.damaged.iter().for_each(output::note);
    let entries = listing.entries;
    if args.json {
        return output::json(&entries);
    }
    if entries.is_empty() && listing.damaged.is_empty() {
        output::note(format_args!("nothing is recorded for {}", Escaped::path(&root)));
    }
    if let Some(oldest) = listing.unlisted {
        output::note(format_args!("older runs are kept too; --since {oldest} lists them"));
    }
    entries.iter().map(describe).try_for_each(output::line)
}

fn describe(entry: &HistoryEntry) -> String {
    let HistoryEntry { id, time, command, .. } = entry;
    let what = if id.contains('.') { "checkpoint" } else { command };
    let name = entry.name.as_ref().map(|name| format!(" '{name}'")).unwrap_or_default();
    let mut line = format!("{id:6} {time}  {what}{name}: {} touched", counted(entry.paths, "path"));
    if !entry.files.is_empty() {
        let more = if entry.paths > entry.files.len() { ", ..." } else { "" };
        line += &format!(" ({}{more})", entry.files.join(", "));
    }
    if entry.seconds >= 60 {
        line += &format!(" in {} min", entry.seconds / 60);
    }
    if entry.live {
        line += ", live";
    }
    if entry.undone {
        line += ", undone";
    }
    line
}

pub fn show_changes(args: &ChangesArgs) -> Outcome<ExitCode> {
    let root = args.span.place.root()?;
    let span = Span::find(&root, &args.span.target())?;
    let selection = args.span.selection(&root, &span)?;
    see_past_modes();
    let mut rewind = Rewind::new(&root, span, selection.clone())?;
    rewind.git.lists_files = args.listing.wants_all();
    args.listing.print_remarks(&rewind.git.lines)?;
    let place = format!("in {} {}", Escaped::path(&root), rewind.span.describe());
    args.listing
        .print(&rewind, rewind.entries(), &[rewind.root.dir()], &selection, &place)?;
    Ok(report_unreadable(rewind.unreadable.iter()))
}
