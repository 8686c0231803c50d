//! One worktree of a repository: its index, its `HEAD` and its marks, and what the host's index has to be for those.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use gix_hash::{Kind as HashKind, ObjectId};
use rustix::io::Errno;

use super::record::MarkRecord;
use super::views::{Situation, unmark};
use super::{MarkError, Marks, Result, is_in_the_way};
use crate::changes::trees;
use crate::changes::trust::WorkTrees;
use crate::contain::door::Object;
use crate::git::index::MAX_INDEX;
use crate::git::refs::{MAX_REF, git_path};
use crate::git::{
    FileVersion, GitPlaces, Index, LookupError, MAX_TEXT, Pointer, Repository, config, dot_git_above, follow,
    git_dir_of, read_file,
};
use crate::sys::backing::Stat;
use crate::sys::path::{RelPath, absolute_spelling, ancestors};

/// Git keeps one of these while a command has stopped that a commit would finish.
pub const UNFINISHED: [&str; 5] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge/head-name",
    "rebase-apply/next",
];

pub struct Worktree<'a> {
    pub marks: &'a Marks<'a>,
    /// The path of its git directory in the common one.
    pub place: RelPath,
    pub repository: Repository<'static>,
}

/// The host's index as it is.
pub struct HostsIndex {
    pub index: Index,
    /// `None` if there is no file.
    pub stat: Option<Stat>,
}

/// What `HEAD` leads to, and what it is about to lead to.
#[derive(Clone, Default)]
pub struct Heads {
    pub now: Option<ObjectId>,
    pub next: Option<ObjectId>,
    /// The paths at which `next` has other files.
    pub changed: Vec<RelPath>,
    /// The git directory is about to get a work tree that cannot be looked at yet.
    pub is_moving: bool,
}

impl Worktree<'_> {
    /// The record goes by the git directory itself, so a later worktree of the same name starts afresh.
    fn part(&self) -> Result<String> {
        let identity = self.repository.git_dir().object().stat()?.identity;
        Ok(format!("marks-{}-{}", identity.ino, identity.birth))
    }

    pub fn record(&self) -> Result<MarkRecord> {
        Ok(self.marks.trust.part(&self.part()?)?.unwrap_or_default())
    }

    pub fn set_record(&self, record: &MarkRecord) -> Result<()> {
        let record = (*record != MarkRecord::default()).then_some(record);
        Ok(self.marks.trust.set_part(&self.part()?, &record)?)
    }

    pub fn hosts_index(&self) -> Result<HostsIndex> {
        match self.repository.index_file() {
            Err(Errno::NOENT) => Ok(HostsIndex {
                index: Index::default(),
                stat: None,
            }),
            file => self.read_index(&file?),
        }
    }

    pub fn read_index(&self, file: &Object) -> Result<HostsIndex> {
        let stat = file.stat()?;
        let content = file.read_all(MAX_INDEX).or(Err(MarkError::HostsIndex))?;
        // A program that writes the file directly has made it, and is yet to close it.
        let index = match content.is_empty() {
            true => Ok(Index::default()),
            false => Index::from_bytes_of_any_hash(&content, stat.mtime.tv_sec, self.repository.git_dir()),
        };
        Ok(HostsIndex {
            index: index.or(Err(MarkError::HostsIndex))?,
            stat: Some(stat),
        })
    }

    /// The `hosts` index as callers have it. `None` if they have none.
    pub fn as_callers_have(hosts: &HostsIndex, record: &MarkRecord) -> Option<Index> {
        let mut index = hosts.index.clone();
        unmark(&mut index, &record.marks);
        let is_missing = hosts.stat.is_none() || (record.is_made_up && index.entries.is_empty());
        (!is_missing).then_some(index)
    }

    /// Makes the callers' `index` what the host may see. Returns the marks, and whether the index is another now.
    /// `before` and `earlier` are the host's index and the marks so far.
    pub fn mark(
        &self,
        index: &mut Option<Index>,
        heads: &Heads,
        before: &Index,
        earlier: &MarkRecord,
    ) -> Result<(MarkRecord, bool)> {
        let hash = heads.next.or(heads.now).map(|id| id.kind());
        let mut marked = index.take().map(|index| (index, false)).filter(|(index, _)| {
            // An empty index may be from before `git clone` has learnt the hash function.
            !index.entries.is_empty() || hash.is_none_or(|hash| hash == index.hash())
        });
        let is_made_up = marked.is_none();
        let (marked, is_changed) = marked.get_or_insert_with(|| (Index::empty(hash.unwrap_or(HashKind::Sha1)), false));
        let paths = self.suspects(marked, heads, earlier)?;

        let top = LazyCell::new(|| self.top());
        let waits = |path: &RelPath, version| {
            let work_tree = || WorkTrees::new(self.marks.rules, self.marks.root, Vec::from_iter(top.clone()));
            self.marks.trust.is_unreviewed(path, version) && !work_tree().host_has(path, version)
        };
        let on_host = |path: &RelPath| {
            let found = trees::inspect(self.marks.root.dir(), &top.as_ref()?.concat(path));
            Some(found.ok()?.1.kind())
        };
        let mut head = self.files_in(heads.now, &paths, earlier);
        // Until the ref has moved, the marks for the present commit must stay.
        let next = self.files_in(heads.next, &paths, &MarkRecord::default()).into_iter();
        for (file, version) in next.filter(|(path, version)| waits(path, *version)) {
            let mut way = ancestors(&file).chain([file.clone()]);
            let is_blocked = way.any(|path| on_host(&path).is_some_and(|kind| is_in_the_way(&path, kind, &file)));
            if is_blocked && !version.is_submodule() && !version.is_link() {
                return Err(MarkError::InTheWay(file));
            }
            head.insert(file, version);
        }
        if head.values().any(|version| version.id.kind() != marked.hash()) {
            return Err(MarkError::Forged("it has another hash function than HEAD".into()));
        }

        let is_in_sparse_dir = |path: &RelPath| {
            let mut slashes = memchr::memchr_iter(b'/', path.bytes());
            slashes.any(|slash| !marked.at(&path.bytes()[..=slash]).is_empty())
        };
        if paths.iter().any(is_in_sparse_dir) {
            let expanded = marked.expand_sparse(&mut self.repository.objects());
            expanded.map_err(|why| MarkError::Forged(why.into()))?;
            *is_changed = true;
        }
        let has = |name| self.repository.git_dir().inspect(&git_path(name)).is_ok();
        let situation = Situation {
            paths: &paths,
            waits: &waits,
            on_host: &on_host,
            before,
            is_elsewhere: heads.is_moving || (!head.is_empty() && top.is_none() && self.location().is_named(".git")),
            is_unfinished: !head.is_empty() && UNFINISHED.into_iter().any(has),
            head,
        };
        let marks = situation.mark(marked).map_err(MarkError::LinkOverDir)?;
        let is_changed = situation.forget_resolved(marked) || *is_changed || !marks.is_empty();
        *index = (!is_made_up || !marks.is_empty()).then(|| std::mem::take(marked));
        let is_made_up = is_made_up && !marks.is_empty();
        let record = MarkRecord { is_made_up, marks };
        // The host's next commit takes these in, and a date cannot prove that it is the later one.
        let is_runs = |commit| self.marks.trust.is_brought(commit);
        if situation.is_unfinished || heads.next.or(heads.now).is_some_and(is_runs) {
            for (path, version) in record.with_bit() {
                self.marks.trust.end_doubt(path, version)?;
            }
        }
        Ok((record, is_changed))
    }

    /// The paths at which something may wait, in order.
    fn suspects(&self, index: &Index, heads: &Heads, earlier: &MarkRecord) -> Result<Vec<RelPath>> {
        let indexed = index.entries.iter().map(|(path, _)| path.as_slice());
        let in_use = indexed.chain(heads.changed.iter().map(RelPath::bytes));
        let mut paths: BTreeSet<_> = self.marks.trust.suspects_among(in_use)?;
        paths.extend(earlier.with_bit().map(|(path, _)| path.clone()));
        Ok(paths.into_iter().collect())
    }

    /// What `commit` has at `paths`. Where that cannot be told, as while a caller deletes the repository, the `earlier`
    /// marks stay.
    fn files_in(
        &self,
        commit: Option<ObjectId>,
        paths: &[RelPath],
        earlier: &MarkRecord,
    ) -> BTreeMap<RelPath, FileVersion> {
        let Some(commit) = commit.filter(|_| !paths.is_empty()) else {
            return BTreeMap::new();
        };
        let found = match self.look_up(commit, paths) {
            Ok(found) => return found,
            // A borrowed tree on the way to one path must not hide the others.
            Err(_) => paths.chunks(1).map(|path| (&path[0], self.look_up(commit, path))),
        };
        let with_bit = |path: &RelPath| Some((path.clone(), earlier.with_bit().find(|it| it.0 == path)?.1));
        let files = found.filter_map(|(path, found)| found.map_or_else(|_| with_bit(path), |mut it| it.pop_first()));
        files.collect()
    }

    pub fn look_up(
        &self,
        commit: ObjectId,
        paths: &[RelPath],
    ) -> std::result::Result<BTreeMap<RelPath, FileVersion>, LookupError> {
        let mut objects = self.repository.objects();
        let commit = objects.commit_at(commit).ok_or(LookupError::Missing)?;
        let files = objects.files_at(commit.id, paths)?.into_iter();
        Ok(BTreeMap::from_iter(
            files.map(|(path, (mode, id))| (path, FileVersion::new(mode, id))),
        ))
    }

    /// The absolute path of its git directory.
    pub fn location(&self) -> RelPath {
        let location = self.repository.git_dir().object().location();
        location.and_then(|path| RelPath::parse(&path)).unwrap_or_default()
    }

    /// The top of its work tree, if that is in the root.
    pub fn top(&self) -> Option<RelPath> {
        let root = absolute_spelling(self.marks.root.path())?;
        let mut places = GitPlaces::default();
        places.add(root.clone(), self.marks.root.dir().clone());
        let git_dir = self.location();
        let backlink = read_file(self.repository.git_dir(), &git_path("gitdir"), MAX_REF).ok()?;
        let linked = backlink.and_then(|text| follow(&git_dir, Pointer::Backlink.text_in(&text)?));
        let configured = self.setting("worktree").and_then(|text| follow(&git_dir, &text));
        let candidates = [
            Some(root.clone()),
            Some(git_dir.parent()),
            linked.map(|it| it.parent()),
            configured,
        ];
        let leads_here = |top: &RelPath| git_dir_of(&places, top).is_ok_and(|found| found.as_ref() == Some(&git_dir));
        candidates.into_iter().flatten().find(leads_here)?.inside(&root)
    }

    /// A repository without a work tree gets no index. A caller can change `core.bare`, so the name counts first.
    pub fn is_bare(&self) -> bool {
        let is_submodule = || {
            let location = self.location();
            let mut inside = location.names().skip_while(|name| !name.bytes().ends_with(b".git"));
            inside.any(|name| name.bytes() == b"modules")
        };
        self.place.is_root()
            && self.repository.index_file().is_err()
            && dot_git_above(&self.location()).is_none()
            && !is_submodule()
            && self.setting("bare").is_none_or(|value| value != b"false")
    }

    /// The value of `core.KEY` in the repository's own config.
    fn setting(&self, key: &str) -> Option<Vec<u8>> {
        let text = read_file(self.repository.common_dir(), &git_path("config"), MAX_TEXT).ok()??;
        let settings = config::parse(&text)?;
        Some(settings.iter().rfind(|setting| setting.is("core", key))?.unquoted())
    }
}
