//! Shows arbitrary bytes as text that cannot drive a terminal or forge a log line.

use std::fmt::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::RelPath;

/// Displays bytes with backslashes, control characters and invalid UTF-8 escaped. The escaping is reversible.
pub struct Escaped<'a>(pub &'a [u8]);

impl<'a> Escaped<'a> {
    pub fn path(path: &'a Path) -> Self {
        Self(path.as_os_str().as_bytes())
    }
}

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '"' | '\'' => f.write_char(c)?,
                    _ => write!(f, "{}", c.escape_debug())?,
                }
            }
            for byte in chunk.invalid() {
                write!(f, "\\x{byte:02x}")?;
            }
        }
        Ok(())
    }
}

/// A path is only ever shown escaped.
impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.bytes()).fmt(f)
    }
}

/// `path` as one word for a shell, without control characters.
pub fn shell_word(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+:@,".contains(byte);
    let spell = |byte: &u8| {
        if is_plain(byte) || *byte == b' ' {
            char::from(*byte).to_string()
        } else {
            format!("\\x{byte:02x}")
        }
    };
    let spelled: String = bytes.iter().map(spell).collect();
    if bytes.iter().all(is_plain) {
        spelled
    } else {
        format!("$'{spelled}'")
    }
}

#[cfg(test)]
mod tests {
    use super::Escaped;

    #[test]
    fn hostile_names_stay_text() {
        assert_eq!(Escaped(b"a\n\x1b[2J\xff\\").to_string(), r"a\n\u{1b}[2J\xff\\");
        assert_eq!(Escaped("é 'x' \u{202e}".as_bytes()).to_string(), r"é 'x' \u{202e}");
    }
}
