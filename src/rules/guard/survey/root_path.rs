//! A root that lies at a guarded path keeps that guard.
//!
//! A caller can replace `app` with a link to `.git/hooks`. If its user then enters `app` and starts another run there, the
//! root is that directory, and no path in it has a guarded name.

use crate::rules::{Restriction, ruling_by_name};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath};

/// What a bare repository may hold that git obeys. Its other directories are often work trees.
const IN_BARE_REPOSITORY: [&[u8]; 9] = [
    b"branches",
    b"hooks",
    b"info",
    b"logs",
    b"modules",
    b"objects",
    b"refs",
    b"remotes",
    b"worktrees",
];

/// If all that a root at the absolute `path` holds is guarded, the end of that path, from the name that makes it so,
/// and how it is guarded.
pub fn guarded_location(path: &RelPath) -> Option<(RelPath, Restriction)> {
    guarded_endings(path).find_map(|ending| {
        let ruling = ruling_by_name(&ending.with("any"), Kind::File)?;
        Some((ending, ruling.restriction))
    })
}

/// Each end of `path` that starts with a name which the preset knows.
pub fn guarded_endings(path: &RelPath) -> impl Iterator<Item = RelPath> {
    let endings = (0..path.depth()).map(|start| RelPath::from_iter(path.names().skip(start)));
    endings.filter(|ending| {
        let names = Vec::from_iter(ending.names().map(Name::bytes));
        match names[..] {
            // What is in the root decides whether it is a git directory.
            [name] if name.ends_with(b".git") => false,
            [b".git", ..] => true,
            [name, below, ..] if name.ends_with(b".git") => IN_BARE_REPOSITORY.contains(&below),
            _ => ruling_by_name(&ending.names().take(1).collect(), Kind::Link).is_some(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_root_beneath_a_guarded_name_is_guarded_whole() {
        let location = |path: &str| guarded_location(&RelPath::parse(path.as_bytes()).unwrap());
        for (path, ending) in [
            ("/p/.git/hooks", ".git/hooks"),
            ("/srv/a.git/hooks/lib", "a.git/hooks/lib"),
            ("/vendor/p/.husky/_", ".husky/_"),
            ("/p/.github/hooks", ".github/hooks"),
            ("/home/me/.ssh", ".ssh"),
        ] {
            assert_eq!(location(path).unwrap().0.bytes(), ending.as_bytes());
        }
        for path in [
            "/p",
            "/p/.git",
            "/p/.github",
            "/a.git/main",
            "/p/.claude/worktrees/x",
            "/me/.config/nvim",
        ] {
            assert_eq!(location(path), None, "{path}");
        }
    }
}
