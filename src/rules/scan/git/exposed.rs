//! Remembers the hidden files that a run has made committable, so that they are named until that is resolved.
//!
//! Finding them took a walk of the tree. Asking again about a few known paths does not, and a root without any costs one
//! failed open.

use std::collections::BTreeSet;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{CHECK_TIME, child, full_path, secret_findings, unknown};
use crate::changes::store::RootStores;
use crate::contain::door::Root;
use crate::rules::scan::Finding;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, RelPath};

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
    look_again(root).unwrap_or_else(|failure| vec![unknown(root, root, &failure.message)])
}

fn look_again(root: &Path) -> Outcome<Vec<Finding>> {
    let Some(file) = RootStores::find(root)?.map(|stores| stores.exposed()) else {
        return Ok(Vec::new());
    };
    let mut resolved = load(&file)?;
    if resolved.is_empty() {
        return Ok(Vec::new());
    }
    let present = resolved.iter().filter(|path| !is_gone(&full_path(root, path)));
    let present = Vec::from_iter(present.cloned());
    let found = child::run_bounded(CHECK_TIME, || secret_findings(root, &present)).map_err(Failure::failed)?;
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

fn load(file: &Path) -> Outcome<BTreeSet<RelPath>> {
    let shown = Escaped::path(file);
    let text = match std::fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
        text => text.or_failed(format_args!("cannot read {shown}"))?,
    };
    match serde_json::from_slice(&text) {
        Ok(ExposedRecord {
            version: VERSION,
            paths,
        }) => Ok(paths),
        _ => Err(Failure::bad_input(format!(
            "the list of exposed secrets {shown} is damaged or too new; delete it after rootbound check --preset agent"
        ))),
    }
}

fn update(file: &Path, change: impl FnOnce(&mut BTreeSet<RelPath>)) -> Outcome {
    let dir = file.with_file_name("");
    let what = format!("cannot record the exposed secrets in {}", Escaped::path(&dir));
    // Two runs may end at once.
    let lock = || {
        DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        let opened = File::open(&dir)?;
        opened.lock().map(|()| opened)
    };
    let _lock = lock().or_failed(&what)?;
    let mut paths = load(file)?;
    change(&mut paths);
    save(file, &dir, paths).or_failed(&what)
}

fn save(file: &Path, dir: &Path, paths: BTreeSet<RelPath>) -> io::Result<()> {
    if paths.is_empty() {
        return std::fs::remove_file(file);
    }
    let mut new = tempfile::NamedTempFile::new_in(dir)?;
    let version = VERSION;
    new.write_all(&serde_json::to_vec(&ExposedRecord { version, paths })?)?;
    new.as_file().sync_data()?;
    new.persist(file)?;
    Ok(())
}
