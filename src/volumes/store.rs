//! The plugin's state directory, which only root can enter, and the list of volumes in it.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::name::VolumeName;
use crate::config::volume::VolumeOptions;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::{Escaped, real_directory};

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
struct StateFile<T> {
    version: u32,
    volumes: T,
}

pub struct VolumeList {
    path: PathBuf,
    /// Locked for as long as the plugin runs.
    dir: File,
    volumes: Volumes,
}

impl VolumeList {
    pub fn open(path: &Path) -> Outcome<Self> {
        let what = format!("cannot use the state directory {}", Escaped::path(path));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .or_bad_input(&what)?;
        let path = real_directory(path, "state directory")?;
        let dir = File::open(&path).or_failed(&what)?;
        let found = dir.metadata().or_failed(&what)?;
        // Whoever can write there chooses what the plugin mounts as root.
        if found.uid() != 0 || found.mode() & 0o022 != 0 {
            let failure = Failure::bad_input(format!("{what}: a user other than root can write to it"));
            return Err(failure.remedy("choose another --state-dir"));
        }
        if dir.try_lock().is_err() {
            let failure = Failure::new(Exit::Busy, format!("{what}: another plugin is using it"));
            return Err(failure.remedy("stop that one, or choose another --state-dir"));
        }
        let volumes = read(&path.join(FILE_NAME))?;
        Ok(Self { path, dir, volumes })
    }

    pub fn path(&self) -> &Path {
        &self.path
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
        self.write(&volumes)
            .or_failed(format_args!("cannot write to {}", Escaped::path(&self.path)))?;
        self.volumes = volumes;
        Ok(())
    }

    /// Replaces the file in one step, so that a crash leaves the old list or the new one.
    fn write(&self, volumes: &Volumes) -> io::Result<()> {
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o600))
            .tempfile_in(&self.path)?;
        file.write_all(
            (serde_json::to_string_pretty(&StateFile {
                version: VERSION,
                volumes,
            })? + "\n")
                .as_bytes(),
        )?;
        file.as_file().sync_all()?;
        file.persist(self.path.join(FILE_NAME))?;
        self.dir.sync_all()
    }
}

fn read(path: &Path) -> Outcome<Volumes> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let what = format!("cannot read {}", Escaped::path(path));
    let json = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Volumes::new()),
        json => json.or_failed(&what)?,
    };
    let damaged = |error| {
        Failure::bad_input(format!("{what}: {error}")).remedy("repair it, or move it away and create the volumes again")
    };
    // The version is read by itself first, so that a newer format is reported as such, and not as damage.
    let Versioned { version } = serde_json::from_slice(&json).map_err(damaged)?;
    if version != VERSION {
        let failure = Failure::bad_input(format!(
            "{what}: it has format {version}, and this version knows {VERSION}"
        ));
        return Err(failure.remedy("use the version of rootbound that wrote it"));
    }
    Ok(serde_json::from_slice::<StateFile<Volumes>>(&json)
        .map_err(damaged)?
        .volumes)
}
