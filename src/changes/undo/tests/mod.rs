//! A real keeper behind the real door, and the comparison of what it has recorded with the root.

mod compare;
mod conflicts;
mod merges;
mod model;
mod ranges;
mod record;
mod restore;
mod spans;
mod stretches;

use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use super::record::{History, RunHeader, RunWriter, SkipList, UndoKeeper, UndoStep};
use super::{Rewind, Span, Target};
use crate::changes::Conflict;
use crate::changes::diff::ChangeKind;
use crate::rules::guard::RootSurvey;
use crate::sys::path::{RelPath, Selection};
use crate::testing::{Bystander, TestDoor};
use crate::testing::{TempRoot, rel};

const NOTHING: [&str; 0] = [];

/// A mount with `--undo`, but for the kernel. What is done to `root` directly is the host's doing.
struct Run {
    root: Rc<TempRoot>,
    door: TestDoor,
    keeper: &'static UndoKeeper,
    history: History,
    number: u64,
}

impl Run {
    fn with_files(files: &[(&str, &str)]) -> Self {
        Self::limited(files, u64::MAX)
    }

    fn limited(files: &[(&str, &str)], limit: u64) -> Self {
        let root = TempRoot::new();
        for (path, content) in files {
            root.write(path, content);
        }
        Self::begin(Rc::new(root), limit)
    }

    /// A further run in the same root.
    fn next(&self) -> Self {
        Self::begin(self.root.clone(), u64::MAX)
    }

    fn begin(root: Rc<TempRoot>, limit: u64) -> Self {
        let history = History::open_or_make_at(&root.beside("history")).unwrap();
        let skip = SkipList::with_defaults(&[]);
        let header = RunHeader {
            skip: skip.clone(),
            ..RunHeader::default()
        };
        let writer = RunWriter::begin(history.clone(), header, limit).unwrap();
        let number = writer.number;
        let pinned = root.open();
        let keeper = UndoKeeper::attach(&pinned, false, writer, &skip, true).unwrap();
        Self {
            door: TestDoor::new(pinned, Arc::new(Bystander)),
            root,
            keeper,
            history,
            number,
        }
    }

    fn checkpoint(&self, name: Option<&str>) -> String {
        self.keeper.checkpoint(name.map(String::from)).unwrap()
    }

    fn steps(&self) -> Vec<UndoStep> {
        let run = self.history.read(self.number).unwrap().unwrap();
        run.steps().map(|step| step.unwrap().1).collect()
    }

    /// The contents that the run has kept, in the order in which it kept them.
    fn kept(&self) -> Vec<String> {
        let read = |file: u64| self.history.file(self.number, file).ok()?.read_all(1 << 20).ok();
        (1..).map_while(read).map(|bytes| text(&bytes)).collect()
    }

    fn span(&self, since: Option<&str>) -> crate::sys::failure::Outcome<Span> {
        let target = since.map_or(Target::Latest, |id| Target::Since(id.into()));
        Span::find_in(self.history.clone(), self.root.path(), &target)
    }

    fn rewind_to(&self, since: &str, selection: Selection) -> Rewind {
        let root = self.root.open();
        let survey = RootSurvey::with_user_configs(&root, None, Vec::new()).unwrap();
        Rewind::with_survey(root, survey, self.span(Some(since)).unwrap(), selection).unwrap()
    }

    fn rewind(&self) -> Rewind {
        self.rewind_to(&self.number.to_string(), Selection::default())
    }

    fn listed(&self) -> Vec<String> {
        listed(&self.rewind())
    }

    /// The conflict that an `undo` would report at `path`, which must differ from the checkpoint.
    fn conflict_at(&self, path: &str) -> Option<Conflict> {
        self.rewind().change_at(&rel(path)).unwrap().conflict
    }

    /// The content that an `undo` would give `path`.
    fn restored(&self, path: &str) -> String {
        restored(&self.rewind(), &rel(path))
    }

    fn remove_on_host(&self, path: &str) {
        fs::remove_file(self.root.path().join(path)).unwrap();
    }
}

/// What `changes` lists: `+new`, `-deleted`, `~modified` and `old>new`, with `!` after a conflict.
fn listed(rewind: &Rewind) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in rewind.entries() {
        let before = match (entry.old, entry.new) {
            (Some(old), _) if entry.status == ChangeKind::Renamed => format!("{}>", text(old.at.bytes())),
            (None, _) => "+".into(),
            (_, None) => "-".into(),
            _ => "~".into(),
        };
        let after = if entry.conflict.is_some() { "!" } else { "" };
        lines.push(format!("{before}{}{after}", text(entry.path.bytes())));
    }
    lines
}

fn restored(rewind: &Rewind, path: &RelPath) -> String {
    let then = rewind.change_at(path).unwrap().new.as_ref().unwrap();
    text(&rewind.read(then, 1 << 20).unwrap())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.into()).unwrap()
}
