//! The `agent` preset. `docs/reference/rules.md` and `docs/reference/git.md` list the same names for users.
//!
//! It is pure. [`rulings`] judges a path by its names: `secrets` are hidden, and tools' `settings` and what steers git in a
//! `git_dir` are protected. `places` extends that to the paths which the host has pointed its tools at. `git_config` says
//! which changes to a git config are harmless.

pub mod git_config;
mod git_dir;
mod git_files;
pub mod places;
mod secrets;
mod settings;

use smallvec::SmallVec;

use super::{Restriction, Rule, Ruling};
use crate::sys::backing::Kind;
use crate::sys::path::{PRIVATE_PREFIX, RelPath};

pub use crate::refusals::secrets::{ENV_FILE, LOGINS, PRIVATE_KEY, RESOLUTION, SECRETS};

pub use git_files::GitRole;

pub const GIT_DIRECTORY: &str = "git directory";
pub const TOOL_SETTINGS: &str = "editor and agent settings";
/// The rules about files in a work tree.
pub const TRACKABLE: [&str; 4] = [ENV_FILE, PRIVATE_KEY, LOGINS, TOOL_SETTINGS];

/// Beneath these, secrets and settings are what a package shipped, and no tool looks for its own there.
const PACKAGE_DIRS: [&str; 6] = [
    "node_modules",
    "site-packages",
    "dist-packages",
    "vendor",
    ".pnpm-store",
    ".uv-cache",
];

#[derive(Clone, Copy, Default)]
pub struct PathFacts {
    /// The path is in folded spelling.
    pub folded: bool,
    /// The root is a git directory.
    pub in_git_dir: bool,
}

/// False for most paths, and only if [`rulings`] has nothing for any spelling of `path` outside a git directory.
/// This is all that the preset costs an ordinary lookup.
pub fn may_apply(path: &[u8]) -> bool {
    // Letters outside ASCII may fold to any of the guarded names.
    if !path.is_ascii() || starts_with_in_any_case(path, b"head") {
        return true;
    }
    let name_may_be_guarded = |name: &[u8]| {
        matches!(name, [b'#', ..] | [b'_', b'n' | b'N', ..])
            || starts_with_in_any_case(name, b"id_")
            || settings::may_start_with(name)
    };
    if path.split(|&byte| byte == b'/').any(name_may_be_guarded) {
        return true;
    }
    // Every other guarded name is known by the three letters after one of its dots.
    memchr::memchr_iter(b'.', path).any(|dot| match path[dot + 1..].first_chunk::<3>() {
        Some(letters) => matches!(
            &letters.map(|byte| byte.to_ascii_lowercase()),
            b"git"
                | b"env"
                | b"ssh"
                | b"pem"
                | b"key"
                | b"p12"
                | b"pfx"
                | b"ppk"
                | b"cod"
                | b"sub"
                | b"id_"
                | b"net"
                | b"_ne"
                | b"pgp"
                | b"pyp"
        ),
        None => false,
    })
}

fn starts_with_in_any_case(text: &[u8], start: &[u8]) -> bool {
    text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
}

/// The rule that hides `path` and the rule that protects it. Each can be lifted without the other.
pub fn rulings(path: &[u8], kind: Kind, facts: PathFacts) -> [Option<Ruling>; 2] {
    let path = String::from_utf8_lossy(path);
    let names: SmallVec<[&str; 16]> = path.split('/').collect();
    let last = names.last().copied().unwrap_or_default();
    if last.starts_with(PRIVATE_PREFIX) && paths_in_git_dirs(&names, facts).next().is_some() {
        let temporary_file = Restriction::Hidden.by(Rule::Own("temporary file"));
        return [Some(temporary_file), None];
    }

    let ruling = |(restriction, what): (Restriction, _)| restriction.by(Rule::Preset(what));
    let hidden = hidden_as(&names, kind, facts).map(|what| (Restriction::Hidden, what));
    let protected = match (git_rule(&names, kind, facts), is_tool_setting(&names, kind, facts)) {
        // Where both apply, git's rule is named, because a checkout does not lift it.
        (Some((_, what)), true) => Some((Restriction::Protected, what)),
        (None, true) => Some((Restriction::Protected, TOOL_SETTINGS)),
        (git, false) => git,
    };
    [hidden.map(ruling), protected.map(ruling)]
}

/// The checked file that `path` is in each git directory that it may lie in, by its path beneath that.
pub fn git_roles(path: &[u8], facts: PathFacts) -> Vec<(RelPath, GitRole)> {
    let text = String::from_utf8_lossy(path);
    let names: SmallVec<[&str; 16]> = text.split('/').collect();
    let with_role = |inside: &[&str]| {
        let role = git_files::role(inside)?;
        let whole = RelPath::parse(path).ok()?;
        Some((whole.names().skip(names.len() - inside.len()).collect(), role))
    };
    let readings = paths_in_git_dirs(&names, facts).flat_map(git_dir::readings);
    readings.filter_map(with_role).collect()
}

/// What `path`, in folded spelling, is beneath the `objects` of a git directory, and how many names it has there.
pub fn object_role(path: &[u8], facts: PathFacts) -> Option<(crate::git::ObjectRole, usize)> {
    memchr::memmem::find(path, b"objects/")?;
    let text = String::from_utf8_lossy(path);
    let names: SmallVec<[&str; 16]> = text.split('/').collect();
    let mut readings = paths_in_git_dirs(&names, facts).flat_map(git_dir::readings);
    readings.find_map(|inside| {
        let beneath = inside.strip_prefix(&["objects"])?;
        Some((crate::git::ObjectRole::of(beneath)?, beneath.len()))
    })
}

/// The strictest rule that `path` has by its names alone, in a work tree and with nothing exempt.
pub fn ruling_by_name(path: &RelPath, kind: Kind) -> Option<Ruling> {
    if !may_apply(path.bytes()) {
        return None;
    }
    let [hidden, protected] = rulings(path.bytes(), kind, PathFacts::default());
    hidden.or(protected)
}

/// Whether `path` is a directory of packages, or lies in one.
pub fn in_package_dir(path: &RelPath) -> bool {
    path.names()
        .any(|name| PACKAGE_DIRS.iter().any(|dir| dir.as_bytes() == name.bytes()))
}

/// Whether `path` lies in aider's cache, which it rewrites in every run. Nobody can review that, and the host's aider
/// makes its own. So what is held there stays in the store, and is never offered.
pub fn is_private_cache(path: &RelPath) -> bool {
    let mut above = path.names().rev().skip(1);
    above.any(|name| name.bytes().starts_with(b".aider.tags.cache."))
}

/// Whether `path` is a git directory, or lies in one.
pub(super) fn in_git_dir(path: &RelPath) -> bool {
    let path = String::from_utf8_lossy(path.bytes());
    let names: SmallVec<[&str; 16]> = path.split('/').collect();
    (1..=names.len()).any(|length| is_git_dir(&names[..length]))
}

/// Jujutsu and Sapling may keep a git directory inside their own, and run git on it.
fn is_git_dir(names: &[&str]) -> bool {
    matches!(
        names,
        [.., ".jj", "repo", "store", "git"] | [.., ".sl" | ".hg", "store", "git"]
    ) || names.last().is_some_and(|name| name.ends_with(".git"))
}

/// The rest of the path after each git directory on it. A bare repository counts too: pushing to it runs its hooks.
fn paths_in_git_dirs<'a>(names: &'a [&'a str], facts: PathFacts) -> impl Iterator<Item = &'a [&'a str]> {
    let follows_git_dir = move |at: &usize| match at {
        0 => facts.in_git_dir,
        _ => is_git_dir(&names[..*at]),
    };
    (0..names.len()).filter(follows_git_dir).map(|at| &names[at..])
}

/// The leading names of the path that lie in a work tree, which is all of them unless it enters a `.git`.
fn in_work_tree<'a>(names: &'a [&'a str], facts: PathFacts) -> &'a [&'a str] {
    if facts.in_git_dir {
        return &[];
    }
    &names[..names.iter().position(|name| *name == ".git").unwrap_or(names.len())]
}

/// Where the path enters a directory of packages. In a git directory `vendor` is only a submodule's name.
fn package_dir_at(names: &[&str], facts: PathFacts) -> Option<usize> {
    let work_tree = in_work_tree(names, facts);
    work_tree.iter().position(|name| PACKAGE_DIRS.contains(name))
}

fn hidden_as(names: &[&str], kind: Kind, facts: PathFacts) -> Option<&'static str> {
    if paths_in_git_dirs(names, facts).any(git_dir::is_recorded_resolution) {
        return Some(RESOLUTION);
    }
    let package_dir = package_dir_at(names, facts);
    // A branch may be called `prod.env`.
    let is_ref = paths_in_git_dirs(names, facts).any(git_dir::is_named_after_a_ref);
    if kind != Kind::Dir && package_dir.is_none() && !is_ref {
        for name in secrets::originals(names.last()?) {
            if secrets::is_env_file(name) {
                return Some(ENV_FILE);
            }
            if secrets::is_private_key(name) {
                return Some(PRIVATE_KEY);
            }
            if secrets::LOGIN_FILES.contains(&name) {
                return Some(LOGINS);
            }
        }
    }
    let above_packages = &names[..package_dir.unwrap_or(names.len())];
    above_packages.contains(&".ssh").then_some(PRIVATE_KEY)
}

fn is_tool_setting(names: &[&str], kind: Kind, facts: PathFacts) -> bool {
    let mut searched = match package_dir_at(names, facts) {
        Some(at) => &names[..at],
        None => in_work_tree(names, facts),
    };
    // In a bare repository a branch may be called `mise.toml`. The directories above the repository still count.
    if let Some(ref_path) = paths_in_git_dirs(searched, facts).find(|path| git_dir::is_named_after_a_ref(path)) {
        searched = &searched[..searched.len() - ref_path.len()];
    }
    // If the path goes on, the part that tools search ends in a directory.
    let kind = if searched.len() < names.len() { Kind::Dir } else { kind };
    settings::covers(searched, kind)
}

fn git_rule(names: &[&str], kind: Kind, facts: PathFacts) -> Option<(Restriction, &'static str)> {
    let last = names.last()?;
    // A HEAD at the top would let git take the root itself for a git directory, with any config.
    let is_top_head = !facts.in_git_dir && names == [if facts.folded { "head" } else { "HEAD" }];
    // A file `.git`, or a link in a git directory's place, sends git to a directory that no rule covers.
    let redirects = match kind {
        Kind::Dir => false,
        Kind::File => is_top_head || *last == ".git" || (*last == "git" && is_git_dir(names)),
        Kind::Link => is_top_head || is_git_dir(names),
    };
    if redirects {
        return Some(git_dir::REDIRECTION);
    }
    // A branch may be called `x.git`, so what is harmless in the inner directory may not be so in the outer one.
    paths_in_git_dirs(names, facts)
        .filter_map(|inside| git_dir::rule(inside, kind))
        // Between equals the outer rule counts, so that no link passes for the probe of an inner directory.
        .min_by_key(|(restriction, _)| std::cmp::Reverse(*restriction))
}

#[cfg(test)]
mod tests;
