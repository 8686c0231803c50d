//! `rootbound history` and `rootbound changes`, and the arguments that they share with `undo`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::changes::{ListingArgs, report_unreadable};
use super::output;
use crate::changes::diff::counted;
use crate::changes::overlay::see_past_modes;
use crate::changes::undo::{HistoryEntry, Rewind, Span, history, recorded_root_around};
use crate::daemon::control::registry::Registry;
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, Selection, path_inside, real_directory};

#[derive(clap::Args)]
pub(super) struct SpanArgs {
    /// Only these paths, relative to the root
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The root [default: the one that the current directory is in]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Start from this run or checkpoint, by its id or name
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
  rootbound changes --stat --since 3 src")]
pub struct ChangesArgs {
    #[command(flatten)]
    span: SpanArgs,
    #[command(flatten)]
    listing: ListingArgs,
}

impl SpanArgs {
    /// The named root. Otherwise that of the mount which the current directory is in, or the nearest that has a history.
    pub fn root(&self) -> Outcome<PathBuf> {
        let dir = real_directory(self.root.as_deref().unwrap_or(Path::new(".")), "root")?;
        let mounted = Registry::open()
            .ok()
            .and_then(|registry| registry.root_mounted_around(&dir));
        Ok(mounted
            .or_else(|| recorded_root_around(&dir).filter(|_| self.root.is_none()))
            .unwrap_or(dir))
    }

    pub fn selection(&self, root: &Path) -> Outcome<Selection> {
        self.paths
            .iter()
            .map(|path| path_inside(root, path))
            .collect::<Outcome<_>>()
            .map(Selection::new)
    }
}

pub fn list(args: &HistoryArgs) -> Outcome<ExitCode> {
    let root = args.span.root()?;
    let entries = history(&root, args.span.since.as_deref(), &args.span.selection(&root)?)?;
    if args.json {
        return output::json(&entries).map(|()| ExitCode::SUCCESS);
    }
    if entries.is_empty() {
        output::note(format_args!("nothing is recorded for {}", Escaped::path(&root)));
    }
    for HistoryEntry {
        id,
        time,
        name,
        command,
        live,
        paths,
    } in entries
    {
        let what = if id.contains('.') { "checkpoint" } else { &command };
        let (name, live) = (
            name.map(|name| format!(" '{name}'")).unwrap_or_default(),
            if live { ", live" } else { "" },
        );
        output::line(format_args!(
            "{id:6} {time}  {what}{name}: {} touched{live}",
            counted(paths, "path")
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn show_changes(args: &ChangesArgs) -> Outcome<ExitCode> {
    let root = args.span.root()?;
    let (span, selection) = (
        Span::find(&root, args.span.since.as_deref())?,
        args.span.selection(&root)?,
    );
    see_past_modes();
    let rewind = Rewind::new(&root, span, selection.clone())?;
    let place = format!("in {} since {}", Escaped::path(&root), rewind.span.id);
    args.listing
        .print(&rewind, rewind.entries(), &[rewind.root().dir()], &selection, &place)?;
    Ok(report_unreadable(rewind.unreadable.iter()))
}
