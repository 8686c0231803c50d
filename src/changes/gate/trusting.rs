//! Tells a repository's record what callers bring, and tells holding when git has moved on.

use std::sync::Arc;

use rustix::io::Errno;

use super::Checks;
use crate::changes::marks::may_bring_awaited;
use crate::changes::trust::{Trust, WorkTrees};
use crate::contain::door::Object;
use crate::git::{ObjectRole, Repository, repository_of_worktree};
use crate::refusals::{Error, Reason, Result};
use crate::rules::{GitFile, GitRole, ObjectFile, Rules};
use crate::sys::path::{RelPath, absolute_spelling};

/// A repository in the root, as its main worktree has it.
pub(super) struct Trusted {
    pub repository: Repository<'static>,
    /// The path in the root of the directory with its objects and branches.
    pub common_dir: RelPath,
    pub trust: Arc<Trust>,
}

impl Checks {
    /// The repository to which `git_dir` belongs. `None` if the user has no place for records.
    pub(super) fn trusted(&self, git_dir: &RelPath) -> Result<Option<Trusted>> {
        self.trusted_at(repository_of_worktree(git_dir).unwrap_or_else(|| git_dir.clone()))
    }

    fn trusted_at(&self, common_dir: RelPath) -> Result<Option<Trusted>> {
        let Some(records) = &self.trust else { return Ok(None) };
        let repository = Repository::at(self.root.dir().descend(&common_dir)?);
        let trust = records.of(&repository).map_err(|errno| match errno {
            Errno::BADMSG => Error::from(Reason::GitFile(records.explain(&repository, errno)).at(common_dir.clone())),
            errno => errno.into(),
        })?;
        Ok(Some(Trusted {
            repository,
            common_dir,
            trust,
        }))
    }

    /// All that `trusted` has in the root.
    pub(super) fn work_trees<'a>(&'a self, trusted: &Trusted, rules: &'a Rules) -> WorkTrees<'a> {
        WorkTrees::of_git_dir(rules, &self.root, &self.guard.survey, &trusted.common_dir)
    }

    /// Notes the objects that `content` brings into a repository, before it gets the name of `file`.
    pub fn note_objects(&self, file: &ObjectFile, content: &Object) -> Result<()> {
        if !matches!(
            file.role,
            ObjectRole::Loose(_) | ObjectRole::Pack | ObjectRole::PackIndex
        ) {
            return Ok(());
        }
        // Git reads no objects in a linked worktree's directory, until a rename makes that a repository of its own.
        let Some(mut trusted) = self.trusted_at(file.store.parent())? else {
            return Ok(());
        };
        let pack = || Some(self.root.dir().inspect(&file.pack()).ok()?.0);
        (trusted.trust).note_file(&trusted.repository, &file.role, content, pack)?;
        if may_bring_awaited(&trusted.trust, &file.role)? {
            let path = file.path.below(&trusted.common_dir);
            trusted.repository = trusted.repository.with_file(path, content.pin_again()?);
            self.mark_for_object(&trusted, &file.path)?;
        }
        Ok(())
    }

    /// Notes what the commits add that callers have brought, before the ref in `file` can lead to one.
    pub(super) fn examine_commits(&self, file: &GitFile) -> Result<()> {
        if file.role != GitRole::Index
            && let Some(trusted) = self.trusted(&file.git_dir)?
            && trusted.trust.is_behind()?
        {
            let rules = self.guard.rules();
            let work_trees = self.work_trees(&trusted, &rules);
            trusted.trust.catch_up(&trusted.repository, &work_trees)?;
        }
        Ok(())
    }

    /// Lets holding land what the new `file` shows to be the host's own.
    pub(super) fn settle_held(&self, file: &GitFile) {
        let name = file.name.bytes();
        let may_move_head = name == b"HEAD" || name.starts_with(b"refs/heads/") || name == b"reftable/tables.list";
        if let Some(holding) = &self.holding
            && (file.role == GitRole::Index || may_move_head)
        {
            holding.git_has_changed();
        }
    }

    /// Notes how the host has left the root's own repository. Call it before the first request.
    pub fn note_start(&self) {
        if let Some(records) = &self.trust
            && let Some(top) = absolute_spelling(self.root.path())
            && let Some(repository) = self.git_places.repository_at(&top, &|_| false)
            && let Ok(trust) = records.of(&repository)
        {
            let rules = self.guard.rules();
            // If this fails, so does the first change to the repository, which says why.
            let _ = trust.note_places(&WorkTrees::new(&rules, &self.root, vec![RelPath::default()]));
            self.survey_bits(&RelPath::default().with(".git"));
        }
    }
}
