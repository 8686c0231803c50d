//! What the user should know of a root before a caller works in it. Only a few files at its top are read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::contain::door::Root;
use crate::git::{self, config::Setting};
use crate::rules::guard::{MAX_CONFIG, guarded_location};
use crate::rules::{CommandPath, Preset, Restriction, RootKind, RuleSet, Rules, Site, command_paths};
use crate::sys::backing::Kind;
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, RelPath, absolute_spelling};

/// Package managers need these files, so they cannot be hidden.
const REGISTRY_SETTINGS: [&str; 2] = [".npmrc", ".yarnrc.yml"];
/// How their keys for a login end.
const LOGIN_KEYS: [&str; 5] = ["_auth", "_authToken", "_password", "npmAuthIdent", "npmAuthToken"];
/// No account's name in a URL is this long, and no token is shorter.
const SHORTEST_TOKEN: usize = 20;

/// One sentence for each thing to know of `root`, under the rules `set`. None shows a secret.
pub fn cautions(root: &Root, set: &RuleSet, is_writable: bool) -> Outcome<Vec<String>> {
    let kind = RootKind::of(root)?;
    let mut cautions = Vec::from_iter(kind.warning(set).map(String::from));
    let rules = match Rules::new(set.clone(), Site::default()) {
        Ok(rules) if set.preset == Preset::Agent => rules,
        _ => return Ok(cautions),
    };
    if let Some((ending, restriction)) = absolute_spelling(root.path()).and_then(|path| guarded_location(&path))
        && (is_writable || restriction == Restriction::Hidden)
    {
        let option = if restriction == Restriction::Hidden {
            "--hide"
        } else {
            "--protect"
        };
        cautions.push(format!(
            "the preset guards all of {ending}, also as a root; if you mean to work there, lift that with {option} '!*'"
        ));
    }
    let readable = |file: &str| {
        let path = RelPath::default().with(file);
        let ruling = rules.ruling(&path, Kind::File, || false);
        if ruling.is_some_and(|ruling| ruling.hides()) {
            return None;
        }
        root.real().dir().inspect(&path).ok()?.0.read_all(MAX_CONFIG).ok()
    };
    for file in REGISTRY_SETTINGS {
        if readable(file).is_some_and(|text| String::from_utf8_lossy(&text).lines().any(sets_login)) {
            cautions.push(format!(
                "{file} holds a token, and callers can read it; move that to ~/{file}, or add --hide /{file}"
            ));
        }
    }
    let config = if kind == RootKind::GitDirectory {
        "config"
    } else {
        ".git/config"
    };
    let settings = git::config::parse(&readable(config).unwrap_or_default()).unwrap_or_else(|| {
        cautions.push(format!(
            "{config} cannot be parsed, so the hooks and includes that it names are not guarded"
        ));
        Vec::new()
    });
    for name in settings.iter().filter_map(name_if_login) {
        cautions.push(format!(
            "{name} in {config} holds a token, and callers can read it; take it out, and use a credential helper"
        ));
    }
    let is_in_root = |path: &CommandPath| match path {
        CommandPath::Installed(text) => {
            !text.starts_with(b"~") && root.path().join(OsStr::from_bytes(text)).starts_with(root.path())
        }
        _ => false,
    };
    if is_writable && let Some(setting) = settings.iter().find(|it| command_paths(it).iter().any(is_in_root)) {
        cautions.push(format!(
            "{} in {config} has your git run packages that callers can change; install that tool outside the project",
            setting.name()
        ));
    }
    Ok(cautions)
}

fn sets_login(line: &str) -> bool {
    let line = line.trim();
    let assignment = line.split_once('=').filter(|(key, _)| !key.contains(": "));
    let Some((key, value)) = assignment.or(line.split_once(": ")) else {
        return false;
    };
    let value = value.trim().trim_matches(['"', '\'']);
    // `${NPM_TOKEN}` only names a variable.
    let is_literal = !value.is_empty() && !value.starts_with('$');
    is_literal && !key.starts_with(['#', ';']) && LOGIN_KEYS.iter().any(|ending| key.trim_end().ends_with(ending))
}

/// What to call `setting`, if it holds a login. A subsection may be a URL with the token in it.
fn name_if_login(setting: &Setting) -> Option<String> {
    let value = String::from_utf8_lossy(&setting.unquoted()).into_owned();
    let subsection = String::from_utf8_lossy(setting.subsection.as_deref().unwrap_or_default());
    if has_login(&subsection) {
        return Some(format!("a section {}", Escaped(setting.section.as_bytes())));
    }
    let is_header = setting.key == "extraheader" && value.to_lowercase().starts_with("authorization");
    (is_header || has_login(&value)).then(|| setting.name())
}

fn has_login(url: &str) -> bool {
    let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let login = authority.and_then(|authority| authority.rsplit_once('@'));
    login.is_some_and(|(login, _)| login.contains(':') || login.len() >= SHORTEST_TOKEN)
}

#[cfg(test)]
mod tests {
    use super::{has_login, sets_login};

    #[test]
    fn only_a_literal_login_counts() {
        for line in ["//r.example/:_authToken=abc", "_auth = YQ==", "  npmAuthToken: 'YQ=='"] {
            assert!(sets_login(line), "{line}");
        }
        for line in [
            "//r.example/:_authToken=${TOKEN}",
            "; _auth=a",
            "always-auth=true",
            "_password=",
        ] {
            assert!(!sets_login(line), "{line}");
        }
        assert!(has_login("https://me:pw@example.com/a") && has_login("https://ghp_0123456789abcdefghij@example.com"));
        assert!(!has_login("ssh://git@example.com:22/a") && !has_login("https://example.com/a:b@c"));
    }
}
