//! The homes that `--home NAME` keeps from one run to the next.
//!
//! Each is a directory in the state directory, with a `version` and the home itself in `files`. What is in `files` is the
//! work of commands, so nothing here reads it or follows a link in it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::config::ShortName;
use crate::failure::{Context, Exit, Failure, Outcome};
use crate::hold::state_dir;
use crate::path::{Escaped, exact_path};

/// In the sandbox, the directory with the kept home and the user's settings. Nothing of the host's is shown beneath it:
/// a link that a command had left in the home would decide where that ends up.
pub const OWN_DIR: &str = "/rootbound";
/// What `HOME` names. It is the same in every run, since caches and agents store absolute paths.
pub const HOME: &str = "/rootbound/home";
/// Laid out like a home.
pub const SETTINGS: &str = "/rootbound/settings";

const VERSION: &str = "1\n";

/// A home that cannot be removed while this lives.
pub struct KeptHome {
    pub files: PathBuf,
    _lock: File,
}

#[derive(Serialize)]
pub struct ListedHome {
    pub name: String,
    #[serde(with = "exact_path")]
    pub path: PathBuf,
    pub in_use: bool,
}

impl KeptHome {
    /// Makes the home if it is new.
    pub fn open(name: &ShortName) -> Outcome<Self> {
        let dir = homes_dir()?.join(name);
        let (files, what) = (
            dir.join("files"),
            format!("cannot use the home {}", Escaped::path(&dir)),
        );
        let make = |dir: &Path| DirBuilder::new().recursive(true).mode(0o700).create(dir);
        let lock = make(&dir).and_then(|()| File::open(&dir)).or_failed(&what)?;
        lock.lock_shared().or_failed(&what)?;
        if !has_version(&dir)? {
            fs::write(dir.join("version"), VERSION).or_failed(&what)?;
        }
        // The last command may have changed the mode.
        let prepared = make(&files).and_then(|()| fs::set_permissions(&files, Permissions::from_mode(0o700)));
        prepared.or_failed(&what)?;
        // Some programs, such as gemini, take away the variable that names the user's git settings. Making a new file
        // follows no link, and leaves alone whatever has the name.
        if let Ok(mut config) = File::create_new(files.join(".gitconfig")) {
            writeln!(config, "[include]\n\tpath = {SETTINGS}/.gitconfig").or_failed(&what)?;
        }
        Ok(Self { files, _lock: lock })
    }
}

pub fn list() -> Outcome<Vec<ListedHome>> {
    let entries = match fs::read_dir(homes_dir()?) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.or_failed("cannot list the homes")?,
    };
    let mut homes = Vec::from_iter(entries.flatten().map(|entry| ListedHome {
        name: Escaped(entry.file_name().as_encoded_bytes()).to_string(),
        path: entry.path().join("files"),
        in_use: File::open(entry.path()).is_ok_and(|dir| dir.try_lock().is_err()),
    }));
    homes.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(homes)
}

pub fn remove(name: &ShortName) -> Outcome {
    let dir = homes_dir()?.join(name);
    let lock = File::open(&dir).or_bad_input(format_args!("cannot find the home {name}"));
    let lock = lock.map_err(|failure| failure.remedy("rootbound homes lists them"))?;
    if lock.try_lock().is_err() {
        return Err(Failure::new(Exit::Busy, format!("the home {name} is in use")).remedy("end its runs first"));
    }
    has_version(&dir)?;
    // The version goes last, so that a removal which fails halfway leaves a home that can be used or removed.
    let files = dir.join("files");
    let emptied = if files.exists() { remove_tree(&files) } else { Ok(()) };
    let removed = emptied.and_then(|()| fs::remove_dir_all(&dir));
    removed.or_failed(format_args!("cannot remove {}", Escaped::path(&dir)))
}

/// Go's cache, among others, has directories that even their owner may not write. No command is at work in the tree.
fn remove_tree(top: &Path) -> io::Result<()> {
    let mut dirs = vec![top.to_owned()];
    while let Some(dir) = dirs.pop() {
        let _ = fs::set_permissions(&dir, Permissions::from_mode(0o700));
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        dirs.extend(inner.map(|entry| entry.path()));
    }
    fs::remove_dir_all(top)
}

/// False for a home that is just being made. A version that is not known here is an error.
fn has_version(dir: &Path) -> Outcome<bool> {
    match fs::read(dir.join("version")).unwrap_or_default() {
        version if version.is_empty() || version == VERSION.as_bytes() => Ok(!version.is_empty()),
        _ => {
            let failure = Failure::bad_input(format!("the home {} has an unknown format", Escaped::path(dir)));
            Err(failure.remedy("use the rootbound that made it, or another name"))
        }
    }
}

fn homes_dir() -> Outcome<PathBuf> {
    Ok(state_dir()?.join("homes"))
}
