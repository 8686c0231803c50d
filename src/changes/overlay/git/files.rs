//! The files of a git directory that are neither refs nor the index.

use foldhash::HashSet;

use super::GitSides;
use super::moves::{RefMoves, STASH};
use crate::changes::overlay::draft::Draft;
use crate::changes::overlay::merge::ThreeTexts;
use crate::changes::{Change, Item};
use crate::git::refs::git_path;
use crate::sys::path::{Name, RelPath};

const MAX_LOG: u64 = 256 << 20;

/// Git writes each of these afresh when it next needs it.
const SCRATCH_FILES: [&str; 7] = [
    "COMMIT_EDITMSG",
    "ORIG_HEAD",
    "FETCH_HEAD",
    "AUTO_MERGE",
    "REBASE_HEAD",
    "gc.log",
    "info/refs",
];

impl GitSides<'_> {
    /// An object's name says what it holds, and the host may need any. So none is replaced or deleted.
    pub(super) fn add_objects_only(&self, draft: &mut Draft) {
        for inner in self.changed(draft) {
            let path = self.at(&inner);
            match Vec::from_iter(inner.names().map(Name::bytes))[..] {
                [b"objects", b"info"] | [b"objects", b"info", b"alternates" | b"http-alternates"] => {}
                // These list the packs or the commits that one side had.
                [b"objects", b"info", ..] => draft.leave_out(&path),
                [b"objects", b"pack", name, ..] if name.starts_with(b"multi-pack-index") => draft.leave_out(&path),
                [b"objects", _, ..] | [b"lfs", b"objects", _, ..] => match &draft.changes[&path] {
                    Change { old: None, .. } => draft.resolve(&path, None),
                    _ => draft.leave_out(&path),
                },
                _ => {}
            }
        }
    }

    pub(super) fn land_other_files(&self, draft: &mut Draft, moves: &RefMoves) {
        for inner in self.changed(draft) {
            let path = self.at(&inner);
            let change = draft.changes[&path].clone();
            let is_dir = [&change.old, &change.new].into_iter().flatten().all(Item::is_dir);
            match Vec::from_iter(inner.names().map(Name::bytes))[..] {
                // Git makes and removes these as it needs them.
                [b"refs" | b"logs", ..] if is_dir => draft.resolve(&path, None),
                [b"logs", ..] => self.land_log(draft, &change, &inner.names().skip(1).collect(), moves),
                [b"config"] => self.join_sections(draft, &change),
                // A git that was killed in the overlay must not lock the host's out.
                [.., name] if name.ends_with(b".lock") && !is_dir => draft.leave_out(&path),
                // A merge or a rebase that is under way belongs with the commit that it began at.
                [name, ..] if is_work_in_progress(name) && !moves.follows => draft.leave_out(&path),
                _ if change.conflict.is_some() && SCRATCH_FILES.iter().any(|file| file.as_bytes() == inner.bytes()) => {
                    draft.leave_out(&path);
                }
                _ => {}
            }
        }
    }

    /// A log goes with its ref. If both sides have added to it, the overlay's lines follow the host's.
    fn land_log(&self, draft: &mut Draft, change: &Change, name: &RelPath, moves: &RefMoves) {
        let path = &change.path;
        let is_head = name.depth() == 1;
        if moves.after.get(name) != self.ours.get(name) || (is_head && !moves.follows) {
            return draft.leave_out(path);
        }
        // Only the stash's log may get shorter. Any other is the host's way back to its earlier commits.
        let is_joined = change.conflict.is_some() || *name != git_path(STASH);
        let (old, new) = match (&change.old, &change.new) {
            (Some(old), Some(new)) if is_joined && old.stat.is_regular() && new.stat.is_regular() => (old, new),
            _ => return draft.resolve(path, None),
        };
        let (Ok(theirs), Ok(ours)) = (self.overlay.read(old, MAX_LOG), self.overlay.read(new, MAX_LOG)) else {
            return;
        };
        // What the overlay copied from the host is not its own. The host may have expired those lines, and their commits.
        let copied = match self.overlay.ledger.base(path).version {
            Some(version) if change.conflict.is_some() => ours.len().min(version.size as usize),
            _ => 0,
        };
        let start = memchr::memrchr(b'\n', &ours[..copied]).map_or(0, |end| end + 1);
        let known = HashSet::from_iter(lines(&theirs));
        let added = lines(&ours[start..]).filter(|line| !known.contains(line));
        match Vec::from_iter(added).concat() {
            added if added.is_empty() => draft.leave_out(path),
            added => draft.resolve(path, Some(old.with_content(path, &[&theirs[..], &added].concat()))),
        }
    }

    /// Each new branch that follows a remote one adds a section at the end of the config.
    fn join_sections(&self, draft: &mut Draft, change: &Change) {
        let bases = self.overlay.store.bases();
        let Some((ThreeTexts { base, ours, theirs }, old)) =
            self.overlay.three_texts(change, &bases).zip(change.old.as_ref())
        else {
            return;
        };
        let added = match ours.strip_prefix(base) {
            Some(added) if added.is_empty() || added.starts_with(b"[branch ") => added,
            _ => return,
        };
        // A branch of the host's may have the same name, and keeps its own section.
        let mut is_new = false;
        let added = lines(added).filter(|line| {
            if line.starts_with(b"[") {
                is_new = !line.starts_with(b"[branch ") || !lines(&theirs).any(|known| known == *line);
            }
            is_new
        });
        let added = Vec::from_iter(added).concat();
        if added.is_empty() {
            draft.leave_out(&change.path);
        } else if theirs.ends_with(b"\n") {
            draft.resolve(
                &change.path,
                Some(old.with_content(&change.path, &[theirs, added].concat())),
            );
        }
    }
}

/// Each with its line break.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// Whether `name`, at the top of a git directory, says what git is in the middle of or has last done.
fn is_work_in_progress(name: &[u8]) -> bool {
    let is_capital = name.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_');
    matches!(name, b"rebase-merge" | b"rebase-apply" | b"sequencer") || (is_capital && name != b"HEAD")
}
