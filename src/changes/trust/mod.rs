//! Tells what runs have brought into a repository from the host's own history, which needs no review.
//!
//! An object is *brought* if a caller has added it to the repository, by a commit, a fetch or in any other way. A version of
//! a file is *unreviewed* at a path if a run has staged, committed or fetched it there, and the host had not done so before.
//! It stays so until the user accepts it, whichever commit it gets into later. All this is noted before the host can see
//! it, and goes by ids whose content is checked whenever it is read.
//!
//! ```text
//! noting      what arrives, and what is staged     history      searches the host's commits
//! records     finds a repository's record          work_trees   which paths are guarded
//! record      its two files, and its lock          facts        what its log says
//! filter      a set that does not grow
//! ```
//!
//! Nothing here changes a root. Where there is no answer, a version counts as unreviewed.

mod facts;
mod filter;
mod history;
mod noting;
mod record;
mod records;
mod work_trees;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;

use gix_hash::ObjectId;
use parking_lot::Mutex;
use rustix::io::{Errno, Result};
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use record::Locked;
pub use records::{KeptRecord, TrustRecords, part_prefix, parts_of_gone_worktrees};
pub use work_trees::{WorkTrees, is_version, version_of};

use crate::git::{FileVersion, Index, Repository};
use crate::rules::ruling_by_name;
use crate::sys::backing::{Kind, nanoseconds};
use crate::sys::path::RelPath;
use facts::{CommitId, Fact, Time};
use filter::Member;
use history::Effort;
use record::Record;

const SECOND: Time = 1_000_000_000;

/// What is known of one repository, with all its work trees. Every path starts at the top of a work tree.
pub struct Trust {
    record: Record,
    /// The commits that the last `catch_up` could not read to the end, and whether an object has arrived since.
    left_unexamined: Mutex<BTreeMap<CommitId, Time>>,
    has_news: AtomicBool,
}

/// Where a commit may have something unreviewed.
#[derive(Serialize)]
pub struct Suspicion {
    pub paths: BTreeSet<RelPath>,
    /// And at or beneath these, which may have become guarded only after a run had changed them.
    pub places: BTreeSet<RelPath>,
    /// And at any guarded path.
    pub has_unlisted: bool,
    /// The second from which runs have been seen.
    pub since: i64,
}

impl Suspicion {
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.places.is_empty() && !self.has_unlisted
    }

    /// Whether `path` is one of these, lies beneath one, or lies on the way to one.
    pub fn is_near(&self, path: &RelPath) -> bool {
        let mut all = self.paths.iter().chain(&self.places);
        all.any(|other| other.starts_with(path) || path.starts_with(other))
    }
}

impl Trust {
    fn new(record: Record) -> Self {
        Self {
            record,
            left_unexamined: Mutex::default(),
            has_news: AtomicBool::new(true),
        }
    }

    /// Whether `version` at the guarded `path` has come from a run, or may have, and the user has not accepted it.
    pub fn is_unreviewed(&self, path: &RelPath, version: FileVersion) -> bool {
        let key = (path.clone(), Some(version));
        let is_in_doubt = self.record.facts(|it| it.has_unlisted || it.doubted.contains_key(&key));
        !self.is_reviewed(path, version) && (is_in_doubt.unwrap_or(true) || self.is_noted(path, version))
    }

    /// The guarded paths at which a commit or an index may have something unreviewed, if its paths are those of `index`.
    /// Most repositories have none.
    pub fn suspects(&self, index: &Index) -> Result<BTreeSet<RelPath>> {
        self.suspects_among(index.entries.iter().map(|(path, _)| path.as_slice()))
    }

    /// The same, if its paths are those `in_use`.
    pub fn suspects_among<'a>(&self, in_use: impl Iterator<Item = &'a [u8]>) -> Result<BTreeSet<RelPath>> {
        self.record.facts(|facts| {
            let mut paths = facts.suspects.clone();
            let doubted = facts.doubted.keys().filter(|(_, version)| version.is_some());
            paths.extend(doubted.map(|(path, _)| path.clone()));
            // Such a place may have become guarded only after a run had changed it.
            let is_within = |path: &[u8], top: &[u8]| matches!(path.strip_prefix(top), Some([] | [b'/', ..]));
            let is_at_place = |path: &[u8]| {
                let mut places = facts.places.iter().map(RelPath::bytes);
                places.any(|place| is_within(path, place) || is_within(place, path))
            };
            let has_guarded_name = |path: &[u8]| {
                let is_guarded =
                    |path: RelPath| ruling_by_name(&path, Kind::File).or(ruling_by_name(&path, Kind::Link));
                RelPath::parse(path).ok().and_then(is_guarded).is_some()
            };
            let guarded = in_use.filter(|path| is_at_place(path) || (facts.has_unlisted && has_guarded_name(path)));
            paths.extend(guarded.flat_map(RelPath::parse));
            paths
        })
    }

    /// Whether no index and no commit can have a suspect path.
    pub fn has_no_suspects(&self) -> Result<bool> {
        let is_by_path = self
            .record
            .facts(|facts| facts.has_unlisted || !facts.places.is_empty())?;
        Ok(!is_by_path && self.suspects_among(std::iter::empty())?.is_empty())
    }

    /// Whether no run has brought or staged anything.
    pub fn is_untouched(&self) -> bool {
        let is_in_doubt = self
            .record
            .facts(|facts| facts.has_unlisted || !facts.doubted.is_empty());
        self.record.filter.is_empty() && is_in_doubt == Ok(false)
    }

    pub fn suspicion(&self) -> Result<Suspicion> {
        let paths = self.suspects_among(std::iter::empty())?;
        let since = self.record.made() / SECOND;
        self.record.facts(|facts| Suspicion {
            paths,
            places: facts.places.clone(),
            has_unlisted: facts.has_unlisted,
            since,
        })
    }

    /// Notes that the user has accepted `version` at `path`.
    pub fn accept(&self, path: &RelPath, version: FileVersion) -> Result<()> {
        self.record.add(vec![Fact::Reviewed(path.clone(), version)])
    }

    /// Takes back [`Self::accept`].
    pub fn withdraw(&self, path: &RelPath, version: FileVersion) -> Result<()> {
        if !self.is_reviewed(path, version) {
            return Ok(());
        }
        self.note_from_run(path, version)?;
        self.record.add(vec![Fact::Withdrawn(path.clone(), version)])
    }

    /// Notes that the host no longer has `path`, so that no run's removal of it waits.
    pub fn accept_removal(&self, path: &RelPath) -> Result<()> {
        let decided = self
            .is_removed_by_run(path)
            .then(|| Fact::Decided((path.clone(), None)));
        self.record.add(Vec::from_iter(decided))
    }

    /// Whether a run has taken the guarded `path` out of an index, and the host has not followed.
    pub fn is_removed_by_run(&self, path: &RelPath) -> bool {
        let key = (path.clone(), None);
        self.record.facts(|facts| facts.doubted.contains_key(&key)) != Ok(false)
    }

    /// Whether all that `commit` adds has been noted. If not, its trees have yet to arrive.
    pub fn is_examined(&self, commit: ObjectId) -> bool {
        self.record.facts(|facts| facts.arrived.contains_key(&CommitId(commit))) == Ok(false)
    }

    /// Whether a run has added the object `id`, as far as that is listed.
    pub fn is_brought(&self, id: ObjectId) -> bool {
        self.record.filter.has(Member::Brought(id)).unwrap_or(true)
    }

    /// What another module has kept under `name`.
    pub fn part<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let value = self.record.facts(|facts| facts.parts.get(name).map(T::deserialize))?;
        value.transpose().or(Err(Errno::BADMSG))
    }

    /// Keeps `value` under `name`. `None` removes it.
    pub fn set_part(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let value = serde_json::to_value(value).or(Err(Errno::INVAL))?;
        let is_same = |facts: &facts::Facts| *facts.parts.get(name).unwrap_or(&serde_json::Value::Null) == value;
        if self.record.facts(is_same)? {
            return Ok(());
        }
        self.record.add(vec![Fact::Part(name.into(), value)])
    }

    pub fn lock(&self) -> Result<Locked<'_>> {
        self.record.lock()
    }

    /// Notes the commit that is checked out. The host's history can be found from there even if no ref leads to it, and a copy
    /// of the repository can be known by it.
    pub fn note_head(&self, repository: &Repository<'_>) -> Result<()> {
        let Ok(Some(head)) = repository.head() else {
            return Ok(());
        };
        // The commit must be there. Otherwise a run could bring it later.
        let is_hosts = !self.is_brought(head) && repository.objects().has_commit(head);
        let news = self.record.facts(|facts| {
            let is_known = facts.landmarks.iter().any(|(commit, _)| commit.0 == head);
            (!is_known).then_some(Fact::Landmark(CommitId(head), is_hosts && !facts.has_unlisted))
        })?;
        self.record.add(Vec::from_iter(news))
    }

    /// Notes the places of `work_trees`, for a mount that has the repository without them. Returns all that are known.
    pub fn note_places(&self, work_trees: &WorkTrees<'_>) -> Result<BTreeSet<RelPath>> {
        let mut places = work_trees.places();
        let known = self.record.facts(|facts| facts.places.clone())?;
        let news = places.difference(&known).cloned().map(Fact::Place);
        self.record.add(news.collect())?;
        places.extend(known);
        Ok(places)
    }

    fn is_reviewed(&self, path: &RelPath, version: FileVersion) -> bool {
        let key = (path.clone(), version);
        self.record.facts(|facts| facts.reviewed.contains(&key)) == Ok(true)
    }

    /// Whether `version` at `path` is known to have come from a run, accepted or not.
    pub fn is_noted(&self, path: &RelPath, version: FileVersion) -> bool {
        self.record.filter.has(Member::FromRun(path, version)).unwrap_or(true)
    }
}

/// By the clock that stamps files, which lags behind the precise one.
fn now() -> Time {
    nanoseconds(clock_gettime(ClockId::RealtimeCoarse)) as Time
}
