//! What the log of a repository's record says. The names of fields and variants here are part of the format.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use crate::git::FileVersion;
use crate::sys::path::RelPath;

pub const VERSION: u32 = 1;
/// How many of the latest landmarks of each kind are kept.
const MAX_LANDMARKS: usize = 32;

/// Nanoseconds since 1970.
pub type Time = i64;

/// A path from the top of a work tree, and what is there. `None` is its removal.
pub type PathVersion = (RelPath, Option<FileVersion>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CommitId(pub ObjectId);

/// The first line.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub made: Time,
}

/// Each further line is a list of these.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// The absolute path at which the git directory was last seen.
    SeenAt(RelPath),
    /// The digest of the first line of `logs/HEAD`.
    FirstLogLine(String),
    /// A commit at which `HEAD` has been, and whether it was the host's.
    Landmark(CommitId, bool),
    /// Runs have brought objects that are not listed, as by a clone.
    Unlisted,
    /// A run has brought a commit, whose files are yet to be noted.
    Arrived(CommitId, Time),
    Examined(CommitId),
    /// A run has staged, committed or fetched this. Whether the host's history had it before is yet to be seen.
    Doubted(PathVersion, Time),
    Decided(PathVersion),
    /// The user has accepted this, or it was the host's own before any run used it.
    Reviewed(RelPath, FileVersion),
    /// The user has undone the acceptance.
    Withdrawn(RelPath, FileVersion),
    /// A guarded path, of which a version has come from a run.
    Suspect(RelPath),
    /// The host's tools obey what is at or beneath this path, although its name does not say so.
    Place(RelPath),
    /// What another module keeps under a name. `null` removes it.
    Part(String, serde_json::Value),
}

/// What the log adds up to.
#[derive(Default)]
pub struct Facts {
    pub seen_at: RelPath,
    pub first_log_line: Option<String>,
    /// The latest comes last.
    pub landmarks: Vec<(CommitId, bool)>,
    pub has_unlisted: bool,
    pub arrived: BTreeMap<CommitId, Time>,
    pub doubted: BTreeMap<PathVersion, Time>,
    pub reviewed: BTreeSet<(RelPath, FileVersion)>,
    pub suspects: BTreeSet<RelPath>,
    pub places: BTreeSet<RelPath>,
    pub parts: BTreeMap<String, serde_json::Value>,
}

impl Facts {
    pub fn apply(&mut self, fact: Fact) {
        match fact {
            Fact::SeenAt(path) => self.seen_at = path,
            Fact::FirstLogLine(digest) => self.first_log_line = Some(digest),
            Fact::Landmark(commit, is_hosts) => {
                self.landmarks.push((commit, is_hosts));
                let mut alike = self.landmarks.iter().enumerate().filter(|(_, it)| it.1 == is_hosts);
                if let Some((oldest, _)) = alike.nth_back(MAX_LANDMARKS) {
                    self.landmarks.remove(oldest);
                }
            }
            Fact::Unlisted => self.has_unlisted = true,
            Fact::Arrived(commit, time) => _ = self.arrived.entry(commit).or_insert(time),
            Fact::Examined(commit) => _ = self.arrived.remove(&commit),
            Fact::Doubted(what, time) => _ = self.doubted.entry(what).or_insert(time),
            Fact::Decided(what) => _ = self.doubted.remove(&what),
            Fact::Reviewed(path, version) => {
                self.doubted.remove(&(path.clone(), Some(version)));
                self.reviewed.insert((path, version));
            }
            Fact::Withdrawn(path, version) => _ = self.reviewed.remove(&(path, version)),
            Fact::Suspect(path) => _ = self.suspects.insert(path),
            Fact::Place(path) => _ = self.places.insert(path),
            Fact::Part(name, serde_json::Value::Null) => _ = self.parts.remove(&name),
            Fact::Part(name, value) => _ = self.parts.insert(name, value),
        }
    }

    /// The facts about what runs have done, which hold in a copy of the repository too.
    pub fn about_runs(&self) -> Vec<Fact> {
        let mut all = Vec::from_iter(self.landmarks.iter().map(|it| Fact::Landmark(it.0, it.1)));
        all.extend(self.arrived.iter().map(|(id, time)| Fact::Arrived(*id, *time)));
        all.extend(self.doubted.iter().map(|(it, time)| Fact::Doubted(it.clone(), *time)));
        all.extend(self.suspects.iter().cloned().map(Fact::Suspect));
        all
    }

    /// The fewest facts that add up to these.
    pub fn all(&self) -> Vec<Fact> {
        let mut all = self.about_runs();
        all.push(Fact::SeenAt(self.seen_at.clone()));
        all.extend(self.first_log_line.clone().map(Fact::FirstLogLine));
        all.extend(self.has_unlisted.then_some(Fact::Unlisted));
        all.extend(self.reviewed.iter().map(|it| Fact::Reviewed(it.0.clone(), it.1)));
        all.extend(self.places.iter().cloned().map(Fact::Place));
        all.extend(self.parts.iter().map(|it| Fact::Part(it.0.clone(), it.1.clone())));
        all
    }
}

impl From<CommitId> for String {
    fn from(commit: CommitId) -> Self {
        commit.0.to_string()
    }
}

impl TryFrom<String> for CommitId {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        ObjectId::from_hex(hex.as_bytes())
            .map(Self)
            .or(Err("not a commit's id"))
    }
}
