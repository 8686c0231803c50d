//! Where the store of a root is.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};

use super::content::sha256;
use crate::failure::{Failure, Outcome};
use crate::path::real_location;

/// The directory with all that rootbound keeps for this user. No mount shows it.
pub fn state_dir() -> Outcome<PathBuf> {
    let variable = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute())
    };
    // A mount from fstab or by a service has no HOME.
    let home = || variable("HOME").or_else(|| Some(User::from_uid(Uid::effective()).ok()??.dir));
    match variable("XDG_STATE_HOME").or_else(|| Some(home()?.join(".local/state"))) {
        Some(state) => real_location(&state.join("rootbound")),
        None => Err(
            Failure::bad_input("there is no home to keep held changes and kept homes in").remedy("set XDG_STATE_HOME"),
        ),
    }
}

/// The store of the root with the real path `root`.
pub fn store_of(root: &Path) -> Outcome<PathBuf> {
    Ok(stores_dir()?.join(name_for_root(root)))
}

/// What is kept for the real path `root` has this name. Its start is only for people.
pub fn name_for_root(root: &Path) -> String {
    let name = root.file_name().unwrap_or_default().as_bytes().iter();
    let plain = name.filter(|byte| byte.is_ascii_alphanumeric()).take(40);
    let plain: String = plain.map(|&byte| char::from(byte)).collect();
    let digest = sha256(root.as_os_str().as_bytes());
    format!("{plain}-{}", &digest[..24])
}

pub fn stores_dir() -> Outcome<PathBuf> {
    Ok(state_dir()?.join("held"))
}
