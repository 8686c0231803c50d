//! Turns the text of a git config into a list of settings.

use gix_config::parse::{EventRef, Events};

use crate::sys::path::Escaped;

const MAX_HEADER: usize = 1024;

/// One `key = value` line, with the header above it.
#[derive(Clone, Default, PartialEq)]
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

    /// The name that `git config` knows it by, escaped for a message.
    pub fn name(&self) -> String {
        let (section, key) = (Escaped(self.section.as_bytes()), Escaped(self.key.as_bytes()));
        match &self.subsection {
            Some(subsection) => format!("{section}.{}.{key}", Escaped(subsection)),
            None => format!("{section}.{key}"),
        }
    }
}

/// The settings in the order of the file, or `None` if it has a syntax error.
pub fn settings(config: &[u8]) -> Option<Vec<Setting>> {
    let events = Events::from_bytes(config, None).ok()?;
    let (mut header, mut settings) = (Setting::default(), Vec::<Setting>::new());
    for event in events.iter() {
        match (event, settings.last_mut()) {
            (
                EventRef::SectionHeader {
                    name,
                    separator,
                    subsection_name,
                },
                _,
            ) => {
                header.section = name.to_string().to_ascii_lowercase();
                // Each setting gets a copy of its header, so a huge one would multiply the size of the file.
                if name.len() + subsection_name.map_or(0, |name| name.len()) > MAX_HEADER {
                    return None;
                }
                // `[remote.ORIGIN]` is the remote `origin`, and must not pass for a new one.
                header.subsection = match subsection_name {
                    Some(name) if separator.is_some_and(|separator| separator == ".") => {
                        Some(name.to_ascii_lowercase())
                    }
                    Some(name) => Some(name.to_vec()),
                    None => None,
                };
            }
            (EventRef::SectionValueName(key), _) => {
                settings.push(Setting {
                    key: key.to_string().to_ascii_lowercase(),
                    ..header.clone()
                });
            }
            (EventRef::KeyValueSeparator, Some(setting)) => setting.value = Some(Vec::new()),
            (EventRef::Value(text), Some(setting)) if !text.is_empty() => {
                setting.value.get_or_insert_default().extend_from_slice(text);
            }
            (EventRef::ValueNotDone(text) | EventRef::ValueDone(text), Some(setting)) => {
                setting.continued = true;
                setting.value.get_or_insert_default().extend_from_slice(text);
            }
            _ => {}
        }
    }
    Some(settings)
}
