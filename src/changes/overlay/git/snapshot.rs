//! Gives a mount its own copies of the refs and the index of the repository at the top of its root.
//!
//! overlayfs shows the host's edits late or never, and each file by itself. Without these copies, the host's `git gc` would
//! take a branch from under the overlay's git, and the host's commit would move the branch and not the index.
//!
//! The directory `snapshot` has the same files once more, as the base. A copy that still equals it is no change. Each mount
//! brings both up to date, as far as the overlay has not gone its own way.

use std::collections::BTreeSet;

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::{Errno, Result};

use super::index::INDEX;
use super::tables::{TABLE_LIST, TABLES};
use super::{GIT_DIR, GitSides};
use crate::changes::overlay::Overlay;
use crate::changes::overlay::draft::Draft;
use crate::changes::overlay::ledger::Base;
use crate::changes::overlay::store::SNAPSHOT;
use crate::changes::store::name;
use crate::changes::{Change, Item, SourceLayer, read_item, trees};
use crate::contain::door::{Dir, Writer};
use crate::git::index::MAX_INDEX;
use crate::git::refs::{HEAD, MAX_REF, PACKED_REFS, RefTable, git_path, is_ref_name};
use crate::git::{Repository, read_file};
use crate::rules::{Rules, guard};
use crate::sys::backing::{Kind, Version};
use crate::sys::path::RelPath;

/// While one of these exists, git is in the middle of something.
const UNDER_WAY: [&str; 6] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

impl Overlay {
    /// Takes the copies that the overlay has not touched out of `changes`, and returns their paths.
    pub(in crate::changes::overlay) fn leave_git_copies_out(&self, changes: &mut Vec<Change>) -> BTreeSet<RelPath> {
        let Some(snapshot) = self.store.snapshot() else {
            return BTreeSet::new();
        };
        let top = git_path(GIT_DIR);
        let base = std::cell::LazyCell::new(|| Repository::at(snapshot.clone()).refs().unwrap_or_default());
        let has_same_tables = std::cell::LazyCell::new(|| {
            let sides = GitSides::read(self, &top, &Draft::default());
            sides.is_ok_and(|it| {
                it.uses_reftable
                    && it.ours.to_packed() == base.to_packed()
                    && it.ours.get(&git_path(HEAD)) == base.get(&git_path(HEAD))
            })
        });
        let is_copy = |change: &&Change| {
            let inner = change.path.below(&top);
            if inner.parent() == git_path(TABLES) {
                return *has_same_tables;
            }
            let Some(new) = change.new.as_ref().filter(|new| new.stat.is_regular()) else {
                return false;
            };
            match read_file(&snapshot, &inner, MAX_INDEX) {
                Ok(Some(content)) => self.read(new, MAX_INDEX) == Ok(content),
                _ => base
                    .get(&inner)
                    .is_some_and(|value| self.read(new, MAX_REF).is_ok_and(|text| text.trim_ascii() == value)),
            }
        };
        let inside = changes.iter().filter(|change| change.path.starts_with(&top));
        let copies = Vec::from_iter(inside.filter(is_copy).map(|change| change.path.clone()));
        let mut draft = Draft::new(std::mem::take(changes));
        for path in &copies {
            draft.leave_out(path);
        }
        let left_out = draft.mend_directories();
        changes.extend(draft.changes.into_values());
        left_out
    }

    /// Copies from the host's repository for a mount with these `rules`. Each step leaves what the next mount can go on from.
    pub(in crate::changes::overlay) fn take_snapshot(&mut self, rules: &Rules) -> Result<()> {
        let top = git_path(GIT_DIR);
        let is_hidden = |inner: &RelPath| {
            let ruling = guard::ruling(rules, &self.root, &top.concat(inner), Kind::File, || false);
            ruling.is_some_and(|ruling| ruling.hides())
        };
        let Some(host) = self.hosts_repository(&top) else {
            return self.remove_copies();
        };
        let is_ours = self.privileged || host.git_dir().object().stat()?.uid == rustix::process::geteuid().as_raw();
        if !is_ours
            || [HEAD, INDEX, PACKED_REFS, TABLE_LIST]
                .map(git_path)
                .iter()
                .any(is_hidden)
        {
            return Ok(());
        }
        let is_first = self.upper.dir().find(name(GIT_DIR))?.is_none();
        if is_first {
            self.write_snapshot(&RefTable::default(), None)?;
        } else if !self.has_copies()? {
            return Ok(());
        }
        self.uncover_objects(&top)?;
        let mut copier = Copier {
            overlay: self,
            originals: Vec::new(),
        };
        let copied = copier.put_dirs(&top).and_then(|()| {
            let mut sides = GitSides::read(self, &top, &Draft::default())?;
            // A hidden ref would show in `packed-refs`.
            sides.theirs.0.retain(|name, _| !is_hidden(name));
            copier.catch_up(&sides)
        });
        for old in copier.originals {
            let version = Some(Version::of(&old.stat));
            self.ledger.0.insert(old.at, Base { version, busy: false });
        }
        copied
    }

    /// False if the overlay has deleted or replaced the repository, or began its work in it without copies.
    fn has_copies(&self) -> Result<bool> {
        let (Ok(upper), Some(_)) = (self.upper.dir().pin_dir(name(GIT_DIR)), self.store.snapshot()) else {
            return Ok(false);
        };
        let shows = self
            .xattrs()
            .lower_path(&upper, name(GIT_DIR), Some(&RelPath::default()))?;
        Ok(shows == Some(git_path(GIT_DIR)) && upper.find(name(HEAD))?.is_none_or(|stat| stat.is_regular()))
    }

    /// For a repository that the host no longer has.
    fn remove_copies(&self) -> Result<()> {
        if self.store.snapshot().is_none() {
            return Ok(());
        }
        for path in self.scan().git_copies.iter().rev() {
            let (dir, name) = self.upper.dir().descend_to_parent(path)?;
            trees::remove_tree(&dir, name)?;
        }
        trees::remove_tree(self.store.dir(), name(SNAPSHOT))
    }

    /// Replaces the snapshot in one step.
    fn write_snapshot(&self, refs: &RefTable, index: Option<&[u8]>) -> Result<()> {
        let head = refs.get(&git_path(HEAD)).map(|value| [value, b"\n"].concat());
        let packed = refs.to_packed();
        let files = [
            (HEAD, head.as_deref()),
            (PACKED_REFS, Some(&packed[..])),
            (INDEX, index),
        ];
        let has = |dir: &Dir, (part, content): &(&str, Option<&[u8]>)| {
            read_file(dir, &git_path(part), MAX_INDEX).is_ok_and(|found| found.as_deref() == *content)
        };
        let flags = match self.store.snapshot() {
            Some(dir) if files.iter().all(|file| has(&dir, file)) => return Ok(()),
            Some(_) => RenameFlags::EXCHANGE,
            None => RenameFlags::empty(),
        };
        let top = self.store.dir();
        let stage = self.store.empty_stage()?;
        Writer::in_dir(top).make_dir(stage, 0o700)?;
        for (part, content) in files.into_iter().filter_map(|(part, content)| Some((part, content?))) {
            let file = Writer::in_dir(&top.pin_dir(stage)?).create(name(part), OFlags::WRONLY, 0o600)?;
            file.write_all(content)?;
            rustix::fs::fsync(&file)?;
        }
        Writer::in_dir(top).rename(stage, top, name(SNAPSHOT), flags)?;
        self.store.empty_stage().map(drop)
    }
}

struct Copier<'a> {
    overlay: &'a Overlay,
    /// What the root had where a copy was made, for the ledger.
    originals: Vec<Item>,
}

impl Copier<'_> {
    /// Gives the overlay and the snapshot the host's value of each ref that the overlay has not moved, and its index.
    fn catch_up(&mut self, sides: &GitSides<'_>) -> Result<()> {
        let head = git_path(HEAD);
        let snapshot = sides.snapshot.as_ref().ok_or(Errno::NOENT)?;
        let mut ours = sides.ours.clone();
        let mut base = sides.base.clone().unwrap_or_default();
        let like = sides.host_item(&head)?.ok_or(Errno::STALE)?;
        let host_index = sides.host_item(&git_path(INDEX))?;
        let followed = self.index_on_hosts_commit(sides, host_index.as_ref());
        let mut names = BTreeSet::from_iter(base.0.keys().chain(sides.theirs.0.keys()).cloned());
        if followed.is_none() {
            names.remove(&head);
            names.remove(&ours.current());
        }
        for name in &names {
            let theirs = sides.theirs.get(name);
            let can_copy = theirs.is_none() || *name == head || sides.theirs.id(name).is_some();
            if can_copy && (ours.get(name) == base.get(name) || ours.get(name) == theirs) {
                ours.set(name, theirs);
                base.set(name, theirs);
            }
        }

        // The index is written before the refs. If this is interrupted, the new index beside the old commit only stages the
        // host's work once more. The old index beside the new commit would have the next commit revert that work.
        let mut base_index = read_file(snapshot.git_dir(), &git_path(INDEX), MAX_INDEX)?;
        if let Some(index) = followed {
            let content = host_index.as_ref().map(|index| self.overlay.read(index, MAX_INDEX));
            base_index = content.transpose()?;
            if let Some(index) = index {
                self.put(&index)?;
            }
            for name in [head.clone(), git_path(PACKED_REFS), ours.current()] {
                self.originals.extend(sides.host_item(&name).unwrap_or(None));
            }
            self.originals.extend(host_index);
        } else if let Some(content) = &base_index
            && sides.upper.index_file().is_err()
        {
            let mut index = like.with_content(&sides.path.with(INDEX), content);
            // With so old a time, git trusts none of its entries.
            index.stat.mtime.tv_sec = 1;
            self.put(&index)?;
        }
        match sides.uses_reftable {
            true => self.put_tables(sides, &like, &ours)?,
            false => self.put_ref_files(sides, &like, &ours, &base)?,
        }
        self.overlay.write_snapshot(&base, base_index.as_deref())
    }

    fn put_tables(&mut self, sides: &GitSides<'_>, like: &Item, ours: &RefTable) -> Result<()> {
        for (inner, content) in sides.tables_for_overlay(ours)? {
            match content {
                Some(content) => self.put(&like.with_content(&sides.at(&inner), &content))?,
                None => {
                    let (dir, name) = sides.upper.git_dir().descend_to_parent(&inner)?;
                    trees::unless_missing(Writer::in_dir(&dir).unlink(name))?;
                }
            }
        }
        Ok(())
    }

    fn put_ref_files(&mut self, sides: &GitSides<'_>, like: &Item, ours: &RefTable, base: &RefTable) -> Result<()> {
        self.put(&like.with_content(&sides.path.with(PACKED_REFS), &ours.to_packed()))?;
        // A file of the host's would count before `packed-refs`. So the refs that must stay put need files too.
        let own = ours.0.keys().filter(|name| ours.get(name) != base.get(name)).cloned();
        let mut loose = BTreeSet::from_iter(own.chain([ours.current()]));
        loose.extend(sides.upper.loose_refs()?.0.into_keys());
        loose.retain(is_ref_name);
        let upper = sides.upper.git_dir();
        for name in loose.iter().chain([&git_path(HEAD)]) {
            match ours.get(name) {
                Some(value) => self.put(&sides.ref_file(like, name, value))?,
                None if upper.inspect(name).is_ok_and(|(_, stat)| stat.is_regular()) => {
                    let (dir, name) = upper.descend_to_parent(name)?;
                    Writer::in_dir(&dir).unlink(name)?;
                }
                None => {}
            }
        }
        Ok(())
    }

    /// `None` if the overlay must stay on its own commit. Otherwise the index to give it, which keeps what it has staged.
    fn index_on_hosts_commit(&self, sides: &GitSides<'_>, host_index: Option<&Item>) -> Option<Option<Item>> {
        let (base, snapshot) = sides.base.as_ref().zip(sides.snapshot.as_ref())?;
        let is_unmoved = |name| [base.get(name), sides.theirs.get(name)].contains(&sides.ours.get(name));
        let is_under_way = |part| {
            let found = sides.upper.git_dir().inspect(&git_path(part));
            found.is_ok_and(|(_, stat)| !stat.is_whiteout())
        };
        let checked_out = [git_path(HEAD), sides.ours.current(), sides.theirs.current()];
        if !checked_out.iter().all(is_unmoved) || UNDER_WAY.into_iter().any(is_under_way) {
            return None;
        }
        if base.get(&git_path(HEAD)).is_none() {
            return Some(host_index.cloned());
        }
        let before = sides.staged_in(snapshot)?;
        let theirs = sides.staged_in(&sides.host)?;
        // The overlay's version of a file lacks what the host has committed to it, so a commit would take that back.
        let is_covered = |path: &[u8]| {
            let found = RelPath::parse(path).and_then(|path| self.overlay.upper.dir().inspect(&path));
            found.map_or_else(|errno| errno != Errno::NOENT, |(_, stat)| stat.kind() != Kind::Dir)
        };
        if before.differences(&theirs).into_iter().any(is_covered) {
            return None;
        }
        if sides.upper.git_dir().find(name(INDEX)).ok()?.is_none() {
            return Some(host_index.cloned());
        }
        let ours = sides.staged_in(&sides.upper)?;
        match (theirs.merged(&before, &ours), host_index) {
            ((_, true), _) => None,
            ((merged, _), Some(host)) if !merged.differences(&theirs).is_empty() => {
                Some(Some(host.with_content(&host.at, &merged.to_bytes())))
            }
            _ => Some(host_index.cloned()),
        }
    }

    /// Puts `item` in the upper layer, unless its content is there.
    fn put(&mut self, item: &Item) -> Result<()> {
        let overlay = self.overlay;
        let (parent, name) = item.at.split_last().ok_or(Errno::INVAL)?;
        match self.put_dirs(&parent) {
            // The overlay has removed that directory, so nothing of the host's shows in it.
            Err(Errno::NOTDIR) => return Ok(()),
            pinned => pinned?,
        }
        let dir = overlay.upper.dir().descend(&parent)?;
        let found = read_item(Some(&dir), name, SourceLayer::Upper, &item.at)?;
        if found.is_some_and(|found| found.is_dir() || overlay.has_same_content(&found, item)) {
            return Ok(());
        }
        let top = overlay.store.dir();
        let stage = overlay.copy_to_stage(item, item.stat.mode & 0o777)?;
        let (copy, stat) = top.inspect(&stage.into())?;
        rustix::fs::fsync(copy.open(&stat)?)?;
        Writer::in_dir(top).rename(stage, &dir, name, RenameFlags::empty())
    }

    /// Gives the upper layer the directory `path`, as overlayfs would.
    fn put_dirs(&mut self, path: &RelPath) -> Result<()> {
        let overlay = self.overlay;
        let mut like = None;
        let mut dir = RelPath::default();
        for name in path.names() {
            let upper = overlay.upper.dir().descend(&dir)?;
            let source = overlay.source_dir(Some(&dir))?;
            dir.push(name);
            let real = read_item(source.as_ref(), name, SourceLayer::Root, &dir)?.filter(Item::is_dir);
            like = real.clone().or(like);
            if upper.find(name)?.is_none() {
                let like = like.as_ref().ok_or(Errno::STALE)?;
                let stage = overlay.copy_to_stage(like, like.stat.mode)?;
                Writer::in_dir(overlay.store.dir()).rename(stage, &upper, name, RenameFlags::NOREPLACE)?;
                self.originals.extend(real);
            }
        }
        overlay.upper.dir().descend(path).map(drop)
    }
}
