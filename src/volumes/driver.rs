//! What each of Docker's requests does. A volume is mounted for as long as a container uses it.

use std::ffi::OsString;
use std::path::PathBuf;

use super::PluginConfig;
use super::mounts::VolumeMounts;
use super::name::VolumeName;
use super::roots::AllowedRoots;
use super::store::{Volume, VolumeList};
use crate::config::Config;
use crate::config::volume::{VolumeOptions, VolumeSpec};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, real_location};

pub struct Driver {
    roots: AllowedRoots,
    store: VolumeList,
    mounts: VolumeMounts,
}

/// What Docker is told about one volume.
pub struct Description<'a> {
    pub name: &'a VolumeName,
    pub root: &'a str,
    /// Empty unless it is mounted.
    pub mountpoint: String,
    pub containers: usize,
}

impl Driver {
    pub fn open(config: &PluginConfig) -> Outcome<Self> {
        let roots = AllowedRoots::open(&config.allow_root)?;
        let state_dir = real_location(&config.state_dir)?;
        if state_dir.to_str().is_none() {
            return Err(Failure::bad_input(
                "Docker needs the path of the state directory to be UTF-8",
            ));
        }
        let socket = real_location(&config.socket)?;
        let as_flag = |dir: &PathBuf| OsString::from_iter(["--allow-link-to=".as_ref(), dir.as_os_str()]);
        let common_flags = Vec::from_iter(config.allow_link_to.iter().map(as_flag));
        let common = Config::resolve(&common_flags)?;
        for pinned in roots.iter() {
            let root = pinned.path();
            // A container that reached the state file or the socket could give itself any volume.
            if state_dir.starts_with(root) || root.starts_with(&state_dir) || socket.starts_with(root) {
                let root = Escaped::path(root);
                let message = format!("--allow-root {root} would let volumes reach the plugin's own files");
                return Err(Failure::bad_input(message).remedy("allow less, or move --state-dir and --socket"));
            }
            // An --allow-link-to that no volume could use should stop the plugin now.
            common.for_root(pinned, root)?;
        }
        let store = VolumeList::open(&config.state_dir)?;
        let mounts = VolumeMounts::open(store.path(), common_flags)?;
        Ok(Self { roots, store, mounts })
    }

    pub fn list(&self) -> impl Iterator<Item = Description<'_>> {
        self.store.volumes().keys().filter_map(|name| self.describe(name).ok())
    }

    pub fn describe<'a>(&'a self, name: &'a VolumeName) -> Outcome<Description<'a>> {
        let volume = self.find(name)?;
        let (mountpoint, containers) = match self.mounts.is_mounted(name) {
            true => (self.mountpoint(name), volume.users.len()),
            false => Default::default(),
        };
        Ok(Description {
            name,
            root: volume.options.get("root").map_or("", String::as_str),
            mountpoint,
            containers,
        })
    }

    /// Asking again with the same options succeeds, and changes nothing.
    pub fn create(&mut self, name: VolumeName, options: VolumeOptions) -> Outcome {
        if let Ok(existing) = self.find(&name) {
            if existing.options == options {
                return Ok(());
            }
            let failure = Failure::bad_input(format!("the volume {name} exists with other options"));
            return Err(failure.remedy("remove it first"));
        }
        // Nothing is mounted yet. Checking now makes `docker volume create` fail, and not the first container.
        let spec = VolumeSpec::new(&options)?;
        self.roots.pin(&spec.root)?;
        let users = Default::default();
        self.store.set(&name, Some(Volume { options, users }))?;
        tracing::info!("created the volume {name} with the root {}", Escaped::path(&spec.root));
        Ok(())
    }

    /// Forgets the volume, and touches nothing in its root. Docker asks only when no container has the volume, so any
    /// users that are left are those of an engine that crashed.
    pub fn remove(&mut self, name: &VolumeName) -> Outcome {
        self.find(name)?;
        self.mounts.clear(name)?;
        self.store.set(name, None)?;
        tracing::info!("removed the volume {name}");
        Ok(())
    }

    /// Returns the mount point.
    pub fn mount(&mut self, name: &VolumeName, user: String) -> Outcome<String> {
        let mut volume = self.find(name)?.clone();
        // Checked for each container, since the plugin may have been restarted with other allowed roots.
        let spec = VolumeSpec::new(&volume.options)?;
        let root = self.roots.pin(&spec.root)?;
        if !self.mounts.is_serving(name)? {
            // Those who were counted hold an earlier mount, or have gone with a reboot.
            volume.users.clear();
            self.mounts.mount(name, &root, &spec.flags)?;
            tracing::info!("mounted the volume {name}");
        }
        let is_first = volume.users.is_empty();
        *volume.users.entry(user).or_default() += 1;
        let stored = self.store.set(name, Some(volume));
        // A mount that no stored user accounts for would never be unmounted.
        if stored.is_err() && is_first {
            self.mounts.clear(name)?;
        }
        stored.map(|()| self.mountpoint(name))
    }

    /// Counts one use less, and unmounts after the last.
    pub fn unmount(&mut self, name: &VolumeName, user: &str) -> Outcome {
        let mut volume = self.find(name)?.clone();
        if let Some(count) = volume.users.remove(user).filter(|&count| count > 1) {
            volume.users.insert(user.into(), count - 1);
        }
        if volume.users.is_empty() {
            self.mounts.clear(name)?;
            tracing::info!("unmounted the volume {name}");
        }
        self.store.set(name, Some(volume))
    }

    fn find(&self, name: &VolumeName) -> Outcome<&Volume> {
        let volume = self.store.volumes().get(name);
        volume.ok_or_else(|| Failure::bad_input(format!("no such volume: {name}")))
    }

    fn mountpoint(&self, name: &VolumeName) -> String {
        self.mounts.path(name).to_string_lossy().into_owned()
    }
}
