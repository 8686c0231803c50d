//! Compares two configs key by key, and changes one key while all other lines stay as they are.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Setting, header, parse};

/// A section, a subsection and a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(String, Option<Vec<u8>>, String);

/// The values of one key, in order and as they are written.
type Values = Vec<Option<Vec<u8>>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyChange {
    pub key: Key,
    before: Values,
    after: Values,
}

impl KeyChange {
    /// `None` if either text has a syntax error.
    pub fn between(before: &[u8], after: &[u8]) -> Option<Vec<Self>> {
        let (before, after) = (by_key(before)?, by_key(after)?);
        let change = |key: &Key| Self {
            key: key.clone(),
            before: before.get(key).cloned().unwrap_or_default(),
            after: after.get(key).cloned().unwrap_or_default(),
        };
        let keys = BTreeSet::from_iter(before.keys().chain(after.keys()));
        Some(
            keys.into_iter()
                .map(change)
                .filter(|it| it.before != it.after)
                .collect(),
        )
    }

    /// `config` without this change. `None` if the key has got other values since, or if its lines are too unusual to edit.
    pub fn taken_back(&self, config: &[u8]) -> Option<Vec<u8>> {
        let mut expected = by_key(config)?;
        if expected.remove(&self.key).unwrap_or_default() != self.after {
            return None;
        }
        if !self.before.is_empty() {
            expected.insert(self.key.clone(), self.before.clone());
        }
        // The edit goes by lines, and git does not: a value can span several, or share one with its header.
        let edited = self.key.with_values(config, &self.before);
        (by_key(&edited)? == expected).then_some(edited)
    }
}

impl Key {
    fn of(setting: &Setting) -> Self {
        Self(setting.section.clone(), setting.subsection.clone(), setting.key.clone())
    }

    /// The `values` take the place of the key's first line, or else go to the end of its section, or of `config`.
    fn with_values(&self, config: &[u8], values: &Values) -> Vec<u8> {
        let Self(section, subsection, key) = self;
        let own_header = header(section, subsection.as_deref());
        let read = |header: &[u8], line: &[u8]| Some(Self::of(parse(&[header, b"\n", line].concat())?.last()?));
        let mut lines = Vec::<&[u8]>::new();
        let (mut start, mut end, mut first) = (None, None, None);
        let mut is_inside = false;
        for line in config.split_inclusive(|&byte| byte == b'\n') {
            if line.trim_ascii_start().starts_with(b"[") {
                is_inside = read(line, key.as_bytes()).as_ref() == Some(self);
                start = if is_inside { Some(lines.len()) } else { start };
            } else if is_inside && read(&own_header, line).as_ref() == Some(self) {
                first.get_or_insert(lines.len());
                continue;
            }
            lines.push(line);
            end = if is_inside { Some(lines.len()) } else { end };
        }
        let mut new = Vec::new();
        for value in values {
            let value = value.as_ref().map(|value| [b" = ", &value[..]].concat());
            new.extend([b"\t", key.as_bytes(), &value.unwrap_or_default(), b"\n"].concat());
        }
        match (first.or(end), start) {
            // Git too removes a section with its last key.
            (_, Some(start)) if values.is_empty() && end == Some(start + 1) => drop(lines.remove(start)),
            (Some(place), _) => lines.insert(place, &new),
            (None, _) => lines.extend([&own_header[..], &new]),
        }
        lines.concat()
    }
}

fn by_key(config: &[u8]) -> Option<BTreeMap<Key, Values>> {
    let mut keys = BTreeMap::<_, Values>::new();
    for setting in parse(config)? {
        keys.entry(Key::of(&setting)).or_default().push(setting.value);
    }
    Some(keys)
}
