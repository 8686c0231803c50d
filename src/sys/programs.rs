//! Finds programs as a shell does, and those that no caller can have written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::fs::{Access, access};

/// The roots and stores that this process, or the one that it was forked from, has opened.
static DISTRUSTED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub fn is_program(file: &Path) -> bool {
    file.is_file() && access(file, Access::EXEC_OK).is_ok()
}

/// The first of this name on this process's `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&path).map(|dir| dir.join(name));
    candidates.find(|file| is_program(file))
}

/// Notes that callers may write beneath the directory with this `real` path. `/` is opened only to read the host's files.
pub fn distrust(real: &Path) {
    if real.parent().is_some() {
        DISTRUSTED.lock().insert(real.into());
    }
}

pub fn is_distrusted(real: &Path) -> bool {
    let distrusted = DISTRUSTED.lock();
    real.ancestors().any(|dir| distrusted.contains(dir))
}

/// Each program of this name on `PATH` and then in the system's directories, as it is found and by its real path. `PATH`
/// may lead into a root, so what lies in one is left out.
pub fn trusted_programs(name: &str) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut dirs = Vec::from_iter(std::env::split_paths(&path).filter(|dir| dir.is_absolute()));
    dirs.extend(["/usr/local/bin", "/usr/bin"].map(PathBuf::from));
    let mut seen = BTreeSet::new();
    dirs.into_iter().filter_map(move |dir| {
        let found = dir.canonicalize().ok()?.join(name);
        let real = found.canonicalize().ok()?;
        // A link on the way may be a caller's, and lead to any other program.
        let is_trusted = !is_distrusted(&found) && !is_distrusted(&real) && real.ends_with(name);
        (is_trusted && is_program(&real) && seen.insert(real.clone())).then_some((found, real))
    })
}
