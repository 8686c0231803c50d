//! Sets of paths, each with all beneath it. A question costs the same however many paths there are.

use foldhash::HashSet;

use super::RelPath;

#[derive(Clone, Default)]
pub struct Subtrees(HashSet<RelPath>);

impl Subtrees {
    pub fn insert(&mut self, top: RelPath) {
        self.0.insert(top);
    }

    /// Whether `path` is one of the tops, or lies beneath one.
    pub fn has(&self, path: &RelPath) -> bool {
        self.tops_above(path).next().is_some()
    }

    /// The tops that `path` starts with, the nearest first.
    pub fn tops_above(&self, path: &RelPath) -> impl Iterator<Item = &RelPath> {
        let start = (!self.0.is_empty()).then(|| path.clone());
        std::iter::successors(start, parent).filter_map(|path| self.0.get(&path))
    }
}

impl FromIterator<RelPath> for Subtrees {
    fn from_iter<I: IntoIterator<Item = RelPath>>(tops: I) -> Self {
        Self(tops.into_iter().collect())
    }
}

fn parent(path: &RelPath) -> Option<RelPath> {
    let mut above = path.clone();
    above.pop().then_some(above)
}

/// The directories above `path`, from its parent up to the root.
pub fn ancestors(path: &RelPath) -> impl Iterator<Item = RelPath> + use<> {
    std::iter::successors(parent(path), parent)
}

/// The paths that a command was given, with all beneath them. None at all selects everything.
#[derive(Clone, Default)]
pub struct Selection {
    paths: Vec<RelPath>,
    subtrees: Subtrees,
    above: HashSet<RelPath>,
}

impl Selection {
    pub fn new(paths: Vec<RelPath>) -> Self {
        Self {
            subtrees: paths.iter().cloned().collect(),
            above: paths.iter().flat_map(ancestors).collect(),
            paths,
        }
    }

    pub fn paths(&self) -> &[RelPath] {
        &self.paths
    }

    /// Whether `path` itself was given.
    pub fn names(&self, path: &RelPath) -> bool {
        self.subtrees.0.contains(path)
    }

    pub fn has(&self, path: &RelPath) -> bool {
        self.paths.is_empty() || self.subtrees.has(path)
    }

    /// Whether something that is selected lies beneath `path`.
    pub fn is_beneath(&self, path: &RelPath) -> bool {
        self.above.contains(path)
    }

    /// Whether `path` is selected, or lies above something that is.
    pub fn touches(&self, path: &RelPath) -> bool {
        self.has(path) || self.is_beneath(path)
    }
}
