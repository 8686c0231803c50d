//! Reads the PATHs of `undo` and `changes`. One may be meant from the root, or from the current directory.

use std::path::{Component, Path, PathBuf};

use crate::changes::undo::Span;
use crate::daemon::control::registry::Registry;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, RelPath, Selection, path_inside, shell_word};

/// `here` is the current directory as a path of the root, if paths may be meant from there.
pub fn selection(root: &Path, here: Option<&RelPath>, span: &Span, given: &[PathBuf]) -> Outcome<Selection> {
    if given.is_empty() {
        return Ok(Selection::default());
    }
    let readings: Vec<_> = given
        .iter()
        .map(|it| readings(root, here, it))
        .collect::<Outcome<_>>()?;
    let touched = span.touched(root, &readings.concat())?;
    let exists = |path: &RelPath| root.join(path.as_path()).symlink_metadata().is_ok();
    let mut paths = Vec::new();
    for (given, readings) in given.iter().zip(readings) {
        if let [near, far] = &readings[..]
            && touched.contains(far)
            && (touched.contains(near) || exists(near))
        {
            let [near, far] = [near, far].map(|path| shell_word(&root.join(path.as_path())));
            let message = format!(
                "'{}' may be meant from the current directory or from the root",
                Escaped::path(given)
            );
            return Err(Failure::bad_input(message).remedy(format_args!("write {near} or {far}")));
        }
        let meant = readings.iter().find(|path| touched.contains(path));
        paths.push(meant.ok_or_else(|| untouched(root, span, given, &readings))?.clone());
    }
    Ok(Selection::new(paths))
}

/// The current directory as a path of `root`, also if it lies in a mount of that.
pub fn current_directory_in(root: &Path) -> Option<RelPath> {
    let here = std::env::current_dir().ok()?;
    let in_mount = || {
        let mounts = Registry::open().ok()?;
        let is_in_mount = |dir: &&Path| mounts.root_mounted_around(dir).as_deref() == Some(root);
        path_inside(here.ancestors().take_while(is_in_mount).last()?, &here).ok()
    };
    in_mount().or_else(|| path_inside(root, &here).ok())
}

/// What `given` may mean: one path, or the one from the current directory and then the one from the root.
fn readings(root: &Path, here: Option<&RelPath>, given: &Path) -> Outcome<Vec<RelPath>> {
    let Some(here) = here.filter(|here| given.is_relative() && !here.is_root() && !given.as_os_str().is_empty()) else {
        return Ok(vec![path_inside(root, given)?]);
    };
    let mut near = here.as_path().to_owned();
    let mut rest = given;
    while let Ok(below) = rest.strip_prefix("..")
        && near.pop()
    {
        rest = below;
    }
    let near = path_inside(root, &root.join(near).join(rest))?;
    Ok(match given.components().next() {
        Some(Component::Normal(_)) => vec![near, path_inside(root, given)?],
        _ => vec![near],
    })
}

fn untouched(root: &Path, span: &Span, given: &Path, readings: &[RelPath]) -> Failure {
    let [path, runs] = [Escaped::path(given).to_string(), span.describe()];
    let failure = Failure::bad_input(format!("nothing at '{path}' was changed {runs}"));
    if given.to_str().is_some_and(|word| span.is_id_or_name(word)) {
        return failure.remedy(format_args!("if you mean that run, write --run {}", shell_word(given)));
    }
    match readings.last().and_then(|path| span.touched_ending_in(path)) {
        Some(like) => failure.remedy(format_args!(
            "if you mean {like}, write {}",
            shell_word(&root.join(like.as_path()))
        )),
        None => failure.remedy(format_args!(
            "rootbound history {} lists the runs that changed it, and --run takes one",
            shell_word(&root.join(readings[0].as_path()))
        )),
    }
}
