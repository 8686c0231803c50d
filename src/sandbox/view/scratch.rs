//! `--scratch PATH`: a kept directory that the sandbox has in the place of a directory of the root.
//!
//! bubblewrap binds it on a mount point that the daemon makes up. See `fs::mount_points`.

use std::collections::BTreeSet;
use std::fs;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use serde::Serialize;

use super::grants::Grants;
use super::kept_dir::{DirInUse, KeptDir};
use super::layout::{Layout, Shown};
pub use crate::changes::store::ScratchPlace;
use crate::changes::store::{RootStores, StoreKind};
use crate::config::Config;
use crate::contain::door::Root;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, exact_path, path_inside, real_location};

#[derive(Serialize)]
pub struct ListedScratch {
    #[serde(flatten)]
    pub place: ScratchPlace,
    #[serde(with = "exact_path")]
    pub files: PathBuf,
    pub in_use: bool,
    /// Whether the directory that it is for is no longer at `root`.
    pub root_is_gone: bool,
    #[serde(skip)]
    kept: KeptDir,
}

impl ScratchPlace {
    /// Where the sandbox has it.
    pub fn in_full(&self) -> PathBuf {
        self.root.join(std::ffi::OsStr::from_bytes(self.path.bytes()))
    }

    fn unusable(&self, why: &str) -> Failure {
        let path = self.in_full();
        Failure::bad_input(format!("cannot use --scratch for {}: {why}", Escaped::path(&path)))
    }

    /// Makes the kept directory if it is new, and has the sandbox bind it. `mount` is the top of the root's mount.
    pub(in crate::sandbox) fn bind(&self, mount: BorrowedFd<'_>, layout: &mut Layout<'_>) -> Outcome<DirInUse> {
        // bubblewrap would follow a link on the way, and make a directory that is missing.
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let how = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        if let Err(errno) = rustix::fs::openat2(mount, self.path.bytes(), flags, Mode::empty(), how) {
            let failure = self.unusable(&format!(
                "the directory above it is missing, hidden or a link ({errno})"
            ));
            return Err(failure.remedy("make that directory first, or name the real one"));
        }
        let kept = KeptDir {
            path: RootStores::of(&Root::open(&self.root, false)?)?.scratch(&self.path),
        };
        let dir = kept.open(0o755)?;
        if Self::read(&kept.path).is_none() {
            let text = serde_json::to_vec(self).map_err(Into::into);
            text.and_then(|text| fs::write(kept.path.join(Self::FILE), text))
                .or_failed(format_args!("cannot use {}", Escaped::path(&kept.path)))?;
        }
        layout.add_own(&self.in_full(), Shown::Bound(dir.files.clone()));
        Ok(dir)
    }
}

/// The places that the user has asked for, checked as far as that needs no mount.
pub(in crate::sandbox) fn plan(grants: &Grants, config: &Config) -> Outcome<Vec<ScratchPlace>> {
    let root = &grants.root().path;
    let mut places = Vec::<ScratchPlace>::new();
    for given in config.run.scratch.iter().map(|given| &given.0) {
        // `$PWD/target` may spell the root through a link.
        let given = if given.is_absolute() {
            &real_location(given)?
        } else {
            given
        };
        let place = ScratchPlace {
            root: root.clone(),
            path: path_inside(root, given)?,
        };
        let path = &place.path;
        let full = place.in_full();
        if path.is_root() || path.names().any(|name| name.bytes() == b".git") {
            let failure = place.unusable("the host would never get the command's work");
            return Err(
                failure.remedy("name a build directory, such as node_modules; --overlay keeps all changes apart")
            );
        }
        // The path is no pattern, and a directory of that very name would be of no use.
        if path.bytes().contains(&b'*') || path.bytes().contains(&b',') {
            let failure = place.unusable("it takes one path, and no pattern or list");
            return Err(failure.remedy("give it once for each directory"));
        }
        if places.iter().any(|other| other.path == *path) {
            continue;
        }
        // Nothing may be mounted beneath a kept directory, where a link that a command has left would decide the place.
        let is_nested = |other: &ScratchPlace| other.path.starts_with(path) || path.starts_with(&other.path);
        let is_in_the_way = |dir: &Path| dir.starts_with(&full) || (full.starts_with(dir) && dir > root.as_path());
        if places.iter().any(is_nested) || grants.iter().any(|grant| is_in_the_way(&grant.path)) {
            let failure = place.unusable("it overlaps another directory that the command is given");
            return Err(failure.remedy("give only one of them"));
        }
        places.push(place);
    }
    Ok(places)
}

/// Those of every root.
pub fn list() -> Outcome<Vec<ListedScratch>> {
    // A root that has moved is found again only when it is looked up, and one from an earlier version adopts its own then.
    let kept = KeptDir::all(StoreKind::Scratch.dir())?;
    let places = kept.iter().filter_map(|kept| ScratchPlace::read(&kept.path));
    for root in BTreeSet::from_iter(places.map(|place| place.root)) {
        let _ = RootStores::find(&root);
    }
    look_up_around(&std::env::current_dir().unwrap_or_default());

    let recorded = RootStores::all()?;
    let mut listed = Vec::new();
    for kept in KeptDir::all(StoreKind::Scratch.dir())? {
        let Some(mut place) = ScratchPlace::read(&kept.path) else {
            continue;
        };
        let stores = recorded.iter().find(|stores| stores.has(&kept.path));
        if let Some(stores) = stores {
            place.root = stores.root().into();
        }
        listed.push(ListedScratch {
            place,
            files: kept.files(),
            in_use: kept.is_in_use(),
            root_is_gone: !stores.is_some_and(RootStores::is_in_place),
            kept,
        });
    }
    listed.sort_by_key(|scratch| scratch.place.in_full());
    Ok(listed)
}

/// Removes what is kept for `path`. If that is a root, it removes all of the root's.
pub fn remove(path: &Path) -> Outcome {
    let path = real_location(path)?;
    look_up_around(&path);
    let mut places = list()?;
    places.retain(|scratch| scratch.place.root == path || scratch.place.in_full() == path);
    if places.is_empty() {
        let failure = Failure::bad_input(format!("no scratch directory is kept for {}", Escaped::path(&path)));
        return Err(failure.remedy("rootbound scratch lists them"));
    }
    // The path means the project that is there now. One that was there earlier may only have moved.
    if places.iter().any(|scratch| !scratch.root_is_gone) {
        places.retain(|scratch| !scratch.root_is_gone);
    }
    for ListedScratch { place, kept, .. } in places {
        let path = place.in_full();
        kept.remove(&format!("the scratch directory for {}", Escaped::path(&path)))?;
    }
    Ok(())
}

/// If `path` is in a root that has moved, this makes its record say so.
fn look_up_around(path: &Path) {
    for dir in path.ancestors() {
        let _ = RootStores::find(dir);
    }
}
