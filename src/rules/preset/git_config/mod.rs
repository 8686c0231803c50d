//! Decides whether one git config may replace another. It may if every difference is in a harmless setting, and
//! the remotes that it already has still lead where they did.
//!
//! `harmless` lists those settings. `routes` and `remotes` judge where a fetch or a push would go. `keys` carries single
//! keys from one config to another, and `commands` finds the files that a setting would run. `switches` has
//! the few settings that are harmless only in a new repository.

mod commands;
mod harmless;
mod keys;
mod remotes;
mod routes;
mod switches;

use crate::git::config::{self, Setting};
pub use commands::{CommandPath, command_paths};
pub use harmless::is_network_address;
pub use keys::{changed_settings, harmless_part, merge_git_configs, same_settings};
use routes::RouteChange;
pub use routes::{ConfigPast, Routes, check_arrival};
pub use switches::Switches;

/// The error says what is wrong with `new`.
pub fn check_git_config(old: &[u8], new: &[u8], past: &ConfigPast<'_>) -> Result<RouteChange, String> {
    // Git and the parser might disagree on where such a line ends.
    let has_stray_return = new
        .split(|&byte| byte == b'\r')
        .skip(1)
        .any(|rest| !rest.starts_with(b"\n"));
    if new.contains(&0) || has_stray_return {
        return Err("the new git config holds control characters".into());
    }
    let old = config::parse(old).ok_or("the present git config cannot be parsed")?;
    let new = config::parse(new).ok_or("the new git config cannot be parsed")?;
    keeps_other_settings(&old, &new)?;
    past.switches.check(&old, &new)?;
    let change = routes::check(&old, &new, past)?;
    remotes::check(&old, &new, &past.known)?;
    if !past.is_new_repository {
        remotes::no_new_fetch_into_branches(&old, &new)?;
    }
    Ok(change)
}

/// Whether `config` holds only harmless settings.
pub fn is_harmless_config(config: &[u8]) -> bool {
    check_git_config(config, b"", &ConfigPast::default()).is_ok()
}

/// What is not known to be harmless was written by the user. It must all stay, and in order, since the last one wins.
fn keeps_other_settings(old: &[Setting], new: &[Setting]) -> Result<(), String> {
    let old = not_harmless(old);
    let new = not_harmless(new);
    let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    // Where the lists first differ, the longer one has what was added or removed.
    let longer = if old.len() > new.len() { &old } else { &new };
    match longer.get(same) {
        None => Ok(()),
        Some((setting, problem)) => Err(format!("it changes {} in a git config, {problem}", setting.name())),
    }
}

fn not_harmless(settings: &[Setting]) -> Vec<(&Setting, &'static str)> {
    let with_problem = |setting| Some((setting, harmless::check(setting).err()?));
    settings.iter().filter_map(with_problem).collect()
}

#[cfg(test)]
mod tests;
