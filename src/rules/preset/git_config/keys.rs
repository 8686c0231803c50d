//! Carries changes from one git config to another key by key, and leaves all other lines as they are.

use std::collections::{BTreeMap, BTreeSet};

use gix_config::parse::{EventRef, Events};

use super::{ConfigPast, check_git_config, harmless};
use crate::git::config::{self, Setting};
use crate::sys::path::Escaped;

/// How many keys are tried one at a time. Each try reads the whole config.
const MAX_TRIES: usize = 100;

/// A section, a subsection and a key.
type ConfigKey = (String, Option<Vec<u8>>, String);

/// `old`, with as many of the changes in `new` as are harmless. The result passes [`check_git_config`], or is `old`.
pub fn harmless_part(old: &[u8], new: &[u8], past: &ConfigPast<'_>) -> Vec<u8> {
    if check_git_config(old, new, past).is_ok() {
        return new.to_vec();
    }
    let (Some(before), Some(after)) = (config::parse(old), config::parse(new)) else {
        return old.to_vec();
    };
    let mut keys = differing(&before, &after);
    for setting in before.iter().chain(&after).filter(|it| harmless::check(it).is_err()) {
        keys.remove(&key_of(setting));
    }
    let with = |keys: &BTreeSet<ConfigKey>| {
        with_keys(old, keys, &after).filter(|config| check_git_config(old, config, past).is_ok())
    };
    if let Some(config) = with(&keys) {
        return config;
    }
    // Some are harmless only by themselves, as a changed URL is. Remotes go first, because a branch may name one.
    let mut taken = BTreeSet::new();
    let mut held_remote = None;
    for key in keys.into_iter().rev().take(MAX_TRIES) {
        // A remote's URL comes before its other keys, and those wait with it.
        let (section, name, last) = &key;
        if section == "remote" && name.is_some() && *name == held_remote {
            continue;
        }
        taken.insert(key.clone());
        if with(&taken).is_none() {
            taken.remove(&key);
            if section == "remote" && last == "url" {
                held_remote.clone_from(name);
            }
        }
    }
    with(&taken).unwrap_or_else(|| old.to_vec())
}

/// `ours`, with the keys that `theirs` has changed since `base`. `None` if both have changed a key, in different ways.
pub fn merge_git_configs(base: &[u8], theirs: &[u8], ours: &[u8]) -> Option<Vec<u8>> {
    let base = config::parse(base)?;
    let theirs = config::parse(theirs)?;
    let our_settings = config::parse(ours)?;
    let missing = &differing(&base, &theirs) & &differing(&theirs, &our_settings);
    if !missing.is_disjoint(&differing(&base, &our_settings)) {
        return None;
    }
    with_keys(ours, &missing, &theirs)
}

/// Whether the two give each key the same values.
pub fn same_settings(first: &[u8], second: &[u8]) -> bool {
    let settings = config::parse(first).zip(config::parse(second));
    settings.is_some_and(|(first, second)| differing(&first, &second).is_empty())
}

/// An escaped line for each setting that `new` has added or removed. `None` if either is no config.
pub fn changed_settings(old: &[u8], new: &[u8]) -> Option<Vec<String>> {
    let old = config::parse(old)?;
    let new = config::parse(new)?;
    let keys = differing(&old, &new);
    let mut lines = Vec::new();
    for (verb, settings) in [("removes", &old), ("sets", &new)] {
        for setting in settings.iter().filter(|setting| keys.contains(&key_of(setting))) {
            let value = Escaped(setting.value.as_deref().unwrap_or(b"true"));
            lines.push(format!("{verb} {} = {value}", setting.name()));
        }
    }
    Some(lines)
}

fn key_of(setting: &Setting) -> ConfigKey {
    (setting.section.clone(), setting.subsection.clone(), setting.key.clone())
}

fn differing(first: &[Setting], second: &[Setting]) -> BTreeSet<ConfigKey> {
    let mut values = BTreeMap::<ConfigKey, [Vec<&Option<Vec<u8>>>; 2]>::new();
    for (side, settings) in [first, second].into_iter().enumerate() {
        for setting in settings {
            values.entry(key_of(setting)).or_default()[side].push(&setting.value);
        }
    }
    let differing = values.into_iter().filter(|(_, [first, second])| first != second);
    differing.map(|(key, _)| key).collect()
}

/// `config` without its settings of `keys`, and with those of `source` at its end.
fn with_keys(config: &[u8], keys: &BTreeSet<ConfigKey>, source: &[Setting]) -> Option<Vec<u8>> {
    let mut text = without_keys(config, keys)?;
    let kept = config::parse(&text)?;
    // Without a header of its own, a setting would fall under any empty section at the end.
    let mut last_section = None;
    for setting in source.iter().filter(|setting| keys.contains(&key_of(setting))) {
        if !text.is_empty() && !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        let section = (&setting.section, &setting.subsection);
        if last_section.replace(section) != Some(section) {
            text.extend(config::header(&setting.section, setting.subsection.as_deref()));
        }
        text.extend([b"\t", setting.key.as_bytes()].concat());
        if let Some(value) = &setting.value {
            text.extend([b" = ", &value[..]].concat());
        }
        text.push(b'\n');
    }
    // A last line that ends in a backslash would swallow the header after it.
    config::parse(&text)?.starts_with(&kept).then_some(text)
}

fn without_keys(config: &[u8], keys: &BTreeSet<ConfigKey>) -> Option<Vec<u8>> {
    let mut settings = config::parse(config)?.into_iter();
    let mut text = Vec::new();
    let mut is_dropping = false;
    for event in Events::from_bytes(config, None).ok()?.iter() {
        if matches!(event, EventRef::SectionValueName(_)) && keys.contains(&key_of(&settings.next()?)) {
            // Its line goes too, by taking off the indentation and the line break before it. A break follows it.
            while text.pop_if(|byte| matches!(byte, b' ' | b'\t')).is_some() {}
            text.pop_if(|byte| *byte == b'\n');
            is_dropping = true;
        }
        if !is_dropping {
            event.write_to(&mut text).ok()?;
        }
        is_dropping &= !matches!(event, EventRef::Value(_) | EventRef::ValueDone(_));
    }
    Some(text)
}
