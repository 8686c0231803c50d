//! Applies the checks on refs and on unfinished commands to one change, in a mount or in a plan.

use gix_hash::Kind as HashKind;

use super::checks::Checks;
use super::prospects::{Commits, NamesOnly};
use super::stand_ins::MAX_SIZE;
use super::unfinished::{self, Prospects};
use super::{refs, withheld};
use crate::contain::door::Object;
use crate::git::refs::RefError;
use crate::git::{Repository, read_file, repository_of_worktree};
use crate::refusals::{Reason, Result};
use crate::rules::{GitFile, GitRole};

/// The rest of a rebase depends on these. If one is withheld, the host's git must not go on without it.
const PREMISES: [&str; 5] = ["autostash", "head-name", "strategy", "strategy_opts", "update-refs"];

const UNFINISHED: &str = "your git would obey it, unreviewed; finish or abort that git command in the overlay first";

impl Checks {
    /// What the host gets in place of the `new` content of `file`, if that is something else.
    pub(super) fn harmless_form(&self, file: &GitFile, new: &[u8]) -> Result<Option<Vec<u8>>> {
        let refuse = |why: &str| Reason::GitFile(why.into()).at(file.path.clone());
        let root = self.root.dir();
        if file.role == GitRole::Reftable {
            self.check_tables(file, new).map_err(|why| refuse(&why))?;
        }
        let old = || read_file(root, &file.path, MAX_SIZE).ok().flatten().unwrap_or_default();
        let form = self.with_prospects(file, |prospects| form_for_host(file, old, new, prospects));
        let form = form.map_err(refuse)?;
        let lacks_premise = || {
            let mut premises = PREMISES.iter().map(|name| file.path.parent().with(name));
            file.name.is_named("git-rebase-todo") && premises.any(|path| withheld::is_withheld(root, &path))
        };
        Ok(form.or_else(|| lacks_premise().then(|| withheld::wrap(&file.name, new))))
    }

    fn with_prospects<T>(&self, file: &GitFile, judge: impl FnOnce(&dyn Prospects) -> T) -> T {
        let rules = self.guard.rules();
        let names = NamesOnly::new(&rules, &self.root, file);
        let may_name_commits = matches!(file.role, GitRole::Unfinished | GitRole::Reftable);
        match may_name_commits.then(|| self.open_repository(file)).flatten() {
            Some(repository) => judge(&Commits::new(names, &repository, None)),
            None => judge(&names),
        }
    }

    fn open_repository(&self, file: &GitFile) -> Option<Repository<'static>> {
        let common = repository_of_worktree(&file.git_dir).unwrap_or_else(|| file.git_dir.clone());
        let place = file.git_dir.below(&common);
        let all = Repository::at(self.root.dir().descend(&common).ok()?)
            .worktrees()
            .ok()?;
        all.into_iter()
            .find(|(at, _)| *at == place)
            .map(|(_, repository)| repository)
    }

    /// A table cannot be landed in part, and all later refs would depend on it. So it is refused.
    fn check_tables(&self, file: &GitFile, new: &[u8]) -> std::result::Result<(), String> {
        let common = repository_of_worktree(&file.git_dir).unwrap_or_else(|| file.git_dir.clone());
        let unknown = |error: RefError| format!("its refs cannot be checked: {error}");
        let dir = self
            .root
            .dir()
            .descend(&common)
            .map_err(|errno| unknown(errno.into()))?;
        let repository = Repository::at(dir);
        // Git lists no symbolic ref that leads nowhere, but a table spells out its target. The user's own replacements are
        // spelled out too, when git joins tables.
        if refs::mentions_replacement(new) && !refs::has_replacement(&repository.all_refs().unwrap_or_default()) {
            return Err(refs::REPLACEMENT.into());
        }
        let moves = repository
            .moves_if(&file.path.below(&common), Some(new))
            .map_err(unknown)?;
        Ok(moves.iter().try_for_each(refs::check_move)?)
    }

    /// What callers see of the `host`'s file of an unfinished command, if that is something else.
    pub(super) fn unwrapped(&self, host: &Object) -> Option<Vec<u8>> {
        withheld::unwrap(&host.read_all(withheld::MAX_STATE).ok()?)
    }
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
        GitRole::SharedIndex => (!is_named_by_hash(file, new)).then(Vec::new),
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

fn is_named_by_hash(file: &GitFile, content: &[u8]) -> bool {
    let is_it = |hash: HashKind| {
        let (body, end) = content.split_at_checked(content.len().checked_sub(hash.len_in_bytes())?)?;
        let mut hasher = gix_hash::hasher(hash);
        hasher.update(body);
        let id = hasher.try_finalize().ok()?;
        Some(id.as_bytes() == end && file.name.is_named(&format!("sharedindex.{id}")))
    };
    [HashKind::Sha1, HashKind::Sha256]
        .into_iter()
        .any(|hash| is_it(hash) == Some(true))
}
