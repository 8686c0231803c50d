//! Notes what a run brings: objects as they arrive, the files that its commits add, and what it stages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use gix_hash::ObjectId;
use rustix::io::Result;

use super::facts::{CommitId, Fact, PathVersion, Time};
use super::filter::Member;
use super::{Effort, SECOND, Trust, WorkTrees, now};
use crate::contain::door::Object;
use crate::git::{FileVersion, Index, NewPack, ObjectReader, ObjectRole, Repository, may_be_commit};
use crate::sys::path::RelPath;

/// Of a pack with more new objects or commits than these, nothing is listed.
const MAX_LISTED: usize = 200_000;
const MAX_COMMITS: usize = 20_000;
/// A commit that has not come this long after it was announced was pruned, or never written.
const GIVE_UP_AFTER: Time = 3600 * SECOND;

impl Trust {
    /// Call this before a caller's `content` gets a name beneath `objects`. For the index of a pack, `pack` gives that.
    pub fn note_file(
        &self,
        repository: &Repository<'_>,
        role: &ObjectRole,
        content: &Object,
        pack: impl FnOnce() -> Option<Object>,
    ) -> Result<()> {
        match *role {
            ObjectRole::Loose(id) => {
                self.note_objects([(id, repository.objects().lists(id))], |_| may_be_commit(content))
            }
            ObjectRole::PackIndex => {
                let pack = pack().zip(repository.hash().ok());
                self.note_pack(
                    repository,
                    pack.and_then(|(pack, hash)| NewPack::open(content, &pack, hash)),
                )
            }
            _ => Ok(()),
        }
    }

    /// `None` is for one that cannot be read.
    fn note_pack(&self, repository: &Repository<'_>, pack: Option<NewPack>) -> Result<()> {
        let mut objects = repository.objects();
        // The first pack of a repository is that of a clone.
        let count = objects.count();
        let pack = pack.filter(|pack| count > 0 && pack.count() <= count + MAX_LISTED as u64);
        let Some((ids, pack)) = pack.and_then(|pack| Some((pack.ids()?, pack))) else {
            return self.note_unlisted();
        };
        // A `git gc` brings one pack with all that the repository had.
        let listed = objects.lists_each(&ids);
        if listed.iter().filter(|is_listed| !**is_listed).count() > MAX_LISTED {
            return self.note_unlisted();
        }
        self.note_objects(std::iter::zip(ids, listed), |id| pack.may_be_commit(id))
    }

    /// Call this before a caller adds objects that cannot be told from the host's. From then on, only the history that the
    /// host is known to have had before is its own.
    pub fn note_unlisted(&self) -> Result<()> {
        let is_news = self.record.facts(|facts| !facts.has_unlisted)?;
        self.record.add(Vec::from_iter(is_news.then_some(Fact::Unlisted)))
    }

    /// Each object comes with whether the repository lists it already.
    fn note_objects(
        &self,
        objects: impl IntoIterator<Item = (ObjectId, bool)>,
        may_be_commit: impl Fn(ObjectId) -> bool,
    ) -> Result<()> {
        let filter = &self.record.filter;
        let _locked = self.record.lock()?;
        let time = now();
        let mut arrived = Vec::new();
        for (id, is_listed) in objects {
            // An earlier file of a caller's may have claimed the id without having the object.
            if is_listed && !filter.has(Member::Brought(id))? {
                continue;
            }
            filter.add(Member::Brought(id))?;
            // The filter can be wrong about a new commit, so it is asked only about one that was there before.
            if may_be_commit(id) && !(is_listed && filter.has(Member::Examined(id))?) {
                arrived.push(Fact::Arrived(CommitId(id), time));
            }
        }
        if arrived.len() > MAX_COMMITS {
            return self.note_unlisted();
        }
        self.has_news.store(true, Ordering::Relaxed);
        self.record.add(arrived)
    }

    /// Notes the files that the commits add which have arrived. A fetch writes commits before their trees, so this cannot be
    /// done as they come. Call it before a ref or an index lands, and before asking about any file.
    pub fn catch_up(&self, repository: &Repository<'_>, work_trees: &WorkTrees<'_>) -> Result<()> {
        self.catch_up_with(repository, &mut repository.objects(), work_trees)
    }

    /// Whether [`Self::catch_up`] has anything to do.
    pub fn is_behind(&self) -> Result<bool> {
        // An interrupted fetch leaves commits without trees, which are not worth another try for each ref.
        let left = self.left_unexamined.lock().clone();
        let has_news = self.has_news.load(Ordering::Relaxed);
        self.record
            .facts(|facts| !facts.arrived.is_empty() && (has_news || facts.arrived != left))
    }

    /// The same as [`Self::catch_up`], where some `objects` have yet to reach the repository.
    pub fn catch_up_with(
        &self,
        repository: &Repository<'_>,
        objects: &mut ObjectReader<'_>,
        work_trees: &WorkTrees<'_>,
    ) -> Result<()> {
        if !self.is_behind()? {
            return Ok(());
        }
        self.has_news.store(false, Ordering::Relaxed);
        let arrived = self.record.facts(|facts| facts.arrived.clone())?;
        let mut added = BTreeMap::new();
        let mut examined = BTreeSet::new();
        let mut unreadable = BTreeMap::new();
        let mut children = BTreeMap::<_, Vec<_>>::new();
        let mut unread = Vec::from_iter(arrived.clone());
        while let Some((id, time)) = unread.pop() {
            match objects.commit_at(id.0) {
                Some(commit) => {
                    // What it shares with a parent is noted with that one, unless the parent cannot be read to the end.
                    let mut trees = Vec::new();
                    for parent in commit.parents.iter().filter_map(|&parent| objects.commit_at(parent)) {
                        if !unreadable.contains_key(&CommitId(parent.id)) {
                            trees.push(parent.tree);
                            children.entry(CommitId(parent.id)).or_default().push((id, time));
                        }
                    }
                    let add = |path, version| _ = added.entry((path, Some(version))).or_insert(time);
                    match objects.each_new_file(commit.tree, &trees, add) {
                        Ok(()) => _ = examined.insert(id),
                        Err(_) => {
                            examined.remove(&id);
                            unreadable.insert(id, time);
                            unread.extend(children.remove(&id).unwrap_or_default());
                        }
                    }
                }
                None if objects.read_any(id.0).is_some_and(|(kind, _)| !kind.is_commit()) => _ = examined.insert(id),
                None if now() - time > GIVE_UP_AFTER && !objects.lists(id.0) => _ = examined.insert(id),
                // It may be there in an instant, so the next call tries again.
                None => {}
            }
        }
        self.note_files(repository, work_trees, added, |_| true)?;
        let _locked = self.record.lock()?;
        for id in &examined {
            self.record.filter.add(Member::Examined(id.0))?;
        }
        self.record.add(examined.into_iter().map(Fact::Examined).collect())?;
        *self.left_unexamined.lock() = unreadable;
        Ok(())
    }

    /// Call this before `HEAD` leads to a run's commit, with the `files` that it gains by that.
    pub fn note_checkout(
        &self,
        repository: &Repository<'_>,
        work_trees: &WorkTrees<'_>,
        files: &[(RelPath, FileVersion)],
    ) -> Result<()> {
        let time = now();
        let files = files.iter().map(|(path, new)| ((path.clone(), Some(*new)), time));
        self.note_files(repository, work_trees, files.collect(), |_| false)
    }

    /// Call this before a caller's index `new` takes the place of `old`.
    pub fn note_index(
        &self,
        repository: &Repository<'_>,
        old: &Index,
        new: &Index,
        work_trees: &WorkTrees<'_>,
    ) -> Result<()> {
        let time = now();
        let mut staged = BTreeMap::new();
        let mut restored = Vec::new();
        for name in old.differences(new) {
            // Git refuses a path with `..`, and `check` reports it.
            let Ok(path) = RelPath::parse(name) else { continue };
            let (before, after) = (versions_in(old, name), versions_in(new, name));
            if new.at(name).is_empty() {
                staged.insert((path.clone(), None), time);
            } else if old.at(name).is_empty() {
                restored.push((path.clone(), None));
            }
            for version in after.into_iter().filter(|version| !before.contains(version)) {
                if !version.is_tree() {
                    staged.insert((path.clone(), Some(version)), time);
                    continue;
                }
                // A sparse index names a whole directory by its tree.
                let trees = Vec::from_iter(before.iter().map(|before| before.id));
                let add = |inside, version| _ = staged.insert((path.concat(&inside), Some(version)), time);
                if repository.objects().each_new_file(version.id, &trees, add).is_err() {
                    self.note_unlisted()?;
                }
            }
        }
        self.record
            .facts(|facts| restored.retain(|it| facts.doubted.contains_key(it)))?;
        self.record.add(restored.into_iter().map(Fact::Decided).collect())?;
        // A switch stages thousands of the host's ordinary files, and no search for each could be afforded.
        let is_new = |version: FileVersion| self.is_brought(version.id);
        self.note_files(repository, work_trees, staged, is_new)
    }

    /// Notes that runs have used these `files`, each at a time. Those that are guarded are looked for in the host's history.
    /// Any other may come to be guarded later, and is noted without a search if it `is_from_run`.
    fn note_files(
        &self,
        repository: &Repository<'_>,
        work_trees: &WorkTrees<'_>,
        files: BTreeMap<PathVersion, Time>,
        is_from_run: impl Fn(FileVersion) -> bool,
    ) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let places = self.note_places(work_trees)?;
        let mut facts = Vec::new();
        let mut doubts = Vec::new();
        let mut ordinary = Vec::new();
        for ((path, version), time) in files {
            let is_guarded = work_trees.is_guarded(&path, version, &places);
            match version {
                None if is_guarded => facts.push(Fact::Doubted((path, None), time)),
                None => {}
                Some(version) if !is_guarded => ordinary.push((path, version)),
                Some(version) if self.is_reviewed(&path, version) => {}
                Some(version) if self.is_noted(&path, version) => facts.push(Fact::Suspect(path)),
                // A run's `commit -a` or `stash` has taken in the user's own edit.
                Some(version) if work_trees.host_has(&path, version) => facts.push(Fact::Reviewed(path, version)),
                Some(version) => {
                    facts.push(Fact::Doubted((path.clone(), Some(version)), time));
                    doubts.push((path, version));
                }
            }
        }
        {
            let _locked = self.record.lock()?;
            for (path, version) in ordinary.iter().filter(|(_, version)| is_from_run(*version)) {
                self.record.filter.add(Member::FromRun(path, *version))?;
            }
            self.record.add(facts)?;
        }
        self.decide(repository, &doubts, Effort::Quick)
    }

    /// Notes that a run has removed `path`, whatever the history has.
    pub fn note_removal_by_run(&self, path: &RelPath) -> Result<()> {
        self.record.add(vec![Fact::Doubted((path.clone(), None), 0)])
    }

    /// Notes `version` as a run's, whatever the history has.
    pub fn note_from_run(&self, path: &RelPath, version: FileVersion) -> Result<()> {
        let _locked = self.record.lock()?;
        self.record.filter.add(Member::FromRun(path, version))?;
        let decided = Fact::Decided((path.clone(), Some(version)));
        self.record.add(vec![Fact::Suspect(path.clone()), decided])
    }
}

/// All stages. An entry of `git add -N` counts too: with it, `git checkout .` empties the file.
fn versions_in(index: &Index, path: &[u8]) -> Vec<FileVersion> {
    Vec::from_iter(index.at(path).iter().map(|(_, entry)| FileVersion::of_entry(entry)))
}
