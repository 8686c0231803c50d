//! Compares the tree of a checkpoint with the root. Only the paths that a step has touched, and what a renamed directory
//! holds, are looked at.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rustix::fs::Timespec;

use super::Rewind;
use super::past::{NameIndex, ObjectIndex, PastObject, PastTree, TOP};
use crate::changes::plan::{Author, KeptBy, Origin, Proof, Source, Step};
use crate::changes::undo::record::KeptState;
use crate::changes::{Change, Conflict, Item, SourceLayer};
use crate::sys::backing::{Identity, Kind, Stat, Version, sparse};
use crate::sys::path::RelPath;

/// A path that may differ.
struct Candidate {
    path: RelPath,
    now: Option<Item>,
    name: NameIndex,
}

struct Comparison<'a> {
    rewind: &'a Rewind,
    past: &'a mut PastTree,
    /// The paths of the root whose names existed at the checkpoint too, at that path or at another.
    surviving_names: HashSet<RelPath>,
    /// The objects that the checkpoint had, each with a path at which the root still has one of its names, if there is one.
    objects_then: HashMap<ObjectIndex, Option<RelPath>>,
    /// The directories that the checkpoint must have had, since it had something in them.
    needed_dirs: HashSet<RelPath>,
    /// Finding this may take reading a file, so it is done once for all names of an object.
    origins: HashMap<ObjectIndex, (Origin, Option<Source>)>,
    /// By their numbers.
    runs: HashMap<u64, Rc<KeptBy>>,
}

/// The changes that take the root back to `past`, sorted by path.
pub(super) fn compare(rewind: &Rewind, past: &mut PastTree) -> Vec<Step> {
    let mut comparison = Comparison {
        rewind,
        past,
        surviving_names: HashSet::default(),
        objects_then: HashMap::default(),
        needed_dirs: HashSet::default(),
        origins: HashMap::default(),
        runs: HashMap::default(),
    };
    for run in &rewind.span.runs {
        let rules = run.header.rules.clone();
        let guarded = run.header.guarded.clone();
        comparison.runs.insert(
            run.number,
            Rc::new(KeptBy {
                store: rewind.span.store.path().into(),
                rules,
                guarded,
            }),
        );
    }
    let candidates = comparison.candidates().into_iter();
    let mut found = Vec::from_iter(candidates.filter_map(|it| comparison.change_for(it)));
    found.sort_unstable_by(|a, b| a.change.path.cmp(&b.change.path));
    found
}

impl Comparison<'_> {
    /// Walks both trees together, and fills in the three tables.
    fn candidates(&mut self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        // The flag says whether the root has the directory above the path, without which it has nothing there.
        let mut pending = vec![(RelPath::default(), TOP, true)];
        while let Some((path, name, may_exist)) = pending.pop() {
            let now = if may_exist { self.past.read(&path) } else { None };
            let is_dir_now = now.as_ref().is_some_and(Item::is_dir);
            let now_at = self.past.names[name].now_at.clone();
            if let Some(object) = self.past.names[name].object {
                self.surviving_names.extend(now_at.clone());
                let surviving = self.objects_then.entry(object).or_default();
                *surviving = surviving.take().or(now_at.clone());
                let mut above = path.clone();
                while above.pop() && self.needed_dirs.insert(above.clone()) {}
            }
            let mut children = BTreeSet::from_iter(self.past.names[name].children.keys().cloned());
            // In a directory that has stayed in place, only the names that steps have touched can differ. Otherwise all that
            // is here now can, and all that was here then. But a skipped directory is taken as a whole.
            let is_taken_whole = children.is_empty() && self.rewind.skip.has(&path, Kind::Dir);
            if now_at.as_ref() != Some(&path) && !is_taken_whole {
                if is_dir_now {
                    children.extend(self.past.list(&path));
                }
                if let Some(moved_to) = now_at
                    && self.past.is_dir(name)
                {
                    children.extend(self.past.list(&moved_to));
                }
            }
            for child in children {
                let child = child.as_name();
                pending.push((path.join(child), self.past.child(name, child), is_dir_now));
            }
            candidates.push(Candidate { path, now, name });
        }
        candidates
    }

    /// The change that takes the candidate back, and where its content comes from. `None` if it is as it was.
    fn change_for(&mut self, Candidate { path, now, name }: Candidate) -> Option<Step> {
        let mut origin = Origin::default();
        let mut then = None;
        let mut kept = None;
        if let Some(object) = self.past.names[name].object {
            (origin, kept) = self.origin_of(object);
            origin.now_at.clone_from(&self.past.names[name].now_at);
            then = item_then(&path, object, &self.past.objects[object], &origin);
        }
        let mut conflict = self.past.names[name].conflict;
        // Something comes back into a directory that the host has since deleted or replaced. No step has kept that
        // directory, so one is made up with the root's own mode and owner.
        if self.needed_dirs.contains(&path) && !then.as_ref().is_some_and(Item::is_dir) {
            conflict = Some(now.as_ref().map_or(Conflict::Deleted, |_| Conflict::Changed));
            then = Some(Item::new(SourceLayer::Upper, &path, *self.rewind.root.stat()));
            (origin, kept) = Default::default();
        }
        let is_skipped_dir = |item: &Item| item.is_dir() && self.rewind.is_skipped(item);
        let has_moved = origin.now_at.as_ref().is_some_and(|now_at| *now_at != path);
        origin.is_moved_whole = has_moved && then.as_ref().is_some_and(is_skipped_dir);
        if let (Some(now), Some(then)) = (&now, &then)
            && now.has_attributes_of(then, self.rewind.policy.can_chown)
        {
            origin.is_only_time = origin.survives_at() == Some(&path);
            if self.is_same(now, then, &origin, &kept) {
                return None;
            }
        }
        if let Some(now) = &now {
            conflict = self.conflict_over(now, then.as_ref()).or(conflict);
            origin.replaces_whole = is_skipped_dir(now);
        }
        // An old modification time alone is not worth a conflict with the host.
        if (now.is_none() && then.is_none()) || (conflict.is_some() && origin.is_only_time) {
            return None;
        }
        let change = Change {
            path,
            old: now,
            new: then,
            conflict,
        };
        let in_root = origin
            .survivor
            .as_ref()
            .map(|it| Source::of(self.rewind.root.dir(), it));
        Some(Step {
            change,
            source: kept.or(in_root),
            author: Author::Restored(Box::new(origin)),
        })
    }

    /// For two that have the same attributes.
    fn is_same(&self, now: &Item, then: &Item, origin: &Origin, kept: &Option<Source>) -> bool {
        if now.is_dir() {
            return !origin.is_moved_whole;
        }
        if origin.is_only_time {
            return now.stat.mtime == then.stat.mtime;
        }
        // This is another file than the one that was here. The host may have brought the content back itself, as with
        // `git checkout`. That will do, unless either file has another name, now or at the checkpoint.
        let has_one_name = now.stat.nlink == 1 && then.stat.nlink == 1 && origin.survivor.is_none();
        let object = self.past.object_of(now);
        let existed_then = object.is_some_and(|object| self.objects_then.contains_key(&object));
        if !has_one_name || existed_then || now.link != then.link {
            return false;
        }
        !now.stat.is_regular() || matches!(kept, Some(kept) if self.equals_kept(now, then.stat.size, kept))
    }

    /// Where the content that the object had at the checkpoint can be got. `now_at` is left for each of its names to fill.
    fn origin_of(&mut self, index: ObjectIndex) -> (Origin, Option<Source>) {
        if let Some(known) = self.origins.get(&index) {
            return known.clone();
        }
        // Of its names in the root, take one that it had at the checkpoint too. The others are about to be removed.
        let mut survivor = self.past.objects[index].now.clone();
        if let Some(Some(old_name)) = self.objects_then.get(&index)
            && survivor.as_ref().is_some_and(|now| now.at != *old_name)
        {
            survivor = self.past.read(old_name);
        }
        let object = &self.past.objects[index];
        let store = &self.rewind.span.store;
        let kept = object.kept.clone().map(|path| Source {
            dir: store.dir().clone().into(),
            path,
            proof: Proof::Private,
        });
        // Content is kept when a file is opened for writing, which does not mean that anything was written.
        if let (Some(now), Some((version, _)), Some(kept)) = (&survivor, &object.then, &kept)
            && !self.equals_kept(now, version.size, kept)
        {
            survivor = None;
        }
        let origin = Origin {
            survivor: survivor.map(Box::new),
            kept_from: object.kept_from.clone(),
            kept_by: object.kept_by.map(|run| self.runs[&run].clone()),
            ..Origin::default()
        };
        self.origins.insert(index, (origin.clone(), kept.clone()));
        (origin, kept)
    }

    /// Whether the root's file `now` has the `size` bytes that were `kept`. What cannot be read differs.
    fn equals_kept(&self, now: &Item, size: u64, kept: &Source) -> bool {
        let in_root = Source::of(self.rewind.root.dir(), now);
        let compare = || sparse::are_equal([&in_root.open()?, &kept.open()?], size);
        now.stat.size == size && compare() == Ok(true)
    }

    /// Whether taking `now` away, or changing it, loses something of the host's.
    fn conflict_over(&self, now: &Item, then: Option<&Item>) -> Option<Conflict> {
        if self.surviving_names.contains(&now.at) {
            let object = &self.past.objects[self.past.object_of(now)?];
            return object.loses_edit.then_some(Conflict::Changed);
        }
        let stays_a_dir = now.is_dir() && then.is_some_and(Item::is_dir);
        if self.past.made_by_run.contains(&now.at) || self.rewind.is_skipped(now) || stays_a_dir {
            None
        } else if self.past.changed_by_host.contains(&now.at) {
            Some(Conflict::Changed)
        } else {
            Some(Conflict::Made)
        }
    }
}

/// What `object` was, under the name `path`. `None` if nothing of it is left, as after an `undo` that kept no content.
fn item_then(path: &RelPath, index: ObjectIndex, object: &PastObject, origin: &Origin) -> Option<Item> {
    let (stat, link, xattrs) = match (&object.then, &object.now) {
        (Some((version, state)), _) => (stat_of(version, state), &state.link, &state.xattrs),
        (None, Some(now)) => (now.stat, &now.link, &now.xattrs),
        (None, None) => return None,
    };
    if stat.is_regular() && object.kept.is_none() && origin.survivor.is_none() {
        return None;
    }
    // The writer makes hard links of the items that have one identity. Real inode numbers will not do, as they are reused.
    let identity = made_up_identity(index as u64, stat.kind());
    Some(Item {
        link: link.clone(),
        xattrs: xattrs.clone(),
        ..Item::new(SourceLayer::Upper, path, Stat { identity, ..stat })
    })
}

fn made_up_identity(ino: u64, kind: Kind) -> Identity {
    Identity {
        ino,
        dev: 0,
        birth: 0,
        kind,
    }
}

/// As much of a `stat` as the log has.
fn stat_of(version: &Version, state: &KeptState) -> Stat {
    const SECOND: i128 = 1_000_000_000;
    let mtime = Timespec {
        tv_sec: version.mtime.div_euclid(SECOND) as i64,
        tv_nsec: version.mtime.rem_euclid(SECOND) as _,
    };
    Stat {
        identity: made_up_identity(version.ino, Kind::of(version.file_type())),
        file_type: version.file_type(),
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
    }
}
