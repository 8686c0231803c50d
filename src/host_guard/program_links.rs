//! A sandbox allows links to the user's programs, so that a venv works. But a link outlives the sandbox. If it is named
//! `build.log`, the user's next `make >build.log` overwrites the program.
//!
//! So a link that leads to a program which the user can write must have a name that nobody writes to: an interpreter's.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, accessat};

use crate::access::{Limits, Named, Root, Surroundings};
use crate::link::End;
use crate::path::components;

/// The interpreters that a venv, or nodeenv, links to. A version may follow.
const INTERPRETERS: [&str; 6] = ["python", "pypy", "graalpy", "𝜋thon", "nodejs", "node"];

pub fn is_trap(root: &Root, limits: &Limits, at: &Named<'_>, text: &[u8]) -> bool {
    let allowed = &limits.allowed;
    if allowed.executables.is_empty() || is_interpreter(at.name.bytes()) || is_temporary(at.name.bytes()) {
        return false;
    }
    match end_of(root, limits, at, text) {
        End::Granted(target) if !limits.scope.in_peer(&target) => {
            let target = Path::new("/").join(OsStr::from_bytes(target.bytes()));
            let is_named_by_user = allowed.files.iter().any(|dir| target.starts_with(dir));
            !is_named_by_user && accessat(CWD, &target, Access::WRITE_OK, AtFlags::EACCESS).is_ok()
        }
        // The link could be made first, and the venv that it leads into afterwards.
        End::Inside(target) => {
            let mut names = components(target.bytes()).rev();
            let is_of_venv = names.next().is_some_and(is_interpreter) && names.next() == Some(b"bin");
            is_of_venv && root.dir().inspect(&target).is_err()
        }
        _ => false,
    }
}

/// The same trap can be made of a link of the user's own that leads out, by renaming it. A name that has the old one in it,
/// as a backup's has, fools nobody. npm gives a linked package such a name while it replaces it.
pub fn disguises_escape(root: &Root, limits: &Limits, from: &Named<'_>, to: &Named<'_>, text: &[u8]) -> bool {
    let is_sandbox = !limits.allowed.executables.is_empty();
    let keeps_name = memchr::memmem::find(to.name.bytes(), from.name.bytes()).is_some();
    is_sandbox && !keeps_name && matches!(end_of(root, limits, to, text), End::Outside)
}

fn end_of(root: &Root, limits: &Limits, at: &Named<'_>, text: &[u8]) -> End {
    let world = Surroundings {
        root,
        allowed: &limits.allowed,
        guard: None,
    };
    limits.scope.follow(&at.parent.path, text, &world)
}

/// Such as `python`, `python3.13t` or `pypy3`.
fn is_interpreter(name: &[u8]) -> bool {
    let is_version = |rest: &[u8]| {
        let number = rest.strip_suffix(b"t").unwrap_or(rest);
        number.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.')
    };
    (INTERPRETERS.iter()).any(|stem| name.strip_prefix(stem.as_bytes()).is_some_and(is_version))
}

/// `ln -sf` and uv replace a link by making one under a random name, and renaming it. That rename is judged in its turn.
fn is_temporary(name: &[u8]) -> bool {
    let is_random = |rest: &[u8]| rest.len() == 6 && rest.iter().all(u8::is_ascii_alphanumeric);
    [&b"Cu"[..], b".tmp"]
        .iter()
        .any(|start| name.strip_prefix(*start).is_some_and(is_random))
}

#[cfg(test)]
mod tests {
    use super::{is_interpreter, is_temporary};

    #[test]
    fn only_names_that_nobody_writes_to_pass() {
        for name in ["python", "python3", "python3.13t", "pypy3.10", "node", "𝜋thon"] {
            assert!(is_interpreter(name.as_bytes()), "{name}");
        }
        for name in ["python.log", "python3.txt", "node_modules", "nodes", "build.log", "app"] {
            assert!(
                !is_interpreter(name.as_bytes()) && !is_temporary(name.as_bytes()),
                "{name}"
            );
        }
        assert!(is_temporary(b"CuA3xQ9z") && is_temporary(b".tmpA3xQ9z") && !is_temporary(b".tmp"));
    }
}
