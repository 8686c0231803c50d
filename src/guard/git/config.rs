//! A git config can name programs to run, so callers cannot write to one. Git needs to change it all the same. It does
//! that by renaming a new file onto it, which is the moment to look at the content.

use rustix::io::Errno;

use crate::access::{Approval, Dir, Named};
use crate::backing::Stat;
use crate::error::{Reason, Result};
use crate::path::Name;
use crate::rules::{PRIVATE_PREFIX, check_git_config};

pub const MAX_CONFIG: u64 = 1 << 20;

/// Approves renaming `new` onto `config` if only harmless settings differ. What lands is a copy of what was checked.
pub fn approve_replacing(config: &Named<'_>, new: &Named<'_>) -> Result<Approval> {
    let content = read(&new.parent.dir, new.name)?;
    check_change(config, &content)?;
    // The rules hide every name with this prefix, so no caller can open the copy before it lands.
    let staged = format!("{PRIVATE_PREFIX}{}", crate::sys::random_hex::<8>()?);
    Ok(Approval::Copy(content, Name::new(staged.as_bytes())?.to_buf()))
}

/// Whether `config` may get the content `new`, which is empty for a removal.
pub fn check_change(config: &Named<'_>, new: &[u8]) -> Result<()> {
    let old = match read(&config.parent.dir, config.name) {
        Err(Errno::NOENT) => Vec::new(),
        old => old?,
    };
    check_git_config(&old, new).map_err(|problem| Reason::GitConfig(problem).at(config.path()).into())
}

/// Whether the config `name` holds only harmless settings, so that it may move with its repository.
pub fn is_harmless(dir: &Dir, name: Name<'_>) -> bool {
    read(dir, name).is_ok_and(|config| check_git_config(&config, b"").is_ok())
}

/// Git flips the owner's execute bit of a new config, to find out whether the filesystem keeps modes.
pub fn is_mode_probe(config: &Stat, mode: Option<u32>) -> bool {
    mode.is_some_and(|mode| (mode ^ config.mode) & !0o100 == 0)
}

fn read(dir: &Dir, name: Name<'_>) -> rustix::io::Result<Vec<u8>> {
    dir.pin(name)?.read_all(MAX_CONFIG)
}
