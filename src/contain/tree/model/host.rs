//! The backing store, under a host that moves, replaces and deletes whatever it likes between any two system
//! calls of the daemon. It needs no state: a request finds whatever suits the host.
//!
//! For the same reason the model leaves out the scan of a lifted directory, which the host can always outrun.

use std::fmt;

use super::kernel::{NodeLabel, Spot};
use crate::contain::link::{Scope, Verdict, World};
use crate::contain::tree::{NodeId, Tree};
use crate::sys::backing::{Identity, Kind};
use crate::sys::path::RelPath;

pub const ROOT: Identity = Identity {
    ino: 1,
    dev: 0,
    birth: 0,
    kind: Kind::Dir,
};

/// Link texts. The first is rewritten. Each of the others is served as it is, or refused, according to its depth.
pub const TEXTS: [&str; 5] = ["/ws/x", "../x", "../../x", "../../../x", "../../../../x"];

/// What a request finds under a name.
#[derive(Clone, Copy)]
pub enum OnHost {
    /// What was last served there.
    Same,
    NewDir,
    NewFile,
    NewLink(&'static str),
    /// A directory that was served before, here or elsewhere.
    Moved(NodeId),
}

impl OnHost {
    /// Its identity, and its text if it is a link.
    pub fn object(self, tree: &Tree, at: Spot) -> Option<(Identity, Option<Box<[u8]>>)> {
        Some(match self {
            Self::Same => {
                let (_, node) = tree.current(at.slot())?;
                (node.identity(), node.link().map(stored_text))
            }
            Self::NewDir => (unused(tree, Kind::Dir), None),
            Self::NewFile => (unused(tree, Kind::File), None),
            Self::NewLink(text) => (unused(tree, Kind::Link), Some(text.as_bytes().into())),
            Self::Moved(id) => (tree.node(id).ok()?.identity(), None),
        })
    }
}

impl fmt::Display for OnHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Same => write!(f, "what was there before"),
            Self::NewDir => write!(f, "a new directory"),
            Self::NewFile => write!(f, "a new file"),
            Self::NewLink(text) => write!(f, "a new link to {text}"),
            Self::Moved(id) => write!(f, "the directory of {}, moved there by the host", NodeLabel(*id)),
        }
    }
}

/// Takes the lowest inode number that no node has, so ids are reused as soon as they are free.
pub fn unused(tree: &Tree, kind: Kind) -> Identity {
    let ino = (2..)
        .find(|&ino| tree.nodes.values().all(|node| node.identity.ino != ino))
        .unwrap();
    Identity { ino, kind, ..ROOT }
}

fn stored_text(verdict: &Verdict) -> Box<[u8]> {
    match verdict {
        Verdict::Rewritten(_) => TEXTS[0].as_bytes().into(),
        Verdict::Verbatim(text) | Verdict::Allowed(text) | Verdict::Escapes(text) => text.clone(),
    }
}

pub fn scope() -> Scope {
    Scope {
        root: RelPath::parse(b"ws").unwrap(),
        ..Scope::default()
    }
}

/// No text leads through another link.
pub struct Targets;

impl World for Targets {
    fn link_at(&self, _: &RelPath) -> Option<Vec<u8>> {
        None
    }

    fn allows(&self, _: &RelPath) -> bool {
        false
    }
}
