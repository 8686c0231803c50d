//! The files that ssh's system-wide configuration includes.
//!
//! Ssh refuses to start if one of them belongs to neither root nor the user. An ordinary user's sandbox has no root, and
//! shows root's files as nobody's. So it gets copies of these, which are the user's own.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::layout::{Layout, Shown};

/// Relative includes start here too.
const DIRECTORY: &str = "/etc/ssh";
const MAX_SIZE: u64 = 1 << 20;

/// Call this after [`Layout::cover_secrets`], so that no secret is copied.
pub fn show_copies(layout: &mut Layout<'_>) {
    if rustix::process::geteuid().is_root() {
        return;
    }
    let mut ahead = vec![Path::new(DIRECTORY).join("ssh_config")];
    while let Some(path) = ahead.pop() {
        // A file that has been copied is no longer the host's, so a loop of includes ends.
        if let Ok(real) = path.canonicalize()
            && layout.shows_host(&real)
            && let Some(content) = read_if_trusted(&real)
        {
            ahead.extend(String::from_utf8_lossy(&content).lines().flat_map(included_by));
            layout.add_own(&real, Shown::Copy(content));
        }
    }
}

/// A file that ssh would refuse on the host must not become acceptable by being copied.
fn read_if_trusted(path: &Path) -> Option<Vec<u8>> {
    let file = path.metadata().ok()?;
    let is_trusted = file.is_file() && file.uid() == 0 && file.mode() & 0o022 == 0;
    (is_trusted && file.len() <= MAX_SIZE).then(|| std::fs::read(path).ok())?
}

/// The files that a line such as `Include one "two/*.conf"` names. An `=` may follow the keyword.
fn included_by(line: &str) -> Vec<PathBuf> {
    let is_separator = |c: char| c == '=' || c.is_ascii_whitespace();
    let patterns = match line.trim_start().split_once(is_separator) {
        Some((keyword, rest)) if keyword.eq_ignore_ascii_case("include") => rest.trim_start_matches(is_separator),
        _ => return Vec::new(),
    };
    shlex::Shlex::new(patterns)
        .filter_map(|pattern| glob::glob(Path::new(DIRECTORY).join(pattern).to_str()?).ok())
        .flat_map(Iterator::flatten)
        .collect()
}
