//! One list of the user's patterns, in gitignore syntax.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::spelling::fold;
use super::{Access, Rule, Ruling};
use crate::path::Escaped;
use crate::tree::Kind;

pub enum Found {
    Nothing,
    /// A negated pattern names the path or a directory above it, and not in order to undo another pattern.
    Exempt,
    Match(String),
    /// A symlink here could lead the host from a matching path to an unguarded one.
    Detour(String),
}

impl Found {
    pub fn into_ruling(self, access: Access, rule: fn(String) -> Rule) -> Option<Ruling> {
        match self {
            Self::Nothing | Self::Exempt => None,
            Self::Match(pattern) => Some(Ruling {
                access,
                rule: rule(pattern),
            }),
            Self::Detour(pattern) => Some(Ruling {
                access: Access::Protected,
                rule: rule(pattern),
            }),
        }
    }
}

pub struct Patterns {
    exact: Matchers,
    folded: Matchers,
    has_unfolded: bool,
}

struct Matchers {
    paths: Gitignore,
    /// The same without the negated patterns.
    positives: Gitignore,
    /// The directories that the patterns name on the way to what they match.
    ancestors: Gitignore,
}

impl Patterns {
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        patterns
            .iter()
            .try_for_each(|pattern| check_pattern(pattern).map(drop))?;
        let folded = |pattern: &str| String::from_utf8_lossy(&fold(pattern.as_bytes())).into_owned();
        Ok(Self {
            exact: Matchers::new(patterns, str::to_owned)?,
            folded: Matchers::new(patterns, folded)?,
            has_unfolded: patterns.iter().any(|pattern| folded(pattern) != *pattern),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.exact.paths.is_empty()
    }

    pub fn has_unfolded(&self) -> bool {
        self.has_unfolded
    }

    pub fn find(&self, path: &[u8], kind: Kind, folded: bool) -> Found {
        if self.is_empty() {
            return Found::Nothing;
        }
        let matchers = if folded { &self.folded } else { &self.exact };
        let source = |glob: &ignore::gitignore::Glob| glob.from().map(|from| from.display().to_string());
        // As in git, nothing beneath a matched directory can be exempted. A symlink may stand for a directory.
        let above = memchr::memchr_iter(b'/', path).map(|end| (&path[..end], true));
        let mut found = Found::Nothing;
        for (path, is_dir) in above.chain([(path, kind != Kind::File)]) {
            match matchers.paths.matched(OsStr::from_bytes(path), is_dir) {
                Match::Ignore(glob) => return Found::Match(source(glob).unwrap_or_default()),
                // `/*` with `!/src` opens up `src`, and must not lift the preset there.
                Match::Whitelist(_) if matchers.positives.matched(OsStr::from_bytes(path), is_dir).is_none() => {
                    found = Found::Exempt;
                }
                Match::Whitelist(_) | Match::None => {}
            }
        }
        if kind == Kind::Link
            && let Match::Ignore(glob) = matchers.ancestors.matched(OsStr::from_bytes(path), true)
        {
            return Found::Detour(source(glob).unwrap_or_default());
        }
        found
    }
}

impl Matchers {
    fn new(patterns: &[String], spell: impl Fn(&str) -> String) -> Result<Self, String> {
        let (mut paths, mut positives, mut ancestors) = (builder(), builder(), builder());
        for pattern in patterns {
            let spelled = spell(pattern);
            // Each glob carries the user's own spelling as its source, for messages.
            paths
                .add_line(Some(pattern.into()), &spelled)
                .map_err(|error| describe(pattern, error))?;
            if spelled.starts_with('!') {
                continue;
            }
            positives
                .add_line(None, &spelled)
                .map_err(|error| describe(pattern, error))?;
            let parts: Vec<&str> = spelled.trim_matches('/').split('/').collect();
            for count in 1..parts.len() {
                if parts[..count].iter().any(|part| *part != "**") {
                    let ancestor = format!("/{}", parts[..count].join("/"));
                    ancestors
                        .add_line(Some(pattern.into()), &ancestor)
                        .map_err(|error| describe(pattern, error))?;
                }
            }
        }
        let build = |builder: GitignoreBuilder| builder.build().map_err(|error| format!("bad patterns: {error}"));
        Ok(Self {
            paths: build(paths)?,
            positives: build(positives)?,
            ancestors: build(ancestors)?,
        })
    }
}

fn builder() -> GitignoreBuilder {
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    builder
}

/// Rejects a pattern that is malformed, or that gitignore would silently let match nothing.
pub fn check_pattern(pattern: &str) -> Result<String, String> {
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
        return builder()
            .add_line(None, pattern)
            .map(|_| pattern.to_owned())
            .map_err(|error| describe(pattern, error));
    };
    Err(describe(pattern, problem))
}

fn describe(pattern: &str, problem: impl std::fmt::Display) -> String {
    format!("bad pattern '{}': {problem}", Escaped(pattern.as_bytes()))
}

/// A pattern that matches `path`, and is safe between single quotes. Each awkward byte becomes a wildcard.
pub fn literal(path: &[u8]) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-+@=,:".contains(&byte);
    path.iter()
        .map(|&byte| if is_plain(byte) { char::from(byte) } else { '?' })
        .collect()
}
