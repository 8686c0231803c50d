//! Writes held changes to the root. Everything is checked first, and what lands is a copy of what was checked.
//!
//! The store keeps a change until the root has it on disk, and what has landed no longer differs. So after a kill, the
//! next run simply finds fewer changes.

use foldhash::HashMap;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::record::{Content, HeldEntry, HeldTable, HostVersion, LogStep, StoredRelPath};
use super::{HeldChange, Holding, ObeyedFiles, content};
use crate::changes::diff::{Conflict, Contents, Item};
use crate::changes::landing::RootWriter;
use crate::changes::trees;
use crate::contain::door::{AllowedTargets, Dir, Surroundings, Unguarded};
use crate::contain::link::{Verdict, World};
use crate::sys::backing::{Kind, Stat};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, Name, RelPath};

/// Why a change does not land.
pub enum Obstacle {
    /// `--force` does not lift it.
    Refused(String),
    NeedsForce(String),
}

/// The root as it will be.
struct RootAfterAccept<'a> {
    changes: HashMap<&'a RelPath, &'a HeldChange>,
    present: Surroundings<'a>,
}

impl World for RootAfterAccept<'_> {
    fn link_at(&self, path: &RelPath) -> Option<Vec<u8>> {
        match self.changes.get(path) {
            Some(change) => change.new.as_ref()?.link.clone(),
            None => self.present.link_at(path),
        }
    }

    fn allows(&self, target: &RelPath) -> bool {
        self.present.allows(target)
    }
}

impl Holding {
    /// What stands in the way of `changes`. Links may name the `allowed` files outside the root.
    pub fn obstacles(
        &self,
        changes: &[HeldChange],
        allowed: &AllowedTargets,
    ) -> rustix::io::Result<Vec<(RelPath, Obstacle)>> {
        let future = RootAfterAccept {
            changes: changes.iter().map(|change| (&change.path, change)).collect(),
            present: Surroundings {
                root: &self.root,
                allowed,
                guard: None,
            },
        };
        let contents = self.contents(changes);
        let unseen = |table: &HeldTable| HashMap::from_iter(changes.iter().map(|it| (&it.path, table.why_unseen(it))));
        let unseen = self.store.table(unseen)?;
        let obstacle = |change: &HeldChange| {
            if change.is_damaged {
                return change.remark().map(|why| Obstacle::Refused(format!("{why}; drop it")));
            }
            if let Some(why) = unseen[&change.path] {
                return Some(Obstacle::Refused(why.into()));
            }
            if let Err(why) = self.check_change(change, &future) {
                return Some(Obstacle::Refused(why));
            }
            if let Some(why) = change.remark() {
                return Some(Obstacle::NeedsForce(why));
            }
            let is_open = change.old.as_ref().is_some_and(|old| old.is_being_written(&self.root));
            let conflict = change.conflict.or(is_open.then_some(Conflict::Open));
            match (conflict, change.replaces_secret) {
                (Some(conflict), false) => Some(conflict.to_string()),
                (Some(conflict), true) => Some(format!("{conflict}, and it is hidden")),
                (None, true) if change.new.is_some() => Some("it would replace a hidden file".into()),
                (None, true) => Some("it would delete a hidden file".into()),
                // One NUL byte would otherwise take a script past the review.
                (None, false) => contents
                    .texts(None, change.new.as_ref())
                    .err()
                    .map(|why| format!("no diff can show it: {why}")),
            }
            .map(Obstacle::NeedsForce)
        };
        Ok(Vec::from_iter(
            changes
                .iter()
                .filter_map(|change| Some((change.path.clone(), obstacle(change)?))),
        ))
    }

    fn check_change(&self, change: &HeldChange, future: &RootAfterAccept<'_>) -> Result<(), String> {
        let path = &change.path;
        for item in [&change.old, &change.new].into_iter().flatten() {
            if let Some(ruling) = self.guard.ruling(path, item.stat.kind()) {
                return Err(format!("it is under the rule {}", ruling.rule));
            }
        }
        let Some(new) = &change.new else { return Ok(()) };
        if !change.content.as_ref().is_some_and(Content::is_known) {
            return Err(format!(
                "it cannot be read, or is larger than {} GiB",
                content::MAX_FILE >> 30
            ));
        }
        // A mount lets no caller make these, but it does copy one of the host's that a caller changes.
        if new.stat.is_device() || new.stat.is_setid() {
            return Err("it is a device, setuid or setgid".into());
        }
        self.check_destination(change)?;
        let Some(text) = &new.link else { return Ok(()) };
        let dir = path.split_last().map(|(dir, _)| dir).unwrap_or_default();
        match self.scope.judge_new(&dir, text, future) {
            Verdict::Verbatim(_) | Verdict::Allowed(_) => Ok(()),
            _ => Err(format!(
                "its target {} may lead out of the root; if that is a file you trust, name its directory with \
                 --allow-link-to",
                Escaped(text)
            )),
        }
    }

    /// The held file was not made to replace what the host has put there since, so not even `--force` may decide that.
    fn check_destination(&self, change: &HeldChange) -> Result<(), String> {
        let was_link = matches!(
            change.entry.as_ref().map(|entry| &entry.host),
            Some(HostVersion::File { content, .. }) if FileType::from_raw_mode(content.mode).is_symlink()
        );
        match change.old.as_ref().map(|old| old.stat.kind()) {
            Some(Kind::Dir) if change.conflict.is_some() => {
                return Err("the host has a directory there; remove that, or drop this path".into());
            }
            Some(Kind::Link) if change.conflict.is_some() && !was_link => {
                return Err("it has become a symlink in the root; remove that link, or drop this path".into());
            }
            _ => {}
        }
        let mut above = change.path.clone();
        while above.pop() && !above.is_root() {
            if matches!(self.on_host(&above), Ok(Some((_, stat))) if stat.kind() != Kind::Dir) {
                return Err(format!(
                    "{} is no directory in the root any more",
                    Escaped(above.bytes())
                ));
            }
        }
        Ok(())
    }

    /// Lands `changes`. Neither they nor the files that are `obeyed` through them have an obstacle that stands.
    pub fn accept(&self, changes: &[HeldChange], obeyed: &ObeyedFiles<'_>) -> Outcome {
        self.accept_all(changes)?;
        obeyed.confirm_unchanged()?;
        // If this fails, the next mount does it.
        let _ = self.tidy();
        Ok(())
    }

    fn accept_all(&self, changes: &[HeldChange]) -> Outcome {
        // No mount moves a directory meanwhile, so each link lands at the depth that was checked.
        let _serial = self.serial.lock().or_failed("cannot lock the root")?;
        let writing = self.write().or_failed("cannot lock the held changes")?;
        // In reverse, a directory is removed after all that it holds.
        for change in changes.iter().rev() {
            let forget = || {
                let landed = LogStep::put(&change.path, self.entry_once_landed(change)?);
                writing.commit(vec![landed, LogStep::Unshown(StoredRelPath(change.path.clone()))])
            };
            self.accept_one(change).and_then(|()| forget()).map_err(|errno| {
                let cause = match errno {
                    Errno::STALE => "it has just changed".into(),
                    errno => errno.to_string(),
                };
                Failure::failed(format!("cannot accept {}: {cause}", Escaped(change.path.bytes())))
                    .remedy("nothing is lost: rootbound held lists what still waits")
            })?;
        }
        Ok(())
    }

    /// A caller may have the held file open, or open it at this very moment. So it stays, as the unchanged stand-in for
    /// what has landed, and whatever is still written to it is a new change. It goes when no mount is left.
    fn entry_once_landed(&self, change: &HeldChange) -> rustix::io::Result<Option<HeldEntry>> {
        let (Some(entry), Some(content), Some(new)) = (&change.entry, &change.content, &change.new) else {
            return Ok(None);
        };
        if entry.host == HostVersion::Earlier || self.held_as(&change.path, new.stat.kind()).is_none() {
            return Ok(None);
        }
        // With this stamp, a secret is hidden again unless a caller goes on writing to it.
        let mut host = HostVersion::File {
            stamp: 0,
            content: content.clone(),
            config: None,
        };
        if let Some((object, stat)) = self.on_host(&change.path)?
            && !entry.secret
            && Content::of(&object, &stat) == *content
        {
            host = self.version_of(&change.path, &object, &stat);
        }
        Ok(Some(HeldEntry { host, ..entry.clone() }))
    }

    fn accept_one(&self, change: &HeldChange) -> rustix::io::Result<()> {
        let path = &change.path;
        self.root.check()?;
        if change.entry.is_some() && self.store.entry(path)? != change.entry {
            return Err(Errno::STALE);
        }
        if let Some(mode) = change.entry.as_ref().and_then(HeldEntry::new_mode) {
            return self.accept_mode(change, mode);
        }
        match (&change.new, &change.old) {
            (Some(new), _) => self.land_checked(change, new)?,
            (None, Some(old)) => match self.writer().delete(path, old) {
                // What the host has added there is not the caller's to delete.
                Err(Errno::NOTEMPTY) => {}
                removed => removed?,
            },
            (None, None) => {}
        }
        self.root.dir().descend_to_parent(path)?.0.sync()
    }

    fn land_checked(&self, change: &HeldChange, new: &Item) -> rustix::io::Result<()> {
        let file = change.entry.as_ref().and_then(|entry| entry.file.as_ref());
        let (held, _) = self.store.file(file.ok_or(Errno::NOENT)?)?;
        self.make_parents(&change.path)?;
        let copy_checked = |dir: &Dir, name: Name<'_>| {
            let copy = trees::copy_content(&held, &new.stat, dir, name)?;
            // A caller may have the held file open, so it is the copy that has to be what was checked.
            let copied = Stat {
                mode: new.stat.mode,
                ..copy.stat()?
            };
            let link = (copied.kind() == Kind::Link).then(|| copy.read_link()).transpose()?;
            if change.content != Some(Content::of(&copy, &copied)) || link != new.link {
                return Err(Errno::STALE);
            }
            copy.take_owner_and_mode(&new.stat)?;
            copy.copy_times(&new.stat)?;
            if copied.is_regular() {
                rustix::fs::fsync(&copy)?;
            }
            Ok(())
        };
        let (path, old) = (&change.path, change.old.as_ref());
        self.staging(path, |staged| {
            self.writer().put(path, old, staged, |dir| copy_checked(dir, staged))
        })
    }

    /// [`Self::accept`] has the serial lock.
    fn writer(&self) -> RootWriter<'_> {
        RootWriter {
            root: &self.root,
            serial: None,
        }
    }

    /// The host sees no file in a directory that has only held ones, and may have removed it, as `git clean` does.
    fn make_parents(&self, path: &RelPath) -> rustix::io::Result<()> {
        let step = |dir: Dir, name: Name<'_>| {
            if dir.find(name)?.is_none() {
                dir.make_dir(name, 0o777)?;
                let above = dir.object().stat()?;
                let _ = dir.pin(name)?.chown(Some(above.uid), Some(above.gid));
            }
            dir.pin_dir(name)
        };
        let mut parents = path.names().take(path.depth() - 1);
        parents.try_fold(self.root.dir().clone(), step).map(drop)
    }
}
