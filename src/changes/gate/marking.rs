//! Gives the host's index its marks before an index or a ref of a caller's lands, and takes them out of what callers see.

use super::Checks;
use super::checks::{GitChange, Lands};
use super::trusting::Trusted;
use crate::changes::marks::{IndexFrom, MarkError, Marks, is_in_the_way};
use crate::changes::trust::WorkTrees;
use crate::contain::door::Object;
use crate::git::index::is_shared_index;
use crate::refusals::{Error, Reason, Result};
use crate::rules::{GitFile, GitRole};
use crate::sys::backing::Kind;
use crate::sys::path::{RelPath, ancestors};

/// One repository, for one change.
struct Marking<'a> {
    marks: Marks<'a>,
    work_trees: &'a dyn Fn() -> WorkTrees<'a>,
    common_dir: &'a RelPath,
}

impl Checks {
    pub(super) fn mark_before(&self, change: &GitChange<'_>) -> Result<Lands> {
        let GitChange { file, new, .. } = *change;
        let instead = self.on_marks(&file.git_dir, Some(change), |it| match file.role {
            GitRole::Index => {
                let from = IndexFrom::Mount(&(it.work_trees)());
                it.marks.before_index(&file.git_dir.below(it.common_dir), new, from)
            }
            GitRole::SharedIndex if new.is_some_and(|new| !is_shared_index(file.name.bytes(), new)) => {
                Err(MarkError::Forged("its content is not what its name says".into()))
            }
            _ => {
                // A copy of a repository gets its refs and its objects in any order, and `rm -r` takes them in any.
                let is_going = new.is_none() && self.root.dir().descend(&it.common_dir.with("objects")).is_err();
                let may_be_incomplete = is_going || self.guard.configs.is_made_in_mount(it.common_dir);
                let marked =
                    it.marks
                        .before_ref(&file.path.below(it.common_dir), new, may_be_incomplete, it.work_trees);
                marked.map(|()| None)
            }
        });
        Ok(instead?.flatten().map_or(Lands::AsItIs, Lands::Instead))
    }

    /// Call this whether or not `change` has landed.
    pub(super) fn mark_after(&self, change: &GitChange<'_>) {
        let file = change.file;
        let marked = self.on_marks(&file.git_dir, Some(change), |it| {
            let place = file.git_dir.below(it.common_dir);
            // Without git's lock, another mount may have moved `HEAD` meanwhile.
            if file.role == GitRole::Index && !change.has_index_lock {
                it.marks.refresh(&place)?;
            }
            it.marks.after_ref(&file.path.below(it.common_dir), it.work_trees)?;
            self.remember_bits(it)
        });
        log_failure(marked);
    }

    /// The repository of `trusted` has the file that is about to land at `path` already.
    pub(super) fn mark_for_object(&self, trusted: &Trusted, path: &RelPath) -> Result<()> {
        self.on_marks_of(trusted, path, None, |it| {
            it.marks.examine_heads(&(it.work_trees)(), false)?;
            self.remember_bits(it)
        })
    }

    /// The git directory `from` is about to become that of the work tree around `to`.
    pub(super) fn mark_for_move(&self, from: &RelPath, to: &RelPath) -> Result<()> {
        let rules = self.guard.rules();
        let work_trees = WorkTrees::of_git_dir(&rules, &self.root, &self.guard.survey, to);
        let marked = self.on_marks(from, None, |it| it.marks.examine_heads(&work_trees, true));
        marked.map(drop)
    }

    /// Refuses a `kind` of thing at `path` if it is in the way of a file with the bit. A rename brings it `from` there.
    pub(super) fn check_way(&self, path: &RelPath, kind: Kind, from: Option<&RelPath>) -> Result<()> {
        let blocked = || {
            let is_blocked = |file: &&RelPath| {
                let is_brought_along = |(from, step): (&RelPath, RelPath)| {
                    let found = self.root.dir().inspect(&from.concat(&step.below(path)));
                    found.is_ok_and(|(_, stat)| is_in_the_way(&step, stat.kind(), file))
                };
                let steps = || {
                    ancestors(file)
                        .chain([(*file).clone()])
                        .filter(|it| it.starts_with(path))
                };
                file.starts_with(path)
                    && (is_in_the_way(path, kind, file)
                        || steps().filter_map(|it| Some((from?, it))).any(is_brought_along))
            };
            let all = self.files_with_bit.lock();
            all.iter()
                .find_map(|(dir, files)| Some((dir.clone(), files.iter().find(is_blocked)?.clone())))
        };
        // What is held does not reach the host.
        let Some((common_dir, _)) = blocked().filter(|_| self.guard.held_as(path, kind).is_none()) else {
            return Ok(());
        };
        // The user may have accepted the file since.
        self.survey_bits(&common_dir);
        blocked().map_or(Ok(()), |(_, file)| {
            let why = format!("it is in the way of the unreviewed {file}, which your git could then write; commit that file's removal first");
            Err(Reason::GitFile(why).at(path.clone()).into())
        })
    }

    /// Finds the files with the bit anew, if a repository is at `common_dir`.
    pub(super) fn survey_bits(&self, common_dir: &RelPath) {
        if !matches!(
            self.on_marks(common_dir, None, |it| self.remember_bits(it)),
            Ok(Some(()))
        ) {
            self.files_with_bit.lock().remove(common_dir);
        }
    }

    fn remember_bits(&self, marking: &Marking<'_>) -> std::result::Result<(), MarkError> {
        let files = marking.marks.files_with_bit()?;
        let mut all = self.files_with_bit.lock();
        match files.is_empty() {
            true => all.remove(marking.common_dir),
            false => all.insert(marking.common_dir.clone(), files),
        };
        Ok(())
    }

    pub(super) fn without_marks(&self, index: &GitFile, host: &Object) -> Option<Vec<u8>> {
        let shown = self.on_marks(&index.git_dir, None, |it| {
            it.marks.shown(&index.git_dir.below(it.common_dir), host)
        });
        // Git can go on reading with the host's index. What it then writes is refused, with the reason.
        shown.ok()??
    }

    /// Brings the marks of the repository with `git_dir` up to date.
    pub(super) fn refresh_marks(&self, git_dir: &RelPath) {
        log_failure(self.on_marks(git_dir, None, |it| it.marks.refresh_all()));
        self.survey_bits(git_dir);
    }

    /// `None` if the user has no place for records.
    fn on_marks<T>(
        &self,
        git_dir: &RelPath,
        change: Option<&GitChange<'_>>,
        work: impl FnOnce(&Marking<'_>) -> std::result::Result<T, MarkError>,
    ) -> Result<Option<T>> {
        let Some(trusted) = self.trusted(git_dir)? else {
            return Ok(None);
        };
        let path = change.map_or(git_dir, |change| &change.file.path);
        self.on_marks_of(&trusted, path, change, work).map(Some)
    }

    /// A refusal names `path`.
    fn on_marks_of<T>(
        &self,
        trusted: &Trusted,
        path: &RelPath,
        change: Option<&GitChange<'_>>,
        work: impl FnOnce(&Marking<'_>) -> std::result::Result<T, MarkError>,
    ) -> Result<T> {
        let rules = self.guard.rules();
        let common_dir = &trusted.common_dir;
        let marks = Marks {
            root: &self.root,
            rules: &rules,
            repository: &trusted.repository,
            trust: &trusted.trust,
            has_index_lock: &|place| change.is_some_and(|it| it.gate.has_index_lock(&common_dir.concat(place))),
        };
        let work_trees = &|| self.work_trees(trusted, &rules);
        work(&Marking {
            marks,
            work_trees,
            common_dir,
        })
        .map_err(|error| match error {
            MarkError::Os(errno) => Error::from(errno),
            error => Reason::GitFile(error.to_string()).at(path.clone()).into(),
        })
    }
}

/// The end of the run tries again, and names what is left.
fn log_failure(outcome: Result<Option<()>>) {
    if let Err(error) = outcome {
        tracing::warn!("cannot bring the host's index up to date: {error:?}");
    }
}
