//! `rootbound discard`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::changes::diff::counted;
use crate::changes::overlay::{self, Overlay, Use};
use crate::config::Config;
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

/// Drop an overlay's changes, and leave its root as it is
///
/// Without a PATH, removes the whole overlay.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound discard ~/overlays/fix Cargo.lock target
  rootbound discard ~/overlays/fix")]
pub struct DiscardArgs {
    /// The directory that was given to --overlay
    dir: PathBuf,
    /// Only these paths, relative to the root
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The overlay's root, if it has moved
    #[arg(long, value_name = "ROOT")]
    root: Option<PathBuf>,
}

pub fn run(args: &DiscardArgs) -> Outcome<ExitCode> {
    let dir = Escaped::path(&args.dir);
    if !args.paths.is_empty() {
        let mut overlay = Overlay::load(&args.dir, args.root.as_deref(), Use::Change)?;
        let selection = overlay.select(&args.paths)?;
        let config = Config::resolve(&[])?.for_root(overlay.root(), overlay.root().path())?;
        let count = overlay.discard(&selection, &config)? + overlay.discard_held(&selection)?;
        output::note(format_args!("discarded {}", counted(count, "change")));
    } else if overlay::remove(&args.dir, args.root.as_deref())? {
        output::note(format_args!("discarded the overlay {dir}"));
    } else {
        output::note(format_args!(
            "discarded the overlay, and kept {dir} and whatever else it holds"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
