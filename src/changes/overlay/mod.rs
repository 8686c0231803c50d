//! `--overlay`: every change goes to a directory beside the root, until the user applies or discards it.
//!
//! The kernel's overlayfs does the work. The root is its *lower* layer, and the *upper* layer lies in the overlay directory.
//! A file is *copied up* before its first change. A *whiteout* stands for a deleted name, and an *opaque* directory hides
//! the root's of that name. The *ledger* has the version that the root had when a path was copied up or deleted, which
//! later tells the host's changes from the overlay's.
//!
//! ```text
//! a mount:     caller ── daemon ── overlayfs ─┬─ upper layer      mounting   gets the directory ready, and mounts it
//!                                             └─ root             layers/    checks what overlayfs serves
//!
//! no mount:    upper layer ─┬─ changes (the scan) ─┬─ review               `diff`
//!              root ────────┘                      ├─ apply                `apply`
//!                                                  └─ upper_layer, flatten `discard`, and tidying after either
//! ```
//!
//! [`Overlay`] is the two layers as they lie on disk, for the user's commands. `store` has the overlay directory's files,
//! and `git/` what a repository needs beyond that. Only `apply` changes the root, apart from clearing its own `leftovers`.

mod apply;
mod bases;
mod changes;
mod draft;
mod flatten;
mod git;
mod held;
mod late_dirs;
pub mod layers;
mod ledger;
mod leftovers;
mod manifest;
mod merge;
mod mounting;
mod namespace;
mod policy;
mod review;
mod selection;
mod space;
mod store;
mod upper_layer;

use std::path::Path;

pub use apply::{ApplyChoices, Proposal};
pub use held::held_dir;
pub use mounting::open;
pub use store::Use;

use crate::changes::diff::tally;
use crate::contain::door::{Dir, Root};
use crate::sys::failure::Outcome;
use crate::sys::path::{Selection, shell_word};
use crate::sys::privilege::is_privileged;
use layers::OverlayXattrs;
use ledger::Ledger;
use store::OverlayDir;

/// One line on what the overlay in `dir` holds, then the commands to review and apply it. It may be mounted.
pub fn summary(dir: &Path) -> Outcome<String> {
    let overlay = Overlay::read_layers(dir, None, Use::Read)?;
    let scan = overlay.scan();
    let dir = shell_word(overlay.store.path());
    let held = overlay.held_note(&Selection::default())?;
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
    pub root: Root,
    upper: Root,
    ledger: Ledger,
    /// Whether owners can be seen and set.
    privileged: bool,
}

impl Overlay {
    /// For a command that does nothing else afterwards, since this may move the process into a user namespace.
    /// `root` is the root, if the user has named it.
    pub fn load(dir: &Path, root: Option<&Path>, purpose: Use) -> Outcome<Self> {
        let overlay = Self::read_layers(dir, root, purpose)?;
        see_past_modes();
        if purpose == Use::Change {
            leftovers::clear(&overlay.root, &overlay.upper, |_| false);
        }
        Ok(overlay)
    }

    fn read_layers(dir: &Path, root: Option<&Path>, purpose: Use) -> Outcome<Self> {
        let store = OverlayDir::open(dir, purpose)?;
        let root = store.root(root)?;
        Self::new(store, root)
    }

    fn new(store: OverlayDir, root: Root) -> Outcome<Self> {
        Ok(Self {
            upper: store.upper()?,
            ledger: store.ledger()?,
            privileged: is_privileged(),
            store,
            root,
        })
    }

    fn xattrs(&self) -> OverlayXattrs {
        self.store.manifest.xattrs
    }

    /// The upper layer, and then the root.
    pub fn layers(&self) -> [&Dir; 2] {
        [self.upper.dir(), self.root.dir()]
    }
}

/// Lets an ordinary user read and write their own files whatever the modes, as overlayfs did for them. Where that
/// is not possible, such a file gives an ordinary error later.
pub fn see_past_modes() {
    if !rustix::process::geteuid().is_root() {
        let _ = crate::sys::privilege::enter_user_namespace(nix::sched::CloneFlags::empty());
    }
}
