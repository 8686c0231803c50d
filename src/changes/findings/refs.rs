//! Finds the unreviewed versions in the refs, the stashes and the indexes of one repository.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::GitReview;
use crate::changes::marks::Marks;
use crate::changes::trust::{Suspicion, Trust, WorkTrees};
use crate::git::refs::{HEAD, split_worktree};
use crate::git::{FileVersion, Repository};
use crate::sys::path::RelPath;
use crate::sys::sha256;

/// The part of the record with the digest of the last state in which nothing was found.
const FOUND_NOTHING: &str = "found nothing in";

/// What has a version. The order is that in which they are named.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Holder {
    /// With the worktree's place in the git directory, which is empty for the main one.
    Index(RelPath),
    /// A detached `HEAD`, a branch, or any other ref that the user or a run makes one by one.
    Local(RelPath),
    Stash(usize),
    /// A remote-tracking branch or a tag, which come by the hundred.
    Fetched(RelPath),
}

pub type Holders = BTreeSet<Holder>;
type Versions = BTreeMap<(RelPath, FileVersion), Holders>;

pub(super) struct RefScan<'a> {
    marks: Marks<'a>,
    work_trees: &'a WorkTrees<'a>,
    versions: Versions,
    unknown: Option<String>,
}

impl<'a> RefScan<'a> {
    pub fn new(
        review: &'a GitReview,
        repository: &'a Repository<'static>,
        trust: &'a Trust,
        work_trees: &'a WorkTrees<'a>,
    ) -> Self {
        Self {
            marks: review.marks(repository, trust),
            work_trees,
            versions: Versions::new(),
            unknown: None,
        }
    }

    /// Also returns why there may be more.
    pub fn run(mut self) -> Result<(Versions, Option<String>), String> {
        let Marks { repository, trust, .. } = self.marks;
        let of_record = |errno: Errno| format!("its record cannot be used: {errno}");
        if trust.is_untouched() {
            return Ok(Default::default());
        }
        // A killed daemon may have left any of this undone. A full disk must not keep the rest from the user.
        let caught_up = (trust.note_places(self.work_trees).map(drop))
            .and_then(|()| trust.catch_up(repository, self.work_trees))
            .and_then(|()| trust.decide_all(repository))
            .and_then(|()| trust.note_head(repository));
        self.unknown = caught_up.err().map(of_record);
        let suspicion = trust.suspicion().map_err(of_record)?;
        if suspicion.is_empty() {
            return Ok((self.versions, self.unknown));
        }
        let tips = self.tips()?;
        // The host's own git may have the index locked. Then the next command does this.
        let _ = self.marks.refresh_all();
        let state = self.state(&tips, &suspicion);
        if trust.part(FOUND_NOTHING) == Ok(Some(state.clone())) {
            return Ok((self.versions, self.unknown));
        }
        for (commit, holders) in &tips {
            self.scan_commit(*commit, holders, &suspicion);
        }
        self.scan_indexes(&suspicion).map_err(of_record)?;
        if self.versions.is_empty() && self.unknown.is_none() {
            let _ = trust.set_part(FOUND_NOTHING, &state);
        }
        self.leave_out_hosts(&suspicion);
        Ok((self.versions, self.unknown))
    }

    /// The commits that refs and stashes lead to.
    fn tips(&self) -> Result<BTreeMap<ObjectId, Holders>, String> {
        let repository = self.marks.repository;
        let refs = repository.all_refs().map_err(|error| error.to_string())?;
        let mut tips = BTreeMap::<_, Holders>::new();
        for name in refs.0.keys().filter(|name| name.bytes() != b"refs/stash") {
            let is_fetched = [&b"refs/remotes/"[..], b"refs/tags/"].map(|start| name.bytes().starts_with(start));
            let holder = match is_fetched.contains(&true) {
                true => Holder::Fetched(name.clone()),
                false => Holder::Local(name.clone()),
            };
            match refs.id(name) {
                Some(id) => _ = tips.entry(id).or_default().insert(holder),
                None if split_worktree(name).1.bytes() == HEAD.as_bytes() && !is_symbolic(refs.get(name)) => {
                    return Err(format!("{name} cannot be read"));
                }
                None => {}
            }
        }
        let mut objects = repository.objects();
        let stashes = repository.stashes(&mut objects).map_err(|error| error.to_string())?;
        let mut stashes = Vec::from_iter(stashes.iter().rev().map(|stash| stash.id).enumerate());
        // The log need not agree with the ref.
        stashes.extend(refs.id(&RelPath::default().with("refs/stash")).map(|id| (0, id)));
        for (number, stash) in stashes {
            // Its further parents have what was staged, and what was untracked.
            let parts = objects.commit_at(stash).map(|it| it.parents).unwrap_or_default();
            for commit in parts.into_iter().skip(1).chain([stash]) {
                tips.entry(commit).or_default().insert(Holder::Stash(number));
            }
        }
        Ok(tips)
    }

    /// A digest of all that the result depends on.
    fn state(&self, tips: &BTreeMap<ObjectId, Holders>, suspicion: &Suspicion) -> String {
        let worktrees = self.marks.repository.worktrees().unwrap_or_default();
        let stamps = worktrees
            .iter()
            .map(|(_, it)| it.index_file().and_then(|file| file.stat()).ok());
        let stamps = Vec::from_iter(stamps.map(|stat| stat.map(|stat| stat.stamp())));
        let tips = Vec::from_iter(tips.iter().map(|(id, holders)| (id.to_string(), holders)));
        sha256(&serde_json::to_vec(&(tips, stamps, suspicion)).unwrap_or_default())
    }

    fn scan_commit(&mut self, id: ObjectId, holders: &Holders, suspicion: &Suspicion) {
        let Marks { repository, trust, .. } = self.marks;
        let is_local = holders.iter().any(|holder| !matches!(holder, Holder::Fetched(_)));
        // A project may have thousands of tags. One that no run has brought matters only if the host has built on a run's work.
        let is_the_hosts = !is_local && !trust.is_brought(id);
        if is_the_hosts && suspicion.paths.is_empty() {
            return;
        }
        let mut objects = repository.objects();
        let Some(commit) = objects.commit_at(id) else {
            // A tag may name a tree or a blob, and what the host has borrowed from elsewhere is its own.
            if !trust.is_examined(id) || (trust.is_brought(id) && !objects.lists(id)) {
                self.cannot_read(holders);
            }
            return;
        };
        if is_the_hosts && commit.date < suspicion.since {
            return;
        }
        let is_wanted = |path: &RelPath| (is_local && suspicion.has_unlisted) || suspicion.is_near(path);
        let mut files = Vec::new();
        let listed = objects.each_file_within(commit.tree, &[], &is_wanted, |path, it| files.push((path, it)));
        if (listed.is_err() && trust.is_brought(commit.id)) || !trust.is_examined(commit.id) {
            self.cannot_read(holders);
        }
        for (path, version) in files {
            self.judge(path, version, holders.iter().cloned(), suspicion);
        }
    }

    /// What is staged and also committed is named by its ref alone.
    fn scan_indexes(&mut self, suspicion: &Suspicion) -> Result<(), Errno> {
        for (place, worktree) in self.marks.repository.worktrees()? {
            let Ok(index) = self.marks.callers_index(&place) else {
                self.unknown = Some("the index cannot be read".into());
                continue;
            };
            let head = worktree.head().ok().flatten();
            for path in self.marks.trust.suspects(&index)? {
                for (_, entry) in index.at(path.bytes()) {
                    let version = FileVersion::of_entry(entry);
                    let is_committed =
                        || head.is_some_and(|it| worktree.objects().file_in(it, &path) == Ok(Some(version)));
                    if self.marks.trust.is_unreviewed(&path, version) && !is_committed() {
                        self.judge(path.clone(), version, [Holder::Index(place.clone())], suspicion);
                    }
                }
            }
        }
        Ok(())
    }

    fn judge(
        &mut self,
        path: RelPath,
        version: FileVersion,
        holders: impl IntoIterator<Item = Holder>,
        of: &Suspicion,
    ) {
        let is_guarded = of.paths.contains(&path) || self.work_trees.is_guarded(&path, Some(version), &of.places);
        if is_guarded && self.marks.trust.is_unreviewed(&path, version) {
            self.versions.entry((path, version)).or_default().extend(holders);
        }
    }

    /// What the host has checked out already is no hazard while it stays so. If it is upstream's, the user has pulled it, and
    /// that settles it for good. So it does if nothing but the lack of a list speaks against it.
    fn leave_out_hosts(&mut self, suspicion: &Suspicion) {
        let trust = self.marks.trust;
        self.versions.retain(|(path, version), holders| {
            if !self.work_trees.host_has(path, *version) {
                return true;
            }
            let is_upstreams =
                |it: &Holder| matches!(it, Holder::Fetched(name) if name.bytes().starts_with(b"refs/remotes/"));
            if holders.iter().any(is_upstreams) || (suspicion.has_unlisted && !trust.is_noted(path, *version)) {
                let _ = trust.accept(path, *version);
            }
            false
        });
    }

    fn cannot_read(&mut self, holders: &Holders) {
        let name = holders.first().map(ToString::to_string).unwrap_or_default();
        self.unknown = Some(format!("{name} cannot be read"));
    }
}

fn is_symbolic(value: Option<&[u8]>) -> bool {
    value.is_some_and(|value| value.starts_with(b"ref:"))
}
