//! `rootbound diff`.

use std::io::{BufWriter, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::output;
use crate::failure::{Context, Exit, Outcome};
use crate::overlay::{self, ChangeKind, Conflict, DiffEntry, Item, Overlay, Patch, Style, Use};
use crate::path::Escaped;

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
    /// List the changes, with the number of lines added and removed
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    /// The overlay's root, if it has moved
    #[arg(long, value_name = "ROOT")]
    root: Option<PathBuf>,
}

/// All text is escaped.
#[derive(Serialize)]
struct JsonEntry {
    path: String,
    status: ChangeKind,
    from: Option<String>,
    old: Option<Side>,
    new: Option<Side>,
    lines_added: Option<usize>,
    lines_removed: Option<usize>,
    conflict: Option<Conflict>,
}

#[derive(Serialize)]
struct Side {
    r#type: &'static str,
    mode: String,
    size: Option<u64>,
    target: Option<String>,
}

pub fn run(args: &DiffArgs) -> Outcome<ExitCode> {
    let overlay = Overlay::load(&args.dir, args.root.as_deref(), Use::Read)?;
    let (selection, scan) = (overlay.select(&args.paths)?, overlay.scan());
    let changes = selection.changes(scan.changes);
    let entries = overlay.entries(&changes);
    if args.json {
        output::json(&entries.iter().map(|entry| listed(&overlay, entry)).collect::<Vec<_>>())?;
    } else if args.stat {
        for entry in &entries {
            match overlay.texts(entry.old, entry.new).map(|texts| texts.counts()) {
                Ok([0, 0]) => output::line(entry),
                Ok([added, removed]) => output::line(format_args!("{entry} | +{added} -{removed}")),
                Err(why) => output::line(format_args!("{entry} | {why}")),
            }?;
        }
        output::line(format_args!(
            "{} to {}",
            overlay::tally(&entries),
            Escaped::path(overlay.root_path())
        ))?;
    } else {
        print_patch(&overlay, &entries)?;
        if !std::io::stdout().is_terminal() {
            note_directory_flag(overlay.root_path());
        }
    }
    let mut code = ExitCode::SUCCESS;
    for (path, errno) in scan.unreadable.iter().filter(|(path, _)| selection.touches(path)) {
        output::note(format_args!(
            "cannot compare {}: {}",
            Escaped(path.bytes()),
            overlay::unreadable(*errno)
        ));
        code = ExitCode::from(Exit::Failed as u8);
    }
    Ok(code)
}

fn print_patch(overlay: &Overlay, entries: &[DiffEntry<'_>]) -> Outcome {
    let terminal = std::io::stdout().is_terminal();
    let colour = terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut patch = Patch {
        overlay,
        out: BufWriter::new(std::io::stdout().lock()),
        style: Style { terminal, colour },
    };
    match entries
        .iter()
        .try_for_each(|entry| patch.write(entry))
        .and_then(|()| patch.out.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(128 + libc::SIGPIPE),
        written => written.or_failed("cannot write to standard output"),
    }
}

/// `git apply` reads a patch's paths from the top of the repository, and silently skips those that it then finds outside
/// its working directory.
fn note_directory_flag(root: &Path) {
    let top = root.ancestors().find(|dir| dir.join(".git").exists());
    if let Some(below) = top
        .filter(|top| *top != root)
        .and_then(|top| root.strip_prefix(top).ok())
    {
        let flag = format!("--directory={}", overlay::shell_word(below));
        output::note(format_args!(
            "the root is a subdirectory of a repository, so git apply needs {flag}"
        ));
    }
}

fn listed(overlay: &Overlay, entry: &DiffEntry<'_>) -> JsonEntry {
    let text = |bytes: &[u8]| Escaped(bytes).to_string();
    let side = |item: &Item| Side {
        r#type: item.type_name(),
        mode: format!("{:04o}", item.stat.mode),
        size: item.stat.is_regular().then_some(item.stat.size),
        target: item.link.as_deref().map(text),
    };
    let counts = overlay.texts(entry.old, entry.new).ok().map(|texts| texts.counts());
    JsonEntry {
        path: text(entry.path.bytes()),
        status: entry.status,
        from: entry
            .old
            .filter(|_| entry.status == ChangeKind::Renamed)
            .map(|old| text(old.at.bytes())),
        old: entry.old.map(side),
        new: entry.new.map(side),
        lines_added: counts.map(|[added, _]| added),
        lines_removed: counts.map(|[_, removed]| removed),
        conflict: entry.conflict,
    }
}
