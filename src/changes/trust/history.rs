//! Looks in the host's own history for what a run has used.

use std::collections::BTreeMap;

use foldhash::HashSet;
use gix_hash::ObjectId;
use rustix::io::Result;

use super::facts::{Fact, Time};
use super::{SECOND, Trust, now};
use crate::git::{Ancestry, Commit, FileVersion, ObjectReader, Repository};
use crate::sys::backing::nanoseconds;
use crate::sys::path::RelPath;

/// How many commits a search may read.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// While a caller waits. What is not found stays in doubt.
    Quick = 500,
    /// When a run ends. What is not found is a run's.
    Thorough = 20_000,
}

/// Versions at their paths, each with when a run first used it.
type Wanted = BTreeMap<(RelPath, FileVersion), Time>;

impl Trust {
    /// Decides about all that is still in doubt.
    pub fn decide_all(&self, repository: &Repository<'_>) -> Result<()> {
        let doubts = self.record.facts(|facts| {
            let with_version = |(path, version): &(RelPath, Option<_>)| Some((path.clone(), (*version)?));
            Vec::from_iter(facts.doubted.keys().filter_map(with_version))
        })?;
        // What a run has written is seldom in the history, and the quick search has looked at the recent part.
        let (written, others): (Vec<_>, Vec<_>) = doubts.into_iter().partition(|it| self.is_brought(it.1.id));
        for (path, version) in written {
            self.note_from_run(&path, version)?;
        }
        self.decide(repository, &others, Effort::Thorough)
    }

    /// Notes `version` as a run's if it is still in doubt.
    pub fn end_doubt(&self, path: &RelPath, version: FileVersion) -> Result<()> {
        match self.doubted_since(path, Some(version))? {
            Some(_) => self.note_from_run(path, version),
            None => Ok(()),
        }
    }

    /// Decides about those of the `doubts` for which a search with that `effort` has an answer.
    pub(super) fn decide(
        &self,
        repository: &Repository<'_>,
        doubts: &[(RelPath, FileVersion)],
        effort: Effort,
    ) -> Result<()> {
        let mut wanted = Wanted::new();
        for (path, version) in doubts {
            let since = self.doubted_since(path, Some(*version))?;
            wanted.extend(since.map(|time| ((path.clone(), *version), time)));
        }
        if self.search(repository, &mut wanted, effort)? || effort == Effort::Thorough {
            for (path, version) in wanted.keys() {
                self.note_from_run(path, *version)?;
            }
        }
        Ok(())
    }

    /// Whether `version` may land at `path` by itself: the user has accepted it, or it is in the host's history and has never
    /// come from a run.
    pub fn is_hosts(&self, repository: &Repository<'_>, path: &RelPath, version: FileVersion) -> Result<bool> {
        if self.is_reviewed(path, version) {
            return Ok(true);
        }
        if self.is_noted(path, version) {
            return Ok(false);
        }
        let since = self.doubted_since(path, Some(version))?.unwrap_or_else(now);
        let mut wanted = Wanted::from([((path.clone(), version), since)]);
        self.search(repository, &mut wanted, Effort::Quick)?;
        Ok(wanted.is_empty())
    }

    /// Whether it is the host's doing that `head` has no file at `path`: `head`, or one of the host's commits on which runs
    /// have built it, has none either, and did not get that from a run's index.
    pub fn is_hosts_removal(&self, repository: &Repository<'_>, head: ObjectId, path: &RelPath) -> Result<bool> {
        let since = self.doubted_since(path, None)?.unwrap_or_else(now);
        let mut objects = repository.objects();
        let mut seen = HashSet::from_iter([head]);
        let mut unread = vec![head];
        while let Some(id) = unread.pop().filter(|_| seen.len() < Effort::Thorough as usize) {
            let Some(commit) = objects.commit_at(id) else { continue };
            if self.is_brought(id) {
                unread.extend(commit.parents.iter().filter(|&&parent| seen.insert(parent)));
            } else if objects.file_in(id, path) == Ok(None)
                && is_older(&objects, &commit, since)
                && self.is_known_history(&mut objects, id)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes out of `wanted` what the host had committed before a run used it, and notes that as reviewed. Returns whether
    /// it has seen all of the history.
    fn search(&self, repository: &Repository<'_>, wanted: &mut Wanted, effort: Effort) -> Result<bool> {
        if wanted.is_empty() {
            return Ok(true);
        }
        let mut objects = repository.objects();
        let mut found = Vec::new();
        let mut is_complete = true;
        // Most of what is looked for is near `HEAD`, and there may be thousands of refs.
        let has_unlisted = self.record.facts(|facts| facts.has_unlisted)?;
        let head = repository.head().ok().flatten().filter(|_| !has_unlisted);
        for round in [Round::Head, Round::All] {
            let (starts, mut left) = match round {
                _ if wanted.is_empty() => break,
                Round::Head => (Vec::from_iter(head), 1),
                Round::All => (self.tips(repository, &mut is_complete)?, effort as usize),
            };
            let mut ancestry = Ancestry::default();
            starts.into_iter().for_each(|id| ancestry.add(&mut objects, id));
            while !wanted.is_empty()
                && let Some(commit) = ancestry.next(&mut objects)
            {
                if left == 0 {
                    is_complete &= round == Round::Head;
                    break;
                }
                left -= 1;
                if self.is_brought(commit.id) {
                    continue;
                }
                let mut paths = Vec::from_iter(wanted.keys().map(|(path, _)| path.clone()));
                paths.dedup();
                for (path, (mode, id)) in objects.files_at(commit.id, &paths).unwrap_or_default() {
                    let file = (path, FileVersion::new(mode, id));
                    // The host's own `commit -a`, amend or rebase can take in what a run has staged or committed.
                    if wanted
                        .get(&file)
                        .is_some_and(|&since| is_older(&objects, &commit, since))
                    {
                        wanted.remove(&file);
                        found.push(Fact::Reviewed(file.0, file.1));
                    }
                }
            }
        }
        self.record.add(found)?;
        Ok(is_complete)
    }

    /// The commits from which all of the host's history can be reached.
    fn tips(&self, repository: &Repository<'_>, is_complete: &mut bool) -> Result<Vec<ObjectId>> {
        let mut tips = self.hosts_landmarks()?;
        if !self.record.facts(|facts| facts.has_unlisted)? {
            match repository.all_refs() {
                Ok(refs) => tips.extend(refs.tips()),
                Err(_) => *is_complete = false,
            }
            let stashes = repository.stashes(&mut repository.objects());
            tips.extend(stashes.iter().flatten().map(|stash| stash.id));
        }
        Ok(tips)
    }

    /// Whether `commit`, which no run is known to have brought, is surely the host's.
    fn is_known_history(&self, objects: &mut ObjectReader<'_>, commit: ObjectId) -> Result<bool> {
        Ok(!self.record.facts(|facts| facts.has_unlisted)? || objects.leads_to(self.hosts_landmarks()?, commit))
    }

    fn hosts_landmarks(&self) -> Result<Vec<ObjectId>> {
        self.record.facts(|facts| {
            let hosts = facts.landmarks.iter().filter(|(_, is_hosts)| *is_hosts);
            hosts.map(|(commit, _)| commit.0).collect()
        })
    }

    fn doubted_since(&self, path: &RelPath, version: Option<FileVersion>) -> Result<Option<Time>> {
        let key = (path.clone(), version);
        self.record.facts(|facts| facts.doubted.get(&key).copied())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    Head,
    All,
}

/// Whether the host's `commit` was there at `time`. Its date has only seconds, and may be any that the user likes, so the
/// time of its own file counts while it has one.
fn is_older(objects: &ObjectReader<'_>, commit: &Commit, time: Time) -> bool {
    match objects.made_at(commit.id) {
        Some(made) => nanoseconds(made) <= time.into(),
        None => commit.date <= time / SECOND,
    }
}
