//! The values of options that are more than a word or a path.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::rules::check_pattern;

/// An environment variable for the sandbox.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: OsString,
    /// Without one, the variable keeps the value that it has outside.
    pub value: Option<OsString>,
}

impl Variable {
    pub fn parse(text: OsString) -> Result<Self, &'static str> {
        let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let name = parts.next().unwrap_or_default();
        if name.is_empty() || !name.as_bytes().iter().all(is_plain) {
            return Err("expected NAME or NAME=VALUE, one variable at a time");
        }
        Ok(Self {
            name: name.into(),
            value: parts.next().map(OsString::from),
        })
    }
}

/// The name of a run or of a kept home. It is short enough for the address of a socket, and safe in a file's name.
#[derive(Clone, Debug, derive_more::AsRef, derive_more::Display)]
#[as_ref(Path)]
pub struct ShortName(String);

impl FromStr for ShortName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        if is_plain && text.len() <= 64 && text.starts_with(|first: char| first.is_ascii_alphanumeric()) {
            return Ok(Self(text.into()));
        }
        Err("expected a name and not a path: a letter or digit, then up to 63 of those or of _.-")
    }
}

/// A path that starts from the root unless it is absolute, also in a policy file.
#[derive(Clone, Debug)]
pub struct PathInRoot(pub PathBuf);

/// A pattern for one root of a sandbox.
#[derive(Clone, Debug)]
pub struct RuleIn {
    pub dir: PathBuf,
    pub pattern: String,
}

impl RuleIn {
    pub(super) fn parse(text: OsString) -> Result<Self, String> {
        let parts = Vec::from_iter(text.as_bytes().splitn(2, |&byte| byte == b':'));
        let [dir @ [_, ..], pattern] = parts[..] else {
            return Err("expected DIR:PATTERN, such as ../api:!/.env".into());
        };
        Ok(Self {
            dir: OsStr::from_bytes(dir).into(),
            pattern: check_pattern(str::from_utf8(pattern).map_err(|_| "the pattern is not UTF-8")?)?,
        })
    }

    /// `root` is a real path.
    pub fn is_for(&self, root: &Path) -> bool {
        self.dir.canonicalize().is_ok_and(|real| real == root)
    }
}
