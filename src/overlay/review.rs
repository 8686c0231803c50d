//! Changes as a reader wants them: moves as one entry, and content as lines.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use rustix::fs::FileType;
use rustix::io::Errno;
use serde::Serialize;
use similar::{Algorithm, DiffOp};

use super::Overlay;
use super::changes::{Conflict, Item, PathChange};
use super::judge::unreadable;
use crate::path::RelPath;

/// Larger files are not shown line by line.
const MAX_TEXT: u64 = 16 << 20;
/// After this long on one file, a longer diff will do.
const EFFORT: Duration = Duration::from_secs(2);
const CONTEXT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Added,
    Changed,
    /// Another type of thing has taken the name.
    Replaced,
    Renamed,
    Deleted,
}

/// One change as it is listed. Unlike a [`PathChange`], it joins both halves of a move.
#[derive(Clone, Copy)]
pub struct DiffEntry<'a> {
    pub status: ChangeKind,
    pub path: &'a RelPath,
    /// For a rename, `old.at` is where it came from.
    pub old: Option<&'a Item>,
    pub new: Option<&'a Item>,
    pub conflict: Option<Conflict>,
}

/// The content of both sides. A side that is missing, or has no content, is empty.
pub struct Texts {
    old: Vec<u8>,
    new: Vec<u8>,
}

/// A run of changed lines, with the unchanged lines around it.
pub struct Hunk<'a> {
    /// The first line, from 0, and the number of lines, of the old side and of the new.
    pub ranges: [(usize, usize); 2],
    /// Each with its sign: a space, `-` or `+`.
    pub lines: Vec<(u8, &'a [u8])>,
}

impl Item {
    pub fn type_name(&self) -> &'static str {
        match self.stat.file_type {
            FileType::RegularFile => "file",
            FileType::Directory => "directory",
            FileType::Symlink => "symlink",
            FileType::Fifo => "fifo",
            FileType::Socket => "socket",
            _ => "device",
        }
    }

    pub fn has_content(&self) -> bool {
        self.stat.is_regular() || self.link.is_some()
    }
}

impl Overlay {
    /// One entry for each change, except that a deletion which is half of a move goes into the entry of the addition.
    pub fn entries<'a>(&self, changes: &'a [PathChange]) -> Vec<DiffEntry<'a>> {
        let renames = self.renames(changes);
        let moved: HashSet<_> = renames.values().collect();
        let entry = |(index, change): (usize, &'a PathChange)| {
            let source = renames.get(&index).map(|&source| &changes[source]);
            let (old, new) = (source.unwrap_or(change).old.as_ref(), change.new.as_ref());
            let status = match (old, new) {
                _ if source.is_some() => ChangeKind::Renamed,
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                (Some(old), Some(new)) if old.stat.file_type == new.stat.file_type => ChangeKind::Changed,
                _ => ChangeKind::Replaced,
            };
            DiffEntry {
                status,
                path: &change.path,
                old,
                new,
                conflict: change.conflict.or(source.and_then(|source| source.conflict)),
            }
        };
        changes
            .iter()
            .enumerate()
            .filter(|(index, _)| !moved.contains(index))
            .map(entry)
            .collect()
    }

    /// The error says why the content cannot be shown.
    pub fn texts(&self, old: Option<&Item>, new: Option<&Item>) -> Result<Texts, String> {
        if old.zip(new).is_some_and(|(old, new)| self.has_same_content(old, new)) {
            return Ok(Texts {
                old: Vec::new(),
                new: Vec::new(),
            });
        }
        let read = |item: Option<&Item>| match item
            .filter(|item| item.has_content())
            .map(|item| self.read(item, MAX_TEXT))
        {
            None => Ok(Vec::new()),
            Some(Ok(content)) if content.contains(&0) => Err("binary".into()),
            Some(Ok(content)) => Ok(content),
            Some(Err(Errno::FBIG)) => Err("too large to show".into()),
            Some(Err(errno)) => Err(unreadable(errno)),
        };
        Ok(Texts {
            old: read(old)?,
            new: read(new)?,
        })
    }
}

impl Texts {
    pub fn hunks(&self) -> Vec<Hunk<'_>> {
        // Only a line feed ends a line, as in git.
        let [old, new] =
            [&self.old, &self.new].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
        let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + EFFORT));
        // `shift` is how many lines the earlier hunks have added on balance, which gives a hunk's start on the new
        // side.
        let (mut hunks, mut shift) = (Vec::new(), 0);
        for steps in similar::group_diff_ops(steps, CONTEXT) {
            let mut lines = Vec::new();
            for step in &steps {
                let is_equal = matches!(step, DiffOp::Equal { .. });
                lines.extend(
                    old[step.old_range()]
                        .iter()
                        .map(|line| (if is_equal { b' ' } else { b'-' }, *line)),
                );
                lines.extend(
                    new[step.new_range()]
                        .iter()
                        .filter(|_| !is_equal)
                        .map(|line| (b'+', *line)),
                );
            }
            let start = steps.iter().map(|step| step.old_range().start).min().unwrap_or(0);
            let [before, after] = [b'+', b'-'].map(|other| lines.iter().filter(|(sign, _)| *sign != other).count());
            hunks.push(Hunk {
                ranges: [(start, before), (start.saturating_add_signed(shift), after)],
                lines,
            });
            shift += after as isize - before as isize;
        }
        hunks
    }

    /// How many lines were added, and how many removed.
    pub fn counts(&self) -> [usize; 2] {
        let hunks = self.hunks();
        [b'+', b'-'].map(|wanted| {
            hunks
                .iter()
                .flat_map(|hunk| &hunk.lines)
                .filter(|(sign, _)| *sign == wanted)
                .count()
        })
    }
}
