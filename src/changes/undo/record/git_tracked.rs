//! Finds the paths under skipped names that git tracks, in every work tree of the root and in the one around it.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use rustix::io::Errno;

use super::skip::SkipList;
use crate::contain::door::{Dir, Object, Root};
use crate::git::index::MAX_INDEX;
use crate::git::{GitPlaces, Index, MAX_TEXT, Pointer, dot_git_above, follow, may_be_git_dir};
use crate::sys::backing::Kind;
use crate::sys::path::{RelPath, absolute_spelling, ancestors};

/// For so long it is believed that a directory has no `.git`, or has the same. An install changes thousands of files a second.
const FRESH_FOR: Duration = Duration::from_millis(50);

pub(super) struct WorkTrees {
    root: Root,
    /// The root's own absolute path.
    root_path: RelPath,
    places: GitPlaces,
    /// The git directory of the work tree that the root is or lies in, unless the root has it. With the root's path in there.
    outer: Option<(Dir, RelPath)>,
    /// What each directory was found to be, `since` then.
    tops: HashMap<RelPath, Top>,
    since: Instant,
    /// The stamp of the index that was last read for each top. `None` stands for `outer`.
    read: HashMap<Option<RelPath>, u64>,
}

#[derive(Clone)]
enum Top {
    No,
    WithGitDir(Dir),
    /// It has a `.git` that leads nowhere, or out of the root.
    Unreadable,
}

impl WorkTrees {
    /// Call this before the daemon is confined.
    pub fn new(root: &Root) -> Self {
        let root_path = absolute_spelling(root.path()).unwrap_or_default();
        let mut places = GitPlaces::default();
        places.add(root_path.clone(), root.dir().clone());
        let outer = || {
            let host = GitPlaces::whole_host().ok()?;
            let mut tops = [root_path.clone()].into_iter().chain(ancestors(&root_path));
            let (repository, top) = tops.find_map(|top| Some((host.repository_at(&top, &|_| false)?, top)))?;
            // A caller may have written the root's `.git`, to get the daemon the right to read any directory.
            let git_dir = repository.git_dir();
            let is_real = may_be_git_dir(|name| git_dir.inspect(&RelPath::default().with(name)).is_ok());
            is_real.then(|| (git_dir.clone(), root_path.below(&top)))
        };
        let has_own = places.repository_at(&root_path, &|_| false).is_some();
        Self {
            outer: if has_own { None } else { outer() },
            root: root.clone(),
            tops: HashMap::default(),
            since: Instant::now(),
            read: HashMap::default(),
            root_path,
            places,
        }
    }

    /// The one directory outside the root in which this reads.
    pub fn outer_git_dir(&self) -> Option<Dir> {
        self.outer.as_ref().map(|(git_dir, _)| git_dir.clone())
    }

    /// Call this when a `.git` may have come, gone or moved.
    pub fn forget_tops(&mut self) {
        self.tops.clear();
        self.since = Instant::now();
    }

    /// Adds to `found` the skipped paths in each index that may track `path`, and that has changed since it was last read.
    /// False if one of them cannot be read.
    pub fn read_around(&mut self, path: &RelPath, skip: &SkipList, found: &mut Vec<RelPath>) -> bool {
        if self.since.elapsed() > FRESH_FOR {
            self.forget_tops();
        }
        let mut is_known = true;
        if let Some((git_dir, _)) = self.outer.clone() {
            is_known &= self.read_index(&git_dir, None, skip, found);
        }
        for dir in ancestors(path) {
            is_known &= match self.top_at(&dir) {
                Top::No => true,
                Top::WithGitDir(git_dir) => self.read_index(&git_dir, Some(dir), skip, found),
                Top::Unreadable => dir.is_root() && self.outer.is_some(),
            };
        }
        is_known
    }

    /// The top of the work tree that the file `index` most likely belongs to.
    pub fn top_for_index(&self, index: &RelPath) -> Option<RelPath> {
        let git_dir = index.parent();
        if let Ok((file, _)) = self.root.dir().inspect(&git_dir.with("gitdir")) {
            let text = file.read_all(MAX_TEXT).ok()?;
            let dot_git = follow(&self.root_path.concat(&git_dir), Pointer::Backlink.text_in(&text)?)?;
            return dot_git.parent().inside(&self.root_path);
        }
        // A submodule's git directory is named after its path.
        let dot_git = dot_git_above(index)?;
        let below = git_dir.below(&dot_git);
        let submodule = below.names().filter(|name| name.bytes() != b"modules");
        Some(dot_git.parent().concat(&submodule.collect()))
    }

    fn top_at(&mut self, dir: &RelPath) -> Top {
        if let Some(known) = self.tops.get(dir) {
            return known.clone();
        }
        let top = match self.root.dir().inspect(&dir.with(".git")) {
            Err(_) => Top::No,
            Ok(_) => match self.places.repository_at(&self.root_path.concat(dir), &|_| false) {
                Some(repository) => Top::WithGitDir(repository.git_dir().clone()),
                None => Top::Unreadable,
            },
        };
        self.tops.insert(dir.clone(), top.clone());
        top
    }

    fn read_index(&mut self, git_dir: &Dir, top: Option<RelPath>, skip: &SkipList, found: &mut Vec<RelPath>) -> bool {
        let name = crate::changes::store::name("index");
        let stamp = match git_dir.stat(name) {
            Ok(stat) => stat.stamp(),
            Err(errno) => return errno == Errno::NOENT,
        };
        if self.read.get(&top) == Some(&stamp) {
            return true;
        }
        let Ok(file) = git_dir.pin(name) else { return false };
        if may_track_skipped(&file, skip) || top.as_ref().is_some_and(|top| skip.has(top, Kind::Dir)) {
            let Some(index) = Index::of_file(git_dir, &file) else {
                return false;
            };
            let in_root = |(path, _): &(Vec<u8>, _)| match (&top, &self.outer) {
                (Some(top), _) => Some(top.concat(&RelPath::parse(path).ok()?)),
                (None, outer) => RelPath::parse(path).ok()?.inside(&outer.as_ref()?.1),
            };
            let paths = index.entries.iter().filter_map(in_root);
            found.extend(paths.filter(|path| skip.has(path, Kind::File)));
        }
        self.read.insert(top, stamp);
        true
    }
}

/// Git writes its index at nearly every command, and few track anything skipped. This spares parsing the others.
fn may_track_skipped(index: &Object, skip: &SkipList) -> bool {
    let (Some(names), Ok(content)) = (skip.plain_names(), index.read_all(MAX_INDEX)) else {
        return true;
    };
    let has = |text: &[u8]| memchr::memmem::find(&content, text).is_some();
    // Version 4 does not spell its paths out, and a split index has most of them in another file.
    let has_whole_paths = matches!(content.get(7), Some(2 | 3)) && !has(b"link\0");
    !has_whole_paths || names.iter().any(|name| has(name.as_bytes()))
}
