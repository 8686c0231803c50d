//! What a run has to tell besides its steps. Its file `notes` has one [`RunNote`] on each line, as JSON.

use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::reserve::Asker;
use super::store::History;
use crate::changes::store::{Log, json_line, name, whole_records};
use crate::contain::door::{Dir, Writer};
use crate::sys::path::RelPath;

const NOTES: &str = "notes";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunNote {
    /// An older run has gone to make room for this one. It is named as escaped text.
    Dropped(String),
    /// Something at or beneath this skipped path has changed.
    Skipped(RelPath),
    /// This path is recorded although its name is skipped, because git tracks it or something beneath it.
    Tracked(RelPath),
}

/// Writes them. It has a lock of its own, since a change under a skipped name does not wait for that of the log.
#[derive(Clone)]
pub(super) struct RunNotes {
    store: History,
    dir: Dir,
    written: Arc<Mutex<WrittenNotes>>,
}

#[derive(Default)]
struct WrittenNotes {
    file: Option<Log>,
    has_news: bool,
}

impl RunNotes {
    /// `dir` is the run's.
    pub fn new(store: &History, dir: &Dir) -> Self {
        Self {
            store: store.clone(),
            dir: dir.clone(),
            written: Arc::default(),
        }
    }

    /// A note that cannot be written is lost, and refuses no change.
    pub fn add(&self, note: &RunNote) {
        let mut written = self.written.lock();
        written.has_news |= !matches!(note, RunNote::Tracked(_));
        let _ = self.store.with_reserve(Asker::Mount, || {
            let create = || Writer::in_dir(&self.dir).create(name(NOTES), OFlags::WRONLY, 0o600);
            let file = match &mut written.file {
                Some(file) => file,
                none => none.insert(Log::new(create()?, 0)),
            };
            file.append(&json_line(note)?)
        });
    }

    /// Whether the run has something to tell, even if it has no step.
    pub fn has_news(&self) -> bool {
        self.written.lock().has_news
    }
}

impl History {
    /// Those that can be read.
    pub fn notes(&self, number: u64) -> Vec<RunNote> {
        let text = self.file(number, NOTES).and_then(|file| file.read_all(u64::MAX));
        let text = text.unwrap_or_default();
        Vec::from_iter(whole_records(&text, b'\n').filter_map(|line| serde_json::from_slice(line).ok()))
    }
}
