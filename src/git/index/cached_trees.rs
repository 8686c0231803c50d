//! The TREE extension, in which an index remembers the id of the tree that each directory's entries make.
//!
//! `git commit` and `git stash` take such an id without a look at the entries. So a wrong one puts content into a commit
//! that the index does not show. Without the extension git is slow in a large repository, so the true ids are kept.

use foldhash::HashMap;
use gix_hash::{Kind as HashKind, ObjectId};
use gix_index::entry::Flags;

use super::layout::take_string;
use super::{Index, MAX_INDEX, NamedEntry};

/// Git recurses once for each level.
const MAX_DEPTH: usize = 512;

/// One directory. Those inside it come right after it.
#[derive(Clone)]
pub struct CachedTree {
    /// It ends with a slash, but for the top, where it is empty.
    prefix: Vec<u8>,
    subtrees: usize,
    /// How many entries lie beneath it, and its id. `None` if git has to work that out.
    known: Option<(usize, ObjectId)>,
}

/// Each record is a name, a NUL byte, a line with two numbers, and an id unless the first number is negative.
pub fn parse(mut data: &[u8], hash: HashKind) -> Option<Vec<CachedTree>> {
    let mut trees = Vec::<CachedTree>::new();
    // The directories above the next record: where each is in `trees`, and how many records it still has.
    let mut above = Vec::<(usize, usize)>::new();
    let mut size = 0;
    while !data.is_empty() {
        let name = take_string(&mut data)?;
        let line = data.split_off(..=memchr::memchr(b'\n', data)?)?;
        let (count, subtrees) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
        let known = match count {
            "-1" => None,
            count => Some((
                count.parse::<u32>().ok()? as usize,
                ObjectId::from_bytes_or_panic(data.split_off(..hash.len_in_bytes())?),
            )),
        };
        let prefix = match above.last_mut() {
            None if trees.is_empty() && name.is_empty() => Vec::new(),
            Some((parent, left)) if !name.is_empty() && !name.contains(&b'/') => {
                *left -= 1;
                [&trees[*parent].prefix, name, b"/"].concat()
            }
            _ => return None,
        };
        size += (prefix.len() + size_of::<CachedTree>()) as u64;
        let subtrees = subtrees.parse().ok()?;
        above.push((trees.len(), subtrees));
        if size > MAX_INDEX || above.len() > MAX_DEPTH {
            return None;
        }
        trees.push(CachedTree {
            prefix,
            subtrees,
            known,
        });
        while above.pop_if(|(_, left)| *left == 0).is_some() {}
    }
    let distinct = foldhash::HashSet::from_iter(trees.iter().map(|tree| &tree.prefix)).len();
    (above.is_empty() && distinct == trees.len()).then_some(trees)
}

impl Index {
    /// Whether the file remembers a tree that its entries do not make.
    pub fn has_false_trees(&self) -> bool {
        let Some(trees) = &self.cached_trees else { return true };
        self.true_trees().len() != trees.iter().filter(|tree| tree.known.is_some()).count()
    }

    /// The data of the extension, in which git has to work out each id that is not true now.
    pub(super) fn cached_trees_data(&self) -> Vec<u8> {
        let true_trees = self.true_trees();
        let mut data = Vec::new();
        for tree in self.cached_trees.iter().flatten() {
            let name = tree.prefix.rsplit(|&byte| byte == b'/').nth(1).unwrap_or_default();
            data.extend(name);
            match true_trees.get(tree.prefix.as_slice()) {
                Some((count, id)) => data.extend(
                    format!("\0{count} {}\n", tree.subtrees)
                        .bytes()
                        .chain(id.as_bytes().to_vec()),
                ),
                None => data.extend(format!("\0-1 {}\n", tree.subtrees).bytes()),
            }
        }
        data
    }

    /// The remembered trees that the entries do make, by prefix.
    fn true_trees(&self) -> HashMap<&[u8], (usize, ObjectId)> {
        let mut found = HashMap::default();
        // Backwards, so that a directory comes after those inside it.
        for tree in self.cached_trees.iter().flatten().rev() {
            let entries = self.beneath(&tree.prefix);
            if let Some((count, id)) = tree.known
                && count == entries.len()
                && self.tree_of(&tree.prefix, entries, &found) == Some(id)
            {
                found.insert(tree.prefix.as_slice(), (count, id));
            }
        }
        found
    }

    /// The id of the directory `prefix`, which has `entries`, if those of the directories in it are among `inner`.
    fn tree_of(
        &self,
        prefix: &[u8],
        mut entries: &[NamedEntry],
        inner: &HashMap<&[u8], (usize, ObjectId)>,
    ) -> Option<ObjectId> {
        match entries {
            [(path, entry)] if path == prefix && entry.mode.is_sparse() => return Some(entry.id),
            [] if !prefix.is_empty() => return None,
            _ => {}
        }
        let mut tree = Vec::new();
        while let [(path, entry), ..] = entries {
            let rest = &path[prefix.len()..];
            let (mode, name, (count, id)) = match memchr::memchr(b'/', rest) {
                Some(slash) => (0o40000, &rest[..slash], *inner.get(&path[..=prefix.len() + slash])?),
                None if entry.flags.intersects(Flags::STAGE_MASK | Flags::INTENT_TO_ADD) => return None,
                None => (entry.mode.bits(), rest, (1, entry.id)),
            };
            let digits = (0..=mode.checked_ilog(8)?).rev();
            tree.extend(digits.map(|place| b'0' + (mode >> (3 * place) & 7) as u8));
            for part in [b" ", name, b"\0", id.as_bytes()] {
                tree.extend_from_slice(part);
            }
            entries = entries.get(count..)?;
        }
        gix_object::compute_hash(self.hash, gix_object::Kind::Tree, &tree).ok()
    }
}
