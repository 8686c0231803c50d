//! The limit of holding: a held change can be committed or staged, and the host's own git then writes it out.
//!
//! Refusing that would break ordinary git, so the user is told of each such path instead.

use std::collections::BTreeMap;
use std::time::Duration;

use gix_hash::ObjectId;
use gix_index::entry::Mode;
use rustix::fs::FileType;

use super::HeldReview;
use crate::git::{Repository, is_checkout_of};
use crate::rules::scan::{Finding, Problem, run_bounded};
use crate::sys::backing::Kind;
use crate::sys::path::{RelPath, ancestors};

/// How long it may take to read the index and the last commit.
const GIT_TIME: Duration = Duration::from_secs(30);
/// A larger file of the host's counts as different.
const MAX_COMPARED: u64 = 16 << 20;
const SUBMODULE: u32 = 0o160_000;

/// The mode and the id of each guarded file and each submodule in an index or a commit, by its path in the root.
type GuardedFiles = BTreeMap<RelPath, (u32, ObjectId)>;

impl HeldReview {
    /// The guarded files that the host's git would change, except as the commit `before` had them. The process must have
    /// one thread.
    pub fn differing_in_git(&self, before: Option<&str>) -> Vec<Finding> {
        let work = || {
            let differing = self.compare_with_git(before).into_iter();
            Vec::from_iter(differing.map(|(path, why)| Finding::new(Problem::GuardedInGit, &path, why)))
        };
        run_bounded(GIT_TIME, work).unwrap_or_else(|cause| {
            let detail = format!("cannot tell what git would write here: {cause}");
            vec![Finding::new(Problem::Unreadable, &RelPath::default(), detail)]
        })
    }

    /// Each guarded path that an index or `HEAD` has with other content than the host's file, and a sentence on it. What
    /// the root's repository had in the commit `before` is left out. The repositories are the root's, its submodules,
    /// and those around a held change.
    fn compare_with_git(&self, before: Option<&str>) -> Vec<(RelPath, String)> {
        let mut unread = vec![RelPath::default()];
        for (path, _) in self.store.entries_beneath(&RelPath::default()).unwrap_or_default() {
            unread.extend(ancestors(&path));
        }
        let mut seen = foldhash::HashSet::default();
        let mut found = Vec::new();
        while let Some(top) = unread.pop() {
            if !seen.insert(top.clone()) {
                continue;
            }
            let work_tree = self.host.scope.root.concat(&top);
            let Some(repository) = self.host.git_places.repository_at(&work_tree, &|_| false) else {
                continue;
            };
            let before = match before {
                Some(hex) if top.is_root() => ObjectId::from_hex(hex.as_bytes()).ok(),
                _ => None,
            };
            let known = self.in_commit(&repository, &top, Ok(before)).unwrap_or_default();
            let mut places = BTreeMap::<RelPath, Vec<&str>>::new();
            for (place, files) in [
                ("the index", self.in_index(&repository, &top)),
                ("HEAD", self.in_commit(&repository, &top, repository.head())),
            ] {
                // Otherwise, damaging the repository in a way that git tolerates would silence the warning.
                let files = files.unwrap_or_else(|why| {
                    found.push((top.clone(), format!("cannot tell what git would write here: {why}")));
                    GuardedFiles::new()
                });
                for (path, file) in files {
                    if file.0 == SUBMODULE {
                        unread.push(path);
                    } else if known.get(&path) != Some(&file) && !self.host_has(&path, file) {
                        places.entry(path).or_default().push(place);
                    }
                }
            }
            found.extend(places.into_iter().map(|(path, places)| (path, warning(&places, &top))));
        }
        found.sort();
        found
    }

    fn in_index(&self, repository: &Repository<'_>, top: &RelPath) -> Result<GuardedFiles, &'static str> {
        let index = repository.index().map_err(|_| "the index cannot be read")?;
        let mut files = GuardedFiles::new();
        // A sparse index has whole directories, which are as in `HEAD`.
        for (path, entry) in index.entries.iter().filter(|(_, entry)| entry.mode != Mode::DIR) {
            self.note_guarded(&mut files, top, path, (entry.mode.bits(), entry.id));
        }
        Ok(files)
    }

    fn in_commit(
        &self,
        repository: &Repository<'_>,
        top: &RelPath,
        commit: Result<Option<ObjectId>, &'static str>,
    ) -> Result<GuardedFiles, &'static str> {
        let mut files = GuardedFiles::new();
        if let Some(commit) = commit? {
            repository.objects().each_file(commit, |path, mode, id| {
                self.note_guarded(&mut files, top, path, (mode, id))
            })?;
        }
        Ok(files)
    }

    fn note_guarded(&self, files: &mut GuardedFiles, top: &RelPath, path: &[u8], file: (u32, ObjectId)) {
        // A path with `..` is a forged one, which `check` reports.
        let Ok(path) = RelPath::parse(path).map(|path| top.concat(&path)) else {
            return;
        };
        let kind = Kind::of(FileType::from_raw_mode(file.0));
        if file.0 == SUBMODULE || self.host.held_as(&path, kind).is_some() {
            files.insert(path, file);
        }
    }

    /// Whether the host's file is this one, as it is or with the line ends that `core.autocrlf` would give it.
    fn host_has(&self, path: &RelPath, (mode, id): (u32, ObjectId)) -> bool {
        let Ok(Some((object, stat))) = self.host.find(path) else {
            return false;
        };
        let content = if stat.kind() == Kind::Link {
            object.read_link()
        } else {
            object.read_all(MAX_COMPARED)
        };
        // A hook that git would make executable would begin to run.
        let gains_execute = stat.is_regular() && mode & !stat.mode & 0o100 != 0;
        stat.file_type == FileType::from_raw_mode(mode)
            && !gains_execute
            && content.is_ok_and(|content| is_checkout_of(id, &content))
    }
}

fn warning(places: &[&str], top: &RelPath) -> String {
    let repository = if top.is_root() {
        String::new()
    } else {
        format!(" of {top}")
    };
    format!(
        "it differs in {}{repository}, so your own git checkout, stash or reset would write that version",
        places.join(" and ")
    )
}
