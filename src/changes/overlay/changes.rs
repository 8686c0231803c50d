//! Compares the tree that an overlay shows with the root, by reading the layers. Nothing is mounted or changed.
//!
//! This repeats how overlayfs merges them. A name in the upper layer covers the root's, and a whiteout there stands for
//! a deletion. An upper directory is merged with the root's directory of the same path, unless it is *diverted*: an
//! opaque one is merged with nothing, and a redirected one with the directory that it was renamed from.

use std::collections::BTreeSet;

use foldhash::HashSet;
use rustix::io::{Errno, Result};

use super::Overlay;
use super::ledger::Base;
use crate::changes::overlay::layers::MOVE_STAGE;
use crate::changes::plan::Source;
use crate::changes::{Change, Conflict, Item, SourceLayer, read_item, trees};
use crate::contain::door::{Dir, Object, Root};
use crate::sys::backing::{Stat, Version, sparse};
use crate::sys::path::{Name, NameBuf, RelPath};

/// The result of comparing what an overlay shows with its root.
#[derive(Default)]
pub struct Scan {
    /// Parents come before what they hold.
    pub changes: Vec<Change>,
    /// What the upper layer holds and the root has too, with the root's metadata unless both lack it.
    pub same: Vec<(Item, Option<Stat>)>,
    /// Paths that could not be compared.
    pub unreadable: Vec<(RelPath, Errno)>,
    /// The upper directories through which something other than the same path of the root shows, and what.
    pub diverted: Vec<(RelPath, Option<RelPath>)>,
    /// Where the upper layer differs from the root only by a mount's copy of git's files.
    pub git_copies: BTreeSet<RelPath>,
    /// Paths of the root that show at another path.
    carried: HashSet<RelPath>,
}

/// A path that is a directory on at least one side.
struct Frame {
    path: RelPath,
    in_upper: bool,
    in_root: bool,
    /// The directory of the root that shows here.
    source: Option<RelPath>,
}

impl Overlay {
    /// Finds every difference. A path that cannot be read is listed as such, and does not end the scan.
    pub fn scan(&self) -> Scan {
        let mut scan = Scan::default();
        let top = RelPath::default();
        let mut pending = vec![Frame {
            path: top.clone(),
            in_upper: true,
            in_root: true,
            source: Some(top),
        }];
        while let Some(frame) = pending.pop() {
            if let Err(errno) = self.scan_dir(&frame, &mut scan, &mut pending) {
                scan.unreadable.push((frame.path, errno));
            }
        }
        // The host's edits in a renamed directory go along with it, so its old paths have no conflict.
        for change in &mut scan.changes {
            if !scan.carried.contains(&change.path) {
                change.conflict = conflict(self.ledger.base(&change.path), change);
            }
        }
        scan.git_copies = self.leave_git_copies_out(&mut scan.changes);
        scan.changes.sort_by(|a, b| a.path.cmp(&b.path));
        scan.same.sort_by(|a, b| a.0.at.cmp(&b.0.at));
        scan.diverted.sort();
        scan
    }

    fn scan_dir(&self, frame: &Frame, scan: &mut Scan, pending: &mut Vec<Frame>) -> Result<()> {
        let open_in = |layer: &Root, is_there| match is_there {
            true => layer.dir().descend(&frame.path).map(Some),
            false => Ok(None),
        };
        let upper = open_in(&self.upper, frame.in_upper)?;
        let real = open_in(&self.root, frame.in_root)?;
        let is_diverted = frame.source.as_ref() != Some(&frame.path);
        let source = match is_diverted {
            true => self.source_dir(frame.source.as_ref())?,
            false => None,
        };
        if is_diverted && frame.in_upper {
            scan.diverted.push((frame.path.clone(), frame.source.clone()));
        }
        // In an ordinary directory only the upper layer's names can differ. In a diverted one, all can.
        let mut names = BTreeSet::<NameBuf>::new();
        let listed: &[_] = if is_diverted {
            &[&upper, &source, &real]
        } else {
            &[&upper]
        };
        for dir in listed.iter().copied().flatten() {
            names.extend(dir.names()?.into_iter().map(|(name, _)| name));
        }
        names.retain(|name| !frame.path.is_root() || name.as_name().bytes() != MOVE_STAGE);
        for name in names.iter().map(NameBuf::as_name) {
            match self.scan_name(frame, [&upper, &source, &real].map(Option::as_ref), name, scan) {
                Ok(below) => pending.extend(below),
                Err(errno) => scan.unreadable.push((frame.path.join(name), errno)),
            }
        }
        Ok(())
    }

    /// Compares one name in the directory of `frame`. Returns the frame for it, if it is a directory on either side.
    fn scan_name(
        &self,
        frame: &Frame,
        [upper, source, real]: [Option<&Dir>; 3],
        name: Name<'_>,
        scan: &mut Scan,
    ) -> Result<Option<Frame>> {
        let path = frame.path.join(name);
        let old = read_item(real, name, SourceLayer::Root, &path)?;
        let own = read_item(upper, name, SourceLayer::Upper, &path)?;
        // `shown` is what the overlay has under this name, and `shows` the path of the root that appears through it.
        let (shown, shows) = match (own, upper, &frame.source) {
            (Some(own), Some(upper), above) if own.is_dir() => {
                let shows = self.xattrs().lower_path(&upper.pin_dir(name)?, name, above.as_ref())?;
                (Some(own), shows)
            }
            (None, _, Some(above)) => {
                let carried = read_item(source, name, SourceLayer::Root, &above.join(name))?;
                let shows = carried.as_ref().map(|item| item.at.clone());
                (carried, shows)
            }
            (own, ..) => (own, None),
        };
        scan.carried.extend(shows.clone().filter(|source| *source != path));
        let new = shown
            .as_ref()
            .filter(|item| item.layer == SourceLayer::Root || !item.stat.is_whiteout());
        let in_root = old.as_ref().is_some_and(Item::is_dir);
        let new_dir = new.filter(|new| new.is_dir());
        let below = (in_root || new_dir.is_some()).then(|| Frame {
            path: path.clone(),
            in_upper: new_dir.is_some_and(|dir| dir.layer == SourceLayer::Upper),
            in_root,
            source: new_dir.and(shows),
        });

        let is_same = match (&old, new) {
            (Some(old), Some(new)) => self.is_same(old, new) || self.only_host_changed_dir(&path, old, new),
            (old, new) => old.is_none() && new.is_none(),
        };
        if is_same {
            let own = shown.filter(|item| item.layer == SourceLayer::Upper);
            scan.same.extend(own.map(|own| (own, old.map(|old| old.stat))));
        } else {
            scan.changes.push(Change {
                path,
                old,
                new: new.cloned(),
                conflict: None,
            });
        }
        Ok(below)
    }

    /// The directory at `path` in the root, if there is one.
    pub(super) fn source_dir(&self, path: Option<&RelPath>) -> Result<Option<Dir>> {
        let Some(path) = path else { return Ok(None) };
        trees::unless_missing(self.root.dir().descend(path))
    }

    /// Times do not count, and owners only for someone who can set them.
    pub(super) fn is_same(&self, old: &Item, new: &Item) -> bool {
        old.has_attributes_of(new, self.privileged) && self.has_same_content(old, new)
    }

    /// A directory is copied up for the sake of what it holds, and then keeps the mode that it had.
    fn only_host_changed_dir(&self, path: &RelPath, old: &Item, new: &Item) -> bool {
        let base = self.ledger.base(path);
        let is_host_only = |version: Version| version.is(&new.stat) && !version.is(&old.stat);
        old.is_dir() && new.is_dir() && !base.busy && base.version.is_some_and(is_host_only)
    }

    /// What cannot be read differs.
    pub(super) fn has_same_content(&self, old: &Item, new: &Item) -> bool {
        let compare = || match old.made.is_some() || new.made.is_some() {
            true => Ok(self.read(old, old.stat.size)? == self.read(new, old.stat.size)?),
            false => sparse::are_equal([&self.open(old)?, &self.open(new)?], old.stat.size),
        };
        (old.stat.file_type, old.stat.rdev, &old.link) == (new.stat.file_type, new.stat.rdev, &new.link)
            && (!old.stat.is_regular() || (old.stat.size == new.stat.size && compare() == Ok(true)))
    }

    /// Where `item` lies. `ENOENT` if it was made up, as by a merge.
    pub(super) fn source(&self, item: &Item) -> Result<Source> {
        match item.layer {
            _ if item.made.is_some() => Err(Errno::NOENT),
            SourceLayer::Upper => Ok(Source::of(self.upper.dir(), item)),
            SourceLayer::Root => Ok(Source::of(self.root.dir(), item)),
        }
    }

    /// `ESTALE` means that it has changed since the scan.
    pub(super) fn open(&self, item: &Item) -> Result<Object> {
        self.source(item)?.open()
    }

    /// The content of a regular file of at most `limit` bytes, or the text of a link.
    pub(super) fn read(&self, item: &Item, limit: u64) -> Result<Vec<u8>> {
        Source::read(self.source(item).ok().as_ref(), item, limit)
    }

    /// Copies `item` with the permission bits `mode` to the store's stage, and returns its name. A directory stays empty.
    pub(super) fn copy_to_stage(&self, item: &Item, mode: u32) -> Result<Name<'static>> {
        let stage = self.store.empty_stage()?;
        let copy = item.make_like(self.store.dir(), stage, || self.open(item))?;
        // What was checked is what has been copied.
        if item.stat.is_regular() && item.made.is_none() {
            self.source(item)?.pin()?;
        }
        item.give_attributes(&copy, mode, self.privileged)?;
        Ok(stage)
    }
}

/// Compares the version that the overlay started from with what the root has now.
fn conflict(base: Base, change: &Change) -> Option<Conflict> {
    match (base.version, &change.old) {
        // An interrupted apply may have left nothing here, or a directory that still lacks its mode.
        (_, old) if base.busy && old.as_ref().is_none_or(Item::is_dir) => None,
        (None, None) => None,
        (None, Some(_)) => Some(Conflict::Made),
        (Some(_), None) => Some(Conflict::Deleted),
        (Some(version), Some(old)) => (!version.is(&old.stat)).then_some(Conflict::Changed),
    }
}
