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
        let records = survey.memory().place_for(DIR).map(|dir| Self::at(&dir));
        Ok(records.transpose()?.map(Arc::new))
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
            None => self.start(repository),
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
        // A full disk must not keep anyone from reading it.
        let _ = note_sighting(&trust, repository);
        open.put(stem, trust.clone());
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
    fn start(&self, repository: &Repository<'_>) -> Result<Arc<Trust>> {
        let stem = stem_of(repository.common_dir())?;
        let lock = self.store.lock(Wait::Forever)?;
        let stems = self.stems()?;
        if !stems.contains(&stem) {
            let here = location_of(repository.common_dir())?;
            let mut facts = Vec::new();
            let mut originals = Vec::new();
            for other in stems.iter().filter_map(|stem| Record::open(&self.store, stem).ok()) {
                if other.facts(|known| is_copy(repository, known))? {
                    other.facts(|known| {
                        facts.extend(known.about_runs());
                        facts.extend((known.has_unlisted && was_alike(&here, known)).then_some(Fact::Unlisted));
                    })?;
                    originals.push(other);
                }
            }
            facts.push(Fact::SeenAt(here));
            let made = originals.iter().map(Record::made).fold(now(), i64::min);
            let filters = Vec::from_iter(originals.iter().map(|other| &other.filter));
            Record::make(&self.store, &stem, made, &facts, &filters)?;
        }
        lock.release();
        self.find(repository)?.ok_or(Errno::NOENT)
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
    trust.note_head(repository)
}

/// Whether `repository` may have been copied, cloned or restored from the one of which so much is `known`.
fn is_copy(repository: &Repository<'_>, known: &Facts) -> bool {
    // Two clones of one upstream share commits too. What a run has fetched into one is the host's own in the other.
    let is_another_clone = first_log_line(repository).is_some_and(|line| {
        let source = memchr::memmem::find(&line, b"\tclone: from ").map(|at| &line[at..]);
        let work_tree = known.seen_at.parent();
        let is_from_elsewhere = |source: &[u8]| {
            let source = source
                .strip_suffix(b"/.git")
                .or(source.strip_suffix(b"/."))
                .unwrap_or(source);
            !source.ends_with(work_tree.bytes())
        };
        source.is_some_and(is_from_elsewhere) && known.first_log_line != Some(sha256(&line))
    });
    let mut objects = repository.objects();
    let commits = known.landmarks.iter().map(|it| it.0);
    let mut commits = commits.chain(known.arrived.keys().copied().take(100));
    !is_another_clone && commits.any(|commit| objects.lists(commit.0))
}

/// Whether the git directory at `here` lies as the `known` one did: in a work tree or among submodules of the same name.
fn was_alike(here: &RelPath, known: &Facts) -> bool {
    here.names().rev().take(2).eq(known.seen_at.names().rev().take(2))
}

fn first_log_line(repository: &Repository<'_>) -> Option<Vec<u8>> {
    let (file, stat) = repository.common_dir().inspect(&git_path("logs/HEAD")).ok()?;
    let start = file.open(&stat).ok()?.read_start(4096).ok()?;
    Some(start[..memchr::memchr(b'\n', &start)?].to_vec())
}
