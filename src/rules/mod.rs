//! Path rules: which names are hidden or protected. Pure: they are asked about a path at the time of access.

mod git_config;
mod patterns;
mod preset;

use std::fmt;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

pub use git_config::vet_git_config;
pub use patterns::check_pattern;
pub use preset::PRIVATE_PREFIX;

use crate::escape::Escaped;
use crate::name::RelPath;
use crate::tree::Kind;
use patterns::{Found, Patterns, fold};

/// How many repositories made through one mount are remembered.
const MAX_NEW_REPOSITORIES: usize = 1024;

/// From least to most restricted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    /// Replaceable by a git config that differs only in harmless keys.
    GitConfig,
    Protected,
    Hidden,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    Hide(String),
    Protect(String),
    Preset(&'static str),
    /// A file that the daemon itself depends on.
    Own(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub access: Access,
    pub rule: Rule,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    #[default]
    None,
    /// Hide secrets, and protect what tools on the host execute.
    Agent,
}

/// The rules that the user chooses, and may replace on a live mount.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleSet {
    pub hide: Vec<String>,
    pub protect: Vec<String>,
    pub preset: Preset,
}

/// What follows from where the root lies, whatever the user chooses.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The daemon's own files inside the root.
    pub own: Vec<(RelPath, Ruling)>,
    /// The root is itself a git directory.
    pub is_git_dir: bool,
}

pub struct Rules {
    set: RuleSet,
    site: Site,
    hide: Patterns,
    protect: Patterns,
    /// Work trees that were empty when a repository was made in them through the mount.
    new_repositories: RwLock<Vec<RelPath>>,
}

impl Rules {
    pub fn new(set: RuleSet, site: Site) -> Result<Self, String> {
        let (hide, protect) = (Patterns::new(&set.hide)?, Patterns::new(&set.protect)?);
        Ok(Self { set, site, hide, protect, new_repositories: RwLock::default() })
    }

    /// The rules that hold once the user has chosen `set` instead.
    pub fn replaced_by(&self, set: RuleSet) -> Result<Self, String> {
        let rules = Self::new(set, self.site.clone())?;
        rules.new_repositories.write().clone_from(&self.new_repositories.read());
        Ok(rules)
    }

    pub fn set(&self) -> &RuleSet {
        &self.set
    }

    pub fn is_empty(&self) -> bool {
        self.set.preset == Preset::None && self.hide.is_empty() && self.protect.is_empty() && self.site.own.is_empty()
    }

    /// The strictest rule for a `kind` of thing at `path`. `folds_case` is asked only if another spelling of
    /// the path is more restricted.
    pub fn ruling(&self, path: &RelPath, kind: Kind, folds_case: impl FnOnce() -> bool) -> Option<Ruling> {
        if self.is_empty() || path.is_root() {
            return None;
        }
        let exact = self.strictest(path, path.bytes(), kind, false);
        let spelling = fold(path.bytes());
        if *spelling == *path.bytes() && !self.spelling_may_differ(path) {
            return exact;
        }
        let access = |ruling: &Option<Ruling>| ruling.as_ref().map(|ruling| ruling.access);
        let folded = self.strictest(path, &spelling, kind, true);
        if access(&folded) > access(&exact) && folds_case() { folded } else { exact }
    }

    /// Notes that `.git` was made in the empty directory `work_tree`, so that a clone can check out its settings.
    pub fn note_new_repository(&self, work_tree: &RelPath) {
        let mut known = self.new_repositories.write();
        if self.set.preset == Preset::Agent && !work_tree.is_root() && known.len() < MAX_NEW_REPOSITORIES {
            known.push(work_tree.clone());
        }
    }

    pub fn note_removed_dir(&self, path: &RelPath) {
        self.new_repositories.write().retain(|work_tree| work_tree != path);
    }

    /// Whether some rule is not spelled in folded form. The preset's only such name, `HEAD`, is at the top.
    fn spelling_may_differ(&self, path: &RelPath) -> bool {
        self.hide.has_unfolded() || self.protect.has_unfolded() || !self.site.own.is_empty() || path.depth() == 1
    }

    fn strictest(&self, path: &RelPath, spelling: &[u8], kind: Kind, folded: bool) -> Option<Ruling> {
        let hide = self.hide.find(spelling, kind, folded);
        let protect = self.protect.find(spelling, kind, folded);
        let preset = (self.set.preset == Preset::Agent).then(|| {
            let is_new = || self.new_repositories.read().iter().any(|work_tree| path.starts_with(work_tree));
            preset::ruling(spelling, kind, preset::Context { folded, in_git_dir: self.site.is_git_dir }, is_new)
        });
        // A negated pattern makes an exception to the preset.
        let preset = preset
            .flatten()
            .filter(|ruling| !matches!(if ruling.access == Access::Hidden { &hide } else { &protect }, Found::Exempt));
        let hide = hide.into_ruling(Access::Hidden, Rule::Hide);
        let protect = protect.into_ruling(Access::Protected, Rule::Protect);
        [preset, protect, hide, self.own(spelling, kind, folded)]
            .into_iter()
            .flatten()
            .max_by_key(|ruling| ruling.access)
    }

    fn own(&self, spelling: &[u8], kind: Kind, folded: bool) -> Option<Ruling> {
        let beneath = |path: &[u8], top: &[u8]| matches!(path.strip_prefix(top), Some([] | [b'/', ..]));
        self.site.own.iter().find_map(|(own, ruling)| {
            let own = if folded { fold(own.bytes()) } else { own.bytes().into() };
            if beneath(spelling, &own) {
                return Some(ruling.clone());
            }
            (kind == Kind::Link && beneath(&own, spelling))
                .then(|| Ruling { access: Access::Protected, ..ruling.clone() })
        })
    }
}

impl Rule {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Hide(_) | Self::Protect(_) => "do it on the host, or change the rule",
            Self::Preset(_) => "do it on the host, or exempt the path: --hide '!PATH' or --protect '!PATH'",
            Self::Own(_) => "do it on the host",
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hide(pattern) => write!(f, "--hide {}", Escaped(pattern.as_bytes())),
            Self::Protect(pattern) => write!(f, "--protect {}", Escaped(pattern.as_bytes())),
            Self::Preset(what) => write!(f, "preset agent: {what}"),
            Self::Own(what) => write!(f, "built-in: {what}"),
        }
    }
}

#[cfg(test)]
mod tests;
