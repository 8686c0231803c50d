//! A sandbox allows links to the programs that it shows, so that a venv works. But a link outlives the sandbox. If it is
//! named `build.log`, the user's next `make >build.log` overwrites the program.
//!
//! So the only program of the user's that a link may lead to is an interpreter, and only as a venv does it: from a `bin`,
//! under an interpreter's name, to which nobody writes.

use std::time::{Duration, Instant};

use rustix::fs::{Access, AtFlags, CWD, accessat};

use crate::contain::door::{Limits, Named, Root, Surroundings, Visit, walk};
use crate::contain::link::{End, World};
use crate::sys::path::{RelPath, components};

/// The interpreters that a venv, or nodeenv, links to. A version may follow.
const INTERPRETERS: [&str; 7] = ["python", "py", "pypy", "graalpy", "𝜋thon", "nodejs", "node"];
/// The search for older links gives up after this long.
const MAX_SEARCH: Duration = Duration::from_secs(3);

/// The root as it will be once a link with `text` has been made, or moved, to the name `at`.
struct WithNewLink<'a> {
    present: Surroundings<'a>,
    at: &'a Named<'a>,
    text: &'a [u8],
}

impl<'a> WithNewLink<'a> {
    fn new(root: &'a Root, limits: &'a Limits, at: &'a Named<'a>, text: &'a [u8]) -> Self {
        let present = Surroundings {
            root,
            allowed: &limits.allowed,
            guard: None,
        };
        Self { present, at, text }
    }
}

impl World for WithNewLink<'_> {
    fn link_at(&self, path: &RelPath) -> Option<Vec<u8>> {
        if *path == self.at.path() {
            return Some(self.text.into());
        }
        self.present.link_at(path)
    }

    fn allows(&self, target: &RelPath) -> bool {
        self.present.allows(target)
    }
}

/// The link through which the user could overwrite a program, once there is one with `text` `at` this name.
pub fn trap_with(root: &Root, limits: &Limits, at: &Named<'_>, text: &[u8]) -> Option<RelPath> {
    if limits.allowed.executables.is_empty() {
        return None;
    }
    let future = WithNewLink::new(root, limits, at, text);
    let program = writable_program(limits, limits.scope.follow(&at.parent.path, text, &future))?;
    let is_in_bin = at.parent.path.is_named("bin");
    if !is_in_bin || !is_of_venv(at.name.bytes()) || !is_interpreter(last_name(program.bytes())) {
        return Some(at.path());
    }
    // An older link may lead to this name, and has led nowhere so far. One that leads to a program already is the user's.
    let deadline = Instant::now() + MAX_SEARCH;
    let search = walk(root.dir(), |visit| {
        if Instant::now() > deadline {
            return Err(None);
        }
        if let Visit::Entry {
            dir,
            path,
            name,
            file_type,
        } = visit
            && file_type.is_symlink()
            && !is_of_venv(name.bytes())
            && let Ok(older) = dir.read_link(name)
            && is_of_venv(last_name(&older))
            && writable_program(limits, limits.scope.follow(path, &older, &future)).is_some()
            && writable_program(limits, limits.scope.follow(path, &older, &future.present)).is_none()
        {
            return Err(Some(path.join(name)));
        }
        Ok(())
    });
    search.err().flatten()
}

/// A program that the user can write, and has not named with `--allow-link-to`.
fn writable_program(limits: &Limits, end: End) -> Option<RelPath> {
    let End::Granted(target) = end else { return None };
    let path = target.on_host();
    let is_given = limits.scope.in_peer(&target) || limits.allowed.files.iter().any(|dir| path.starts_with(dir));
    (!is_given && accessat(CWD, &path, Access::WRITE_OK, AtFlags::EACCESS).is_ok()).then_some(target)
}

fn last_name(path: &[u8]) -> &[u8] {
    components(path).next_back().unwrap_or_default()
}

fn is_of_venv(name: &[u8]) -> bool {
    is_interpreter(name) || is_temporary(name)
}

/// The same trap can be made of a link of the user's own that leads out, by renaming it. A name that has the old one in it,
/// as a backup's has, fools nobody. npm gives a linked package such a name while it replaces it.
pub fn disguises_escape(root: &Root, limits: &Limits, from: &Named<'_>, to: &Named<'_>, text: &[u8]) -> bool {
    let is_sandbox = !limits.allowed.executables.is_empty();
    let keeps_name = memchr::memmem::find(to.name.bytes(), from.name.bytes()).is_some();
    let future = WithNewLink::new(root, limits, to, text);
    is_sandbox && !keeps_name && matches!(limits.scope.follow(&to.parent.path, text, &future), End::Outside)
}

/// Such as `python`, `python3.13t` or `pypy3`.
fn is_interpreter(name: &[u8]) -> bool {
    let is_version = |rest: &[u8]| {
        let number = rest.strip_suffix(b"t").unwrap_or(rest);
        number.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.')
    };
    (INTERPRETERS.iter()).any(|stem| name.strip_prefix(stem.as_bytes()).is_some_and(is_version))
}

/// `ln -sf` and uv replace a link by making one under a random name, and renaming it.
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
