//! The root of a run that names none.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::home::Home;
use crate::config::Config;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;

/// The current directory, or with `--whole-repository` the top of the work tree that it is in.
pub fn implicit_root(home: &Home, config: &Config, note: impl Fn(&str)) -> Outcome<PathBuf> {
    let here = std::env::current_dir().or_bad_input("cannot use the current directory as the root")?;
    // That would give away the whole home by accident.
    if home.is_within(&here) {
        let shown = Escaped::path(&here);
        let failure = Failure::bad_input(format!(
            "refusing {shown} as an implicit root: it holds your home directory"
        ));
        return Err(failure.remedy(
            "change to the project's directory, or name the root: rootbound run ROOT, or rootbound agent --root ROOT",
        ));
    }
    let top = config.run.whole_repository.then(|| top_of_work_tree(&here, home));
    let Some(top) = top.flatten().filter(|top| *top != here) else {
        return Ok(here);
    };
    // A pattern that was meant for this directory would miss its file, and nobody would notice.
    let shown = Escaped::path(top);
    let is_anchored = |pattern: &&String| pattern.trim_end_matches('/').contains('/') && !pattern.starts_with("**/");
    let pattern = config.mount.hide.iter().chain(&config.mount.protect).find(is_anchored);
    let scratch = config.run.scratch.iter().find(|path| path.0.is_relative());
    let doubtful = pattern.map(|pattern| Escaped(pattern.as_bytes()));
    if let Some(path) = doubtful.or(scratch.map(|path| Escaped::path(&path.0))) {
        let failure = Failure::bad_input(format!("'{path}' may start from here, or from the repository's top"));
        return Err(failure.remedy(format_args!(
            "name the root that it starts from: this directory, or {shown}"
        )));
    }
    note(&format!("the root is the whole repository, {shown}"));
    Ok(top.into())
}

/// A repository of dotfiles has the home as its work tree, and anyone can make `/tmp/.git`. Neither counts.
fn top_of_work_tree<'a>(here: &'a Path, home: &Home) -> Option<&'a Path> {
    let owner_of = |path: &Path| path.symlink_metadata().ok().map(|found| found.uid());
    let top = here.ancestors().find(|dir| owner_of(&dir.join(".git")).is_some())?;
    let is_own = [top, &top.join(".git")]
        .iter()
        .all(|path| owner_of(path) == owner_of(here));
    (is_own && !home.is_within(top)).then_some(top)
}
