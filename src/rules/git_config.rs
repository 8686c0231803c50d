//! Decides whether one git config may replace another: only if every difference is in a harmless key.

use gix_config::parse::{EventRef, Events};

use crate::path::Escaped;

/// Keys that cannot make git run a program or use another directory. `*` stands for any subsection or key.
const HARMLESS: &[(&str, &[&str])] = &[
    ("advice", &["*"]),
    ("branch", &["autosetupmerge", "autosetuprebase", "sort"]),
    (
        "branch.*",
        &["description", "merge", "rebase", "vscode-merge-base", "gh-merge-base"],
    ),
    ("color", &["*"]),
    ("color.*", &["*"]),
    ("commit", &["gpgsign", "verbose"]),
    (
        "core",
        &[
            "abbrev",
            "autocrlf",
            "bare",
            "eol",
            "filemode",
            "ignorecase",
            "logallrefupdates",
            "precomposeunicode",
        ],
    ),
    (
        "core",
        &[
            "quotepath",
            "repositoryformatversion",
            "safecrlf",
            "sparsecheckout",
            "sparsecheckoutcone",
        ],
    ),
    ("core", &["symlinks", "untrackedcache", "whitespace"]),
    ("diff", &["algorithm", "renames"]),
    ("extensions", &["objectformat", "refstorage", "worktreeconfig"]),
    ("fetch", &["prune", "prunetags"]),
    ("gc", &["auto", "autodetach"]),
    ("index", &["sparse", "version"]),
    ("init", &["defaultbranch"]),
    ("lfs", &["repositoryformatversion"]),
    ("maintenance", &["auto"]),
    ("merge", &["conflictstyle", "ff"]),
    ("pull", &["ff", "rebase"]),
    ("push", &["autosetupremote", "default", "followtags"]),
    ("rebase", &["autosquash", "autostash"]),
    (
        "remote.*",
        &[
            "fetch",
            "gh-resolved",
            "mirror",
            "partialclonefilter",
            "promisor",
            "prune",
            "push",
            "tagopt",
        ],
    ),
    ("rerere", &["enabled"]),
    ("submodule.*", &["active"]),
    ("tag", &["gpgsign", "sort"]),
    ("user", &["email", "name", "signingkey", "useconfigonly"]),
];

/// Keys that are harmless if their value names no remote helper.
const ADDRESSES: &[(&str, &[&str])] = &[
    ("branch.*", &["pushremote", "remote"]),
    ("remote", &["pushdefault"]),
    ("remote.*", &["pushurl", "url"]),
    ("submodule.*", &["url"]),
];

const SCHEMES: [&[u8]; 5] = [b"https", b"http", b"ssh", b"git", b"file"];

#[derive(Clone, Default, PartialEq)]
struct Setting {
    section: String,
    subsection: Option<Vec<u8>>,
    key: String,
    /// As written, with its quotes and escapes. `None` without an `=`.
    value: Option<Vec<u8>>,
    /// The value spans lines. A parser that is wrong about that would take a whole setting for part of it.
    continued: bool,
}

/// The error says what is wrong with `new`.
pub fn vet_git_config(old: &[u8], new: &[u8]) -> Result<(), String> {
    // git and the parser might disagree on where such a line ends.
    let has_stray_return = new
        .split(|&byte| byte == b'\r')
        .skip(1)
        .any(|rest| !rest.starts_with(b"\n"));
    if new.contains(&0) || has_stray_return {
        return Err("the new git config holds control characters".into());
    }
    let (old, new) = (sensitive(old, "present")?, sensitive(new, "new")?);
    if old == new {
        return Ok(());
    }
    let changed = new.iter().find(|setting| !old.contains(setting));
    let changed = changed
        .or_else(|| old.iter().find(|setting| !new.contains(setting)))
        .or(new.first());
    let name = changed.map(Setting::name).unwrap_or_default();
    Err(format!(
        "it changes {name} in a git config, which is not on the list of harmless settings"
    ))
}

/// The settings that are not known to be harmless, in order.
fn sensitive(config: &[u8], which: &str) -> Result<Vec<Setting>, String> {
    let events = Events::from_bytes(config, None).map_err(|_| format!("the {which} git config cannot be parsed"))?;
    let (mut header, mut settings) = (Setting::default(), Vec::<Setting>::new());
    for event in events.iter() {
        match (event, settings.last_mut()) {
            (
                EventRef::SectionHeader {
                    name, subsection_name, ..
                },
                _,
            ) => {
                header.section = name.to_string().to_ascii_lowercase();
                header.subsection = subsection_name.map(|name| name.to_vec());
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
    settings.retain(|setting| !setting.is_harmless());
    Ok(settings)
}

impl Setting {
    fn is_harmless(&self) -> bool {
        let is_plain_address = || self.is_in(ADDRESSES) && self.value.as_deref().is_some_and(is_plain_address);
        !self.continued && (self.is_in(HARMLESS) || is_plain_address())
    }

    fn is_in(&self, table: &[(&str, &[&str])]) -> bool {
        let section = format!("{}{}", self.section, if self.subsection.is_some() { ".*" } else { "" });
        table
            .iter()
            .any(|(name, keys)| *name == section && keys.iter().any(|key| *key == "*" || *key == self.key))
    }

    fn name(&self) -> String {
        let subsection = self
            .subsection
            .as_ref()
            .map(|name| format!("{}.", Escaped(name)))
            .unwrap_or_default();
        format!(
            "{}.{subsection}{}",
            Escaped(self.section.as_bytes()),
            Escaped(self.key.as_bytes())
        )
    }
}

/// Git hands `NAME::address` and `NAME://address` to the program `git-remote-NAME`.
fn is_plain_address(value: &[u8]) -> bool {
    let name = value
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
        .count();
    let (name, rest) = value.split_at(name);
    let names_helper = rest.starts_with(b"::") || (rest.starts_with(b"://") && !SCHEMES.contains(&name));
    let is_option = value.starts_with(b"-") || rest.starts_with(b"://-");
    // Quotes and escapes would hide either from this check, and so would white space that git drops.
    let is_literal = !value
        .iter()
        .any(|byte| matches!(byte, b'"' | b'\\') || byte.is_ascii_control());
    is_literal && !names_helper && !is_option
}
