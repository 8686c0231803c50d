//! What the command leaves in the writable directories that end with the sandbox. Init looks, and `run` says it.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sys::path::Escaped;

/// How many paths are named.
const SHOWN: usize = 20;

pub struct DiscardWatch {
    path: PathBuf,
    /// It is open from the start, so that no change of its mode keeps it from being listed.
    dir: rustix::fs::Dir,
    at_start: BTreeSet<OsString>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Discarded {
    first: Vec<OsString>,
    count: usize,
}

impl DiscardWatch {
    pub fn start(path: impl AsRef<Path>) -> Option<Self> {
        let mut dir = rustix::fs::Dir::new(File::open(&path).ok()?).ok()?;
        Some(Self {
            path: path.as_ref().into(),
            at_start: names_in(&mut dir),
            dir,
        })
    }
}

impl Discarded {
    pub fn find(watches: &mut [DiscardWatch]) -> Self {
        let mut first = Vec::new();
        for DiscardWatch { path, dir, at_start } in watches {
            first.extend(names_in(dir).difference(at_start).map(|name| path.join(name).into()));
        }
        let count = first.len();
        first.truncate(SHOWN);
        Self { first, count }
    }

    pub fn note(&self) -> Option<String> {
        let headline = "discarded with the sandbox, since it was written outside the root:";
        let paths = self.first.iter().map(|path| Escaped(path.as_bytes()));
        let remedy = "--add DIR gives the command a directory that lasts, and --home NAME such a home";
        (self.count > 0).then(|| format!("{}\n  {remedy}", super::list(headline, paths, self.count)))
    }
}

/// Names that start with a dot are left out. They are the settings and caches of programs.
fn names_in(dir: &mut rustix::fs::Dir) -> BTreeSet<OsString> {
    dir.rewind();
    let entries = dir.map_while(Result::ok);
    let names = entries.map(|entry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned());
    names.filter(|name| !name.as_bytes().starts_with(b".")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TempRoot;

    #[test]
    fn new_names_without_a_dot_are_listed_up_to_a_limit() {
        let dir = TempRoot::new();
        dir.write("old", "");
        let mut watches = [DiscardWatch::start(dir.path()).unwrap()];
        dir.write(".cache/file", "");
        assert_eq!(Discarded::find(&mut watches).note(), None);
        for number in 10..32 {
            dir.write(&format!("new{number}"), "");
        }
        let note = Discarded::find(&mut watches).note().unwrap();
        assert!(note.contains("/new29\n  and 2 more\n  --add DIR"), "{note}");
    }
}
