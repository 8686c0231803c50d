//! Finds the record of a repository, and starts one for a repository that is seen for the first time.
//!
//! A record belongs to the git directory's inode and birth time. So it follows a move, and is the same through every root.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use rustix::io::{Errno, Result};

use super::facts::{Fact, Facts};
use super::record::{FILTER_ENDING, LOG_ENDING, Record};
use super::{Trust, now};
use crate::changes::store::{CHOOSE_STATE_HOME, Store, state_dir};
use crate::contain::door::{Dir, Root};
use crate::git::Repository;
use crate::git::refs::git_path;
use crate::rules::guard::RootSurvey;
use crate::sys::backing::nanoseconds;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::{Escaped, RelPath};
use crate::sys::sha256;
use crate::sys::storage::Wait;

const DIR: &str = "trust";
const OF_WORKTREE: &str = "of worktree ";
/// Each takes two descriptors.
const MAX_OPEN: NonZeroUsize = NonZeroUsize::new(8).unwrap();

/// The records of all repositories of one owner.
pub struct TrustRecords {
    store: Store,
    open: Mutex<LruCache<String, Arc<Trust>>>,
}

/// A record, as `rootbound stores` lists it.
pub struct KeptRecord {
    pub files: [PathBuf; 2],
    /// Where its repository was last seen.
    pub git_dir: PathBuf,
    pub is_in_place: bool,
    /// Whether it knows of guarded content from runs, which would pass for the host's without it.
    pub has_unreviewed: bool,
}

impl TrustRecords {
    /// Those for the repositories in and around the root of `survey`. `None` if the user has no place for records.
    pub fn open(survey: &RootSurvey) -> Outcome<Option<Arc<Self>>> {
        let place = survey
            .memory()
            .place_for(DIR)
            .filter(|_| survey.memory().make().is_ok());
        place.map(|dir| Self::at(&dir).map(Arc::new)).transpose()
    }

    /// The same, but makes nothing.
    pub fn existing(survey: &RootSurvey) -> Outcome<Option<Arc<Self>>> {
        let place = survey.memory().place_for(DIR).filter(|dir| dir.exists());
        place.map(|dir| Self::at(&dir).map(Arc::new)).transpose()
    }

    pub fn at(dir: &Path) -> Outcome<Self> {
        let what = format!("cannot make {}, to record what runs commit", Escaped::path(dir));
        let store = Store::open_or_make(dir, &what).map_err(|failure| failure.or_remedy(CHOOSE_STATE_HOME))?;
        let open = Mutex::new(LruCache::new(MAX_OPEN));
        Ok(Self { store, open })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The record of `repository`, which is made if there is none. `EBADMSG` if it is damaged or too new.
    pub fn of(&self, repository: &Repository<'_>) -> Result<Arc<Trust>> {
        match self.find(repository)? {
            Some(trust) => Ok(trust),
            None => self.start(repository, true)?.ok_or(Errno::NOENT),
        }
    }

    /// The same, but makes one only for a copy of a repository that has one.
    pub fn find_or_inherit(&self, repository: &Repository<'_>) -> Result<Option<Arc<Trust>>> {
        match self.find(repository)? {
            None => self.start(repository, false),
            found => Ok(found),
        }
    }

    /// `None` if rootbound has never seen `repository`.
    pub fn find(&self, repository: &Repository<'_>) -> Result<Option<Arc<Trust>>> {
        let stem = stem_of(repository.common_dir())?;
        let mut open = self.open.lock();
        if let Some(trust) = open.get(&stem) {
            return Ok(Some(trust.clone()));
        }
        let record = match Record::open(&self.store, &stem) {
            Err(Errno::NOENT) => return Ok(None),
            record => record?,
        };
        let trust = Arc::new(Trust::new(record));
        open.put(stem, trust.clone());
        drop(open);
        // A full disk must not keep anyone from reading it.
        let _ = note_sighting(&trust, repository);
        Ok(Some(trust))
    }

    /// The words for a record that [`Self::of`] has failed to open.
    pub fn explain(&self, repository: &Repository<'_>, errno: Errno) -> String {
        let stem = stem_of(repository.common_dir()).unwrap_or_default();
        let log = self.store.path().join(stem + LOG_ENDING);
        let log = Escaped::path(&log);
        match errno {
            Errno::BADMSG => format!("{log} is damaged or too new; review your branches, and delete it"),
            errno => format!("cannot use {log}: {errno}"),
        }
    }

    /// All that is in a new repository is the host's, unless it is a copy of one in which runs have worked.
    fn start(&self, repository: &Repository<'_>, must_exist: bool) -> Result<Option<Arc<Trust>>> {
        let stem = stem_of(repository.common_dir())?;
        let lock = self.store.lock(Wait::Forever)?;
        let stems = self.stems()?;
        if !stems.contains(&stem) {
            let here = location_of(repository.common_dir())?;
            let mut facts = Vec::new();
            let others = stems.iter().filter_map(|stem| Record::open(&self.store, stem).ok());
            let originals = originals_among(others, repository, &here);
            for original in &originals {
                original.facts(|known| {
                    facts.extend(known.about_runs());
                    facts.extend(known.has_unlisted.then_some(Fact::Unlisted));
                })?;
            }
            if originals.is_empty() && !must_exist {
                return Ok(None);
            }
            facts.push(Fact::SeenAt(here));
            let made = originals.iter().map(Record::made).fold(now(), i64::min);
            let filters = Vec::from_iter(originals.iter().map(|other| &other.filter));
            Record::make(&self.store, &stem, made, &facts, &filters)?;
        }
        lock.release();
        self.find(repository)
    }

    fn stems(&self) -> Result<Vec<String>> {
        let names = self.store.dir().names()?;
        let texts = names
            .iter()
            .filter_map(|it| str::from_utf8(it.0.as_name().bytes()).ok());
        Ok(Vec::from_iter(
            texts.filter_map(|text| Some(text.strip_suffix(LOG_ENDING)?.to_owned())),
        ))
    }

    /// The records of every owner that can be read.
    pub fn all() -> Outcome<Vec<KeptRecord>> {
        let mut all = Vec::new();
        for owner in state_dir()?.join(DIR).read_dir().into_iter().flatten().flatten() {
            let records = Self::at(&owner.path())?;
            for stem in records
                .stems()
                .or_failed("cannot list the records of what runs commit")?
            {
                let read = |it: &Facts| (it.seen_at.on_host(), !it.doubted.is_empty() || !it.suspects.is_empty());
                let known = Record::open(&records.store, &stem).and_then(|it| it.facts(read));
                let Ok((git_dir, has_unreviewed)) = known else { continue };
                all.push(KeptRecord {
                    files: [LOG_ENDING, FILTER_ENDING].map(|ending| owner.path().join(format!("{stem}{ending}"))),
                    is_in_place: Root::open(&git_dir, false).is_ok_and(|it| stem_of(it.dir()).as_ref() == Ok(&stem)),
                    git_dir,
                    has_unreviewed,
                });
            }
        }
        Ok(all)
    }
}

fn stem_of(git_dir: &Dir) -> Result<String> {
    let stat = git_dir.object().stat()?;
    let birth = stat.btime.filter(|_| git_dir.object().filesystem().stable_birth);
    Ok(format!("{}-{}", stat.identity.ino, birth.map_or(0, nanoseconds)))
}

fn location_of(git_dir: &Dir) -> Result<RelPath> {
    RelPath::parse(&git_dir.object().location()?)
}

/// Notes what a copy of `repository` can be known by.
fn note_sighting(trust: &Trust, repository: &Repository<'_>) -> Result<()> {
    let here = location_of(repository.common_dir())?;
    let first_line = first_log_line(repository).map(|line| sha256(&line));
    let news = trust.record.facts(|known| {
        let moved = (known.seen_at != here).then_some(Fact::SeenAt(here));
        let first_line = first_line.filter(|digest| known.first_log_line.as_ref() != Some(digest));
        Vec::from_iter(moved.into_iter().chain(first_line.map(Fact::FirstLogLine)))
    })?;
    trust.record.add(news)?;
    for name in parts_of_gone_worktrees(trust, repository)? {
        trust.record.add(vec![Fact::Part(name, serde_json::Value::Null)])?;
    }
    trust.note_head(repository)
}

/// How the names of the parts start that are only about this worktree of `repository`. They go when it has.
pub fn part_prefix(repository: &Repository<'_>) -> Result<String> {
    Ok(format!("{OF_WORKTREE}{}: ", stem_of(repository.git_dir())?))
}

/// The names of the parts that are about worktrees which `repository` no longer has.
pub fn parts_of_gone_worktrees(trust: &Trust, repository: &Repository<'_>) -> Result<Vec<String>> {
    let _locked = trust.lock()?;
    let worktrees = repository.worktrees()?;
    let present: Vec<_> = worktrees.iter().map(|(_, it)| part_prefix(it)).collect::<Result<_>>()?;
    let is_gone = |name: &&String| name.starts_with(OF_WORKTREE) && !present.iter().any(|it| name.starts_with(it));
    (trust.record).facts(|facts| facts.parts.keys().filter(is_gone).cloned().collect())
}

/// How sure it is that a repository was copied, cloned or restored from another. The surest comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    SharedCommits,
    /// And it lies in a work tree, or among submodules, of the same name.
    SameName,
    SamePath,
    SameFirstLogLine,
}

/// Those of the `others` of which `repository`, which is at `here`, is most surely a copy.
fn originals_among(others: impl Iterator<Item = Record>, repository: &Repository<'_>, here: &RelPath) -> Vec<Record> {
    let with_kinship = |other: Record| Some((other.facts(|known| kinship(repository, here, known)).ok()??, other));
    let kin = Vec::from_iter(others.filter_map(with_kinship));
    let surest = kin.iter().map(|(kinship, _)| *kinship).max();
    let originals = kin.into_iter().filter(|(kinship, _)| Some(*kinship) == surest);
    let has_news = |it: &Record| !it.filter.is_empty() || it.facts(|known| known.has_unlisted) != Ok(false);
    originals.map(|(_, record)| record).filter(has_news).collect()
}

fn kinship(repository: &Repository<'_>, here: &RelPath, known: &Facts) -> Option<Kinship> {
    let mut objects = repository.objects();
    let commits = known.landmarks.iter().map(|it| it.0);
    let mut commits = commits.chain(known.arrived.keys().copied().take(100));
    commits.find(|commit| objects.lists(commit.0))?;
    if let Some(line) = first_log_line(repository) {
        if known.first_log_line == Some(sha256(&line)) {
            return Some(Kinship::SameFirstLogLine);
        }
        // Two clones of one upstream share commits too. What a run has fetched into one is the host's own in the other.
        if let Some(at) = memchr::memmem::find(&line, b"\tclone: from ") {
            let source = &line[at..];
            let source = source
                .strip_suffix(b"/.git")
                .or(source.strip_suffix(b"/."))
                .unwrap_or(source);
            return source
                .ends_with(known.seen_at.parent().bytes())
                .then_some(Kinship::SharedCommits);
        }
    }
    if *here == known.seen_at {
        return Some(Kinship::SamePath);
    }
    if here.names().rev().take(2).eq(known.seen_at.names().rev().take(2)) {
        return Some(Kinship::SameName);
    }
    // A run's clone shares its commits with the user's own repository, and says nothing about that.
    let has_hosts_commits = known.landmarks.iter().any(|(_, is_hosts)| *is_hosts);
    has_hosts_commits.then_some(Kinship::SharedCommits)
}

fn first_log_line(repository: &Repository<'_>) -> Option<Vec<u8>> {
    let (file, stat) = repository.common_dir().inspect(&git_path("logs/HEAD")).ok()?;
    let start = file.open(&stat).ok()?.read_start(4096).ok()?;
    Some(start[..memchr::memchr(b'\n', &start)?].to_vec())
}
