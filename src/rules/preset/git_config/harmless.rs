//! Which settings, each taken by itself, cannot make git run a program or use another directory.
//!
//! A key alone does not tell. Git hands subsection names and values to other commands as arguments, and newer
//! versions give old keys new kinds of value, so all three are checked.

use crate::git::config::Setting;

/// What a harmless key may be set to.
#[derive(Clone, Copy)]
pub enum Values {
    /// Git parses it as a boolean, a number or a keyword, or only shows it.
    Any,
    /// Git may pass it to a command, so it must not look like an option.
    Argument,
    /// A URL or a path.
    Address,
    OneOf(&'static [&'static str]),
}

/// Sections, their harmless keys, and the values of those. A `*` stands for any subsection or key.
#[rustfmt::skip]
pub const HARMLESS: &[(&str, &[&str], Values)] = &[
    ("advice", &["*"], Values::Any),
    ("branch", &["autosetupmerge", "autosetuprebase", "sort"], Values::Any),
    ("branch.*", &["description", "rebase"], Values::Any),
    ("branch.*", &["gh-merge-base", "merge", "vscode-merge-base"], Values::Argument),
    ("branch.*", &["pushremote", "remote"], Values::Address),
    ("color", &["*"], Values::Any),
    ("color.*", &["*"], Values::Any),
    ("commit", &["gpgsign", "verbose"], Values::Any),
    ("core", &["abbrev", "autocrlf", "bare", "eol", "filemode", "ignorecase", "logallrefupdates"], Values::Any),
    ("core", &["precomposeunicode", "quotepath", "safecrlf", "sparsecheckout", "sparsecheckoutcone"], Values::Any),
    ("core", &["symlinks", "untrackedcache", "whitespace"], Values::Any),
    ("core", &["repositoryformatversion"], Values::OneOf(&["0", "1"])),
    ("diff", &["algorithm", "renames"], Values::Any),
    ("extensions", &["objectformat"], Values::OneOf(&["sha1", "sha256"])),
    // Since git 2.54 this also takes `files://DIRECTORY`, and then keeps the refs there.
    ("extensions", &["refstorage"], Values::OneOf(&["files", "reftable"])),
    ("extensions", &["worktreeconfig"], Values::Any),
    ("fetch", &["prune", "prunetags"], Values::Any),
    ("gc", &["auto", "autodetach"], Values::Any),
    ("index", &["sparse", "version"], Values::Any),
    ("init", &["defaultbranch"], Values::Argument),
    ("lfs", &["repositoryformatversion"], Values::Any),
    ("maintenance", &["auto"], Values::Any),
    ("merge", &["conflictstyle", "ff"], Values::Any),
    ("pull", &["ff", "rebase"], Values::Any),
    ("push", &["autosetupremote", "followtags"], Values::Any),
    // With `upstream` a push goes to any branch that `branch.NAME.merge` names, and with `matching` to all of them.
    ("push", &["default"], Values::OneOf(&["current", "nothing", "simple"])),
    ("rebase", &["autosquash", "autostash"], Values::Any),
    ("remote", &["pushdefault"], Values::Address),
    ("remote.*", &["followremotehead", "mirror", "promisor", "prune"], Values::Any),
    ("remote.*", &["fetch", "gh-resolved", "partialclonefilter", "push"], Values::Argument),
    ("remote.*", &["pushurl", "url"], Values::Address),
    ("remote.*", &["tagopt"], Values::OneOf(&["--tags", "--no-tags"])),
    ("rerere", &["enabled"], Values::Any),
    ("submodule.*", &["active"], Values::Any),
    ("submodule.*", &["url"], Values::Address),
    ("tag", &["gpgsign", "sort"], Values::Any),
    ("user", &["email", "name", "useconfigonly"], Values::Any),
    ("user", &["signingkey"], Values::Argument),
];

/// The transports that are part of git. It hands any other `NAME://` to the program `git-remote-NAME`.
const SCHEMES: [&[u8]; 5] = [b"https", b"http", b"ssh", b"git", b"file"];

/// The error ends a sentence that names the setting.
pub fn check(setting: &Setting) -> Result<(), &'static str> {
    let Some(values) = values_of(setting) else {
        return Err("which is not on the list of harmless settings");
    };
    if let Some(name) = &setting.subsection
        && !is_plain_subsection(&setting.section, name)
    {
        return Err("under a name that git could take for an option, a path or a URL");
    }
    let value = setting.text();
    let is_allowed = match values {
        Values::Any => true,
        // Git drops quotes, so `""-x` is `-x`.
        Values::Argument => value.iter().find(|&&byte| byte != b'"') != Some(&b'-'),
        Values::Address => is_plain_address(value),
        Values::OneOf(words) => words.iter().any(|word| word.as_bytes() == value),
    };
    if setting.continued || !is_allowed {
        return Err("and the value is not one that is known to be harmless");
    }
    Ok(())
}

fn values_of(setting: &Setting) -> Option<Values> {
    for (section, keys, values) in HARMLESS {
        let is_in_section = match section.strip_suffix(".*") {
            Some(section) => setting.subsection.is_some() && setting.section == section,
            None => setting.subsection.is_none() && setting.section == *section,
        };
        if is_in_section && keys.iter().any(|key| *key == "*" || *key == setting.key) {
            return Some(*values);
        }
    }
    None
}

fn is_plain_subsection(section: &str, name: &[u8]) -> bool {
    // Git runs `git fetch NAME` by itself, where a remote called `--upload-pack=PROGRAM` is an option.
    if name.is_empty() || name.starts_with(b"-") || name.iter().any(u8::is_ascii_control) {
        return false;
    }
    // A submodule's name becomes a path beneath `modules`.
    if name.starts_with(b"/") || name.split(|&byte| byte == b'/').any(|part| part == b"..") {
        return false;
    }
    // Git takes the name of a remote that has no URL for its URL. It allows none of these in a name that it adds.
    section != "remote" || !name.iter().any(|byte| b":~\\ ".contains(byte))
}

fn is_plain_address(value: &[u8]) -> bool {
    // Quotes and escapes would hide the rest from these checks. An empty URL cancels those that came before it.
    let is_literal = |byte: &u8| !matches!(byte, b'"' | b'\\') && !byte.is_ascii_control();
    if value.is_empty() || value.starts_with(b"-") || !value.iter().all(is_literal) {
        return false;
    }
    let is_in_scheme = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (scheme, rest) = value.split_at(value.iter().take_while(is_in_scheme).count());
    // Git hands `NAME::address` to the program `git-remote-NAME`.
    if rest.starts_with(b"::") {
        return false;
    }
    match rest.strip_prefix(b"://") {
        Some(rest) if scheme == b"ssh" => is_plain_ssh_host(before(b'/', rest)),
        Some(rest) => SCHEMES.contains(&scheme) && !rest.starts_with(b"-"),
        // A colon before the first slash makes it `host:path`, which also goes to ssh.
        None if before(b'/', value).contains(&b':') => is_plain_ssh_host(before(b'/', value)),
        None => true,
    }
}

/// Whether git takes `value` for a repository on a host, and not for a path.
pub fn is_network_address(value: &[u8]) -> bool {
    // Git also takes `a_b://x` for a path, as no scheme has such a name.
    let has_scheme = memchr::memmem::find(value, b"://").is_some();
    let is_ssh = !has_scheme && before(b'/', value).contains(&b':');
    is_ssh || (has_scheme && SCHEMES.contains(&before(b':', value)) && !value.starts_with(b"file:"))
}

/// The user's ssh config may put the host and user names into a shell command, as `ProxyCommand` does with `%h`.
fn is_plain_ssh_host(text: &[u8]) -> bool {
    !text.starts_with(b"-") && !text.iter().any(|byte| b"`$;&|<>(){}'% ".contains(byte))
}

fn before(end: u8, text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(end, text).unwrap_or(text.len())]
}
