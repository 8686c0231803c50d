//! What a repository's configs and hooks point at.
//!
//! Every include is followed, whatever its condition, and every value counts, not only the last. A caller can switch the
//! branch, and with it the one that git would take.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::reader::Reader;
use super::{RootSurvey, with};
use crate::rules::{
    CommandPath, GuardedPlace, HOOK, HOOK_NAMES, PROGRAM, PlaceRole, Restriction, Routes, Setting, command_paths,
    git_settings, is_network_address, ruling_by_name,
};
use crate::sys::backing::Kind;
use crate::sys::path::{RelPath, components};

const INCLUDE: &str = "included git config";
const REDIRECTION: &str = "git redirection";

/// Git's own limit is 10 deep. This one also ends a circle.
const MAX_INCLUDES: usize = 256;
/// How deep directories such as `pre-commit.d` are searched for links.
const HOOKS_DEPTH: usize = 2;

/// The directories of a repository, by their real absolute paths.
struct RepositoryDirs {
    /// Where git runs hooks and programs, and so what relative paths start from.
    top: RelPath,
    own: RelPath,
    /// Has the config and the hooks. It is another only for a linked worktree.
    common: RelPath,
}

/// The system's and the user's git configs, the one that prevails last.
pub fn users_git_configs() -> Vec<PathBuf> {
    // The library would start git to learn where the system's file is.
    let mut paths = vec![env::var_os("GIT_CONFIG_SYSTEM").map_or("/etc/gitconfig".into(), PathBuf::from)];
    for scope in [gix_config::Source::Git, gix_config::Source::User] {
        paths.extend(scope.storage_location(&mut |name| env::var_os(name)));
    }
    paths
}

/// Finds the places of the repository at `top`. If there is none, the user's own configs may still name some.
pub fn survey(reader: &mut Reader<'_>, top: &RelPath) {
    let users = users_settings(reader);
    for setting in &users {
        if is_key(setting, "core", "hookspath") {
            guard_in_any_repository(reader, &path_in(setting), PlaceRole::HooksOfAnyRepository);
        }
        for path in command_paths(setting) {
            if let CommandPath::Program(text) = path {
                guard_in_any_repository(reader, &with_home(&text), PlaceRole::ProgramOfAnyRepository);
            }
        }
    }
    match find_dirs(reader, top).or_else(|| dirs_taken_away(reader, top)) {
        Some(dirs) => survey_dirs(reader, &dirs, &users),
        None => {
            // From `/`, a relative path leads to nothing in a project.
            for setting in users.iter().filter(|setting| path_in(setting).contains(&b'/')) {
                survey_setting(reader, setting, &RelPath::default());
            }
        }
    }
}

fn guard_in_any_repository(reader: &mut Reader<'_>, text: &[u8], role: PlaceRole) {
    let is_relative = !text.is_empty() && !text.starts_with(b"/");
    if is_relative && let Ok(path) = RelPath::parse(text) {
        reader.places.push(GuardedPlace { path, role });
    }
}

/// A caller who has moved the `.git` of `top` aside can bring it back, so its places stay guarded.
fn dirs_taken_away(reader: &mut Reader<'_>, top: &RelPath) -> Option<RepositoryDirs> {
    let own = with(top, ".git");
    let record = reader.memory().recall_config(&with(&own, "config"));
    (record != Ok(None)).then(|| dirs_at(reader, top.clone(), own))
}

/// Finds the places of the submodules of the repository at `top`, which may lie outside their own work trees.
pub fn survey_submodules(reader: &mut Reader<'_>, top: &RelPath) {
    let Some(dirs) = find_dirs(reader, top) else { return };
    let mut unread = vec![with(&dirs.own, "modules")];
    while let Some(dir) = unread.pop() {
        // A submodule's name may have slashes in it.
        let Some(settings) = reader.read(&with(&dir, "config")).and_then(|text| git_settings(&text)) else {
            let subdirs = reader.list(&dir).into_iter().filter(|(_, kind)| *kind == Kind::Dir);
            unread.extend(subdirs.map(|(name, _)| dir.join(name.as_name())));
            continue;
        };
        let top = top_of(reader, &dir, &settings);
        unread.push(with(&dir, "modules"));
        let dirs = RepositoryDirs {
            top,
            own: dir.clone(),
            common: dir,
        };
        survey_dirs(reader, &dirs, &[]);
    }
}

/// Where git runs for the repository in `git_dir`, whose config has `settings`.
fn top_of(reader: &mut Reader<'_>, git_dir: &RelPath, settings: &[Setting]) -> RelPath {
    let work_tree = settings.iter().rfind(|setting| is_key(setting, "core", "worktree"));
    let named = work_tree.and_then(|setting| reader.resolve_unguarded(git_dir, &path_in(setting)));
    named.unwrap_or_else(|| match git_dir.split_last() {
        Some((above, name)) if name.bytes() == b".git" => above,
        _ => git_dir.clone(),
    })
}

/// The tops of the linked worktrees of the repository in `git_dir`.
pub fn linked_worktrees(reader: &mut Reader<'_>, git_dir: &RelPath) -> Vec<RelPath> {
    let (list, mut tops) = (with(git_dir, "worktrees"), Vec::new());
    for (name, _) in reader.list(&list) {
        let own = list.join(name.as_name());
        let text = reader.read(&with(&own, "gitdir"));
        let dot_git = text.and_then(|text| reader.resolve_unguarded(&own, text.trim_ascii_end()));
        tops.extend(dot_git.and_then(|dot_git| Some(dot_git.split_last()?.0)));
    }
    tops
}

impl RootSurvey {
    /// The same for a git directory of the root with the text `config`, and for its linked worktrees. Those outside the
    /// root are left out.
    pub fn tops_of_repository(&self, git_dir: &RelPath, config: &[u8]) -> Vec<RelPath> {
        let (mut reader, git_dir) = (Reader::new(&self.files), self.absolute(git_dir));
        let mut tops = vec![top_of(&mut reader, &git_dir, &git_settings(config).unwrap_or_default())];
        tops.extend(linked_worktrees(&mut reader, &git_dir));
        tops.iter().filter_map(|top| self.files.in_root(top)).collect()
    }

    /// Where in the root the git directory of the root's own repository is.
    pub fn roots_git_dirs(&self) -> Vec<RelPath> {
        let dirs = find_dirs(&mut Reader::new(&self.files), self.files.root_path());
        let paths = dirs.into_iter().flat_map(|dirs| [dirs.own, dirs.common]);
        paths.filter_map(|path| self.files.in_root(&path)).collect()
    }

    /// The remotes in the root that the text `config` names, if it is that of the root's own repository.
    pub fn remotes_in_root(&self, config: &[u8]) -> Vec<RelPath> {
        let settings = git_settings(config).unwrap_or_default();
        remotes_in_root(&mut Reader::new(&self.files), self.files.root_path(), &settings)
    }

    /// The places that the repository in `git_dir` would have, if `work_tree` became a work tree of it.
    pub fn places_as_work_tree(&self, work_tree: &RelPath, git_dir: &RelPath) -> Vec<GuardedPlace> {
        let mut reader = Reader::new(&self.files);
        let [top, own] = [work_tree, git_dir].map(|path| self.files.root_path().concat(path));
        let (dirs, users) = (dirs_at(&mut reader, top, own), users_settings(&mut reader));
        survey_dirs(&mut reader, &dirs, &users);
        reader.places
    }

    /// The routes that git takes from other files than the config at `path` in the root.
    pub fn routes_beside(&self, path: &RelPath) -> Routes {
        let mut reader = Reader::new(&self.files);
        let file = self.files.root_path().concat(path);
        let mut settings = users_settings(&mut reader);
        let own = reader
            .read(&file)
            .and_then(|text| git_settings(&text))
            .unwrap_or_default();
        let dir = file.split_last().map(|(dir, _)| dir).unwrap_or_default();
        for include in own.iter().filter(|setting| is_include(setting)) {
            settings.extend(read_config(&mut reader, &dir, &path_in(include)));
        }
        Routes::of(&settings, &Routes::default())
    }
}

fn find_dirs(reader: &mut Reader<'_>, top: &RelPath) -> Option<RepositoryDirs> {
    let way = PlaceRole::Way(REDIRECTION);
    let dot_git = reader.resolve(top, b".git", &way)?;
    let own = match reader.kind_at(&dot_git) {
        Some(Kind::Dir) => dot_git,
        Some(_) => {
            let text = reader.read(&dot_git)?;
            reader.resolve(top, text.strip_prefix(b"gitdir: ")?.trim_ascii_end(), &way)?
        }
        // It may be a git directory itself.
        None if top.bytes().ends_with(b".git") && reader.kind_at(&with(top, "config")).is_some() => top.clone(),
        None if ["objects", "HEAD"]
            .iter()
            .any(|name| reader.kind_at(&with(top, name)).is_some()) =>
        {
            top.clone()
        }
        None => return None,
    };
    Some(dirs_at(reader, top.clone(), own))
}

fn dirs_at(reader: &mut Reader<'_>, top: RelPath, own: RelPath) -> RepositoryDirs {
    let named = reader.read(&with(&own, "commondir"));
    let common = named.and_then(|text| reader.resolve(&own, text.trim_ascii_end(), &PlaceRole::Way(REDIRECTION)));
    // A caller can remove a linked worktree's `commondir`, or write it last. It may only name this directory.
    let by_place = || {
        let worktrees = own.split_last()?.0;
        let (repository, name) = worktrees.split_last()?;
        let is_linked =
            name.bytes() == b"worktrees" && reader.kind_at(&with(&repository, "config")) == Some(Kind::File);
        (is_linked && own != top && own != with(&top, ".git")).then_some(repository)
    };
    RepositoryDirs {
        common: common.or_else(by_place).unwrap_or_else(|| own.clone()),
        top,
        own,
    }
}

fn survey_dirs(reader: &mut Reader<'_>, dirs: &RepositoryDirs, users: &[Setting]) {
    // The root's own kind decides on its rules.
    for git_dir in [&dirs.own, &dirs.common] {
        if *git_dir != dirs.top && git_dir != reader.files.root_path() {
            guard_as_git_dir(reader, git_dir);
        }
    }
    let mut settings = read_config(reader, &dirs.common, b"config");
    settings.extend(read_config(reader, &dirs.own, b"config.worktree"));
    for setting in users.iter().chain(&settings) {
        survey_setting(reader, setting, &dirs.top);
        // The hooks that a push sets off run in the git directory.
        if is_key(setting, "core", "hookspath") && !path_in(setting).starts_with(b"/") {
            guard_hooks(reader, &dirs.own, &path_in(setting));
        }
    }
    match reader.resolve(&dirs.common, b"hooks", &PlaceRole::Way(HOOK)) {
        Some(hooks) if hooks == with(&dirs.common, "hooks") => follow_links_in(reader, &hooks, HOOKS_DEPTH),
        _ => guard_hooks(reader, &dirs.common, b"hooks"),
    }
    settings.extend_from_slice(users);
    survey_remotes(reader, dirs, &settings, users);
}

/// Finds the places that one setting names. A relative path starts from `top`.
fn survey_setting(reader: &mut Reader<'_>, setting: &Setting, top: &RelPath) {
    if is_key(setting, "core", "hookspath") || is_key(setting, "init", "templatedir") {
        guard_hooks(reader, top, &path_in(setting));
    }
    for path in command_paths(setting) {
        let text = match path {
            CommandPath::Program(text) => text,
            CommandPath::Argument(text) if is_file(reader, top, &with_home(&text)) => text,
            CommandPath::Argument(_) | CommandPath::Installed(_) => continue,
        };
        guard(reader, top, &with_home(&text), PROGRAM);
    }
}

fn is_file(reader: &mut Reader<'_>, base: &RelPath, text: &[u8]) -> bool {
    let path = reader.resolve_unguarded(base, text);
    path.and_then(|path| reader.kind_at(&path)) == Some(Kind::File)
}

/// A push runs the hooks of a remote in the root. And git takes the name of a remote that is gone for a path.
fn survey_remotes(reader: &mut Reader<'_>, dirs: &RepositoryDirs, settings: &[Setting], users: &[Setting]) {
    // A clone beneath the root may be a caller's, which must stay free to delete what it has cloned from.
    if reader.files.root_path().starts_with(&dirs.top) {
        for remote in remotes_in_root(reader, &dirs.top, settings) {
            // A directory without a `HEAD` may not get one. So taking a repository apart lifts no guard for long.
            if reader.kind_at(&with(&remote, "HEAD")).is_some() {
                guard_as_git_dir(reader, &remote);
            } else {
                reader.add(&remote, PlaceRole::NoRepository);
            }
            if let Some(its_dirs) = find_dirs(reader, &remote) {
                survey_dirs(reader, &its_dirs, users);
            }
        }
    }
    let Ok(lost) = reader.memory().lost_routes(&with(&dirs.common, "config")) else {
        reader.is_incomplete = true;
        return;
    };
    // The host's config may still have it, if it was removed in an overlay.
    for name in lost.remote_names() {
        for text in paths_tried_for(name) {
            if let Some(path) = reader.resolve(&dirs.top, &text, &PlaceRole::Way(REDIRECTION)) {
                reader.add(&path, PlaceRole::NoRepository);
            }
        }
    }
}

/// The absolute paths beneath the root at which git looks for the remotes of `settings`, from `top`.
fn remotes_in_root(reader: &mut Reader<'_>, top: &RelPath, settings: &[Setting]) -> Vec<RelPath> {
    let is_url = |setting: &&Setting| setting.section == "remote" && matches!(&*setting.key, "url" | "pushurl");
    let urls = settings.iter().filter(is_url).map(path_in);
    let mut remotes = Vec::new();
    for url in urls.filter(|url| !is_network_address(url)) {
        for text in paths_tried_for(url.strip_prefix(b"file://").unwrap_or(&url)) {
            remotes.extend(reader.resolve(top, &text, &PlaceRole::Way(REDIRECTION)));
        }
    }
    remotes.retain(|remote| reader.files.in_root(remote).is_some_and(|inside| !inside.is_root()));
    remotes
}

/// Where git looks for the repository `path`. It also tries a `.git` in each, which is guarded by its name.
pub fn paths_tried_for(path: &[u8]) -> [Vec<u8>; 2] {
    let end = path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1);
    [path.to_vec(), [&path[..end], b".git"].concat()]
}

/// Gives a git directory its rules, if its name does not, as with `git init --separate-git-dir`.
fn guard_as_git_dir(reader: &mut Reader<'_>, git_dir: &RelPath) {
    let known_as = reader.files.in_root(git_dir).unwrap_or_else(|| git_dir.clone());
    let config = ruling_by_name(&with(&known_as, "config"), Kind::File);
    if config.is_none_or(|ruling| ruling.restriction != Restriction::GitConfig) {
        reader.add(git_dir, PlaceRole::Like(with(&RelPath::default(), ".git")));
    }
}

fn guard_hooks(reader: &mut Reader<'_>, base: &RelPath, text: &[u8]) {
    let Some(dir) = reader.resolve(base, text, &PlaceRole::Way(HOOK)) else {
        return;
    };
    // With `core.hooksPath=.` the rest of the project must stay writable.
    if base.starts_with(&dir) {
        HOOK_NAMES
            .iter()
            .for_each(|name| drop(guard(reader, &dir, name.as_bytes(), HOOK)));
        return;
    }
    // Hooks often load other files from beside them.
    reader.add(&dir, PlaceRole::Obeyed(HOOK));
    follow_links_in(reader, &dir, HOOKS_DEPTH);
}

fn follow_links_in(reader: &mut Reader<'_>, dir: &RelPath, depth: usize) {
    for (name, kind) in reader.list(dir) {
        let below = match kind {
            Kind::Link => guard(reader, dir, name.as_name().bytes(), HOOK),
            Kind::Dir => Some(dir.join(name.as_name())),
            Kind::File => None,
        };
        if let Some(below) = below.filter(|_| depth > 0) {
            follow_links_in(reader, &below, depth - 1);
        }
    }
}

/// Guards where `text` leads from `base`, and the way there. Returns that place, unless it is `base` or above it.
fn guard(reader: &mut Reader<'_>, base: &RelPath, text: &[u8], what: &'static str) -> Option<RelPath> {
    let target = reader.resolve(base, text, &PlaceRole::Way(what))?;
    if base.starts_with(&target) {
        return None;
    }
    reader.add(&target, PlaceRole::Obeyed(what));
    Some(target)
}

fn users_settings(reader: &mut Reader<'_>) -> Vec<Setting> {
    let paths = reader.files.user_configs.iter().filter(|path| path.is_absolute());
    let read = |path: &PathBuf| read_config(reader, &RelPath::default(), path.as_os_str().as_bytes());
    paths.flat_map(read).collect()
}

/// The settings of the config that `text` names from `base`, and of all that it includes. Each such file is guarded.
fn read_config(reader: &mut Reader<'_>, base: &RelPath, text: &[u8]) -> Vec<Setting> {
    let (mut unread, mut all) = (vec![(base.clone(), text.to_vec())], Vec::new());
    for count in 0..MAX_INCLUDES {
        let Some((base, text)) = unread.pop() else { break };
        let Some(file) = reader.resolve(&base, &text, &PlaceRole::Way(INCLUDE)) else {
            continue;
        };
        // A repository's own config has a rule of its own, which lets harmless keys change.
        let is_repositorys =
            count == 0 && RelPath::parse(&text).is_ok_and(|name| name.depth() == 1 && file == base.concat(&name));
        if !is_repositorys && !base.starts_with(&file) {
            reader.add(&file, PlaceRole::Obeyed(INCLUDE));
        }
        let Some(content) = reader.read(&file) else { continue };
        let settings = git_settings(&content);
        reader.is_incomplete |= settings.is_none();
        // An include starts from the directory by which git has opened the file, also if the file is a link.
        let dir_text = &text[..memchr::memrchr(b'/', &text).map_or(0, |slash| slash + 1)];
        let dir = reader
            .resolve(&base, dir_text, &PlaceRole::Way(INCLUDE))
            .unwrap_or_default();
        for setting in settings.into_iter().flatten() {
            if is_include(&setting) {
                unread.push((dir.clone(), path_in(&setting)));
            }
            all.push(setting);
        }
    }
    all
}

fn is_key(setting: &Setting, section: &str, key: &str) -> bool {
    setting.section == section && setting.subsection.is_none() && setting.key == key
}

fn is_include(setting: &Setting) -> bool {
    matches!(&*setting.section, "include" | "includeif") && setting.key == "path"
}

/// The value of `setting`, as git reads a path.
fn path_in(setting: &Setting) -> Vec<u8> {
    let value = setting.unquoted();
    with_home(value.strip_prefix(b":(optional)").unwrap_or(&value))
}

/// Replaces a leading `~` or `~USER`.
fn with_home(text: &[u8]) -> Vec<u8> {
    let Some(user) = components(text).next().and_then(|first| first.strip_prefix(b"~")) else {
        return text.to_vec();
    };
    let home = match user {
        _ if !text.starts_with(b"~") => None,
        b"" => env::home_dir(),
        _ => str::from_utf8(user)
            .ok()
            .and_then(gix_config::path::interpolate::home_for_user),
    };
    match home {
        Some(home) => [home.as_os_str().as_bytes(), &text[1 + user.len()..]].concat(),
        None => text.to_vec(),
    }
}
