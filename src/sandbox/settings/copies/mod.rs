//! Copies the user's settings into the sandbox, so that tools act there as they do on the host.
//!
//! A setting is copied if it holds no secret and can work inside. A secret can sit under any key, so each tool has a
//! list of what may pass. What does not pass is named to the user.

mod cargo;
mod git;
mod ini;
mod secrets;
mod tables;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use secrets::may_hold_secret;

use super::programs::Programs;
use crate::sandbox::view::layout::Layout;
use crate::sys::path::Escaped;

/// The copy of one file of settings.
pub struct SettingsFile {
    /// Its path in a home.
    pub name: &'static str,
    pub content: Vec<u8>,
    pub beside_kept_home: FoundBy,
}

/// The copies are not put in a kept home. This is how a tool finds its settings outside one.
pub enum FoundBy {
    /// The variable names the file.
    Variable(&'static str),
    /// The same, but the tool then skips the first of these files of the system, so the copy has to start with that.
    InPlaceOf(&'static str, &'static [&'static str]),
    /// The tool looks in `XDG_CONFIG_DIRS`.
    ConfigDirs,
    /// The tool looks in every directory above the current one, so the file goes in `/`.
    Above,
}

/// What decides whether a setting can work in this sandbox.
#[derive(Clone, Copy)]
pub struct Available {
    /// A tool's own proxy is then out of its reach.
    pub has_broker: bool,
    pub has_ssh_agent: bool,
}

pub struct Copier<'a, 'b> {
    layout: &'a mut Layout<'b>,
    programs: &'a Programs,
    available: Available,
    pub files: Vec<SettingsFile>,
    /// The names of the settings that stay behind. They hold nothing of a setting's value.
    pub left_out: BTreeSet<String>,
}

impl<'a, 'b> Copier<'a, 'b> {
    pub fn new(layout: &'a mut Layout<'b>, programs: &'a Programs, available: Available) -> Self {
        Self {
            layout,
            programs,
            available,
            files: Vec::new(),
            left_out: BTreeSet::new(),
        }
    }

    /// Also shows in the layout the files and programs that the settings name.
    pub fn copy_all(&mut self) {
        self.git();
        self.npm();
        self.pip();
        self.cargo();
        self.uv();
        self.version_managers();
    }

    /// Shows the file that a setting names. Returns the path to write, or `None` if the command cannot have the file.
    pub fn show_file(&mut self, value: &Path) -> Option<PathBuf> {
        let path = self.in_real_home(value);
        // A file of certificates may have a key in it too, and a directory may have anything.
        let has_no_key =
            || std::fs::read(&path).is_ok_and(|text| memchr::memmem::find(&text, b"PRIVATE KEY").is_none());
        let is_as_on_host = path.is_relative() || !path.exists() || path == Path::new("/dev/null");
        let works =
            is_as_on_host || self.layout.has(&path) || (path.is_file() && has_no_key() && self.layout.show(&path));
        works.then_some(path)
    }

    /// Spells out `~`, which may be another directory in the sandbox.
    fn in_real_home(&self, path: &Path) -> PathBuf {
        let rest = path.strip_prefix("~").or(path.strip_prefix("$HOME"));
        rest.map_or_else(|_| path.into(), |rest| self.layout.home.path.join(rest))
    }

    fn place_of(&self, name: &str) -> PathBuf {
        self.layout.home.locate(None, name)
    }

    /// The text of one of the user's files, or nothing. One that a command could have written, or have linked to a hidden
    /// file, must not decide what the next one sees.
    fn read(&mut self, file: &Path) -> String {
        if !file.is_file() {
            return String::new();
        }
        if self.layout.grants.can_redirect(file) {
            // With the home as its root, the command reads the file itself.
            let is_there = self.layout.grants.contains(&self.layout.home.path);
            self.left_out
                .extend((!is_there).then(|| format!("all of {}", Escaped::path(file))));
            return String::new();
        }
        let bytes = std::fs::read(file).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()
    }

    fn add(&mut self, name: &'static str, content: impl Into<Vec<u8>>, beside_kept_home: FoundBy) {
        let content = content.into();
        if !content.is_empty() {
            self.files.push(SettingsFile {
                name,
                content,
                beside_kept_home,
            });
        }
    }

    fn is_unreachable_proxy(&self, name: &str) -> bool {
        self.available.has_broker && is_listed(name, "proxy https-proxy")
    }

    fn leave_out(&mut self, tool: &str, name: &str) {
        // A name is shown only if it looks like one, since a stray line may be a pasted token.
        let is_name = name.len() <= 40 && name.chars().all(|c| c.is_ascii_alphabetic() || "._-".contains(c));
        self.left_out
            .insert(format!("{tool} {}", if is_name { name } else { "(other)" }));
    }
}

/// Whether `word` is one of the words of `list`.
fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests;
