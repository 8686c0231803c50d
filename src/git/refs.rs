//! The refs of a git directory by their values, wherever each is stored.

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use rustix::io::Errno;

use super::{Repository, read_file};
use crate::contain::door::walk;
use crate::sys::path::RelPath;

pub const HEAD: &str = "HEAD";
pub const PACKED_REFS: &str = "packed-refs";
pub const MAX_REF: u64 = 8192;
pub const MAX_PACKED_REFS: u64 = 256 << 20;
/// Git follows no more symbolic refs than this.
const MAX_HOPS: usize = 5;
pub(super) const DAMAGED_HEAD: &str = "HEAD cannot be read";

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

impl Repository<'_> {
    /// All refs, read in git's order: one that is packed meanwhile is then found in one place or the other.
    pub fn refs(&self) -> Result<RefTable, Errno> {
        let loose = self.loose_refs()?;
        let mut all = self.packed_refs()?.unwrap_or_default();
        all.0.extend(loose.0);
        Ok(all)
    }

    /// `HEAD`, and the refs that have a file of their own.
    pub fn loose_refs(&self) -> Result<RefTable, Errno> {
        let mut table = RefTable::default();
        let mut read = |dir, name: RelPath| {
            let text = read_file(dir, &name, MAX_REF)?;
            table.set(&name, text.as_deref().map(<[u8]>::trim_ascii));
            Ok(())
        };
        read(self.git_dir(), git_path(HEAD))?;
        match self.common_dir().descend(&git_path("refs")) {
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            dir => walk(&dir?, |visit| match visit.entry(|_, errno| errno)? {
                entry if !entry.file_type.is_file() || entry.name.bytes().ends_with(b".lock") => Ok(()),
                entry => read(self.common_dir(), git_path("refs").concat(&entry.path)),
            })?,
        }
        Ok(table)
    }

    /// `None` if there is no file `packed-refs`.
    pub fn packed_refs(&self) -> Result<Option<RefTable>, Errno> {
        let Some(text) = read_file(self.common_dir(), &git_path(PACKED_REFS), MAX_PACKED_REFS)? else {
            return Ok(None);
        };
        let lines = text.split(|&byte| byte == b'\n').filter_map(packed_line);
        Ok(Some(RefTable(lines.map(|(name, id)| (name, id.into())).collect())))
    }

    /// The commit that is checked out, or `None` before the first. This reads only the refs on the way there.
    pub fn head(&self) -> Result<Option<ObjectId>, &'static str> {
        if self.common.file("reftable/tables.list").is_ok() {
            return Err("HEAD is in a reftable, which is not read");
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
        let dir = if name.bytes() == b"HEAD" {
            &self.own
        } else {
            &self.common
        };
        match dir.file(name.bytes()) {
            Err(Errno::NOENT) => {}
            loose => return loose?.read_all(MAX_REF).map(Some),
        }
        let packed = match self.common.file(PACKED_REFS) {
            Err(Errno::NOENT) => return Ok(None),
            packed => packed?.read_all(MAX_PACKED_REFS)?,
        };
        let mut lines = packed.split(|&byte| byte == b'\n');
        Ok(lines.find_map(|line| Some(line.strip_suffix(name.bytes())?.strip_suffix(b" ")?.to_vec())))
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
        let with_branch = |file: RelPath| {
            let text = read_file(self.common_dir(), &file, MAX_REF).ok()??;
            let branch = symbolic_target(&text).or_else(|| RelPath::parse(text.trim_ascii()).ok())?;
            Some((branch, file))
        };
        files.into_iter().filter_map(with_branch).collect()
    }
}

/// The ref that `value` names, if it is that of a symbolic ref.
fn symbolic_target(value: &[u8]) -> Option<RelPath> {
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
