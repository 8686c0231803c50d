//! `rootbound diff` and `rootbound discard`, which leave an overlay's root as it is.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::changes::{ListingArgs, report_unreadable};
use super::output;
use crate::changes::diff::counted;
use crate::changes::overlay::{self, Overlay, Use};
use crate::config::Config;
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, shell_word};

#[derive(clap::Args)]
struct OverlayArgs {
    /// The directory that was given to --overlay
    dir: PathBuf,
    /// Only these paths, relative to the root
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The overlay's root, if it has moved
    #[arg(long, value_name = "ROOT")]
    root: Option<PathBuf>,
}

/// Show what an overlay would change in its root
///
/// Prints a patch that git apply takes. What a patch cannot carry is in lines that start with #.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound diff ~/overlays/fix
  rootbound diff ~/overlays/fix --stat src tests")]
pub struct DiffArgs {
    #[command(flatten)]
    listing: ListingArgs,
    #[command(flatten)]
    overlay: OverlayArgs,
}

pub fn diff(DiffArgs { listing, overlay: args }: &DiffArgs) -> Outcome<ExitCode> {
    let overlay = Overlay::load(&args.dir, args.root.as_deref(), Use::Read)?;
    let selection = overlay.select(&args.paths)?;
    let scan = overlay.scan_for_review();
    let changes = selection.changes(scan.changes);
    let place = format!("to {}", Escaped::path(overlay.root.path()));
    let entries = overlay.entries(&changes);
    listing.print(&overlay, entries, &overlay.layers(), &selection, &place)?;
    if listing.is_patch() && !std::io::stdout().is_terminal() {
        note_directory_flag(overlay.root.path());
    }
    if let Some(held) = overlay.held_note(&selection)? {
        output::note(held);
    }
    let unreadable = scan.unreadable.iter().filter(|(path, _)| selection.touches(path));
    Ok(report_unreadable(unreadable))
}

/// `git apply` reads a patch's paths from the top of the repository, and silently skips those that it then finds outside
/// its working directory.
fn note_directory_flag(root: &Path) {
    if let Some(top) = root.ancestors().find(|dir| dir.join(".git").exists())
        && top != root
        && let Ok(below) = root.strip_prefix(top)
    {
        let flag = format!("--directory={}", shell_word(below));
        output::note(format_args!(
            "the root is a subdirectory of a repository, so git apply needs {flag}"
        ));
    }
}

/// Drop an overlay's changes, and leave its root as it is
///
/// Without a PATH, removes the whole overlay.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound discard ~/overlays/fix Cargo.lock target
  rootbound discard ~/overlays/fix")]
pub struct DiscardArgs {
    #[command(flatten)]
    overlay: OverlayArgs,
}

pub fn discard(DiscardArgs { overlay: args }: &DiscardArgs) -> Outcome {
    let dir = Escaped::path(&args.dir);
    if !args.paths.is_empty() {
        let mut overlay = Overlay::load(&args.dir, args.root.as_deref(), Use::Change)?;
        let selection = overlay.select(&args.paths)?;
        let config = Config::resolve(&[])?.for_root(&overlay.root, overlay.root.path())?;
        let count = overlay.discard(&selection, &config)? + overlay.discard_held(&selection)?;
        output::note(format_args!("discarded {}", counted(count, "change")));
    } else if overlay::remove(&args.dir, args.root.as_deref())? {
        output::note(format_args!("discarded the overlay {dir}"));
    } else {
        output::note(format_args!(
            "discarded the overlay, and kept {dir} and whatever else it holds"
        ));
    }
    Ok(())
}
