//! Notes where callers may have built a bare repository that no rule covers, since its name does not end in `.git`.
//!
//! Package managers and tests make those too, so only `--hold` can keep one from the host. Without it, they are named.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::rules::{HOOK_NAMES, Rules, in_package_dir};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath};

const MAX_PATHS: usize = 16_384;

/// The files, such as a `HEAD`, that would make a repository of their directory.
#[derive(Default)]
pub struct StrayHeads(pub Mutex<BTreeSet<RelPath>>);

impl StrayHeads {
    /// A `kind` of thing is about to come to `path`.
    pub fn note(&self, rules: &Rules, path: &RelPath, kind: Kind) {
        let name = path.names().next_back().map(Name::bytes);
        let is_hook = HOOK_NAMES.iter().any(|hook| name == Some(hook.as_bytes()));
        let is_telling = is_hook || matches!(name, Some(b"HEAD" | b"config" | b"commondir"));
        let may_be = !rules.holds() && is_telling && !in_package_dir(path);
        if may_be && rules.stray_head(path, kind, || false).is_some() {
            let mut paths = self.0.lock();
            if paths.len() < MAX_PATHS {
                paths.insert(path.clone());
            }
        }
    }
}
