//! The rules that a plan must pass, and where its links may lead.

use crate::changes::{Item, SourceLayer};
use crate::contain::door::Root;
use crate::rules::guard::{self, AccessChange};
use crate::rules::{Preset, Restriction, RootConfig, Rule, RuleSet, Rules, Ruling};
use crate::sys::backing::Kind;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::RelPath;
use crate::sys::privilege::is_privileged;

pub struct Policy {
    pub(super) root: Root,
    pub(super) config: RootConfig,
    /// A change must pass each of these, so an exception in one lifts nothing of another.
    pub(super) sources: Vec<RuleSource>,
    /// Whether a mount with `--hold` may have had a part in the changes.
    pub(super) has_held: bool,
    pub can_chown: bool,
}

/// The rules of the command line, or of one mount.
pub(super) struct RuleSource {
    pub set: RuleSet,
    pub rules: Rules,
    /// Set if these rules were read from an overlay directory, where they may be outdated or forged.
    pub recorded: Option<Recorded>,
}

/// What it takes to let the command line make exceptions to recorded rules.
pub(super) struct Recorded {
    /// The recorded rules as they are with `--hold`, if a mount has used that.
    holding: Option<Rules>,
    /// The recorded rules without the preset.
    patterns: Rules,
    /// The preset with the command line's patterns, which shows what the user has exempted from it.
    pub exceptions: Rules,
}

impl Policy {
    /// It has no rules yet, not even those in `config`.
    pub fn new(root: &Root, mut config: RootConfig, has_held: bool) -> Self {
        // A link lands as it is written. On the host an alias may name something else, and the real path is the root.
        config.scope.aliases.clear();
        config.scope.root_is_mount = true;
        Self {
            root: root.clone(),
            config,
            sources: Vec::new(),
            has_held,
            can_chown: is_privileged(),
        }
    }

    /// Adds the rules of the command line. With `holds`, the preset refuses nothing that a review may let through.
    pub fn add_given(&mut self, holds: bool) -> Outcome {
        let added = self.add(self.config.rule_set.clone(), self.config.own_files.clone(), holds);
        added.map_err(Failure::bad_input)
    }

    /// Adds the rules of a mount, with its `own` files in the root.
    pub fn add(&mut self, set: RuleSet, own: Vec<(RelPath, Ruling)>, holds: bool) -> Result<(), String> {
        self.sources.push(RuleSource {
            rules: self.config.compile(set.clone(), own, holds)?,
            recorded: None,
            set,
        });
        Ok(())
    }

    /// The same for rules that an overlay directory records.
    pub fn add_recorded(&mut self, set: &RuleSet, own: &[(RelPath, Ruling)]) -> Result<(), String> {
        let with_preset = |preset, set: &RuleSet| RuleSet { preset, ..set.clone() };
        let compile = |set, holds| self.config.compile(set, own.to_vec(), holds);
        let exceptions = with_preset(Preset::Agent, &self.config.rule_set);
        let recorded = Recorded {
            holding: self.has_held.then(|| compile(set.clone(), true).ok()).flatten(),
            patterns: compile(with_preset(Preset::None, set), false)?,
            exceptions: self.config.compile(exceptions, Vec::new(), false)?,
        };
        self.sources.push(RuleSource {
            set: set.clone(),
            rules: compile(set.clone(), false)?,
            recorded: Some(recorded),
        });
        Ok(())
    }

    /// Whether some rule covers a file at `path`.
    pub fn is_ruled(&self, path: &RelPath) -> bool {
        let covers = |source| self.ruling(source, path, Kind::File, false).is_some();
        self.sources.iter().any(covers)
    }

    pub fn is_hidden(&self, item: &Item) -> bool {
        let hides = |source| self.hides(source, &item.at, item.stat.kind(), false);
        self.sources.iter().any(hides)
    }

    /// Whether showing `item` of the root at `path` would take it out from under a rule that hides it.
    pub fn would_reveal(&self, item: &Item, path: &RelPath) -> bool {
        let reveals = |source| self.reveals(source, item, path, false);
        self.sources.iter().any(reveals)
    }

    /// The same for one source of rules. `is_checkout` is as for [`Self::ruling`].
    pub(super) fn reveals(&self, source: &RuleSource, item: &Item, path: &RelPath, is_checkout: bool) -> bool {
        item.layer == SourceLayer::Root
            && self.hides(source, &item.at, item.stat.kind(), false)
            && !self.hides(source, path, item.stat.kind(), is_checkout)
    }

    fn hides(&self, source: &RuleSource, path: &RelPath, kind: Kind, is_checkout: bool) -> bool {
        let ruling = self.ruling(source, path, kind, is_checkout);
        ruling.is_some_and(|ruling| ruling.restriction == Restriction::Hidden)
    }

    /// If `new` is a link from `path` into a package directory, guards what it leads to, in later mounts too. The error
    /// is a file with settings that lies there already.
    pub(super) fn admit_link(&self, path: &RelPath, new: &Item) -> Result<(), RelPath> {
        let survey = &self.config.survey;
        match &new.link {
            Some(text) if self.has_preset() && survey.may_expose_packages(path, text) => {
                survey.admit_link(&self.root, path, text, RelPath::clone)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has_preset(&self) -> bool {
        self.sources.iter().any(|source| source.set.preset == Preset::Agent)
    }

    /// What `source` says of a `kind` of thing at `path`. `is_checkout` says that a new repository brings it as its own.
    pub(super) fn ruling(&self, source: &RuleSource, path: &RelPath, kind: Kind, is_checkout: bool) -> Option<Ruling> {
        let ruling = guard::ruling(&source.rules, &self.root, path, kind, || is_checkout)?;
        let Some(recorded) = &source.recorded else {
            return Some(ruling);
        };
        // A holding mount keeps guarded files out of the upper layer, and lets the directories for them in.
        if let (Kind::Dir, Some(holding)) = (kind, &recorded.holding) {
            self.ask(holding, path, kind)?;
        }
        // The preset grows from release to release, so an overlay may hold a path that it did not guard at the time. An
        // exception on the command line therefore lifts the recorded preset. It never lifts a recorded pattern, which
        // means today what it meant then. A path can be both hidden and protected, and an exception may lift only one.
        let by_preset = match self.ask(&recorded.exceptions, path, kind) {
            Some(remaining) if remaining.restriction < ruling.restriction => Some(remaining),
            Some(_) => Some(ruling),
            None => None,
        };
        let both = by_preset.into_iter().chain(self.ask(&recorded.patterns, path, kind));
        both.max_by_key(|ruling| ruling.restriction)
    }

    /// The rule against giving the directory at `path` the mode, owner and ACLs of `new` in place of those of `old`.
    pub(super) fn rule_on_access(&self, rules: &Rules, path: &RelPath, old: &Item, new: &Item) -> Option<Rule> {
        let change = match old.has_owner_and_acls_of(new, self.can_chown) {
            true => AccessChange::Mode(new.stat.mode),
            false => AccessChange::OwnerOrAcl,
        };
        guard::rule_on_access(rules, &self.root, path, &old.stat, change, |_| false)
    }

    /// What `rules` say of a `kind` of thing at `path` that no new repository brings as its own.
    pub(super) fn ask(&self, rules: &Rules, path: &RelPath, kind: Kind) -> Option<Ruling> {
        guard::ruling(rules, &self.root, path, kind, || false)
    }
}
