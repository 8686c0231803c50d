//! Turns the index that callers see into the one that the host sees, and back. Nothing here touches a file.

use std::collections::BTreeMap;

use gix_index::Entry;
use gix_index::entry::{Flags, Stat};

use super::record::{KeptEntry, Mark};
use crate::git::index::MARK_SIGNATURE;
use crate::git::index::{NamedEntry, new_entry};
use crate::git::{FileVersion, Index};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

/// All that decides what the host's index gets.
pub struct Situation<'a> {
    /// The only paths at which something may wait.
    pub paths: &'a [RelPath],
    /// What `HEAD` has at those.
    pub head: BTreeMap<RelPath, FileVersion>,
    /// Whether this is unreviewed, and is not what the host's file has anyway.
    pub waits: &'a dyn Fn(&RelPath, FileVersion) -> bool,
    /// What the host has at a path. Nothing, if the work tree is out of sight.
    pub on_host: &'a dyn Fn(&RelPath) -> Option<Kind>,
    /// It is the main worktree, and callers work in another.
    pub is_elsewhere: bool,
    /// The host's index so far.
    pub before: &'a Index,
    /// A merge, a rebase or the like has stopped, and the host may finish it.
    pub is_unfinished: bool,
}

pub fn has_our_bit(entry: &Entry) -> bool {
    entry.flags.contains(Flags::SKIP_WORKTREE) && (entry.stat.dev, entry.stat.ino) == MARK_SIGNATURE
}

impl Mark {
    pub fn has_our_bit(&self) -> bool {
        self.hosts.iter().any(|kept| has_our_bit(&kept.0))
    }
}

/// Makes the host's `index` what callers see. Returns whether that is another.
pub fn unmark(index: &mut Index, marks: &[Mark]) -> bool {
    let meaning = |entry: &Entry| (FileVersion::of_entry(entry), entry.stage_raw());
    let is_standing = |mark: &&Mark| {
        let now = index.at(mark.path.bytes()).iter().map(|(_, entry)| meaning(entry));
        now.eq(mark.hosts.iter().map(|kept| meaning(&kept.0)))
    };
    let (standing, outdated): (Vec<_>, Vec<_>) = marks.iter().partition(is_standing);
    let mut is_changed = !standing.is_empty();
    for mark in standing {
        let mut entries = Vec::from_iter(mark.callers.iter().map(|kept| kept.0.clone()));
        // The user may have set or cleared a bit of their own since.
        if let ([(_, now)], [entry], false) = (index.at(mark.path.bytes()), &mut entries[..], mark.has_our_bit()) {
            entry
                .flags
                .set(Flags::SKIP_WORKTREE, now.flags.contains(Flags::SKIP_WORKTREE));
        }
        index.set(mark.path.bytes(), entries);
    }
    // When git replaces an entry, it hands the bit on. If there is a file, only `git reset` does that, and records no time.
    // So a bit on an entry that has one is the user's.
    let has_our_bit_now = |(path, entry): &NamedEntry| {
        let is_handed_on = |mark: &&Mark| {
            mark.path.bytes() == path && mark.has_our_bit() && (!mark.had_file || entry.stat.mtime.secs == 0)
        };
        has_our_bit(entry) || (entry.flags.contains(Flags::SKIP_WORKTREE) && outdated.iter().any(is_handed_on))
    };
    for (_, entry) in index.entries.iter_mut().filter(|entry| has_our_bit_now(entry)) {
        entry.flags.remove(Flags::SKIP_WORKTREE);
        entry.stat = Stat::default();
        is_changed = true;
    }
    is_changed
}

impl Situation<'_> {
    /// Makes the callers' `index` what the host may see, and returns the way back. The error is a path at which no index
    /// could keep the host's git from writing what waits.
    pub fn mark(&self, index: &mut Index) -> Result<Vec<Mark>, RelPath> {
        let mut replacements = Vec::new();
        for path in self.paths {
            replacements.extend(self.entries_for_host(path, index)?.map(|entries| (path, entries)));
        }
        if replacements.is_empty() {
            return Ok(Vec::new());
        }
        let callers = index.clone();
        for (path, entries) in &replacements {
            index.set(path.bytes(), entries.iter().cloned());
        }
        // A new entry may have displaced others, above it or beneath it.
        let mut paths = index.differences(&callers);
        paths.extend(replacements.iter().map(|(path, _)| path.bytes()));
        let kept = |index: &Index, path: &RelPath| {
            let entries = index.at(path.bytes()).iter();
            Vec::from_iter(entries.map(|(_, entry)| KeptEntry(index.for_a_later_index(entry))))
        };
        let marks = paths.into_iter().flat_map(RelPath::parse).map(|path| Mark {
            hosts: kept(index, &path),
            callers: kept(&callers, &path),
            had_file: (self.on_host)(&path).is_some(),
            path,
        });
        Ok(marks.collect())
    }

    /// Forgets the resolved conflicts of which `git checkout --merge` would write a side that waits. Returns whether any did.
    pub fn forget_resolved(&self, index: &mut Index) -> bool {
        let count = index.resolved.len();
        index.resolved.retain(|resolved| {
            let path = self.paths.iter().find(|path| path.bytes() == resolved.path);
            !path.is_some_and(|path| {
                resolved
                    .stages
                    .iter()
                    .flatten()
                    .any(|&(mode, id)| (self.waits)(path, FileVersion::new(mode, id)))
            })
        });
        index.resolved.len() != count
    }

    /// `None` if the host may see what callers have at `path`.
    fn entries_for_host(&self, path: &RelPath, index: &Index) -> Result<Option<Vec<Entry>>, RelPath> {
        let staged = Vec::from_iter(index.at(path.bytes()).iter().map(|(_, entry)| entry));
        let first = staged.first().copied().filter(|entry| entry.stage_raw() == 0);
        let head = self.head.get(path).copied();
        // With any other entry than HEAD's, `git reset --hard` and `git stash` write the file in spite of the bit.
        if let Some(head) = head.filter(|&head| (self.waits)(path, head)) {
            return match head.is_link() && self.may_have_dir(path) {
                true => Err(path.clone()),
                false => Ok(Some(vec![with_bit(head, first)])),
            };
        }
        let reviewed = staged
            .iter()
            .filter(|entry| !(self.waits)(path, FileVersion::of_entry(entry)));
        let reviewed = Vec::from_iter(reviewed.map(|&entry| entry.clone()));
        if reviewed.len() == staged.len() {
            return Ok(None);
        }
        let has_file = (self.on_host)(path).is_some_and(|kind| kind != Kind::Dir);
        Ok(Some(match (first, head) {
            // The commit that finishes a merge would otherwise revert what was merged. Git takes the host's file for
            // a change to this entry, and so refuses to replace it.
            (Some(entry), Some(_)) if self.is_unfinished && has_file => {
                vec![with_bit(FileVersion::of_entry(entry), first)]
            }
            // The conflict stays one, with fewer sides.
            _ if !reviewed.is_empty() => reviewed,
            // Even with the bit, `git stash` would take what is staged, and `git stash pop` would write it.
            (_, Some(head)) => vec![self.unstaged(path, head, first)],
            (_, None) => Vec::new(),
        }))
    }

    /// For the files in such a directory, the host's `git add -A` would drop the entry of a link, and with it the bit. Its
    /// `git stash` would then put the link in the place of the directory, and so swap all hooks at once.
    fn may_have_dir(&self, path: &RelPath) -> bool {
        self.is_elsewhere || (self.on_host)(path) == Some(Kind::Dir)
    }

    /// The entry for what `HEAD` has, in place of the callers' `staged` one.
    fn unstaged(&self, path: &RelPath, head: FileVersion, staged: Option<&Entry>) -> Entry {
        let mut entry = new_entry(head.mode, head.id);
        // With its old times, git need not read the file again.
        if let [(_, earlier)] = self.before.at(path.bytes())
            && FileVersion::of_entry(earlier) == head
            && !has_our_bit(earlier)
        {
            entry.stat = self.before.for_a_later_index(earlier).stat;
        }
        entry.flags = staged.map_or(Flags::empty(), |staged| {
            staged.flags & (Flags::SKIP_WORKTREE | Flags::ASSUME_VALID)
        });
        entry
    }
}

/// If the `callers` entry has the bit, it is the user's own, and is not signed.
fn with_bit(version: FileVersion, callers: Option<&Entry>) -> Entry {
    let mut entry = new_entry(version.mode, version.id);
    entry.flags = Flags::SKIP_WORKTREE;
    if !callers.is_some_and(|callers| callers.flags.contains(Flags::SKIP_WORKTREE)) {
        (entry.stat.dev, entry.stat.ino) = MARK_SIGNATURE;
    }
    entry
}
