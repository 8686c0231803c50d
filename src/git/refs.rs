//! The refs of a git directory by their values, wherever each is stored.

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::read_file;
use crate::contain::door::{Dir, walk};
use crate::sys::path::RelPath;

pub const HEAD: &str = "HEAD";
pub const PACKED_REFS: &str = "packed-refs";
pub const MAX_REF: u64 = 8192;
pub const MAX_PACKED_REFS: u64 = 256 << 20;
/// Git follows no more symbolic refs than this.
pub(super) const MAX_HOPS: usize = 5;

/// From each name, `HEAD` among them, to an object's id in hexadecimal, or to `ref:` and another name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RefTable(pub BTreeMap<RelPath, Vec<u8>>);

/// One of the paths that git fixes.
pub fn git_path(text: &str) -> RelPath {
    RelPath::default().with(text)
}

impl RefTable {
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
        let hops = std::iter::successors(Some(git_path(HEAD)), |name| symbolic_target(self.get(name)?));
        hops.take(MAX_HOPS).last().unwrap_or_default()
    }

    /// `None` before the first commit.
    pub fn head_commit(&self) -> Option<ObjectId> {
        self.id(&self.current())
    }
}

pub(super) fn read_loose(git_dir: &Dir, common_dir: &Dir) -> Result<RefTable> {
    let top = git_path("refs");
    let mut files = vec![(git_dir, git_path(HEAD))];
    match common_dir.descend(&top) {
        Err(Errno::NOENT | Errno::NOTDIR) => {}
        dir => walk(&dir?, |visit| {
            let entry = visit.entry(|_, errno| errno)?;
            if entry.file_type == FileType::RegularFile && !entry.name.bytes().ends_with(b".lock") {
                files.push((common_dir, top.concat(&entry.path)));
            }
            Ok::<_, Errno>(())
        })?,
    }
    let mut table = RefTable::default();
    for (dir, name) in files {
        let text = read_file(dir, &name, MAX_REF)?;
        table.set(&name, text.as_deref().map(<[u8]>::trim_ascii));
    }
    Ok(table)
}

pub(super) fn read_packed(common_dir: &Dir) -> Result<Option<RefTable>> {
    let Some(text) = read_file(common_dir, &git_path(PACKED_REFS), MAX_PACKED_REFS)? else {
        return Ok(None);
    };
    let lines = text.split(|&byte| byte == b'\n').filter_map(packed_line);
    Ok(Some(RefTable(lines.map(|(name, id)| (name, id.into())).collect())))
}

/// The value of `name` in the `text` of a file `packed-refs`. No other line is parsed.
pub(super) fn find_packed(text: &[u8], name: &RelPath) -> Option<Vec<u8>> {
    let mut lines = text.split(|&byte| byte == b'\n');
    lines.find_map(|line| Some(line.strip_suffix(name.bytes())?.strip_suffix(b" ")?.to_vec()))
}

/// The ref that `value` names, if it is that of a symbolic ref.
pub(super) fn symbolic_target(value: &[u8]) -> Option<RelPath> {
    RelPath::parse(value.strip_prefix(b"ref:")?.trim_ascii()).ok()
}

pub(super) fn branches_in_use(git_dir: &Dir) -> Vec<(RelPath, RelPath)> {
    let top = git_path("worktrees");
    let linked = git_dir.descend(&top).and_then(|dir| dir.names()).unwrap_or_default();
    let linked = Vec::from_iter(linked.iter().map(|(name, _)| top.join(name.as_name())));
    let mut files = Vec::from_iter(linked.iter().map(|dir| dir.with(HEAD)));
    for dir in linked.iter().chain([&RelPath::default()]) {
        files.extend(["rebase-merge/head-name", "rebase-apply/head-name"].map(|file| dir.with(file)));
    }
    let branch_in = |file: &RelPath| {
        let text = read_file(git_dir, file, MAX_REF).ok()??;
        symbolic_target(&text).or_else(|| RelPath::parse(text.trim_ascii()).ok())
    };
    files
        .into_iter()
        .filter_map(|file| Some((branch_in(&file)?, file)))
        .collect()
}

/// Whether git would take `name` for a ref that can be packed.
pub fn is_ref_name(name: &RelPath) -> bool {
    name.bytes().starts_with(b"refs/") && gix_validate::reference::name(name.bytes().into()).is_ok()
}

/// The file `packed-refs` in `text`, less the refs that are `unwanted`.
pub fn packed_without(text: &[u8], unwanted: impl Fn(&RelPath) -> bool) -> Vec<u8> {
    let (mut kept, mut is_unwanted) = (Vec::new(), false);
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
