//! One list of the user's patterns, in gitignore syntax: [`Patterns`]. It is pure.
//!
//! `syntax` parses a pattern, and `matcher` matches it in bounded time. `spelling` has the other names under which a
//! filesystem that ignores case finds the same file.

mod matcher;
pub mod spelling;
mod syntax;

use smallvec::{SmallVec, smallvec};

use super::{Restriction, Rule, Ruling};
use crate::sys::backing::Kind;
use crate::sys::path::Escaped;
use matcher::Matcher;
use spelling::fold;

/// As long as the longest path.
const MAX_LENGTH: usize = 4096;
/// For each list. Every lookup tries them all.
const MAX_PATTERNS: usize = 16_384;

pub enum PatternMatch {
    Nothing,
    /// A negated pattern names the path or a directory above it, and not in order to undo another pattern.
    Exempt,
    Match(String),
    /// A symlink here could lead the host from a matching path to an unguarded one.
    LinkOnTheWay(String),
}

impl PatternMatch {
    pub fn into_ruling(self, restriction: Restriction, rule: fn(String) -> Rule) -> Option<Ruling> {
        match self {
            Self::Nothing | Self::Exempt => None,
            Self::Match(pattern) => Some(restriction.by(rule(pattern))),
            Self::LinkOnTheWay(pattern) => Some(Restriction::Protected.by(rule(pattern))),
        }
    }
}

#[derive(Default)]
pub struct Patterns {
    exact: Vec<Pattern>,
    /// The same, for paths in folded spelling.
    folded: Vec<Pattern>,
    /// A path that is already in folded spelling may match more once case is ignored.
    pub has_unfolded: bool,
}

struct Pattern {
    /// As the user spelled it, for messages.
    source: String,
    is_negated: bool,
    only_dirs: bool,
    matcher: Matcher,
}

/// What a list says about one path, leaving aside the directories above it.
#[derive(Clone, Copy, Default)]
struct LastMatch<'a> {
    /// The last pattern that matches, which decides.
    pattern: Option<&'a Pattern>,
    /// Some pattern that is not negated matches.
    any_positive: bool,
}

impl Patterns {
    pub fn new(sources: &[String]) -> Result<Self, String> {
        check_pattern_count(sources.len())?;
        let mut all = Self::default();
        for source in sources {
            check_pattern(source)?;
            let folded_text = fold_pattern(source);
            // A class such as `[[:upper:]]` names capitals without holding one.
            all.has_unfolded |= folded_text != *source || source.contains('[');
            all.exact.extend(Pattern::compile(source, source, false)?);
            all.folded.extend(Pattern::compile(source, &folded_text, true)?);
        }
        Ok(all)
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty()
    }

    pub fn find(&self, path: &[u8], kind: Kind, folded: bool) -> PatternMatch {
        if self.is_empty() {
            return PatternMatch::Nothing;
        }
        let patterns = if folded { &self.folded } else { &self.exact };
        let names: SmallVec<[&[u8]; 16]> = path.split(|&byte| byte == b'/').collect();

        // As in git, nothing beneath a matched directory can be exempted, so the first match from the top decides.
        let mut found = PatternMatch::Nothing;
        for last in last_matches(patterns, &names, kind) {
            match last.pattern {
                Some(pattern) if !pattern.is_negated => return PatternMatch::Match(pattern.source.clone()),
                // `/*` with `!/src` opens up `src`, and must not lift the preset there.
                Some(_) if !last.any_positive => found = PatternMatch::Exempt,
                Some(_) | None => {}
            }
        }
        let passes_through = |pattern: &&Pattern| !pattern.is_negated && pattern.matcher.passes_through(&names);
        if kind == Kind::Link
            && let Some(pattern) = patterns.iter().rfind(passes_through)
        {
            return PatternMatch::LinkOnTheWay(pattern.source.clone());
        }
        found
    }
}

/// One entry for each directory above the path, from the top, and one for the path itself.
fn last_matches<'a>(patterns: &'a [Pattern], names: &[&[u8]], kind: Kind) -> SmallVec<[LastMatch<'a>; 16]> {
    let mut matches: SmallVec<[LastMatch<'a>; 16]> = smallvec![LastMatch::default(); names.len()];
    for pattern in patterns {
        // Unlike git, count a symlink as a directory, since it may stand for one.
        let candidates = match kind {
            Kind::File if pattern.only_dirs => &names[..names.len() - 1],
            _ => names,
        };
        pattern.matcher.for_each_match(candidates, |at| {
            matches[at].pattern = Some(pattern);
            matches[at].any_positive |= !pattern.is_negated;
        });
    }
    matches
}

impl Pattern {
    /// Compiles `text`, which is `source` or its folded spelling.
    fn compile(source: &str, text: &str, ignores_case: bool) -> Result<Vec<Self>, String> {
        let parsed = syntax::parse(text).map_err(|problem| describe(source, problem))?;
        let compile = |segments: &Vec<_>| Self {
            source: source.to_owned(),
            is_negated: parsed.is_negated,
            only_dirs: parsed.only_dirs,
            matcher: Matcher::new(segments, ignores_case),
        };
        Ok(parsed.alternatives.iter().map(compile).collect())
    }
}

/// Folding drops dots and spaces at the end of a name, and must not leave their backslashes behind.
fn fold_pattern(pattern: &str) -> String {
    let pieces = syntax::without_trailing_spaces(pattern).split(r"\\");
    let unescaped: Vec<_> = pieces.map(|it| it.replace(r"\ ", " ").replace(r"\.", ".")).collect();
    let folded = String::from_utf8_lossy(&fold(unescaped.join(r"\\").as_bytes())).into_owned();
    // Dropping an invisible character can spoil a pattern. It is then left as it is, and only ASCII case is ignored.
    match syntax::parse(&folded) {
        Ok(_) => folded,
        Err(_) => pattern.to_owned(),
    }
}

pub fn check_pattern_count(count: usize) -> Result<(), String> {
    if count > MAX_PATTERNS {
        return Err(format!(
            "{count} patterns are too many: hide and protect each take {MAX_PATTERNS}; name a directory, or use wildcards"
        ));
    }
    Ok(())
}

/// Rejects a pattern that is malformed, or that gitignore would silently let match nothing.
pub fn check_pattern(pattern: &str) -> Result<String, String> {
    if pattern.len() > MAX_LENGTH {
        let start = format!("{}…", &pattern[..pattern.floor_char_boundary(40)]);
        let problem = format!("it is longer than {MAX_LENGTH} bytes; give one pattern for each name");
        return Err(describe(&start, &problem));
    }
    let body = pattern.strip_prefix('!').unwrap_or(pattern);
    let problem = if body.trim().trim_matches('/').is_empty() {
        "it is empty; write * to match everything"
    } else if pattern.starts_with('#') {
        "it is a comment; write \\# for a name that starts with #"
    } else if body.starts_with(char::is_whitespace) || pattern.contains(['\n', '\r']) {
        "it has stray white space; give one pattern at a time"
    } else if body.split('/').any(|part| part == "." || part == "..") || body.starts_with("~/") || body.contains("//") {
        "patterns are relative to the root, without ., .. or ~; write /name for a name at the top"
    } else {
        match syntax::parse(pattern) {
            Ok(_) => return Ok(pattern.to_owned()),
            Err(problem) => problem,
        }
    };
    Err(describe(pattern, problem))
}

fn describe(pattern: &str, problem: &str) -> String {
    format!("bad pattern '{}': {problem}", Escaped(pattern.as_bytes()))
}
