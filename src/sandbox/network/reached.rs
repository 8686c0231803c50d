//! Keeps the hosts that the latest run in each root has reached. The file is a policy, and so has a policy's version.

use std::collections::BTreeSet;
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
    file.replace("the hosts that were reached", || Ok(Some(as_policy(entries).into())))
}

/// `root` is a real path.
pub fn load(root: &Path) -> Outcome<Option<String>> {
    let Some(file) = RootStores::find(root)?.map(|stores| stores.hosts()) else {
        return Ok(None);
    };
    let text = file.read()?.map(String::from_utf8).transpose();
    text.or_failed(format_args!("cannot read {}", Escaped::path(&file.path())))
}
