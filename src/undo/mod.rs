//! `changes` and `undo`: what the runs since a checkpoint have done to a root, and taking that back.
//!
//! `span` picks the steps, and `replay` plays them backwards over the root as it is now. That gives the tree of the
//! checkpoint, which `compare` turns into changes. `restore` writes those, as a run of its own.

mod checks;
mod compare;
mod crossings;
mod git;
mod past;
mod refs;
mod replay;
mod restore;
mod review;
mod span;
mod summary;

use std::path::{Path, PathBuf};

use foldhash::HashMap;

pub use span::{HistoryEntry, Span, history};
pub use summary::summary;

use crate::access::Root;
use crate::config::{RootConfig, RootKind};
use crate::diff::{Item, PathChange};
use crate::failure::{Context, Failure, Outcome};
use crate::history::{SkipList, UndoStore};
use crate::hold::RootStores;
use crate::path::{Escaped, RelPath, Selection};
use crate::rules::Rules;
use crate::sys::privilege::is_privileged;

/// How a root differs from what it was at a checkpoint.
pub struct Rewind {
    pub span: Span,
    /// The selected changes that would take the root back: `old` is what it has now, and `new` what it had then.
    pub changes: Vec<PathChange>,
    /// What could not be compared.
    pub unreadable: Vec<(RelPath, rustix::io::Errno)>,
    /// What a run has destroyed and is not brought back, and why.
    pub left_out: Vec<(RelPath, String)>,
    /// One for each change that has a `new` side.
    origins: HashMap<RelPath, Provenance>,
    selection: Selection,
    root: Root,
    skip: SkipList,
    /// Those of each run in the span.
    rules: Vec<Rules>,
    /// Whether owners can be seen and set.
    privileged: bool,
}

/// Where what a path had at the checkpoint can be got.
#[derive(Clone, Default)]
struct Provenance {
    /// The path to which renames have taken this name, if it still exists.
    now_at: Option<RelPath>,
    /// A name under which the root still has the very object, with the same content.
    survivor: Option<Item>,
    /// The run and the file in which the content was kept.
    kept: Option<(u64, u64)>,
    /// The path that it had then, if that is known.
    kept_from: Option<RelPath>,
}

impl Rewind {
    pub fn new(root: &Path, span: Span, selection: Selection) -> Outcome<Self> {
        let headers = || span.runs.iter().map(|run| &run.header);
        let damaged = |why: String| span.store.damaged(format!("{}/log", span.runs[0].number), &why);
        let root = Root::open(root, headers().any(|header| header.cross_mounts))?;
        let (kind, site) = (RootKind::of(&root)?, RootConfig::site_of(&root)?);
        let rules = span.rule_sets().into_iter().map(|set| kind.rules(set, site.clone()));
        let mut rewind = Self {
            rules: rules.collect::<Result<_, _>>().map_err(damaged)?,
            skip: SkipList::new(&[&span.runs[0].header.skip[..], &[restore::parked_dirs()]].concat())
                .map_err(damaged)?,
            privileged: is_privileged(),
            changes: Vec::new(),
            unreadable: Vec::new(),
            left_out: Vec::new(),
            origins: HashMap::default(),
            selection,
            root,
            span,
        };
        let mut past = replay::replay(&rewind.root, &rewind.span, &rewind.skip);
        rewind.compare(&mut past);
        rewind.spare_git_objects(&past);
        rewind.changes = rewind.selection.changes(std::mem::take(&mut rewind.changes));
        rewind.leave_out_crossings();
        rewind.unreadable.extend(past.unreadable);
        rewind.unreadable.retain(|(path, _)| rewind.selection.touches(path));
        Ok(rewind)
    }

    pub fn root(&self) -> &Root {
        &self.root
    }
}

/// The nearest of `dir` and the directories above it that has been mounted with `--undo`.
pub fn recorded_root_around(dir: &Path) -> Option<PathBuf> {
    RootStores::root_around(dir, RootStores::undo)
}

fn nothing_recorded(root: &Path) -> Failure {
    let failure = Failure::bad_input(format!("no change to {} is recorded", Escaped::path(root)));
    failure.remedy("rootbound agent records them, and so do mount and run with --undo")
}

fn numbers_in(store: &UndoStore) -> Outcome<Vec<u64>> {
    store
        .numbers()
        .or_failed(format_args!("cannot read {}", Escaped::path(store.path())))
}
