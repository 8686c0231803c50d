//! Overlay directories: mounting one beneath the mirror, and reviewing, applying or discarding what it holds.

mod apply;
mod changes;
mod judge;
mod ledger;
mod namespace;
mod patch;
mod renames;
mod review;
mod store;
mod upper_layer;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use changes::{Conflict, Item, PathChange};
pub use judge::unreadable;
pub use patch::{Patch, Style};
pub use review::{ChangeKind, DiffEntry};
pub use store::Use;

use crate::access::Root;
use crate::config::{Config, Feature};
use crate::failure::{Failure, Outcome};
use crate::overlayfs::{Layers, SecondMount};
use crate::path::{Escaped, RelPath};
use crate::sys::privilege::is_privileged;
use ledger::Ledger;
use store::{OverlayStore, StoredPath, Terms};

/// The root as seen through the overlay in `dir`, which is in use until the result is dropped. The process must
/// have one thread.
pub fn open(real: Root, dir: &Path, config: &Config) -> Outcome<Root> {
    let options = &config.mount;
    if options.cross_mounts {
        return Err(Failure::bad_input("an overlay cannot enter the mounts inside its root")
            .remedy("leave out --cross-mounts, and give each filesystem an overlay of its own"));
    }
    let root_config = config.for_root(&real, real.path())?;
    let own_files = root_config.own_files.iter();
    let terms = Terms {
        rules: root_config.rule_set,
        own_files: own_files
            .map(|(path, _)| StoredPath::new(OsStr::from_bytes(path.bytes()).as_ref()))
            .collect(),
        allow_link_to: options.allow_link_to.iter().map(|dir| StoredPath::new(dir)).collect(),
    };
    let store = OverlayStore::for_mount(dir, &real, terms)?;
    let (upper, xattrs, ledger) = (store.upper()?, store.manifest.xattrs, store.ledger()?);
    let versions = Box::new(store.record(&ledger)?);
    upper_layer::forget_origins(upper.dir(), xattrs);
    let mounts = namespace::mount(&real, &upper, &store.work()?, xattrs)?;
    let lower = match mounts.lower {
        Some(mount) if !options.without.contains(&Feature::MountSetattr) => SecondMount::new(mount, &real),
        _ => None,
    };
    Layers::new(real, lower, upper.dir().clone(), xattrs, versions).into_root(mounts.top)
}

/// One line on what the overlay in `dir` holds, then the commands to review and apply it. It may be mounted.
pub fn summary(dir: &Path) -> Outcome<String> {
    let overlay = Overlay::new(OverlayStore::open(dir, Use::Read)?)?;
    let (scan, dir) = (overlay.scan(), shell_word(overlay.store.path()));
    if scan.changes.is_empty() && scan.unreadable.is_empty() {
        return Ok(format!(
            "the overlay holds no changes\n  to remove it: rootbound discard {dir}"
        ));
    }
    let allowed = overlay.store.manifest.terms.allow_link_to.iter();
    let flags: String = allowed
        .map(|path| format!(" --allow-link-to {}", shell_word(&path.path())))
        .collect();
    Ok(format!(
        "the overlay holds {}\n  to review: rootbound diff {dir}\n  to apply:  rootbound apply {dir}{flags}",
        tally(&overlay.entries(&scan.changes))
    ))
}

/// Removes the overlay in `dir`, whether or not its root still exists. Returns whether `dir` itself went too.
pub fn remove(dir: &Path) -> Outcome<bool> {
    let store = OverlayStore::open(dir, Use::Change)?;
    see_past_modes();
    store.remove()
}

/// Such as `3 changes (2 added, 1 deleted)`.
pub fn tally(entries: &[DiffEntry<'_>]) -> String {
    let mut counts = BTreeMap::<ChangeKind, usize>::new();
    entries
        .iter()
        .for_each(|entry| *counts.entry(entry.status).or_default() += 1);
    let counts: Vec<_> = counts
        .iter()
        .map(|(status, count)| format!("{count} {status:?}").to_lowercase())
        .collect();
    match entries.len() {
        0 => "no changes".into(),
        total => format!("{} ({})", counted(total, "change"), counts.join(", ")),
    }
}

/// Such as `1 change` or `2 changes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An overlay directory and its root, read as they lie on disk.
pub struct Overlay {
    store: OverlayStore,
    root: Root,
    upper: Root,
    ledger: Ledger,
    /// Whether owners can be seen and set.
    privileged: bool,
}

impl Overlay {
    /// For a command that does nothing else afterwards, since this may move the process into a user namespace.
    pub fn load(dir: &Path, purpose: Use) -> Outcome<Self> {
        let overlay = Self::new(OverlayStore::open(dir, purpose)?)?;
        see_past_modes();
        Ok(overlay)
    }

    fn new(store: OverlayStore) -> Outcome<Self> {
        let (root, upper, ledger) = (store.root()?, store.upper()?, store.ledger()?);
        Ok(Self {
            store,
            root,
            upper,
            ledger,
            privileged: is_privileged(),
        })
    }

    pub fn root_path(&self) -> &Path {
        self.root.path()
    }

    /// Reads paths that are relative to the root, or absolute and inside it.
    pub fn select(&self, paths: &[PathBuf]) -> Outcome<Selection> {
        let mut selected = Vec::new();
        for given in paths {
            let (inside, shown) = (
                given.strip_prefix(self.root.path()).unwrap_or(given),
                Escaped::path(given),
            );
            let path = RelPath::parse(inside.as_os_str().as_bytes()).ok();
            let path = path
                .filter(|_| inside.is_relative() && !given.as_os_str().is_empty())
                .ok_or_else(|| {
                    Failure::bad_input(format!(
                        "'{shown}' is not a path inside the root {}",
                        Escaped::path(self.root.path())
                    ))
                    .remedy("write it relative to the root, without ..")
                })?;
            let is_in = |top: &Root| {
                top.dir()
                    .descend_to_parent(&path)
                    .and_then(|(dir, name)| dir.stat(name))
                    .is_ok()
            };
            let is_carried = || self.scan().changes.iter().any(|change| change.path == path);
            if !(path.is_root()
                || is_in(&self.upper)
                || is_in(&self.root)
                || self.ledger.0.contains_key(&path)
                || is_carried())
            {
                return Err(
                    Failure::bad_input(format!("{shown} is neither in the overlay nor in the root"))
                        .remedy("write it relative to the root, as rootbound diff --stat lists it"),
                );
            }
            selected.push(path);
        }
        Ok(Selection(selected))
    }
}

/// Paths, with all beneath them. None at all selects everything.
pub struct Selection(Vec<RelPath>);

impl Selection {
    pub fn has(&self, path: &RelPath) -> bool {
        self.0.is_empty() || self.0.iter().any(|top| path.starts_with(top))
    }

    /// Whether `path` is selected, or lies above something that is.
    pub fn touches(&self, path: &RelPath) -> bool {
        self.has(path) || self.0.iter().any(|selected| selected.starts_with(path))
    }

    /// The selected changes, and the new directories that they need.
    pub fn changes(&self, all: &[PathChange]) -> Vec<PathChange> {
        let added: BTreeSet<_> = all
            .iter()
            .filter(|change| change.new.is_some())
            .map(|change| &change.path)
            .collect();
        let is_needed = |change: &PathChange| {
            !change.is_between_dirs()
                && self
                    .0
                    .iter()
                    .any(|path| path.starts_with(&change.path) && added.contains(path))
        };
        all.iter()
            .filter(|change| self.has(&change.path) || is_needed(change))
            .cloned()
            .collect()
    }
}

/// Lets an ordinary user read and write their own files whatever the modes, as overlayfs did for them. Where that
/// is not possible, such a file gives an ordinary error later.
fn see_past_modes() {
    if !rustix::process::geteuid().is_root() {
        let _ = namespace::enter_own(nix::sched::CloneFlags::empty());
    }
}

/// `path` as one word for a shell, without control characters.
fn shell_word(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+:@,".contains(byte);
    let spell = |byte: &u8| {
        if is_plain(byte) || *byte == b' ' {
            char::from(*byte).to_string()
        } else {
            format!("\\x{byte:02x}")
        }
    };
    let spelled: String = bytes.iter().map(spell).collect();
    if bytes.iter().all(is_plain) {
        spelled
    } else {
        format!("$'{spelled}'")
    }
}
