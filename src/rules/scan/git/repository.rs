//! One work tree: where its git directory is, the settings that matter here, and what its git would commit.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gix_config::file::{Metadata, includes, init};
use gix_config::path::interpolate;
use gix_index::hash;

use super::Fate;
use super::files::{Disk, DiskEntry, FileSource, MAX_TEXT, problem};
use super::ignores::{Ignores, relative};
use super::index::GitIndex;
use crate::rules::guard::users_git_configs;

/// The two differ for a linked worktree, which has an index of its own and shares the rest.
pub struct GitDirs {
    pub own: PathBuf,
    pub common: PathBuf,
}

impl GitDirs {
    /// `None` if git cannot take `work_tree` for a repository. It errs towards finding one.
    pub fn find(source: &dyn FileSource, work_tree: &Path) -> Result<Option<Self>, String> {
        let dot_git = work_tree.join(".git");
        let own = match source.look(&dot_git, MAX_TEXT)? {
            DiskEntry::Missing => return Ok(None),
            DiskEntry::Directory => dot_git,
            DiskEntry::Regular { content, .. } => match content.strip_prefix(b"gitdir: ") {
                Some(text) => named(work_tree, text),
                None => return Ok(None),
            },
            DiskEntry::Special => return Err(problem(&dot_git, "it is a link or a special file")),
        };
        if matches!(source.look(&own.join("HEAD"), MAX_TEXT)?, DiskEntry::Missing) {
            return Ok(None);
        }
        Self::at(source, own).map(Some)
    }

    /// The git directory `own`, and the one that it shares.
    pub fn at(source: &dyn FileSource, own: PathBuf) -> Result<Self, String> {
        let common = named(&own, &source.text(&own.join("commondir"))?);
        Ok(Self { own, common })
    }

    /// The hash that names objects, on which the layout of the index depends. Git takes it from this one file only.
    pub fn object_hash(&self, source: &dyn FileSource) -> Result<hash::Kind, String> {
        let config = read_config(source, &self.common.join("config"))?;
        match config.string("extensions.objectFormat") == Some("sha256".into()) {
            true => Ok(hash::Kind::Sha256),
            false => Ok(hash::Kind::Sha1),
        }
    }

    /// Whether git surely accepts them. If it does not, the repository around them takes in their work tree.
    pub fn are_sound(&self, source: &dyn FileSource) -> Result<bool, String> {
        for name in ["objects", "refs"] {
            let dir = self.common.join(name);
            let is_dir = matches!(source.look(&dir, MAX_TEXT)?, DiskEntry::Directory);
            if !is_dir || rustix::fs::access(&dir, rustix::fs::Access::EXEC_OK).is_err() {
                return Ok(false);
            }
        }
        let head = source.text(&self.own.join("HEAD"))?;
        Ok(head.starts_with(b"ref: refs/") || hash::ObjectId::from_hex(head.trim_ascii_end()).is_ok())
    }

    pub fn config_files(&self) -> [PathBuf; 2] {
        [self.common.join("config"), self.own.join("config.worktree")]
    }

    pub fn exclude_file(&self) -> PathBuf {
        self.common.join("info/exclude")
    }
}

/// The path that a file's `text` names, relative to `base`.
pub fn named(base: &Path, text: &[u8]) -> PathBuf {
    base.join(OsStr::from_bytes(text.trim_ascii_end()))
}

pub struct Repository<'a> {
    source: &'a dyn FileSource,
    work_tree: PathBuf,
    index: GitIndex,
    ignores: Ignores<'a>,
    is_sparse: bool,
    /// Whether the user has set up a filter whose result cannot be worked out here, which is any but LFS.
    has_filter: bool,
    /// The answers of [`Self::is_searched`] so far.
    searched: HashMap<PathBuf, bool>,
}

impl<'a> Repository<'a> {
    pub fn open(source: &'a dyn FileSource, work_tree: &Path) -> Result<Option<Self>, String> {
        let Some(dirs) = GitDirs::find(source, work_tree)? else {
            return Ok(None);
        };
        let configs = read_configs(source, &dirs)?;
        let is_set = |key: &str| configs.iter().rev().find_map(|config| config.boolean(key).ok()?) == Some(true);
        let hash = dirs.object_hash(source)?;
        let general = [
            users_ignore_file(source, work_tree, &configs)?,
            source.text(&dirs.exclude_file())?,
        ];
        Ok(Some(Self {
            source,
            work_tree: work_tree.into(),
            index: GitIndex::read(source, &dirs.own, work_tree, hash)?,
            ignores: Ignores::new(source, work_tree, &general, is_set("core.ignoreCase")),
            is_sparse: is_set("core.sparseCheckout"),
            has_filter: configs.iter().any(has_filter),
            searched: HashMap::default(),
        }))
    }

    /// The fate of the file at the full path `file`.
    pub fn fate(&mut self, file: &Path) -> Result<Fate, String> {
        // Ignore rules do not apply to a tracked file.
        if let Some(fate) = self
            .index
            .fate(relative(file, &self.work_tree), self.is_sparse, self.has_filter)
        {
            return Ok(fate);
        }
        if self.is_searched(file.parent().unwrap_or(file))? && !self.ignores.matches(file, false)? {
            return Ok(Fate::Added);
        }
        Ok(Fate::LeftOut)
    }

    /// Whether `git add -A` looks for new files in `dir`. No negated pattern brings back what is beneath an ignored one.
    fn is_searched(&mut self, dir: &Path) -> Result<bool, String> {
        if let Some(&known) = self.searched.get(dir) {
            return Ok(known);
        }
        let is_searched = dir == self.work_tree
            || (self.is_searched(dir.parent().unwrap_or(dir))?
                && !self.ignores.matches(dir, true)?
                && !self.is_nested(dir)?);
        if is_searched {
            self.refuse_stored_ignore_file(dir)?;
        }
        self.searched.insert(dir.into(), is_searched);
        Ok(is_searched)
    }

    /// Git takes a `.gitignore` from its object store if that is marked skip-worktree and cannot be opened. Objects are
    /// not read here, and such a file could negate any pattern.
    fn refuse_stored_ignore_file(&self, dir: &Path) -> Result<(), String> {
        let file = dir.join(".gitignore");
        if self.index.has_skip_worktree(relative(&file, &self.work_tree))
            && !matches!(self.source.look(&file, MAX_TEXT)?, DiskEntry::Regular { .. })
        {
            return Err(problem(&file, "it is in the index only"));
        }
        Ok(())
    }

    /// Whether git leaves `dir` to another repository. One tracked file in it makes it an ordinary directory.
    fn is_nested(&self, dir: &Path) -> Result<bool, String> {
        let path = relative(dir, &self.work_tree);
        if self.index.tracks_beneath(path) {
            return Ok(false);
        }
        if self.index.is_submodule(path) {
            return Ok(true);
        }
        match GitDirs::find(self.source, dir)? {
            Some(dirs) => dirs.are_sound(self.source),
            None => Ok(false),
        }
    }
}

/// The config files, the one that prevails last. Includes are followed only in the user's own.
fn read_configs(source: &dyn FileSource, dirs: &GitDirs) -> Result<Vec<gix_config::File>, String> {
    let home = env::home_dir();
    let condition = includes::conditional::Context {
        git_dir: Some(&dirs.own),
        branch_name: None,
    };
    let options = init::Options {
        includes: includes::Options::follow(with_home(&home), condition),
        ..Default::default()
    };
    let mut configs = Vec::new();
    for path in users_git_configs().iter().filter(|path| path.is_file()) {
        let file = Metadata::from(gix_config::Source::User).at(path);
        // A file that cannot be read ignores nothing, which errs towards a warning.
        configs.extend(gix_config::File::from_paths_metadata([file], options).unwrap_or_default());
    }
    for path in dirs.config_files() {
        configs.push(read_config(source, &path)?);
    }
    Ok(configs)
}

fn has_filter(config: &gix_config::File) -> bool {
    let mut filters = config.sections_by_name("filter").into_iter().flatten();
    filters.any(|filter| filter.header().subsection_name().is_some_and(|name| name != "lfs"))
}

fn read_config(source: &dyn FileSource, path: &Path) -> Result<gix_config::File, String> {
    let text = source.text(path)?;
    gix_config::File::from_bytes_no_includes(&text, Metadata::api(), Default::default())
        .map_err(|error| problem(path, error))
}

/// The text of `core.excludesFile`, where many users ignore `.env` once and for all.
fn users_ignore_file(
    source: &dyn FileSource,
    work_tree: &Path,
    configs: &[gix_config::File],
) -> Result<Vec<u8>, String> {
    let home = env::home_dir();
    let path = match configs.iter().rev().find_map(|config| config.path("core.excludesFile")) {
        Some(path) => path.interpolate(with_home(&home)).ok(),
        None => match env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) => Some(Path::new(&dir).join("git/ignore")),
            None => home.map(|home| home.join(".config/git/ignore")),
        },
    };
    let Some(path) = path.map(|path| work_tree.join(path)) else {
        return Ok(Vec::new());
    };
    if path.starts_with(work_tree) {
        return source.text(&path);
    }
    // Outside the work tree, a link is the user's own: dotfiles are often kept that way.
    Disk.text(&path.canonicalize().unwrap_or(path))
}

fn with_home(home: &Option<PathBuf>) -> interpolate::Context<'_> {
    interpolate::Context {
        home_dir: home.as_deref(),
        ..Default::default()
    }
}
