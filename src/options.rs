//! The options of a mount. The command line, fstab, policy files and Docker volumes all fill this one type.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{OsStringValueParser, TypedValueParser};
use nix::unistd::{Uid, User};

use crate::backing::Owner;
use crate::fuse::Feature;
use crate::mirror::{Cache, EscapingLinks};
use crate::rules::{Preset, RuleSet, check_pattern};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct MountOptions {
    /// Read options from this TOML file
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,

    /// Set once the policy file has been merged in.
    #[arg(skip)]
    pub source: Option<crate::policy::Source>,

    /// Leave the root untouched, and keep all changes in DIR
    #[arg(long, value_name = "DIR")]
    pub overlay: Option<PathBuf>,

    /// Refuse every change
    #[arg(long)]
    pub read_only: bool,

    /// How much the kernel may cache [default: auto]
    #[arg(long, value_name = "MODE")]
    pub cache: Option<Cache>,

    /// Enter other filesystems that are mounted inside the root
    #[arg(long)]
    pub cross_mounts: bool,

    /// Another absolute name of the root, such as /workspace in a container (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Symlinks")]
    pub alias: Vec<PathBuf>,

    /// Allow absolute links to regular files beneath DIR, such as a venv's interpreter (repeatable)
    #[arg(long, value_name = "DIR", help_heading = "Symlinks")]
    pub allow_link_to: Vec<PathBuf>,

    /// What to do with links in the root that lead out of it [default: deny]
    #[arg(long, value_name = "POLICY", help_heading = "Symlinks")]
    pub escaping_links: Option<EscapingLinks>,

    /// Follow no link at all
    #[arg(long, help_heading = "Symlinks")]
    pub no_follow: bool,

    /// Make matching paths invisible, in gitignore syntax (repeatable)
    #[arg(long, value_name = "PATTERN", value_parser = check_pattern, help_heading = "Rules")]
    pub hide: Vec<String>,

    /// Make matching paths read-only, in gitignore syntax (repeatable)
    #[arg(long, value_name = "PATTERN", value_parser = check_pattern, help_heading = "Rules")]
    pub protect: Vec<String>,

    /// A ready-made set of rules [default: agent for run, otherwise none]
    #[arg(long, value_name = "NAME", help_heading = "Rules")]
    pub preset: Option<Preset>,

    /// Let other users in, with ordinary ownership and permissions
    #[arg(long, help_heading = "Users")]
    pub allow_other: bool,

    /// Show everything as owned by this user, and store everything as the root directory's owner
    #[arg(long, value_name = "UID[:GID]", help_heading = "Users")]
    pub as_user: Option<Owner>,

    /// Append the log to FILE
    #[arg(long, value_name = "FILE", help_heading = "Logging")]
    pub log_file: Option<PathBuf>,

    /// Append every refusal to FILE, as JSON Lines
    #[arg(long, value_name = "FILE", help_heading = "Logging")]
    pub audit_log: Option<PathBuf>,

    /// Watch at most N directories for changes [default: half of the user's inotify limit]
    #[arg(long, value_name = "N", help_heading = "Tuning")]
    pub max_watches: Option<usize>,

    /// Do without an optional kernel feature (repeatable)
    #[arg(long, value_name = "FEATURE", help_heading = "Tuning")]
    pub without: Vec<Feature>,
}

/// What `run` takes besides the options of its mounts.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RunOptions {
    /// Give the command DIR as well, contained like the root (repeatable)
    #[arg(long, value_name = "DIR", help_heading = "Sandbox")]
    pub add: Vec<PathBuf>,

    /// Like --add, but read-only (repeatable)
    #[arg(long, value_name = "DIR", help_heading = "Sandbox")]
    pub add_ro: Vec<PathBuf>,

    /// Cut the command off from the network, the host's loopback included
    #[arg(long, help_heading = "Sandbox")]
    pub no_network: bool,

    /// Pass an environment variable on, or set it; few pass otherwise (repeatable)
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Sandbox")]
    #[arg(value_parser = OsStringValueParser::new().try_map(Variable::parse))]
    pub env: Vec<Variable>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: OsString,
    /// Without one, the variable keeps the value that it has outside.
    pub value: Option<OsString>,
}

impl Variable {
    fn parse(text: OsString) -> Result<Self, &'static str> {
        let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let is_name = |name: &&OsStr| {
            !name.is_empty()
                && name
                    .as_bytes()
                    .iter()
                    .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let name = parts
            .next()
            .filter(is_name)
            .ok_or("expected NAME or NAME=VALUE, one variable at a time")?;
        Ok(Self {
            name: name.into(),
            value: parts.next().map(OsString::from),
        })
    }
}

impl RunOptions {
    /// These options on top of those of a policy file.
    pub fn over(self, file: Self) -> Self {
        Self {
            add: [file.add, self.add].concat(),
            add_ro: [file.add_ro, self.add_ro].concat(),
            no_network: self.no_network || file.no_network,
            env: [file.env, self.env].concat(),
        }
    }
}

impl MountOptions {
    /// These options on top of those of a policy file: single values win, and lists come last.
    pub fn over(self, file: Self) -> Self {
        Self {
            policy: self.policy,
            source: self.source,
            overlay: self.overlay.or(file.overlay),
            read_only: self.read_only || file.read_only,
            cache: self.cache.or(file.cache),
            cross_mounts: self.cross_mounts || file.cross_mounts,
            alias: [file.alias, self.alias].concat(),
            allow_link_to: [file.allow_link_to, self.allow_link_to].concat(),
            escaping_links: self.escaping_links.or(file.escaping_links),
            no_follow: self.no_follow || file.no_follow,
            hide: [file.hide, self.hide].concat(),
            protect: [file.protect, self.protect].concat(),
            preset: self.preset.or(file.preset),
            allow_other: self.allow_other || file.allow_other,
            as_user: self.as_user.or(file.as_user),
            log_file: self.log_file.or(file.log_file),
            audit_log: self.audit_log.or(file.audit_log),
            max_watches: self.max_watches.or(file.max_watches),
            without: [file.without, self.without].concat(),
        }
    }

    pub fn rules(&self) -> RuleSet {
        RuleSet {
            hide: self.hide.clone(),
            protect: self.protect.clone(),
            preset: self.preset.unwrap_or_default(),
        }
    }
}

impl FromStr for Owner {
    type Err = String;

    /// Without a GID, takes the user's primary group, or the same number if there is no such user.
    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| {
            let id = text.parse().ok().filter(|&id| id != u32::MAX);
            id.ok_or("expected a numeric UID or UID:GID, such as 1000:1000")
        };
        let (uid, gid) = text.split_once(':').map_or((text, None), |(uid, gid)| (uid, Some(gid)));
        let uid = number(uid)?;
        let primary = || {
            User::from_uid(Uid::from_raw(uid))
                .ok()
                .flatten()
                .map_or(uid, |user| user.gid.as_raw())
        };
        Ok(Self {
            uid,
            gid: gid.map(number).transpose()?.unwrap_or_else(primary),
        })
    }
}
