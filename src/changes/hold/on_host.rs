//! A root's held changes as its user meets them on the host, with or without a mount.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entries::Entries;
use super::host::Host;
use super::{HeldChange, HeldFiles, HeldPlaces, Holding};
use crate::changes::store::RootStores;
use crate::changes::trust::TrustRecords;
use crate::contain::door::Root;
use crate::git::GitPlaces;
use crate::rules::guard::RuleGuard;
use crate::rules::scan::{self, Finding, Problem};
use crate::rules::{Preset, RootConfig};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::{Escaped, Selection};

/// `review` lists and drops the changes, `shown` remembers what the user has seen of them, and `accept` writes them.
pub struct HeldReview {
    pub(super) holding: Holding,
    pub(super) host: Arc<Host>,
    pub(super) store: Arc<HeldFiles>,
    pub(super) entries: Entries,
    pub(super) config: RootConfig,
}

impl HeldReview {
    /// The store of `root`. `None` if no mount has ever held changes for it.
    pub fn store_of(root: &Path) -> Outcome<Option<HeldFiles>> {
        match RootStores::find(root)?.map(|stores| stores.held()) {
            Some(dir) if dir.exists() => HeldFiles::open(&dir).map(Some),
            _ => Ok(None),
        }
    }

    /// For changes to `root` that are in `store`.
    pub fn new(root: Root, store: HeldFiles, mut config: RootConfig) -> Outcome<Self> {
        let root = Arc::new(root);
        config.rule_set.preset = Preset::Agent;
        // A link lands as it is written. On the host an alias may name something else, and the real path is the root.
        config.scope.aliases.clear();
        config.scope.root_is_mount = true;

        let what = format!("cannot read {}", Escaped::path(root.path()));
        let guard = RuleGuard::new(
            root.clone(),
            config.rules(true)?,
            config.survey.clone(),
            config.scope.clone(),
            None,
        );
        let guard = Arc::new(guard.or_failed(&what)?);
        let git = GitPlaces::whole_host()?;
        let trust = TrustRecords::open(&config.survey)?;
        let places = HeldPlaces { store, git, trust };
        let holding = Holding::new(root, places, guard, config.scope.clone(), None, false);
        let holding = holding.or_failed(&what)?;
        // A full disk must not keep the user from a review. No mount starts before this has been done.
        let _ = holding.entries.adopt();
        Ok(Self {
            host: holding.entries.host.clone(),
            store: holding.entries.store.clone(),
            entries: holding.entries.clone(),
            holding,
            config,
        })
    }

    pub fn root(&self) -> &Path {
        self.host.root.path()
    }

    pub fn how_to_review(&self) -> String {
        self.holding.how_to_review()
    }

    /// What `check` says of each change that waits.
    pub fn waiting(&self) -> Outcome<Vec<Finding>> {
        let how = self.holding.how_to_review();
        let held =
            |change: &HeldChange| Finding::new(Problem::Held, &change.path, format!("a change to it is held; {how}"));
        Ok(self.changes(&Selection::default())?.iter().map(held).collect())
    }

    /// The hidden files that the host's git would commit. The process must have one thread.
    pub fn exposed_secrets(&self) -> Outcome<Vec<Finding>> {
        let mut findings = scan::check(&self.host.root, &self.config, Vec::new(), || ())?;
        findings.retain(|finding| matches!(finding.kind, Problem::SecretInIndex | Problem::SecretNotIgnored));
        Ok(findings)
    }
}

/// The nearest of `dir` and the directories above it for which changes have been held.
pub fn holding_root_around(dir: &Path) -> Option<PathBuf> {
    RootStores::root_around(dir, RootStores::held)
}
