//! Answers the filesystem's questions (`fs::hooks`) from the rules, the held changes and git's habits.

use std::time::Duration;

use crate::changes::gate::Writers;
use crate::changes::hold::View;
use crate::changes::objects::{Moment, ObjectGate};
use crate::contain::door::{Access, Turn};
use crate::contain::tree::NodeId;
use crate::fs::hooks::{After, CheckedCopies, Habits, PathRules, StandIns};
use crate::refusals::Result;
use crate::rules::guard::RuleGuard;
use crate::sys::backing::{Identity, Kind};
use crate::sys::path::{Name, NameBuf, RelPath};

/// These are large, and `git status` and most searches leave them out.
const SELDOM_WALKED: [&[u8]; 5] = [b".git", b"node_modules", b"target", b".venv", b"__pycache__"];
/// A smaller git index has too few files for warming to pay.
const MIN_INDEX: u64 = 32 << 10;
/// How long git waits for each byte of its index, and at most. Its own lookups would take twice as long.
const WAIT_PER_BYTE: Duration = Duration::from_nanos(300);
const MAX_WAIT: Duration = Duration::from_secs(1);

impl PathRules for RuleGuard {
    fn allow_write(&self, access: &Access, id: NodeId) -> Result<()> {
        self.check_write(access, id)
    }

    fn closing_unchecked(&self, access: &Access, id: NodeId) {
        self.note_unseen_writer(access, id);
    }

    fn hides_from_events(&self, path: &RelPath, kind: Kind) -> bool {
        self.hides_hosts(path, kind)
    }
}

impl StandIns for View {
    fn may_appear_at(&self, path: &RelPath) -> bool {
        self.is_fleeting(path, Kind::File)
    }

    fn added_to(&self, dir: &RelPath) -> Result<Vec<NameBuf>> {
        Ok(self.names_missing_on_host(dir)?)
    }
}

impl CheckedCopies for ObjectGate {
    fn is_stand_in(&self, file: Identity) -> bool {
        self.gate.is_stand_in(file) || self.is_withheld(file)
    }

    fn catch_up(&self, file: Identity, after: After) -> Result<()> {
        match (after, self.is_withheld(file)) {
            (After::Change, false) => self.gate.catch_up(file, Writers::MayRemain),
            (After::Sync, false) => self.gate.sync(file),
            (After::LastWrite, false) => self.gate.catch_up(file, Writers::Unknown),
            (After::Change | After::Sync, true) => self.catch_up(file, Moment::Change),
            (After::LastWrite, true) => self.catch_up(file, Moment::Write),
        }
    }

    fn is_slow_to_check(&self, name: Name<'_>) -> bool {
        Self::may_be_object(name)
    }

    fn look_ahead(&self, from: &RelPath, to: &RelPath) -> Option<Box<dyn Turn + '_>> {
        Some(Box::new(self.look_ahead(from, to)?))
    }
}

pub struct GitHabits;

impl Habits for GitHabits {
    /// Beneath an overlay no watch reports the host's `git gc`, and git must find where its objects have moved.
    fn needs_fresh_listing(&self, access: &Access, dir: NodeId) -> bool {
        let path = access.tree().shown_path(dir);
        path.names().rev().take(2).any(|name| name.bytes() == b"objects")
    }

    fn is_seldom_walked(&self, path: &RelPath) -> bool {
        path.names().any(|name| SELDOM_WALKED.contains(&name.bytes()))
    }

    /// After git has opened `.git/index` it looks at every file of the work tree, from so many threads that no listing
    /// could overtake them.
    fn walk_after_open(&self, access: &Access, file: NodeId, size: u64) -> Option<(NodeId, Duration)> {
        if size < MIN_INDEX {
            return None;
        }
        let tree = access.tree();
        let parent_if_named = |id, name: &[u8]| {
            let place = tree.node(id).ok()?.places().first()?;
            (place.name.as_name().bytes() == name).then_some(place.parent)
        };
        let work_tree = parent_if_named(parent_if_named(file, b"index")?, b".git")?;
        let wait = WAIT_PER_BYTE.saturating_mul(size.try_into().unwrap_or(u32::MAX));
        Some((work_tree, wait.min(MAX_WAIT)))
    }
}
