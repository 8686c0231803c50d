//! Keeps replacement refs from the host's git, with which it would take any object for any other.
//!
//! A rule on names covers the files in `refs/replace`. Such a ref can also come in `packed-refs` or in a reftable, or the
//! host's git can be made to write it by way of a symbolic ref.

use foldhash::HashSet;

use crate::git::refs::{RefMove, RefTable, is_ref_name, packed_without, split_worktree};
use crate::sys::path::RelPath;

pub const REPLACEMENT: &str = "it would make the host's git take one object for another";
const STRAY_LINK: &str =
    "a symbolic ref must lead to a ref that is no replacement, or the host's git would write there";

/// The filesystem may ignore case.
pub fn is_replacement(name: &[u8]) -> bool {
    let start = b"refs/replace/";
    name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
}

pub fn mentions_replacement(table: &[u8]) -> bool {
    memchr::memmem::find(table, b"refs/replace/").is_some()
}

pub fn has_replacement(refs: &RefTable) -> bool {
    let all = RefTable::default().moves_to(refs);
    all.iter().any(|it| is_replacement(it.name.bytes()))
}

/// Why a ref may not have `value`, which is the content of its file.
pub fn check_value(value: &[u8]) -> Result<(), &'static str> {
    let Some(target) = value.strip_prefix(b"ref:").map(<[u8]>::trim_ascii) else {
        return Ok(());
    };
    // Git writes the second as the `HEAD` beside a reftable, and during a clone.
    let is_ref = RelPath::parse(target).is_ok_and(|name| name.bytes() == target && is_ref_name(&name))
        || matches!(target, b"HEAD" | b"refs/heads/.invalid");
    (is_ref && !is_replacement(target)).then_some(()).ok_or(STRAY_LINK)
}

/// Why a caller may not move a ref like that.
pub fn check_move(moved: &RefMove) -> Result<(), &'static str> {
    match &moved.new {
        None => Ok(()),
        Some(_) if is_replacement(split_worktree(&moved.name).1.bytes()) => Err(REPLACEMENT),
        Some(value) => check_value(value),
    }
}

/// The `new` content of `packed-refs`, with the replacements of the `old` one only. `None` if it has no others.
pub fn without_new_replacements(old: impl FnOnce() -> Vec<u8>, new: &[u8]) -> Option<Vec<u8>> {
    let mut lines = replacement_lines(new).peekable();
    lines.peek()?;
    let old = old();
    let known = HashSet::from_iter(replacement_lines(&old));
    let added = lines.filter(|line| !known.contains(line));
    let added = HashSet::from_iter(added.filter_map(name_in));
    (!added.is_empty()).then(|| packed_without(new, |name| added.contains(name.bytes())))
}

/// Whether `packed` has a line for the replacement `name`.
pub fn packs_replacement(packed: &[u8], name: &RelPath) -> bool {
    replacement_lines(packed).any(|line| name_in(line) == Some(name.bytes()))
}

/// Git takes any white space for the end of the id.
fn name_in(line: &[u8]) -> Option<&[u8]> {
    line.splitn(2, u8::is_ascii_whitespace).nth(1)
}

fn replacement_lines(packed: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = packed.split(|&byte| byte == b'\n');
    lines.filter(|line| name_in(line).is_some_and(is_replacement))
}
