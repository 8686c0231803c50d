//! What a configuration means for one root: its rules, and where its links may lead.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Config, RootKind};
use crate::changes::hold::state_dir;
use crate::contain::door::{AllowedTargets, Root};
use crate::contain::link::Scope;
use crate::rules::guard::{GuardMemory, RootSurvey, SurveyedRules};
use crate::rules::{Restriction, Rule, RuleSet, Rules, Ruling, Site};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, RelPath, real_location};

/// All that is needed to judge a path or a link in one root. A mount adds what follows from its mount point.
pub struct RootConfig {
    /// The absolute names that links may use for the root.
    pub scope: Scope,
    /// The files outside the root that links may name.
    pub allowed: AllowedTargets,
    pub kind: RootKind,
    pub survey: Arc<RootSurvey>,
    /// The rules that the user chose.
    pub rule_set: RuleSet,
    /// The daemon's own files that lie inside the root, with the rule that keeps each from the mount's users.
    pub own_files: Vec<(RelPath, Ruling)>,
}

impl Config {
    /// `as_given` is the root as the user wrote it, a name that links may use too.
    pub fn for_root(&self, root: &Root, as_given: &Path) -> Outcome<RootConfig> {
        let habitual = habitual_names(root.path());
        let aliases = self.mount.alias.iter().chain(&habitual).map(PathBuf::as_path);
        let scope = Scope {
            root: absolute_spelling(root.path()).unwrap_or_default(),
            aliases: [as_given]
                .into_iter()
                .chain(aliases)
                .filter_map(absolute_spelling)
                .collect(),
            ..Scope::default()
        };
        let own_files = self
            .named_files()
            .filter_map(|(path, what)| own_file(root.path(), path, Restriction::Protected, what));
        // Whoever could write there could forge what waits for a review. That holds for mounts that hold nothing too.
        let state = state_dir().ok();
        let state = state.and_then(|dir| own_file(root.path(), &dir, Restriction::Hidden, "state directory"));
        Ok(RootConfig {
            scope,
            allowed: allowed_targets(root.path(), &self.mount.allow_link_to)?,
            kind: RootKind::of(root)?,
            survey: RootConfig::survey_of(root)?,
            rule_set: self.mount.rules(),
            own_files: state.into_iter().chain(own_files).collect(),
        })
    }
}

impl RootConfig {
    /// With `holds`, the preset refuses nothing that can be held.
    pub fn rules(&self, holds: bool) -> Outcome<Rules> {
        let rules = self.compile(self.rule_set.clone(), self.own_files.clone(), holds);
        rules.map_err(Failure::bad_input)
    }

    /// The site of `root`, for rules that come from no configuration.
    pub fn site_of(root: &Root) -> Outcome<Site> {
        Ok(Self::site_with(&Self::survey_of(root)?))
    }

    /// This reads nothing until the rules are asked.
    pub fn survey_of(root: &Root) -> Outcome<Arc<RootSurvey>> {
        let memory = GuardMemory::new(root, state_dir().ok().as_deref());
        RootSurvey::new(root, memory).map(Arc::new)
    }

    /// A site at which the preset also guards what `survey` finds.
    pub fn site_with(survey: &Arc<RootSurvey>) -> Site {
        Site {
            finder: Some(Arc::clone(survey) as _),
            ..Site::default()
        }
    }

    /// The rules, as a guard takes them.
    pub fn surveyed_rules(&self, holds: bool) -> Outcome<SurveyedRules> {
        Ok(SurveyedRules {
            rules: self.rules(holds)?,
            survey: Arc::clone(&self.survey),
        })
    }

    /// The rules that another `set` gives in this root, with the daemon's `own` files in it.
    pub fn compile(&self, set: RuleSet, own: Vec<(RelPath, Ruling)>, holds: bool) -> Result<Rules, String> {
        let site = Site {
            own,
            holds,
            ..Self::site_with(&self.survey)
        };
        self.kind.rules(set, site)
    }
}

/// The names that the user's shell has for `root`, if `HOME` or `PWD` leads there through a symlink. Programs build
/// absolute links from those two.
fn habitual_names(root: &Path) -> Vec<PathBuf> {
    let dirs = ["HOME", "PWD"].map(|variable| PathBuf::from(std::env::var_os(variable).unwrap_or_default()));
    let name_beneath = |dir: &Path| Some(dir.join(root.strip_prefix(dir.canonicalize().ok()?).ok()?));
    let names_for = |dir: &Path| {
        // From the top down, and no further than the root: a link inside it is its users' to change.
        let mut steps = Vec::from_iter(dir.ancestors());
        steps.reverse();
        let inside = steps
            .iter()
            .position(|step| step.canonicalize().is_ok_and(|real| real.starts_with(root)));
        steps.truncate(inside.map_or(usize::MAX, |at| at + 1));
        Vec::from_iter(steps.into_iter().filter_map(name_beneath))
    };
    let names = dirs
        .iter()
        .filter(|dir| dir.is_absolute())
        .flat_map(|dir| names_for(dir));
    names.filter(|name| name != root).collect()
}

/// The place of the file `path` in `root`, with a built-in rule that gives it `restriction`. `None` if it lies elsewhere.
pub fn own_file(root: &Path, path: &Path, restriction: Restriction, what: &'static str) -> Option<(RelPath, Ruling)> {
    // A log may not exist yet.
    let real = path.canonicalize().ok().or_else(|| real_location(path).ok())?;
    let inside = RelPath::parse(real.strip_prefix(root).ok()?.as_os_str().as_bytes()).ok()?;
    let rule = Rule::Own(what);
    Some((inside, Ruling { restriction, rule }))
}

/// Refuses a file that is reached by way of a symlink in `root`. The root's users could have aimed that link at a policy
/// of their own, or at a file for a report to overwrite.
pub fn refuse_link_on_the_way(file: &Path, root: &Path) -> Outcome {
    let absolute = std::path::absolute(file).unwrap_or_else(|_| file.into());
    let is_link_in_root = |path: &&Path| path.is_symlink() && real_location(path).is_ok_and(|at| at.starts_with(root));
    let Some(link) = absolute.ancestors().find(is_link_in_root) else {
        return Ok(());
    };
    let (file, link) = (Escaped::path(file), Escaped::path(link));
    let failure = Failure::bad_input(format!("cannot trust {file}: {link} is a symlink inside the root"));
    Err(failure.remedy("use the real file, by its real path"))
}

/// How `path` is spelled from `/`, without resolving any link. `None` if it has a `..`.
pub fn absolute_spelling(path: &Path) -> Option<RelPath> {
    RelPath::parse(std::path::absolute(path).ok()?.as_os_str().as_bytes()).ok()
}

fn allowed_targets(root: &Path, dirs: &[PathBuf]) -> Outcome<AllowedTargets> {
    let mut allowed = AllowedTargets {
        barred: vec![root.into()],
        ..AllowedTargets::default()
    };
    for dir in dirs {
        // The directory may exist only in a container.
        let real = dir.canonicalize().or_else(|_| real_location(dir))?;
        // A directory around the root would allow links to all the root's neighbours.
        if root.starts_with(&real) || root.starts_with(dir) {
            let failure = Failure::bad_input(format!("--allow-link-to {} contains the root", Escaped::path(dir)));
            return Err(failure.remedy("name the directory that holds the target, such as /usr/bin"));
        }
        allowed.files.extend([dir.clone(), real]);
    }
    Ok(allowed)
}
