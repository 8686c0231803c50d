//! Applies the checks on refs and on unfinished commands to one change, in a mount or in a plan.

use super::checks::Checks;
use super::prospects::{Commits, NamesOnly};
use super::stand_ins::MAX_SIZE;
use super::unfinished::{self, Prospects, Use};
use super::{refs, withheld};
use crate::changes::trust::WorkTrees;
use crate::contain::door::Object;
use crate::git::index::is_shared_index;
use crate::git::refs::RefError;
use crate::git::{Repository, read_file, repository_of_worktree};
use crate::refusals::{Reason, Result};
use crate::rules::{GitFile, GitRole};
use crate::sys::path::RelPath;

/// The rest of a rebase depends on these. If one is withheld, the host's git must not go on without it.
const PREMISES: [&str; 5] = ["autostash", "head-name", "strategy", "strategy_opts", "update-refs"];

const UNFINISHED: &str = "your git would obey it, unreviewed; finish or abort that git command in the overlay first";

const AUTOSTASH: &str = "the host's next commit would apply a stash with unreviewed content; use git stash instead";

impl Checks {
    /// What the host gets in place of the `new` content of `file`, if that is something else.
    pub(super) fn harmless_form(&self, file: &GitFile, new: &[u8]) -> Result<Option<Vec<u8>>> {
        let refuse = |why: &str| Reason::GitFile(why.into()).at(file.path.clone());
        let root = self.root.dir();
        let old = || read_file(root, &file.path, MAX_SIZE).ok().flatten().unwrap_or_default();
        let rules = self.guard.rules();
        let names = NamesOnly::new(&rules, &self.root, file);
        let form = if matches!(file.role, GitRole::Unfinished | GitRole::Reftable) {
            let common_dir = repository_of_worktree(&file.git_dir).unwrap_or_else(|| file.git_dir.clone());
            let repository = Repository::at(root.descend(&common_dir)?);
            let trust = self.trusted(&file.git_dir)?.map(|it| it.trust);
            let work_trees = WorkTrees::of_git_dir(&rules, &self.root, &self.guard.survey, &common_dir);
            let commits = Commits::new(names, work_trees, &repository, trust.as_deref());
            if file.role == GitRole::Reftable {
                check_table(&repository, &file.path.below(&common_dir), new, &commits).map_err(|why| refuse(&why))?;
            }
            form_for_host(file, old, new, &commits)
        } else {
            form_for_host(file, old, new, &names)
        };
        let form = form.map_err(refuse)?;
        let lacks_premise = || {
            let mut premises = PREMISES.iter().map(|name| file.path.parent().with(name));
            file.name.is_named("git-rebase-todo") && premises.any(|path| withheld::is_withheld(root, &path))
        };
        Ok(form.or_else(|| lacks_premise().then(|| withheld::wrap(&file.name, new))))
    }

    /// What callers see of the `host`'s file of an unfinished command, if that is something else.
    pub(super) fn unwrapped(&self, host: &Object) -> Option<Vec<u8>> {
        withheld::unwrap(&host.read_all(withheld::MAX_STATE).ok()?)
    }
}

/// Why the table or list at `path` in `repository` may not get the content `new`. A table cannot land in part, and all later
/// refs would depend on it, so it is never held.
fn check_table(
    repository: &Repository<'_>,
    path: &RelPath,
    new: &[u8],
    prospects: &dyn Prospects,
) -> std::result::Result<(), String> {
    // Git lists no symbolic ref that leads nowhere, but a table spells out its target.
    if refs::mentions_replacement(new) && !has_known_replacements(repository, &path.parent()) {
        return Err(refs::REPLACEMENT.into());
    }
    let unknown = |error: RefError| format!("its refs cannot be checked: {error}");
    let moves = repository.moves_if(path, Some(new)).map_err(unknown)?;
    moves.iter().try_for_each(refs::check_move)?;
    match repository.autostash_if(path, Some(new)).map_err(unknown)? {
        Some(stash) if prospects.brings_unreviewed(Some(stash), Use::Stash) => Err(AUTOSTASH.into()),
        _ => Ok(()),
    }
}

/// Whether the user has, or has had, a replacement in the `tables`. Git spells that out again when it joins them.
fn has_known_replacements(repository: &Repository<'_>, tables: &RelPath) -> bool {
    let dir = repository.common_dir();
    let names = dir
        .descend(tables)
        .and_then(|tables| tables.names())
        .unwrap_or_default();
    let mut contents = names
        .iter()
        .filter_map(|(name, _)| read_file(dir, &tables.join(name.as_name()), MAX_SIZE).ok()?);
    contents.any(|table| refs::mentions_replacement(&table))
        || repository.all_refs().is_ok_and(|it| refs::has_replacement(&it))
}

/// What the host gets if a caller gives `file` the content `new`, where that is something else. The error says why it gets
/// nothing. `old` gives the host's present content.
fn form_for_host(
    file: &GitFile,
    old: impl FnOnce() -> Vec<u8>,
    new: &[u8],
    prospects: &dyn Prospects,
) -> std::result::Result<Option<Vec<u8>>, &'static str> {
    Ok(match file.role {
        GitRole::Ref => refs::check_value(new).map(|()| None)?,
        GitRole::PackedRefs => {
            let old = std::cell::LazyCell::new(old);
            let kept = refs::without_new_replacements(|| old.to_vec(), new);
            // Git reads some lines that it would not write, and those have not been taken out.
            if kept
                .as_ref()
                .is_some_and(|kept| refs::without_new_replacements(|| old.to_vec(), kept).is_some())
            {
                return Err(refs::REPLACEMENT);
            }
            kept
        }
        // An index names this file by a hash, and git does not compute that when it reads it. It stops at an empty one.
        GitRole::SharedIndex => (!is_shared_index(file.name.bytes(), new)).then(Vec::new),
        GitRole::Unfinished if file.name.is_named("MERGE_RR") => {
            Some(unfinished::harmless_conflicts(new, prospects)).filter(|kept| kept != new)
        }
        GitRole::Unfinished if unfinished::is_harmless(&file.name, &old(), new, prospects) => None,
        GitRole::Unfinished if new.len() as u64 > withheld::MAX_STATE / 4 => return Err("it is too large"),
        GitRole::Unfinished => Some(withheld::wrap(&file.name, new)),
        GitRole::Index | GitRole::Reftable | GitRole::Draft => None,
    })
}

/// Why the host must not get `new` just as it is. What has the withheld form already is harmless.
pub fn check_as_it_is(
    file: &GitFile,
    old: impl FnOnce() -> Vec<u8>,
    new: &[u8],
    prospects: &dyn Prospects,
) -> std::result::Result<(), &'static str> {
    let is_withheld = withheld::unwrap(new).is_some_and(|content| withheld::wrap(&file.name, &content) == new);
    match (form_for_host(file, old, new, prospects)?, file.role) {
        (None, _) => Ok(()),
        (Some(_), GitRole::Unfinished) if is_withheld => Ok(()),
        (Some(_), GitRole::Unfinished) => Err(UNFINISHED),
        (Some(_), _) => Err(refs::REPLACEMENT),
    }
}
