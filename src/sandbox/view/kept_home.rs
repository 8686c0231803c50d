//! The homes that `--home NAME` keeps from one run to the next.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::kept_dir::{DirInUse, KeptDir};
use super::layout::Layout;
use crate::config::ShortName;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, exact_path};

/// In the sandbox, the directory with the kept home and the user's settings. Nothing of the host's is shown beneath it:
/// a link that a command had left in the home would decide where that ends up.
pub const OWN_DIR: &str = "/rootbound";
/// What `HOME` names. It is the same in every run, since caches and agents store absolute paths.
pub const HOME: &str = "/rootbound/home";
/// Laid out like a home.
pub const SETTINGS: &str = "/rootbound/settings";

const KIND: &str = "homes";

#[derive(Serialize)]
pub struct ListedHome {
    pub name: String,
    #[serde(with = "exact_path")]
    pub path: PathBuf,
    pub in_use: bool,
}

/// Makes the home if it is new.
pub(in crate::sandbox) fn open(name: &ShortName) -> Outcome<DirInUse> {
    let home = KeptDir::at(KIND, name)?.open(0o700)?;
    // Some programs, such as gemini, take away the variable that names the user's git settings. Making a new file
    // follows no link, and leaves alone whatever has the name.
    if let Ok(mut config) = File::create_new(home.files.join(".gitconfig")) {
        writeln!(config, "[include]\n\tpath = {SETTINGS}/.gitconfig")
            .or_failed(format_args!("cannot use the home {name}"))?;
    }
    Ok(home)
}

pub fn list() -> Outcome<Vec<ListedHome>> {
    let mut homes = Vec::from_iter(KeptDir::all(KIND)?.iter().map(|home| ListedHome {
        name: Escaped(home.path.file_name().unwrap_or_default().as_encoded_bytes()).to_string(),
        path: home.files(),
        in_use: home.is_in_use(),
    }));
    homes.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(homes)
}

pub fn remove(name: &ShortName) -> Outcome {
    let home = KeptDir::at(KIND, name)?;
    if !home.path.exists() {
        return Err(Failure::bad_input(format!("cannot find the home {name}")).remedy("rootbound homes lists them"));
    }
    home.remove(&format!("the home {name}"))
}

/// ssh, Java and Maven ask `/etc/passwd` for the home, and not `HOME`. Beside a kept home the user's own is read-only, so
/// the sandbox has a copy of that file which names the kept one.
pub(in crate::sandbox) fn name_in_passwd(layout: &mut Layout<'_>) {
    let uid = rustix::process::geteuid().as_raw();
    layout.replace_file("/etc/passwd", |real| Some(with_home(&std::fs::read(real).ok()?, uid)));
}

fn with_home(passwd: &[u8], uid: u32) -> Vec<u8> {
    let uid = uid.to_string();
    let rewrite = |line: &[u8]| {
        let mut fields = Vec::from_iter(line.split(|&byte| byte == b':'));
        if let [_, _, id, _, _, home, _] = &mut fields[..]
            && *id == uid.as_bytes()
        {
            *home = HOME.as_bytes();
        }
        fields.join(&b':')
    };
    passwd
        .split_inclusive(|&byte| byte == b'\n')
        .flat_map(rewrite)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_own_line_names_the_kept_home() {
        let passwd = "root:x:0:0::/root:/bin/sh\nme:x:7:0::/home/me:/bin/sh\nbroken:7\n";
        assert_eq!(
            with_home(passwd.as_bytes(), 7),
            passwd.replace("/home/me", HOME).as_bytes()
        );
    }
}
