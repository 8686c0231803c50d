//! The parent directories that bubblewrap makes in order to mount a root or a tool at its real path. Work that the command
//! put in one would vanish at the end, so they are made read-only. This is needed only in `/tmp` and in the home, since the
//! sandbox's `/` is read-only already.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::grants::Grant;
use super::layout::{Layout, Shown, TEMPORARY};

/// The places in a home in which programs make their own directories. They stay writable, whatever lies in them.
const FOR_PROGRAMS: [&str; 7] = [
    ".cache",
    ".cargo",
    ".config",
    ".local",
    ".local/share",
    ".local/state",
    "go",
];

/// Bubblewrap makes it, with `/dev`.
const SHARED_MEMORY: &str = "/dev/shm";

/// Call this last. With `--home`, the command's home is elsewhere, so the user's own path becomes read-only too.
pub fn make_read_only(layout: &mut Layout<'_>, has_kept_home: bool) {
    let home = layout.home;
    if has_kept_home && is_private(layout, &home.path) && !TEMPORARY.map(Path::new).contains(&&*home.path) {
        // A version manager whose variable points into the user's home also writes its own state there.
        for (_, dir) in home.toolchain_places() {
            if writable_base(layout, &dir) == Some(&home.path) && !layout.has(&dir) {
                layout.add_own(&dir, Shown::Private(0o755));
            }
        }
        layout.add_own(&home.path, Shown::ReadOnlyDir);
    }
    let parent_of = |(path, shown)| outermost_parent(layout, path, shown);
    for dir in Vec::from_iter(layout.iter().filter_map(parent_of)) {
        layout.add_own(&dir, Shown::ReadOnlyDir);
    }
}

/// The writable directories in which work may yet be left: a home that is not kept, and those right above a root.
pub fn still_writable(layout: &Layout<'_>, has_kept_home: bool) -> Vec<OsString> {
    let has_private_parent = |grant: &&Grant| grant.writable && writable_base(layout, &grant.path).is_some();
    let grants = layout.grants.iter().filter(has_private_parent);
    let mut dirs = Vec::from_iter(grants.filter_map(|grant| grant.path.parent()));
    if !has_kept_home && is_private(layout, &layout.home.path) {
        dirs.push(&layout.home.path);
    }
    dirs.sort();
    dirs.dedup();
    dirs.into_iter().map(OsString::from).collect()
}

/// The outermost directory above `path` that must become read-only.
fn outermost_parent(layout: &Layout<'_>, path: &Path, shown: &Shown) -> Option<PathBuf> {
    let base = writable_base(layout, path)?;
    let inside = path.parent()?.strip_prefix(base).ok()?;
    // A directory with a dot stays writable, unless it holds a grant: a tool that lies in `~/.bun` keeps its cache there.
    if !matches!(shown, Shown::Grant(_)) && inside.as_os_str().as_encoded_bytes().starts_with(b".") {
        return None;
    }
    let is_for_programs = |dir: &Path| base == layout.home.path && FOR_PROGRAMS.map(Path::new).contains(&dir);
    let is_made_up = |dir: &&Path| *dir != Path::new("") && !is_for_programs(dir);
    inside.ancestors().filter(is_made_up).last().map(|dir| base.join(dir))
}

/// The writable directory, such as `/tmp` or the home, in which bubblewrap makes the parents of `path`, if there is one.
fn writable_base<'a>(layout: &'a Layout<'_>, path: &'a Path) -> Option<&'a Path> {
    match layout.nearest(path.parent()?) {
        Some((base, Shown::Private(_))) => Some(base),
        None if path.starts_with(SHARED_MEMORY) => Some(Path::new(SHARED_MEMORY)),
        _ => None,
    }
}

fn is_private(layout: &Layout<'_>, dir: &Path) -> bool {
    matches!(layout.nearest(dir), Some((at, Shown::Private(_))) if at == dir)
}
