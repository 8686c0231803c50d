//! From a name to a node.

use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;

use super::locate::Located;
use super::{Attrs, Caller, EscapingLinks, Mirror, Namespace};
use crate::backing::Stat;
use crate::error::{Error, Result};
use crate::journal::disguises_traversal;
use crate::link::Verdict;
use crate::path::Name;
use crate::refusal::Reason;
use crate::tree::{Kind, Sighting, Slot};

/// How long a directory's first attributes last. The kernel cannot invalidate an inode that it has not made yet.
const FIRST_TTL: Duration = Duration::from_secs(1);

/// One counted lookup of a node.
pub struct Entry {
    pub attrs: Attrs,
    /// How long the kernel may keep the name.
    pub ttl: Duration,
}

pub enum Lookup {
    Found(Entry),
    /// The kernel may remember that for so long.
    Missing(Duration),
}

/// Something on the backing store, judged if it is a link, and not yet served.
pub(super) struct Seen {
    pub stat: Stat,
    pub link: Option<Verdict>,
}

impl Mirror {
    pub fn lookup(&self, caller: Caller, slot: Slot<'_>) -> Result<Lookup> {
        self.once_settled(|| {
            let namespace = self.namespace.read();
            let parent = self.locate(&namespace, slot.parent)?;
            if disguises_traversal(slot.name.bytes()) {
                self.journal
                    .disguise("lookup", caller.pid, &parent.path.join(slot.name), None);
            }
            self.lookup_in(&namespace, caller, &parent, slot.name)
        })
    }

    fn lookup_in(&self, namespace: &Namespace, caller: Caller, parent: &Located, name: Name<'_>) -> Result<Lookup> {
        let slot = Slot {
            parent: parent.id,
            name,
        };
        let known = self.state.lock().tree.current(slot).map(|(id, _)| id);
        let missing = |ttl| {
            known.inspect(|&id| self.change_state(|state| state.tree.displace(id, slot)));
            Ok(Lookup::Missing(ttl))
        };
        let pinned = self
            .retries
            .is_retrying(caller)
            .then(|| parent.dir.pin(name).map(Arc::new));
        let stat = match &pinned {
            Some(pinned) => pinned.as_ref().map_err(|errno| *errno).and_then(|object| object.stat()),
            None => parent.dir.stat(name),
        };
        let seen = match stat.and_then(|stat| self.see(namespace, parent, name, stat)) {
            Ok(seen) => seen,
            Err(Errno::NOENT) => return missing(self.ttl(parent.watched)),
            Err(Errno::XDEV) => return Err(Reason::NestedMount.at(parent.path.join(name)).into()),
            Err(errno) => return Err(errno.into()),
        };
        if self.hides_link(&seen) {
            return missing(Duration::ZERO);
        }
        let hidden = self.hidden_by(namespace, parent, name, seen.stat.kind());
        if let Some(rule) = &hidden {
            let refusal = Reason::Hidden(rule.clone()).at(parent.path.join(name));
            match self.shown_to_git(caller, &refusal.path, &seen.stat) {
                Some(true) => {}
                Some(false) => return Err(refusal.into()),
                None => {
                    self.journal.refused("lookup", caller.pid, &refusal);
                    return missing(Duration::ZERO);
                }
            }
        }
        let kind = seen.stat.kind();
        let mut entry = self.serve(parent, name, seen, false)?;
        let pinned = pinned.and_then(std::result::Result::ok).filter(|_| kind != Kind::Dir);
        if hidden.is_some() {
            self.state.lock().tree.veil(entry.attrs.id);
        }
        if hidden.is_some() || pinned.is_some() {
            // The answer is for this caller and this walk only.
            entry.ttl = Duration::ZERO;
        }
        if let Some(object) = pinned {
            self.retries.pin(caller, entry.attrs.id, object);
        }
        Ok(Lookup::Found(entry))
    }

    pub(super) fn see(
        &self,
        namespace: &Namespace,
        parent: &Located,
        name: Name<'_>,
        stat: Stat,
    ) -> rustix::io::Result<Seen> {
        if stat.kind() != Kind::Link {
            return Ok(Seen { stat, link: None });
        }
        // The text and the metadata must be of the same link, whatever the host does to the name.
        let link = parent.dir.pin(name)?;
        let stat = link.stat()?;
        let text = (stat.kind() == Kind::Link).then(|| link.read_link()).transpose()?;
        let judge = |text: Vec<u8>| {
            self.settings
                .scope
                .judge(&parent.path, &text, &self.surroundings(namespace))
        };
        Ok(Seen {
            stat,
            link: text.map(judge),
        })
    }

    pub(super) fn hides_link(&self, seen: &Seen) -> bool {
        self.settings.escaping_links == EscapingLinks::Hide && matches!(seen.link, Some(Verdict::Escapes(_)))
    }

    /// Counts a lookup of `seen`. The caller must pass the entry on to the kernel.
    pub(super) fn serve(&self, parent: &Located, name: Name<'_>, seen: Seen, created: bool) -> Result<Entry> {
        let Seen { mut stat, link } = seen;
        let volatile = link.as_ref().is_some_and(Verdict::is_volatile);
        let sighting = Sighting {
            identity: stat.identity,
            link,
            created,
        };
        let slot = Slot {
            parent: parent.id,
            name,
        };
        let (mut attrs, wants_watch, contested) = self.change_state(|state| {
            let id = state.tree.serve(slot, sighting)?;
            if !state.orphans.is_empty() {
                state.orphans.remove(&id);
            }
            let is_dir = stat.kind() == Kind::Dir;
            let watched = if is_dir { state.is_watched(id) } else { parent.watched };
            let wants_watch = is_dir && !watched && state.watch_count() < self.settings.max_watches;
            // The kernel does not retry every walk that meets a retired directory, so it must not cache one that may be.
            let contested = is_dir && state.tree.is_contested(slot);
            Ok::<_, Error>((self.present(state, id, stat, watched), wants_watch, contested))
        })?;
        // A directory's own watch reports the changes to its times and link count, so it must come first.
        if wants_watch
            && self.watcher.is_some()
            && let Ok((dir, pinned)) = parent.dir.inspect_dir(name)
            && pinned.identity == stat.identity
            && self.watch(attrs.id, &dir, &stat)
        {
            self.keep_pinned(attrs.id, &dir, &stat);
            stat = dir.object().stat().unwrap_or(stat);
            attrs = Attrs {
                ttl: FIRST_TTL,
                ..self.present(&mut self.state.lock(), attrs.id, stat, true)
            };
        }
        // A pin stands for the last walk to the file, so no walk may skip its lookup while there is one.
        let uncached = volatile || contested || self.retries.has_pinned(attrs.id);
        Ok(Entry {
            attrs,
            ttl: if uncached {
                Duration::ZERO
            } else {
                self.ttl(parent.watched)
            },
        })
    }
}
