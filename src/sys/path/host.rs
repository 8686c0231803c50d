//! Paths on the host, as the user gives them.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Escaped, Name, RelPath};
use crate::sys::failure::{Context, Failure, Outcome};

impl<'a> Name<'a> {
    pub fn as_os_str(self) -> &'a OsStr {
        OsStr::from_bytes(self.bytes())
    }
}

impl RelPath {
    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.bytes()))
    }

    /// For a path that starts at `/`.
    pub fn on_host(&self) -> PathBuf {
        Path::new("/").join(self.as_path())
    }
}

/// The real path of the directory that holds `path`, and then its last name. That name may be missing, and is not
/// touched, so a dead mount on it cannot get in the way.
pub fn real_location(path: &Path) -> Outcome<PathBuf> {
    let what = format!("cannot resolve {}", Escaped::path(path));
    let absolute = std::path::absolute(path).or_bad_input(&what)?;
    let (Some(parent), Some(name)) = (absolute.parent(), absolute.file_name()) else {
        return absolute.canonicalize().or_bad_input(&what);
    };
    match parent.canonicalize() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(real_location(parent)?.join(name)),
        parent => Ok(parent.or_bad_input(&what)?.join(name)),
    }
}

/// The real path of the directory `path`, whose last component must not be a symlink. `role` names it in errors.
pub fn real_directory(path: &Path, role: &str) -> Outcome<PathBuf> {
    // Collecting drops a trailing slash, which would make the kernel follow a link.
    let plain: PathBuf = path.components().collect();
    let what = format!("the {role} {}", Escaped::path(path));
    let metadata = plain
        .symlink_metadata()
        .or_bad_input(format_args!("cannot use {what}"))?;
    let real = plain
        .canonicalize()
        .or_bad_input(format_args!("cannot resolve {what}"))?;
    if metadata.is_symlink() {
        let failure = Failure::bad_input(format!("{what} is a symlink, which could be pointed elsewhere"));
        return Err(failure.remedy(format_args!("use the real path: {}", Escaped::path(&real))));
    }
    if !metadata.is_dir() {
        return Err(Failure::bad_input(format!("{what} is not a directory")));
    }
    Ok(real)
}

/// Reads a path that the user has `given` relative to `root`, or as an absolute one inside it.
pub fn path_inside(root: &Path, given: &Path) -> Outcome<RelPath> {
    let inside = given.strip_prefix(root).unwrap_or(given);
    if inside.is_relative()
        && !given.as_os_str().is_empty()
        && let Ok(path) = RelPath::parse(inside.as_os_str().as_bytes())
    {
        return Ok(path);
    }
    let message = format!(
        "'{}' is not a path inside the root {}",
        Escaped::path(given),
        Escaped::path(root)
    );
    Err(Failure::bad_input(message).remedy("write it relative to the root, without .."))
}

/// How `path` is spelled from `/`, without resolving any link. `None` if it has a `..`.
pub fn absolute_spelling(path: &Path) -> Option<RelPath> {
    RelPath::parse(std::path::absolute(path).ok()?.as_os_str().as_bytes()).ok()
}
