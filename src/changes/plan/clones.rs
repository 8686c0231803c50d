//! Repositories that a plan brings to an empty place. As in a mount, those may have their own settings, such as `.vscode`.
//!
//! Once such a repository has begun to land, its place is no longer empty. So that a run which is killed can be finished,
//! an empty file in its `.git`, the *flag*, says that the place was empty. The flag lies in the root, under a name that
//! the preset lets no caller make, because anything in an overlay directory could be forged.

use foldhash::HashSet;
use rustix::io::Errno;

use super::{Plan, Step};
use crate::contain::door::{Dir, Root};
use crate::rules::guard;
use crate::rules::{RuleSet, Rules, Site};
use crate::sys::backing::Kind;
use crate::sys::path::{NameBuf, RelPath, Selection, Subtrees};

pub(super) struct Clones {
    /// Their work trees, outer ones first.
    pub tops: Vec<RelPath>,
    pub flag: NameBuf,
}

impl Plan {
    /// Lets the `selection` bring new repositories, and go on with those that have a `flag` of this name.
    pub fn allow_clones(&mut self, flag: NameBuf, selection: &Selection) {
        let root = &self.policy.root;
        let changed = self.steps.iter().filter(|step| step.change.leaves_dir());
        let landed = self.unchanged.iter().filter(|(item, _)| item.is_dir());
        let mut tops = Vec::new();
        for dir in (changed.map(|step| &step.change.path)).chain(landed.map(|(item, _)| &item.at)) {
            tops.extend(work_tree_of(dir).filter(|top| is_vacant(root, top)));
            tops.extend(flagged_git_dir(root, dir, &flag).map(|_| dir.clone()));
        }
        tops.retain(|top| selection.touches(top));
        tops.sort();
        tops.dedup();
        self.clones = Some(Clones { tops, flag });
    }

    /// The new paths that are settings or test secrets of the new repositories.
    ///
    /// A run may be killed before it has made the flag. With `believes_half_made`, the plan's word counts for that.
    pub(super) fn checkouts(&self, believes_half_made: bool) -> HashSet<RelPath> {
        let (Some(clones), Ok(preset)) = (&self.clones, Rules::new(RuleSet::agent(), Site::default())) else {
            return HashSet::default();
        };
        let mut tops: Subtrees = clones.tops.iter().cloned().collect();
        for step in &self.steps {
            if believes_half_made
                && step.change.leaves_dir()
                && let Some(top) = work_tree_of(&step.change.path)
                && self.half_made.contains(&top)
            {
                tops.insert(top);
            }
        }
        let is_checkout = |step: &&Step| {
            let change = &step.change;
            let is_new = change.old.is_none() || (change.is_between_dirs() && self.half_made.contains(&change.path));
            let kind = change.new.as_ref().map_or(Kind::File, |new| new.stat.kind());
            let owns = |top| self.is_own_setting(&preset, top, &change.path, kind);
            is_new && tops.tops_above(&change.path).any(owns)
        };
        let checkouts = self.steps.iter().filter(is_checkout);
        checkouts.map(|step| step.change.path.clone()).collect()
    }

    /// Whether `path` is a setting or test secret of the repository at `top`, and of nothing around it.
    ///
    /// Anyone can add a `.git` to an empty directory. If that directory is `.vscode`, then `tasks.json` in it is still
    /// read by an editor that opens the root. So the directory must not be guarded itself. Nor may it be the first half
    /// of a guarded name, such as `.github/hooks`: the path must be guarded for what follows `top` alone.
    fn is_own_setting(&self, preset: &Rules, top: &RelPath, path: &RelPath, kind: Kind) -> bool {
        let ruling = self.policy.ask(preset, &path.below(top), kind);
        ruling.is_some_and(|ruling| ruling.rule.yields_to_checkout())
            && guard::may_hold_clone(preset, &self.policy.root, top)
    }
}

/// Whether `root` has nothing beneath `top`, or only the empty `.git` that is about to get its flag.
pub(super) fn is_vacant(root: &Root, top: &RelPath) -> bool {
    let holds_at_most = |path: &RelPath, allowed: &[u8]| match root.dir().descend(path).and_then(|dir| dir.names()) {
        Ok(names) => (names.iter()).all(|(name, kind)| name.as_name().bytes() == allowed && kind.is_dir()),
        Err(errno) => matches!(errno, Errno::NOENT | Errno::NOTDIR | Errno::LOOP),
    };
    holds_at_most(top, b".git") && holds_at_most(&top.with(".git"), b"")
}

/// The `.git` in `top`, if it has the `flag`.
pub(super) fn flagged_git_dir(root: &Root, top: &RelPath, flag: &NameBuf) -> Option<Dir> {
    let git_dir = root.dir().descend(&top.with(".git")).ok()?;
    git_dir.stat(flag.as_name()).is_ok().then_some(git_dir)
}

/// The directory above `path`, if that is a `.git` and not the root's own.
fn work_tree_of(path: &RelPath) -> Option<RelPath> {
    let (above, name) = path.split_last()?;
    (name.bytes() == b".git" && !above.is_root()).then_some(above)
}
