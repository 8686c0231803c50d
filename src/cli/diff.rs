//! `rootbound diff`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::changes::{ListingArgs, report_unreadable};
use super::output;
use crate::changes::overlay::{Overlay, Use};
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, shell_word};

/// Show what an overlay would change in its root
///
/// Prints a patch that git apply takes. What a patch cannot carry is in lines that start with #.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound diff ~/overlays/fix
  rootbound diff ~/overlays/fix --stat src tests")]
pub struct DiffArgs {
    /// The directory that was given to --overlay
    dir: PathBuf,
    /// Only these paths, relative to the root
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    listing: ListingArgs,
    /// The overlay's root, if it has moved
    #[arg(long, value_name = "ROOT")]
    root: Option<PathBuf>,
}

pub fn run(args: &DiffArgs) -> Outcome<ExitCode> {
    let overlay = Overlay::load(&args.dir, args.root.as_deref(), Use::Read)?;
    let selection = overlay.select(&args.paths)?;
    let scan = overlay.scan_for_review();
    let changes = selection.changes(scan.changes);
    let place = format!("to {}", Escaped::path(overlay.root().path()));
    let entries = overlay.entries(&changes);
    args.listing
        .print(&overlay, entries, &overlay.layers(), &selection, &place)?;
    if args.listing.is_patch() && !std::io::stdout().is_terminal() {
        note_directory_flag(overlay.root().path());
    }
    if let Some(held) = overlay.held_note(&selection)? {
        output::note(held);
    }
    Ok(report_unreadable(
        scan.unreadable.iter().filter(|(path, _)| selection.touches(path)),
    ))
}

/// `git apply` reads a patch's paths from the top of the repository, and silently skips those that it then finds outside
/// its working directory.
fn note_directory_flag(root: &Path) {
    let top = root.ancestors().find(|dir| dir.join(".git").exists());
    if let Some(below) = top
        .filter(|top| *top != root)
        .and_then(|top| root.strip_prefix(top).ok())
    {
        let flag = format!("--directory={}", shell_word(below));
        output::note(format_args!(
            "the root is a subdirectory of a repository, so git apply needs {flag}"
        ));
    }
}
