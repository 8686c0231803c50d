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
    /// It says how a rebase, a cherry-pick, an `am`, a merge or a bisection goes on.
    Unfinished,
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
        ([], "MERGE_AUTOSTASH" | "MERGE_RR" | "BISECT_START") => GitRole::Unfinished,
        // Git only shows this one.
        (["rebase-merge"], "patch") => return None,
        (["rebase-merge" | "rebase-apply" | "sequencer"], _) if !is_inert_state(name) => GitRole::Unfinished,
        (["refs", ..], _) => GitRole::Ref,
        (["reftable"], _) if name == "tables.list" || is_table(name) => GitRole::Reftable,
        (["reftable"], _) => GitRole::Draft,
        _ => return None,
    })
}

/// The files of an unfinished command that hold only a text, a count, a switch or a list that git reports. Any other name
/// is checked, so also one that a later git brings.
#[rustfmt::skip]
const INERT_STATE: [&str; 46] = [
    "abort-safety", "allow_rerere_autoupdate", "amend", "applying", "author-script", "cdate_is_adate", "current-fixups",
    "dirtyindex", "done", "drop_redundant_commits", "dropped", "end", "final-commit", "ignore_date", "info", "interactive",
    "keep", "keep_redundant_commits", "last", "message", "message-fixup", "message-squash", "messageid", "msg", "msgnum",
    "next", "no-reschedule-failed-exec", "onto", "original-commit", "patch-merge-index", "quiet", "quoted-cr", "rebasing",
    "rerere-autoupdate", "reschedule-failed-exec", "rewritten", "rewritten-list", "rewritten-pending", "scissors", "sign",
    "signoff", "squash-onto", "stopped-sha", "threeway", "utf8", "verbose",
];

/// An editor's swap file or backup is none of git's.
fn is_inert_state(name: &str) -> bool {
    INERT_STATE.contains(&name) || name.starts_with(['.', '#']) || name.ends_with('~')
}

fn is_table(name: &str) -> bool {
    name.ends_with(".ref") || name.ends_with(".log")
}
