//! Matches a pattern against a path and every directory above it, in one pass.
//!
//! The caller chooses the path, so nothing here backtracks from one name to another: each name is compared with
//! each segment at most once.

use gix_glob::wildmatch::Mode;
use smallvec::{SmallVec, smallvec};

use super::syntax::Segment;

/// For each segment, whether the next name is up against it. One more entry says that all of them have matched.
type Positions = SmallVec<[bool; 16]>;

pub struct Matcher {
    /// `None` stands for any number of names.
    segments: Vec<Option<gix_glob::Pattern>>,
    mode: Mode,
}

impl Matcher {
    pub fn new(segments: &[Segment], ignores_case: bool) -> Self {
        let compile = |segment: &Segment| match segment {
            Segment::Name(text) => Some(name_pattern(text)),
            Segment::AnyNames => None,
        };
        Self {
            segments: segments.iter().map(compile).collect(),
            mode: if ignores_case { Mode::IGNORE_CASE } else { Mode::empty() },
        }
    }

    /// Calls `matched` with the index of each name at which the path so far matches.
    pub fn for_each_match(&self, names: &[&[u8]], mut matched: impl FnMut(usize)) {
        // Most patterns are one name at any depth.
        if let [None, Some(pattern)] = &self.segments[..] {
            for (at, name) in names.iter().enumerate() {
                if pattern.matches((*name).into(), self.mode) {
                    matched(at);
                }
            }
            return;
        }
        self.walk(names, matched);
    }

    /// Whether the path is a directory that the pattern names on the way to what it matches.
    pub fn passes_through(&self, names: &[&[u8]]) -> bool {
        let positions = self.walk(names, |_| {});
        let has_name = |segments: &[Option<_>]| segments.iter().any(Option::is_some);
        (0..self.segments.len())
            .any(|at| positions[at] && has_name(&self.segments[..at]) && has_name(&self.segments[at..]))
    }

    fn walk(&self, names: &[&[u8]], mut matched: impl FnMut(usize)) -> Positions {
        let end = self.segments.len();
        let mut positions: Positions = smallvec![false; end + 1];
        positions[0] = true;
        self.skip_empty_matches(&mut positions);
        for (depth, name) in names.iter().enumerate() {
            positions[end] = false;
            // Going backwards, no position is moved on twice by one name.
            for (at, segment) in self.segments.iter().enumerate().rev() {
                if let Some(pattern) = segment
                    && std::mem::take(&mut positions[at])
                {
                    positions[at + 1] |= pattern.matches((*name).into(), self.mode);
                }
            }
            self.skip_empty_matches(&mut positions);
            if positions[end] {
                matched(depth);
            } else if !positions.contains(&true) {
                break;
            }
        }
        positions
    }

    /// "Any number of names" may be none, so what is up against that is also up against the segment after it.
    fn skip_empty_matches(&self, positions: &mut Positions) {
        for (at, segment) in self.segments.iter().enumerate() {
            if segment.is_none() && positions[at] {
                positions[at + 1] = true;
            }
        }
    }
}

fn name_pattern(text: &[u8]) -> gix_glob::Pattern {
    // The library's parser finds the shortcuts for `name` and `*.suffix`. It takes a blank name for no pattern.
    gix_glob::Pattern::from_bytes_without_negation(text).unwrap_or_else(|| gix_glob::Pattern {
        text: text.into(),
        mode: gix_glob::pattern::Mode::empty(),
        first_wildcard_pos: None,
    })
}
