//! What a run has to tell besides its steps. Its file `notes` has one [`RunNote`] on each line, as JSON.

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::run::RunWriter;
use super::store::History;
use crate::changes::store::{Log, json_line, name, whole_records};
use crate::contain::door::Writer;
use crate::sys::path::RelPath;

const NOTES: &str = "notes";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunNote {
    /// An older run has gone to make room for this one. It is named as escaped text.
    Dropped(String),
    /// Something at or beneath this skipped path has changed.
    Skipped(RelPath),
}

impl RunWriter {
    /// A note that cannot be written is lost, and refuses no change.
    pub(super) fn note(&mut self, note: &RunNote) {
        let (notes, dir) = (&mut self.notes, &self.dir);
        let _ = self.store.with_reserve(self.asker, || {
            let log = match notes {
                Some(log) => log,
                None => notes.insert(Log::new(
                    Writer::in_dir(dir).create(name(NOTES), OFlags::WRONLY, 0o600)?,
                    0,
                )),
            };
            log.append(&json_line(note)?)
        });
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
