//! Keeps the hosts that the latest run in each root has reached. The file is a policy, and so has a policy's version.

use std::collections::BTreeSet;
use std::fs::DirBuilder;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::changes::store::RootStores;
use crate::contain::door::Root;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;

pub fn as_policy(entries: &BTreeSet<String>) -> String {
    let lines = String::from_iter(entries.iter().map(|entry| format!("    \"{entry}\",\n")));
    format!("version = 1\nnetwork = \"listed\"\nallow-host = [\n{lines}]\n")
}

/// Replaces the list of the run before.
pub(in crate::sandbox) fn save(root: &Root, entries: &BTreeSet<String>) -> Outcome {
    let file = RootStores::of(root)?.hosts();
    let dir = file.with_file_name("");
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        let mut new = tempfile::NamedTempFile::new_in(&dir)?;
        new.write_all(as_policy(entries).as_bytes())?;
        new.persist(&file).map(drop).map_err(|failed| failed.error)
    };
    write().or_failed(format_args!(
        "cannot record the hosts that were reached in {}",
        Escaped::path(&dir)
    ))
}

/// `root` is a real path.
pub fn load(root: &Path) -> Outcome<Option<String>> {
    let Some(file) = RootStores::find(root)?.map(|stores| stores.hosts()) else {
        return Ok(None);
    };
    match std::fs::read_to_string(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text
            .map(Some)
            .or_failed(format_args!("cannot read {}", Escaped::path(&file))),
    }
}
