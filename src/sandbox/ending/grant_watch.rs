//! Follows one directory that the command is given, from before the command starts until it has ended.

use super::git_warnings::warning;
use crate::changes::diff::{counted, tally};
use crate::changes::hold::on_host::{HeldReview, head_of};
use crate::changes::hold::{CANNOT_READ, HeldChange};
use crate::config::Config;
use crate::contain::door::Root;
use crate::rules::scan::RepositoryWatch;
use crate::sandbox::view::grants::{Grant, Grants, Role};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::{Escaped, Selection};

/// How many held changes are named.
const SHOWN: usize = 20;

pub struct GrantWatch {
    /// The host may move the directory during the run. Its stores go with it, so the ending must not speak of whatever
    /// has taken its place.
    pub at_start: Root,
    /// The state of its repository, if the command can change that.
    pub repository: Option<RepositoryWatch>,
    /// Its mount's configuration, if the command's changes to guarded files are held.
    holding: Option<Config>,
    /// With `holding`, the commit that it was at.
    head: Option<String>,
}

impl GrantWatch {
    pub fn start(grant: &Grant, grants: &Grants, config: &Config) -> Outcome<Self> {
        let mut watch = Self {
            at_start: Root::open(&grant.path, false)?,
            repository: None,
            holding: None,
            head: None,
        };
        // Nothing reaches the root of an overlay before `apply`, and what an overlay holds is in its own summary.
        if !grant.writable || (grant.role == Role::Root && config.mount.overlay.is_some()) {
            return Ok(watch);
        }
        let work_tree = match grant.role {
            // The repository of a linked worktree also holds the index of the main one.
            Role::Repository if grant.path.ends_with(".git") => grant.path.parent(),
            _ => Some(grant.path.as_path()),
        };
        watch.repository = work_tree.map(|dir| RepositoryWatch::start(dir, config.mount.cross_mounts));
        if config.mount.hold {
            watch.head = head_of(&grant.path);
            watch.holding = Some(grants.config_for(grant, config)?);
        }
        Ok(watch)
    }

    /// The directory, with the path that it has now. `None` if it was deleted.
    pub fn now(&self) -> Option<Root> {
        let copy = rustix::io::fcntl_dupfd_cloexec(&**self.at_start.dir().object(), 0).ok()?;
        let now = Root::from_fd(copy, false).ok()?;
        (now.stat().nlink > 0).then_some(now)
    }

    /// A sentence for the user, if it has moved.
    pub fn moved(&self) -> Option<String> {
        let now = self.now().filter(|now| now.path() != self.at_start.path())?;
        Some(format!(
            "{} was moved to {}, and from then on the command could not use it",
            Escaped::path(self.at_start.path()),
            Escaped::path(now.path())
        ))
    }

    /// Gives `note` what is held, and what got into git if `git_changed`. Returns the review if anything is held.
    pub fn tell_held(&self, git_changed: bool, note: &dyn Fn(&str)) -> Outcome<Option<HeldReview>> {
        let (Some(config), Some(now)) = (&self.holding, self.now()) else {
            return Ok(None);
        };
        let Some(review) = config.held_review(now.path())? else {
            return Ok(None);
        };
        let changes = review.changes(&Selection::default())?;
        let root = Escaped::path(now.path());
        if git_changed {
            let headline = format!("your own git may change guarded files in {root}");
            warning(&headline, &review.differing_in_git(self.head.as_deref())).inspect(|text| note(text));
        }
        if changes.is_empty() {
            return Ok(None);
        }
        let waiting = changes.len();
        let new = review.new_among(changes).or_failed(CANNOT_READ)?;
        let how = review.how_to_review();
        if new.is_empty() {
            note(&format!(
                "still held in {root}: {}; {how}",
                counted(waiting, "earlier change")
            ));
            return Ok(Some(review));
        }
        let entries = Vec::from_iter(new.iter().map(HeldChange::entry));
        let mut headline = format!("held in {root}: {}", tally(&entries));
        if waiting > new.len() {
            headline += &format!(", besides {}", counted(waiting - new.len(), "earlier one"));
        }
        let listed = super::list(&headline, entries.iter().take(SHOWN), entries.len());
        note(&format!("{listed}\n  {how}"));
        Ok(Some(review))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::tests::User;

    #[test]
    fn a_root_is_followed_when_another_takes_its_place() {
        let user = User::new();
        let grants = user.grants("").unwrap();
        let watch = GrantWatch::start(grants.root(), &grants, &user.config("")).unwrap();
        assert!(watch.moved().is_none());
        std::fs::rename(user.root.path(), user.path("moved")).unwrap();
        std::fs::create_dir(user.root.path()).unwrap();
        assert_eq!(watch.now().unwrap().path(), user.path("moved"));
        assert!(watch.moved().is_some());
        std::fs::remove_dir(user.path("moved")).unwrap();
        assert!(watch.now().is_none());
    }
}
