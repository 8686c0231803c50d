//! The content of a change, as lines.

use std::time::{Duration, Instant};

use rustix::io::Errno;
use similar::{Algorithm, DiffOp};

use super::{Item, unreadable};

/// Larger files are not shown line by line.
const MAX_TEXT: u64 = 16 << 20;
/// After this long on one file, a longer diff will do.
const EFFORT: Duration = Duration::from_secs(2);
const CONTEXT: usize = 3;

/// The content of both sides. A side that is missing, or has no content, is empty.
#[derive(Default)]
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

impl Texts {
    /// `read` gives the content of an item, or `EFBIG` if that has more bytes than the limit that it is given.
    pub fn read(
        old: Option<&Item>,
        new: Option<&Item>,
        read: impl Fn(&Item, u64) -> rustix::io::Result<Vec<u8>>,
    ) -> Result<Self, String> {
        let text = |item: Option<&Item>| match item.filter(|item| item.has_content()).map(|item| read(item, MAX_TEXT)) {
            None => Ok(Vec::new()),
            Some(Ok(content)) if content.contains(&0) => Err("binary".into()),
            Some(Ok(content)) => Ok(content),
            Some(Err(Errno::FBIG)) => Err("too large to show".into()),
            Some(Err(errno)) => Err(unreadable(errno)),
        };
        Ok(Self {
            old: text(old)?,
            new: text(new)?,
        })
    }

    pub fn hunks(&self) -> Vec<Hunk<'_>> {
        // Only a line feed ends a line, as in git.
        let [old, new] =
            [&self.old, &self.new].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
        let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + EFFORT));
        // `shift` is how many lines the earlier hunks have added on balance, which gives a hunk's start on the new
        // side.
        let mut shift = 0;
        let mut hunks = Vec::new();
        for steps in similar::group_diff_ops(steps, CONTEXT) {
            let mut lines = Vec::new();
            for step in &steps {
                let old = old[step.old_range()].iter();
                if matches!(step, DiffOp::Equal { .. }) {
                    lines.extend(old.map(|line| (b' ', *line)));
                } else {
                    lines.extend(old.map(|line| (b'-', *line)));
                    lines.extend(new[step.new_range()].iter().map(|line| (b'+', *line)));
                }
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
        let lines = || hunks.iter().flat_map(|hunk| &hunk.lines);
        [b'+', b'-'].map(|wanted| lines().filter(|(sign, _)| *sign == wanted).count())
    }
}
