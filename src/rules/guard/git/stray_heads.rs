//! Notes where callers may have built a bare repository that no rule covers, since its name does not end in `.git`.
//!
//! Package managers and tests make those too, so only `--hold` can keep one from the host. Without it, they are named.

use crate::rules::guard::RuleGuard;
use crate::rules::{HOOK_NAMES, in_package_dir};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath};

const MAX_PATHS: usize = 16_384;

impl RuleGuard {
    /// A `kind` of thing is about to come to `path`.
    pub(in crate::rules::guard) fn note_stray_head(&self, path: &RelPath, kind: Kind) {
        let rules = self.rules();
        let name = path.names().next_back().map(Name::bytes);
        let is_hook = HOOK_NAMES.iter().any(|hook| name == Some(hook.as_bytes()));
        let is_telling = is_hook || matches!(name, Some(b"HEAD" | b"config" | b"commondir"));
        let may_be = !rules.holds() && is_telling && !in_package_dir(path);
        if may_be && rules.stray_head(path, kind, || false).is_some() {
            let mut paths = self.stray_heads.lock();
            if paths.len() < MAX_PATHS {
                paths.insert(path.clone());
            }
        }
    }
}
