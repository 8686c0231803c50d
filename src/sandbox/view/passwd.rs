//! ssh, Java and Maven ask `/etc/passwd` for the home, and not `HOME`. Beside a kept home the user's own is read-only, so
//! the sandbox has a copy of that file which names the kept one.

use std::path::Path;

use super::kept_home::HOME;
use super::layout::{Layout, Shown};

pub fn name_kept_home(layout: &mut Layout<'_>) {
    if let Ok(real) = Path::new("/etc/passwd").canonicalize()
        && layout.shows_host(&real)
        && let Ok(text) = std::fs::read(&real)
    {
        let uid = rustix::process::geteuid().as_raw();
        layout.add_own(&real, Shown::Copy(with_home(&text, uid)));
    }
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
