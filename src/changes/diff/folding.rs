//! Keeps git's own files and ignored ones from burying the changes that a reader has come for.

use std::collections::BTreeMap;
use std::convert::Infallible;

use foldhash::{HashMap, HashSet};

use super::{DiffEntry, Item, tally};
use crate::contain::door::Dir;
use crate::git::{Ignores, MAX_TEXT, Repository, dot_git_above};
use crate::rules::ruling_by_name;
use crate::sys::path::{Name, RelPath, Selection, ancestors};

/// The ignore files and the index of the repository at the top of a root.
struct IgnoredPaths<'a> {
    /// Where an ignore file is looked for. The first that has it counts.
    layers: &'a [&'a Dir],
    ignores: Ignores,
    tracked: HashSet<Vec<u8>>,
    /// For each directory, the highest that is ignored of itself and those above it.
    tops: HashMap<RelPath, Option<RelPath>>,
}

/// Takes the entries in each `.git` and each ignored directory out of `entries`, and returns one line for each of those.
/// The last of `layers` is the root.
///
/// A caller may have written the ignore files. So what git tracks, what the preset guards and what the user has named is
/// never folded away, and each line names its path.
pub fn fold_away(entries: &mut Vec<DiffEntry<'_>>, layers: &[&Dir], selection: &Selection) -> Vec<String> {
    let mut ignored = IgnoredPaths::of(layers);
    let mut top_of = |item: &Item, path: &RelPath| {
        let top = dot_git_above(path).or_else(|| ignored.as_mut()?.top_of(path, item.is_dir()))?;
        let is_named = selection.paths().iter().any(|named| named.starts_with(&top));
        (!is_named && ruling_by_name(path, item.stat.kind()).is_none()).then_some(top)
    };
    let mut groups = BTreeMap::<RelPath, Vec<DiffEntry<'_>>>::new();
    for entry in std::mem::take(entries) {
        let from = entry.old.map(|old| top_of(old, &old.at));
        let to = entry.new.map(|new| top_of(new, entry.path));
        match (from, to) {
            // A file that is moved into an ignored place is shown, since it is gone from where it was.
            (None | Some(Some(_)), Some(Some(top))) | (Some(Some(top)), None) => {
                groups.entry(top).or_default().push(entry)
            }
            _ => entries.push(entry),
        }
    }
    let line = |(top, entries): (RelPath, Vec<DiffEntry<'_>>)| {
        let what = if top.is_named(".git") { "git's own" } else { "ignored" };
        let conflicts = match entries.iter().filter(|entry| entry.conflict.is_some()).count() {
            0 => String::new(),
            count => format!(", {count} in conflict"),
        };
        format!("{what} {top}: {}{conflicts}; --all shows them", tally(&entries))
    };
    groups.into_iter().map(line).collect()
}

impl<'a> IgnoredPaths<'a> {
    /// `None` outside a repository.
    fn of(layers: &'a [&'a Dir]) -> Option<Self> {
        let dot_git = Name::new(b".git").ok()?;
        layers.iter().find(|layer| layer.stat(dot_git).is_ok())?;
        let git_dir = layers.last()?.pin_dir(dot_git).ok();
        let index = git_dir.and_then(|git_dir| Repository::at(git_dir).index().ok());
        let tracked = index.unwrap_or_default().entries;
        Some(Self {
            layers,
            tops: HashMap::default(),
            ignores: Ignores::new(&[], false),
            tracked: tracked.into_iter().map(|(path, _)| path).collect(),
        })
    }

    /// The highest of `path` and the directories above it that is ignored.
    fn top_of(&mut self, path: &RelPath, is_dir: bool) -> Option<RelPath> {
        let top = self
            .top_above(path)
            .or_else(|| self.matches(path, is_dir).then(|| path.clone()))?;
        // An ignore file that ignores itself must not hide that it does.
        let is_ignore_file = top == *path && path.is_named(".gitignore");
        (!self.tracked.contains(path.bytes()) && !is_ignore_file).then_some(top)
    }

    /// The highest directory above `path` that is ignored. Each is judged once, however deep the tree is.
    fn top_above(&mut self, path: &RelPath) -> Option<RelPath> {
        let is_new = |dir: &RelPath| !dir.is_root() && !self.tops.contains_key(dir);
        for dir in Vec::from_iter(ancestors(path).take_while(is_new)).into_iter().rev() {
            let above = self.tops.get(&dir.parent()).cloned().flatten();
            let top = above.or_else(|| self.matches(&dir, true).then(|| dir.clone()));
            self.tops.insert(dir, top);
        }
        self.tops.get(&path.parent())?.clone()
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
