//! The refs of a git directory by their values, wherever each is stored.

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use crate::contain::door::{Dir, Visit, walk};
use crate::sys::path::RelPath;

pub const HEAD: &str = "HEAD";
pub const PACKED_REFS: &str = "packed-refs";
pub const MAX_REF: u64 = 8192;
pub const MAX_PACKED_REFS: u64 = 256 << 20;
/// Git follows no more symbolic refs than this.
pub(super) const MAX_HOPS: usize = 5;

/// From each name, `HEAD` among them, to an object's id in hexadecimal, or to `ref:` and another name.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RefTable(pub BTreeMap<RelPath, Vec<u8>>);

/// One of the paths that git fixes.
pub fn git_path(text: &str) -> RelPath {
    RelPath::parse(text.as_bytes()).expect("a fixed path has no `..`")
}

impl RefTable {
    /// In git's order: a ref that is packed meanwhile is then found in one place or the other.
    pub fn read(git_dir: &Dir) -> Result<Self> {
        let loose = Self::loose(git_dir)?;
        let mut all = Self::packed(git_dir)?.unwrap_or_default();
        all.0.extend(loose.0);
        Ok(all)
    }

    /// `HEAD`, and the refs that have a file of their own.
    pub fn loose(git_dir: &Dir) -> Result<Self> {
        let (top, mut names) = (git_path("refs"), vec![git_path(HEAD)]);
        match git_dir.descend(&top) {
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            dir => walk(&dir?, |visit| match visit {
                Visit::Failed { errno, .. } => Err(errno),
                Visit::Entry {
                    path, name, file_type, ..
                } => {
                    let is_ref = file_type == FileType::RegularFile && !name.bytes().ends_with(b".lock");
                    names.extend(is_ref.then(|| top.concat(path).join(name)));
                    Ok(())
                }
            })?,
        }
        let mut table = Self::default();
        for name in names {
            let text = read_file(git_dir, &name, MAX_REF)?;
            table.set(&name, text.as_deref().map(<[u8]>::trim_ascii));
        }
        Ok(table)
    }

    /// `None` if there is no file `packed-refs`.
    pub fn packed(git_dir: &Dir) -> Result<Option<Self>> {
        let text = read_file(git_dir, &git_path(PACKED_REFS), MAX_PACKED_REFS)?;
        let parse = |text: Vec<u8>| {
            let lines = text.split(|&byte| byte == b'\n').filter_map(packed_line);
            Self(lines.map(|(name, id)| (name, id.into())).collect())
        };
        Ok(text.map(parse))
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

    /// The ref that a commit would move: a branch, or `HEAD` itself if that is detached.
    pub fn current(&self) -> RelPath {
        let target = |name: &RelPath| RelPath::parse(self.get(name)?.strip_prefix(b"ref:")?.trim_ascii()).ok();
        let hops = std::iter::successors(Some(git_path(HEAD)), target);
        hops.take(MAX_HOPS).last().unwrap_or_default()
    }

    /// `None` before the first commit.
    pub fn head_commit(&self) -> Option<ObjectId> {
        self.id(&self.current())
    }
}

/// The branches that linked worktrees have checked out, and those that are being rebased in any. Each comes with the path of
/// the file that says so.
pub fn branches_in_use(git_dir: &Dir) -> Vec<(RelPath, RelPath)> {
    let top = git_path("worktrees");
    let linked = git_dir.descend(&top).and_then(|dir| dir.names()).unwrap_or_default();
    let linked = Vec::from_iter(linked.iter().map(|(name, _)| top.join(name.as_name())));
    let mut files = Vec::from_iter(linked.iter().map(|dir| dir.concat(&git_path(HEAD))));
    for dir in linked.iter().chain([&RelPath::default()]) {
        files.extend(["rebase-merge/head-name", "rebase-apply/head-name"].map(|file| dir.concat(&git_path(file))));
    }
    let branch_in = |file: &RelPath| {
        let text = read_file(git_dir, file, MAX_REF).ok()??;
        RelPath::parse(text.strip_prefix(b"ref:").unwrap_or(&text).trim_ascii()).ok()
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

/// `None` if no regular file is at `path`.
pub fn read_file(dir: &Dir, path: &RelPath, limit: u64) -> Result<Option<Vec<u8>>> {
    match dir.inspect(path) {
        Ok((file, stat)) if stat.is_regular() => file.read_all(limit).map(Some),
        Ok(_) | Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        Err(errno) => Err(errno),
    }
}
