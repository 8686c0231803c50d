//! A sandbox allows links to the programs that it shows, so that a venv works. But a link outlives the sandbox. If it is
//! named `build.log`, the user's next `make >build.log` overwrites the program.
//!
//! So the only program of the user's that a link may lead to is an interpreter, and only as a venv does it: from a `bin`,
//! under an interpreter's name, to which nobody writes.

use std::time::{Duration, Instant};

use rustix::fs::{Access, AtFlags, CWD, FileType, accessat};

use crate::contain::door::{Limits, Named, Root, Surroundings, Visit, walk};
use crate::contain::link::{End, World};
use crate::sys::path::{RelPath, components};

/// The interpreters that a venv, or nodeenv, links to. A version may follow.
const INTERPRETERS: [&str; 7] = ["python", "py", "pypy", "graalpy", "𝜋thon", "nodejs", "node"];
/// The search for older links gives up after this long.
const MAX_SEARCH: Duration = Duration::from_secs(3);

/// A link that is about to be made or moved, with its text.
type NewLink<'a> = (&'a Named<'a>, &'a [u8]);

/// The root as it will be with the new link.
struct WithNewLink<'a> {
    present: Surroundings<'a>,
    new: NewLink<'a>,
}

impl World for WithNewLink<'_> {
    fn link_at(&self, path: &RelPath) -> Option<Vec<u8>> {
        let (at, text) = self.new;
        if *path == at.path() {
            Some(text.into())
        } else {
            self.present.link_at(path)
        }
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
    let program_at_end =
        |dir: &RelPath, link: &[u8]| writable_program(limits, follow(root, limits, (at, text), dir, link));
    let program = program_at_end(&at.parent.path, text)?;
    let is_in_bin = at.parent.path.is_named("bin");
    if !is_in_bin || !is_of_venv(at.name.bytes()) || !is_interpreter(last_name(program.bytes())) {
        return Some(at.path());
    }
    // An older link may lead to this name, and has led nowhere so far.
    let deadline = Instant::now() + MAX_SEARCH;
    let search = walk(root.dir(), |visit| match visit {
        _ if Instant::now() > deadline => Err(None),
        Visit::Entry {
            dir,
            path,
            name,
            file_type: FileType::Symlink,
        } if !is_of_venv(name.bytes()) => match dir.read_link(name) {
            Ok(older) if is_of_venv(last_name(&older)) && is_completed(root, limits, path, &older, program_at_end) => {
                Err(Some(path.join(name)))
            }
            _ => Ok(()),
        },
        _ => Ok(()),
    });
    search.err().flatten()
}

/// Whether the link with `text` in `dir` leads to such a program only with the new link. One that does already is the user's.
fn is_completed(
    root: &Root,
    limits: &Limits,
    dir: &RelPath,
    text: &[u8],
    program_at_end: impl Fn(&RelPath, &[u8]) -> Option<RelPath>,
) -> bool {
    let at_present = limits.scope.follow(dir, text, &surroundings(root, limits));
    program_at_end(dir, text).is_some() && writable_program(limits, at_present).is_none()
}

/// A program that the user can write, and has not named with `--allow-link-to`.
fn writable_program(limits: &Limits, end: End) -> Option<RelPath> {
    let End::Granted(target) = end else { return None };
    let path = target.on_host();
    let is_given = limits.scope.in_peer(&target) || limits.allowed.files.iter().any(|dir| path.starts_with(dir));
    (!is_given && accessat(CWD, &path, Access::WRITE_OK, AtFlags::EACCESS).is_ok()).then_some(target)
}

fn follow(root: &Root, limits: &Limits, new: NewLink<'_>, dir: &RelPath, text: &[u8]) -> End {
    let present = surroundings(root, limits);
    limits.scope.follow(dir, text, &WithNewLink { present, new })
}

fn surroundings<'a>(root: &'a Root, limits: &'a Limits) -> Surroundings<'a> {
    Surroundings {
        root,
        allowed: &limits.allowed,
        guard: None,
    }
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
    is_sandbox && !keeps_name && matches!(follow(root, limits, (to, text), &to.parent.path, text), End::Outside)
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
