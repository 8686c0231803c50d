//! Decides which git directory a checked file belongs to, where its path alone leaves that open.

use crate::rules::GitFile;
use crate::rules::guard::{RuleGuard, case};
use crate::sys::path::RelPath;

impl RuleGuard {
    /// `None` unless what a caller writes at `path` must be checked before the host's git can read it.
    pub fn git_file(&self, path: &RelPath) -> Option<GitFile> {
        let mut readings = self.rules().git_files_at(path);
        // `modules/a/logs/HEAD` is a log of the submodule `a`, unless there is a submodule `a/logs`.
        let may_be_log = |file: &GitFile| {
            let mut nested = file
                .git_dir
                .names()
                .rev()
                .take_while(|name| !name.bytes().ends_with(b".git"));
            nested.any(|name| name.bytes() == b"logs")
        };
        if readings.len() > 1 || readings.iter().any(may_be_log) {
            let has = |file: &GitFile, name| self.root.dir().inspect(&file.git_dir.with(name)).is_ok();
            let is_real = |file: &&GitFile| has(file, "config") || has(file, "commondir");
            if let Some(real) = readings.iter().find(is_real) {
                return Some(real.clone());
            }
            readings.retain(|file| !may_be_log(file));
        }
        readings.into_iter().next()
    }

    /// Whether `path` leads to such a file under another spelling, because the filesystem ignores case.
    pub fn is_git_file_misspelled(&self, path: &RelPath) -> bool {
        let rules = self.rules();
        rules.may_spell_git_file(path)
            && rules.git_files_at(path).is_empty()
            && case::is_ignored_above(&self.root, path)
    }
}
