//! What a configuration means for one root: its rules, and where its links may lead.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Config;
use crate::changes::hold::on_host::HeldReview;
use crate::changes::store::state_dir;
use crate::contain::door::{AllowedTargets, Root};
use crate::contain::link::Scope;
use crate::rules::guard::RootSurvey;
use crate::rules::{Restriction, RootConfig, RootKind, Rule, Ruling};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, RelPath, absolute_spelling, real_location};

impl Config {
    /// The changes that are held for `root`. `None` if no mount has ever held any.
    pub fn held_review(&self, root: &Path) -> Outcome<Option<HeldReview>> {
        let Some(store) = HeldReview::store_of(root)? else {
            return Ok(None);
        };
        let root = Root::open(root, self.mount.cross_mounts)?;
        let config = self.for_root(&root, root.path())?;
        HeldReview::new(root, store, config).map(Some)
    }

    /// `as_given` is the root as the user wrote it, a name that links may use too.
    pub fn for_root(&self, root: &Root, as_given: &Path) -> Outcome<RootConfig> {
        let habitual = habitual_names(root.path());
        let others = self.mount.alias.iter().chain(&habitual).map(PathBuf::as_path);
        let aliases = [as_given].into_iter().chain(others);
        let scope = Scope {
            root: absolute_spelling(root.path()).unwrap_or_default(),
            aliases: aliases.filter_map(absolute_spelling).collect(),
            ..Scope::default()
        };
        let own_files = self
            .named_files()
            .filter_map(|(path, what)| own_file(root.path(), path, Restriction::Protected, what));
        // Whoever could write there could forge what waits for a review. That holds for mounts that hold nothing too.
        let state_dir = state_dir().ok();
        let state_dir = state_dir.as_deref();
        let state = state_dir.and_then(|dir| own_file(root.path(), dir, Restriction::Hidden, "state directory"));
        Ok(RootConfig {
            scope,
            allowed: allowed_targets(root.path(), &self.mount.allow_link_to)?,
            kind: RootKind::of(root)?,
            survey: RootSurvey::open(root, state_dir)?,
            rule_set: self.mount.rules(),
            own_files: state.into_iter().chain(own_files).collect(),
        })
    }
}

/// The names that the user's shell has for `root`, if `HOME` or `PWD` leads there through a symlink. Programs build
/// absolute links from those two.
fn habitual_names(root: &Path) -> Vec<PathBuf> {
    let mut names = Vec::new();
    let dirs = ["HOME", "PWD"].into_iter().filter_map(std::env::var_os);
    for dir in dirs.map(PathBuf::from).filter(|dir| dir.is_absolute()) {
        // From the top down, and no further than the root: a link inside it is its users' to change.
        for step in Vec::from_iter(dir.ancestors()).into_iter().rev() {
            let Ok(real) = step.canonicalize() else { continue };
            names.extend(root.strip_prefix(&real).map(|rest| step.join(rest)));
            if real.starts_with(root) {
                break;
            }
        }
    }
    names.retain(|name| name != root);
    names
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
    let file = Escaped::path(file);
    let link = Escaped::path(link);
    let failure = Failure::bad_input(format!("cannot trust {file}: {link} is a symlink inside the root"));
    Err(failure.remedy("use the real file, by its real path"))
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
