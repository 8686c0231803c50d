//! Says what one object of the checkpoint comes back as, and where its content can be got.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use rustix::fs::Timespec;

use super::Rewind;
use super::merging::{Carried, Merger};
use super::pairs::Past;
use super::past::Kept;
use super::ranges::{self, WrittenRanges};
use super::reading::{Content, RootReader};
use crate::changes::plan::{KeptBy, Origin, Source};
use crate::changes::{Conflict, Item, SourceLayer};
use crate::git::dot_git_above;
use crate::sys::backing::{Identity, Kind, Stat};
use crate::sys::path::RelPath;

/// `origin.now_at` is left for each of its names to fill.
#[derive(Clone, Default)]
pub struct Returning {
    /// `None` if nothing of it is left, as after an `undo` that kept no content.
    pub item: Option<Item>,
    pub origin: Origin,
    pub source: Option<Source>,
    /// What `source` names.
    pub content: Option<Content>,
    /// These three are as in [`Carried`].
    pub conflict: Option<Conflict>,
    pub as_left: Option<Vec<u8>>,
    pub has_overlap: bool,
}

pub struct Returns<'a> {
    rewind: &'a Rewind,
    root: &'a RootReader,
    /// By their numbers.
    runs: HashMap<u64, Rc<KeptBy>>,
}

impl<'a> Returns<'a> {
    pub fn new(rewind: &'a Rewind, root: &'a RootReader) -> Self {
        let mut runs = HashMap::default();
        for run in &rewind.span.runs {
            let kept_by = KeptBy {
                store: rewind.span.store.path().into(),
                rules: run.header.rules.clone(),
                guarded: run.header.guarded.clone(),
            };
            runs.insert(run.number, Rc::new(kept_by));
        }
        Self { rewind, root, runs }
    }

    /// `past` had the name `path`, at which the root now has `here`.
    pub fn of(&self, past: &Past, path: &RelPath, here: Option<&Item>) -> Returning {
        let read = |at: &RelPath| {
            here.filter(|here| here.at == *at)
                .cloned()
                .or_else(|| self.root.item(at))
        };
        let now = past.now.as_ref().and_then(|now| read(&now.path));
        let mut carried = self.carry(past, path, now.as_ref());
        // Ranges are put back by their offsets, which a merge has changed.
        if !past.ranges.is_empty() && carried.text.take().is_some() {
            (carried.conflict, carried.has_overlap) = (Some(Conflict::Changed), false);
        }
        let kept = match &carried.content {
            Some(Content::Kept(kept)) => Some(&**kept),
            _ => past.kept.as_deref().filter(|_| !carried.is_deleted),
        };
        let mut back = Returning {
            item: (kept.map(item_of)).or_else(|| now.clone()),
            origin: kept.map(|kept| self.origin_of(kept)).unwrap_or_default(),
            source: kept.and_then(|kept| self.root.source_of(kept)),
            conflict: carried.conflict,
            as_left: carried.as_left,
            has_overlap: carried.has_overlap,
            content: carried.content.clone(),
        };
        // A step does not say which owner and extended attributes it has left, so a difference may be the host's doing.
        if let Some(latest) = past.edits.as_ref().and_then(|edits| read(&edits.latest.as_ref()?.path))
            && !back.item.as_ref().map_or(latest.xattrs.is_empty(), |then| {
                then.xattrs == latest.xattrs && then.has_owner_and_acls_of(&latest, self.rewind.policy.can_chown)
            })
        {
            back.conflict.get_or_insert(Conflict::Changed);
        }
        let Some(item) = &mut back.item else { return back };
        item.layer = SourceLayer::Upper;
        // The writer makes hard links of the items that have one identity. Real inode numbers will not do, as they are reused.
        item.stat.identity = made_up_identity(past.index as u64, item.stat.kind());
        item.stat.mode = carried.mode.map_or(item.stat.mode, |mode| mode & 0o7777);

        let in_root = past.now.clone().map(Content::InRoot);
        // That a file was written does not mean that it holds something else.
        let holds_it = |now: &Item| match (&carried.text, &carried.content, &in_root) {
            (Some(text), _, Some(in_root)) => self.root.text(in_root, text.len() as u64).as_ref() == Some(text),
            (None, Some(copy), Some(in_root)) if back.source.is_some() => {
                now.stat.size == item.stat.size && self.root.are_equal(in_root, copy)
            }
            _ => now.link == item.link,
        };
        if let Some(survivor) = now.filter(holds_it) {
            item.stat.size = survivor.stat.size;
            // With an old time, it would look older than what was built from a version in between.
            if back.source.is_some() || past.edits.is_some() {
                item.stat.mtime = survivor.stat.mtime;
            }
            if back.source.is_none() || carried.text.is_some() {
                back.source = Some(Source::of(self.rewind.root.dir(), &survivor));
                back.content = in_root;
            }
            back.origin.survivor = Some(Box::new(survivor));
        } else if let Some(text) = carried.text {
            item.stat.size = text.len() as u64;
            item.made = Some(text.into());
            if back.source.is_none() {
                back.origin = in_root.map(|ours| self.origin_of_part(&ours)).unwrap_or_default();
            }
            back.origin.merged = carried.parts.iter().map(|part| self.origin_of_part(part)).collect();
        } else if item.stat.is_regular() && back.source.is_none() {
            back.item = None;
        }
        // If a version of the host's comes back, it has taken the place of what those stretches wrote.
        if !past.ranges.is_empty() && !back.has_overlap {
            self.take_back_ranges(&mut back, &past.ranges, path);
        }
        back
    }

    fn take_back_ranges(&self, back: &mut Returning, stretches: &[WrittenRanges], path: &RelPath) {
        let (Some(item), Some(content)) = (&mut back.item, &back.content) else {
            return;
        };
        let taken_back = (self.root.open(content)).and_then(|(base, size)| ranges::take_back(stretches, &base, size));
        let Some(taken_back) = self.root.unless_missing(path, taken_back) else {
            return;
        };
        let Some(patch) = taken_back.patch else { return };
        if taken_back.has_overlap || taken_back.moves_bytes {
            back.conflict.get_or_insert(Conflict::Changed);
        }
        item.stat.size = patch.size();
        back.origin.patch = Some(Rc::new(patch));
        let places = BTreeSet::from_iter(stretches.iter().map(|stretch| (stretch.run, &stretch.path)));
        let origin_of = |(run, path): (u64, &Option<RelPath>)| Origin {
            kept_from: path.clone(),
            kept_by: Some(self.runs[&run].clone()),
            ..Origin::default()
        };
        back.origin.merged = places.into_iter().map(origin_of).collect();
    }

    fn carry(&self, past: &Past, path: &RelPath, now: Option<&Item>) -> Carried {
        let content = Content::of(past.kept.as_deref(), past.now.as_ref());
        let Some(edits) = &past.edits else {
            return Carried {
                content,
                ..Carried::default()
            };
        };
        let merger = Merger {
            span: &self.rewind.span,
            root: self.root,
            may_merge: dot_git_above(path).is_none() || path.is_named("config"),
        };
        let mode_now = now.map(|now| now.stat.file_type.as_raw_mode() | now.stat.mode);
        merger.carry(
            content,
            past.kept.as_ref().map(|kept| kept.version.mode).or(mode_now),
            edits,
        )
    }

    fn origin_of(&self, kept: &Kept) -> Origin {
        Origin {
            kept_from: kept.from.clone(),
            kept_by: Some(self.runs[&kept.run].clone()),
            ..Origin::default()
        }
    }

    fn origin_of_part(&self, part: &Content) -> Origin {
        match part {
            Content::Kept(kept) => self.origin_of(kept),
            // Without a path it comes to no guarded one.
            Content::Text(_) => Origin::default(),
            Content::InRoot(now) => Origin {
                kept_from: Some(now.path.clone()),
                ..Origin::default()
            },
        }
    }
}

fn made_up_identity(ino: u64, kind: Kind) -> Identity {
    Identity {
        ino,
        dev: 0,
        birth: 0,
        kind,
    }
}

/// As much of an item as the log has. It has no path yet.
fn item_of(Kept { version, state, .. }: &Kept) -> Item {
    const SECOND: i128 = 1_000_000_000;
    let mtime = Timespec {
        tv_sec: version.mtime.div_euclid(SECOND) as i64,
        tv_nsec: version.mtime.rem_euclid(SECOND) as _,
    };
    let stat = Stat {
        identity: made_up_identity(version.ino, Kind::of(version.file_type())),
        file_type: version.file_type(),
        mode: version.mode & 0o7777,
        nlink: version.nlink,
        uid: state.uid,
        gid: state.gid,
        size: version.size,
        atime: mtime,
        ctime: mtime,
        mtime,
        btime: None,
        rdev: (0, 0),
        blocks: 0,
        block_size: 0,
        mount_id: 0,
    };
    Item {
        link: state.link.clone(),
        xattrs: state.xattrs.clone(),
        ..Item::new(SourceLayer::Upper, &RelPath::default(), stat)
    }
}
