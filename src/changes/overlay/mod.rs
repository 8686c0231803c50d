//! Overlay directories: mounting one beneath the mirror, and reviewing, applying or discarding what it holds.

mod apply;
mod bases;
mod changes;
mod draft;
mod flatten;
mod git;
mod held;
mod judge;
mod late_dirs;
pub mod layers;
mod ledger;
mod leftovers;
mod manifest;
mod merge;
mod namespace;
mod renames;
mod review;
mod selection;
mod space;
mod store;
mod upper_layer;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::StatVfsMountFlags;

pub use apply::{ApplyChoices, Proposal};
pub use held::held_dir;
pub use store::Use;

use crate::changes::diff::tally;
use crate::changes::overlay::layers::{Layers, SecondMount};
use crate::changes::store::StoredPath;
use crate::contain::door::{Dir, Root};
use crate::rules::RootConfig;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, Selection, shell_word};
use crate::sys::privilege::is_privileged;
use bases::MountRecorder;
use ledger::Ledger;
use manifest::Terms;
use space::OverlayWrite;
use store::OverlayDir;

/// The root as seen through the overlay in `dir`, which is in use until the result is dropped. The process must
/// have one thread. `allow_link_to` is only recorded, for the summary. `mount_setattr` says whether that call may be used.
pub fn open(real: Root, dir: &Path, options: &crate::config::Config) -> Outcome<Root> {
    if options.mount.cross_mounts {
        return Err(Failure::bad_input("an overlay cannot enter the mounts inside its root")
            .remedy("leave out --cross-mounts, and give each filesystem an overlay of its own"));
    }
    let config = options.for_root(&real, real.path())?;
    let allow_link_to: &[PathBuf] = &options.mount.allow_link_to;
    let mount_setattr = !options.mount.without.contains(&crate::config::Feature::MountSetattr);
    let rules = config.rules(false)?;
    let own_files = config.own_files.iter();
    let terms = Terms {
        rules: config.rule_set,
        own_files: own_files
            .map(|(path, _)| StoredPath(OsStr::from_bytes(path.bytes()).into()))
            .collect(),
        allow_link_to: allow_link_to.iter().cloned().map(StoredPath).collect(),
    };
    let store = OverlayDir::for_mount(dir, &real, terms)?;
    let (upper, xattrs, ledger) = (store.upper()?, store.manifest.xattrs, store.ledger()?);
    // overlayfs would mount all the same, and then fail to remove or replace a directory of the root.
    if !xattrs.are_supported(upper.dir().object()) {
        let message = format!(
            "the filesystem of {} cannot keep extended attributes",
            Escaped::path(store.path())
        );
        return Err(Failure::bad_input(message).remedy("put the overlay on another; a user's tmpfs takes Linux 6.6"));
    }
    leftovers::clear(&real, &upper, |_| false);
    let mut overlay = Overlay {
        store,
        root: real,
        upper,
        ledger,
        privileged: is_privileged(),
    };
    overlay.merge_late_dirs();
    // On a full disk, mounting again is a way to make room.
    let pinned = overlay.take_snapshot(&rules).unless_full();
    let Overlay {
        store,
        root: real,
        upper,
        ledger,
        ..
    } = overlay;
    let versions = Box::new(MountRecorder::new(store.record(&ledger)?, store.keep_bases(&ledger)));
    if let Err(error) = pinned {
        tracing::warn!(
            "cannot copy git's refs and index into the overlay, so leave git alone on the host meanwhile: {error}"
        );
    }
    upper_layer::forget_origins(upper.dir(), xattrs);
    let mounts = namespace::mount(&real, &upper, &store.work()?, xattrs)?;
    // overlayfs falls back to a read-only mount when it cannot make its own directory in `work`.
    if rustix::fs::fstatvfs(&mounts.top).is_ok_and(|info| info.f_flag.contains(StatVfsMountFlags::RDONLY)) {
        let message = format!("overlayfs cannot write to {}", Escaped::path(store.path()));
        return Err(Failure::failed(message).remedy(space::MAKE_ROOM));
    }
    let lower = match mounts.lower {
        Some(mount) if mount_setattr => SecondMount::new(mount, &real),
        _ => None,
    };
    Layers::new(real, lower, upper.dir().clone(), xattrs, versions).into_root(mounts.top)
}

/// One line on what the overlay in `dir` holds, then the commands to review and apply it. It may be mounted.
pub fn summary(dir: &Path) -> Outcome<String> {
    let overlay = Overlay::new(OverlayDir::open(dir, Use::Read)?, None)?;
    let (scan, dir) = (overlay.scan(), shell_word(overlay.store.path()));
    let held = overlay.held_note(&Selection::new(Vec::new()))?;
    if held.is_none() && scan.changes.is_empty() && scan.unreadable.is_empty() {
        return Ok(format!(
            "the overlay holds no changes\n  to remove it: rootbound discard {dir}"
        ));
    }
    let allowed = overlay.store.manifest.terms.allow_link_to.iter();
    let flags: String = allowed
        .map(|path| format!(" --allow-link-to {}", shell_word(&path.0)))
        .collect();
    Ok(format!(
        "the overlay holds {}{}\n  to review: rootbound diff {dir}\n  to apply:  rootbound apply {dir}{flags}",
        tally(&overlay.entries(&scan.changes)),
        held.map(|held| format!("\n  {held}")).unwrap_or_default()
    ))
}

/// Removes the overlay in `dir`, whether or not its root still exists. Returns whether `dir` itself went too.
pub fn remove(dir: &Path, root: Option<&Path>) -> Outcome<bool> {
    let store = OverlayDir::open(dir, Use::Change)?;
    let root = match root {
        Some(_) => Some(store.root(root)?),
        None => store.root(None).ok(),
    };
    let layers = root.zip(store.upper().ok());
    see_past_modes();
    if let Some((root, upper)) = layers {
        leftovers::clear(&root, &upper, |_| true);
    }
    store.remove()
}

/// An overlay directory and its root, read as they lie on disk.
pub struct Overlay {
    store: OverlayDir,
    root: Root,
    upper: Root,
    ledger: Ledger,
    /// Whether owners can be seen and set.
    privileged: bool,
}

impl Overlay {
    /// For a command that does nothing else afterwards, since this may move the process into a user namespace.
    /// `root` is the root, if the user has named it.
    pub fn load(dir: &Path, root: Option<&Path>, purpose: Use) -> Outcome<Self> {
        let overlay = Self::new(OverlayDir::open(dir, purpose)?, root)?;
        see_past_modes();
        if purpose == Use::Change {
            leftovers::clear(&overlay.root, &overlay.upper, |_| false);
        }
        Ok(overlay)
    }

    fn new(store: OverlayDir, root: Option<&Path>) -> Outcome<Self> {
        let (root, upper, ledger) = (store.root(root)?, store.upper()?, store.ledger()?);
        Ok(Self {
            store,
            root,
            upper,
            ledger,
            privileged: is_privileged(),
        })
    }

    /// The upper layer, and then the root.
    pub fn layers(&self) -> [&Dir; 2] {
        [self.upper.dir(), self.root.dir()]
    }

    pub fn root(&self) -> &Root {
        &self.root
    }
}

/// Lets an ordinary user read and write their own files whatever the modes, as overlayfs did for them. Where that
/// is not possible, such a file gives an ordinary error later.
pub fn see_past_modes() {
    if !rustix::process::geteuid().is_root() {
        let _ = crate::sys::privilege::enter_user_namespace(nix::sched::CloneFlags::empty());
    }
}
