//! What a repository's configs and hooks point at.
//!
//! Every include is followed, whatever its condition, and every value counts, not only the last. A caller can switch the
//! branch, and with it the one that git would take.

use std::cell::RefCell;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::RootSurvey;
use super::reader::Reader;
use crate::git::config::{self, Setting, expand_home};
use crate::git::{Entry, Files, Location, Pointer, common_dir_of, git_dir_of, problem, repository_of_worktree};
use crate::rules::{
    CommandPath, GuardedPlace, HOOK, HOOK_NAMES, PROGRAM, PlaceRole, Restriction, Routes, command_paths,
    is_network_address, ruling_by_name,
};
use crate::sys::backing::Kind;
use crate::sys::path::{RelPath, ancestors};

const INCLUDE: &str = "included git config";
const ATTRIBUTES: &str = "attributes of what git runs";
const REDIRECTION: &str = "git redirection";

/// Git's own limit is 10 deep. This one also ends a circle.
const MAX_INCLUDES: usize = 256;
/// How deep directories such as `pre-commit.d` are searched for links.
const HOOKS_DEPTH: usize = 2;

/// The survey's files, as `git` looks for a repository's directories in them. Links are followed, and the way is guarded.
struct Redirections<'r, 'a>(RefCell<&'r mut Reader<'a>>);

impl Files for Redirections<'_, '_> {
    fn look(&self, path: &RelPath, _: u64) -> Result<Entry, String> {
        let mut reader = self.0.borrow_mut();
        Ok(match reader.kind_at(path) {
            None => Entry::Missing,
            Some(Kind::Dir) => Entry::Directory { can_enter: true },
            Some(_) => (reader.read(path)).map_or(Entry::Special, |content| Entry::Regular { content, modified: 0 }),
        })
    }

    fn resolve(&self, base: &RelPath, text: &[u8]) -> Result<RelPath, String> {
        let target = self.0.borrow_mut().resolve(base, text, &PlaceRole::Way(REDIRECTION));
        target.ok_or_else(|| problem(base, "too many links"))
    }
}

/// Finds the places of the repository at `top`. If there is none, the user's own configs may still name some.
pub fn survey(reader: &mut Reader<'_>, top: &RelPath) {
    let users = users_settings(reader);
    for setting in &users {
        if setting.is("core", "hookspath") {
            guard_in_any_repository(reader, &setting.path(), PlaceRole::HooksOfAnyRepository);
        }
        for path in command_paths(setting) {
            if let CommandPath::Program(text) = path {
                guard_in_any_repository(reader, &expand_home(&text), PlaceRole::ProgramOfAnyRepository);
            }
        }
    }
    let mut found = find_dirs(reader, top);
    // A caller who has moved the `.git` of `top` aside can bring it back, so its places stay guarded.
    if found.is_none() && reader.memory().recall_config(&top.with(".git/config")) != Ok(None) {
        found = Some(dirs_at(reader, top, top.with(".git")));
    }
    if let Some(dirs) = found {
        return survey_dirs(reader, top, &dirs, &users);
    }
    // From `/`, a relative path leads to nothing in a project.
    for setting in users.iter().filter(|setting| setting.path().contains(&b'/')) {
        survey_setting(reader, setting, &RelPath::default());
    }
}

fn guard_in_any_repository(reader: &mut Reader<'_>, text: &[u8], role: PlaceRole) {
    let is_relative = !text.is_empty() && !text.starts_with(b"/");
    if is_relative && let Ok(path) = RelPath::parse(text) {
        reader.places.push(GuardedPlace { path, role });
    }
}

/// Finds the places of the submodules of the repository at `top`, which may lie outside their own work trees.
pub fn survey_submodules(reader: &mut Reader<'_>, top: &RelPath) {
    let Some(dirs) = find_dirs(reader, top) else { return };
    let mut unread = vec![dirs.git_dir.with("modules")];
    while let Some(dir) = unread.pop() {
        // A submodule's name may have slashes in it.
        let Some(settings) = reader.read(&dir.with("config")).and_then(|text| config::parse(&text)) else {
            let subdirs = reader.list(&dir).into_iter().filter(|(_, kind)| *kind == Kind::Dir);
            unread.extend(subdirs.map(|(name, _)| dir.join(name.as_name())));
            continue;
        };
        let top = top_of(reader, &dir, &settings);
        unread.push(dir.with("modules"));
        let dirs = Location {
            git_dir: dir.clone(),
            common_dir: dir,
        };
        survey_dirs(reader, &top, &dirs, &[]);
    }
}

/// Where git runs for the repository in `git_dir`, whose config has `settings`.
fn top_of(reader: &mut Reader<'_>, git_dir: &RelPath, settings: &[Setting]) -> RelPath {
    let work_tree = settings.iter().rfind(|setting| setting.is("core", "worktree"));
    match work_tree.and_then(|setting| reader.resolve_unguarded(git_dir, &setting.path())) {
        Some(named) => named,
        None if git_dir.is_named(".git") => git_dir.parent(),
        None => git_dir.clone(),
    }
}

/// The tops of the linked worktrees of the repository in `git_dir`.
pub fn linked_worktrees(reader: &mut Reader<'_>, git_dir: &RelPath) -> Vec<RelPath> {
    let list = git_dir.with("worktrees");
    let mut tops = Vec::new();
    for (name, _) in reader.list(&list) {
        let own = list.join(name.as_name());
        let text = reader.read(&own.with("gitdir"));
        let dot_git = text.and_then(|text| reader.resolve_unguarded(&own, Pointer::Backlink.text_in(&text)?));
        tops.extend(dot_git.map(|dot_git| dot_git.parent()));
    }
    tops
}

impl RootSurvey {
    /// The work trees in the root of the repository in `git_dir`, whose config has the text `config`.
    pub fn tops_of_repository(&self, git_dir: &RelPath, config: &[u8]) -> Vec<RelPath> {
        let mut reader = Reader::new(&self.files);
        let git_dir = self.files.absolute(git_dir);
        let settings = config::parse(config).unwrap_or_default();
        let mut tops = vec![top_of(&mut reader, &git_dir, &settings)];
        tops.extend(linked_worktrees(&mut reader, &git_dir));
        tops.iter().filter_map(|top| self.files.in_root(top)).collect()
    }

    /// Where in the root the git directory of the root's own repository is.
    pub fn roots_git_dirs(&self) -> Vec<RelPath> {
        let dirs = find_dirs(&mut Reader::new(&self.files), &self.files.root_path);
        let paths = dirs.into_iter().flat_map(|dirs| [dirs.git_dir, dirs.common_dir]);
        paths.filter_map(|path| self.files.in_root(&path)).collect()
    }

    /// The remotes in the root that the text `config` names, if it is that of the root's own repository.
    pub fn remotes_in_root(&self, config: &[u8]) -> Vec<RelPath> {
        let settings = config::parse(config).unwrap_or_default();
        remotes_in_root(&mut Reader::new(&self.files), &self.files.root_path, &settings)
    }

    /// The places that the repository in `git_dir` would have, if `work_tree` became a work tree of it.
    pub fn places_as_work_tree(&self, work_tree: &RelPath, git_dir: &RelPath) -> Vec<GuardedPlace> {
        let mut reader = Reader::new(&self.files);
        let [top, own] = [work_tree, git_dir].map(|path| self.files.absolute(path));
        let dirs = dirs_at(&mut reader, &top, own);
        let users = users_settings(&mut reader);
        survey_dirs(&mut reader, &top, &dirs, &users);
        reader.places
    }

    /// The routes that git takes from other files than the config at `path` in the root.
    pub fn routes_beside(&self, path: &RelPath) -> Routes {
        let mut reader = Reader::new(&self.files);
        let file = self.files.absolute(path);
        let mut settings = users_settings(&mut reader);
        let own = reader.read(&file).and_then(|text| config::parse(&text));
        for include in own.iter().flatten().filter(|setting| setting.is_include()) {
            settings.extend(read_config(&mut reader, &file.parent(), &include.path()));
        }
        Routes::of(&settings, &Routes::default())
    }
}

/// The directories of the repository that has its top, or its git directory, at `top`.
fn find_dirs(reader: &mut Reader<'_>, top: &RelPath) -> Option<Location> {
    if let Some(git_dir) = git_dir_of(&Redirections(reader.into()), top).ok()? {
        return Some(dirs_at(reader, top, git_dir));
    }
    // Any one sign of a git directory will do, since a caller may have removed the others for a while.
    let mut has = |name| reader.kind_at(&top.with(name)).is_some();
    let is_git_dir = (top.bytes().ends_with(b".git") && has("config")) || has("objects") || has("HEAD");
    is_git_dir.then(|| dirs_at(reader, top, top.clone()))
}

fn dirs_at(reader: &mut Reader<'_>, top: &RelPath, git_dir: RelPath) -> Location {
    let named = common_dir_of(&Redirections(reader.into()), &git_dir).unwrap_or(None);
    // A caller can remove a linked worktree's `commondir`, or write it last. It may only name this directory.
    let by_place = || {
        let repository = repository_of_worktree(&git_dir)?;
        let has_config = reader.kind_at(&repository.with("config")) == Some(Kind::File);
        (has_config && git_dir != *top && git_dir != top.with(".git")).then_some(repository)
    };
    let common_dir = named.or_else(by_place).unwrap_or_else(|| git_dir.clone());
    Location { git_dir, common_dir }
}

/// `top` is where git runs hooks and programs, and so what relative paths start from.
fn survey_dirs(reader: &mut Reader<'_>, top: &RelPath, dirs: &Location, users: &[Setting]) {
    // A root that is itself a git directory gets its rules from `RootKind`.
    for git_dir in [&dirs.git_dir, &dirs.common_dir] {
        if git_dir != top && *git_dir != reader.files.root_path {
            guard_as_git_dir(reader, git_dir);
        }
    }
    let earlier = reader.places.len();
    let mut settings = read_config(reader, &dirs.common_dir, b"config");
    settings.extend(read_config(reader, &dirs.git_dir, b"config.worktree"));
    for setting in users.iter().chain(&settings) {
        survey_setting(reader, setting, top);
        // The hooks that a push sets off run in the git directory.
        if setting.is("core", "hookspath") && !setting.path().starts_with(b"/") {
            guard_hooks(reader, &dirs.git_dir, &setting.path());
        }
    }
    match reader.resolve(&dirs.common_dir, b"hooks", &PlaceRole::Way(HOOK)) {
        Some(hooks) if hooks == dirs.common_dir.with("hooks") => follow_links_in(reader, &hooks, HOOKS_DEPTH),
        _ => guard_hooks(reader, &dirs.common_dir, b"hooks"),
    }
    guard_attributes(reader, top, dirs, earlier);
    settings.extend_from_slice(users);
    survey_remotes(reader, top, dirs, &settings, users);
}

/// Guards each `.gitattributes` above the hooks and programs in the work tree at `top`, but for the `earlier` places. With
/// another encoding, the host's `git reset --hard` would turn a line of a hook into the path of a caller's program.
fn guard_attributes(reader: &mut Reader<'_>, top: &RelPath, dirs: &Location, earlier: usize) {
    let is_run = |place: &&GuardedPlace| matches!(place.role, PlaceRole::Obeyed(HOOK | PROGRAM));
    let places = reader.places[earlier..].iter().filter(is_run);
    for place in Vec::from_iter(places.map(|place| reader.files.absolute(&place.path))) {
        let is_in_git_dir = place.starts_with(&dirs.git_dir) || place.starts_with(&dirs.common_dir);
        if place.starts_with(top) && !is_in_git_dir && reader.kind_at(&place).is_some() {
            for dir in ancestors(&place).filter(|dir| dir.starts_with(top)) {
                reader.add(&dir.with(".gitattributes"), PlaceRole::Obeyed(ATTRIBUTES));
            }
        }
    }
}

/// Finds the places that one setting names. A relative path starts from `top`.
fn survey_setting(reader: &mut Reader<'_>, setting: &Setting, top: &RelPath) {
    if setting.is("core", "hookspath") || setting.is("init", "templatedir") {
        guard_hooks(reader, top, &setting.path());
    }
    for path in command_paths(setting) {
        let text = match path {
            CommandPath::Program(text) => text,
            CommandPath::Argument(text) => match reader.resolve_unguarded(top, &expand_home(&text)) {
                Some(file) if reader.kind_at(&file) == Some(Kind::File) => text,
                _ => continue,
            },
            CommandPath::Installed(_) => continue,
        };
        guard(reader, top, &expand_home(&text), PROGRAM);
    }
}

/// A push runs the hooks of a remote in the root. And git takes the name of a remote that is gone for a path.
fn survey_remotes(reader: &mut Reader<'_>, top: &RelPath, dirs: &Location, settings: &[Setting], users: &[Setting]) {
    // A clone beneath the root may be a caller's, which must stay free to delete what it has cloned from.
    if reader.files.root_path.starts_with(top) {
        for remote in remotes_in_root(reader, top, settings) {
            // If a caller removes the remote's `HEAD` to get at its hooks, it cannot put one back for a push to find.
            if reader.kind_at(&remote.with("HEAD")).is_some() {
                guard_as_git_dir(reader, &remote);
            } else {
                reader.add(&remote, PlaceRole::NoRepository);
            }
            if let Some(its_dirs) = find_dirs(reader, &remote) {
                survey_dirs(reader, &remote, &its_dirs, users);
            }
        }
    }
    let Ok(lost) = reader.memory().recall_config(&dirs.common_dir.with("config")) else {
        reader.is_incomplete = true;
        return;
    };
    // `git push NAME` takes the name of a removed remote for a path. That holds also for a name that the host's config
    // still has, since an overlay may have removed it.
    for name in lost.unwrap_or_default().remote_names() {
        for text in paths_tried_for(name) {
            if let Some(path) = reader.resolve(top, &text, &PlaceRole::Way(REDIRECTION)) {
                reader.add(&path, PlaceRole::NoRepository);
            }
        }
    }
}

/// The absolute paths beneath the root at which git looks for the remotes of `settings`, from `top`.
fn remotes_in_root(reader: &mut Reader<'_>, top: &RelPath, settings: &[Setting]) -> Vec<RelPath> {
    let is_url = |setting: &&Setting| setting.section == "remote" && matches!(&*setting.key, "url" | "pushurl");
    let urls = settings.iter().filter(is_url).map(Setting::path);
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
    let config = ruling_by_name(&known_as.with("config"), Kind::File);
    if config.is_none_or(|ruling| ruling.restriction != Restriction::GitConfig) {
        reader.add(git_dir, PlaceRole::Like(RelPath::default().with(".git")));
    }
}

fn guard_hooks(reader: &mut Reader<'_>, base: &RelPath, text: &[u8]) {
    let Some(dir) = reader.resolve(base, text, &PlaceRole::Way(HOOK)) else {
        return;
    };
    // With `core.hooksPath=.` the rest of the project must stay writable.
    if base.starts_with(&dir) {
        for name in HOOK_NAMES {
            guard(reader, &dir, name.as_bytes(), HOOK);
        }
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
        if depth > 0
            && let Some(below) = below
        {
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
    let way = PlaceRole::Way(INCLUDE);
    let mut unread = vec![(base.clone(), text.to_vec())];
    let mut all = Vec::new();
    for count in 0..MAX_INCLUDES {
        let Some((base, text)) = unread.pop() else { break };
        let Some(file) = reader.resolve(&base, &text, &way) else {
            continue;
        };
        // A repository's own config has a rule of its own, which lets harmless keys change.
        let is_repositorys =
            count == 0 && RelPath::parse(&text).is_ok_and(|name| name.depth() == 1 && file == base.concat(&name));
        if !is_repositorys && !base.starts_with(&file) {
            reader.add(&file, PlaceRole::Obeyed(INCLUDE));
        }
        let was_complete = !reader.is_incomplete;
        let settings = reader.read(&file).map(|content| config::parse(&content));
        reader.is_incomplete |= matches!(settings, Some(None));
        if was_complete && reader.is_incomplete {
            reader.bad_config = Some(file);
        }
        let Some(settings) = settings else { continue };
        // An include starts from the directory by which git has opened the file, also if the file is a link.
        let dir_text = &text[..memchr::memrchr(b'/', &text).map_or(0, |slash| slash + 1)];
        let dir = reader.resolve(&base, dir_text, &way).unwrap_or_default();
        for setting in settings.into_iter().flatten() {
            if setting.is_include() {
                unread.push((dir.clone(), setting.path()));
            }
            all.push(setting);
        }
    }
    all
}
