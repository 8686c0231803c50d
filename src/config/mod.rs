//! Every source of options, resolved into one [`Config`] of plain data.
//!
//! Every source of options is first turned into command-line flags: a policy file by `policy_file`, the words of fstab
//! by `fstab`, and the options of a Docker volume by `volume`. One parser then reads all the flags, in rising order of
//! precedence, into a [`Config`]. So an option is declared once, in `options`. Only a volume takes fewer: `volume`
//! lists those.
//!
//! [`Config::for_root`] then says what the options mean for one directory, and [`PolicySource`] is what a live mount
//! remembers in order to resolve them again. This folder reads policy files and resolves paths. It writes nothing.

mod comma_list;
pub mod fstab;
mod given;
mod network;
mod options;
mod policy_file;
mod profiles;
mod reload;
mod root;
mod values;
pub mod volume;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::Parser;

pub use crate::fs::Feature;
pub use given::GivenFlags;
pub use network::SocketName;
pub use options::{MountOptions, RunOptions};
pub use profiles::Agent;
pub use reload::PolicySource;
pub use root::{own_file, refuse_link_on_the_way};
pub use values::{RuleIn, ShortName, Variable};

use crate::net::HostRule;
use crate::rules::{Rules, Site};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, absolute_spelling, real_location};
use options::AllOptions;
use policy_file::PolicyFile;
use reload::RunningNetwork;

/// The flag that a sandbox starts from. Both the policy file and the command line override it.
const SANDBOX_DEFAULT: &str = "--preset=agent";

/// All options, merged from every source, with defaults filled in, and checked as far as that needs no root.
#[derive(Clone, Debug)]
pub struct Config {
    pub mount: MountOptions,
    pub run: RunOptions,
    /// What `reload` needs to resolve the rules again. `None` without a policy file.
    pub policy: Option<PolicySource>,
    /// The hosts that the policy file allows, which a reload replaces, and those that the other sources allow.
    pub file_hosts: Vec<HostRule>,
    pub fixed_hosts: Vec<HostRule>,
}

impl Config {
    /// Resolves command-line `flags`, together with the policy file that they name. Each is one argument, as in
    /// `--read-only` or `--hide=*.db`.
    pub fn resolve(flags: &[OsString]) -> Outcome<Self> {
        Self::resolve_over(Vec::new(), flags)
    }

    /// Like [`Self::resolve`], with the defaults of `run`, and then those of `agent`.
    pub fn resolve_for_sandbox(agent: Option<Agent>, flags: &[OsString]) -> Outcome<Self> {
        let mut defaults = vec![SANDBOX_DEFAULT.into()];
        if let Some(agent) = agent {
            defaults.extend(PolicyFile::parse(Path::new("the built-in policy"), agent.policy())?.flags);
        }
        Self::resolve_over(defaults, flags)
    }

    /// The file that `flags` name with `--report`, for when they cannot be resolved.
    pub fn report_in(flags: &[OsString]) -> Option<PathBuf> {
        parse(&[], &[], flags).ok()?.run.report
    }

    fn resolve_over(mut defaults: Vec<OsString>, flags: &[OsString]) -> Outcome<Self> {
        let given = parse(&[], &[], flags)?.mount;
        let path = given.policy.as_deref().map(real_location).transpose()?;
        let file = path.as_deref().map(PolicyFile::read).transpose()?.unwrap_or_default();
        defaults.retain(|flag| !file.turned_off.contains(flag));
        let AllOptions { mount, run } = parse(&defaults, &file.flags, flags)?;
        check(&mount)?;
        run.network.check()?;
        let without_file = parse(&defaults, &[], flags)?.run.network;
        let policy = path.map(|path| PolicySource {
            file: path,
            hide: given.hide,
            protect: given.protect,
            preset: has_option(flags, "--preset=").then_some(given.preset),
            sandbox: None,
            fixed: file.fixed,
            network: Some(RunningNetwork {
                mode: run.network.mode(),
                is_chosen: without_file.network.is_some(),
            }),
        });
        Ok(Self {
            file_hosts: parse(&[], &file.flags, &[])?.run.network.rules(),
            fixed_hosts: without_file.rules(),
            mount,
            run,
            policy,
        })
    }

    /// Hides `pattern` as well, as if it ended the command line, so that it outlasts a reload.
    pub fn hide_also(&mut self, pattern: String) {
        if let Some(source) = &mut self.policy {
            source.hide.push(pattern.clone());
        }
        self.mount.hide.push(pattern);
    }

    /// Adds the patterns that are for the real path `root` alone, in the same way.
    pub fn add_rules_for(&mut self, root: &Path) {
        for rule in self.run.hide_in.clone().into_iter().filter(|rule| rule.is_for(root)) {
            self.hide_also(rule.pattern);
        }
        for rule in self.run.protect_in.iter().filter(|rule| rule.is_for(root)) {
            if let Some(source) = &mut self.policy {
                source.protect.push(rule.pattern.clone());
            }
            self.mount.protect.push(rule.pattern.clone());
        }
    }

    /// The files that the options name and that rootbound depends on, each with what it is.
    pub fn named_files(&self) -> impl Iterator<Item = (&Path, &'static str)> {
        let files = [
            (&self.mount.audit_log, "audit log"),
            (&self.mount.log_file, "log file"),
            (&self.mount.policy, "policy file"),
            (&self.run.report, "report"),
        ];
        files
            .into_iter()
            .filter_map(|(path, what)| Some((path.as_deref()?, what)))
    }
}

/// Merges the three sources. The parser lets a later flag replace a single value, and adds it to the end of a list.
fn parse(defaults: &[OsString], file: &[OsString], command_line: &[OsString]) -> Outcome<AllOptions> {
    let mut flags = [defaults, file].concat();
    // `--no-network` and `--no-undo` win over their opposites, since the keys of a file have no order. Only the command
    // line takes one back: a file's `--no-network` with any `--network`, and `--no-undo` with a later `--undo`.
    if has_option(command_line, "--network=") {
        flags.retain(|flag| flag != "--no-network");
    }
    flags.extend_from_slice(command_line);
    let last_on_undo = command_line
        .iter()
        .rfind(|flag| *flag == "--undo" || *flag == "--no-undo");
    if last_on_undo.is_some_and(|flag| flag == "--undo") {
        flags.retain(|flag| flag != "--no-undo");
    }
    AllOptions::try_parse_from(flags).map_err(|error| {
        // The rest of clap's message is about a command line, which the flags may never have been on.
        let message = error.to_string();
        let cause = message.split("\n\n").next().unwrap_or_default();
        Failure::bad_input(cause.trim_start_matches("error: "))
    })
}

fn has_option(flags: &[OsString], start: &str) -> bool {
    flags.iter().any(|flag| flag.as_bytes().starts_with(start.as_bytes()))
}

/// The checks that the parser of a single value cannot make, or that must give the same words for every source.
fn check(options: &MountOptions) -> Outcome {
    for alias in &options.alias {
        let is_usable = alias.is_absolute() && absolute_spelling(alias).is_some_and(|spelled| !spelled.is_root());
        if !is_usable {
            let alias = Escaped::path(alias);
            let message = format!("--alias {alias} must be an absolute path without .., and not /");
            return Err(Failure::bad_input(message));
        }
    }
    for dir in &options.allow_link_to {
        if !dir.is_absolute() || absolute_spelling(dir).is_none() {
            let dir = Escaped::path(dir);
            let message = format!("--allow-link-to {dir} must be an absolute path without ..");
            return Err(Failure::bad_input(message));
        }
    }
    // Patterns that are each valid can still be too much together.
    let site = Site {
        holds: options.hold,
        ..Site::default()
    };
    Rules::new(options.rules(), site).map_err(Failure::bad_input)?;
    Ok(())
}

#[cfg(test)]
mod tests;
