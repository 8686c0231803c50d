//! Tells whether a piece of a setting looks like a login.

/// An option, variable or header with a part of its name that ends in one of these is taken to carry a secret.
const SECRET_NAMES: [&str; 13] = [
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "header",
    "key",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "secret",
    "token",
];

/// Commands and schemes that are followed by a secret.
const BEFORE_A_SECRET: [&str; 3] = ["bearer", "login", "sshpass"];

pub fn may_hold_secret(text: &str) -> bool {
    let text = text.to_lowercase();
    // `token = "..."` is to be judged like `token="..."`.
    let text = text.replace(" =", "=");
    // This is git's `HEAD@{1}`.
    let text = text.replace("@{", "{");
    let words = Vec::from_iter(text.split_whitespace());
    let has_curl_login = words
        .windows(2)
        .any(|pair| ["-u", "--user"].contains(&pair[0]) && pair[1].contains(':'));
    has_curl_login
        || words
            .iter()
            .any(|word| has_login(word) || has_private_query(word) || names_a_secret(word))
}

/// Whether `word` has an `@` that may follow a user name, a password or a token.
fn has_login(word: &str) -> bool {
    let Some((before, after)) = word.rsplit_once('@') else {
        return false;
    };
    // Everyone is `git` to a forge, and the key that tells them apart stays outside.
    if ["git", "ssh://git", "git+ssh://git"].contains(&before) {
        return false;
    }
    if before.contains([':', '@']) {
        return true;
    }
    // These are `@file` or `-Wl,-rpath,@loader_path`, then `/opt/llvm@17/bin`, then `serde@1.0.200`.
    let starts_an_argument = before.is_empty() || (before.starts_with('-') && before.ends_with([',', '=']));
    let is_in_a_path = before.starts_with('/') || before.contains("=/");
    let is_a_version = after.split('.').count() <= 3 && after.split('.').all(|part| part.parse::<u32>().is_ok());
    !(starts_an_argument || is_in_a_path || is_a_version)
}

/// Whether `word` is a URL with any parameter other than those that choose a commit.
fn has_private_query(word: &str) -> bool {
    let Some((_, address)) = word.split_once("://") else {
        return false;
    };
    let chooses_a_commit = |parameter: &str| matches!(parameter.split_once('='), Some(("branch" | "tag" | "rev", _)));
    !address.split(['?', '&', ';', '#']).skip(1).all(chooses_a_commit)
}

/// Whether `word` is like `--token`, `API_KEY=...`, `Authorization:` or `env.NAME=...`.
fn names_a_secret(word: &str) -> bool {
    let word = word.trim_matches(['"', '\'']);
    // The names of a URL's host and path say nothing.
    let outside_url = word.split("://").next().unwrap_or(word);
    let name = match outside_url.rfind(['=', ':']) {
        Some(end) => &outside_url[..end],
        None if word.starts_with('-') => outside_url,
        None => return BEFORE_A_SECRET.contains(&word),
    };
    let mut parts = name.split(|c: char| !c.is_ascii_alphanumeric());
    name.contains("env.") || parts.any(|part| SECRET_NAMES.iter().any(|secret| part.ends_with(secret)))
}
