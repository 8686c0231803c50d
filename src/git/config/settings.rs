//! Turns the text of a git config into a list of settings.

use std::env;
use std::os::unix::ffi::OsStrExt;

use gix_config::parse::{EventRef, Events};
use gix_config::path::interpolate::home_for_user;

use crate::sys::path::Escaped;

const MAX_HEADER: usize = 1024;

/// One `key = value` line, with the header above it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting {
    /// In lower case, as is the key.
    pub section: String,
    /// As git reads it: without escapes, and in lower case if it was written `[section.name]`.
    pub subsection: Option<Vec<u8>>,
    pub key: String,
    /// As written, with its quotes and escapes. `None` without an `=`.
    pub value: Option<Vec<u8>>,
    /// The value spans lines. A parser that is wrong about that would take a whole setting for part of it.
    pub continued: bool,
}

impl Setting {
    /// The value as written, or nothing.
    pub fn text(&self) -> &[u8] {
        self.value.as_deref().unwrap_or_default()
    }

    /// The value as git reads it, without its quotes and escapes.
    pub fn unquoted(&self) -> Vec<u8> {
        gix_config::value::normalize(self.text()).to_vec()
    }

    /// The value as git reads a path.
    pub fn path(&self) -> Vec<u8> {
        let value = self.unquoted();
        expand_home(value.strip_prefix(b":(optional)").unwrap_or(&value))
    }

    /// Whether this is `section.key`. Give both in lower case.
    pub fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.subsection.is_none() && self.key == key
    }

    /// Whether this names another config, whatever its condition is.
    pub fn is_include(&self) -> bool {
        matches!(&*self.section, "include" | "includeif") && self.key == "path"
    }

    /// The name that `git config` knows it by, escaped for a message.
    pub fn name(&self) -> String {
        let section = Escaped(self.section.as_bytes());
        let key = Escaped(self.key.as_bytes());
        match &self.subsection {
            Some(subsection) => format!("{section}.{}.{key}", Escaped(subsection)),
            None => format!("{section}.{key}"),
        }
    }
}

/// The settings in the order of the file, or `None` if it has a syntax error.
pub fn parse(config: &[u8]) -> Option<Vec<Setting>> {
    let events = Events::from_bytes(config, None).ok()?;
    let mut header = Setting::default();
    let mut settings = Vec::<Setting>::new();
    for event in events.iter() {
        match event {
            EventRef::SectionHeader {
                name,
                separator,
                subsection_name,
            } => {
                header.section = name.to_string().to_ascii_lowercase();
                // Each setting gets a copy of its header, so a huge one would multiply the size of the file.
                if name.len() + subsection_name.map_or(0, |name| name.len()) > MAX_HEADER {
                    return None;
                }
                // `[remote.ORIGIN]` is the remote `origin`, and must not pass for a new one.
                let is_dotted = separator.is_some_and(|separator| separator == ".");
                header.subsection = match is_dotted {
                    true => subsection_name.map(|name| name.to_ascii_lowercase()),
                    false => subsection_name.map(|name| name.to_vec()),
                };
            }
            EventRef::SectionValueName(key) => settings.push(Setting {
                key: key.to_string().to_ascii_lowercase(),
                ..header.clone()
            }),
            // The parser gives the parts of a value only after its key.
            EventRef::KeyValueSeparator => settings.last_mut()?.value = Some(Vec::new()),
            EventRef::Value(text) if !text.is_empty() => {
                settings
                    .last_mut()?
                    .value
                    .get_or_insert_default()
                    .extend_from_slice(text);
            }
            EventRef::ValueNotDone(text) | EventRef::ValueDone(text) => {
                let setting = settings.last_mut()?;
                setting.continued = true;
                setting.value.get_or_insert_default().extend_from_slice(text);
            }
            _ => {}
        }
    }
    Some(settings)
}

/// Replaces a leading `~` or `~USER`.
pub fn expand_home(text: &[u8]) -> Vec<u8> {
    let (first, rest) = text.split_at(memchr::memchr(b'/', text).unwrap_or(text.len()));
    let home = match first {
        b"~" => env::home_dir(),
        [b'~', user @ ..] => str::from_utf8(user).ok().and_then(home_for_user),
        _ => None,
    };
    match home {
        Some(home) => [home.as_os_str().as_bytes(), rest].concat(),
        None => text.to_vec(),
    }
}

/// The line that opens a section.
pub fn header(section: &str, subsection: Option<&[u8]>) -> Vec<u8> {
    let subsection = subsection.map(|name| [b" ", &quoted(name)[..]].concat());
    [b"[", section.as_bytes(), &subsection.unwrap_or_default(), b"]\n"].concat()
}

/// As a value or a subsection is written, so that git reads `text`.
pub fn quoted(text: &[u8]) -> Vec<u8> {
    let escaped = text.iter().flat_map(|byte| match byte {
        b'\n' => br"\n",
        b'\\' => br"\\",
        b'"' => br#"\""#,
        _ => std::slice::from_ref(byte),
    });
    [b"\"", &Vec::from_iter(escaped.copied())[..], b"\""].concat()
}
