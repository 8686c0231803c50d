//! Warnings about options that are allowed, and seldom meant.

use std::path::Path;

use super::grants::{Grants, Role, overlap};
use super::home::Home;
use crate::config::MountOptions;
use crate::sys::path::Escaped;

/// Places in a home from which the host takes commands, beyond those that the preset knows from projects.
const RUN_FROM: [&str; 9] = [
    ".bashrc.d",
    ".cargo/bin",
    ".config/autostart",
    ".config/fish",
    ".config/git",
    ".config/nvim",
    ".config/opencode",
    ".config/systemd",
    ".local/bin",
];

pub fn of(grants: &Grants, home: &Home, options: &MountOptions) -> Vec<String> {
    let added = || grants.iter().filter(|grant| grant.role == Role::Added);
    let mut cautions = Vec::new();
    for grant in added().filter(|grant| grant.writable && steers_the_host(&grant.path, home)) {
        cautions.push(format!(
            "warning: programs on the host run what they find in {}, and the command can write there\n  \
             give it with --add-ro, or keep an agent's own settings with --home NAME",
            Escaped::path(&grant.path)
        ));
    }
    let mut patterns = options.hide.iter().chain(&options.protect);
    if let (Some(exception), Some(_)) = (patterns.find(|it| it.starts_with('!')), added().next()) {
        cautions.push(format!(
            "'{}' makes an exception in every root; --hide-in and --protect-in take DIR:PATTERN for one",
            Escaped(exception.as_bytes())
        ));
    }
    cautions
}

fn steers_the_host(dir: &Path, home: &Home) -> bool {
    dir.starts_with(&home.path) && RUN_FROM.iter().any(|known| overlap(dir, &home.path.join(known)))
}
