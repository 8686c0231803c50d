//! The files of a git directory that everyday git must write, and whose content steers the host's git all the same. No
//! rule on their names can guard them, so their content is checked. Each path here is relative to a git directory.

/// What the host's git takes a file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitRole {
    Index,
    /// The larger part of a split index.
    SharedIndex,
    /// `HEAD`, another name that ends in `_HEAD`, or a file beneath `refs`.
    Ref,
    PackedRefs,
    /// A table, or the list of them.
    Reftable,
    /// A lock or temporary file, which git fills and then renames onto one of the others.
    Draft,
}

pub fn role(path: &[&str]) -> Option<GitRole> {
    let (name, dirs) = path.split_last()?;
    let locked = name.trim_end_matches(".lock");
    let role = role_of(dirs, locked)?;
    Some(if locked == *name { role } else { GitRole::Draft })
}

fn role_of(dirs: &[&str], name: &str) -> Option<GitRole> {
    let is_numbered = |start| {
        let number = name.strip_prefix(start);
        number.is_some_and(|number: &str| number.bytes().all(|byte| byte.is_ascii_digit()))
    };
    Some(match (dirs, name) {
        ([], "index") => GitRole::Index,
        ([], "packed-refs") => GitRole::PackedRefs,
        ([], "packed-refs.new") => GitRole::Draft,
        // These two are lists, which git appends to.
        ([], "FETCH_HEAD" | "MERGE_HEAD") => return None,
        ([], _) if name == "HEAD" || name.ends_with("_HEAD") => GitRole::Ref,
        ([], _) if name.starts_with("sharedindex.") => GitRole::SharedIndex,
        // `git commit PATH` and `git stash` make their commits from the last two.
        ([], _) if name.starts_with("sharedindex_") || is_numbered("next-index-") || is_numbered("index.stash.") => {
            GitRole::Draft
        }
        (["refs", ..], _) => GitRole::Ref,
        (["reftable"], _) if name == "tables.list" || is_table(name.as_bytes()) => GitRole::Reftable,
        (["reftable"], _) => GitRole::Draft,
        _ => return None,
    })
}

/// Whether a file with this name in `reftable` counts as a table.
pub fn is_table(name: &[u8]) -> bool {
    !name.contains(&b'/') && (name.ends_with(b".ref") || name.ends_with(b".log"))
}
