//! Making and reading symlinks.

use super::locate::Located;
use super::{Caller, Entry, Mirror, Namespace};
use crate::backing::{AllowedTargets, Root};
use crate::error::Result;
use crate::journal::disguises_traversal;
use crate::link::{self, Verdict, World};
use crate::path::{Name, RelPath, components};
use crate::refusal::Reason;
use crate::rules::{Access, Rules};
use crate::tree::{Kind, NodeId, Slot};

/// The backing store, as link verdicts see it.
pub struct Surroundings<'a> {
    pub root: &'a Root,
    pub allowed: &'a AllowedTargets,
    pub rules: Option<&'a Rules>,
}

impl World for Surroundings<'_> {
    fn entry(&self, path: &RelPath) -> link::Entry {
        let text = self
            .root
            .dir()
            .descend_to_parent(path)
            .and_then(|(dir, name)| dir.read_link(name));
        // A rewritten text must not give away that of a hidden link.
        let ruling = || self.rules?.ruling(path, Kind::Link, || true);
        let text = text
            .ok()
            .filter(|_| ruling().is_none_or(|ruling| ruling.access != Access::Hidden));
        text.map_or(link::Entry::Plain, link::Entry::Link)
    }

    fn allows(&self, target: &RelPath) -> bool {
        self.allowed.allow(target)
    }
}

impl Mirror {
    pub fn make_symlink(&self, caller: Caller, slot: Slot<'_>, text: &[u8]) -> Result<Entry> {
        self.add_name(caller, slot, Kind::Link, |namespace, parent| {
            let verdict = self
                .settings
                .scope
                .judge_new(&parent.path, text, &self.surroundings(namespace));
            let Some(stored) = self.settings.scope.stored_text(&parent.path, text, &verdict) else {
                return Err(Reason::NewEscapingLink.at(parent.path.join(slot.name)).to(text).into());
            };
            self.state.lock().tree.check_link(parent.id, verdict.climb())?;
            self.creator
                .run(caller.owner, 0o022, || parent.dir.make_symlink(slot.name, &stored))?;
            if components(text).any(disguises_traversal) {
                self.journal
                    .disguise("symlink", caller.pid, &parent.path.join(slot.name), Some(text));
            }
            self.serve_made(namespace, parent, slot.name, true)
        })
    }

    /// Answers from the node: its floor is in force for the text that it was born with, and for no other.
    pub fn read_link(&self, id: NodeId) -> Result<Vec<u8>> {
        self.may_read(&self.namespace.read(), id)?;
        let verdict = self
            .state
            .lock()
            .tree
            .node(id)?
            .link()
            .cloned()
            .ok_or(rustix::io::Errno::INVAL)?;
        match verdict {
            Verdict::Escapes(text) => Err(Reason::ExistingEscapingLink.at(self.path_of(id)).to(&text).into()),
            _ if self.settings.refuse_readlink => Err(Reason::NoFollow.at(self.path_of(id)).into()),
            Verdict::Verbatim(text) | Verdict::Rewritten(text) | Verdict::Allowed(text) => Ok(text.into()),
        }
    }

    /// Whether the symlink `id`, whose text on the backing store is `text`, may get the name `name` as well.
    pub(super) fn vet_linked_symlink(
        &self,
        namespace: &Namespace,
        id: NodeId,
        text: &[u8],
        parent: &Located,
        name: Name<'_>,
    ) -> Result<()> {
        let escaped = matches!(self.state.lock().tree.node(id)?.link(), Some(Verdict::Escapes(_)));
        let verdict = self
            .settings
            .scope
            .judge_new(&parent.path, text, &self.surroundings(namespace));
        if escaped || verdict.text().is_none() || link::reach(text) > parent.path.depth() {
            return Err(Reason::NewEscapingLink.at(parent.path.join(name)).to(text).into());
        }
        Ok(self.state.lock().tree.check_link(parent.id, verdict.climb())?)
    }

    pub(super) fn surroundings<'a>(&'a self, namespace: &'a Namespace) -> Surroundings<'a> {
        Surroundings {
            root: &self.root,
            allowed: &self.settings.allowed,
            rules: Some(&namespace.rules),
        }
    }
}
