//! What the tests of the sandbox's parts share.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::view::grants::Grants;
use super::view::home::Home;
use crate::config::Config;
use crate::sys::failure::Outcome;
use crate::testing::TempRoot;

/// A made-up user. The directories `root` and `home` lie side by side, and paths are given from there.
pub struct User {
    pub root: TempRoot,
    pub home: Home,
}

impl User {
    pub fn new() -> Self {
        let root = TempRoot::new();
        let path = root.beside("home");
        fs::create_dir(&path).unwrap();
        let home = Home {
            spelled: path.clone(),
            path,
            variables: Default::default(),
        };
        Self { root, home }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.beside(path)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.home.variables.insert(name.into(), value.into());
    }

    /// Writes an executable file, and makes the directories above it.
    pub fn write(&self, path: &str, content: &str) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn link(&self, path: &str, target: &str) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.path(target), &path).unwrap();
        path
    }

    /// In `flags`, `@` stands for the directory above the root.
    pub fn config(&self, flags: &str) -> Config {
        let flags = flags.replace('@', self.root.path().parent().unwrap().to_str().unwrap());
        Config::resolve(&Vec::from_iter(flags.split_whitespace().map(OsString::from))).unwrap()
    }

    pub fn grants(&self, flags: &str) -> Outcome<Grants> {
        Grants::plan(Some(self.root.path()), &self.home, &self.config(flags), |_| {})
    }
}
