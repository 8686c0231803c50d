//! Remembers the hidden files that a run has made committable, and where the root has repositories.
//!
//! Finding them took a walk of the tree. Asking again about a few known paths does not, and a root without any costs one
//! failed open.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::watch::finish_abandoned;
use crate::changes::store::{RootFile, RootStores};
use crate::contain::door::Root;
use crate::rules::scan::{Finding, cannot_tell, committable};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, RelPath};
use crate::sys::storage::parse_versioned;

const VERSION: u32 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct ExposedRecord {
    version: u32,
    paths: BTreeSet<RelPath>,
    /// The work trees and git directories beneath the root, other than its own.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    repositories: BTreeSet<RelPath>,
}

/// Adds `secrets` to those that are remembered for the real path `root`. `repositories` are all that it has, if that is known.
pub(super) fn remember(root: &Path, secrets: &[RelPath], repositories: &Option<BTreeSet<RelPath>>) -> Outcome {
    let mut repositories = repositories.clone().unwrap_or_else(|| known_repositories(root));
    repositories.retain(|place| !matches!(place.bytes(), b"" | b".git"));
    if secrets.is_empty() && repositories == known_repositories(root) {
        return Ok(());
    }
    let file = RootStores::of(&Root::open(root, false)?)?.exposed();
    update(&file, |record| {
        record.paths.extend(secrets.iter().cloned());
        record.repositories = repositories;
    })
}

/// If the record cannot be read, [`still_exposed`] says so.
pub(super) fn known_repositories(root: &Path) -> BTreeSet<RelPath> {
    let stores = RootStores::find(root).ok().flatten();
    let record = stores.and_then(|stores| load(&stores.exposed()).ok());
    record.unwrap_or_default().repositories
}

/// A finding for each remembered file that git would still commit. The others are forgotten. The process must have one
/// thread.
pub fn still_exposed(root: &Path) -> Vec<Finding> {
    look_again(root).unwrap_or_else(|failure| vec![cannot_tell(&failure.message)])
}

fn look_again(root: &Path) -> Outcome<Vec<Finding>> {
    let Some(stores) = RootStores::find(root)? else {
        return Ok(Vec::new());
    };
    let mut findings = finish_abandoned(root, &stores);
    let file = stores.exposed();
    let mut resolved = load(&file)?.paths;
    if resolved.is_empty() {
        return Ok(findings);
    }
    let present = resolved.iter().filter(|path| !is_gone(&root.join(path.as_path())));
    let present = Vec::from_iter(present.cloned());
    let found = committable(root, &present).map_err(Failure::failed)?;
    for (secret, finding) in found {
        resolved.remove(&secret);
        findings.push(finding);
    }
    if !resolved.is_empty() {
        // If this fails, they are only looked at once more.
        let _ = update(&file, |record| record.paths.retain(|path| !resolved.contains(path)));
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

fn load(file: &RootFile) -> Outcome<ExposedRecord> {
    match file.read()?.map(|text| parse_versioned(&text, VERSION)) {
        None => Ok(ExposedRecord::default()),
        Some(Ok(record)) => Ok(record),
        Some(Err(_)) => Err(Failure::bad_input(format!(
            "the list of exposed secrets {} is damaged or too new; delete it after rootbound check --preset agent",
            Escaped::path(&file.path())
        ))),
    }
}

fn update(file: &RootFile, change: impl FnOnce(&mut ExposedRecord)) -> Outcome {
    file.replace("the exposed secrets", || {
        let mut record = load(file)?;
        change(&mut record);
        if record.paths.is_empty() && record.repositories.is_empty() {
            return Ok(None);
        }
        record.version = VERSION;
        let text = serde_json::to_vec(&record);
        text.map(Some).or_failed("cannot record the exposed secrets")
    })
}
