//! The directories that the sandbox makes up to reach a root or a tool. What is written in one would vanish at the end,
//! so they are read-only. Those that begin at `/` are so anyway. This is about those in `/tmp` and in the home.

use std::path::{Path, PathBuf};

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

/// Call this when the layout has all else. With a kept home, the user's own is only a way too.
pub fn close(layout: &mut Layout<'_>, has_kept_home: bool) {
    let home = layout.home;
    if has_kept_home && is_private(layout, &home.path) && !TEMPORARY.map(Path::new).contains(&&*home.path) {
        // A version manager that is told to look there also keeps its notes there.
        for (_, dir) in home.toolchain_places() {
            if writable_top(layout, &dir) == Some(&home.path) && !layout.has(&dir) {
                layout.add_own(&dir, Shown::Private(0o755));
            }
        }
        layout.add_own(&home.path, Shown::Way);
    }
    let ways = Vec::from_iter(layout.iter().filter_map(|(path, shown)| way_to(layout, path, shown)));
    for way in ways {
        layout.add_own(&way, Shown::Way);
    }
}

/// The writable directories in which work may yet be left: a home that is not kept, and those right above a root.
pub fn left_open(layout: &Layout<'_>, has_kept_home: bool) -> Vec<PathBuf> {
    let open = layout
        .grants
        .iter()
        .filter(|grant| grant.writable && writable_top(layout, &grant.path).is_some());
    let mut dirs = Vec::from_iter(open.filter_map(|grant| grant.path.parent()).map(PathBuf::from));
    if !has_kept_home && is_private(layout, &layout.home.path) {
        dirs.push(layout.home.path.clone());
    }
    dirs.sort();
    dirs.dedup();
    dirs
}

/// The outermost directory above `path` that must be closed.
fn way_to(layout: &Layout<'_>, path: &Path, shown: &Shown) -> Option<PathBuf> {
    let top = writable_top(layout, path)?;
    let inside = path.parent()?.strip_prefix(top).ok()?;
    // A tool that lies in `~/.bun` writes its cache there too. Work that is put beside a root is another matter.
    if !matches!(shown, Shown::Grant(_)) && inside.as_os_str().as_encoded_bytes().starts_with(b".") {
        return None;
    }
    let is_for_programs = |dir: &Path| top == layout.home.path && FOR_PROGRAMS.map(Path::new).contains(&dir);
    let closed = inside
        .ancestors()
        .filter(|dir| *dir != Path::new("") && !is_for_programs(dir));
    closed.last().map(|dir| top.join(dir))
}

/// The private directory in which the one above `path` is made up, if that is so.
fn writable_top<'a>(layout: &'a Layout<'_>, path: &'a Path) -> Option<&'a Path> {
    match layout.nearest(path.parent()?) {
        Some((top, Shown::Private(_))) => Some(top),
        None if path.starts_with(SHARED_MEMORY) => Some(Path::new(SHARED_MEMORY)),
        _ => None,
    }
}

fn is_private(layout: &Layout<'_>, dir: &Path) -> bool {
    matches!(layout.nearest(dir), Some((at, Shown::Private(_))) if at == dir)
}
