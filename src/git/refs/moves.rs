//! Which refs would move if a file of a git directory changed.
//!
//! Paths start at the common directory. A linked worktree's own refs have the names that git gives them elsewhere, such as
//! `worktrees/NAME/HEAD`.

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use super::{HEAD, MAX_REF, RefError, RefTable, is_ref_name, packed_line, symbolic_target};
use crate::git::reftable::{LIST, table_names};
use crate::git::{Repository, config, read_file};
use crate::sys::path::RelPath;

/// What git leaves beside a reftable, so that an older git takes the directory for a repository and then refuses it.
const STUBS: [(&str, &str); 2] = [
    (HEAD, "ref: refs/heads/.invalid"),
    ("refs/heads", "this repository uses the reftable format"),
];

/// The values are those of a [`RefTable`]. `None` is for a ref that does not exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefMove {
    pub name: RelPath,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

impl RefMove {
    /// `None` for a symbolic ref too.
    pub fn old_id(&self) -> Option<ObjectId> {
        ObjectId::from_hex(self.old.as_ref()?).ok()
    }

    pub fn new_id(&self) -> Option<ObjectId> {
        ObjectId::from_hex(self.new.as_ref()?).ok()
    }

    /// Whether git writes such a ref. With another, git and this reader might not agree on where it leads.
    pub fn is_plain(&self) -> bool {
        let (worktree, name) = split_worktree(&self.name);
        let is_named_well = is_head(&name) || is_ref_name(&name);
        let is_in_place = worktree.is_root() || is_per_worktree(&name);
        let Some(new) = &self.new else { return is_named_well };
        let leads_to_ref = symbolic_target(new).is_some_and(|target| is_ref_name(&target));
        is_named_well && is_in_place && (self.new_id().is_some() || leads_to_ref)
    }
}

impl RefTable {
    /// What turns these refs into `after`.
    pub fn moves_to(&self, after: &Self) -> Vec<RefMove> {
        let names = std::collections::BTreeSet::from_iter(self.0.keys().chain(after.0.keys()));
        let moved = names.into_iter().filter(|name| self.get(name) != after.get(name));
        Vec::from_iter(moved.map(|name| RefMove {
            name: name.clone(),
            old: self.0.get(name).cloned(),
            new: after.0.get(name).cloned(),
        }))
    }
}

/// Whether a change to the file at `path` can move a ref. Logs, locks, and `ORIG_HEAD` and the like do not count.
pub fn holds_refs(path: &RelPath) -> bool {
    let (_, inner) = split_worktree(path);
    match inner.bytes() {
        b"HEAD" | b"packed-refs" => true,
        bytes if bytes.starts_with(b"refs/") => !bytes.ends_with(b".lock"),
        bytes => bytes == LIST.as_bytes() || bytes.strip_prefix(b"reftable/").is_some_and(is_table_name),
    }
}

fn is_table_name(name: &[u8]) -> bool {
    table_names(name).is_ok_and(|names| names.len() == 1)
}

/// `worktrees/NAME` and the rest, or else an empty path and the whole.
pub fn split_worktree(path: &RelPath) -> (RelPath, RelPath) {
    let is_linked = path.bytes().starts_with(b"worktrees/") && path.depth() > 2;
    let worktree = RelPath::from_iter(path.names().take(if is_linked { 2 } else { 0 }));
    let inner = path.below(&worktree);
    (worktree, inner)
}

/// `HEAD`, or the commit at which a cherry-pick or a revert has stopped. Those two count as refs only in a reftable, where
/// they have no file that could be put back.
pub fn is_head(name: &RelPath) -> bool {
    matches!(name.bytes(), b"HEAD" | b"CHERRY_PICK_HEAD" | b"REVERT_HEAD")
}

/// Whether each worktree has its own ref of this name.
pub fn is_per_worktree(name: &RelPath) -> bool {
    let own = ["refs/bisect/", "refs/rewritten/", "refs/worktree/"];
    is_head(name) || own.iter().any(|start| name.bytes().starts_with(start.as_bytes()))
}

impl Repository<'_> {
    /// The refs that would move if the file at `path` got `content`, or were removed. Packing refs and joining tables move
    /// none. Content that git would not write is an error.
    ///
    /// A file counts in its own format, whichever the repository has now. `config` counts too, since it says which.
    pub fn moves_if(&self, path: &RelPath, content: Option<&[u8]>) -> Result<Vec<RefMove>, RefError> {
        let (worktree, inner) = split_worktree(path);
        let mut moves = match inner.bytes() {
            _ if path.bytes() == b"config" => self.moves_by_config(content.unwrap_or_default())?,
            _ if !holds_refs(path) => Vec::new(),
            b"packed-refs" if worktree.is_root() => self.moves_by_packing(content.unwrap_or_default())?,
            b"packed-refs" => Vec::new(),
            bytes if bytes.starts_with(b"reftable/") => self.moves_by_tables(&worktree, &inner, content)?,
            _ => self.move_by_own_file(path, &inner, content)?,
        };
        for found in &mut moves {
            found.name = worktree.concat(&found.name);
        }
        moves
            .iter()
            .all(RefMove::is_plain)
            .then_some(moves)
            .ok_or(RefError::Damaged)
    }

    /// The id that `MERGE_AUTOSTASH` would newly have in a reftable, if its file at `path` got `content`, or were removed.
    pub fn autostash_if(&self, path: &RelPath, content: Option<&[u8]>) -> Result<Option<ObjectId>, RefError> {
        let (worktree, file) = split_worktree(path);
        let after = match self.stack(&worktree, Some((&file, content))) {
            Err(RefError::Incomplete) => None,
            stack => stack?.autostash()?,
        };
        let before = || self.stack(&worktree, None).and_then(|stack| stack.autostash());
        Ok(after.filter(|&id| before() != Ok(Some(id))))
    }

    fn move_by_own_file(
        &self,
        path: &RelPath,
        name: &RelPath,
        content: Option<&[u8]>,
    ) -> Result<Vec<RefMove>, RefError> {
        let is_stub = |text: &[u8]| {
            let mut stubs = STUBS.iter();
            stubs.any(|stub| (stub.0.as_bytes(), stub.1.as_bytes()) == (name.bytes(), text))
        };
        // A ref without a file of its own has the value that is packed.
        let value = |text: Option<&[u8]>| match text.map(<[u8]>::trim_ascii_end) {
            Some(text) => Ok(Some(text.to_vec()).filter(|text| !is_stub(text))),
            None if is_ref_name(path) => self.packed_value(path),
            None => Ok(None),
        };
        let old = value(read_file(self.common_dir(), path, MAX_REF)?.as_deref())?;
        let new = value(content)?;
        let name = name.clone();
        Ok(Vec::from_iter((old != new).then_some(RefMove { name, old, new })))
    }

    fn moves_by_packing(&self, content: &[u8]) -> Result<Vec<RefMove>, RefError> {
        let after = strictly_packed(content).ok_or(RefError::Damaged)?;
        let mut moves = Vec::new();
        for found in self.packed_refs()?.unwrap_or_default().moves_to(&after) {
            if read_file(self.common_dir(), &found.name, MAX_REF)?.is_none() {
                moves.push(found);
            }
        }
        Ok(moves)
    }

    fn moves_by_tables(
        &self,
        worktree: &RelPath,
        file: &RelPath,
        new: Option<&[u8]>,
    ) -> Result<Vec<RefMove>, RefError> {
        let before = self.stack(worktree, None);
        let after = self.stack(worktree, Some((file, new)));
        if before.is_ok() && before == after {
            return Ok(Vec::new());
        }
        // A repository is copied and removed in any order. While a table is missing git reads no ref, and so there is
        // none. The last table to come makes them all.
        let after = match after {
            Err(RefError::Incomplete) => RefTable::default(),
            stack => stack?.refs()?,
        };
        let before = before.and_then(|stack| stack.refs()).unwrap_or_default();
        Ok(before.moves_to(&after))
    }

    fn moves_by_config(&self, content: &[u8]) -> Result<Vec<RefMove>, RefError> {
        let uses_reftable = config::names_reftable(content).ok_or(RefError::Damaged)?;
        if uses_reftable == self.uses_reftable()? {
            return Ok(Vec::new());
        }
        let mut after = match self.all_refs_as(uses_reftable) {
            Err(RefError::Incomplete) => RefTable::default(),
            refs => refs?,
        };
        after
            .0
            .retain(|_, value| STUBS.iter().all(|stub| stub.1.as_bytes() != value));
        Ok(self.all_refs().unwrap_or_default().moves_to(&after))
    }
}

/// The refs in a file `packed-refs`, if each line is one that git writes, and they are in order. Git bisects the file, so
/// in another it could find what a reader of all lines does not.
fn strictly_packed(text: &[u8]) -> Option<RefTable> {
    let mut lines = text.split_inclusive(|&byte| byte == b'\n').peekable();
    let header = lines.next_if(|line| line.starts_with(b"# pack-refs with:"));
    let says_sorted = header.is_some_and(|line| memchr::memmem::find(line, b"sorted").is_some());
    let mut refs = RefTable::default();
    let mut last = RelPath::default();
    while let Some(line) = lines.next() {
        let (name, id) = packed_line(line.strip_suffix(b"\n")?)?;
        if (says_sorted && name.bytes() < last.bytes()) || refs.0.insert(name.clone(), id.into()).is_some() {
            return None;
        }
        last = name;
        if let Some(peeled) = lines.next_if(|line| line.starts_with(b"^")) {
            ObjectId::from_hex(peeled[1..].strip_suffix(b"\n")?).ok()?;
        }
    }
    Some(refs)
}
