//! The command's environment: a short list of harmless variables, and what the user asks for.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::copies::may_hold_secret;
use crate::config::Variable;
use crate::sandbox::view::grants::Grants;
use crate::sandbox::view::home::Home;
use crate::sys;
use crate::sys::failure::{Context, Outcome};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The variables that the command inherits. Any other may hold a secret, so this lists what is allowed.
const PASSED: [&str; 20] = [
    "CI",
    "COLORTERM",
    "COLUMNS",
    "EDITOR",
    "LANG",
    "LANGUAGE",
    "LINES",
    "LOGNAME",
    "NO_COLOR",
    "PAGER",
    "PATH",
    "PYENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "SHELL",
    "TERM",
    "TERM_PROGRAM",
    "TZ",
    "USER",
    "VIRTUAL_ENV",
    "VISUAL",
];

/// These are inherited too, and the files that they name are shown.
pub const CERTIFICATES: [&str; 8] = [
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// Proxies and registries. They are inherited in upper or lower case, unless they hold a login.
const ADDRESSES: [&str; 14] = [
    "all_proxy",
    "corepack_npm_registry",
    "goproxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "npm_config_registry",
    "pip_extra_index_url",
    "pip_index_url",
    "pip_trusted_host",
    "uv_default_index",
    "uv_extra_index_url",
    "uv_index",
    "uv_index_url",
];

pub type Environment = BTreeMap<OsString, OsString>;

/// The defaults and the variables that pass. Also the names of those that would, if they held no login.
pub fn inherited(home: &Home) -> (Environment, Vec<String>) {
    let mut passed = Environment::from([
        ("PATH".into(), DEFAULT_PATH.into()),
        ("HOME".into(), home.path.clone().into()),
    ]);
    let mut withheld = Vec::new();
    for (name, value) in home.variables.clone() {
        let Ok(name) = name.into_string() else { continue };
        let is_address = ADDRESSES.contains(&&*name.to_lowercase());
        if is_address && has_login(&value) {
            withheld.push(name);
        } else if is_address || is_harmless(&name) {
            passed.insert(name.into(), value);
        }
    }
    (passed, withheld)
}

/// A variable that is named without a value gets the one that it has here, if any.
pub fn of(wanted: &[Variable]) -> Environment {
    let with_value = |Variable { name, value }: &Variable| {
        let value = value.clone().or_else(|| std::env::var_os(name))?;
        Some((name.clone(), value))
    };
    wanted.iter().filter_map(with_value).collect()
}

fn is_harmless(name: &str) -> bool {
    PASSED.contains(&name)
        || CERTIFICATES.contains(&name)
        || name.starts_with("LC_")
        || Home::toolchain_variables().any(|variable| variable == name)
}

fn has_login(address: &OsStr) -> bool {
    address.as_encoded_bytes().contains(&b'@') || may_hold_secret(&address.to_string_lossy())
}

/// Takes the granted directories off this process's own `PATH`. With an activated venv, say, an earlier command
/// could otherwise supply the `bwrap`, `git` or `fusermount3` that runs on the host.
pub fn distrust_programs_in(grants: &Grants) -> Outcome {
    let path = std::env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    let is_trusted = |dir: &PathBuf| dir.is_absolute() && dir.is_dir() && !grants.can_redirect(dir);
    let trusted = std::env::join_paths(std::env::split_paths(&path).filter(is_trusted)).or_failed("cannot use PATH")?;
    // An empty PATH would mean the current directory.
    let trusted = if trusted.is_empty() {
        DEFAULT_PATH.into()
    } else {
        trusted
    };
    sys::set_variable("PATH", &trusted).or_failed("cannot set PATH")
}
