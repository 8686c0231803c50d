//! Keeps git's own files and ignored ones from burying the changes that a reader has come for.

use std::collections::BTreeMap;
use std::convert::Infallible;

use foldhash::HashSet;

use super::{DiffEntry, Item, tally};
use crate::contain::door::Dir;
use crate::git::{Ignores, MAX_TEXT, Repository};
use crate::rules::{Preset, RuleSet, Rules, Site};
use crate::sys::path::{Escaped, Name, RelPath, Selection};

/// The ignore files and the index of the repository at the top of a root.
struct IgnoredPaths<'a> {
    /// Where an ignore file is looked for. The first that has it counts.
    layers: &'a [&'a Dir],
    ignores: Ignores,
    tracked: HashSet<Vec<u8>>,
}

/// The `.git` that `path` is, or lies in.
pub fn git_dir_above(path: &RelPath) -> Option<RelPath> {
    let depth = path.names().position(|name| name.bytes() == b".git")?;
    Some(path.names().take(depth + 1).collect())
}

/// Takes the entries in each `.git` and each ignored directory out of `entries`, and returns one line for each of those.
/// The last of `layers` is the root.
///
/// A caller may have written the ignore files. So what git tracks, what the preset guards and what the user has named is
/// never folded away, and each line names its path.
pub fn fold_away(entries: &mut Vec<DiffEntry<'_>>, layers: &[&Dir], selection: &Selection) -> Vec<String> {
    let preset = Rules::new(
        RuleSet {
            preset: Preset::Agent,
            ..RuleSet::default()
        },
        Site::default(),
    );
    let (mut ignored, mut groups) = (IgnoredPaths::of(layers), BTreeMap::<RelPath, Vec<DiffEntry<'_>>>::new());
    entries.retain(|entry| {
        let mut top_of = |item: &Item, path: &RelPath| {
            let is_guarded = preset
                .as_ref()
                .is_ok_and(|rules| rules.preset_rule(path, item.stat.kind()).is_some());
            let top = git_dir_above(path).or_else(|| ignored.as_mut()?.top_of(path, item.is_dir()))?;
            let is_named = selection.paths().iter().any(|named| named.starts_with(&top));
            (!is_guarded && !is_named).then_some(top)
        };
        // A file that is moved into an ignored place is shown, since it is gone from where it was.
        let tops = [
            entry.old.map(|old| top_of(old, &old.at)),
            entry.new.map(|new| top_of(new, entry.path)),
        ];
        let top = tops
            .into_iter()
            .flatten()
            .collect::<Option<Vec<_>>>()
            .and_then(|mut tops| tops.pop());
        top.map(|top| groups.entry(top).or_default().push(*entry)).is_none()
    });
    let line = |(top, entries): (RelPath, Vec<DiffEntry<'_>>)| {
        let what = if git_dir_above(&top).is_some() {
            "git's own"
        } else {
            "ignored"
        };
        let conflicts = entries.iter().filter(|entry| entry.conflict.is_some()).count();
        let conflicts = if conflicts > 0 {
            format!(", {conflicts} in conflict")
        } else {
            String::new()
        };
        format!(
            "{what} {}: {}{conflicts}; --all shows them",
            Escaped(top.bytes()),
            tally(&entries)
        )
    };
    groups.into_iter().map(line).collect()
}

impl<'a> IgnoredPaths<'a> {
    /// `None` outside a repository.
    fn of(layers: &'a [&'a Dir]) -> Option<Self> {
        let (root, dot_git) = (layers.last()?, Name::new(b".git").ok()?);
        layers.iter().find(|layer| layer.stat(dot_git).is_ok())?;
        let index = root
            .pin_dir(dot_git)
            .ok()
            .and_then(|git_dir| Repository::at(git_dir).index().ok());
        let tracked = index.unwrap_or_default().entries;
        Some(Self {
            layers,
            ignores: Ignores::new(&[], false),
            tracked: tracked.into_iter().map(|(path, _)| path).collect(),
        })
    }

    /// The highest of `path` and the directories above it that is ignored.
    fn top_of(&mut self, path: &RelPath, is_dir: bool) -> Option<RelPath> {
        // An ignore file that ignores itself must not hide that it does.
        let is_ignore_file = |top: &RelPath| {
            top == path
                && path
                    .names()
                    .next_back()
                    .is_some_and(|name| name.bytes() == b".gitignore")
        };
        let mut tops = (1..=path.depth()).map(|depth| RelPath::from_iter(path.names().take(depth)));
        let top = tops.find(|top| self.matches(top, is_dir || top != path))?;
        (!self.tracked.contains(path.bytes()) && !is_ignore_file(&top)).then_some(top)
    }

    fn matches(&mut self, path: &RelPath, is_dir: bool) -> bool {
        let read = |file: &RelPath| {
            let found = self.layers.iter().find_map(|layer| layer.inspect(file).ok());
            let text = found.and_then(|(file, _)| file.read_all(MAX_TEXT).ok());
            Ok::<_, Infallible>(text.unwrap_or_default())
        };
        self.ignores.matches(path, is_dir, read) == Ok(true)
    }
}
