//! What the user chooses, what follows from the root, and the answer that the rules give.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Rule;
use super::guard::RootSurvey;
use crate::sys::path::{Escaped, RelPath};

/// From least to most restricted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Restriction {
    /// Replaceable by a git config that differs only in harmless keys.
    GitConfig,
    Protected,
    Hidden,
}

/// What the rules say about a path, and which rule says it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub restriction: Restriction,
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

impl Restriction {
    pub fn by(self, rule: Rule) -> Ruling {
        Ruling {
            restriction: self,
            rule,
        }
    }
}

impl Ruling {
    pub fn hides(&self) -> bool {
        self.restriction == Restriction::Hidden
    }
}

impl RuleSet {
    /// The preset, and no patterns.
    pub fn agent() -> Self {
        Self {
            preset: Preset::Agent,
            ..Self::default()
        }
    }

    /// A line for each pattern that a shell would expand. Taken literally, as git takes it, it guards next to nothing.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let has_alternatives = |pattern: &&String| {
            let opened = pattern
                .match_indices('{')
                .filter(|(at, _)| !pattern[..*at].ends_with('\\'));
            opened
                .filter_map(|(at, _)| pattern[at..].split_once('}'))
                .any(|(inside, _)| inside.contains(','))
        };
        self.hide.iter().chain(&self.protect).filter(has_alternatives).map(|pattern| {
            let pattern = Escaped(pattern.as_bytes());
            format!("warning: the braces in '{pattern}' match only braces, as in git; give one pattern for each name, or write \\{{ if you mean them")
        })
    }
}

/// What follows from where the root lies, whatever the user chooses.
#[derive(Clone, Default)]
pub struct Site {
    /// The daemon's own files inside the root.
    pub own: Vec<(RelPath, Ruling)>,
    /// The root is itself a git directory.
    pub is_git_dir: bool,
    /// The mount holds what the preset would refuse. No reload changes that.
    pub holds: bool,
    /// Says which other paths the preset guards in this root.
    pub survey: Option<Arc<RootSurvey>>,
}
