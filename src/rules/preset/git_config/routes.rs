//! Where a config sends a fetch or a push. The user's next `git push` must not go elsewhere under a name that they
//! know, nor to a repository on this machine, whose hooks it would run.
//!
//! Removing a remote and adding it again takes two changes, each of which looks harmless. So a change is also compared
//! with what the config has lost before.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::harmless::is_network_address;
use crate::git::config::{self, Setting};
use crate::sys::path::{Escaped, exact_path};
use crate::sys::sha256;

/// What can be sent somewhere. The names of the variants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum RouteKind {
    Remote,
    Submodule,
    BranchRemote,
    BranchPushRemote,
    PushDefault,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct RouteName {
    kind: RouteKind,
    #[serde(with = "exact_path::bytes")]
    name: Vec<u8>,
}

/// For each remote and submodule, a digest of its URLs, `mirror` and push refspecs. A branch has the digest of its remote,
/// so that renaming that changes nothing. A URL may hold a token, which a digest does not show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(RouteName, String)>", into = "Vec<(RouteName, String)>")]
pub struct Routes(BTreeMap<RouteName, String>);

/// `None` stands for a test that no name passes.
type NameTest<'a> = Option<Box<dyn Fn(&[u8]) -> bool + 'a>>;

/// What is known of a config besides its text.
#[derive(Default)]
pub struct ConfigPast<'a> {
    /// The routes that callers have taken out of it, and those in the other configs of its repository.
    pub known: Routes,
    /// The routes that this mount's callers have put in. The user does not rely on those yet.
    pub own: Routes,
    /// A caller is making this repository, as by a clone from a path, and no review is to be had.
    pub is_new_repository: bool,
    /// It is a `config.worktree`, whose routes would add to those of the repository's config.
    pub is_of_worktree: bool,
    /// Whether the host's repository had no such branch when the mount began.
    pub is_new_branch: NameTest<'a>,
    /// Whether git would take a name for the path of a repository, if no remote had it.
    pub is_repository_path: NameTest<'a>,
    pub switches: super::Switches,
}

/// What a harmless change does to the routes of a config.
#[derive(Default)]
pub struct RouteChange {
    /// Those that it takes out, other than the callers' own that no branch follows.
    pub lost: Routes,
    /// The callers' own, afterwards.
    pub own: Routes,
}

impl Routes {
    /// A branch may name one of the `known` remotes too.
    pub fn of(settings: &[Setting], known: &Self) -> Self {
        let mut texts = BTreeMap::<RouteName, Vec<u8>>::new();
        for setting in settings {
            if let Some(name) = route_name(setting).filter(RouteName::has_urls) {
                let line = [setting.key.as_bytes(), b"=", setting.text(), b"\n"].concat();
                texts.entry(name).or_default().extend(line);
            }
        }
        let mut routes = Self(texts.into_iter().map(|(name, text)| (name, sha256(&text))).collect());
        for setting in settings {
            if let Some(name) = route_name(setting).filter(|name| !name.has_urls()) {
                let remote = routes.of_remote(setting.text()).or(known.of_remote(setting.text()));
                let route = remote.cloned().unwrap_or_else(|| sha256(setting.text()));
                routes.0.insert(name, route);
            }
        }
        routes
    }

    /// Adds those of `other`, which prevail.
    pub fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn remote_names(&self) -> impl Iterator<Item = &[u8]> {
        let remotes = self.0.keys().filter(|route| route.kind == RouteKind::Remote);
        remotes.map(|route| &route.name[..])
    }

    pub fn has_remote(&self, name: &[u8]) -> bool {
        self.of_remote(name).is_some()
    }

    fn of_remote(&self, name: &[u8]) -> Option<&String> {
        self.0.get(&RouteName {
            kind: RouteKind::Remote,
            name: name.to_vec(),
        })
    }
}

impl From<Vec<(RouteName, String)>> for Routes {
    fn from(routes: Vec<(RouteName, String)>) -> Self {
        Self(routes.into_iter().collect())
    }
}

impl From<Routes> for Vec<(RouteName, String)> {
    fn from(routes: Routes) -> Self {
        routes.0.into_iter().collect()
    }
}

impl RouteName {
    fn has_urls(&self) -> bool {
        matches!(self.kind, RouteKind::Remote | RouteKind::Submodule)
    }

    fn passes(&self, test: &NameTest<'_>) -> bool {
        test.as_ref().is_some_and(|test| test(&self.name))
    }

    fn redirected(&self) -> String {
        let name = Escaped(&self.name);
        match self.kind {
            RouteKind::Remote => format!("it changes the URL of the remote {name}, or what is pushed to it"),
            RouteKind::Submodule => format!("it changes the URL of the submodule {name}"),
            RouteKind::BranchRemote | RouteKind::BranchPushRemote => {
                format!("it gives the existing branch {name} another remote")
            }
            RouteKind::PushDefault => "it changes remote.pushdefault, and so where every branch is pushed".into(),
        }
    }
}

/// The routes of a config before and after a change.
struct Comparison<'a> {
    old: Routes,
    new: Routes,
    settings: &'a [Setting],
    past: &'a ConfigPast<'a>,
}

/// The error says what is wrong with `new`.
pub fn check(old: &[Setting], new: &[Setting], past: &ConfigPast<'_>) -> Result<RouteChange, String> {
    let old = Routes::of(old, &past.known);
    // While git renames a remote, the branches still have its old name.
    let mut nameable = past.known.clone();
    nameable.add(old.clone());
    let comparison = Comparison {
        new: Routes::of(new, &nameable),
        old,
        settings: new,
        past,
    };
    comparison.check()
}

/// Whether the config `text` may move to the place of one that had the `known` routes.
pub fn check_arrival(text: &[u8], known: Routes) -> Result<(), String> {
    let settings = config::parse(text).ok_or("its git config cannot be parsed")?;
    let past = ConfigPast {
        known,
        is_new_branch: Some(Box::new(|_| true)),
        ..ConfigPast::default()
    };
    check(&[], &settings, &past).map(drop)
}

impl Comparison<'_> {
    fn check(&self) -> Result<RouteChange, String> {
        let mut change = RouteChange::default();
        for (name, route) in &self.new.0 {
            if self.old.0.get(name) != Some(route) {
                self.check_new(name, route)?;
            }
            if self.relied_on(name).is_none() {
                change.own.0.insert(name.clone(), route.clone());
            }
        }
        for (name, route) in &self.old.0 {
            let follows_it = |setting: &Setting| follows_remote(setting) && setting.text() == name.name;
            if self.new.0.contains_key(name) || (self.is_own(name) && !self.settings.iter().any(follows_it)) {
                continue;
            }
            if name.kind == RouteKind::Remote && name.passes(&self.past.is_repository_path) {
                let name = Escaped(&name.name);
                return Err(format!(
                    "it removes the remote {name}, and git would then take the file {name} for a repository"
                ));
            }
            change.lost.0.insert(name.clone(), route.clone());
        }
        Ok(change)
    }

    fn is_own(&self, name: &RouteName) -> bool {
        self.old.0.contains_key(name) && self.old.0.get(name) == self.past.own.0.get(name)
    }

    /// Where the user expects `name` to lead.
    fn relied_on(&self, name: &RouteName) -> Option<&String> {
        if self.is_own(name) {
            return None;
        }
        self.old.0.get(name).or(self.past.known.0.get(name))
    }

    fn check_new(&self, name: &RouteName, route: &String) -> Result<(), String> {
        if self.past.is_of_worktree {
            return Err("it changes a remote in the config of a worktree".into());
        }
        let is_harmless = match self.relied_on(name) {
            Some(expected) => expected == route,
            None if self.past.is_new_repository || self.is_renamed(name, route) => true,
            None if name.has_urls() => return self.check_new_remote(name),
            None => self.may_follow(name, route),
        };
        if is_harmless { Ok(()) } else { Err(name.redirected()) }
    }

    /// Whether the same change takes that route from another name of the same kind.
    fn is_renamed(&self, name: &RouteName, route: &String) -> bool {
        let mut gone = self.old.0.iter().filter(|(old, _)| !self.new.0.contains_key(old));
        !self.old.0.contains_key(name) && gone.any(|(old, old_route)| old.kind == name.kind && old_route == route)
    }

    fn check_new_remote(&self, name: &RouteName) -> Result<(), String> {
        let is_its = |setting: &&Setting| route_name(setting).as_ref() == Some(name);
        for setting in self.settings.iter().filter(is_its) {
            let problem = match setting.key.as_str() {
                "url" | "pushurl" if is_network_address(setting.text()) => continue,
                "url" | "pushurl" => "to a path, and a push there would run that repository's hooks",
                _ => "so that a push may replace or delete other branches",
            };
            return Err(format!("it sets {} in a git config {problem}", setting.name()));
        }
        Ok(())
    }

    /// Whether a branch that has no remote of the user's choice, or `remote.pushdefault`, may get `route`.
    fn may_follow(&self, name: &RouteName, route: &String) -> bool {
        let upstream = RouteName {
            kind: RouteKind::BranchRemote,
            name: name.name.clone(),
        };
        let is_new_branch = || self.relied_on(&upstream).is_none() && name.passes(&self.past.is_new_branch);
        let route_of = |remote| self.new.of_remote(remote).or(self.past.known.of_remote(remote));
        let mut remotes = self.new.remote_names().chain(self.past.known.remote_names());
        // Git pushes there anyway.
        let is_only_remote =
            self.new.remote_names().next().is_some() && remotes.all(|remote| route_of(remote) == Some(route));
        match name.kind {
            RouteKind::BranchRemote => {
                let is_default = is_only_remote || self.new.of_remote(b"origin") == Some(route);
                // A dot stands for the repository itself.
                is_default || *route == sha256(b".") || is_new_branch()
            }
            RouteKind::BranchPushRemote => {
                is_only_remote || self.new.0.get(&upstream) == Some(route) || is_new_branch()
            }
            _ => is_only_remote,
        }
    }
}

/// Whether the value of `setting` is a remote.
pub fn follows_remote(setting: &Setting) -> bool {
    route_name(setting).is_some_and(|name| !name.has_urls())
}

fn route_name(setting: &Setting) -> Option<RouteName> {
    let kind = match (setting.section.as_str(), &setting.subsection, setting.key.as_str()) {
        ("remote", Some(_), "url" | "pushurl" | "push" | "mirror") => RouteKind::Remote,
        ("submodule", Some(_), "url") => RouteKind::Submodule,
        ("branch", Some(_), "remote") => RouteKind::BranchRemote,
        ("branch", Some(_), "pushremote") => RouteKind::BranchPushRemote,
        ("remote", None, "pushdefault") => RouteKind::PushDefault,
        _ => return None,
    };
    let name = setting.subsection.clone().unwrap_or_default();
    Some(RouteName { kind, name })
}
