//! How a refusal names the path rule behind it, and says how to lift that.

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
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Rule {
    #[display("--hide {}", Escaped(_0.as_bytes()))]
    Hide(String),
    #[display("--protect {}", Escaped(_0.as_bytes()))]
    Protect(String),
    #[display("preset agent: {_0}")]
    Preset(&'static str),
    /// What the daemon itself depends on. No pattern makes an exception to it.
    #[display("built-in: {_0}")]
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

/// A pattern that matches `path`, and is safe between single quotes. Each awkward byte becomes a wildcard.
fn literal(path: &[u8]) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-+@=,:".contains(&byte);
    path.iter()
        .map(|&byte| if is_plain(byte) { char::from(byte) } else { '?' })
        .collect()
}
