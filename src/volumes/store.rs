//! The plugin's state directory, which only root can enter, and the list of volumes in it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::name::VolumeName;
use crate::changes::store::Store;
use crate::config::volume::VolumeOptions;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::Escaped;
use crate::sys::storage::{FileLock, FormatError, Wait, make_private_dir, parse_versioned};

const VERSION: u32 = 1;
const FILE_NAME: &str = "volumes.json";

pub type Volumes = BTreeMap<VolumeName, Volume>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Volume {
    pub options: VolumeOptions,
    /// How often each of Docker's ids has mounted it: `docker cp` repeats the id of the running container.
    pub users: BTreeMap<String, u32>,
}

/// The content of `volumes.json`. Its field names are part of format 1.
#[derive(Serialize, Deserialize)]
struct StateFile {
    version: u32,
    volumes: Volumes,
}

pub struct VolumeList {
    store: Store,
    /// Held for as long as the plugin runs.
    _lock: FileLock,
    volumes: Volumes,
}

impl VolumeList {
    pub fn open(path: &Path) -> Outcome<Self> {
        let what = format!("cannot use the state directory {}", Escaped::path(path));
        make_private_dir(path).or_bad_input(&what)?;
        let store = Store::pin(path, "state directory")?;
        // Whoever can write there chooses what the plugin mounts as root.
        if store.require_own().is_err() || store.require_closed().is_err() {
            let failure = Failure::bad_input(format!("{what}: a user other than root can write to it"));
            return Err(failure.remedy("choose another --state-dir"));
        }
        let Ok(_lock) = store.lock(Wait::Never) else {
            let failure = Failure::new(Exit::Busy, format!("{what}: another plugin is using it"));
            return Err(failure.remedy("stop that one, or choose another --state-dir"));
        };
        let volumes = read(&store)?;
        Ok(Self { store, _lock, volumes })
    }

    pub fn path(&self) -> &Path {
        self.store.path()
    }

    pub fn volumes(&self) -> &Volumes {
        &self.volumes
    }

    /// Replaces or removes a volume's entry. The change counts only once it is on disk.
    pub fn set(&mut self, name: &VolumeName, volume: Option<Volume>) -> Outcome {
        let mut volumes = self.volumes.clone();
        match volume {
            Some(volume) => volumes.insert(name.clone(), volume),
            None => volumes.remove(name),
        };
        let version = VERSION;
        let state = StateFile { version, volumes };
        let what = format!("cannot write to {}", Escaped::path(self.path()));
        let text = serde_json::to_string_pretty(&state).or_failed(&what)? + "\n";
        self.store.replace(FILE_NAME, text.as_bytes()).or_failed(&what)?;
        // The engine remembers the answer, so a power cut must not bring the old list back.
        self.store.dir().sync().or_failed(&what)?;
        self.volumes = state.volumes;
        Ok(())
    }
}

fn read(store: &Store) -> Outcome<Volumes> {
    let what = format!("cannot read {}", Escaped::path(&store.path().join(FILE_NAME)));
    let Some(text) = store.read(FILE_NAME, u64::MAX).or_failed(&what)? else {
        return Ok(Volumes::new());
    };
    match parse_versioned(&text, VERSION) {
        Ok(StateFile { volumes, .. }) => Ok(volumes),
        Err(FormatError::Unknown(version)) => {
            let message = format!("{what}: it has format {version}, and this version knows {VERSION}");
            Err(Failure::bad_input(message).remedy("use the version of rootbound that wrote it"))
        }
        Err(FormatError::Damaged(error)) => {
            let failure = Failure::bad_input(format!("{what}: {error}"));
            Err(failure.remedy("repair it, or move it away and create the volumes again"))
        }
    }
}
