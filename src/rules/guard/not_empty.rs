//! Explains why a directory that looks empty cannot be removed.

use rustix::io::Errno;

use super::RuleGuard;
use crate::contain::door::{Listing, Named};
use crate::refusals::{Reason, Refusal};
use crate::rules::Ruling;
use crate::sys::path::Name;

/// How many names are looked at. Other requests wait meanwhile, and a caller can try again and again.
const MAX_NAMES: usize = 64;

impl RuleGuard {
    /// The refusal that names a hidden file in the directory `at`, unless its caller can see something there too.
    /// Programs such as git try to remove directories that they know to be in use, and that is not worth a line.
    pub(super) fn hidden_leftover(&self, at: &Named<'_>) -> rustix::io::Result<Option<Refusal>> {
        let dir = at.parent.dir.pin_dir(at.name)?;
        let dir_path = at.path();
        let mut refusal = None;
        let mut seen = 0;
        Listing::open(dir.object())?.read(0, 0, |entry| {
            let Ok(name) = Name::new(entry.name) else {
                return Ok::<_, Errno>(true);
            };
            let path = dir_path.join(name);
            let ruling = self.ruling(&path, dir.stat(name)?.kind());
            refusal = ruling
                .filter(|ruling| ruling.hides())
                .map(|Ruling { rule, .. }| Reason::HoldsHidden { path, rule }.at(dir_path.clone()));
            seen += 1;
            Ok(refusal.is_some() && seen < MAX_NAMES)
        })?;
        Ok(refusal)
    }
}
