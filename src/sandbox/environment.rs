//! The command's environment: a short list of harmless variables, and what the user asks for.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::grants::Grants;
use super::home::Home;
use crate::config::Variable;
use crate::failure::{Context, Outcome};
use crate::sys;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The variables that the command inherits. Any other may hold a secret, so this lists what is allowed.
const PASSED: [&str; 24] = [
    "CI",
    "COLORTERM",
    "COLUMNS",
    "EDITOR",
    "LANG",
    "LANGUAGE",
    "LINES",
    "LOGNAME",
    "NODE_EXTRA_CA_CERTS",
    "NO_COLOR",
    "PAGER",
    "PATH",
    "PYENV_VERSION",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_TOOLCHAIN",
    "SHELL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TERM",
    "TERM_PROGRAM",
    "TZ",
    "USER",
    "VIRTUAL_ENV",
    "VISUAL",
];

/// These are inherited in upper or lower case, unless they hold a login.
const PROXIES: [&str; 4] = ["all_proxy", "http_proxy", "https_proxy", "no_proxy"];

/// Defaults, then the variables that pass, then the `wanted` ones. A later value replaces an earlier one.
pub fn for_command(home: &Home, wanted: &[Variable]) -> Vec<(OsString, OsString)> {
    let mut variables = BTreeMap::from([
        ("PATH".into(), DEFAULT_PATH.into()),
        ("HOME".into(), home.path.clone().into()),
    ]);
    variables.extend(std::env::vars_os().filter(|(name, value)| name.to_str().is_some_and(|name| passes(name, value))));
    // A variable that is named without a value gets the one that it has here, if any.
    for Variable { name, value } in wanted {
        variables.extend(
            value
                .clone()
                .or_else(|| std::env::var_os(name))
                .map(|value| (name.clone(), value)),
        );
    }
    variables.into_iter().collect()
}

fn passes(name: &str, value: &OsStr) -> bool {
    PASSED.contains(&name)
        || name.starts_with("LC_")
        || Home::toolchain_variables().any(|variable| variable == name)
        || (PROXIES.contains(&&*name.to_lowercase()) && !has_login(value))
}

/// Whether the address of a proxy has a user name or password.
fn has_login(address: &OsStr) -> bool {
    address.as_encoded_bytes().contains(&b'@')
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
