//! Who may use a guarded directory. `chmod 600 .git/hooks` switches the user's hooks off, and `chmod 777` lets any other
//! user add one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::case;
use crate::contain::door::{Change, Root, is_acl};
use crate::rules::{Rule, Rules};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

const ACCESS_ACL: &str = "system.posix_acl_access";
const OWNER_ENTERS: u32 = 0o500;
pub const OTHERS_WRITE: u32 = 0o002;

/// A change to who may use a directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccessChange {
    Mode(u32),
    OwnerOrAcl,
}

impl AccessChange {
    /// What `change` does to a directory with `stat` and the `present` attributes. A mode counts even if it is the same.
    pub fn of(change: &Change<'_>, stat: &Stat, present: impl Fn(&OsStr) -> Option<Vec<u8>>) -> Option<Self> {
        match *change {
            Change::Attrs {
                owner: Some((uid, gid)),
                ..
            } if uid.is_some_and(|uid| uid != stat.uid) || gid.is_some_and(|gid| gid != stat.gid) => {
                Some(Self::OwnerOrAcl)
            }
            Change::Attrs { mode, .. } => mode.map(Self::Mode),
            Change::SetXattr(name, value, _) if is_acl(name.as_bytes()) => match (present(name), mode_in_acl(value)) {
                (Some(old), _) if old == value => None,
                // This is how `cp -a` sets a mode.
                (None, Some(bits)) if name == ACCESS_ACL => Some(Self::Mode(stat.mode & !0o777 | bits)),
                _ => Some(Self::OwnerOrAcl),
            },
            Change::RemoveXattr(name) if is_acl(name.as_bytes()) => present(name).map(|_| Self::OwnerOrAcl),
            Change::SetXattr(..) | Change::RemoveXattr(_) => None,
        }
    }
}

/// `mode` for a directory, but open to its owner and not writable for all.
pub fn harmless_mode(mode: u32) -> u32 {
    (mode | OWNER_ENTERS) & !OTHERS_WRITE
}

/// The mode that `change` sets, if it does nothing else.
pub fn only_mode(change: Option<&Change<'_>>) -> Option<u32> {
    match *change? {
        Change::Attrs {
            mode,
            owner: None,
            times: None,
        } => mode,
        _ => None,
    }
}

/// The permission bits that `acl` gives, if it says no more than those. It is a version, and then eight bytes for each
/// entry: the owner's, the group's and the others'.
fn mode_in_acl(acl: &[u8]) -> Option<u32> {
    let ([owner, group, others], []) = acl.get(4..)?.as_chunks::<8>() else {
        return None;
    };
    let bits = |entry: &[u8; 8]| u32::from(entry[2] & 0o7);
    Some(bits(owner) << 6 | bits(group) << 3 | bits(others))
}

/// The preset's rule against `change` to the directory at `path` in `root`, which has `stat`. With `--hold` it is the
/// same rule. `is_checkout` says of a file whether git has checked it out in a new repository.
pub fn rule_on_access(
    rules: &Rules,
    root: &Root,
    path: &RelPath,
    stat: &Stat,
    change: AccessChange,
    is_checkout: impl Fn(&RelPath) -> bool,
) -> Option<Rule> {
    let guard_of = |path: &RelPath, kind| rules.preset_guard(path, kind, || case::is_ignored_above(root, path));
    let on_content = guard_of(&path.with("any"), Kind::File);
    let (closes, opens) = match change {
        AccessChange::Mode(mode) if mode == stat.mode => return None,
        AccessChange::Mode(mode) => (
            stat.mode & !mode & OWNER_ENTERS != 0,
            mode & !stat.mode & OTHERS_WRITE != 0,
        ),
        AccessChange::OwnerOrAcl => (true, true),
    };
    // Copying a repository sets the mode of each new directory. But none of those holds a guarded file of the host's.
    let holds_guarded_file = || {
        let Ok(names) = root.dir().descend(path).and_then(|dir| dir.names()) else {
            return true;
        };
        names.iter().any(|(name, file_type)| {
            let file = path.join(name.as_name());
            let kind = Kind::of(*file_type);
            kind != Kind::Dir && guard_of(&file, kind).is_some() && !is_checkout(&file)
        })
    };
    // Whoever can write to the top of a work tree can put another `.git` there.
    let dot_git = path.with(".git");
    match on_content {
        Some(rule) if closes || opens || holds_guarded_file() => Some(rule),
        None if (opens || (closes && path.is_root())) && root.dir().inspect(&dot_git).is_ok() => {
            rule_against_others(rules, root, &dot_git)
        }
        None if closes || opens => rule_against_others(rules, root, path),
        _ => None,
    }
}

/// The rule for what a directory at `path` holds, or leads to.
pub fn rule_against_others(rules: &Rules, root: &Root, path: &RelPath) -> Option<Rule> {
    let ignores_case = || case::is_ignored_above(root, path);
    let on_content = rules.preset_guard(&path.with("any"), Kind::File, ignores_case);
    on_content.or_else(|| rules.rule_beyond(path, ignores_case))
}
