//! Renames: the one operation that can turn a harmless link into an escape, or carry a file across a rule.

use parking_lot::RwLockUpgradableReadGuard;
use rustix::fs::{FileType, RenameFlags};
use rustix::io::Errno;

use super::guard::refuse;
use super::locate::Located;
use super::remove::busy_if_mounted;
use super::{Mirror, Namespace};
use crate::backing::{Dir, Stat, Visit, walk};
use crate::error::{Error, Result};
use crate::link;
use crate::path::{Name, RelPath};
use crate::refusal::Reason;
use crate::rules::Access;
use crate::tree::{Denied, Kind, Move, Place, Slot};

/// One thing on its way from one path to another. An exchange has two.
struct Leg<'a> {
    dir: &'a Dir,
    name: Name<'a>,
    stat: &'a Stat,
    old: RelPath,
    new: RelPath,
}

impl<'a> Leg<'a> {
    fn new(from: (&'a Located, Name<'a>), to: (&Located, Name<'_>), stat: &'a Stat) -> Self {
        Self {
            dir: &from.0.dir,
            name: from.1,
            stat,
            old: from.0.path.join(from.1),
            new: to.0.path.join(to.1),
        }
    }

    fn refuse(&self, reason: Reason) -> Error {
        reason.at(self.old.clone()).to(self.new.bytes()).into()
    }
}

impl Mirror {
    pub fn rename(&self, from: Slot<'_>, to: Slot<'_>, flags: RenameFlags) -> Result<()> {
        self.writable()?;
        let _serial = self.serialise()?;
        let has_rules = !self.namespace.read().rules.is_empty();
        let _turn = has_rules.then(|| self.turns.to_rename()).transpose()?;
        let namespace = self.namespace.upgradable_read();
        let (old_parent, new_parent) = (
            self.locate(&namespace, from.parent)?,
            self.locate(&namespace, to.parent)?,
        );
        let (source, destination) = ((&old_parent, from.name), (&new_parent, to.name));
        let moved = old_parent.dir.stat(from.name).map_err(busy_if_mounted)?;
        let leg = Leg::new(source, destination, &moved);
        if flags.contains(RenameFlags::WHITEOUT) {
            return Err(leg.refuse(Reason::Whiteout));
        }
        let exchange = flags.contains(RenameFlags::EXCHANGE);
        let other = match self.victim(&new_parent, to.name) {
            Err(Errno::NOENT) if !exchange => None,
            other => Some(other?),
        };

        let mut lands_config = false;
        for kind in std::iter::once(moved.kind()).chain(other.as_ref().map(|other| other.stat.kind())) {
            match self.ruling(&namespace, &leg.new, kind) {
                Some(ruling) if ruling.access == Access::GitConfig && moved.is_regular() && !exchange => {
                    lands_config = true
                }
                Some(ruling) => return Err(refuse(ruling, leg.new)),
                None => {}
            }
        }
        self.vet_leg(&namespace, &leg)?;
        if let Some(other) = other.as_ref().filter(|_| exchange) {
            self.may_touch(&namespace, &old_parent, from.name, other.stat.kind())?;
            self.vet_leg(&namespace, &Leg::new(destination, source, &other.stat))?;
        }

        // From here on no lookup runs, so no floor can rise between the check and the move.
        let namespace = RwLockUpgradableReadGuard::upgrade(namespace);
        if moved.kind() == Kind::Dir || exchange {
            // Scanning takes time, in which the host may have moved either directory.
            self.locate(&namespace, from.parent)
                .and(self.locate(&namespace, to.parent))?;
        }
        let exchanged = other.as_ref().filter(|_| exchange).map(|other| other.stat.identity);
        let rename = Move {
            from,
            to,
            moved: moved.identity,
            exchanged,
        };
        match self.change_state(|state| state.tree.check_move(rename)) {
            Err(Denied::Floor) => return Err(leg.refuse(Reason::Floor)),
            checked => checked?,
        }
        let is_copy = if lands_config {
            self.land_config(source, destination, flags).map(|()| true)?
        } else {
            match old_parent.dir.rename(from.name, &new_parent.dir, to.name, flags) {
                // Without privilege, overlayfs renames no directory that has a part in the lower layer.
                Err(Errno::XDEV) if self.root.is_overlay() && moved.kind() == Kind::Dir && !exchange => {
                    self.root
                        .dir()
                        .move_tree((&old_parent.dir, from.name), (&new_parent.dir, to.name), flags)?;
                    true
                }
                renamed => renamed.map(|()| false)?,
            }
        };
        self.clones.note_renamed(&self.root, &leg.old, &leg.new, exchange);
        let (ticket, copied) = self.change_state(|state| {
            let ticket = state.tree.apply_move(rename);
            other
                .iter()
                .filter(|_| !exchange)
                .for_each(|replaced| self.bury(state, replaced));
            (ticket, state.tree.current(to).map(|(id, _)| id).filter(|_| is_copy))
        });
        if let Some(ticket) = ticket {
            self.barrier.request(ticket, from);
        }
        if let Some(original) = copied {
            // The kernel will hold the original under the copy's name. Its next use must find that out.
            self.change_state(|state| state.tree.displace(original, to));
            if moved.kind() == Kind::Dir {
                self.suspects.add_lost(Place {
                    parent: to.parent,
                    name: to.name.to_buf(),
                });
            }
            self.notify(|kernel| kernel.drop_attrs(original));
        }
        Ok(())
    }

    /// Whether one thing, with all that lies beneath it, may move.
    fn vet_leg(&self, namespace: &Namespace, leg: &Leg<'_>) -> Result<()> {
        if let Some(ruling) = self.ruling(namespace, &leg.old, leg.stat.kind()) {
            return Err(refuse(ruling, leg.old.clone()));
        }
        self.spare_worktrees(namespace, &leg.old)?;
        match leg.stat.kind() {
            Kind::Link => vet_link(leg, leg.dir, leg.name, &leg.old, &leg.new),
            Kind::Dir if leg.old.depth() != leg.new.depth() || !namespace.rules.is_empty() => self.scan(namespace, leg),
            Kind::Dir | Kind::File => Ok(()),
        }
    }

    /// Checks everything beneath a directory that is about to move. What cannot be read is refused.
    fn scan(&self, namespace: &Namespace, leg: &Leg<'_>) -> Result<()> {
        walk(&leg.dir.pin_dir(leg.name)?, |visit| match visit {
            Visit::Failed { errno, .. } => Err(leg.refuse(Reason::Unscannable(errno))),
            Visit::Entry { file_type, .. } if file_type != FileType::Symlink && namespace.rules.is_empty() => Ok(()),
            Visit::Entry {
                dir,
                path,
                name,
                file_type,
            } => {
                let below = path.join(name);
                let (old, new) = (leg.old.concat(&below), leg.new.concat(&below));
                let kind = match file_type {
                    FileType::Directory => Kind::Dir,
                    FileType::Symlink => vet_link(leg, dir, name, &old, &new).map(|()| Kind::Link)?,
                    _ => Kind::File,
                };
                self.bars_carrying(namespace, (dir, name), kind, (old, new))
                    .map_or(Ok(()), |why| Err(leg.refuse(why)))
            }
        })
    }
}

/// Whether the link `name` in `dir` may go from the path `old` to the path `new`, judged by its stored text.
fn vet_link(leg: &Leg<'_>, dir: &Dir, name: Name<'_>, old: &RelPath, new: &RelPath) -> Result<()> {
    match dir.read_link(name) {
        Ok(text) if link::move_escapes(&text, old.depth() - 1, new.depth() - 1) => {
            Err(leg.refuse(Reason::LinkWouldEscape {
                link: old.clone(),
                text,
            }))
        }
        // It is gone, or no link any more.
        Ok(_) | Err(Errno::NOENT | Errno::INVAL) => Ok(()),
        Err(errno) => Err(leg.refuse(Reason::Unscannable(errno))),
    }
}
