//! `rootbound explain`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::find_mount::find_mount;
use super::output;
use crate::daemon::control::registry::{Record, Registry};
use crate::daemon::control::{self, Ask};
use crate::rules::guard::Explanation;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::Escaped;

/// Say what applies to a path in a mount, and why
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound explain /mnt/project .git/hooks/pre-commit
  rootbound explain --json ~/project ~/project/.env")]
pub struct ExplainArgs {
    /// The mount point, the root's path, or an id from status
    mountpoint: PathBuf,
    /// Relative to the root, or absolute under the root or the mount point. It need not exist
    path: PathBuf,
    /// Print an object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &ExplainArgs) -> Outcome {
    let registry = Registry::open()?;
    let record = find_mount(&registry, &args.mountpoint)?;
    let path = below_root(&record, &args.path)?;
    let told: Explanation = control::ask(&registry, &record, &Ask::Explain { path })?;
    if args.json {
        return output::json(&told);
    }
    output::line(format_args!("{}: {}", told.path, output::name_of(&told.access)))?;
    let mut lines = told.reasons.iter().chain(&told.remedy);
    lines.try_for_each(|line| output::line(format_args!("  {line}")))
}

/// The part of `path` that lies below the root. Its links and `..` are left for the daemon to explain.
fn below_root(record: &Record, path: &Path) -> Outcome<Vec<u8>> {
    let text = path.as_os_str().as_bytes();
    if path.is_relative() {
        return Ok(text.into());
    }
    let is_top = |dir: &Path| dir == record.root || dir == record.mountpoint;
    // The outermost counts, since a link in the root may lead back to the root.
    let is_or_leads_to_top = |dir: &&Path| is_top(dir) || dir.canonicalize().is_ok_and(|real| is_top(&real));
    let top = Vec::from_iter(path.ancestors()).into_iter().rfind(is_or_leads_to_top);
    let Some(rest) = top.and_then(|top| path.strip_prefix(top).ok()) else {
        let [path, root] = [path, &record.root].map(Escaped::path);
        let message = format!("{path} is neither under the root {root} nor under its mount point");
        return Err(Failure::bad_input(message).remedy("give a path relative to the root"));
    };
    let mut rest = rest.as_os_str().as_bytes().to_vec();
    if text.ends_with(b"/") && !rest.is_empty() {
        rest.push(b'/');
    }
    Ok(rest)
}
