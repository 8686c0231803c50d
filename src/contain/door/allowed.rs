//! What the verdict on a link needs to know: the other links, and the targets outside the root that links may name.
//! Outside the root it reads nothing but metadata and link texts.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::{Guard, Root};
use crate::contain::link::World;
use crate::sys::path::{MAX_LINKS, RelPath};

#[derive(Clone, Debug, Default)]
pub struct AllowedTargets {
    /// Directories whose regular files, and missing names, may be targets: each as given and as its real path.
    pub files: Vec<PathBuf>,
    /// Directories whose existing executable files may be targets.
    pub executables: Vec<PathBuf>,
    /// The root and the mount point. What lies there is up to the mount's users, so no allowed chain may pass.
    pub barred: Vec<PathBuf>,
}

pub struct Surroundings<'a> {
    pub root: &'a Root,
    pub allowed: &'a AllowedTargets,
    pub guard: Option<&'a dyn Guard>,
}

impl World for Surroundings<'_> {
    fn link_at(&self, path: &RelPath) -> Option<Vec<u8>> {
        let (dir, name) = self.root.dir().descend_to_parent(path).ok()?;
        let text = dir.read_link(name).ok()?;
        // A rewritten text must not give away that of a hidden link.
        self.guard.is_none_or(|guard| !guard.hides_link(path)).then_some(text)
    }

    fn allows(&self, target: &RelPath) -> bool {
        self.allowed.allow(target)
    }
}

impl AllowedTargets {
    /// `target` is an absolute path without its leading slash.
    fn allow(&self, target: &RelPath) -> bool {
        let target = Path::new("/").join(OsStr::from_bytes(target.bytes()));
        let beneath = |dirs: &[PathBuf], path: &Path| dirs.iter().any(|dir| path.starts_with(dir));
        if !beneath(&self.files, &target) && !beneath(&self.executables, &target) {
            return false;
        }
        let Some(real) = self.resolve(&target) else {
            return false;
        };
        match real.symlink_metadata() {
            // Never a directory: beyond one lie links that nobody has checked.
            Ok(found) if found.is_file() => {
                let executable = found.permissions().mode() & 0o111 != 0;
                beneath(&self.files, &real) || (executable && beneath(&self.executables, &real))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => beneath(&self.files, &real),
            _ => false,
        }
    }

    /// Like `realpath`, but the path may end in missing names.
    fn resolve(&self, target: &Path) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        let mut ahead = target.to_owned();
        let mut followed = 0;
        loop {
            let mut parts = ahead.components();
            let Some(part) = parts.next() else { return Some(real) };
            let mut rest = parts.as_path().to_owned();
            match part {
                Component::ParentDir => drop(real.pop()),
                part => real.push(part),
            }
            // Links in /proc lead elsewhere for each process that follows them.
            if real.starts_with("/proc") || self.barred.iter().any(|dir| real.starts_with(dir)) {
                return None;
            }
            if let Ok(text) = real.read_link() {
                followed += 1;
                if followed > MAX_LINKS {
                    return None;
                }
                real.pop();
                rest = text.join(rest);
            }
            ahead = rest;
        }
    }
}
