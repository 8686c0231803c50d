//! Refuses the changes that no path rule forbids, and that would still harm the host: taking the socket or the pid file
//! of a server that runs there, and planting a link through which the user would overwrite one of their own programs.
//!
//! [`HostGuard`] wraps the guard of the rules. It asks the kernel about sockets, and the supervisor about processes.

mod pid_files;
mod program_links;
mod sockets;

use std::sync::Arc;

use rustix::fs::FileType;

pub use pid_files::{ProcessProbe, answer_probes};

use crate::contain::door::{Access, Action, Approval, Guard, Named, New, Root};
use crate::refusals::{Reason, Result};
use crate::sys::backing::{Caller, Kind, Stat};
use crate::sys::path::RelPath;

/// The door's guard. It asks the `rules` first, so that no refusal of its own tells of a hidden file.
pub struct HostGuard {
    pub rules: Arc<dyn Guard>,
    /// As callers see it.
    pub root: Arc<Root>,
    pub probe: ProcessProbe,
}

impl Guard for HostGuard {
    fn inner(&self) -> Option<&dyn Guard> {
        Some(&*self.rules)
    }

    fn check(&self, access: &Access, caller: Caller, action: &Action<'_>) -> Result<Approval> {
        let approval = self.rules.check(access, caller, action)?;
        match *action {
            Action::Change(file, _) if file.stat.is_regular() && pid_files::has_such_a_name(access, file.id) => {
                let path = access.tree().shown_path(file.id);
                self.spare_server(caller, &path, &file.stat)?;
            }
            Action::Remove(at, removed) => self.spare_server(caller, &at.path(), removed)?,
            Action::Rename(renaming) => {
                self.spare_server(caller, &renaming.from.path(), &renaming.moved)?;
                if let Some(replaced) = &renaming.other {
                    self.spare_server(caller, &renaming.to.path(), &replaced.stat)?;
                }
                for (from, to, _) in renaming.legs().filter(|(.., moved)| moved.kind() == Kind::Link) {
                    let text = from.parent.dir.read_link(from.name)?;
                    self.spare_programs(access, to, &text)?;
                    if program_links::disguises_escape(&self.root, access.limits(), from, to, &text) {
                        return Err(Reason::NewEscapingLink.at(to.path()).to(&text).into());
                    }
                }
            }
            Action::Add(at, New::Symlink(text), ..) => self.spare_programs(access, at, text)?,
            Action::Add(at, _, Kind::Link, Some(link)) => self.spare_programs(access, at, &link.read_link()?)?,
            // A request does not say which name it is about, so a second one would get a write past the check above.
            Action::Add(.., Some(source)) if pid_files::has_such_a_name(access, source.id) => {
                let path = access.tree().shown_path(source.id);
                self.spare_server(caller, &path, &source.stat)?;
            }
            _ => {}
        }
        Ok(approval)
    }
}

impl HostGuard {
    /// A caller cannot connect to the host's sockets through the mount, and in a sandbox cannot see the host's processes. So
    /// a second server takes the first one's files for stale, removes them, and starts on the same data.
    fn spare_server(&self, caller: Caller, path: &RelPath, file: &Stat) -> Result<()> {
        let reason = match file.file_type {
            // An overlay's callers change only their own copy.
            _ if self.root.layer().is_some() => None,
            FileType::Socket if sockets::has_listener(&self.root, path, file) => Some(Reason::LiveSocket),
            FileType::RegularFile => self.probe.server_of(&self.root, path, caller).map(Reason::LivePidFile),
            _ => None,
        };
        reason.map_or(Ok(()), |reason| Err(reason.at(path.clone()).into()))
    }

    fn spare_programs(&self, access: &Access, at: &Named<'_>, text: &[u8]) -> Result<()> {
        match program_links::trap_with(&self.root, access.limits(), at, text) {
            Some(link) => Err(Reason::LinkToWritableProgram(link).at(at.path()).to(text).into()),
            None => Ok(()),
        }
    }
}
