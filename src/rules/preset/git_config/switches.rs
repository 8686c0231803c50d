//! Settings that are harmless in a new repository, but in one of the user's would get unreviewed files past the review.

use crate::git::config::Setting;

/// Which of those a caller may change.
#[derive(Clone, Copy, Default)]
pub struct Switches {
    /// The refs or the objects that the host's git reads would be others than those that were checked.
    pub may_change_format: bool,
    /// With `core.ignoreCase`, the host's `git add -A` stages `.HUSKY/x` as `.husky/x`, and its `git checkout .` writes that.
    pub may_ignore_case: bool,
    /// With `core.sparseCheckout`, git clears the bits that keep it from writing what waits.
    pub may_be_sparse: bool,
}

impl Switches {
    /// The error names a setting that `new` must not change.
    pub fn check(self, old: &[Setting], new: &[Setting]) -> Result<(), String> {
        let keys = [
            ("extensions", "refstorage", self.may_change_format, "files"),
            ("extensions", "objectformat", self.may_change_format, "sha1"),
            ("core", "ignorecase", self.may_ignore_case, "false"),
            ("core", "sparsecheckout", self.may_be_sparse, "false"),
        ];
        for (section, key, _, default) in keys.into_iter().filter(|(_, _, is_free, _)| !is_free) {
            let value_in = |settings: &[Setting]| {
                let last = settings.iter().rfind(|setting| setting.is(section, key));
                last.map_or(default.into(), |setting| setting.text().to_vec())
            };
            // To turn a switch off is safe, and so is the removal of the whole config.
            let is_off = value_in(new) == default.as_bytes() && (section == "core" || new.is_empty());
            if value_in(new) != value_in(old) && !is_off {
                return Err(format!(
                    "it changes {section}.{key}, with which your git could write unreviewed files"
                ));
            }
        }
        Ok(())
    }
}
