//! What it takes for git to work under the rules.

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;
use rustix::rand::{GetRandomFlags, getrandom};

use super::locate::Located;
use super::{Caller, Mirror};
use crate::backing::{Owner, Stat, command_of};
use crate::error::Result;
use crate::name::{Name, RelPath};
use crate::refusal::Reason;
use crate::rules::{PRIVATE_PREFIX, vet_git_config};
use crate::tree::Kind;

const MAX_CONFIG: u64 = 1 << 20;
const MAX_INDEX: u64 = 256 << 20;

impl Mirror {
    /// How a hidden file answers a lookup by git, which would record a missing file as deleted. `None` for other
    /// callers. Git sees the metadata if that convinces it that the file is unchanged, and otherwise gets an error
    /// that it skips. The content stays refused either way.
    pub(super) fn shown_to_git(&self, caller: Caller, path: &RelPath, stat: &Stat) -> Option<bool> {
        let (_, command) = command_of(caller.pid)?;
        let is_git = command == b"git" || command.starts_with(b"git-");
        let owner_shows = self.settings.shown_owner.is_none_or(|owner| owner == Owner { uid: stat.uid, gid: stat.gid });
        is_git.then(|| stat.kind() == Kind::Dir || (owner_shows && self.index_vouches_for(path, stat)))
    }

    /// Whether the nearest repository's index holds these very times, and is young enough to be trusted on them.
    fn index_vouches_for(&self, path: &RelPath, stat: &Stat) -> bool {
        let times = [stat.ctime, stat.mtime].into_iter().flat_map(|time| [time.tv_sec as u32, time.tv_nsec as u32]);
        let entry_start: Vec<u8> = times.flat_map(u32::to_be_bytes).collect();
        let mut above = path.clone();
        let mut indexes = std::iter::from_fn(|| {
            above
                .pop()
                .then(|| self.root.dir().descend(&above)?.pin_dir(Name::new(b".git")?)?.pin(Name::new(b"index")?))
        });
        indexes.find_map(|index| index.ok()).is_some_and(|index| {
            index.stat().is_ok_and(|written| written.mtime.tv_sec > stat.mtime.tv_sec)
                && index.read_all(MAX_INDEX).is_ok_and(|index| memchr::memmem::find(&index, &entry_start).is_some())
        })
    }

    /// Whether the git config under `name` may be replaced by `new`, which is empty for a removal.
    pub(super) fn vet_config(&self, dir: &Located, name: Name<'_>, new: &[u8]) -> Result<()> {
        let old = match dir.dir.pin(name).and_then(|config| config.read_all(MAX_CONFIG)) {
            Err(Errno::NOENT) => Vec::new(),
            old => old?,
        };
        vet_git_config(&old, new).map_err(|problem| Reason::GitConfig(problem).at(dir.path.join(name)).into())
    }

    /// Renames a file onto a git config, by way of a private copy of the content that was checked. Descriptors,
    /// mappings and hard links of the original therefore cannot change the config afterwards.
    pub(super) fn land_config(
        &self,
        (from, name): (&Located, Name<'_>),
        (to, config): (&Located, Name<'_>),
        flags: RenameFlags,
    ) -> Result<()> {
        let source = from.dir.pin(name)?;
        let (stat, content) = (source.stat()?, source.read_all(MAX_CONFIG)?);
        self.vet_config(to, config, &content)?;

        let mut random = [0; 8];
        getrandom(&mut random, GetRandomFlags::empty())?;
        let private = format!("{PRIVATE_PREFIX}{:x}", u64::from_ne_bytes(random));
        let private = Name::new(private.as_bytes())?;
        let owner = Owner { uid: stat.uid, gid: stat.gid };
        let copy = self.creator.run(owner, 0, || to.dir.create(private, OFlags::WRONLY, stat.mode & 0o777))?;
        if let Err(errno) = copy.write_all(&content).and_then(|()| to.dir.rename(private, &to.dir, config, flags)) {
            let _ = to.dir.unlink(private);
            return Err(errno.into());
        }
        // The config has landed, so the rename has happened whatever becomes of the original.
        let _ = from.dir.unlink(name);
        Ok(())
    }
}
