//! Follows one directory that the command is given, from before the command starts until it has ended.

use crate::changes::diff::{counted, tally};
use crate::changes::findings::{GitReview, Search, Watch};
use crate::changes::hold::on_host::HeldReview;
use crate::changes::hold::{CANNOT_READ, HeldChange};
use crate::config::Config;
use crate::contain::door::Root;
use crate::rules::scan::{Finding, cannot_tell};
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
    pub repository: Option<Watch>,
    /// Its mount's configuration.
    config: Config,
    /// Whether the command's changes to guarded files are held.
    holds: bool,
    /// Whether it is only the repository of a linked worktree.
    is_repository: bool,
}

impl GrantWatch {
    pub fn start(grant: &Grant, grants: &Grants, config: &Config) -> Outcome<Self> {
        let mut watch = Self {
            at_start: Root::open(&grant.path, false)?,
            repository: None,
            config: grants.config_for(grant, config)?,
            holds: false,
            is_repository: grant.role == Role::Repository,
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
        let rules = [watch.config.mount.rules()];
        watch.repository = work_tree.map(|dir| Watch::start(dir, config.mount.cross_mounts, &rules));
        watch.holds = config.mount.hold;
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

    /// The unreviewed versions that its repositories have, whichever run they came from.
    pub fn unreviewed_in_git(&self, now: &Root) -> Vec<Finding> {
        // The findings of a linked worktree cover its repository.
        if self.is_repository {
            return Vec::new();
        }
        let review = (self.config.for_root(now, now.path())).and_then(|config| GitReview::new(now, &config));
        review.map_or_else(
            |failure| vec![cannot_tell(&failure.message)],
            |it| it.findings(Search::Known),
        )
    }

    /// Gives `note` what is held. Returns the review if anything is.
    pub fn tell_held(&self, note: &dyn Fn(&str)) -> Outcome<Option<HeldReview>> {
        let Some(now) = self.now().filter(|_| self.holds) else {
            return Ok(None);
        };
        let Some(review) = self.config.held_review(now.path())? else {
            return Ok(None);
        };
        let changes = review.changes(&Selection::default())?;
        let root = Escaped::path(now.path());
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
