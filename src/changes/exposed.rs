//! Remembers the hidden files that a run has made committable, so that they are named until that is resolved.
//!
//! Finding them took a walk of the tree. Asking again about a few known paths does not, and a root without any costs one
//! failed open.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::store::{RootFile, RootStores};
use crate::contain::door::Root;
use crate::rules::scan::{Finding, cannot_tell, committable};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, RelPath};
use crate::sys::storage::parse_versioned;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct ExposedRecord {
    version: u32,
    paths: BTreeSet<RelPath>,
}

/// Adds `secrets` to those that are remembered for the real path `root`.
pub fn remember_exposed(root: &Path, secrets: &[RelPath]) -> Outcome {
    if secrets.is_empty() {
        return Ok(());
    }
    let file = RootStores::of(&Root::open(root, false)?)?.exposed();
    update(&file, |paths| paths.extend(secrets.iter().cloned()))
}

/// A finding for each remembered file that git would still commit. The others are forgotten. The process must have one
/// thread.
pub fn still_exposed(root: &Path) -> Vec<Finding> {
    look_again(root).unwrap_or_else(|failure| vec![cannot_tell(&failure.message)])
}

fn look_again(root: &Path) -> Outcome<Vec<Finding>> {
    let Some(file) = RootStores::find(root)?.map(|stores| stores.exposed()) else {
        return Ok(Vec::new());
    };
    let mut resolved = load(&file)?;
    if resolved.is_empty() {
        return Ok(Vec::new());
    }
    let present = resolved.iter().filter(|path| !is_gone(&root.join(path.as_path())));
    let present = Vec::from_iter(present.cloned());
    let found = committable(root, &present).map_err(Failure::failed)?;
    let mut findings = Vec::new();
    for (secret, finding) in found {
        resolved.remove(&secret);
        findings.push(finding);
    }
    if !resolved.is_empty() {
        // If this fails, they are only looked at once more.
        let _ = update(&file, |paths| paths.retain(|path| !resolved.contains(path)));
    }
    findings.sort();
    findings.dedup();
    Ok(findings)
}

/// A directory that cannot be searched does not make its files go away.
fn is_gone(file: &Path) -> bool {
    match file.symlink_metadata() {
        Ok(found) => !found.is_file(),
        Err(error) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
    }
}

fn load(file: &RootFile) -> Outcome<BTreeSet<RelPath>> {
    match file.read()?.map(|text| parse_versioned(&text, VERSION)) {
        None => Ok(BTreeSet::new()),
        Some(Ok(ExposedRecord { paths, .. })) => Ok(paths),
        Some(Err(_)) => Err(Failure::bad_input(format!(
            "the list of exposed secrets {} is damaged or too new; delete it after rootbound check --preset agent",
            Escaped::path(&file.path())
        ))),
    }
}

fn update(file: &RootFile, change: impl FnOnce(&mut BTreeSet<RelPath>)) -> Outcome {
    file.replace("the exposed secrets", || {
        let mut paths = load(file)?;
        change(&mut paths);
        if paths.is_empty() {
            return Ok(None);
        }
        let version = VERSION;
        let text = serde_json::to_vec(&ExposedRecord { version, paths });
        text.map(Some).or_failed("cannot record the exposed secrets")
    })
}
