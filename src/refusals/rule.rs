//! How a refusal names the path rule behind it, and says how to lift that.

use std::fmt;

use crate::sys::path::{Escaped, RelPath};

/// The names of the preset's rules that hide. Its other rules protect.
pub mod secrets {
    pub const ENV_FILE: &str = "environment file";
    pub const PRIVATE_KEY: &str = "private key";
    pub const RESOLUTION: &str = "recorded conflict resolution";
    pub const LOGINS: &str = "logins";
    pub const SECRETS: [&str; 4] = [ENV_FILE, PRIVATE_KEY, LOGINS, RESOLUTION];
}

/// Where a restriction comes from: a pattern of the user's, a named part of the preset, or the daemon itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    Hide(String),
    Protect(String),
    Preset(&'static str),
    /// What the daemon itself depends on. No pattern makes an exception to it.
    Own(&'static str),
}

impl Rule {
    pub fn remedy(&self, path: &RelPath) -> String {
        match self {
            Self::Hide(_) | Self::Protect(_) => "do it on the host, or change the rule".into(),
            Self::Preset(what) => {
                let option = if secrets::SECRETS.contains(what) {
                    "--hide"
                } else {
                    "--protect"
                };
                format!(
                    "use --hold to keep such changes for review, do it on the host, or exempt the path with {option} '!/{}'",
                    literal(path.bytes())
                )
            }
            Self::Own(_) => "do it on the host".into(),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hide(pattern) => write!(f, "--hide {}", Escaped(pattern.as_bytes())),
            Self::Protect(pattern) => write!(f, "--protect {}", Escaped(pattern.as_bytes())),
            Self::Preset(what) => write!(f, "preset agent: {what}"),
            Self::Own(what) => write!(f, "built-in: {what}"),
        }
    }
}

/// A pattern that matches `path`, and is safe between single quotes. Each awkward byte becomes a wildcard.
fn literal(path: &[u8]) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-+@=,:".contains(&byte);
    path.iter()
        .map(|&byte| if is_plain(byte) { char::from(byte) } else { '?' })
        .collect()
}
