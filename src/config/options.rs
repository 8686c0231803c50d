//! Every option, declared once. A field here is a flag, a policy key and a word of fstab.
//!
//! An `Option` here is a setting that may really be absent, such as a log file. All others have their defaults filled in.

use std::path::PathBuf;
use std::str::FromStr;

use bytesize::ByteSize;
use clap::builder::{OsStringValueParser, TypedValueParser};
use nix::unistd::{Uid, User};

use super::network::NetworkOptions;
use super::values::{PathInRoot, RuleIn, ShortName, Variable};
use crate::contain::hard_links::HardLinkPolicy;
use crate::fs::{Cache, EscapingLinks, Feature};
use crate::rules::{Preset, RuleSet, check_pattern};
use crate::sys::backing::Owner;

/// The parser that merges all sources of options.
#[derive(clap::Parser)]
#[command(no_binary_name = true, disable_help_flag = true, args_override_self = true)]
pub struct AllOptions {
    #[command(flatten)]
    pub mount: MountOptions,
    #[command(flatten)]
    pub run: RunOptions,
}

/// The options of a mount.
#[derive(Clone, Debug, clap::Args)]
pub struct MountOptions {
    /// Read options from this TOML file
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,

    /// Leave the root untouched, and keep all changes in DIR
    #[arg(long, value_name = "DIR")]
    pub overlay: Option<PathBuf>,

    /// Refuse every change
    #[arg(long)]
    pub read_only: bool,

    /// Let no file in the mount be executed
    #[arg(long)]
    pub no_exec: bool,

    /// How much the kernel may cache
    #[arg(long, value_name = "MODE", default_value = "auto", ignore_case = true)]
    pub cache: Cache,

    /// Raise no inotify events in the mount for edits on the host
    #[arg(long)]
    pub no_events: bool,

    /// Fill the kernel's caches only as programs ask, and not ahead of them
    #[arg(long)]
    pub no_warming: bool,

    /// Enter other filesystems that are mounted inside the root
    #[arg(long)]
    pub cross_mounts: bool,

    /// What a change does to a file that also has a name outside the root, as in the stores of uv and pnpm
    #[arg(long, value_name = "POLICY", default_value = "copy", ignore_case = true)]
    pub hard_links: HardLinkPolicy,

    /// Another absolute name of the root, such as /workspace in a container (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Symlinks")]
    pub alias: Vec<PathBuf>,

    /// Allow absolute links to regular files beneath DIR, such as a venv's interpreter (repeatable)
    #[arg(long, value_name = "DIR", help_heading = "Symlinks")]
    pub allow_link_to: Vec<PathBuf>,

    /// What to do with links in the root that lead out of it
    #[arg(
        long,
        value_name = "POLICY",
        default_value = "deny",
        help_heading = "Symlinks",
        ignore_case = true
    )]
    pub escaping_links: EscapingLinks,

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
    #[arg(default_value = "none", hide_default_value = true, ignore_case = true)]
    pub preset: Preset,

    /// Let changes that the preset would refuse succeed in the mount, and keep them for `rootbound held`
    #[arg(long, help_heading = "Rules")]
    pub hold: bool,

    /// Keep what each change destroys, for `rootbound changes` and `rootbound undo`
    #[arg(long, help_heading = "Undo")]
    pub undo: bool,

    /// Keep nothing, also if a policy file or `agent` asks for it
    #[arg(long, help_heading = "Undo")]
    pub no_undo: bool,

    /// Record no change to matching paths, besides node_modules/, target/, .venv/ and __pycache__/ (repeatable)
    #[arg(long, value_name = "PATTERN", value_parser = check_pattern, help_heading = "Undo")]
    pub undo_skip: Vec<String>,

    /// How much to keep for one root. Old runs go when their room is needed [default: a tenth of the disk]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Undo")]
    pub undo_limit: Option<ByteSize>,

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
    #[arg(long, value_name = "FEATURE", help_heading = "Tuning", ignore_case = true)]
    pub without: Vec<Feature>,
}

/// What `run` takes besides the options of its mounts.
#[derive(Clone, Debug, clap::Args)]
pub struct RunOptions {
    /// Give the command DIR as well, contained like the root (repeatable)
    #[arg(long, value_name = "DIR", help_heading = "Sandbox")]
    pub add: Vec<PathBuf>,

    /// Like --add, but read-only; also takes a single file (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Sandbox")]
    pub add_ro: Vec<PathBuf>,

    /// Like --hide, for the root DIR alone (repeatable)
    #[arg(long, value_name = "DIR:PATTERN", help_heading = "Rules")]
    #[arg(value_parser = OsStringValueParser::new().try_map(RuleIn::parse))]
    pub hide_in: Vec<RuleIn>,

    /// Like --protect, for the root DIR alone (repeatable)
    #[arg(long, value_name = "DIR:PATTERN", help_heading = "Rules")]
    #[arg(value_parser = OsStringValueParser::new().try_map(RuleIn::parse))]
    pub protect_in: Vec<RuleIn>,

    /// If no root is named, take the top of the git work tree that the current directory is in
    #[arg(long, help_heading = "Sandbox")]
    pub whole_repository: bool,

    /// Keep the private home under this name, with its logins and caches
    #[arg(long, value_name = "NAME", help_heading = "Sandbox")]
    pub home: Option<ShortName>,

    /// Put a kept directory of native speed in the place of PATH in the root. The host does not see its files (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Sandbox")]
    #[arg(value_parser = OsStringValueParser::new().map(|path| PathInRoot(path.into())))]
    pub scratch: Vec<PathInRoot>,

    /// Pass an environment variable on, or set it; few pass otherwise (repeatable)
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Sandbox")]
    #[arg(value_parser = OsStringValueParser::new().try_map(Variable::parse))]
    pub env: Vec<Variable>,

    #[command(flatten)]
    pub network: NetworkOptions,

    /// Name the run, for `rootbound exec`, `rootbound stop` and the audit log
    #[arg(long, value_name = "NAME", help_heading = "Harnesses")]
    pub name: Option<ShortName>,

    /// Print nothing but rootbound's own failures, and ask nothing
    #[arg(long, help_heading = "Harnesses")]
    pub quiet: bool,

    /// Write how the run ended to FILE, as one JSON object
    #[arg(long, value_name = "FILE", help_heading = "Harnesses")]
    pub report: Option<PathBuf>,
}

impl MountOptions {
    /// Events take system calls that a read-only mount refuses. An overlay need not show the host's edits at all.
    pub fn raises_events(&self) -> bool {
        !self.no_events && !self.read_only && self.follows_host()
    }

    /// What is warmed must stay true by itself. And a look at another filesystem may hang.
    pub fn warms(&self) -> bool {
        !self.no_warming && self.cache != Cache::None && !self.cross_mounts && self.follows_host()
    }

    fn follows_host(&self) -> bool {
        self.overlay.is_none() && self.max_watches != Some(0) && !self.without.contains(&Feature::Inotify)
    }

    /// Beneath an overlay, or a read-only mount, the root does not change.
    pub fn records_changes(&self) -> bool {
        self.undo && !self.no_undo && !self.read_only && self.overlay.is_none()
    }

    pub fn rules(&self) -> RuleSet {
        RuleSet {
            hide: self.hide.clone(),
            protect: self.protect.clone(),
            preset: self.preset,
        }
    }
}

fn parse_size(text: &str) -> Result<ByteSize, &'static str> {
    // A bare `2` is far more likely a forgotten unit than two bytes.
    let size = text.trim().parse().ok().filter(|&size| size >= ByteSize::kib(1));
    size.ok_or("expected a size of at least 1KiB, such as 500MiB or 10GiB")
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
        let gid = match (gid, User::from_uid(Uid::from_raw(uid))) {
            (Some(gid), _) => number(gid)?,
            (None, Ok(Some(user))) => user.gid.as_raw(),
            (None, _) => uid,
        };
        Ok(Self { uid, gid })
    }
}
