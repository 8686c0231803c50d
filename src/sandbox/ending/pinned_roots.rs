//! Follows the directories that the command is given, since the host may move one during the run. Their stores go with
//! them, so the ending must not speak of whatever has taken their place.

use std::path::{Path, PathBuf};

use crate::contain::door::Root;
use crate::sandbox::view::grants::Grants;
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

pub struct PinnedRoots(Vec<Root>);

impl PinnedRoots {
    pub fn pin(grants: &Grants) -> Outcome<Self> {
        let pinned = grants.iter().map(|grant| Root::open(&grant.path, false));
        pinned.collect::<Outcome<_>>().map(Self)
    }

    /// The directory that was at `path` when the run began, with the path that it has now. `None` if it was deleted.
    pub fn of(&self, path: &Path) -> Option<Root> {
        let pinned = self.0.iter().find(|root| root.path() == path)?;
        let copy = rustix::io::fcntl_dupfd_cloexec(&**pinned.dir().object(), 0).ok()?;
        let now = Root::from_fd(copy, false).ok()?;
        (now.stat().nlink > 0).then_some(now)
    }

    pub fn path_of(&self, path: &Path) -> Option<PathBuf> {
        self.of(path).map(|root| root.path().into())
    }

    /// A sentence on each one that has moved.
    pub fn moves(&self) -> Vec<String> {
        let sentence = |root: &Root| {
            let now = self.path_of(root.path()).filter(|now| now != root.path())?;
            Some(format!(
                "{} was moved to {}, and from then on the command could not use it",
                Escaped::path(root.path()),
                Escaped::path(&now)
            ))
        };
        self.0.iter().filter_map(sentence).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::tests::User;

    #[test]
    fn a_root_is_followed_when_another_takes_its_place() {
        let user = User::new();
        let pinned = PinnedRoots::pin(&user.grants("").unwrap()).unwrap();
        assert!(pinned.moves().is_empty());
        std::fs::rename(user.root.path(), user.path("moved")).unwrap();
        std::fs::create_dir(user.root.path()).unwrap();
        assert_eq!(pinned.path_of(user.root.path()), Some(user.path("moved")));
        assert_eq!(pinned.moves().len(), 1);
        std::fs::remove_dir(user.path("moved")).unwrap();
        assert_eq!(pinned.path_of(user.root.path()), None);
    }
}
