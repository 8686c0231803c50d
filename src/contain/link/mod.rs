//! Decides what text, if any, a symlink may have. Pure: the filesystem is reached through [`World`].
//!
//! A relative text is served or stored in only one shape: some leading `..`, then plain names. Walking it climbs a known number of
//! levels and then only descends, through entries that this mount serves.

mod resolve;

use crate::sys::path::{Name, RelPath, components};
pub use resolve::End;
use resolve::Walk;

/// The longest text that the kernel accepts for a link.
const MAX_TEXT: usize = 4095;

pub trait World {
    /// The text of the link at `path`, if there is one. No link on the way is followed.
    fn link_at(&self, path: &RelPath) -> Option<Vec<u8>>;
    /// Whether the user allowed links to this absolute path outside the root.
    fn allows(&self, target: &RelPath) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// Has the shape, and stays inside from where it is. Or it starts with the root's real path, and that is the mount.
    Verbatim(Box<[u8]>),
    /// Stands for an absolute or roundabout text that leads to the same place.
    Rewritten(Box<[u8]>),
    /// An absolute text that leads to a target which the user allowed.
    Allowed(Box<[u8]>),
    /// Holds the text on the backing store, which is never served.
    Escapes(Box<[u8]>),
}

impl Verdict {
    /// The text to serve or store.
    pub fn text(&self) -> Option<&[u8]> {
        match self {
            Self::Verbatim(text) | Self::Rewritten(text) | Self::Allowed(text) => Some(text),
            Self::Escapes(_) => None,
        }
    }

    /// How many levels the served text climbs.
    pub fn climb(&self) -> u32 {
        self.text().and_then(climb).unwrap_or(0)
    }

    /// Whether the verdict depends on more than the link's own text, so that the kernel must not cache its entry.
    pub fn is_volatile(&self) -> bool {
        !matches!(self, Self::Verbatim(_))
    }
}

/// The absolute names that links may use. Each is held without its leading slash.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The root's real path.
    pub root: RelPath,
    /// Further names of the root: the mount point and the aliases.
    pub aliases: Vec<RelPath>,
    /// Other roots that the same sandbox sees, each through a contained mount of its own.
    pub peers: Vec<RelPath>,
    /// For every caller the root's real path leads to the mount, as in a sandbox.
    pub root_is_mount: bool,
}

impl Scope {
    /// Judges a link that is already in `dir`.
    ///
    /// A text with the right shape is served even if it leads to another link that escapes, since that one is not.
    pub fn judge(&self, dir: &RelPath, text: &[u8], world: &impl World) -> Verdict {
        if climb(text).is_some_and(|climb| climb as usize <= dir.depth()) {
            return Verdict::Verbatim(text.into());
        }
        let verdict = match Walk::new(self, world).up_to_last_dotdot(dir, text) {
            End::Inside(_) if self.root_is_mount && self.is_by_real_path(text) => Verdict::Verbatim(text.into()),
            End::Inside(target) => Verdict::Rewritten(relative(dir, &target, text.ends_with(b"/"))),
            End::Granted(_) if text.starts_with(b"/") && !has_dotdot(text) => Verdict::Allowed(text.into()),
            End::Granted(target) if self.in_peer(&target) => Verdict::Allowed([b"/", target.bytes()].concat().into()),
            End::Granted(_) | End::Outside | End::Loop => return Verdict::Escapes(text.into()),
        };
        if verdict.text().is_some_and(|text| text.len() > MAX_TEXT) {
            Verdict::Escapes(text.into())
        } else {
            verdict
        }
    }

    /// Judges a link that is to be made in `dir`. It must not lead out through existing links either.
    pub fn judge_new(&self, dir: &RelPath, text: &[u8], world: &impl World) -> Verdict {
        match self.follow(dir, text, world) {
            End::Outside => Verdict::Escapes(text.into()),
            End::Inside(_) | End::Granted(_) | End::Loop => self.judge(dir, text, world),
        }
    }

    /// Where a link with `text` in `dir` leads in the end.
    pub fn follow(&self, dir: &RelPath, text: &[u8], world: &impl World) -> End {
        Walk::new(self, world).follow_all(dir, text)
    }

    /// The text to store for a new link in `dir`, which `judge_new` has let pass with `verdict`.
    ///
    /// An absolute link stays absolute, so that it keeps its meaning when it is moved. It is spelled with the root's
    /// real path, because the mount point and the aliases may lead anywhere on the host.
    pub fn stored_text(&self, dir: &RelPath, text: &[u8], verdict: &Verdict) -> Option<Vec<u8>> {
        let served = verdict.text()?;
        if !text.starts_with(b"/") || served.starts_with(b"/") {
            return Some(served.into());
        }
        if self.is_by_real_path(text) {
            return Some(text.into());
        }
        let above = dir.names().take(dir.depth() - verdict.climb() as usize);
        let below = components(served).filter_map(|part| Name::new(part).ok());
        let target: RelPath = self.root.names().chain(above).chain(below).collect();
        let slash: &[u8] = if served.ends_with(b"/") { b"/" } else { b"" };
        Some([b"/", target.bytes(), slash].concat())
    }

    /// Whether `text` is the root's real path, and then only plain names.
    fn is_by_real_path(&self, text: &[u8]) -> bool {
        text.starts_with(b"/") && RelPath::parse(text).is_ok_and(|path| path.starts_with(&self.root))
    }

    /// How many leading names of the absolute `path` spell the root, if they do.
    fn root_prefix(&self, path: &[&[u8]]) -> Option<usize> {
        let start = |length| path.iter().copied().take(length);
        let spells = |root: &&RelPath| root.names().map(Name::bytes).eq(start(root.depth()));
        let names = std::iter::once(&self.root).chain(&self.aliases);
        names.filter(spells).map(RelPath::depth).max()
    }

    pub fn in_peer(&self, absolute: &RelPath) -> bool {
        self.peers.iter().any(|peer| absolute.starts_with(peer))
    }
}

/// The number of leading `..`, if `text` is relative and has no other `..`.
pub fn climb(text: &[u8]) -> Option<u32> {
    let climb = components(text).take_while(|part| *part == b"..").count();
    let shaped = !text.starts_with(b"/") && components(text).skip(climb).all(|part| part != b"..");
    if shaped { u32::try_from(climb).ok() } else { None }
}

/// Whether a `..` follows a name, or occurs in an absolute text.
pub fn has_interior_dotdot(text: &[u8]) -> bool {
    has_dotdot(text) && climb(text).is_none()
}

/// How far above its directory a relative text climbs by itself, for someone who follows it on the host.
pub fn height(text: &[u8]) -> usize {
    if text.starts_with(b"/") {
        return 0;
    }
    let mut level = 0isize;
    let mut height = 0;
    for part in components(text) {
        level += if part == b".." { 1 } else { -1 };
        height = height.max(level);
    }
    height.unsigned_abs()
}

/// Whether moving a link from a directory `old` levels deep to one `new` levels deep makes its own text lead to
/// a new place outside the root.
pub fn move_escapes(text: &[u8], old: usize, new: usize) -> bool {
    height(text) > new && old != new
}

fn has_dotdot(text: &[u8]) -> bool {
    components(text).any(|part| part == b"..")
}

/// The shortest text of the served shape that leads from `dir` to `target`.
fn relative(dir: &RelPath, target: &RelPath, trailing_slash: bool) -> Box<[u8]> {
    let shared = dir.names().zip(target.names()).take_while(|(a, b)| a == b).count();
    let ups = std::iter::repeat_n(&b".."[..], dir.depth() - shared);
    let downs = target.names().skip(shared).map(Name::bytes);
    let mut text = Vec::from_iter(ups.chain(downs)).join(&b'/');
    if text.is_empty() {
        text.push(b'.');
    } else if trailing_slash {
        text.push(b'/');
    }
    text.into()
}

#[cfg(test)]
mod tests;
