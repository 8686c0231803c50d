//! The ignore files of one repository, as gitignore(5) ranks them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gix_ignore::glob::Pattern;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch::Mode;

use super::files::FileSource;

pub struct Ignores<'a> {
    source: &'a dyn FileSource,
    work_tree: PathBuf,
    case: Case,
    /// The patterns of the user's own ignore file, and then those of `info/exclude`.
    general: Vec<Pattern>,
    /// The patterns of each directory's `.gitignore`, read when first needed.
    by_directory: HashMap<PathBuf, Vec<Pattern>>,
}

impl<'a> Ignores<'a> {
    /// `general` holds the texts that apply to the whole work tree, the one that prevails last.
    pub fn new(source: &'a dyn FileSource, work_tree: &Path, general: &[Vec<u8>], ignore_case: bool) -> Self {
        Self {
            source,
            work_tree: work_tree.into(),
            case: if ignore_case { Case::Fold } else { Case::Sensitive },
            general: general.iter().flat_map(|text| parse(text)).collect(),
            by_directory: HashMap::default(),
        }
    }

    /// Whether the patterns ignore the full path `path` itself. The caller asks about the directories above it.
    pub fn matches(&mut self, path: &Path, is_dir: bool) -> Result<bool, String> {
        // The nearest file that has a matching pattern decides.
        for dir in path
            .ancestors()
            .skip(1)
            .take_while(|dir| dir.starts_with(&self.work_tree))
        {
            if !self.by_directory.contains_key(dir) {
                // Git does not follow a `.gitignore` that is a link either.
                let text = self.source.text(&dir.join(".gitignore"))?;
                self.by_directory.insert(dir.into(), parse(&text));
            }
            if let Some(is_ignored) = self.decide(&self.by_directory[dir], relative(path, dir), is_dir) {
                return Ok(is_ignored);
            }
        }
        Ok(self.decide(&self.general, relative(path, &self.work_tree), is_dir) == Some(true))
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

/// The part of `path` below its ancestor `dir`.
pub fn relative<'a>(path: &'a Path, dir: &Path) -> &'a [u8] {
    path.strip_prefix(dir).unwrap_or(path).as_os_str().as_bytes()
}
