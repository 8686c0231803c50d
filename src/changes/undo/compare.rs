//! Compares what the checkpoint and the root have at each path, and makes the steps that take the root back.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::Rewind;
use super::pairs::{Pair, Past};
use super::past::{NameHistory, ObjectIndex, Present};
use super::ranges;
use super::reading::{Content, RootReader};
use super::returning::{Returning, Returns};
use crate::changes::plan::{Author, Step};
use crate::changes::{Change, Conflict, Item, SourceLayer};
use crate::git::dot_git_above;
use crate::rules::guard;
use crate::sys::backing::{Kind, nanoseconds};
use crate::sys::path::RelPath;
use crate::sys::release_free_memory;

const RELEASE_EVERY: usize = 8192;

#[derive(Default)]
pub struct Compared {
    /// Sorted by path.
    pub steps: Vec<Step>,
    /// For a conflict: the file as the run had left it.
    pub as_left: HashMap<RelPath, Item>,
    /// The files that get lines of the host's back, which overlap the run's.
    pub overlaps: Vec<RelPath>,
}

/// Why a path must be a directory afterwards.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// It holds something of the host's that the checkpoint did not have.
    ForHost,
    /// Something of the checkpoint comes back into it.
    ForCheckpoint,
}

struct Comparison<'a> {
    rewind: &'a Rewind,
    root: &'a RootReader,
    returns: Returns<'a>,
    /// For the objects with several names. Finding this may take reading a file, so it is done once.
    known: HashMap<ObjectIndex, Returning>,
    needed_dirs: HashMap<RelPath, Need>,
    /// The files of the root with something of the host's that belongs at another path, and does not get there.
    stranded: HashSet<RelPath>,
    /// Each `.git` that the host has made.
    hosts_repositories: HashSet<RelPath>,
    found: Compared,
}

/// `pairs` are sorted by path.
pub(super) fn compare(rewind: &Rewind, root: &RootReader, mut pairs: Vec<Pair>) -> Compared {
    let is_hosts = |pair: &&Pair| {
        pair.now
            .as_ref()
            .is_some_and(|now| now.history.get() == NameHistory::Unknown)
    };
    let dot_gits = pairs
        .iter()
        .filter(|pair| pair.path.is_named(".git") && pair.then.is_none());
    let mut comparison = Comparison {
        hosts_repositories: dot_gits.filter(is_hosts).map(|pair| pair.path.clone()).collect(),
        rewind,
        root,
        returns: Returns::new(rewind, root),
        known: HashMap::default(),
        needed_dirs: HashMap::default(),
        stranded: HashSet::default(),
        found: Compared::default(),
    };
    // In reverse order, a directory comes after all that it holds.
    comparison.found.steps.reserve_exact(pairs.len());
    while let Some(pair) = pairs.pop() {
        let step = comparison.step_for(pair);
        comparison.found.steps.extend(step);
        // The steps take the place in memory of the replay's tables, and of the pairs.
        if pairs.len() % RELEASE_EVERY == RELEASE_EVERY - 1 {
            pairs.shrink_to_fit();
            release_free_memory();
        }
    }
    let mut found = comparison.found;
    found.steps.reverse();
    for step in (found.steps.iter_mut()).filter(|step| comparison.stranded.contains(&step.change.path)) {
        step.change.conflict.get_or_insert(Conflict::Changed);
    }
    found
}

impl Comparison<'_> {
    /// The step that takes the path back. `None` if it stays as it is.
    fn step_for(&mut self, pair: Pair) -> Option<Step> {
        let path = &pair.path;
        let now = pair.now.as_ref().and_then(|_| self.root.item(path));
        let mut back = match &pair.then {
            Some(past) => self.returning(past, path, now.as_ref()),
            None => Returning::default(),
        };
        back.origin.now_at = pair.now_at.as_ref().map(|now_at| now_at.path.clone());
        let mut conflict = pair.conflict.or(back.conflict);

        let mut need = Need::ForCheckpoint;
        if let Some(reason) = self.needed_dirs.remove(path)
            && !back.item.as_ref().is_some_and(Item::is_dir)
        {
            need = match (&back.item, &pair.then) {
                (Some(_), _) => Need::ForCheckpoint,
                // The run has made it and removed it, with something of the host's in it.
                (None, Some(_)) => Need::ForHost,
                (None, None) => reason,
            };
            if need == Need::ForHost && now.as_ref().is_some_and(Item::is_dir) {
                return self.leave(path, need);
            }
            // The host has since deleted or replaced this directory. No step has kept it, so one is made up with the root's
            // own mode and owner.
            if need == Need::ForCheckpoint {
                conflict = Some(now.as_ref().map_or(Conflict::Deleted, |_| Conflict::Changed));
            }
            back = Returning::default();
            let mut stat = *self.rewind.root.stat();
            // A caller may have set the root's mode, and this directory may be a guarded one.
            stat.mode = guard::harmless_mode(stat.mode);
            back.item = Some(Item::new(SourceLayer::Upper, path, stat));
            back.origin.kept_from = Some(path.clone());
        } else if pair
            .then
            .as_ref()
            .is_some_and(|past| past.kept.is_none() && past.now.is_none())
        {
            need = Need::ForHost;
        }

        let is_skipped_dir = |item: &Item| item.is_dir() && self.rewind.is_skipped(item);
        let has_moved = back.origin.now_at.as_ref().is_some_and(|now_at| now_at != path);
        // A step beneath a skipped directory makes `pairs` look at each name in it.
        back.origin.is_moved_whole = has_moved && !pair.has_children && back.item.as_ref().is_some_and(is_skipped_dir);
        if let (Some(now), Some(then)) = (&now, &back.item)
            && now.has_attributes_of(then, self.rewind.policy.can_chown)
        {
            back.origin.is_only_time = back.origin.survives_at() == Some(path) && back.origin.patch.is_none();
            if self.is_same(&pair, now, then, &back) {
                return self.leave(path, need);
            }
        }
        if let Some((now, present)) = now.as_ref().zip(pair.now.as_deref()) {
            let mut loss = self.conflict_over(present, now, back.item.as_ref());
            loss.take_if(|loss| *loss == Conflict::Made && self.holds_same(&pair, now, &back));
            // The host's own file stays, and so does the run's directory around it. Not so half of a repository.
            if loss == Some(Conflict::Made)
                && back.item.is_none()
                && !pair.is_in_the_way
                && dot_git_above(path).is_none_or(|top| self.hosts_repositories.contains(&top))
            {
                return self.leave(path, Need::ForHost);
            }
            conflict = loss.or(conflict);
            back.origin.replaces_whole = is_skipped_dir(now);
        }
        if back.item.is_some() {
            self.leave(path, need);
        }
        // An old modification time alone is not worth a conflict with the host.
        if (now.is_none() && back.item.is_none()) || (conflict.is_some() && back.origin.is_only_time) {
            return None;
        }
        self.note_for_reader(path, now.as_ref(), &mut back);
        Some(Step {
            change: Change {
                path: pair.path,
                old: now,
                new: back.item,
                conflict,
            },
            author: Author::Restored(Box::new(back.origin)),
            source: back.source,
        })
    }

    /// Notes that there will be something at `path`.
    fn leave(&mut self, path: &RelPath, need: Need) -> Option<Step> {
        if !path.is_root() {
            let known = self.needed_dirs.entry(path.parent()).or_insert(need);
            *known = need.max(*known);
        }
        None
    }

    fn returning(&mut self, past: &Rc<Past>, path: &RelPath, here: Option<&Item>) -> Returning {
        let mut back = (self.known.remove(&past.index)).unwrap_or_else(|| self.returns.of(past, path, here));
        if Rc::strong_count(past) > 1 {
            self.known.insert(past.index, back.clone());
        }
        if let Some(item) = &mut back.item {
            item.at = path.clone();
        }
        if let Some(latest) = past.edits.as_ref().and_then(|edits| edits.latest.as_ref())
            && (back.conflict.is_some() || !self.rewind.selection.has(path))
            && (latest.path != *path && here.is_none_or(|here| here.stat.stamp() != latest.stamp))
        {
            self.stranded.insert(latest.path.clone());
        }
        // Only the new name of a renamed directory is selected, and the host has written this file in it.
        if let Some(now) = back.origin.survivor.as_ref().filter(|now| !now.is_dir())
            && !self.rewind.selection.has(path)
            && past.kept.is_none()
            && nanoseconds(now.stat.mtime) >= self.rewind.span.time.into()
            && now.at != *path
        {
            self.stranded.insert(now.at.clone());
        }
        // Two files belong at this path. The host's gets it, so what the renamed one holds would be nowhere.
        if let Some(displaced) = past.edits.as_ref().and_then(|edits| edits.displaced.as_ref())
            && (back.has_overlap || back.conflict.is_some())
            && displaced.path != *path
        {
            self.stranded.insert(displaced.path.clone());
        }
        back
    }

    fn note_for_reader(&mut self, path: &RelPath, now: Option<&Item>, back: &mut Returning) {
        if back.has_overlap {
            self.found.overlaps.push(path.clone());
        }
        if let Some((text, like)) = back.as_left.take().zip(now.or(back.item.as_ref())) {
            let mut item = like.clone();
            item.stat.size = text.len() as u64;
            item.made = Some(text.into());
            self.found.as_left.insert(path.clone(), item);
        }
    }

    /// For two that have the same attributes.
    fn is_same(&self, pair: &Pair, now: &Item, then: &Item, back: &Returning) -> bool {
        if now.is_dir() {
            return !back.origin.is_moved_whole;
        }
        if back.origin.is_only_time {
            return now.stat.mtime == then.stat.mtime;
        }
        // This is another file than the one that was here, but it may hold the same. That will do, unless either file has
        // another name, now or at the checkpoint.
        let has_one_name = now.stat.nlink == 1 && then.stat.nlink == 1 && back.origin.survivor.is_none();
        has_one_name && !pair.is_now_old && self.holds_same(pair, now, back)
    }

    /// Whether the file `now` has the attributes and the content of what comes back.
    fn holds_same(&self, pair: &Pair, now: &Item, back: &Returning) -> bool {
        let Some((then, in_root)) = back.item.as_ref().zip(pair.now.clone().map(Content::InRoot)) else {
            return false;
        };
        if !now.has_attributes_of(then, self.rewind.policy.can_chown) || now.link != then.link {
            return false;
        }
        match &then.made {
            _ if !now.stat.is_regular() => true,
            _ if now.stat.size != then.stat.size => false,
            _ if let Some((patch, base)) = back.origin.patch.as_ref().zip(back.content.as_ref()) => {
                let gives = || ranges::gives(patch, &self.root.open(base)?.0, &self.root.open(&in_root)?.0);
                gives() == Ok(true)
            }
            Some(text) => self.root.text(&in_root, now.stat.size).as_deref() == Some(text),
            None => back
                .content
                .as_ref()
                .is_some_and(|content| self.root.are_equal(&in_root, content)),
        }
    }

    /// Whether taking `now` away, or changing it, loses something of the host's that is not among the file's edits.
    fn conflict_over(&self, present: &Present, now: &Item, then: Option<&Item>) -> Option<Conflict> {
        let stays_a_dir = now.is_dir() && then.is_some_and(Item::is_dir);
        match present.history.get() {
            // It has changed since the steps were played backwards over it.
            _ if (present.kind != Kind::Dir || !now.is_dir()) && present.stamp != now.stat.stamp() => {
                Some(Conflict::Changed)
            }
            NameHistory::Survives => None,
            _ if stays_a_dir => None,
            // No step tells what is in a skipped directory, which would go as a whole.
            NameHistory::Accounted if !now.is_dir() => None,
            _ if self.rewind.is_skipped(now) => (!self.rewind.is_runs_own(now)).then_some(Conflict::Made),
            NameHistory::Accounted => None,
            NameHistory::ReplacedByHost => Some(Conflict::Changed),
            NameHistory::Unknown => Some(Conflict::Made),
        }
    }
}
