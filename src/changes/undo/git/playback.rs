//! Plays a run's moves of refs backwards over the refs as they are now. This reads nothing.
//!
//! A move is taken back if the ref still has the value that the move gave it. So a ref goes back as far as the last move that
//! somebody else has made.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;

use crate::changes::undo::record::{GitEvent, is_of_head};
use crate::git::refs::{HEAD, RefMove, RefTable, STASH, git_path, symbolic_target};
use crate::sys::path::RelPath;

/// What keeps refs from going back all the way.
#[derive(Default)]
pub(super) struct Limits {
    pub pinned: BTreeSet<RelPath>,
    /// These go back no further than to their first value.
    pub undeletable: BTreeSet<RelPath>,
}

/// One worktree's `HEAD`. It goes back only from where the run left it, and only to the very commit that it came from.
/// Otherwise the files that come back would not be those of the commit that is checked out.
#[derive(Default)]
struct Head {
    /// Whether its last move has been taken back.
    has_moved: bool,
    /// Whether its branch has moved on since the run went there.
    is_held: bool,
    /// Whether somebody else has moved it between two moves of the run's.
    is_interrupted: bool,
    /// Whether a move has just been taken back, and its commit is still to be compared.
    is_unconfirmed: bool,
    /// Whether the commit was the same after the last move that was taken back.
    is_sound: bool,
    /// The last branch at which that was so.
    last_sound_branch: Option<Vec<u8>>,
}

/// The refs as they will be. `events` has the newest first.
pub(super) fn play_back(now: &RefTable, events: &[GitEvent], limits: &Limits) -> RefTable {
    let mut refs = now.clone();
    let mut stuck = limits.pinned.clone();
    // It follows the list of stashes.
    stuck.insert(git_path(STASH));
    let mut heads = BTreeMap::<RelPath, Head>::new();
    for event in events {
        match event {
            GitEvent::Moves(moves) => {
                for moved in moves {
                    let is_kept = moved.old.is_none() && limits.undeletable.contains(&moved.name);
                    // With its old value, the run was killed before the move, or the host has taken it back.
                    if stuck.contains(&moved.name) || is_kept || refs.get(&moved.name) == moved.old.as_deref() {
                        continue;
                    }
                    let goes_back = refs.get(&moved.name) == moved.new.as_deref();
                    match goes_back {
                        true => refs.set(&moved.name, moved.old.as_deref()),
                        false => drop(stuck.insert(moved.name.clone())),
                    }
                    if is_of_head(moved) {
                        heads.entry(moved.name.clone()).or_default().pass_move(goes_back);
                    }
                }
            }
            GitEvent::Head { worktree, commit, .. } => {
                let name = worktree.with(HEAD);
                let is_same = refs.resolve(&name) == id_in(commit);
                heads.entry(name.clone()).or_default().compare(is_same, refs.get(&name));
            }
            _ => {}
        }
    }
    for (name, head) in heads {
        let value = head.outcome(now.get(&name), refs.get(&name)).map(Vec::from);
        refs.set(&name, value.as_deref());
    }
    refs
}

impl Head {
    fn pass_move(&mut self, goes_back: bool) {
        self.is_interrupted = !goes_back;
        if goes_back {
            (self.has_moved, self.is_unconfirmed, self.is_sound) = (true, true, false);
        }
    }

    fn compare(&mut self, is_same: bool, value: Option<&[u8]>) {
        self.is_held |= !self.has_moved && !is_same;
        if std::mem::take(&mut self.is_unconfirmed) {
            self.is_sound = is_same;
            if is_same && value.and_then(symbolic_target).is_some() {
                self.last_sound_branch = value.map(Vec::from);
            }
        }
    }

    fn outcome<'a>(&'a self, now: Option<&'a [u8]>, played: Option<&'a [u8]>) -> Option<&'a [u8]> {
        let is_detached = now.and_then(symbolic_target).is_none();
        match self {
            Self { is_held: true, .. } => now,
            // Where nothing was noted before the move, `HEAD` could not be read.
            _ if (self.is_sound || self.is_unconfirmed) && !self.is_interrupted && played.is_some() => played,
            // It must not be left in the middle of a rebase.
            _ if self.is_interrupted || is_detached => self.last_sound_branch.as_deref().or(now),
            _ => now,
        }
    }
}

pub(super) fn id_in(commit: &Option<String>) -> Option<ObjectId> {
    ObjectId::from_hex(commit.as_ref()?.as_bytes()).ok()
}

/// Each ref with the value that the run found, and the one that it left.
pub(super) fn net_moves(events: &[GitEvent]) -> BTreeMap<RelPath, RefMove> {
    let mut net = BTreeMap::<RelPath, RefMove>::new();
    for moved in all_moves(events) {
        let known = net.entry(moved.name.clone()).or_insert_with(|| moved.clone());
        known.old.clone_from(&moved.old);
    }
    net.retain(|name, moved| moved.old != moved.new && *name != git_path(STASH));
    net
}

pub(super) fn all_moves(events: &[GitEvent]) -> impl DoubleEndedIterator<Item = &RefMove> {
    events.iter().flat_map(|event| match event {
        GitEvent::Moves(moves) => &moves[..],
        _ => &[],
    })
}

/// What a worktree had checked out when the run was last seen there.
#[derive(PartialEq)]
pub(super) struct Checkout {
    /// The name of its `HEAD`, if that was detached.
    pub branch: RelPath,
    pub commit: Option<ObjectId>,
}

impl Checkout {
    pub fn in_table(refs: &RefTable, worktree: &RelPath) -> Self {
        let branch = refs.end_of(&worktree.with(HEAD));
        let commit = refs.id(&branch);
        Self { branch, commit }
    }

    pub fn as_left(events: &[GitEvent], place: &RelPath) -> Option<Self> {
        let (index, mut left) = events.iter().enumerate().find_map(|(index, event)| match event {
            GitEvent::Head {
                worktree,
                branch,
                commit,
            } if worktree == place => {
                let branch = branch.clone().unwrap_or_else(|| place.with(HEAD));
                let commit = id_in(commit);
                Some((index, Self { branch, commit }))
            }
            _ => None,
        })?;
        if let Some(last) = all_moves(&events[..index]).find(|moved| moved.name == left.branch) {
            left.commit = last.new_id();
        }
        Some(left)
    }
}
