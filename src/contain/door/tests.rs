//! The door by itself, on a real directory and without a kernel. `tests/mounts` has the same on real mounts.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use rustix::fs::{OFlags, RenameFlags};

use super::*;
use crate::contain::tree::{NodeId, Place, Slot};
use crate::sys::backing::NewMode;
use crate::sys::path::Name;

/// Approves everything, and keeps nothing.
struct Bystander;

impl Guard for Bystander {
    fn has_rules(&self) -> bool {
        false
    }

    fn take_turn(&self, _: Effect) -> Result<Option<Box<dyn Turn + '_>>> {
        Ok(None)
    }

    fn check(&self, _: &Access, _: Caller, _: &Action<'_>) -> Result<Approval> {
        Ok(Approval::Full)
    }

    fn done(&self, _: &Action<'_>) {}

    fn why_not_empty(&self, _: &Named<'_>) -> Option<crate::refusals::Refusal> {
        None
    }

    fn hides_link(&self, _: &RelPath) -> bool {
        false
    }
}

impl Observer for Bystander {
    fn dropped(&self, _: NodeId) {}
    fn lost(&self, _: Place) {}
}

/// A root that holds `d/e/f`, and a directory beside it.
struct Door {
    access: Access,
    root: PathBuf,
    outside: tempfile::TempDir,
}

impl Door {
    fn new(read_only: bool) -> Self {
        let outside = tempfile::tempdir().unwrap();
        let root = outside.path().join("root");
        fs::create_dir_all(root.join("d/e")).unwrap();
        fs::write(root.join("d/e/f"), "text").unwrap();
        let limits = Limits {
            read_only,
            scope: Scope {
                root: RelPath::parse(b"root").unwrap(),
                ..Scope::default()
            },
            allowed: AllowedTargets::default(),
            refuse_readlink: false,
            kernel_opens_files: false,
            pinned_dirs: NonZeroUsize::new(8).unwrap(),
        };
        let pinned = Arc::new(Root::open(&root, false).unwrap());
        let access = Access::new(
            pinned,
            limits,
            Creator::new(false),
            Arc::new(Bystander),
            Box::new(Bystander),
            None,
        )
        .unwrap();
        Self { access, root, outside }
    }

    fn look_up(&self, path: &str) -> NodeId {
        RelPath::parse(path.as_bytes())
            .unwrap()
            .names()
            .fold(NodeId::ROOT, |parent, name| {
                let dir = self.access.authorize(Caller::DAEMON, parent, Browse::Search).unwrap();
                dir.serve(name, dir.see(name, dir.stat(name).unwrap()).unwrap())
                    .unwrap()
                    .id
            })
    }

    fn open(&self, target: Target, flags: OFlags) -> std::result::Result<OpenFile, Errno> {
        let opening = self
            .access
            .authorize(Caller::DAEMON, target, Open::New { flags, fast: false });
        Ok(opening
            .and_then(|opening| opening.open())
            .map_err(|error| error.errno())?
            .0)
    }

    /// Moves `d/e` to the top.
    fn lift(&self) -> std::result::Result<(), Errno> {
        let from = slot(self.look_up("d"), "e");
        let to = slot(NodeId::ROOT, "e");
        self.look_up("d/e");
        let renaming = self
            .access
            .authorize(Caller::DAEMON, from, Rename(to, RenameFlags::empty()))
            .unwrap();
        renaming.rename(|_| ()).map(drop).map_err(|error| error.errno())
    }
}

fn slot(parent: NodeId, name: &str) -> Slot<'_> {
    Slot {
        parent,
        name: Name::new(name.as_bytes()).unwrap(),
    }
}

#[test]
fn no_target_opens_a_file_that_has_left_the_root() {
    let door = Door::new(false);
    let id = door.look_up("d/e/f");
    let pinned = door.open(Target::Node(id), OFlags::RDONLY).unwrap().pinned();
    assert!(door.open(Target::Pinned(id, pinned.clone()), OFlags::WRONLY).is_ok());

    fs::rename(door.root.join("d"), door.outside.path().join("d")).unwrap();
    for target in [
        Target::Node(id),
        Target::Pinned(id, pinned.clone()),
        Target::InUse(id, pinned),
    ] {
        assert_eq!(door.open(target, OFlags::WRONLY).err(), Some(Errno::STALE));
    }
}

#[test]
fn a_read_only_door_authorizes_no_change() {
    let door = Door::new(true);
    let file = Target::Node(door.look_up("d/e/f"));
    let name = slot(NodeId::ROOT, "d");
    let access = &door.access;
    let caller = Caller::DAEMON;
    let refusals = [
        access.authorize(caller, name, Add(New::Dir, NewMode::NONE)).err(),
        access
            .authorize(caller, NodeId::ROOT, AddUnnamed(OFlags::RDWR, NewMode::NONE))
            .err(),
        access.authorize(caller, (), Remove::Dir(name)).err(),
        access.authorize(caller, name, Rename(name, RenameFlags::empty())).err(),
        access
            .authorize(caller, file.clone(), Change::RemoveXattr("user.x".as_ref()))
            .err(),
        access
            .authorize(caller, file.clone(), Open::AsOwner(OFlags::RDONLY))
            .err(),
    ];
    assert!(
        refusals
            .iter()
            .all(|error| error.as_ref().is_some_and(|error| error.errno() == Errno::ROFS))
    );
    assert_eq!(door.open(file, OFlags::TRUNC).err(), Some(Errno::ROFS));
}

#[test]
fn a_lift_is_refused_for_a_link_on_disk_and_for_one_that_was_served() {
    let door = Door::new(false);
    symlink("../../x", door.root.join("d/e/l")).unwrap();
    assert_eq!(door.lift(), Err(Errno::PERM));

    door.look_up("d/e/l");
    fs::remove_file(door.root.join("d/e/l")).unwrap();
    assert_eq!(door.lift(), Err(Errno::XDEV));
    assert_eq!(Door::new(false).lift(), Ok(()));
}
