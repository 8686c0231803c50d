//! What the store records about a path. The names of fields and variants here are part of the format.
//!
//! Format 2 adds `Earlier`, `NewMode`, `Listed`, `Declined`, `Seal` and `Unseal` to format 1.

use std::collections::BTreeMap;

use derive_more::Display;
use foldhash::HashMap;
use rustix::io::{Errno, Result};
use serde::{Deserialize, Serialize};

use crate::sys::path::{Name, RelPath, exact_path};

/// A file's type and mode, and the SHA-256 of its content or of its link text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub mode: u32,
    /// Empty if the file could not be read.
    pub sha256: String,
}

/// What the host had at a path when its change was first held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostVersion {
    Absent,
    /// A directory that was removed inside, and that still has guarded files on the host.
    Directory,
    File {
        /// Spares reading the file again. It is no part of the format: with another stamp, `content` decides.
        stamp: u64,
        content: Content,
        /// The text of a git config, against which the host's later keys are found.
        config: Option<StoredBytes>,
    },
    /// A file that is never opened for a caller.
    Secret {
        stamp: u64,
        /// What was shown in its place, because git tracks it.
        tracked: Option<TrackedCopy>,
    },
    /// The entry is an earlier version of another path, and was never shown at this one.
    Earlier,
    /// The host has a directory, and a caller has asked for it to get this mode. No mount shows that.
    NewMode(u32),
}

/// What a held file was when it was last closed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seal {
    pub is_link: bool,
    pub size: u64,
    /// `None` if it is large, or could not be read.
    pub sha256: Option<String>,
}

/// The content that the user has seen at each path, or its removal.
pub type SeenContents = BTreeMap<RelPath, Option<Content>>;

/// A stand-in as it was made from git's index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackedCopy {
    pub content: Content,
    /// Git's id for that content.
    pub blob: String,
    pub file: FileId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldEntry {
    /// The file that is shown. `None` if the name was removed.
    pub file: Option<FileId>,
    pub host: HostVersion,
    /// Whatever the host has or makes at this path stays unseen.
    pub secret: bool,
}

/// The random name of a file in the store, or of a temporary one in the root.
#[derive(Clone, Debug, Display, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FileId(String);

/// A change to the root that takes more than one system call. If it is found recorded, its process was killed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InProgress {
    /// A temporary file is being filled at this path.
    Staged(StoredRelPath),
    /// A directory is being renamed, and what is held beneath it must follow.
    Moving(StoredRelPath, StoredRelPath),
}

/// One line of the log is a list of these, which take effect together or not at all.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogStep {
    Set(StoredRelPath, HeldEntry),
    Clear(StoredRelPath),
    /// `held diff` has shown this content at the path, or its removal.
    Shown(StoredRelPath, Option<Content>),
    /// The user has dealt with what was shown there. No caller can bring this about.
    Unshown(StoredRelPath),
    /// From the start of a `held diff` until all has been accepted or dropped, only what was shown can land.
    Reviewing(bool),
    /// All that `held list` has named. Until a `held diff`, only that can land. The end of a review ends this too.
    Listed(Vec<(StoredRelPath, Option<Content>)>),
    /// All that the user has chosen to leave waiting. The end of a run does not ask about that again.
    Declined(Vec<(StoredRelPath, Option<Content>)>),
    Seal(FileId, Seal),
    /// A caller may be about to write to the file.
    Unseal(FileId),
    Begin(InProgress),
    End,
}

/// What the log adds up to.
#[derive(Default)]
pub struct HeldTable {
    pub entries: BTreeMap<RelPath, HeldEntry>,
    /// `None` unless a review is under way.
    pub shown: Option<SeenContents>,
    /// `None` unless `held list` has run since the last review ended.
    pub listed: Option<SeenContents>,
    pub declined: SeenContents,
    /// Some may be of files that are gone.
    pub seals: HashMap<FileId, Seal>,
    pub in_progress: Option<InProgress>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredBytes(#[serde(with = "exact_path::bytes")] pub Vec<u8>);

/// Any path but that of the root, which no entry may replace.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "RelPath")]
pub struct StoredRelPath(pub RelPath);

impl HostVersion {
    /// The text that the host had, if this is of a git config.
    pub fn config(&self) -> Option<&[u8]> {
        match self {
            Self::File { config, .. } => Some(&config.as_ref()?.0),
            _ => None,
        }
    }
}

impl HeldEntry {
    pub fn without_file(host: HostVersion) -> Self {
        Self {
            file: None,
            host,
            secret: false,
        }
    }

    pub fn new_mode(&self) -> Option<u32> {
        match self.host {
            HostVersion::NewMode(mode) => Some(mode),
            _ => None,
        }
    }
}

impl LogStep {
    pub fn listed(listed: &SeenContents) -> Self {
        Self::Listed(stored(listed))
    }

    pub fn declined(declined: &SeenContents) -> Self {
        Self::Declined(stored(declined))
    }

    pub fn put(path: &RelPath, entry: Option<HeldEntry>) -> Self {
        match entry {
            Some(entry) => Self::Set(StoredRelPath(path.clone()), entry),
            None => Self::Clear(StoredRelPath(path.clone())),
        }
    }
}

fn stored(seen: &SeenContents) -> Vec<(StoredRelPath, Option<Content>)> {
    Vec::from_iter(
        seen.iter()
            .map(|(path, content)| (StoredRelPath(path.clone()), content.clone())),
    )
}

fn loaded(stored: Vec<(StoredRelPath, Option<Content>)>) -> SeenContents {
    stored.into_iter().map(|(path, content)| (path.0, content)).collect()
}

impl HeldTable {
    pub fn apply(&mut self, step: LogStep) {
        match step {
            LogStep::Set(path, entry) => drop(self.entries.insert(path.0, entry)),
            LogStep::Clear(path) => drop(self.entries.remove(&path.0)),
            LogStep::Unshown(path) => {
                for seen in self.shown.iter_mut().chain(&mut self.listed) {
                    seen.remove(&path.0);
                }
            }
            LogStep::Shown(path, content) => drop(self.shown.get_or_insert_default().insert(path.0, content)),
            LogStep::Reviewing(true) => _ = self.shown.get_or_insert_default(),
            LogStep::Reviewing(false) => {
                self.shown = None;
                self.listed = None;
            }
            LogStep::Listed(listed) => self.listed = Some(loaded(listed)),
            LogStep::Declined(declined) => self.declined = loaded(declined),
            LogStep::Seal(file, seal) => drop(self.seals.insert(file, seal)),
            LogStep::Unseal(file) => drop(self.seals.remove(&file)),
            LogStep::Begin(change) => self.in_progress = Some(change),
            LogStep::End => self.in_progress = None,
        }
    }

    /// The fewest steps that add up to this table.
    pub fn steps(&self) -> impl Iterator<Item = LogStep> {
        let entries = self
            .entries
            .iter()
            .map(|(path, entry)| LogStep::put(path, Some(entry.clone())));
        let shown = self.shown.iter().flatten();
        let shown = shown.map(|(path, content)| LogStep::Shown(StoredRelPath(path.clone()), content.clone()));
        let files = self.entries.values().filter_map(|entry| entry.file.as_ref());
        let seals = files.filter_map(|file| Some(LogStep::Seal(file.clone(), self.seals.get(file)?.clone())));
        entries
            .chain(seals)
            .chain(self.listed.as_ref().map(LogStep::listed))
            .chain((!self.declined.is_empty()).then(|| LogStep::declined(&self.declined)))
            .chain(self.shown.as_ref().map(|_| LogStep::Reviewing(true)))
            .chain(shown)
            .chain(self.in_progress.clone().map(LogStep::Begin))
    }
}

impl FileId {
    pub fn random() -> Result<Self> {
        crate::sys::random_hex::<16>().map(Self)
    }

    pub fn name(&self) -> Name<'_> {
        Name::new(self.0.as_bytes()).expect("hexadecimal digits make a name")
    }
}

impl TryFrom<String> for FileId {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        let is_id = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then_some(Self(text)).ok_or("not the name of a held file")
    }
}

impl TryFrom<RelPath> for StoredRelPath {
    type Error = Errno;

    fn try_from(path: RelPath) -> Result<Self> {
        (!path.is_root()).then_some(Self(path)).ok_or(Errno::INVAL)
    }
}
