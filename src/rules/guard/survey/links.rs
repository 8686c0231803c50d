//! Where the host's links with guarded names lead, and what an `.envrc` loads.

use super::packages;
use super::reader::Reader;
use crate::rules::{PlaceRole, Rule, TOOL_SETTINGS, ruling_by_name};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath};

/// How far beneath a directory such as `.claude` its links are looked for, before a caller has come across them.
const DEPTH: usize = 2;

/// Once an `.envrc` is allowed, direnv evaluates these files whenever they change, and does not ask again.
pub const LOADED_BY_ENVRC: [(&str, &[&str]); 3] = [
    ("flake", &["flake.nix", "flake.lock"]),
    ("nix", &["shell.nix", "default.nix"]),
    (
        "devenv",
        &["devenv.nix", "devenv.local.nix", "devenv.yaml", "devenv.lock"],
    ),
];

/// The rule for a link at `path`, if that stands for a secret or for a tool's settings.
pub fn rule_of(path: &RelPath) -> Option<&'static str> {
    match ruling_by_name(path, Kind::Link)?.rule {
        rule @ Rule::Preset(what) if rule.yields_to_checkout() => Some(what),
        _ => None,
    }
}

/// Finds the places of the directory `top`.
pub fn survey(reader: &mut Reader<'_>, top: &RelPath) {
    let top_in_root = reader.files.in_root(top).unwrap_or_default();
    // Each directory, and the path by which the rules know it.
    let mut unread = vec![(top.clone(), top_in_root.clone())];
    while let Some((dir, known_as)) = unread.pop() {
        let mut names = reader.list(&dir);
        // A caller of an earlier mount may have made the directory unreadable.
        if names.is_empty() && reader.is_incomplete {
            names.extend(Name::new(b".env").map(|name| (name.to_buf(), Kind::Link)));
        }
        for (name, kind) in names {
            if name.as_name().bytes() == b".envrc" && dir == *top {
                survey_envrc(reader, &dir);
            }
            let path = dir.join(name.as_name());
            let known_as = known_as.join(name.as_name());
            let target = match (kind, rule_of(&known_as)) {
                (Kind::Link, Some(what)) => follow(reader, &path, &known_as, what),
                (Kind::Link, None) => {
                    packages::follow_if_into_packages(reader, &path);
                    None
                }
                (Kind::Dir, Some(TOOL_SETTINGS)) => Some(path),
                _ => None,
            };
            let is_near = known_as.depth() <= top_in_root.depth() + DEPTH;
            // Links outside the root that lead back into it are not looked for.
            if let Some(target) = target.filter(|target| is_near && target.starts_with(top)) {
                unread.push((target, known_as));
            }
        }
    }
}

/// Gives the target of the link at `path` the rules of its name, and returns it.
fn follow(reader: &mut Reader<'_>, path: &RelPath, known_as: &RelPath, what: &'static str) -> Option<RelPath> {
    let dir = path.parent();
    let text = reader.link_text(path)?;
    let target = reader.resolve(&dir, &text, &PlaceRole::Way(what))?;
    // A link back up to the project does not make settings of all of it.
    if dir.starts_with(&target) && ruling_by_name(known_as, Kind::Dir).is_some() {
        return None;
    }
    reader.add(&target, PlaceRole::Like(known_as.clone()));
    Some(target)
}

fn survey_envrc(reader: &mut Reader<'_>, dir: &RelPath) {
    let way = PlaceRole::Way(TOOL_SETTINGS);
    let file = reader.resolve(dir, b".envrc", &way);
    let text = file.and_then(|file| reader.read(&file)).unwrap_or_default();
    for line in String::from_utf8_lossy(&text).lines() {
        if line.trim_start().starts_with('#') {
            continue;
        }
        let code = line.split(" #").next().unwrap_or_default().replace("use_", "use ");
        let words = Vec::from_iter(code.split([' ', '\t', ';']).filter(|word| !word.is_empty()));
        for (tool, files) in LOADED_BY_ENVRC {
            if words.windows(2).any(|pair| pair == ["use", tool]) {
                for file in files {
                    reader.add(&dir.with(file), PlaceRole::Obeyed(TOOL_SETTINGS));
                }
            }
        }
    }
}
