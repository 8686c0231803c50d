//! What `diff`, `held` and `changes` share: finding the root, and printing changes as JSON, as a list or as a patch.

use std::io::{BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rustix::io::Errno;
use serde::Serialize;

use super::output;
use crate::changes::diff::{ChangeKind, Contents, DiffEntry, Patch, Style, fold_away, tally, unreadable};
use crate::changes::{Conflict, Item};
use crate::contain::door::Dir;
use crate::daemon::control::registry::Registry;
use crate::sys::failure::{Context, Exit, Outcome};
use crate::sys::path::{Escaped, RelPath, Selection, path_inside, real_directory};

#[derive(clap::Args)]
pub struct ListingArgs {
    /// List the changes, with the number of lines added and removed
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    /// Print an array of objects, with every change
    #[arg(long)]
    json: bool,
    /// Show git's own files and ignored ones in full, and not as one line each
    #[arg(long)]
    all: bool,
}

impl ListingArgs {
    pub fn is_patch(&self) -> bool {
        !self.stat && !self.json
    }

    pub fn wants_all(&self) -> bool {
        self.all || self.json
    }

    /// Prints `lines` so that a patch still applies, and JSON not at all.
    pub fn print_remarks(&self, lines: &[String]) -> Outcome {
        let start = if self.stat { "" } else { "# " };
        let mut shown = lines.iter().filter(|_| !self.json);
        shown.try_for_each(|line| output::line(format_args!("{start}{line}")))
    }

    /// `layers` are as for [`fold_away`]. `place` ends the last line of a list.
    pub fn print(
        &self,
        contents: &dyn Contents,
        mut entries: Vec<DiffEntry<'_>>,
        layers: &[&Dir],
        selection: &Selection,
        place: &str,
    ) -> Outcome {
        if self.json {
            return output::json(&as_json(contents, &entries));
        }
        let total = tally(&entries);
        let mut folded = Vec::new();
        if !self.all {
            folded = fold_away(&mut entries, layers, selection);
        }
        if self.stat {
            print_counts(contents, &entries)?;
            folded.iter().try_for_each(output::line)?;
            return output::line(format_args!("{total} {place}"));
        }
        print_patch(contents, &entries)?;
        folded.iter().try_for_each(|line| output::line(format!("# {line}")))
    }
}

/// The root of the mount that the `named` directory is in, or else that directory. If none is named it is the current
/// one, and `with_store` may find a directory above it.
pub fn find_root(named: Option<&Path>, with_store: impl FnOnce(&Path) -> Option<PathBuf>) -> Outcome<PathBuf> {
    let dir = real_directory(named.unwrap_or(Path::new(".")), "root")?;
    let mounted = Registry::open().ok().and_then(|all| all.root_mounted_around(&dir));
    Ok(match mounted {
        Some(root) => root,
        None if named.is_some() => dir,
        None => with_store(&dir).unwrap_or(dir),
    })
}

pub fn selection_in(root: &Path, paths: &[PathBuf]) -> Outcome<Selection> {
    let paths: Outcome<_> = paths.iter().map(|path| path_inside(root, path)).collect();
    paths.map(Selection::new)
}

/// Names what could not be compared, and returns the exit code.
pub fn report_unreadable<'a>(paths: impl Iterator<Item = &'a (RelPath, Errno)>) -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    for (path, errno) in paths {
        output::note(format_args!("cannot compare {path}: {}", unreadable(*errno)));
        code = ExitCode::from(Exit::Failed as u8);
    }
    code
}

/// All text is escaped.
#[derive(Serialize)]
pub struct JsonEntry {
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

pub fn as_json(contents: &dyn Contents, entries: &[DiffEntry<'_>]) -> Vec<JsonEntry> {
    entries.iter().map(|entry| json_entry(contents, entry)).collect()
}

/// Prints a line for each entry, with the number of lines added and removed.
pub fn print_counts(contents: &dyn Contents, entries: &[DiffEntry<'_>]) -> Outcome {
    for entry in entries {
        match contents.texts(entry.old, entry.new).map(|texts| texts.counts()) {
            Ok([0, 0]) => output::line(entry)?,
            Ok([added, removed]) => output::line(format_args!("{entry} | +{added} -{removed}"))?,
            Err(why) => output::line(format_args!("{entry} | {why}"))?,
        }
    }
    Ok(())
}

pub fn print_patch(contents: &dyn Contents, entries: &[DiffEntry<'_>]) -> Outcome {
    let mut out = BufWriter::new(std::io::stdout().lock());
    output::check_written(write_patch(&mut out, contents, entries).and_then(|()| out.flush()))
}

/// What is written to `out` must be meant for standard output, which decides the style.
pub fn write_patch(out: impl Write, contents: &dyn Contents, entries: &[DiffEntry<'_>]) -> std::io::Result<()> {
    let style = match std::env::var_os("NO_COLOR") {
        _ if !std::io::stdout().is_terminal() => Style::Exact,
        Some(value) if !value.is_empty() => Style::Escaped,
        _ => Style::Coloured,
    };
    let mut patch = Patch { contents, out, style };
    entries.iter().try_for_each(|entry| patch.write(entry))
}

/// The patch of `entry` as a terminal would get it, without colours.
pub fn patch_text(contents: &dyn Contents, entry: &DiffEntry<'_>) -> Outcome<String> {
    let mut patch = Patch {
        contents,
        out: Vec::new(),
        style: Style::Escaped,
    };
    patch.write(entry).or_failed("cannot make a patch")?;
    Ok(String::from_utf8_lossy(&patch.out).into_owned())
}

pub fn json_entry(contents: &dyn Contents, entry: &DiffEntry<'_>) -> JsonEntry {
    let text = |bytes: &[u8]| Escaped(bytes).to_string();
    let side = |item: &Item| Side {
        r#type: item.type_name(),
        mode: format!("{:04o}", item.stat.mode),
        size: item.stat.is_regular().then_some(item.stat.size),
        target: item.link.as_deref().map(text),
    };
    let counts = contents.texts(entry.old, entry.new).ok().map(|texts| texts.counts());
    JsonEntry {
        path: text(entry.path.bytes()),
        status: entry.status,
        from: match (entry.status, entry.old) {
            (ChangeKind::Renamed, Some(old)) => Some(text(old.at.bytes())),
            _ => None,
        },
        old: entry.old.map(side),
        new: entry.new.map(side),
        lines_added: counts.map(|[added, _]| added),
        lines_removed: counts.map(|[_, removed]| removed),
        conflict: entry.conflict,
    }
}
