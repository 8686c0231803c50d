//! The files to write and to remove so that refs move, with entries in their logs. Nothing is written here.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;
use gix_object::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::moves::split_worktree;
use super::{HEAD, MAX_PACKED_REFS, PACKED_REFS, RefError, RefMove, RefTable, git_path, packed_without};
use crate::git::reftable::{LIST, Step};
use crate::git::{ObjectReader, Repository, read_file};
use crate::sys::path::{RelPath, ancestors};

pub const STASH: &str = "refs/stash";
pub const MAX_STASHES: usize = 2000;
const MAX_LOG: u64 = 256 << 20;

/// One entry of a ref's log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    #[serde(with = "hexadecimal")]
    pub id: ObjectId,
    /// As in a commit: `NAME <EMAIL> SECONDS ZONE`.
    pub who: Vec<u8>,
    pub message: Vec<u8>,
}

/// What is to happen to a repository's refs.
#[derive(Default)]
pub struct RefUpdate {
    /// Named as in [`Repository::all_refs`].
    pub moves: Vec<RefMove>,
    /// For their logs.
    pub message: String,
    /// All stashes from now on, the oldest first. `refs/stash` follows, whatever `moves` says of it.
    pub stashes: Option<Vec<LogEntry>>,
}

/// A file by its path in the common directory, with its whole new content, or `None` to remove it.
pub type FileEdit = (RelPath, Option<Vec<u8>>);

impl LogEntry {
    /// An entry by rootbound, of this moment.
    pub fn ours(id: ObjectId, message: &str) -> Self {
        let now = jiff::Timestamp::now().as_second();
        Self {
            id,
            who: format!("rootbound <rootbound@localhost> {now} +0000").into(),
            message: message.replace('\n', " ").into(),
        }
    }

    fn line(&self, old: ObjectId) -> Vec<u8> {
        let ids = format!("{old} {} ", self.id);
        [ids.as_bytes(), &self.who, b"\t", &self.message, b"\n"].concat()
    }

    /// The entries in the file of a log, the oldest first.
    pub fn all_in(log: &[u8]) -> Vec<Self> {
        log.lines().filter_map(Self::of_line).collect()
    }

    fn of_line(line: &[u8]) -> Option<Self> {
        let (fields, message) = line.split_once_str("\t").unwrap_or((line, b""));
        let (id, who) = fields.split_once_str(" ")?.1.split_once_str(" ")?;
        Some(Self {
            id: ObjectId::from_hex(id).ok()?,
            who: who.into(),
            message: message.into(),
        })
    }
}

impl Repository<'_> {
    /// What `git stash list` shows, but the oldest first.
    pub fn stashes(&self, objects: &mut ObjectReader<'_>) -> Result<Vec<LogEntry>, RefError> {
        if self.uses_reftable()? {
            let stack = self.stack(&RelPath::default(), None)?;
            return match stack.refs()?.get(&git_path(STASH)) {
                Some(_) => stack.stashes(objects),
                None => Ok(Vec::new()),
            };
        }
        let log = read_file(self.common_dir(), &log_of(&git_path(STASH)), MAX_LOG)?.unwrap_or_default();
        Ok(LogEntry::all_in(&log))
    }

    /// The edits that make `update` happen, in an order that leaves every ref readable after each. Directories may have
    /// to be made, and an empty one may be in a file's place. `objects` must have what the refs of a reftable are to name.
    pub fn edits_for(&self, update: &RefUpdate, objects: &mut ObjectReader<'_>) -> Result<Vec<FileEdit>, RefError> {
        let before = self.all_refs()?;
        let stash = git_path(STASH);
        let mut moves = update.moves.clone();
        moves.retain(|it| it.old != it.new && (it.name != stash || update.stashes.is_none()));
        let mut after = before.clone();
        for it in &moves {
            if before.get(&it.name) != it.old.as_deref() {
                return Err(RefError::MovedMeanwhile);
            }
            after.set(&it.name, it.new.as_deref());
        }
        for it in &moves {
            let is_nested = |other: &RelPath| *other != it.name && other.starts_with(&it.name);
            let is_beneath = ancestors(&it.name).any(|above| after.get(&above).is_some());
            if !it.is_plain() || (it.new.is_some() && (is_beneath || after.0.keys().any(is_nested))) {
                return Err(RefError::CannotMove);
            }
        }
        let entry = LogEntry::ours(ObjectId::null(self.hash()?), &update.message);
        let stashes = update.stashes.as_deref();
        if self.uses_reftable()? {
            return self.table_edits(moves, &entry, stashes, objects);
        }
        if let Some(stashes) = stashes {
            let newest = stashes.last().map(|entry| entry.id.to_string().into_bytes());
            after.set(&stash, newest.as_deref());
        }
        let mut edits = self.file_edits(&before, &after, &entry)?;
        if let Some(stashes) = stashes {
            let olds = [entry.id].into_iter().chain(stashes.iter().map(|it| it.id));
            let log = Vec::from_iter(stashes.iter().zip(olds).flat_map(|(it, old)| it.line(old)));
            edits.retain(|(path, _)| *path != log_of(&stash));
            edits.push((log_of(&stash), Some(log).filter(|log| !log.is_empty())));
        }
        edits.retain(|(path, content)| content.is_some() || self.common.file(path.bytes()).is_ok());
        Ok(edits)
    }

    fn file_edits(&self, before: &RefTable, after: &RefTable, entry: &LogEntry) -> Result<Vec<FileEdit>, RefError> {
        let read = |path: &RelPath, limit| read_file(self.common_dir(), path, limit);
        let (gone, set): (Vec<_>, Vec<_>) = before.moves_to(after).into_iter().partition(|it| it.new.is_none());
        let mut edits = Vec::new();
        // This comes first, or else a ref would go back to its packed value when its own file goes.
        if let Some(packed) = read(&git_path(PACKED_REFS), MAX_PACKED_REFS)? {
            let left = packed_without(&packed, |name| before.get(name).is_some() && after.get(name).is_none());
            if left != packed {
                edits.push((git_path(PACKED_REFS), Some(left)));
            }
        }
        for it in gone {
            edits.extend([(log_of(&it.name), None), (it.name, None)]);
        }
        let mut logged = BTreeSet::new();
        for RefMove { name, new, .. } in set {
            logged.insert(name.clone());
            edits.push((name, new.map(|value| [&value[..], b"\n"].concat())));
        }
        // Git also notes a branch's move in the log of a `HEAD` that is on it.
        let heads = after.0.keys().filter(|name| split_worktree(name).1 == git_path(HEAD));
        logged.extend(
            heads
                .filter(|head| before.resolve(head) != after.resolve(head))
                .cloned(),
        );
        for name in logged {
            let Some(id) = after.resolve(&name) else { continue };
            let old_log = read(&log_of(&name), MAX_LOG)?;
            if old_log.is_some() || !name.starts_with(&git_path("refs/tags")) {
                let line = LogEntry { id, ..entry.clone() }.line(before.resolve(&name).unwrap_or(entry.id));
                edits.push((log_of(&name), Some([old_log.unwrap_or_default(), line].concat())));
            }
        }
        Ok(edits)
    }

    fn table_edits(
        &self,
        moves: Vec<RefMove>,
        entry: &LogEntry,
        stashes: Option<&[LogEntry]>,
        objects: &mut ObjectReader<'_>,
    ) -> Result<Vec<FileEdit>, RefError> {
        let mut steps = BTreeMap::<RelPath, Vec<Step>>::new();
        let mut add = |worktree, it: RefMove, log: &LogEntry, joins: bool| {
            let steps = steps.entry(worktree).or_default();
            match steps.last_mut() {
                Some(last) if joins && last.moves.iter().all(|other| can_join(other, &it)) => last.moves.push(it),
                _ => steps.push(Step {
                    moves: vec![it],
                    log: log.clone(),
                }),
            }
        };
        let mut moves = moves;
        moves.sort_by_key(|it| it.new.is_some());
        for it in moves {
            let (worktree, name) = split_worktree(&it.name);
            add(worktree, RefMove { name, ..it }, entry, true);
        }
        // A log goes with its ref, and is then made again, entry by entry.
        if let Some(stashes) = stashes {
            let stash_at = |id: Option<ObjectId>| RefMove {
                name: git_path(STASH),
                old: None,
                new: id.map(|id| id.to_string().into_bytes()),
            };
            add(RelPath::default(), stash_at(None), entry, false);
            for stash in stashes {
                add(RelPath::default(), stash_at(Some(stash.id)), stash, false);
            }
        }
        let mut edits = Vec::new();
        for (worktree, steps) in steps {
            let before = self.stack(&worktree, None)?;
            let after = before.updated(steps, objects)?;
            let path = |name: &str| worktree.with("reftable").with(name);
            let added = after.tables.iter().filter(|table| !before.tables.contains(table));
            edits.extend(added.map(|(name, content)| (path(name), Some(content.0.clone()))));
            edits.push((worktree.with(LIST), Some(after.list())));
            let joined = before.tables.iter().filter(|table| !after.tables.contains(table));
            edits.extend(joined.map(|(name, _)| (path(name), None)));
        }
        Ok(edits)
    }
}

/// Git refuses a transaction that removes `a` and makes `a/b`, and one that moves both `HEAD` and its branch.
fn can_join(one: &RefMove, other: &RefMove) -> bool {
    one.new.is_some() == other.new.is_some() && one.name != git_path(HEAD) && other.name != git_path(HEAD)
}

fn log_of(name: &RelPath) -> RelPath {
    let (worktree, name) = split_worktree(name);
    worktree.with("logs").concat(&name)
}

pub mod hexadecimal {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::ObjectId;

    pub fn serialize<S: Serializer>(id: &ObjectId, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectId, D::Error> {
        ObjectId::from_hex(String::deserialize(deserializer)?.as_bytes()).map_err(serde::de::Error::custom)
    }
}
