//! The directories that the command is given. Each gets a contained mount at its own path.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::cautions;
use super::home::Home;
use super::implicit_root::implicit_root;
use super::kept_home::OWN_DIR;
use super::worktree;
use crate::config::{Config, MountOptions, RuleIn, RunOptions, refuse_link_on_the_way};
use crate::contain::door::Root;
use crate::rules::scan;
use crate::rules::{Preset, Restriction, Rules, Site};
use crate::sys::backing::{Kind, Owner};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, MAX_LINKS, RelPath, real_directory, real_location};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Root,
    /// Given with `--add` or `--add-ro`.
    Added,
    /// The main git directory of the linked worktree that the root is.
    Repository,
}

/// One directory of the host that the command gets.
#[derive(Debug)]
pub struct Grant {
    /// Its real path.
    pub path: PathBuf,
    /// As the user wrote it, which links may use too.
    pub as_given: PathBuf,
    pub writable: bool,
    pub role: Role,
}

#[derive(Default)]
pub struct Grants {
    /// The root comes first. No grant lies inside a writable one, whose users could move it away.
    dirs: Vec<Grant>,
    /// The single files that were given with `--add-ro`, by absolute paths. They need no mount.
    pub files: Vec<PathBuf>,
}

impl Grants {
    /// Decides which directories the command gets. Without a `root`, that is the current directory.
    pub fn plan(root: Option<&Path>, home: &Home, config: &Config, note: impl Fn(&str)) -> Outcome<Self> {
        let options = &config.mount;
        let run = &config.run;
        let path = match root {
            Some(root) => real_directory(root, "root")?,
            None => implicit_root(home, config, &note)?,
        };
        let (files, read_only): (Vec<_>, Vec<_>) = run.add_ro.iter().cloned().partition(|path| path.is_file());
        let mut grants = Self::default();
        grants.add(Grant {
            as_given: root.unwrap_or(&path).into(),
            path,
            writable: !options.read_only,
            role: Role::Root,
        })?;
        let mut added = Vec::new();
        for (dirs, writable) in [(&run.add, true), (&read_only, false)] {
            for dir in dirs {
                added.push(Grant {
                    path: real_directory(dir, "added directory")?,
                    as_given: dir.clone(),
                    writable,
                    role: Role::Added,
                });
            }
        }
        // Outer directories come first, so that each is checked against those around it.
        added.sort_by(|a, b| a.path.cmp(&b.path));
        added.into_iter().try_for_each(|grant| grants.add(grant))?;
        if let Err(why) = grants.add_repository(options) {
            note(&why);
        }
        files.iter().try_for_each(|file| grants.add_file(file))?;
        grants.check_places_of(run)?;
        for caution in cautions::of(&grants, home, options) {
            note(&caution);
        }

        for grant in grants.iter() {
            if let Some(file) = &options.policy {
                refuse_link_on_the_way(file, &grant.path)?;
            }
            // Any other mount logs these, but the log of a sandbox's mount goes unread.
            let mut config = config.clone();
            config.add_rules_for(&grant.path);
            for caution in scan::cautions(&Root::open(&grant.path, false)?, &config.mount.rules(), grant.writable)? {
                note(&format!("{}: {caution}", Escaped::path(&grant.path)));
            }
        }
        // With the overlay directory in reach, the command could edit the rules that it records.
        if let Some(dir) = options.overlay.as_deref().map(real_location).transpose()?
            && let Some(grant) = grants.iter().skip(1).find(|grant| overlap(&grant.path, &dir))
        {
            let dir = Escaped::path(&dir);
            let grant = Escaped::path(&grant.path);
            let failure = Failure::bad_input(format!("the command could reach the overlay {dir} by way of {grant}"));
            return Err(failure.remedy("keep the overlay outside every directory that it is given"));
        }
        Ok(grants)
    }

    pub fn root(&self) -> &Grant {
        &self.dirs[0]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Grant> {
        self.dirs.iter()
    }

    /// Whether the real path `path` is at or beneath a grant.
    pub fn contains(&self, path: &Path) -> bool {
        self.iter().any(|grant| path.starts_with(&grant.path))
    }

    /// Whether the command may be able to change what is at the real path `path`. An earlier one may have changed
    /// the root, also if it is read-only now.
    fn can_write(&self, path: &Path) -> bool {
        self.iter()
            .any(|grant| (grant.writable || grant.role == Role::Root) && path.starts_with(&grant.path))
    }

    /// Whether the command may be able to change where the absolute `path` leads, or what is there.
    pub fn can_redirect(&self, path: &Path) -> bool {
        // Each link on the way counts too, since it may lead through a grant and out again.
        let mut to_check = vec![path.to_owned()];
        for _ in 0..MAX_LINKS {
            let Some(path) = to_check.pop() else { return false };
            for step in path.ancestors() {
                if step.canonicalize().is_ok_and(|real| self.can_write(&real)) {
                    return true;
                }
                let text = step.read_link().ok();
                let target = text.and_then(|text| Some(step.parent()?.canonicalize().ok()?.join(text)));
                to_check.extend(target);
            }
        }
        true
    }

    /// Whether the real path `path` is that of a file that was given by itself.
    pub fn has_file(&self, path: &Path) -> bool {
        self.files
            .iter()
            .any(|file| file.canonicalize().is_ok_and(|real| real == path))
    }

    /// Where the command starts: here if it can, and otherwise in the root.
    pub fn working_directory(&self) -> PathBuf {
        let here = std::env::current_dir().ok().filter(|here| self.contains(here));
        here.unwrap_or_else(|| self.root().path.clone())
    }

    /// The user's configuration, as it applies to the mount of `grant`.
    pub fn config_for(&self, grant: &Grant, config: &Config) -> Outcome<Config> {
        let mut config = config.clone();
        let options = &mut config.mount;
        options.read_only = !grant.writable;
        // The overlay and the aliases are the root's. A link directory that contains another grant was meant for the
        // root too, and that grant's mount would refuse it.
        if grant.role != Role::Root {
            options.overlay = None;
            options.alias.clear();
            let contains_grant = |dir: &PathBuf| dir.canonicalize().is_ok_and(|real| grant.path.starts_with(real));
            options.allow_link_to.retain(|dir| !contains_grant(dir));
        }
        // Without capabilities, root could not work in another user's directory.
        if rustix::process::geteuid().is_root() && grant.path.metadata().is_ok_and(|found| found.uid() != 0) {
            options.as_user.get_or_insert(Owner {
                uid: 0,
                gid: rustix::process::getegid().as_raw(),
            });
        }
        config.add_rules_for(&grant.path);
        // An inner grant is mounted over this one. Should that mount come off, nothing shows under other rules.
        for inner in self.iter().filter(|inner| inner.path != grant.path) {
            let Ok(inside) = inner.path.strip_prefix(&grant.path) else {
                continue;
            };
            let pattern = contents_of(inside).ok_or_else(|| {
                let inner = Escaped::path(&inner.path);
                let outer = Escaped::path(&grant.path);
                Failure::bad_input(format!(
                    "{inner} cannot lie inside {outer}: its path is not plain UTF-8 text"
                ))
            })?;
            config.hide_also(pattern);
        }
        Ok(config)
    }

    /// Adds a grant, unless the way it nests with the others would weaken one of them.
    fn add(&mut self, new: Grant) -> Outcome {
        let shown = Escaped::path(&new.path);
        if is_kernel_path(&new.path) || new.path.starts_with(OWN_DIR) {
            let failure = Failure::bad_input(format!(
                "{shown} cannot be given to the command: the sandbox has its own"
            ));
            return Err(failure.remedy("name the directories that it needs"));
        }
        let nearest = self
            .iter()
            .filter(|outer| new.path.starts_with(&outer.path))
            .max_by_key(|outer| &outer.path);
        match nearest {
            // A mount of its own would only slip past the outer one's rules.
            Some(outer) if outer.writable == new.writable && new.role == Role::Added => return Ok(()),
            Some(outer) if outer.writable || outer.path == new.path => {
                let outer = Escaped::path(&outer.path);
                let failure = Failure::bad_input(format!(
                    "{shown} would be both writable and read-only, as part of {outer}"
                ));
                return Err(failure.remedy("give it once; --protect makes a part of a writable directory read-only"));
            }
            _ => {}
        }
        // The command could rename a directory above the inner grant, and reach its files under the outer one's rules.
        if new.writable
            && let Some(inner) = self.iter().find(|inner| inner.path.starts_with(&new.path))
        {
            let inner = Escaped::path(&inner.path);
            let failure = Failure::bad_input(format!("{shown} cannot be writable, because it contains {inner}"));
            return Err(failure.remedy("make it the root, or give it with --add-ro"));
        }
        self.dirs.push(new);
        Ok(())
    }

    fn add_file(&mut self, given: &Path) -> Outcome {
        let shown = Escaped::path(given);
        let real = given.canonicalize().or_bad_input(&shown)?;
        // Only its directory is resolved, so that the command finds it by this name too.
        let path = if given.is_absolute() {
            given.into()
        } else {
            real_location(given)?
        };
        if self.can_redirect(&path) {
            let failure = Failure::bad_input(format!("{shown} lies in a directory that the command may change"));
            return Err(failure.remedy("--protect makes a part of that read-only; if it is a link, name the real file"));
        }
        if is_kernel_path(&real) {
            let failure = Failure::bad_input(format!("{shown} cannot be given to the command: it is the kernel's"));
            return Err(failure.remedy("give it a copy"));
        }
        self.files.push(path);
        Ok(())
    }

    /// A rule for a directory that has no mount of its own would guard nothing.
    fn check_places_of(&self, run: &RunOptions) -> Outcome {
        let is_mounted = |rule: &&RuleIn| self.iter().any(|grant| rule.is_for(&grant.path));
        let Some(rule) = run.hide_in.iter().chain(&run.protect_in).find(|rule| !is_mounted(rule)) else {
            return Ok(());
        };
        let roots = Vec::from_iter(self.iter().map(|grant| Escaped::path(&grant.path).to_string()));
        let failure = Failure::bad_input(format!(
            "a rule is for {}, which is no root of this run",
            Escaped::path(&rule.dir)
        ));
        Err(failure.remedy(format_args!("the roots are {}", roots.join(", "))))
    }

    /// Lets a linked worktree reach its repository, or says why it cannot commit.
    fn add_repository(&mut self, options: &MountOptions) -> Result<(), String> {
        let withheld = |why: String| format!("git will not find this worktree's repository: {why}");
        let pointer = worktree::git_dir_named_by(&self.root().path);
        // A git directory that the command can write is in the sandbox already. What it says of its worktree may be forged.
        let Some(git_dir) = pointer.filter(|dir| !self.can_write(dir)) else {
            return Ok(());
        };
        let path = worktree::repository_of(&self.root().path, &git_dir).map_err(withheld)?;
        let access = access_to_git_dir(options);
        if access == Some(Restriction::Hidden) || self.iter().any(|grant| grant.path == path) {
            return Ok(());
        }
        let writable = self.root().writable && options.overlay.is_none() && access.is_none();
        self.add(Grant {
            as_given: path.clone(),
            path,
            writable,
            role: Role::Repository,
        })
        .map_err(|failure| withheld(failure.message))?;
        match options.overlay {
            Some(_) => Err("this worktree's repository lies outside the overlay, so it is read-only".into()),
            None => Ok(()),
        }
    }
}

/// Whether the real path `path` would cover one of the kernel's filesystems, of which the sandbox has its own.
pub fn is_kernel_path(path: &Path) -> bool {
    Path::new("/dev").starts_with(path) || path.starts_with("/proc") || path.starts_with("/sys")
}

/// What the user's patterns would make of `.git` if the root held its repository itself.
fn access_to_git_dir(options: &MountOptions) -> Option<Restriction> {
    let mut set = options.rules();
    set.preset = Preset::None;
    let rules = Rules::new(set, Site::default()).ok()?;
    let ruling = rules.ruling(&RelPath::parse(b".git").ok()?, Kind::Dir, || false)?;
    Some(ruling.restriction)
}

/// The pattern that matches everything in the directory `path`, and nothing else.
fn contents_of(path: &Path) -> Option<String> {
    let text = path.to_str().filter(|text| !text.contains(['\n', '\r']))?;
    let escaped = text
        .chars()
        .flat_map(|c| r"\*?[]{}".contains(c).then_some('\\').into_iter().chain([c]));
    Some(format!("/{}/*", String::from_iter(escaped)))
}

/// Whether one of the two lies at or beneath the other.
pub fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}
