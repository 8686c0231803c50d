//! The ignore files of one repository, as gitignore(5) ranks them.

use foldhash::HashMap;
use gix_ignore::glob::Pattern;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch::Mode;

use crate::sys::path::{RelPath, ancestors};

pub struct Ignores {
    case: Case,
    /// The patterns of the user's own ignore file, and then those of `info/exclude`.
    general: Vec<Pattern>,
    /// The patterns of each directory's `.gitignore`, read when first needed.
    by_directory: HashMap<RelPath, Vec<Pattern>>,
}

impl Ignores {
    /// `general` holds the texts that apply to the whole work tree, the one that prevails last.
    pub fn new(general: &[Vec<u8>], ignore_case: bool) -> Self {
        Self {
            case: if ignore_case { Case::Fold } else { Case::Sensitive },
            general: general.iter().flat_map(|text| parse(text)).collect(),
            by_directory: HashMap::default(),
        }
    }

    /// Whether the patterns ignore `path` itself. The caller asks about the directories above it. `read` gives the text of
    /// an ignore file. All paths start at the top of the work tree.
    pub fn matches<E>(
        &mut self,
        path: &RelPath,
        is_dir: bool,
        read: impl Fn(&RelPath) -> Result<Vec<u8>, E>,
    ) -> Result<bool, E> {
        // The nearest file that has a matching pattern decides.
        for dir in ancestors(path) {
            if !self.by_directory.contains_key(&dir) {
                let text = read(&dir.with(".gitignore"))?;
                self.by_directory.insert(dir.clone(), parse(&text));
            }
            if let Some(is_ignored) = self.decide(&self.by_directory[&dir], path.below(&dir).bytes(), is_dir) {
                return Ok(is_ignored);
            }
        }
        Ok(self.decide(&self.general, path.bytes(), is_dir) == Some(true))
    }

    /// What the last matching pattern says.
    fn decide(&self, patterns: &[Pattern], path: &[u8], is_dir: bool) -> Option<bool> {
        let name_starts = memchr::memrchr(b'/', path).map(|slash| slash + 1);
        let mode = Mode::NO_MATCH_SLASH_LITERAL;
        let matching = patterns.iter().rfind(|pattern| {
            pattern.matches_repo_relative_path(path.into(), name_starts, Some(is_dir), self.case, mode)
        });
        matching.map(|pattern| !pattern.is_negative())
    }
}

fn parse(text: &[u8]) -> Vec<Pattern> {
    gix_ignore::parse(text, false).map(|(pattern, ..)| pattern).collect()
}
