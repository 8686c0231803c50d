//! Reads git's config files, for two kinds of question.
//!
//! [`parse`] gives every [`Setting`] of one file as it is written, for judging what the file could ever make git do.
//! [`Effective`] gives the values that hold in one repository right now.

mod keys;
mod settings;

use std::env;
use std::path::PathBuf;

use gix_config::file::{Metadata, includes, init};
use gix_config::path::interpolate;

pub use keys::KeyChange;
pub use settings::{Setting, expand_home, header, parse, quoted};

use super::{Files, Location, problem};
use crate::sys::path::RelPath;

/// Where the user's git finds the settings that hold in every repository.
#[derive(Clone, Default)]
pub struct UserFiles {
    /// The system's and the user's configs, the one that prevails last.
    pub configs: Vec<PathBuf>,
    pub home: Option<PathBuf>,
    /// The ignore file that counts without a `core.excludesFile`.
    pub ignore_file: Option<PathBuf>,
}

/// The configs of one repository, the one that prevails first.
pub struct Effective<'a> {
    user: &'a UserFiles,
    configs: Vec<gix_config::File>,
}

impl UserFiles {
    pub fn from_environment() -> Self {
        // The library would start git to learn where the system's file is.
        let mut configs = vec![env::var_os("GIT_CONFIG_SYSTEM").map_or("/etc/gitconfig".into(), PathBuf::from)];
        for scope in [gix_config::Source::Git, gix_config::Source::User] {
            configs.extend(scope.storage_location(&mut |name| env::var_os(name)));
        }
        let home = env::home_dir();
        let config_home = env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
        let config_home = config_home
            .map(PathBuf::from)
            .or_else(|| Some(home.as_ref()?.join(".config")));
        Self {
            configs,
            home,
            ignore_file: config_home.map(|dir| dir.join("git/ignore")),
        }
    }

    fn context(&self) -> interpolate::Context<'_> {
        interpolate::Context {
            home_dir: self.home.as_deref(),
            ..Default::default()
        }
    }
}

impl<'a> Effective<'a> {
    /// Includes are followed only in the user's own files, since the library follows links and waits for a FIFO.
    pub fn read(files: &dyn Files, location: &Location, user: &'a UserFiles) -> Result<Self, String> {
        let git_dir = location.git_dir.on_host();
        let condition = includes::conditional::Context {
            git_dir: Some(&git_dir),
            branch_name: None,
        };
        let options = init::Options {
            includes: includes::Options::follow(user.context(), condition),
            ..Default::default()
        };
        let mut configs = Vec::new();
        for path in user.configs.iter().filter(|path| path.is_file()) {
            let file = Metadata::from(gix_config::Source::User).at(path);
            // A file that cannot be read ignores nothing, which errs towards a warning.
            configs.extend(gix_config::File::from_paths_metadata([file], options).unwrap_or_default());
        }
        for path in location.config_files() {
            configs.push(read_without_includes(files, &path)?);
        }
        configs.reverse();
        Ok(Self { user, configs })
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.configs.iter().find_map(|config| config.boolean(key).ok()?) == Some(true)
    }

    /// Whether there is a filter whose result cannot be worked out without running it, which is any but LFS.
    pub fn has_unknown_filter(&self) -> bool {
        let sections = self
            .configs
            .iter()
            .filter_map(|config| config.sections_by_name("filter"));
        let mut filters = sections.flatten();
        filters.any(|filter| filter.header().subsection_name().is_some_and(|name| name != "lfs"))
    }

    /// The user's own ignore file. A relative path starts at the top of the work tree.
    pub fn ignore_file(&self) -> Option<PathBuf> {
        match self.configs.iter().find_map(|config| config.path("core.excludesFile")) {
            Some(path) => path.interpolate(self.user.context()).ok(),
            None => self.user.ignore_file.clone(),
        }
    }
}

/// The hash function that names objects, on which the layout of the index depends. Git takes it from this one file only.
pub fn object_hash(files: &dyn Files, common_dir: &RelPath) -> Result<gix_hash::Kind, String> {
    let config = read_without_includes(files, &common_dir.with("config"))?;
    match config.string("extensions.objectFormat") == Some("sha256".into()) {
        true => Ok(gix_hash::Kind::Sha256),
        false => Ok(gix_hash::Kind::Sha1),
    }
}

/// Whether the repository whose config is `text` keeps its refs in a reftable. `None` if that cannot be told.
pub fn names_reftable(text: &[u8]) -> Option<bool> {
    // A key is never quoted or continued, so most configs need not be parsed.
    if memchr::memmem::find(&text.to_ascii_lowercase(), b"refstorage").is_none() {
        return Some(false);
    }
    let config = gix_config::File::from_bytes_no_includes(text, Metadata::api(), Default::default()).ok()?;
    match config.string("extensions.refStorage").as_ref().map(|value| &value[..]) {
        Some(value) if value == b"reftable" => Some(true),
        Some(value) if value != b"files" => None,
        _ => Some(false),
    }
}

fn read_without_includes(files: &dyn Files, path: &RelPath) -> Result<gix_config::File, String> {
    let text = files.text(path)?;
    gix_config::File::from_bytes_no_includes(&text, Metadata::api(), Default::default())
        .map_err(|error| problem(path, error))
}
