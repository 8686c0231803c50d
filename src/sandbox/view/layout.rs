//! What is at each path of the sandbox.
//!
//! Everything from the host appears at its real path and nowhere else. A grant is mounted at its real path too, and
//! so covers its own backing directory, whatever else is shown around it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::Access;

use super::grants::{Grants, is_kernel_path};
use super::home::Home;
use crate::changes::store::state_dir;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, MAX_LINKS};

/// What every sandbox sees of the host, read-only, as far as it exists.
const SYSTEM: [&str; 13] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/nix/store",
    "/sys/devices/system/cpu",
    // These may be links into /run.
    "/etc/hosts",
    "/etc/resolv.conf",
];

pub const TEMPORARY: [&str; 2] = ["/tmp", "/var/tmp"];

/// What is at one path of the sandbox.
#[derive(Debug, PartialEq, Eq)]
pub enum Shown {
    /// The host's file or directory, read-only.
    Host,
    /// A read-only file with this content, which belongs to the user.
    Copy(Vec<u8>),
    Link(PathBuf),
    /// An empty, writable directory with this mode, which ends with the sandbox.
    Private(u32),
    /// A read-only directory with nothing in it but what is shown beneath it.
    ReadOnlyDir,
    /// A file or directory of the host that is covered up.
    Masked {
        is_dir: bool,
    },
    /// The mount of the grant with this index.
    Grant(usize),
    /// This directory of the host, writable and without a mount of ours: the kept home, or a scratch directory.
    Bound(PathBuf),
}

pub struct Layout<'a> {
    /// Sorted, so that each path comes after those above it.
    entries: BTreeMap<PathBuf, Shown>,
    pub grants: &'a Grants,
    pub home: &'a Home,
}

impl<'a> Layout<'a> {
    /// Lays out the private directories, the system, the grants, which win over both, and the toolchains.
    pub fn plan(grants: &'a Grants, home: &'a Home) -> Self {
        let mut entries = BTreeMap::from(TEMPORARY.map(|dir| (dir.into(), Shown::Private(0o1777))));
        entries.insert(home.path.clone(), Shown::Private(0o700));
        let mut layout = Self { entries, grants, home };
        let mut links = vec![(home.spelled.clone(), home.path.clone())];
        for spelled in SYSTEM.map(PathBuf::from) {
            let Ok(real) = spelled.canonicalize() else { continue };
            if !layout.shows_host(&real) {
                layout.entries.insert(real.clone(), Shown::Host);
            }
            links.push((spelled, real));
        }
        // Outer links come first, since the way to an inner one leads through them.
        links.sort();
        for (spelled, real) in links {
            layout.link(&spelled, real);
        }

        // Inside a grant only its mount may show, or the host's own files would bypass the rules.
        layout.entries.retain(|path, _| !grants.contains(path));
        for (index, grant) in grants.iter().enumerate() {
            layout.entries.insert(grant.path.clone(), Shown::Grant(index));
        }
        for toolchain in home.toolchains() {
            layout.show(&toolchain);
        }
        layout
    }

    /// Shows the host's file or directory at the absolute path `spelled`, read-only, unless that is unsafe. Returns
    /// whether the command will find it.
    pub fn show(&mut self, spelled: &Path) -> bool {
        let Ok(real) = spelled.canonicalize() else { return false };
        // A variable may name the home directory or one above it, which would show all of the home. A socket or a file
        // of the kernel's would be a way out. And if the way passes through a grant, an earlier command could have
        // pointed it anywhere.
        let is_plain = (real.is_file() || real.is_dir()) && !is_kernel_path(&real);
        if is_plain && !self.home.path.starts_with(&real) && !self.grants.can_redirect(spelled) {
            if !self.shows_host(&real) && !self.grants.contains(&real) {
                self.put_over(real.clone(), Shown::Host);
            }
            self.link(spelled, real);
        }
        self.has(spelled)
    }

    /// Puts something of the sandbox's own at `path`.
    pub fn add_own(&mut self, path: &Path, shown: Shown) {
        self.entries.insert(path.into(), shown);
    }

    /// Shows what `edit` makes of the system's `file`, if the command would see the host's own there.
    pub fn replace_file(&mut self, file: &str, edit: impl FnOnce(&Path) -> Option<Vec<u8>>) {
        if let Ok(real) = Path::new(file).canonicalize()
            && self.shows_host(&real)
            && let Some(content) = edit(&real)
        {
            self.entries.insert(real, Shown::Copy(content));
        }
    }

    /// Whether the absolute `path` leads to something of the host's in the sandbox too.
    pub fn has(&self, path: &Path) -> bool {
        let end = self.follow(path);
        end.is_some_and(|end| matches!(self.nearest(&end), Some((_, Shown::Host | Shown::Grant(_)))))
    }

    /// What the host reaches through a symlink, such as `/bin`, gets that link in the sandbox too.
    pub fn link(&mut self, spelled: &Path, real: PathBuf) {
        if let Some(end) = self.follow(spelled)
            && (self.nearest(&end)).is_none_or(|(at, shown)| matches!(shown, Shown::Private(_)) && at != end)
        {
            self.put_over(end, Shown::Link(real));
        }
    }

    /// Also drops the host's files and links that were shown beneath `path`. They appear through the new entry, and
    /// bubblewrap could not make a link in its read-only directory.
    fn put_over(&mut self, path: PathBuf, shown: Shown) {
        let is_part = |at: &Path, shown: &Shown| at.starts_with(&path) && matches!(shown, Shown::Host | Shown::Link(_));
        self.entries.retain(|at, shown| !is_part(at, shown));
        self.entries.insert(path, shown);
    }

    /// Covers the credentials, private system files and rootbound's own directories that would otherwise show.
    pub fn cover_secrets(&mut self, runtime_dir: &Path) -> Outcome {
        let mut secrets = self.home.credentials();
        secrets.extend(state_dir().ok());
        secrets.push(runtime_dir.into());
        find_private(Path::new("/etc"), &mut secrets);
        for real in secrets.iter().filter_map(|secret| secret.canonicalize().ok()) {
            if !self.shows_host(&real) || self.grants.has_file(&real) {
                continue;
            }
            if let Some(grant) = self.grants.iter().find(|grant| grant.path.starts_with(&real)) {
                let grant = Escaped::path(&grant.path);
                let dir = Escaped::path(&real);
                let failure = Failure::bad_input(format!("{grant} lies in {dir}, which is kept from the command"));
                return Err(failure.remedy(format_args!("move it, or give the command all of {dir}")));
            }
            self.entries
                .insert(real.clone(), Shown::Masked { is_dir: real.is_dir() });
        }
        Ok(())
    }

    /// The private directories, with their modes.
    pub fn private_dirs(&self) -> Vec<(OsString, u32)> {
        let dirs = self.iter().filter_map(|(path, shown)| match shown {
            Shown::Private(mode) => Some((path.into(), *mode)),
            _ => None,
        });
        dirs.collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, &Shown)> {
        self.entries.iter().map(|(path, shown)| (&**path, shown))
    }

    /// Whether the command sees the host's own file at the real path `path`.
    pub fn shows_host(&self, path: &Path) -> bool {
        matches!(self.nearest(path), Some((_, Shown::Host)))
    }

    /// The read-only directories, by each name that they have in the sandbox.
    pub fn read_only_dirs(&self) -> Vec<PathBuf> {
        let is_shown = |(_, shown): &(&Path, &Shown)| match shown {
            Shown::Link(real) => self.shows_host(real),
            shown => **shown == Shown::Host,
        };
        let dirs = self.iter().filter(is_shown);
        dirs.flat_map(|(dir, _)| self.names_of(dir)).collect()
    }

    /// `path`, and its other names in the sandbox. If `/home/me` is a link to `/var/home/me`, say, then a directory
    /// beneath the second has a name beneath both.
    pub fn names_of(&self, path: &Path) -> Vec<PathBuf> {
        let respelled = self.iter().filter_map(|(link, shown)| match shown {
            Shown::Link(real) => Some(link.join(path.strip_prefix(real).ok()?)),
            _ => None,
        });
        respelled.chain([path.into()]).collect()
    }

    /// Where the absolute `path` leads by the links that the sandbox has so far, whether or not anything is there. A
    /// link of the host's may lead on through others that are not shown, such as `/var/run`. `None` for a loop.
    fn follow(&self, path: &Path) -> Option<PathBuf> {
        let mut at = PathBuf::new();
        let mut ahead = path.to_owned();
        let mut followed = 0;
        loop {
            let mut parts = ahead.components();
            match parts.next() {
                None => return Some(at),
                Some(Component::ParentDir) => drop(at.pop()),
                Some(part) => at.push(part),
            }
            ahead = parts.as_path().to_owned();
            let text = match self.nearest(&at) {
                Some((_, Shown::Link(real))) => Some(real.clone()),
                Some((_, Shown::Host)) => at.read_link().ok(),
                _ => None,
            };
            if let Some(text) = text {
                followed += 1;
                if followed > MAX_LINKS {
                    return None;
                }
                at.pop();
                ahead = text.join(ahead);
            }
        }
    }

    /// The entry at or above `path` that decides what shows there.
    pub fn nearest<'b>(&'b self, path: &'b Path) -> Option<(&'b Path, &'b Shown)> {
        path.ancestors().find_map(|at| Some((at, self.entries.get(at)?)))
    }
}

/// Collects what this user can read beneath `dir`, and others cannot. Root needs no capability for `/etc/shadow`.
fn find_private(dir: &Path, found: &mut Vec<PathBuf>) {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
        let Ok(metadata) = entry.metadata() else { continue };
        let is_public = metadata.mode() & 0o004 != 0;
        let needed = match metadata.is_dir() {
            true => Access::EXEC_OK,
            false => Access::READ_OK,
        };
        if !is_public && rustix::fs::access(entry.path(), needed).is_ok() {
            found.push(entry.path());
        } else if is_public && metadata.is_dir() {
            find_private(&entry.path(), found);
        }
    }
}
