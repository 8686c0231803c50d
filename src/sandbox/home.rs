//! What the command gets of the user's home directory: toolchains, and a few settings without secrets.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{Uid, User};
use serde::{Deserialize, Serialize};

use super::cargo_config;
use crate::path::exact_path;

/// The home of a user who has none.
const FALLBACK: &str = "/home/sandbox";

/// A directory in which a version manager or installer keeps things.
struct Toolchain {
    /// The variable that moves it.
    variable: Option<&'static str>,
    /// Its usual place in the home directory.
    default: &'static str,
    /// The parts to show. The empty name is the whole.
    shown: &'static [&'static str],
    /// The files that may hold credentials. `*` stands for any one name.
    secret: &'static [&'static str],
}

const TOOLCHAINS: [Toolchain; 8] = [
    Toolchain {
        variable: Some("RUSTUP_HOME"),
        default: ".rustup",
        shown: &[""],
        secret: &[],
    },
    Toolchain {
        variable: Some("CARGO_HOME"),
        default: ".cargo",
        shown: &["bin", "env"],
        secret: &["credentials", "credentials.toml", "config", "config.toml"],
    },
    Toolchain {
        variable: Some("PYENV_ROOT"),
        default: ".pyenv",
        shown: &[""],
        secret: &["versions/*/pip.conf"],
    },
    Toolchain {
        variable: Some("NVM_DIR"),
        default: ".nvm",
        shown: &[""],
        secret: &[".npmrc", "versions/*/*/etc/npmrc"],
    },
    Toolchain {
        variable: Some("UV_PYTHON_INSTALL_DIR"),
        default: ".local/share/uv/python",
        shown: &[""],
        secret: &[],
    },
    Toolchain {
        variable: Some("UV_TOOL_DIR"),
        default: ".local/share/uv/tools",
        shown: &[""],
        secret: &[],
    },
    Toolchain {
        variable: None,
        default: ".local/share/pipx/venvs",
        shown: &[""],
        secret: &["*/pip.conf"],
    },
    Toolchain {
        variable: None,
        default: ".local/bin",
        shown: &[""],
        secret: &[],
    },
];

pub struct Home {
    /// Its real path, at which the sandbox has an empty one.
    pub path: PathBuf,
    /// As `HOME` spells it.
    pub spelled: PathBuf,
}

/// A file to put in the private home directory.
#[derive(Serialize, Deserialize)]
pub struct HomeFile {
    #[serde(with = "exact_path")]
    pub path: PathBuf,
    pub content: Vec<u8>,
}

impl Home {
    /// The user's home, or a made-up one if `HOME` is missing, relative or `/`.
    pub fn find() -> Self {
        let found = std::env::home_dir().and_then(|spelled| {
            Some(Self {
                path: spelled.canonicalize().ok()?,
                spelled,
            })
        });
        let is_usable = |home: &Self| home.spelled.is_absolute() && home.path.is_dir() && home.path.parent().is_some();
        found.filter(is_usable).unwrap_or_else(|| Self {
            path: FALLBACK.into(),
            spelled: FALLBACK.into(),
        })
    }

    /// Whether the real path `dir` is or holds the home directory, by `HOME` or by the user's account.
    pub fn is_within(&self, dir: &Path) -> bool {
        let account = || User::from_uid(Uid::effective()).ok()??.dir.canonicalize().ok();
        self.path.starts_with(dir) || account().is_some_and(|home| home.starts_with(dir))
    }

    /// The variables that say where toolchains are. Cargo needs a home that it can write, so it gets the private one.
    pub fn toolchain_variables() -> impl Iterator<Item = &'static str> {
        TOOLCHAINS
            .iter()
            .filter_map(|toolchain| toolchain.variable)
            .filter(|&name| name != "CARGO_HOME")
    }

    /// What to show of the toolchains. Some may not exist.
    pub fn toolchains(&self) -> Vec<PathBuf> {
        self.parts(|toolchain| toolchain.shown)
    }

    /// The toolchains' credential files. Some may not exist.
    pub fn credentials(&self) -> Vec<PathBuf> {
        self.parts(|toolchain| toolchain.secret)
    }

    /// The files that the private home starts with.
    pub fn settings(&self, root: &Path) -> Vec<HomeFile> {
        let settings = [
            (".gitconfig", Some(git_config(root))),
            (".cargo/config.toml", self.cargo_config()),
        ];
        let setting = |(name, content): (&str, Option<_>)| {
            Some(HomeFile {
                path: self.path.join(name),
                content: content?,
            })
        };
        settings.into_iter().filter_map(setting).collect()
    }

    fn parts(&self, select: impl Fn(&Toolchain) -> &[&str]) -> Vec<PathBuf> {
        let parts = TOOLCHAINS.iter().flat_map(|toolchain| {
            let dir = self.locate(toolchain.variable, toolchain.default);
            select(toolchain).iter().flat_map(move |pattern| expand(&dir, pattern))
        });
        parts.collect()
    }

    /// Where a toolchain is: at the absolute path in `variable`, or else at its usual place.
    fn locate(&self, variable: Option<&str>, default: &str) -> PathBuf {
        let moved = variable
            .and_then(std::env::var_os)
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute());
        moved.unwrap_or_else(|| self.path.join(default))
    }

    fn cargo_config(&self) -> Option<Vec<u8>> {
        let text = std::fs::read_to_string(self.locate(Some("CARGO_HOME"), ".cargo").join("config.toml")).ok()?;
        cargo_config::without_secrets(&text).map(String::into_bytes)
    }
}

/// Who the user is to git in `root`, and nothing else of the user's configuration.
fn git_config(root: &Path) -> Vec<u8> {
    let mut git = Command::new("git");
    git.args([
        "config",
        "--global",
        "--includes",
        "--get-regexp",
        r"^(user\.(name|email)|init\.defaultbranch)$",
    ]);
    let listed = git
        .current_dir(root)
        .stdin(Stdio::null())
        .output()
        .map(|output| output.stdout)
        .unwrap_or_default();
    // The repository's other worktrees are out of sight, and must not be taken for deleted.
    let mut config = String::from("[gc]\n\tworktreePruneExpire = never\n");
    for (key, value) in String::from_utf8_lossy(&listed)
        .lines()
        .filter_map(|line| line.split_once(' '))
    {
        let Some((section, name)) = key.split_once('.') else {
            continue;
        };
        config += &format!(
            "[{section}]\n\t{name} = \"{}\"\n",
            value.replace('\\', r"\\").replace('"', "\\\"")
        );
    }
    config.into_bytes()
}

/// The paths beneath `dir` that `pattern` stands for, in which `*` is any one name.
fn expand(dir: &Path, pattern: &str) -> Vec<PathBuf> {
    let step = |dirs: Vec<PathBuf>, name: &str| match name {
        "*" => dirs
            .iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect(),
        name => dirs.iter().map(|dir| dir.join(name)).collect(),
    };
    pattern.split_terminator('/').fold(vec![dir.into()], step)
}
