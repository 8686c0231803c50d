//! What the command gets of the user's home directory: its toolchains.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};

use crate::sandbox::settings::environment::Environment;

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

const TOOLCHAINS: [Toolchain; 12] = [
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
        variable: Some("MISE_DATA_DIR"),
        default: ".local/share/mise",
        shown: &["installs", "plugins", "shims"],
        secret: &["installs/*/*/etc/npmrc", "installs/*/*/pip.conf"],
    },
    Toolchain {
        variable: Some("ASDF_DATA_DIR"),
        default: ".asdf",
        shown: &[""],
        secret: &["installs/*/*/etc/npmrc", "installs/*/*/pip.conf"],
    },
    Toolchain {
        variable: Some("VOLTA_HOME"),
        default: ".volta",
        shown: &[""],
        secret: &["hooks.json", "tools/image/*/*/etc/npmrc"],
    },
    Toolchain {
        variable: None,
        default: ".local/share/pnpm",
        shown: &[""],
        secret: &[],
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
    /// The user's own environment, which may move toolchains and settings out of the home.
    pub variables: Environment,
}

impl Home {
    /// The user's home, or a made-up one if `HOME` is missing, relative or `/`.
    pub fn find() -> Self {
        let spelled = std::env::home_dir().filter(|spelled| spelled.is_absolute());
        let real = spelled.as_ref().and_then(|spelled| spelled.canonicalize().ok());
        let real = real.filter(|real| real.is_dir() && real.parent().is_some());
        let (path, spelled) = real.zip(spelled).unwrap_or_else(|| (FALLBACK.into(), FALLBACK.into()));
        Self {
            path,
            spelled,
            variables: std::env::vars_os().collect(),
        }
    }

    pub fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables.get(OsStr::new(name))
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

    /// Their values, since `HOME` and the XDG directories may be others in the sandbox. uv keeps its tools in that home.
    pub fn toolchain_places(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let places = TOOLCHAINS
            .iter()
            .filter_map(|it| Some((it.variable?, self.locate(it.variable, it.default))));
        places.filter(|(name, dir)| !["CARGO_HOME", "UV_TOOL_DIR"].contains(name) && dir.is_dir())
    }

    /// What to show of the toolchains. Some may not exist.
    pub fn toolchains(&self) -> Vec<PathBuf> {
        self.parts(|toolchain| toolchain.shown)
    }

    /// The toolchains' credential files. Some may not exist.
    pub fn credentials(&self) -> Vec<PathBuf> {
        self.parts(|toolchain| toolchain.secret)
    }

    fn parts(&self, select: impl Fn(&Toolchain) -> &[&str]) -> Vec<PathBuf> {
        let parts = TOOLCHAINS.iter().flat_map(|toolchain| {
            let dir = self.locate(toolchain.variable, toolchain.default);
            select(toolchain).iter().flat_map(move |pattern| expand(&dir, pattern))
        });
        parts.collect()
    }

    /// Where something of the user's is: at the absolute path in `variable`, or else at its usual place in the home,
    /// which an XDG variable may have moved.
    pub fn locate(&self, variable: Option<&str>, default: &str) -> PathBuf {
        let named = |variable| self.variable(variable).map(Path::new).filter(|dir| dir.is_absolute());
        if let Some(dir) = variable.and_then(named) {
            return dir.into();
        }
        for (variable, usual) in [("XDG_CONFIG_HOME", ".config/"), ("XDG_DATA_HOME", ".local/share/")] {
            if let (Some(dir), Some(rest)) = (named(variable), default.strip_prefix(usual)) {
                return dir.join(rest);
            }
        }
        self.path.join(default)
    }
}

/// The paths beneath `dir` that `pattern` stands for. A name in it that ends in `*` stands for all that start like it.
pub fn expand(dir: &Path, pattern: &str) -> Vec<PathBuf> {
    let step = |dirs: Vec<PathBuf>, name: &str| match name.strip_suffix('*') {
        Some(start) => {
            let entries = dirs.iter().flat_map(std::fs::read_dir).flatten().flatten();
            let fitting = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
            fitting.map(|entry| entry.path()).collect()
        }
        None => dirs.iter().map(|dir| dir.join(name)).collect(),
    };
    pattern.split_terminator('/').fold(vec![dir.into()], step)
}
