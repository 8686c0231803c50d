//! The ignore files of one repository, as gitignore(5) ranks them.

use std::sync::Arc;

use foldhash::HashMap;
use gix_ignore::glob::Pattern;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch::Mode;

use crate::sys::path::{RelPath, ancestors};

pub struct Ignores {
    case: Case,
    /// The patterns of the user's own ignore file, and then those of `info/exclude`.
    general: Vec<Pattern>,
    /// The nearest `.gitignore` with any patterns in or above each directory, read when first needed.
    by_directory: HashMap<RelPath, Option<Arc<IgnoreFile>>>,
}

struct IgnoreFile {
    dir: RelPath,
    patterns: Vec<Pattern>,
    above: Option<Arc<IgnoreFile>>,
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
        let nearest = self.nearest_file(path.parent(), read)?;
        for file in std::iter::successors(nearest.as_deref(), |file| file.above.as_deref()) {
            if let Some(is_ignored) = self.decide(&file.patterns, path.below(&file.dir).bytes(), is_dir) {
                return Ok(is_ignored);
            }
        }
        Ok(self.decide(&self.general, path.bytes(), is_dir) == Some(true))
    }

    /// Each directory is looked at once, however deep the tree is.
    fn nearest_file<E>(
        &mut self,
        dir: RelPath,
        read: impl Fn(&RelPath) -> Result<Vec<u8>, E>,
    ) -> Result<Option<Arc<IgnoreFile>>, E> {
        let mut nearest = None;
        let mut unread = Vec::new();
        for dir in std::iter::once(dir.clone()).chain(ancestors(&dir)) {
            if let Some(known) = self.by_directory.get(&dir) {
                nearest = known.clone();
                break;
            }
            unread.push(dir);
        }
        for dir in unread.into_iter().rev() {
            let patterns = parse(&read(&dir.with(".gitignore"))?);
            if !patterns.is_empty() {
                let (dir, above) = (dir.clone(), nearest);
                nearest = Some(Arc::new(IgnoreFile { dir, patterns, above }));
            }
            self.by_directory.insert(dir, nearest.clone());
        }
        Ok(nearest)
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
