//! Which files of a git directory steer the host's git. Each path here is relative to a git directory.
//!
//! `docs/reference/git.md` goes through git's layout entry by entry, and says why the other entries are left alone.

use crate::rules::{Restriction, Rule};
use crate::sys::backing::Kind;

pub const REDIRECTION: (Restriction, &str) = (Restriction::Protected, "git redirection");
const HOOK: (Restriction, &str) = (Restriction::Protected, crate::rules::HOOK);
const CONFIG: (Restriction, &str) = (Restriction::GitConfig, "git config");
/// Settings in another format than a config's, whose content is therefore not checked.
const OTHER_SETTINGS: (Restriction, &str) = (Restriction::Protected, "git settings");

const REPLACEMENT: (Restriction, &str) = (Restriction::Protected, "git replacement");

const SYMLINK_PROBE: &str = "symlink in a git directory";

impl Rule {
    /// Whether the rule is about a file or link that sends git to another directory.
    pub fn is_redirection(&self) -> bool {
        *self == Self::Preset(REDIRECTION.1)
    }

    /// Whether the rule is about the link that `git init` makes and removes. Such a link may be removed.
    pub fn is_symlink_probe(&self) -> bool {
        *self == Self::Preset(SYMLINK_PROBE)
    }

    /// Whether a new link with `text` may be made in spite of the rule. Git's probe leads to an unused name beside it.
    /// With any other text, a symbolic ref could make the host's git write through it to any directory.
    pub fn allows_symlink(&self, text: &[u8]) -> bool {
        self.is_symlink_probe() && text == b"testing"
    }
}

/// The rule for a `kind` of thing at `path`.
pub fn rule(path: &[&str], kind: Kind) -> Option<(Restriction, &'static str)> {
    // Git appends to its logs and overwrites files such as COMMIT_EDITMSG in place, following any link. Through one,
    // the host's next commit would write text of the caller's choice into a hook, or to a file outside the root.
    if kind == Kind::Link && is_symlink_probe(path) {
        return Some((Restriction::Protected, SYMLINK_PROBE));
    }
    if kind == Kind::Link {
        return Some(REDIRECTION);
    }
    readings(path).filter_map(|path| rule_for_entry(path, kind)).max()
}

/// The path as seen from each git directory that it may lie in.
///
/// Submodules and linked work trees have git directories of their own. A submodule's name may hold slashes, and even
/// `refs/heads`, so every directory beneath `modules` may be one. A linked work tree may have submodules in turn.
pub fn readings<'a>(path: &'a [&'a str]) -> impl Iterator<Item = &'a [&'a str]> {
    let nested_starts = match path {
        ["modules" | "worktrees", ..] => 2..path.len(),
        _ => 0..0,
    };
    std::iter::once(path).chain(nested_starts.map(|at| &path[at..]))
}

fn rule_for_entry(path: &[&str], kind: Kind) -> Option<(Restriction, &'static str)> {
    match path {
        // `git init` copies the samples in, and Jujutsu the other file. Git never runs them.
        ["hooks", name] if kind == Kind::File && (name.ends_with(".sample") || *name == "docs.url") => None,
        ["hooks", _, ..] => Some(HOOK),
        // A symbolic ref may name any file here, so a caller can make the host's fetch write a commit's id into a new
        // `commondir`. Git takes that for the name of a directory, which therefore must not pass for a repository.
        [name, "objects" | "config" | "hooks", ..] if is_object_id(name) => Some(REDIRECTION),
        // `git refs migrate` builds the new refs here, deletes the old ones, and only then finds that it cannot move them in.
        [name] if kind == Kind::Dir && name.starts_with("ref_migration.") => Some(REDIRECTION),
        // Git reads nothing from a directory that has one of the names below.
        _ if kind == Kind::Dir => None,
        ["config" | "config.worktree"] => Some(CONFIG),
        // These name another directory to take the config and the hooks from, or to use as the work tree.
        ["commondir" | "gitdir"] => Some(REDIRECTION),
        // These lend another repository's objects, which a checkout then copies to where the caller can read them.
        ["objects", .., "info", "alternates" | "http-alternates"] => Some(REDIRECTION),
        // With one of these, git reads another object wherever it is asked for a hook's blob or for a commit.
        ["refs", "replace", .., name] if !name.ends_with(".lock") => Some(REPLACEMENT),
        // These define remotes, with any URL, and a URL can name a program.
        ["remotes" | "branches", _] => Some(OTHER_SETTINGS),
        // Sapling keeps its settings here when it works in a git repository.
        ["sl", "config" | "sharedpath"] => Some(OTHER_SETTINGS),
        // These choose filters and merge drivers, and rewrite history, where no diff would show it.
        ["info", "attributes" | "grafts"] => Some(OTHER_SETTINGS),
        _ => None,
    }
}

fn is_object_id(name: &str) -> bool {
    matches!(name.len(), 40 | 64) && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether this is where `git init` makes and removes a link, to learn whether links work: `t` and six random letters
/// or digits, at the top. If that fails, git checks out every link as a plain file from then on.
fn is_symlink_probe(path: &[&str]) -> bool {
    match path {
        [name] => name.len() == 7 && name.starts_with('t') && name.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        _ => false,
    }
}

/// Whether this is a ref or its log. Git allows no part of a ref's name to start with a dot.
pub fn is_named_after_a_ref(path: &[&str]) -> bool {
    readings(path).any(|path| match path {
        ["refs", name @ ..] | ["logs", "refs", name @ ..] => !name.iter().any(|part| part.starts_with('.')),
        _ => false,
    })
}

/// Whether this is where `git rerere` keeps a resolved file. The host's next commit copies here whichever file
/// `MERGE_RR` names, be it a secret or outside the root. Git carries on when it cannot read or write this copy, but
/// stops in mid-merge when it cannot write `MERGE_RR`, so the copy is the one to guard.
pub fn is_recorded_resolution(path: &[&str]) -> bool {
    readings(path).any(|path| matches!(path, ["rr-cache", _, name] if name.starts_with("postimage")))
}
