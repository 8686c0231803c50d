//! Names and paths that cannot point outside the directory they are applied to.

use rustix::io::Errno;

/// How many symlinks the kernel follows in one path.
pub const MAX_LINKS: usize = 40;

/// One path component: not empty, not `.` or `..`, and without `/` or NUL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a>(&'a [u8]);

impl<'a> Name<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, Errno> {
        let plain = !matches!(bytes, b"" | b"." | b"..") && memchr::memchr2(b'/', 0, bytes).is_none();
        if plain { Ok(Self(bytes)) } else { Err(Errno::INVAL) }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn to_buf(self) -> NameBuf {
        NameBuf(self.0.into())
    }
}

/// An owned [`Name`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameBuf(Box<[u8]>);

impl std::borrow::Borrow<[u8]> for NameBuf {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl NameBuf {
    pub fn as_name(&self) -> Name<'_> {
        Name(&self.0)
    }
}

/// A sequence of [`Name`]s below the root. The empty path is the root itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RelPath {
    bytes: Vec<u8>,
    depth: usize,
}

impl RelPath {
    /// Reads a relative path, ignoring `.` and repeated slashes. `..` is an error.
    pub fn parse(bytes: &[u8]) -> Result<Self, Errno> {
        components(bytes).map(Name::new).collect()
    }

    /// The names joined by `/`.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn is_root(&self) -> bool {
        self.depth == 0
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = Name<'_>> + Clone {
        components(&self.bytes).map(Name)
    }

    pub fn push(&mut self, name: Name<'_>) {
        if !self.is_root() {
            self.bytes.push(b'/');
        }
        self.bytes.extend_from_slice(name.0);
        self.depth += 1;
    }

    /// Drops the last name. Returns false at the root.
    pub fn pop(&mut self) -> bool {
        let Some(depth) = self.depth.checked_sub(1) else {
            return false;
        };
        self.bytes.truncate(memchr::memrchr(b'/', &self.bytes).unwrap_or(0));
        self.depth = depth;
        true
    }

    pub fn join(&self, name: Name<'_>) -> Self {
        let mut path = Self {
            bytes: Vec::with_capacity(self.bytes.len() + 1 + name.0.len()),
            depth: self.depth,
        };
        path.bytes.extend_from_slice(&self.bytes);
        path.push(name);
        path
    }

    pub fn concat(&self, rest: &Self) -> Self {
        let separator: &[u8] = if self.is_root() || rest.is_root() { b"" } else { b"/" };
        Self {
            bytes: [&self.bytes, separator, &rest.bytes].concat(),
            depth: self.depth + rest.depth,
        }
    }

    /// This path, and then `rest`, which is spelled out in the source.
    pub fn with(&self, rest: &str) -> Self {
        self.concat(&Self::parse(rest.as_bytes()).expect("a fixed path has no `..`"))
    }

    /// The directory that holds the last name. The root is its own.
    pub fn parent(&self) -> Self {
        let mut parent = self.clone();
        parent.pop();
        parent
    }

    /// Whether the last name is `name`.
    pub fn is_named(&self, name: &str) -> bool {
        self.names().next_back() == Some(Name(name.as_bytes()))
    }

    /// The directory that holds the last name, and that name. `None` for the root.
    pub fn split_last(&self) -> Option<(Self, Name<'_>)> {
        let mut names = self.names();
        let last = names.next_back()?;
        Some((names.collect(), last))
    }

    /// The path in pieces. Each ends with the name that brings it to `length` bytes.
    pub fn chunks(&self, length: usize) -> impl Iterator<Item = Self> {
        let mut names = self.names();
        std::iter::from_fn(move || {
            let mut chunk = Self::from(names.next()?);
            while chunk.bytes.len() < length
                && let Some(name) = names.next()
            {
                chunk.push(name);
            }
            Some(chunk)
        })
    }

    /// Whether this is `ancestor` or lies beneath it.
    pub fn starts_with(&self, ancestor: &Self) -> bool {
        ancestor.is_root() || matches!(self.bytes.strip_prefix(ancestor.bytes()), Some([] | [b'/', ..]))
    }

    /// The rest of the path after `ancestor`, which it is known to start with.
    pub fn below(&self, ancestor: &Self) -> Self {
        self.names().skip(ancestor.depth).collect()
    }

    /// The same, or `None` if it lies elsewhere.
    pub fn inside(&self, ancestor: &Self) -> Option<Self> {
        self.starts_with(ancestor).then(|| self.below(ancestor))
    }
}

impl From<Name<'_>> for RelPath {
    fn from(name: Name<'_>) -> Self {
        Self::default().join(name)
    }
}

impl<'a> FromIterator<Name<'a>> for RelPath {
    fn from_iter<I: IntoIterator<Item = Name<'a>>>(names: I) -> Self {
        let mut path = Self {
            bytes: Vec::with_capacity(64),
            depth: 0,
        };
        names.into_iter().for_each(|name| path.push(name));
        path
    }
}

/// The components of a path that mean something to the kernel: names and `..`.
pub fn components(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'/')
        .filter(|part| !matches!(*part, b"" | b"."))
}
