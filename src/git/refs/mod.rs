//! The refs of a repository by their values, in files or in a reftable.
//!
//! `moves` tells what a change to a file would do to them, and `edits` which changes to files would move them.
//! `heads` follows `HEAD` through such a change.

mod edits;
mod error;
mod heads;
mod moves;

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use rustix::io::Errno;

pub(super) use edits::hexadecimal;
pub use edits::{FileEdit, LogEntry, MAX_STASHES, RefUpdate, STASH};
pub use error::RefError;
pub use moves::{RefMove, holds_refs, is_head, is_per_worktree, split_worktree};

use super::reftable::{MAX_STACK, Stack};
use super::repository::GitDir;
use super::{Repository, config, read_file};
use crate::contain::door::{Dir, walk};
use crate::sys::path::RelPath;

pub const HEAD: &str = "HEAD";
pub const PACKED_REFS: &str = "packed-refs";
pub const MAX_REF: u64 = 8192;
pub const MAX_PACKED_REFS: u64 = 256 << 20;
/// Git follows no more symbolic refs than this.
const MAX_HOPS: usize = 5;
pub(super) const DAMAGED_HEAD: &str = "HEAD cannot be read";

/// From each name, `HEAD` among them, to an object's id in hexadecimal, or to `ref:` and another name.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(from = "Vec<Pair>", into = "Vec<Pair>")]
pub struct RefTable(pub BTreeMap<RelPath, Vec<u8>>);

/// A key in JSON must be text, which a name need not be.
#[derive(serde::Serialize, serde::Deserialize)]
struct Pair(RelPath, #[serde(with = "crate::sys::path::exact_path::bytes")] Vec<u8>);

impl From<Vec<Pair>> for RefTable {
    fn from(pairs: Vec<Pair>) -> Self {
        Self(pairs.into_iter().map(|pair| (pair.0, pair.1)).collect())
    }
}

impl From<RefTable> for Vec<Pair> {
    fn from(refs: RefTable) -> Self {
        refs.0.into_iter().map(|(name, value)| Pair(name, value)).collect()
    }
}

/// One of the paths that git fixes.
pub fn git_path(text: &str) -> RelPath {
    RelPath::default().with(text)
}

impl RefTable {
    /// What a file `packed-refs` with this `text` has.
    pub fn of_packed(text: &[u8]) -> Self {
        let lines = text.split(|&byte| byte == b'\n').filter_map(packed_line);
        Self(lines.map(|(name, id)| (name, id.into())).collect())
    }

    /// As a file `packed-refs`, which cannot hold `HEAD` or a symbolic ref.
    pub fn to_packed(&self) -> Vec<u8> {
        let can_pack = |name: &RelPath| is_ref_name(name) && self.id(name).is_some();
        let refs = self.0.iter().filter(|(name, _)| can_pack(name));
        let lines = refs.flat_map(|(name, id)| [id, &b" "[..], name.bytes(), b"\n"].concat());
        b"# pack-refs with: sorted \n".iter().copied().chain(lines).collect()
    }

    pub fn get(&self, name: &RelPath) -> Option<&[u8]> {
        self.0.get(name).map(Vec::as_slice)
    }

    pub fn set(&mut self, name: &RelPath, value: Option<&[u8]>) {
        match value {
            Some(value) => self.0.insert(name.clone(), value.into()),
            None => self.0.remove(name),
        };
    }

    /// `None` for a symbolic ref too.
    pub fn id(&self, name: &RelPath) -> Option<ObjectId> {
        ObjectId::from_hex(self.get(name)?).ok()
    }

    /// What the refs name, other than symbolic ones.
    pub fn tips(&self) -> Vec<ObjectId> {
        self.0.keys().filter_map(|name| self.id(name)).collect()
    }

    /// The ref that a commit would move: a branch, or `HEAD` itself if that is detached.
    pub fn current(&self) -> RelPath {
        self.end_of(&git_path(HEAD))
    }

    /// `None` before the first commit.
    pub fn head_commit(&self) -> Option<ObjectId> {
        self.resolve(&git_path(HEAD))
    }

    /// The object that `name` leads to, through any symbolic refs.
    pub fn resolve(&self, name: &RelPath) -> Option<ObjectId> {
        self.id(&self.end_of(name))
    }

    /// The last of the chain of symbolic refs that starts at `name`. It need not exist.
    pub fn end_of(&self, name: &RelPath) -> RelPath {
        let (worktree, _) = split_worktree(name);
        let next = |name: &RelPath| match symbolic_target(self.get(name)?)? {
            target if is_per_worktree(&target) => Some(worktree.concat(&target)),
            target => Some(target),
        };
        let hops = std::iter::successors(Some(name.clone()), next);
        hops.take(MAX_HOPS).last().unwrap_or_default()
    }
}

impl Repository<'_> {
    /// `HEAD` and all beneath `refs`, as git has them in this worktree.
    pub fn refs(&self) -> Result<RefTable, RefError> {
        let uses_reftable = self.uses_reftable()?;
        let mut all = self.stored_in(&self.common, true, uses_reftable)?;
        if self.is_linked() {
            all.0.retain(|name, _| !is_per_worktree(name));
            let own = self.stored_in(&self.own, false, uses_reftable)?;
            all.0
                .extend(own.0.into_iter().filter(|(name, _)| is_per_worktree(name)));
        }
        Ok(all)
    }

    /// The refs of the main worktree, and those of each linked one as `worktrees/NAME/HEAD` and so on.
    pub fn all_refs(&self) -> Result<RefTable, RefError> {
        self.all_refs_as(self.uses_reftable()?)
    }

    fn all_refs_as(&self, uses_reftable: bool) -> Result<RefTable, RefError> {
        let mut all = RefTable::default();
        for (place, worktree) in self.worktrees()? {
            let own = self.stored_in(&worktree.own, place.is_root(), uses_reftable)?.0;
            all.0
                .extend(own.into_iter().map(|(name, value)| (place.concat(&name), value)));
        }
        Ok(all)
    }

    /// Files are read in git's order: a ref that is packed meanwhile is then found in one place or the other.
    fn stored_in(&self, dir: &GitDir<'_>, is_common: bool, uses_reftable: bool) -> Result<RefTable, RefError> {
        if uses_reftable {
            return Stack::read(self.hash()?, |path| dir.read(path, MAX_STACK))?.refs();
        }
        let loose = loose_refs(&dir.dir, &dir.dir)?;
        let packed = if is_common { self.packed_refs()? } else { None };
        let mut all = packed.unwrap_or_default();
        all.0.extend(loose.0);
        Ok(all)
    }

    /// The tables of `worktree`, as they would be if the `changed` file had that content.
    fn stack(&self, worktree: &RelPath, changed: Option<(&RelPath, Option<&[u8]>)>) -> Result<Stack, RefError> {
        Stack::read(self.hash()?, |path| match changed {
            Some((file, content)) if file.bytes() == path.as_bytes() => Ok(content.map(Vec::from)),
            _ => self.common.read(worktree.with(path).bytes(), MAX_STACK),
        })
    }

    /// The main worktree's tables, and then their list.
    pub fn table_files(&self) -> Result<Vec<FileEdit>, RefError> {
        let stack = self.stack(&RelPath::default(), None)?;
        let list = (git_path(super::reftable::LIST), Some(stack.list()));
        let tables = stack.tables.into_iter();
        let tables = tables.map(|(name, content)| (git_path("reftable").with(&name), Some(content.0)));
        Ok(tables.chain([list]).collect())
    }

    /// The config says so. A caller can make a directory `reftable` in any repository.
    pub fn uses_reftable(&self) -> Result<bool, RefError> {
        let text = read_file(self.common_dir(), &git_path("config"), super::MAX_TEXT)?;
        config::names_reftable(&text.unwrap_or_default()).ok_or(RefError::Damaged)
    }

    /// The function that names its objects.
    pub fn hash(&self) -> Result<gix_hash::Kind, RefError> {
        config::object_hash(self.common_dir(), &RelPath::default()).map_err(|_| RefError::Damaged)
    }

    /// `HEAD`, and the refs that have a file of their own.
    pub fn loose_refs(&self) -> Result<RefTable, Errno> {
        loose_refs(self.git_dir(), self.common_dir())
    }

    /// `None` if there is no file `packed-refs`.
    pub fn packed_refs(&self) -> Result<Option<RefTable>, Errno> {
        let text = read_file(self.common_dir(), &git_path(PACKED_REFS), MAX_PACKED_REFS)?;
        Ok(text.as_deref().map(RefTable::of_packed))
    }

    /// The commit that is checked out, or `None` before the first. Of files, this reads only the refs on the way.
    pub fn head(&self) -> Result<Option<ObjectId>, &'static str> {
        if self.uses_reftable().map_err(RefError::cause)? {
            let refs = self.refs().map_err(RefError::cause)?;
            let is_unborn = refs.get(&git_path(HEAD)).is_some() && refs.get(&refs.current()).is_none();
            return match refs.head_commit() {
                None if !is_unborn => Err(DAMAGED_HEAD),
                commit => Ok(commit),
            };
        }
        let mut name = git_path(HEAD);
        for _ in 0..MAX_HOPS {
            let Some(value) = self.value_of(&name).map_err(|_| DAMAGED_HEAD)? else {
                return Ok(None);
            };
            let Some(target) = symbolic_target(&value) else {
                let id = ObjectId::from_hex(value.trim_ascii()).map_err(|_| DAMAGED_HEAD)?;
                return Ok(Some(id));
            };
            name = target;
        }
        Err(DAMAGED_HEAD)
    }

    /// A link or a directory in the place of the ref is an error, since git may make something else of it.
    fn value_of(&self, name: &RelPath) -> Result<Option<Vec<u8>>, Errno> {
        let dir = if is_per_worktree(name) { &self.own } else { &self.common };
        match dir.read(name.bytes(), MAX_REF)? {
            None => self.packed_value(name),
            loose => Ok(loose),
        }
    }

    fn packed_value(&self, name: &RelPath) -> Result<Option<Vec<u8>>, Errno> {
        let packed = self.common.read(PACKED_REFS, MAX_PACKED_REFS)?.unwrap_or_default();
        // A fetch asks this for each of its refs, and the file may have megabytes.
        let ending = [b" ", name.bytes()].concat();
        let ends_line = |at: &usize| matches!(packed.get(at + ending.len()), None | Some(b'\n'));
        let found = memchr::memmem::find_iter(&packed, &ending).find(ends_line);
        Ok(found.and_then(|at| Some(packed[..at].rsplit(|&byte| byte == b'\n').next()?.to_vec())))
    }

    /// The branches that linked worktrees have checked out, and those that are being rebased in any. Each comes with the
    /// path of the file that says so.
    pub fn branches_in_use(&self) -> Vec<(RelPath, RelPath)> {
        let top = git_path("worktrees");
        let linked = self.common_dir().descend(&top).and_then(|dir| dir.names());
        let linked = Vec::from_iter(linked.iter().flatten().map(|(name, _)| top.join(name.as_name())));
        let mut files = Vec::from_iter(linked.iter().map(|dir| dir.with(HEAD)));
        for dir in linked.iter().chain([&RelPath::default()]) {
            files.extend([dir.with("rebase-merge/head-name"), dir.with("rebase-apply/head-name")]);
        }
        let in_tables = (self.uses_reftable() == Ok(true)).then(|| self.all_refs().unwrap_or_default());
        let with_branch = |file: RelPath| {
            if let Some(refs) = in_tables.as_ref().filter(|_| file.is_named(HEAD)) {
                return Some((symbolic_target(refs.get(&file)?)?, file));
            }
            let text = read_file(self.common_dir(), &file, MAX_REF).ok()??;
            let branch = symbolic_target(&text).or_else(|| RelPath::parse(text.trim_ascii()).ok())?;
            Some((branch, file))
        };
        files.into_iter().filter_map(with_branch).collect()
    }
}

/// `HEAD` in `own`, and the files beneath `refs` in `common`.
fn loose_refs(own: &Dir, common: &Dir) -> Result<RefTable, Errno> {
    let mut table = RefTable::default();
    let mut read = |dir, name: RelPath| {
        let text = read_file(dir, &name, MAX_REF)?;
        table.set(&name, text.as_deref().map(<[u8]>::trim_ascii));
        Ok::<_, Errno>(())
    };
    read(own, git_path(HEAD))?;
    match common.descend(&git_path("refs")) {
        Err(Errno::NOENT | Errno::NOTDIR) => {}
        dir => walk(&dir?, |visit| match visit.entry(|_, errno| errno)? {
            entry if !entry.file_type.is_file() || entry.name.bytes().ends_with(b".lock") => Ok(()),
            entry => read(common, git_path("refs").concat(&entry.path)),
        })?,
    }
    Ok(table)
}

/// The ref that `value` names, if it is that of a symbolic ref.
pub fn symbolic_target(value: &[u8]) -> Option<RelPath> {
    RelPath::parse(value.strip_prefix(b"ref:")?.trim_ascii()).ok()
}

/// Whether git would take `name` for a ref that can be packed.
pub fn is_ref_name(name: &RelPath) -> bool {
    name.bytes().starts_with(b"refs/") && gix_validate::reference::name(name.bytes().into()).is_ok()
}

/// The file `packed-refs` in `text`, less the refs that are `unwanted`.
pub fn packed_without(text: &[u8], unwanted: impl Fn(&RelPath) -> bool) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut is_unwanted = false;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        // Such a line says what the tag above it names.
        if !line.starts_with(b"^") {
            is_unwanted = packed_line(line.trim_ascii_end()).is_some_and(|(name, _)| unwanted(&name));
        }
        if !is_unwanted {
            kept.extend(line);
        }
    }
    kept
}

/// The name and the id. A name that is not a ref's is skipped, since it would be used as a path in the git directory.
fn packed_line(line: &[u8]) -> Option<(RelPath, &[u8])> {
    let (id, name) = line.split_at(memchr::memchr(b' ', line)?);
    let name = RelPath::parse(&name[1..]).ok().filter(is_ref_name)?;
    ObjectId::from_hex(id).is_ok().then_some((name, id))
}
