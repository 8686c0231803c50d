//! The directories that the sandbox makes up to reach a root or a tool. What is written in one would vanish at the end,
//! so they are read-only. Those that begin at `/` are so anyway. This is about those in `/tmp` and in the home.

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

/// Call this when the layout has all else. With a kept home, the user's own is only such a parent too.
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
    let parents = Vec::from_iter(
        layout
            .iter()
            .filter_map(|(path, shown)| outermost_parent(layout, path, shown)),
    );
    for dir in parents {
        layout.add_own(&dir, Shown::ReadOnlyDir);
    }
}

/// The writable directories in which work may yet be left: a home that is not kept, and those right above a root.
pub fn still_writable(layout: &Layout<'_>, has_kept_home: bool) -> Vec<PathBuf> {
    let has_private_parent = |grant: &&Grant| grant.writable && writable_base(layout, &grant.path).is_some();
    let grants = layout.grants.iter().filter(has_private_parent);
    let mut dirs = Vec::from_iter(grants.filter_map(|grant| grant.path.parent()).map(PathBuf::from));
    if !has_kept_home && is_private(layout, &layout.home.path) {
        dirs.push(layout.home.path.clone());
    }
    dirs.sort();
    dirs.dedup();
    dirs
}

/// The outermost directory above `path` that must become read-only.
fn outermost_parent(layout: &Layout<'_>, path: &Path, shown: &Shown) -> Option<PathBuf> {
    let base = writable_base(layout, path)?;
    let inside = path.parent()?.strip_prefix(base).ok()?;
    // A tool that lies in `~/.bun` writes its cache there too. But a root's parents are read-only also under such a name.
    if !matches!(shown, Shown::Grant(_)) && inside.as_os_str().as_encoded_bytes().starts_with(b".") {
        return None;
    }
    let is_for_programs = |dir: &Path| base == layout.home.path && FOR_PROGRAMS.map(Path::new).contains(&dir);
    let closed = inside
        .ancestors()
        .filter(|dir| *dir != Path::new("") && !is_for_programs(dir));
    closed.last().map(|dir| base.join(dir))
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
