//! Reads the small files of a repository. It follows no link, and opens nothing but a regular file.

use std::path::Path;

use rustix::fs::AtFlags;
use rustix::io::Errno;

use crate::contain::door::{Dir, Root};
use crate::sys::backing::Kind;
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, Name, RelPath, components};

/// The limit for a config file or an ignore file.
pub const MAX_TEXT: u64 = 4 << 20;

/// What is found at a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// Nothing that this user, and so this user's git, can read.
    Missing,
    Directory {
        can_enter: bool,
    },
    /// `modified` is in seconds.
    Regular {
        content: Vec<u8>,
        modified: i64,
    },
    /// A link, something behind a link, a FIFO or the like.
    Special,
}

/// Where the files of a repository come from. An error is a sentence for the user, escaped already.
pub trait Files {
    /// What is at `path`. A file of more than `limit` bytes is an error.
    fn look(&self, path: &RelPath, limit: u64) -> Result<Entry, String>;

    /// The content of a small regular file. Anything else counts as empty.
    fn text(&self, path: &RelPath) -> Result<Vec<u8>, String> {
        match self.look(path, MAX_TEXT)? {
            Entry::Regular { content, .. } => Ok(content),
            _ => Ok(Vec::new()),
        }
    }

    /// Where the path `text` leads from the directory `base`.
    fn resolve(&self, base: &RelPath, text: &[u8]) -> Result<RelPath, String> {
        let unusual = || problem(base, "it names its git directory in a way that git never does");
        let mut path = if text.starts_with(b"/") {
            RelPath::default()
        } else {
            base.clone()
        };
        for part in components(text) {
            if part != b".." {
                path.push(Name::new(part).map_err(|_| unusual())?);
                continue;
            }
            // A `..` after a link would take git somewhere else than the text says.
            let is_link = !base.starts_with(&path) && self.look(&path, MAX_TEXT)? == Entry::Special;
            if is_link || !path.pop() {
                return Err(unusual());
            }
        }
        Ok(path)
    }
}

/// The files beneath a directory, as they are now.
impl Files for Dir {
    fn look(&self, path: &RelPath, limit: u64) -> Result<Entry, String> {
        let found = self.inspect(path).and_then(|(object, stat)| match stat.kind() {
            Kind::Dir => Ok(Entry::Directory {
                can_enter: rustix::fs::statat(&object, c".", AtFlags::empty()).is_ok(),
            }),
            _ if !stat.is_regular() => Ok(Entry::Special),
            _ => Ok(Entry::Regular {
                content: object.read_all(limit)?,
                modified: stat.mtime.tv_sec,
            }),
        });
        match found {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => Ok(Entry::Missing),
            Err(Errno::LOOP) => Ok(Entry::Special),
            found => found.map_err(|errno| problem(path, errno)),
        }
    }
}

/// The directory `/`, beneath which a [`RelPath`] is an absolute path.
pub fn host_dir() -> Outcome<Dir> {
    Ok(Root::open(Path::new("/"), true)?.dir().clone())
}

/// `None` if no regular file is at `path`. Unlike [`Files::look`], this fails for a file that may not be read.
pub fn read_file(dir: &Dir, path: &RelPath, limit: u64) -> Result<Option<Vec<u8>>, Errno> {
    match dir.inspect(path) {
        Ok((file, stat)) if stat.is_regular() => file.read_all(limit).map(Some),
        Ok(_) | Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        Err(errno) => Err(errno),
    }
}

/// Says what is wrong with the absolute `path`. A library's message may quote the file, so it is escaped too.
pub fn problem(path: &RelPath, cause: impl ToString) -> String {
    format!("/{}: {}", path, Escaped(cause.to_string().as_bytes()))
}
