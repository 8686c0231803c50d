//! Decides whether a root is itself a git directory, such as a bare repository.
//!
//! The preset has one set of rules for a work tree (settings of editors) and another for a git directory (hooks,
//! config), and neither includes the other. The choice is made from what the root holds, which the users of an earlier
//! mount may have arranged. So a root gets just one set only if it shows no sign of needing the other. Adding a `HEAD`
//! to a work tree, or taking it from a repository, leads to the stricter treatment of [`RootKind::Mixed`].

use std::os::unix::ffi::OsStrExt;

use crate::contain::door::{Dir, Root, Visit, walk_steered};
use crate::git::refs::git_path;
use crate::git::{Repository, read_file};
use crate::rules::guard::MAX_CONFIG;
use crate::rules::{Preset, RuleSet, Rules, Site};
use crate::sys::backing::Kind;
use crate::sys::failure::{Failure, Outcome};

/// The directories that git, and its common extensions, keep in a git directory.
const GIT_DIRECTORIES: [&str; 19] = [
    "annex",
    "branches",
    "common",
    "custom_hooks",
    "filter-repo",
    "hooks",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "remotes",
    "rr-cache",
    "sequencer",
    "worktrees",
];

/// Patterns for the files that git reads or writes at the top of a git directory. `HEAD` is not among them, because the
/// rules for a work tree protect it already.
const GIT_FILES: [&str; 15] = [
    "*MSG",
    "*_HEAD",
    "BISECT_*",
    "EDIT_DESCRIPTION",
    "MERGE_*",
    "commondir",
    "config",
    "config.worktree",
    "gc.log",
    "gc.pid",
    "gitdir",
    "index",
    "packed-refs",
    "shallow",
    "sharedindex.*",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootKind {
    /// A work tree, or any other directory that shows no sign of being a git directory.
    WorkTree,
    /// A whole git directory that holds nothing else.
    GitDirectory,
    /// A damaged git directory, or one that also holds what belongs in a work tree. It gets the rules for a work tree,
    /// and all of git's own files in it are protected.
    Mixed,
}

impl RootKind {
    pub fn of(root: &Root) -> Outcome<Self> {
        // What an overlay holds is the work of a mount's users, so only the real root counts.
        let dir = root.real().dir();
        // The name is the one piece of evidence that no user of a mount can change.
        let name = root.path().file_name().unwrap_or_default().as_bytes();
        if name == b".git" {
            return Ok(Self::GitDirectory);
        }
        let is_named_so = name.ends_with(b".git");

        let kind_at = |path| dir.inspect(&git_path(path)).map(|(_, stat)| stat.kind());
        let has_dir = |path| kind_at(path) == Ok(Kind::Dir);
        let has_file = |path| kind_at(path).is_ok_and(|kind| kind != Kind::Dir);
        let has_config = has_git_config(dir);
        let is_whole = (has_config || is_named_so) && Repository::if_whole(dir.clone()).is_some();
        if is_whole && !holds_work(dir, is_named_so)? {
            return Ok(Self::GitDirectory);
        }

        // Any one sign is enough, since a user could have removed the others. Names that projects use too, such as
        // `hooks` or `objects`, are no sign by themselves.
        let has_a_sign = has_config
            || has_dir("objects/pack")
            || has_dir("refs/heads")
            || has_file("packed-refs")
            || (has_file("HEAD") && (has_dir("objects") || has_dir("refs")))
            || (is_named_so && has_dir("hooks"));
        Ok(if has_a_sign { Self::Mixed } else { Self::WorkTree })
    }

    /// Compiles the user's `set` for a root of this kind, at a `site` that is complete otherwise.
    pub fn rules(self, set: RuleSet, site: Site) -> Result<Rules, String> {
        let is_git_dir = self == Self::GitDirectory;
        Rules::new(self.complete(set), Site { is_git_dir, ..site })
    }

    /// `set`, with the patterns that the preset needs in a root of this kind.
    pub fn complete(self, mut set: RuleSet) -> RuleSet {
        if self == Self::Mixed && set.preset == Preset::Agent {
            // These come first, so that the user can make an exception to them.
            let names = GIT_DIRECTORIES.iter().chain(&GIT_FILES);
            set.protect.splice(0..0, names.map(|name| format!("/{name}")));
        }
        set
    }

    /// What the user should be told about a root of this kind, if it has the rules `set`.
    pub fn warning(self, set: &RuleSet) -> Option<&'static str> {
        (self == Self::Mixed && set.preset == Preset::Agent).then_some(
            "the root is a damaged git directory, or one that holds other things too, so git's own files in it are \
             protected; repair it on the host, or exempt a name with --protect '!/NAME'",
        )
    }
}

/// Whether `config` has the key that git writes into every repository that it makes. It may be damaged otherwise.
fn has_git_config(dir: &Dir) -> bool {
    let text = read_file(dir, &git_path("config"), MAX_CONFIG).unwrap_or(None);
    text.is_some_and(|text| memchr::memmem::find(&text, b"repositoryformatversion").is_some())
}

/// Whether the git directory `dir` holds anything that belongs in a work tree.
fn holds_work(dir: &Dir, is_named_so: bool) -> Outcome<bool> {
    let preset_for = |kind: RootKind| kind.rules(RuleSet::agent(), Site::default()).map_err(Failure::failed);
    let as_work_tree = preset_for(RootKind::WorkTree)?;
    let as_git_dir = preset_for(RootKind::GitDirectory)?;
    // The walk ends with an error at the first sign of work. A directory that cannot be read counts as one.
    let visit = |visit: Visit<'_>| {
        let entry = visit.entry(|_, _| ())?;
        let kind = if entry.file_type.is_dir() {
            Kind::Dir
        } else {
            Kind::File
        };
        let access = |rules: &Rules| {
            rules
                .ruling(&entry.path, kind, || true)
                .map(|ruling| ruling.restriction)
        };
        let would_lose_a_rule = entry.path.bytes() != b"HEAD" && access(&as_work_tree) > access(&as_git_dir);
        // A `.env` would stay hidden, but it shows that someone works here. A key does not: repositories have those.
        let is_guarded_dotfile = entry.name.bytes().starts_with(b".") && access(&as_work_tree).is_some();
        // A directory that is not git's is taken for a project's. Only where the root is named like a repository may it
        // be one that hosting software has added, and then its content decides.
        let is_other_dir = kind == Kind::Dir
            && !GIT_DIRECTORIES
                .iter()
                .any(|known| known.as_bytes() == entry.path.bytes());
        if would_lose_a_rule || is_guarded_dotfile || entry.path.is_named(".git") || (is_other_dir && !is_named_so) {
            return Err(());
        }
        Ok(is_other_dir)
    };
    Ok(walk_steered(dir, visit, |_, _| Ok(())).is_err())
}
