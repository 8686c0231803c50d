//! What it takes for git to work under the rules.

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;
use rustix::rand::{GetRandomFlags, getrandom};

use super::files::{Io, Opened};
use super::locate::Located;
use super::lookup::Seen;
use super::{Caller, Entry, HandleId, Mirror, NewMode};
use crate::backing::{Dir, Owner, Stat, command_of};
use crate::error::{Error, Result};
use crate::path::{Name, RelPath, components};
use crate::refusal::Reason;
use crate::rules::{Access, PRIVATE_PREFIX, vet_git_config};
use crate::tree::{Kind, Slot};

const MAX_CONFIG: u64 = 1 << 20;
const MAX_INDEX: u64 = 256 << 20;

impl Mirror {
    /// How a hidden file answers a lookup by git, which would record a missing file as deleted. `None` for other
    /// callers. Git sees the metadata if that convinces it that the file is unchanged, and otherwise gets an error
    /// that it skips. The content stays refused either way.
    pub(super) fn shown_to_git(&self, caller: Caller, path: &RelPath, stat: &Stat) -> Option<bool> {
        if !is_git(caller) {
            return None;
        }
        let owner_shows = self.settings.shown_owner.is_none_or(|owner| {
            owner
                == Owner {
                    uid: stat.uid,
                    gid: stat.gid,
                }
        });
        // `git commit PATH` takes any error for a deletion. Shown the file, it fails to read it and gives up.
        Some(match self.git_dir_above(path) {
            _ if stat.kind() == Kind::Dir => true,
            Some(git_dir) => (owner_shows && index_vouches_for(&git_dir, stat)) || has_partial_commit(&git_dir),
            None => may_commit_paths(caller),
        })
    }

    /// The git directory of the nearest repository, if it lies in the root.
    fn git_dir_above(&self, path: &RelPath) -> Option<Dir> {
        let (mut above, dot_git) = (path.clone(), Name::new(b".git").ok()?);
        let mut dirs = std::iter::from_fn(|| above.pop().then(|| self.root.dir().descend(&above))).flatten();
        let work_tree = dirs.find(|dir| dir.stat(dot_git).is_ok())?;
        if let Ok(git_dir) = work_tree.pin_dir(dot_git) {
            return Some(git_dir);
        }
        let redirection = work_tree.pin(dot_git).and_then(|file| file.read_all(MAX_CONFIG)).ok()?;
        let mut text = redirection.strip_prefix(b"gitdir: ")?.trim_ascii_end();
        if let Some(absolute) = text.strip_prefix(b"/") {
            text = absolute
                .strip_prefix(self.settings.scope.root.bytes())?
                .strip_prefix(b"/")?;
            above = RelPath::default();
        }
        for part in components(text) {
            match Name::new(part) {
                Ok(name) => above.push(name),
                Err(_) => above.pop().then_some(())?,
            }
        }
        self.root.dir().descend(&above).ok()
    }

    /// Makes an empty git config, as libgit2 does before it fills one in the usual way. `None` if `slot` is no git
    /// config. The caller gets no handle, so the rules are asked about each write, and refuse it.
    pub(super) fn create_config(
        &self,
        caller: Caller,
        slot: Slot<'_>,
        mode: NewMode,
    ) -> Result<Option<(Entry, Opened)>> {
        if slot.name.bytes() != b"config" || self.namespace.read().rules.is_empty() {
            return Ok(None);
        }
        self.writable()?;
        let _turn = self.turns.to_add()?;
        let namespace = self.namespace.read();
        let parent = self.locate(&namespace, slot.parent)?;
        let ruling = self.ruling_in(&namespace, &parent, slot.name, Kind::File);
        if ruling.is_none_or(|ruling| ruling.access != Access::GitConfig) {
            return Ok(None);
        }
        let create = || parent.dir.create(slot.name, OFlags::RDONLY, mode.mode & 0o777);
        let file = match self.creator.run(caller.owner, mode.umask, create) {
            Err(Errno::EXIST) => return Err(Error::STALE),
            file => file?,
        };
        let entry = self.serve(
            &parent,
            slot.name,
            Seen {
                stat: file.stat()?,
                link: None,
            },
            true,
        )?;
        Ok(Some((
            entry,
            Opened {
                handle: HandleId::NONE,
                io: Io::Cached { keep: false },
                flush: false,
            },
        )))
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
        let owner = Owner {
            uid: stat.uid,
            gid: stat.gid,
        };
        let copy = self
            .creator
            .run(owner, 0, || to.dir.create(private, OFlags::WRONLY, stat.mode & 0o777))?;
        if let Err(errno) = copy
            .write_all(&content)
            .and_then(|()| to.dir.rename(private, &to.dir, config, flags))
        {
            let _ = to.dir.unlink(private);
            return Err(errno.into());
        }
        // The config has landed, so the rename has happened whatever becomes of the original.
        let _ = from.dir.unlink(name);
        Ok(())
    }
}

/// Any program can take git's name, so this must never give access to what the host has written.
pub(super) fn is_git(caller: Caller) -> bool {
    command_of(caller.pid).is_some_and(|(_, command)| command == b"git" || command.starts_with(b"git-"))
}

/// Whether the git config under `name` holds only harmless settings.
pub(super) fn is_plain_config(dir: &Dir, name: Name<'_>) -> bool {
    dir.pin(name)
        .and_then(|config| config.read_all(MAX_CONFIG))
        .is_ok_and(|config| vet_git_config(&config, b"").is_ok())
}

/// Whether the index has an entry with this very metadata, and is young enough for git to trust it.
fn index_vouches_for(git_dir: &Dir, stat: &Stat) -> bool {
    /// Where an entry has the size, after the two times, device, inode number, mode and owner.
    const SIZE_AT: usize = 36;
    let Ok(index) = Name::new(b"index").and_then(|name| git_dir.pin(name)) else {
        return false;
    };
    let times = [stat.ctime, stat.mtime]
        .into_iter()
        .flat_map(|time| [time.tv_sec as u32, time.tv_nsec as u32]);
    let times: Vec<u8> = times.flat_map(u32::to_be_bytes).collect();
    let size = (stat.size as u32).to_be_bytes();
    index
        .stat()
        .is_ok_and(|written| written.mtime.tv_sec > stat.mtime.tv_sec)
        && index.read_all(MAX_INDEX).is_ok_and(|index| {
            let has_size = |entry: usize| index.get(entry + SIZE_AT..).is_some_and(|rest| rest.starts_with(&size));
            memchr::memmem::find_iter(&index, &times).any(has_size)
        })
}

/// Whether git is building the temporary index of `git commit PATH`.
fn has_partial_commit(git_dir: &Dir) -> bool {
    git_dir.names().is_ok_and(|names| {
        names
            .iter()
            .any(|(name, _)| name.as_name().bytes().starts_with(b"next-index-"))
    })
}

/// The same, told from the command line: a commit, and not of all files.
fn may_commit_paths(caller: Caller) -> bool {
    let line = std::fs::read(format!("/proc/{}/cmdline", caller.pid)).unwrap_or_default();
    let mut arguments = line
        .split(|&byte| byte == 0)
        .skip_while(|argument| *argument != b"commit")
        .peekable();
    let means_all = |argument: &[u8]| match argument {
        [b'-', letters @ ..] if !letters.starts_with(b"-") => letters
            .iter()
            .take_while(|letter| !b"mFCct".contains(letter))
            .any(|&letter| letter == b'a'),
        _ => argument == b"--all",
    };
    arguments.peek().is_some() && !arguments.any(means_all)
}
