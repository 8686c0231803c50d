//! Finds the unreviewed versions of guarded files that the repositories of a root have.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::exposed::known_repositories;
use super::refs::{Holders, RefScan};
use super::wording;
use crate::changes::trust::{Trust, TrustRecords, WorkTrees};
use crate::contain::door::{Root, Visit, walk};
use crate::git::{FileVersion, GitPlaces, Repository};
use crate::rules::scan::{Finding, GitDirSearch, Problem, run_bounded};
use crate::rules::{Preset, RootConfig, RuleSet, Rules};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::RelPath;

/// How long all repositories together may take.
const GIT_TIME: Duration = Duration::from_secs(60);

/// Which repositories are looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// The root's own, and those that were there when a run last changed one. This takes no walk of the tree.
    Known,
    Everywhere,
}

/// One version of one file.
#[derive(Serialize, Deserialize)]
pub struct Unreviewed {
    /// The path in the root of its repository's first work tree, or of a repository that has none there.
    pub repository: RelPath,
    /// From the top of a work tree.
    pub file: RelPath,
    pub version: FileVersion,
    pub holders: Holders,
    /// Whether the host's git ignores that file for now.
    pub is_ignored: bool,
}

pub struct GitReview {
    pub(super) root: Root,
    pub(super) rules: Rules,
    root_path: RelPath,
    records: Option<Arc<TrustRecords>>,
    places: GitPlaces,
}

/// What a search has found: the versions, and for some repositories why there may be more.
#[derive(Default, Serialize, Deserialize)]
pub struct InGit {
    pub versions: Vec<Unreviewed>,
    pub unknown: Vec<(RelPath, String)>,
}

impl Unreviewed {
    /// In the root.
    pub fn path(&self) -> RelPath {
        self.repository.concat(&self.file)
    }
}

impl GitReview {
    /// The preset counts whether or not `config` has it, since it was a run's rules that let the content into git.
    pub fn new(root: &Root, config: &RootConfig) -> Outcome<Self> {
        let set = RuleSet {
            preset: Preset::Agent,
            ..config.rule_set.clone()
        };
        Ok(Self {
            root: root.clone(),
            rules: config.compile(set, Vec::new(), false).map_err(Failure::bad_input)?,
            root_path: config.scope.root.clone(),
            records: TrustRecords::existing(&config.survey)?,
            places: GitPlaces::whole_host()?,
        })
    }

    /// One for each path, and one for each repository of which nothing can be told.
    pub fn findings(&self, search: Search) -> Vec<Finding> {
        let found = self.find(search);
        let ignored = Vec::from_iter(found.versions.iter().filter(|it| it.is_ignored).map(Unreviewed::path));
        let mut by_path = BTreeMap::<RelPath, Holders>::new();
        for one in found.versions {
            by_path.entry(one.path()).or_default().extend(one.holders);
        }
        let finding = |(path, holders)| wording::finding(path, holders, ignored.contains(path));
        let mut findings = Vec::from_iter(by_path.iter().map(finding));
        findings.extend(found.unknown.iter().map(|(repository, why)| {
            let detail = format!("cannot tell what git would write here: {why}");
            Finding::new(Problem::Unreadable, repository, detail)
        }));
        findings
    }

    pub fn find(&self, search: Search) -> InGit {
        if self.records.is_none() {
            return InGit::default();
        }
        run_bounded(GIT_TIME, || self.find_unbounded(search)).unwrap_or_else(|why| InGit {
            versions: Vec::new(),
            unknown: vec![(RelPath::default(), why)],
        })
    }

    pub(super) fn find_unbounded(&self, search: Search) -> InGit {
        let mut found = InGit::default();
        for (place, tops) in self.repositories(search) {
            let mut ignored = std::collections::BTreeSet::new();
            let scanned = self.open(&place).and_then(|opened| {
                let Some((repository, trust)) = opened else {
                    return Ok(Default::default());
                };
                let work_trees = WorkTrees::new(&self.rules, &self.root, tops);
                let scanned = RefScan::new(self, &repository, &trust, &work_trees).run();
                ignored = self.marks(&repository, &trust).ignored_paths().unwrap_or_default();
                scanned
            });
            let (versions, unknown) = scanned.unwrap_or_else(|why| (Default::default(), Some(why)));
            found.unknown.extend(unknown.map(|why| (place.clone(), why)));
            for ((file, version), holders) in versions {
                let repository = place.clone();
                found.versions.push(Unreviewed {
                    is_ignored: ignored.contains(&file),
                    repository,
                    file,
                    version,
                    holders,
                });
            }
        }
        found
    }

    /// The repository at `place` with its record. `None` if no run has had to do with it, or with its original.
    pub(super) fn open(&self, place: &RelPath) -> Result<Option<(Repository<'static>, Arc<Trust>)>, String> {
        let (Some(records), Some((repository, _))) = (&self.records, self.repository_at(place)) else {
            return Ok(None);
        };
        match records.find_or_inherit(&repository) {
            Ok(trust) => Ok(trust.map(|trust| (repository, trust))),
            Err(errno) => Err(records.explain(&repository, errno)),
        }
    }

    /// Each repository once, by the place that stands for it, with its work trees in the root.
    fn repositories(&self, search: Search) -> Vec<(RelPath, Vec<RelPath>)> {
        let mut places = known_repositories(self.root.path());
        places.insert(RelPath::default());
        if search == Search::Everywhere {
            places.extend(self.walk());
        }
        let mut opened = Vec::from_iter(
            places
                .iter()
                .filter_map(|place| Some((place, self.repository_at(place)?))),
        );
        // The main work tree stands for a repository rather than a linked one, and any rather than the git directory.
        opened.sort_by_key(|(place, (repository, is_work_tree))| {
            (!is_work_tree, !place.is_root(), repository.is_linked())
        });
        let mut all = Vec::<(RelPath, Vec<RelPath>)>::new();
        let mut positions = foldhash::HashMap::default();
        for (place, (repository, is_work_tree)) in opened {
            let Ok(stat) = repository.common_dir().object().stat() else {
                continue;
            };
            let position = *positions.entry(stat.identity).or_insert(all.len());
            if position == all.len() {
                all.push((place.clone(), Vec::new()));
            }
            all[position].1.extend(is_work_tree.then(|| place.clone()));
        }
        all
    }

    /// The one whose work tree or git directory is at `place`, and whether it is the former.
    fn repository_at(&self, place: &RelPath) -> Option<(Repository<'static>, bool)> {
        match self.places.repository_at(&self.root_path.concat(place), &|_| false) {
            Some(repository) => Some((repository, true)),
            None => Some((Repository::if_whole(self.root.dir().descend(place).ok()?)?, false)),
        }
    }

    fn walk(&self) -> BTreeSet<RelPath> {
        let mut search = GitDirSearch::new(self.root.path());
        let Ok(()) = walk(self.root.dir(), |visit| {
            if let Visit::Entry { path, name, .. } = visit {
                search.visit(path, name);
            }
            Ok::<_, Infallible>(())
        });
        search.repositories
    }
}
