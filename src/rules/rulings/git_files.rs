//! Which paths of a root are files of a git directory whose content is checked.

use super::Rules;
use crate::rules::Preset;
use crate::rules::patterns::spelling::fold;
use crate::rules::preset::places::PlaceRule;
use crate::rules::preset::{self, GitRole, PathFacts};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitFile {
    pub path: RelPath,
    /// It is empty if the root is that directory, or lies in it.
    pub git_dir: RelPath,
    /// The path beneath the git directory.
    pub name: RelPath,
    pub role: GitRole,
}

impl Rules {
    /// What the file at `path` is in each git directory that it may lie in, from the outermost. There can be several,
    /// because the name of a submodule may have slashes.
    pub fn git_files_at(&self, path: &RelPath) -> Vec<GitFile> {
        if self.set.preset != Preset::Agent {
            return Vec::new();
        }
        let mut files = self.git_files_spelled(path, path.bytes(), false);
        files.retain(|_| !self.is_exempt(path, Kind::File));
        files
    }

    /// Whether `path` would be such a file where case is ignored.
    pub fn may_spell_git_file(&self, path: &RelPath) -> bool {
        if self.set.preset != Preset::Agent || !self.may_hold(path) {
            return false;
        }
        let mut spelling = fold(path.bytes()).into_owned();
        // The only such names with capitals are those of the refs at the top.
        let end = spelling.len() - if spelling.ends_with(b".lock") { 5 } else { 0 };
        if spelling[..end].ends_with(b"head") {
            spelling[end - 4..end].make_ascii_uppercase();
        }
        spelling != path.bytes()
            && !self.git_files_spelled(path, &spelling, true).is_empty()
            && !self.is_exempt(path, Kind::File)
    }

    fn git_files_spelled(&self, path: &RelPath, spelling: &[u8], folded: bool) -> Vec<GitFile> {
        let mut found = Vec::new();
        if self.site.is_git_dir || preset::may_apply(spelling) {
            found = preset::git_roles(spelling, self.facts(folded));
        }
        // A `.git` file or link of the host's may lead to a git directory of any name.
        if let Some(places) = self.places_at(path, Kind::File) {
            for rule in places.rules_for(spelling, Kind::File, folded) {
                if let PlaceRule::Like(other) = rule {
                    found.extend(preset::git_roles(&other, PathFacts::default()));
                }
            }
        }
        let file = |(name, role): (RelPath, GitRole)| GitFile {
            path: path.clone(),
            git_dir: path.names().take(path.depth().saturating_sub(name.depth())).collect(),
            name,
            role,
        };
        found.into_iter().map(file).collect()
    }
}
