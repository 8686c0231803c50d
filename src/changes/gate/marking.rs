//! Gives the host's index its marks before an index or a ref of a caller's lands, and takes them out of what callers see.

use super::Checks;
use super::checks::{GitChange, Lands};
use crate::changes::marks::{IndexFrom, MarkError, Marks};
use crate::changes::trust::WorkTrees;
use crate::contain::door::Object;
use crate::git::index::is_shared_index;
use crate::refusals::{Error, Reason, Result};
use crate::rules::{GitFile, GitRole};
use crate::sys::path::RelPath;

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
                let marked = it
                    .marks
                    .before_ref(&file.path.below(it.common_dir), new, may_be_incomplete);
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
            it.marks.after_ref(&file.path.below(it.common_dir))
        });
        log_failure(marked);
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
        let rules = self.guard.rules();
        let common_dir = &trusted.common_dir;
        let marks = Marks {
            root: &self.root,
            rules: &rules,
            repository: &trusted.repository,
            trust: &trusted.trust,
            has_index_lock: &|place| change.is_some_and(|it| it.gate.has_index_lock(&common_dir.concat(place))),
        };
        let work_trees = &|| self.work_trees(&trusted, &rules);
        let path = change.map_or(git_dir, |change| &change.file.path);
        work(&Marking {
            marks,
            work_trees,
            common_dir,
        })
        .map(Some)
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
