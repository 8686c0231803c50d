//! Compares the tree of a checkpoint with the root. Only the paths that a step has touched, and what a renamed directory
//! holds, are looked at.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rustix::fs::{OFlags, Timespec};
use rustix::io::{Errno, Result};

use super::past::{NameIndex, ObjectIndex, PastObject, PastTree, TOP};
use super::{Provenance, Rewind};
use crate::changes::diff::{Conflict, Item, PathChange, SourceLayer};
use crate::changes::undo::record::KeptState;
use crate::contain::door::Object;
use crate::sys::backing::{Identity, Kind, Stat, Version, sparse};
use crate::sys::path::RelPath;

/// A path that may differ.
struct Candidate {
    path: RelPath,
    now: Option<Item>,
    name: Option<NameIndex>,
}

/// What the walk has learnt, besides the candidates.
#[derive(Default)]
struct Survey {
    /// The paths of the root whose names the checkpoint has too, there or elsewhere.
    carried: HashSet<RelPath>,
    /// The objects of the checkpoint, each with a path of the root at which it keeps a name.
    used: HashMap<ObjectIndex, Option<RelPath>>,
    /// The directories that the checkpoint must have had, since it had something in them.
    needed: HashSet<RelPath>,
}

impl Rewind {
    /// Fills in `changes` and `origins`.
    pub(super) fn compare(&mut self, past: &mut PastTree) {
        let (candidates, survey) = self.walk(past);
        let mut origins = HashMap::<ObjectIndex, Provenance>::default();
        for Candidate { path, now, name } in candidates {
            let object = name.and_then(|name| past.names[name].object);
            let mut origin = Provenance::default();
            if let Some((name, object)) = name.zip(object) {
                origin = origins
                    .entry(object)
                    .or_insert_with(|| self.provenance(past, object, &survey))
                    .clone();
                origin.now_at.clone_from(&past.names[name].now_at);
            }
            let mut then = object.and_then(|object| item_then(&path, object, &past.objects[object], &origin));
            let mut of_name = name.and_then(|name| past.names[name].conflict);
            if survey.needed.contains(&path) && !then.as_ref().is_some_and(Item::is_dir) {
                // The host has deleted it, or has put something else in its place.
                of_name = Some(if now.is_some() {
                    Conflict::Changed
                } else {
                    Conflict::Deleted
                });
                (then, origin) = (Some(plain_directory(&path, self.root.stat())), Provenance::default());
            }
            let is_there = origin.survivor.is_some() && origin.now_at.as_ref() == Some(&path);
            let is_same = match (&now, &then) {
                (Some(now), Some(then)) if now.is_dir() || then.is_dir() => {
                    self.have_same_attributes(now, then) && !self.is_moved_whole(&path, then, &origin)
                }
                (Some(now), Some(then)) if is_there => {
                    self.have_same_attributes(now, then) && now.stat.mtime == then.stat.mtime
                }
                // The host may have brought it back itself. But a file that has or gets another name is not interchangeable.
                (Some(now), Some(then)) => {
                    let is_single = now.stat.nlink == 1 && then.stat.nlink == 1 && origin.survivor.is_none();
                    let is_spare = past
                        .object_of(now)
                        .is_none_or(|object| !survey.used.contains_key(&object));
                    is_single
                        && is_spare
                        && self.have_same_attributes(now, then)
                        && self.has_content(now, then, &origin)
                }
                (now, then) => now.is_none() && then.is_none(),
            };
            if is_same {
                continue;
            }
            let conflict = now
                .as_ref()
                .and_then(|now| self.conflict_over(now, then.as_ref(), past, &survey))
                .or(of_name);
            let change = PathChange {
                path,
                old: now,
                new: then,
                conflict,
            };
            // A new time is not worth overruling the host for.
            if conflict.is_none() || !self.is_only_time(&change, &origin) {
                self.origins.insert(change.path.clone(), origin);
                self.changes.push(change);
            }
        }
        self.changes.sort_by(|a, b| a.path.cmp(&b.path));
    }

    fn walk(&self, past: &mut PastTree) -> (Vec<Candidate>, Survey) {
        let (mut candidates, mut survey) = (Vec::new(), Survey::default());
        let mut pending = vec![(RelPath::default(), Some(TOP), true)];
        while let Some((path, name, may_exist)) = pending.pop() {
            let now = may_exist.then(|| past.read(&path)).flatten();
            let now_at = name.and_then(|name| past.names[name].now_at.clone());
            if let Some(object) = name.and_then(|name| past.names[name].object) {
                survey.carried.extend(now_at.clone());
                let kept_name = survey.used.entry(object).or_default();
                *kept_name = kept_name.take().or(now_at.clone());
                // The host may have deleted the directories above it.
                let mut above = path.clone();
                while above.pop() && survey.needed.insert(above.clone()) {}
            }
            let (is_dir_now, was_dir) = (
                now.as_ref().is_some_and(Item::is_dir),
                name.is_some_and(|name| past.is_dir(name)),
            );
            let mut names =
                BTreeSet::from_iter(name.iter().flat_map(|&name| past.names[name].children.keys().cloned()));
            // In a directory that has stayed in place, only the names that were touched can differ. A skipped one is taken
            // as a whole.
            let is_whole = names.is_empty() && self.skip.has(&path, Kind::Dir);
            if now_at.as_ref() != Some(&path) && !is_whole {
                names.extend(is_dir_now.then(|| past.list(&path)).into_iter().flatten());
                names.extend(now_at.filter(|_| was_dir).into_iter().flat_map(|dir| past.list(&dir)));
            }
            for child in names {
                let child = child.as_name();
                pending.push((path.join(child), name.map(|name| past.child(name, child)), is_dir_now));
            }
            candidates.push(Candidate { path, now, name });
        }
        (candidates, survey)
    }

    fn provenance(&self, past: &mut PastTree, index: ObjectIndex, survey: &Survey) -> Provenance {
        let kept_name = survey.used.get(&index).cloned().flatten();
        let elsewhere = kept_name.filter(|path| past.objects[index].now.as_ref().is_some_and(|now| now.at != *path));
        let now = elsewhere.map_or(past.objects[index].now.clone(), |path| past.read(&path));
        let PastObject {
            then,
            kept,
            kept_from,
            kept_by,
            ..
        } = &past.objects[index];
        let is_intact = |now: &Item| match (then, kept) {
            (Some((version, _)), Some(kept)) => version.size == now.stat.size && self.equals_kept(now, *kept),
            _ => true,
        };
        Provenance {
            survivor: now.filter(is_intact),
            kept: *kept,
            kept_from: kept_from.clone(),
            kept_by: *kept_by,
            now_at: None,
        }
    }

    /// Whether taking `now` away, or changing it, loses something of the host's.
    fn conflict_over(&self, now: &Item, then: Option<&Item>, past: &PastTree, survey: &Survey) -> Option<Conflict> {
        match &now.at {
            path if survey.carried.contains(path) => past
                .object_of(now)
                .filter(|&object| past.objects[object].loses_edit)
                .map(|_| Conflict::Changed),
            path if past.own.contains(path) || self.is_skipped(now) => None,
            _ if now.is_dir() && then.is_some_and(Item::is_dir) => None,
            path if past.replaced.contains(path) => Some(Conflict::Changed),
            _ => Some(Conflict::Made),
        }
    }

    pub(super) fn is_skipped(&self, item: &Item) -> bool {
        self.skip.has(&item.at, item.stat.kind())
    }

    /// Whether `then` is a skipped directory that a rename has carried off. It is moved back in one piece.
    pub(super) fn is_moved_whole(&self, path: &RelPath, then: &Item, origin: &Provenance) -> bool {
        then.is_dir() && origin.now_at.as_ref().is_some_and(|now_at| now_at != path) && self.is_skipped(then)
    }

    pub(super) fn is_only_time(&self, change: &PathChange, origin: &Provenance) -> bool {
        let is_there = origin.survivor.is_some() && origin.now_at.as_ref() == Some(&change.path);
        is_there
            && change
                .old
                .as_ref()
                .zip(change.new.as_ref())
                .is_some_and(|(now, then)| self.have_same_attributes(now, then))
    }

    /// Times do not count, and owners only for someone who can set them.
    pub(super) fn have_same_attributes(&self, now: &Item, then: &Item) -> bool {
        let attributes = |it: &Item| {
            (
                it.stat.file_type,
                it.stat.mode,
                self.privileged.then_some((it.stat.uid, it.stat.gid)),
            )
        };
        attributes(now) == attributes(then) && now.xattrs == then.xattrs
    }

    fn has_content(&self, now: &Item, then: &Item, origin: &Provenance) -> bool {
        let is_equal =
            || now.stat.size == then.stat.size && origin.kept.is_some_and(|kept| self.equals_kept(now, kept));
        now.link == then.link && (!now.stat.is_regular() || is_equal())
    }

    /// What cannot be read differs.
    fn equals_kept(&self, now: &Item, kept: (u64, u64)) -> bool {
        let compare = || sparse::are_equal([&self.open_now(now)?, &self.open_kept(kept)?], now.stat.size);
        compare() == Ok(true)
    }

    /// `ESTALE` if it has changed since it was looked at.
    pub(super) fn open_now(&self, item: &Item) -> Result<Object> {
        let (dir, name) = self.root.dir().descend_to_parent(&item.at)?;
        let (object, stat) = dir.inspect(&name.into())?;
        if !Version::of(&item.stat).is(&stat) {
            return Err(Errno::STALE);
        }
        object.open(&stat, OFlags::RDONLY)
    }

    pub(super) fn open_kept(&self, (run, file): (u64, u64)) -> Result<Object> {
        let kept = self.span.store.file(run, file)?;
        kept.open(&kept.stat()?, OFlags::RDONLY)
    }

    /// The regular file that was at `path`.
    pub(super) fn open_then(&self, path: &RelPath) -> Result<Object> {
        match self.origins.get(path).ok_or(Errno::NOENT)? {
            Provenance { kept: Some(kept), .. } => self.open_kept(*kept),
            Provenance { survivor, .. } => self.open_now(survivor.as_ref().ok_or(Errno::NOENT)?),
        }
    }
}

/// What `object` was, under the name `path`. `None` if nothing of it is left, as after an `undo` that kept no content.
fn item_then(path: &RelPath, index: ObjectIndex, object: &PastObject, origin: &Provenance) -> Option<Item> {
    let mut item = match &object.then {
        Some((version, state)) => item_of(version, state),
        None => object.now.clone()?,
    };
    // All names of one object must have one identity, and no other object the same.
    item.stat.identity = Identity {
        ino: index as u64,
        dev: 0,
        birth: 0,
        kind: item.stat.kind(),
    };
    (item.at, item.layer) = (path.clone(), SourceLayer::Upper);
    (!item.stat.is_regular() || origin.kept.is_some() || origin.survivor.is_some()).then_some(item)
}

fn item_of(version: &Version, state: &KeptState) -> Item {
    let (file_type, second) = (version.file_type(), 1_000_000_000);
    let mtime = Timespec {
        tv_sec: version.mtime.div_euclid(second) as i64,
        tv_nsec: version.mtime.rem_euclid(second) as _,
    };
    let stat = Stat {
        identity: Identity {
            ino: version.ino,
            dev: 0,
            birth: 0,
            kind: crate::rules::guard::kind_of(file_type),
        },
        file_type,
        mode: version.mode & 0o7777,
        nlink: version.nlink,
        uid: state.uid,
        gid: state.gid,
        size: version.size,
        atime: mtime,
        ctime: mtime,
        mtime,
        btime: None,
        rdev: (0, 0),
        blocks: 0,
        block_size: 0,
        mount_id: 0,
    };
    Item {
        layer: SourceLayer::Upper,
        at: RelPath::default(),
        stat,
        link: state.link.clone(),
        xattrs: state.xattrs.clone(),
        made: None,
    }
}

/// Stands for a directory of which nothing was kept.
fn plain_directory(path: &RelPath, root: &Stat) -> Item {
    let stat = *root;
    Item {
        layer: SourceLayer::Upper,
        at: path.clone(),
        stat,
        link: None,
        xattrs: Vec::new(),
        made: None,
    }
}
