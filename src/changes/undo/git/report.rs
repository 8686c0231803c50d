//! Says in a line what happens to a repository, and in another what stays and why.

use std::collections::BTreeMap;

use super::refs::Stay;
use crate::changes::diff::counted;
use crate::git::refs::{HEAD, LogEntry, RefMove, git_path, split_worktree, symbolic_target};
use crate::sys::path::{Escaped, RelPath};

/// A line names this many things, and counts the rest.
const MAX_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Report {
    /// From now to then.
    pub moves: Vec<RefMove>,
    pub stays: BTreeMap<RelPath, Stay>,
    /// How many paths get other entries in an index.
    pub staged: usize,
    pub settings: usize,
    /// The configs that stay as they are.
    pub kept_settings: Vec<RelPath>,
    going_stashes: usize,
    returning_stashes: usize,
    pub pruned_stashes: usize,
    pub ends_unfinished: bool,
    pub going_worktrees: Vec<RelPath>,
    pub returning_worktrees: Vec<RelPath>,
    pub used_worktrees: Vec<RelPath>,
    pub pruned_worktrees: Vec<RelPath>,
    /// The branches on which the run has worked, and which are no longer checked out.
    pub switched_from: Vec<RelPath>,
    /// For refs that go back, or stay, without it being known which.
    pub restores_tables: bool,
    pub keeps_tables: bool,
}

impl Report {
    pub fn note_stashes(&mut self, now: &[LogEntry], after: &[LogEntry]) {
        self.going_stashes = now.iter().filter(|entry| !after.contains(entry)).count();
        self.returning_stashes = after.iter().filter(|entry| !now.contains(entry)).count();
    }

    pub fn lines(&self, top: &RelPath) -> Vec<String> {
        let git = match top.bytes() {
            b"" | b".git" => "git".into(),
            _ => format!("git in {top}"),
        };
        let parts = [("undo ", self.actions()), ("", self.reasons())];
        let said = parts.into_iter().filter(|(_, parts)| !parts.is_empty());
        said.map(|(start, parts)| format!("{git}: {start}{}", parts.join("; ")))
            .collect()
    }

    fn actions(&self) -> Vec<String> {
        let mut parts = some_of(self.moves.iter().map(describe), "moves");
        let of_worktree =
            |verb: &'static str| move |place: &RelPath| format!("{verb} the worktree {}", last_name(place));
        parts.extend(self.going_worktrees.iter().map(of_worktree("removes")));
        parts.extend(self.returning_worktrees.iter().map(of_worktree("brings back")));
        let counts = [
            (self.going_stashes, "drops", "stash entry"),
            (self.returning_stashes, "brings back", "stash entry"),
            (self.staged, "resets", "path"),
            (self.settings, "resets", "setting"),
        ];
        for (count, verb, noun) in counts.into_iter().filter(|(count, ..)| *count > 0) {
            let place = if noun == "path" { " in the index" } else { "" };
            parts.push(format!(
                "{verb} {}{place}",
                counted(count, noun).replace("entrys", "entries")
            ));
        }
        parts.extend(
            self.ends_unfinished
                .then(|| "aborts the unfinished merge or rebase".into()),
        );
        parts.extend(self.restores_tables.then(|| "puts back the refs".into()));
        parts
    }

    fn reasons(&self) -> Vec<String> {
        let why = |(name, stay): (&RelPath, &Stay)| {
            let why = match stay {
                Stay::MovedSince => "it has moved since the run".into(),
                Stay::BuiltOn(other) => format!("{} has built on the run's commits", short(other)),
                Stay::CheckedOut => "it is in use".into(),
                Stay::Pruned => "git has pruned what it named before".into(),
                Stay::InTheWay => "another ref is in the way of its name".into(),
            };
            match self.moves.iter().any(|moved| moved.name == *name) {
                true => format!("{} goes no further back, as others have moved it too", short(name)),
                false => format!("{} stays, as {why}", short(name)),
            }
        };
        let mut parts = some_of(self.stays.iter().map(why), "leaves");
        parts.extend(
            self.keeps_tables
                .then(|| "the refs stay, as some have moved since the run".into()),
        );
        let is_history = |(name, stay): (&RelPath, &Stay)| {
            matches!(stay, Stay::MovedSince | Stay::BuiltOn(_)) && name.starts_with(&git_path("refs/heads"))
        };
        if self.switched_from.is_empty() && (self.keeps_tables || self.stays.iter().any(is_history)) {
            parts.push("so history stays, and files go back as an uncommitted change".into());
        }
        for branch in &self.switched_from {
            parts.push(format!(
                "the files of {} are left alone, as another branch is checked out",
                short(branch)
            ));
        }
        for place in &self.used_worktrees {
            parts.push(format!(
                "the worktree {} stays, as it has been worked in since",
                last_name(place)
            ));
        }
        for place in &self.pruned_worktrees {
            parts.push(format!(
                "the worktree {} stays removed, as git has pruned its commit",
                last_name(place)
            ));
        }
        parts.extend((self.pruned_stashes > 0).then(|| "a stash stays dropped, as git has pruned it".into()));
        parts.extend(
            self.kept_settings
                .iter()
                .map(|file| format!("{file} stays, as it has been changed since")),
        );
        parts
    }
}

fn describe(moved: &RefMove) -> String {
    let name = short(&moved.name);
    let value = match moved.new.as_deref().and_then(symbolic_target) {
        Some(target) => short(&target),
        None => moved
            .new_id()
            .map(|id| id.to_hex_with_len(7).to_string())
            .unwrap_or_default(),
    };
    // Neither `undo` nor git's record of a remote changes what was pushed there.
    let remote = match moved.name.starts_with(&git_path("refs/remotes")) {
        true => " (only here, not on the remote)",
        false => "",
    };
    match (&moved.old, &moved.new) {
        (_, None) => format!("deletes {name}{remote}"),
        (None, _) => format!("brings back {name} at {value}{remote}"),
        _ if moved.name == git_path(HEAD) => format!("switches back to {value}"),
        _ => format!("moves {name} back to {value}{remote}"),
    }
}

fn some_of(all: impl ExactSizeIterator<Item = String>, verb: &str) -> Vec<String> {
    let rest = all.len().saturating_sub(MAX_NAMED);
    let more = (rest > 0).then(|| format!("{verb} {}", counted(rest, "more ref")));
    all.take(MAX_NAMED).chain(more).collect()
}

fn short(name: &RelPath) -> String {
    let (place, _) = split_worktree(name);
    let bytes = name.bytes();
    match [&b"refs/heads/"[..], b"refs/remotes/"]
        .iter()
        .find_map(|start| bytes.strip_prefix(*start))
    {
        Some(rest) => Escaped(rest).to_string(),
        None if !place.is_root() && name.is_named(HEAD) => format!("HEAD of the worktree {}", last_name(&place)),
        None => Escaped(bytes.strip_prefix(b"refs/").unwrap_or(bytes)).to_string(),
    }
}

fn last_name(place: &RelPath) -> RelPath {
    place.below(&place.parent())
}
