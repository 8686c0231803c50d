//! The name of a volume.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sys::path::Escaped;

/// A name that is one harmless path component. Docker leaves this check to the driver.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct VolumeName(String);

impl TryFrom<String> for VolumeName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
        if starts_well && name.len() <= 255 && name.bytes().all(is_plain) {
            return Ok(Self(name));
        }
        let shown = Escaped(name.as_bytes());
        Err(format!(
            "the volume name '{shown}' must be a letter or digit, then up to 254 of those or of _.-"
        ))
    }
}

impl fmt::Display for VolumeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
