//! The directories that volumes may mirror.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::contain::door::{Dir, Root};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, RelPath};

/// Each `--allow-root`, pinned when the plugin starts, under each of its names.
pub struct AllowedRoots(Vec<AllowedRoot>);

struct AllowedRoot {
    root: Root,
    as_given: PathBuf,
}

/// A directory that was reached from an allowed one, without following a link.
pub struct VolumeRoot(Dir);

impl AsFd for VolumeRoot {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.object().as_fd()
    }
}

impl AllowedRoots {
    pub fn open(dirs: &[PathBuf]) -> Outcome<Self> {
        let open = |dir: &PathBuf| {
            let as_given = std::path::absolute(dir).or_bad_input("cannot use --allow-root")?;
            Ok(AllowedRoot {
                root: Root::open(dir, false)?,
                as_given,
            })
        };
        dirs.iter().map(open).collect::<Outcome<_>>().map(Self)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Root> {
        self.0.iter().map(|allowed| &allowed.root)
    }

    /// The users of one volume may rearrange what lies on the way to another's root, so no link is followed.
    pub fn pin(&self, path: &Path) -> Outcome<VolumeRoot> {
        let refuse = |why: &str| Failure::bad_input(format!("the root {} {why}", Escaped::path(path)));
        let beneath = self.0.iter().filter_map(|AllowedRoot { root, as_given }| {
            let rest = path.strip_prefix(root.path()).or_else(|_| path.strip_prefix(as_given));
            Some((root, RelPath::parse(rest.ok()?.as_os_str().as_bytes()).ok()?))
        });
        // The nearest allowed root is used, since it may be a mount of its own inside an outer one.
        let Some((allowed, rest)) = beneath.min_by_key(|(_, rest)| rest.bytes().len()) else {
            let paths: Vec<_> = self.iter().map(|root| Escaped::path(root.path()).to_string()).collect();
            let remedy = format!("give an absolute path without .. in {}", paths.join(" or "));
            return Err(refuse("is not at or beneath an --allow-root of the plugin").remedy(remedy));
        };
        match allowed.dir().descend(&rest) {
            _ if allowed.check().is_err() => {
                Err(refuse("is in an --allow-root that was deleted, moved or replaced").remedy("restart the plugin"))
            }
            Ok(dir) => Ok(VolumeRoot(dir)),
            Err(Errno::LOOP | Errno::NOTDIR) => {
                Err(refuse("is not a directory, or is reached through a symlink")
                    .remedy("give a directory's real path"))
            }
            Err(Errno::XDEV) => Err(refuse("is on another mount than its --allow-root")
                .remedy("give the plugin that mount as a further --allow-root")),
            Err(errno) => Err(refuse(&format!("cannot be opened: {errno}"))),
        }
    }
}
