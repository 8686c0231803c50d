//! The directory to mount on: checked, made if it is missing, and cleared of a dead mount.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::mounting::{self, KernelFlags, Mounted};
use super::premounted::PremountedDevice;
use crate::daemon::control::registry::Registry;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::mount_table;
use crate::sys::path::{Escaped, real_directory, real_location};

pub struct MountPoint {
    /// Its real path.
    pub path: PathBuf,
    /// How many of its last components were made for the mount, and go with it.
    pub created_levels: usize,
    occupant: Option<Occupant>,
}

/// What is on the mount point already.
enum Occupant {
    /// The mount of a daemon that has crashed. The new mount replaces it.
    DeadMount,
    Premounted(PremountedDevice),
}

/// Removes the last `levels` components of `path`, as far as they are empty.
pub fn remove_created(path: &Path, levels: usize) {
    let _ = path.ancestors().take(levels).try_for_each(std::fs::remove_dir);
}

/// Refuses a mount point and a root of which one holds the other. Either way, the daemon would look into its own
/// mount, and wait for itself.
fn require_apart(path: &Path, root: &Path) -> Outcome {
    let shown = Escaped::path(path);
    if path.starts_with(root) {
        let message = format!("the mount point {shown} is inside the root, or the root itself");
        return Err(Failure::bad_input(message).remedy("choose a directory outside the root"));
    }
    if root.starts_with(path) {
        let message = format!("the mount point {shown} holds the root, so the mount would cover it");
        return Err(Failure::bad_input(message).remedy("choose a directory that is not above the root"));
    }
    Ok(())
}

impl MountPoint {
    pub fn premounted(device: PremountedDevice, root: &Path) -> Outcome<Self> {
        let path = device.mountpoint().to_owned();
        require_apart(&path, root)?;
        Ok(Self {
            path,
            created_levels: 0,
            occupant: Some(Occupant::Premounted(device)),
        })
    }

    /// Checks the place. It makes and unmounts nothing yet, but forgets the record of a dead mount there.
    pub fn inspect(given: &Path, root: &Path, registry: &Registry) -> Outcome<Self> {
        let path = real_location(given)?;
        let shown = Escaped::path(&path);
        require_apart(&path, root)?;
        let Some(mount) = mount_table::at(&path).filter(mount_table::Mount::is_rootbound) else {
            return Self::vacant(path);
        };
        if !mount.is_dead() {
            let source = Escaped::path(&mount.source);
            let failure = Failure::bad_input(format!("{source} is already mounted on {shown}"));
            return Err(failure.remedy(format_args!("unmount it first: rootbound unmount {shown}")));
        }
        let mut created_levels = 0;
        if let Some(record) = registry.records().iter().find(|record| record.describes(&mount)) {
            registry.remove(&record.id);
            // The directories that were made for the dead mount are now the new one's to remove.
            created_levels = record.created_levels;
        }
        Ok(Self {
            path,
            created_levels,
            occupant: Some(Occupant::DeadMount),
        })
    }

    fn vacant(path: PathBuf) -> Outcome<Self> {
        let is_missing = |dir: &&Path| dir.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound);
        let created_levels = path.ancestors().take_while(is_missing).count();
        if created_levels == 0 {
            real_directory(&path, "mount point")?;
        }
        Ok(Self {
            path,
            created_levels,
            occupant: None,
        })
    }

    /// Mounts here, or checks the mount that was passed in. After a failure, the directories it made are removed.
    pub fn mount(&mut self, root: &Path, flags: KernelFlags) -> Outcome<Mounted> {
        match self.occupant.take() {
            Some(Occupant::Premounted(device)) => return device.accept(flags),
            Some(Occupant::DeadMount) => mounting::unmount(&self.path, true)?,
            None => {}
        }
        let what = format!("cannot make the mount point {}", Escaped::path(&self.path));
        let mount = || {
            std::fs::create_dir_all(&self.path).or_bad_input(what)?;
            mounting::mount(root, &self.path, flags)
        };
        let mounted = mount();
        if mounted.is_err() {
            remove_created(&self.path, self.created_levels);
        }
        mounted
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TempRoot;

    #[test]
    fn neither_the_mount_point_nor_the_root_may_hold_the_other() {
        let are_apart = |path: &str| require_apart(path.as_ref(), "/srv/root".as_ref()).is_ok();
        assert!(are_apart("/srv/root-mount"));
        assert!(!are_apart("/srv/root") && !are_apart("/srv/root/mount") && !are_apart("/srv"));
    }

    #[test]
    fn only_the_directories_that_were_missing_go_with_the_mount() {
        let root = TempRoot::new();
        let place = MountPoint::vacant(root.path().join("a/b")).unwrap();
        std::fs::create_dir_all(&place.path).unwrap();
        remove_created(&place.path, place.created_levels);
        assert_eq!(root.path().read_dir().unwrap().count(), 0);
    }
}
