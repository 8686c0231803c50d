//! Visits everything beneath a directory. However deep that is, it takes few descriptors and no recursion, and never `..`.

#[cfg(test)]
mod tests;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::Dir;
use crate::sys::path::{Name, NameBuf, RelPath};

/// A [`Descent`] pins a directory after this many bytes of a path.
const STRIDE: usize = 512;

pub enum Visit<'a> {
    /// `name` in `dir`, which is at `path` below the top.
    Entry {
        dir: &'a Dir,
        path: &'a RelPath,
        name: Name<'a>,
        file_type: FileType,
    },
    /// The directory at `path` could not be read. `EXDEV` means that it is another mount.
    Failed { path: &'a RelPath, errno: Errno },
}

/// A [`Visit::Entry`], with its whole `path` below the top.
pub struct Visited<'a> {
    pub dir: &'a Dir,
    pub name: Name<'a>,
    pub path: RelPath,
    pub file_type: FileType,
}

impl<'a> Visit<'a> {
    /// For a walk that must see everything. `failed` makes the error for a directory that could not be read.
    pub fn entry<E>(self, failed: impl FnOnce(&RelPath, Errno) -> E) -> Result<Visited<'a>, E> {
        match self {
            Self::Entry {
                dir,
                path,
                name,
                file_type,
            } => Ok(Visited {
                dir,
                name,
                path: path.join(name),
                file_type,
            }),
            Self::Failed { path, errno } => Err(failed(path, errno)),
        }
    }
}

/// Calls `visit` for every entry beneath `top`, parents first, until it returns an error.
pub fn walk<E>(top: &Dir, mut visit: impl FnMut(Visit<'_>) -> Result<(), E>) -> Result<(), E> {
    walk_steered(top, |found| visit(found).map(|()| true), |_, _| Ok(()))
}

/// The same, but it enters a directory only if `visit` has returned true for it. When it is done with all beneath that,
/// it calls `leave` with the path of the directory's parent, and its name.
pub fn walk_steered<E>(
    top: &Dir,
    mut visit: impl FnMut(Visit<'_>) -> Result<bool, E>,
    mut leave: impl FnMut(&RelPath, Name<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let mut descent = Descent::new(top);
    let mut path = RelPath::default();
    // For each directory from the top down to `path`, the subdirectories that are not done. The last is the one entered.
    let mut levels = vec![visit_entries(&mut descent, &path, &mut visit)?];
    while let Some(subdirectories) = levels.last() {
        if let Some(next) = subdirectories.last() {
            path.push(next.as_name());
            levels.push(visit_entries(&mut descent, &path, &mut visit)?);
            continue;
        }
        levels.pop();
        if let Some(done) = levels.last_mut().and_then(Vec::pop) {
            path.pop();
            leave(&path, done.as_name())?;
        }
    }
    Ok(())
}

/// Returns the subdirectories to enter.
fn visit_entries<E>(
    descent: &mut Descent,
    path: &RelPath,
    visit: &mut impl FnMut(Visit<'_>) -> Result<bool, E>,
) -> Result<Vec<NameBuf>, E> {
    let (dir, entries) = match descent.to(path).and_then(read) {
        Ok(found) => found,
        // Removed since it was listed.
        Err(Errno::NOENT) => return Ok(Vec::new()),
        Err(errno) => return visit(Visit::Failed { path, errno }).map(|_| Vec::new()),
    };
    let mut subdirectories = Vec::new();
    for (name, file_type) in entries {
        let entry = Visit::Entry {
            dir: &dir,
            path,
            name: name.as_name(),
            file_type,
        };
        if visit(entry)? && file_type == FileType::Directory {
            subdirectories.push(name);
        }
    }
    Ok(subdirectories)
}

fn read(dir: Dir) -> Result<(Dir, Vec<(NameBuf, FileType)>), Errno> {
    let mut entries = dir.names()?;
    for (name, file_type) in &mut entries {
        if *file_type == FileType::Unknown
            && let Some(stat) = dir.find(name.as_name())?
        {
            *file_type = stat.file_type;
        }
    }
    Ok((dir, entries))
}

/// Pins one directory after another beneath a top, in the order of a walk. A path of ordinary length is resolved from the
/// top each time. For a deep tree that would take quadratic time, so some directories on the way down stay pinned.
pub struct Descent {
    top: Dir,
    /// With their paths. Each is beneath the one before.
    pins: Vec<(RelPath, Dir)>,
}

impl Descent {
    pub fn new(top: &Dir) -> Self {
        Self {
            top: top.clone(),
            pins: Vec::new(),
        }
    }

    pub fn to(&mut self, path: &RelPath) -> Result<Dir, Errno> {
        while self.pins.pop_if(|(pinned, _)| !path.starts_with(pinned)).is_some() {}
        let (mut at, mut dir) = (self.pins.last().cloned()).unwrap_or_else(|| (RelPath::default(), self.top.clone()));
        for part in RelPath::parse(&path.bytes()[at.bytes().len()..])?.chunks(STRIDE) {
            dir = dir.descend(&part)?;
            if part.bytes().len() >= STRIDE {
                at = at.concat(&part);
                self.pins.push((at.clone(), dir.clone()));
                self.thin_out(at.bytes().len());
            }
        }
        Ok(dir)
    }

    /// Drops each pin whose neighbours are nearer to each other than to the `end` of the path. The gaps then double on the
    /// way up, so the number of pins grows with the logarithm of the depth.
    fn thin_out(&mut self, end: usize) {
        for index in (1..self.pins.len() - 1).rev() {
            let [above, below] = [index - 1, index + 1].map(|index| self.pins[index].0.bytes().len());
            if below - above <= end - below {
                self.pins.remove(index);
            }
        }
    }
}
