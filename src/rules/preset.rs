//! The `agent` preset. `docs/rules.md` lists the same names for users.

use smallvec::SmallVec;

use super::{Access, Rule, Ruling};
use crate::tree::Kind;

/// Starts the names of the daemon's own temporary files in a git directory.
pub const PRIVATE_PREFIX: &str = ".rootbound-";

const ENV_FILE: &str = "environment file";
const PRIVATE_KEY: &str = "private key";
const TOOL_SETTINGS: &str = "editor and agent settings";
/// The rules that hide.
pub const SECRETS: [&str; 2] = [ENV_FILE, PRIVATE_KEY];
/// The rules about files in a work tree.
pub const TRACKABLE: [&str; 3] = [ENV_FILE, PRIVATE_KEY, TOOL_SETTINGS];

/// Beneath these, secrets and settings are what a package shipped, and no tool looks for its own there.
const PACKAGE_DIRS: [&str; 6] = [
    "node_modules",
    "site-packages",
    "dist-packages",
    "vendor",
    ".pnpm-store",
    ".uv-cache",
];

/// Files and directories from which editors, agents, shells and hook managers take commands to run.
const SETTINGS: [&str; 23] = [
    ".aider.conf.yml",
    ".claude",
    ".codex",
    ".continue",
    ".cursor",
    ".devcontainer",
    ".devcontainer.json",
    ".dir-locals.el",
    ".envrc",
    ".exrc",
    ".gemini",
    ".githooks",
    ".husky",
    ".idea",
    ".mcp.json",
    ".nvim.lua",
    ".nvimrc",
    ".opencode",
    ".pre-commit-config.yaml",
    ".roo",
    ".vscode",
    ".windsurf",
    ".zed",
];

const REDIRECTION: (Access, &str) = (Access::Protected, "git redirection");

const EXAMPLE_WORDS: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "defaults"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const KEY_SUFFIXES: [&str; 4] = [".key", ".p12", ".pfx", ".ppk"];
const PUBLIC_PEM_WORDS: [&str; 6] = ["cert", "chain", "pub", "bundle", "roots", "crt"];

#[derive(Clone, Copy)]
pub struct Context {
    /// The path is in folded spelling.
    pub folded: bool,
    /// The root is a git directory.
    pub in_git_dir: bool,
}

/// False for most paths, and only if [`rulings`] has nothing for any spelling of `path` outside a git directory.
/// This is all that the preset costs an ordinary lookup.
pub fn may_apply(path: &[u8]) -> bool {
    let starts_with =
        |text: &[u8], start: &[u8]| text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    let is_telling = |dot: usize| {
        let Some(start) = path[dot + 1..].first_chunk::<3>() else {
            return false;
        };
        let start = start.map(|byte| byte.to_ascii_lowercase());
        let starts_name = dot == 0 || path[dot - 1] == b'/';
        matches!(
            &start,
            b"git" | b"env" | b"ssh" | b"pem" | b"key" | b"p12" | b"pfx" | b"ppk" | b"cod"
        ) || (starts_name && SETTINGS.iter().any(|name| name.as_bytes()[1..4] == start))
    };
    let last = &path[memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)..];
    !path.is_ascii()
        || starts_with(path, b"head")
        || starts_with(last, b"id_")
        || memchr::memchr_iter(b'.', path).any(is_telling)
}

/// The rules for `path`, the stricter first. Each can be lifted without the other.
pub fn rulings(path: &[u8], kind: Kind, context: Context) -> [Option<Ruling>; 2] {
    let path = String::from_utf8_lossy(path);
    let names: SmallVec<[&str; 16]> = path.split('/').collect();
    let last = names.last().copied().unwrap_or_default();
    let ruled = |(access, what)| Ruling {
        access,
        rule: Rule::Preset(what),
    };

    // A bare repository counts too: pushing to it runs its hooks.
    let after_git_dirs = (1..names.len()).filter(|&at| names[at - 1].ends_with(".git"));
    let mut git_paths = after_git_dirs
        .chain(context.in_git_dir.then_some(0))
        .map(|at| &names[at..])
        .peekable();
    if git_paths.peek().is_some() && last.starts_with(PRIVATE_PREFIX) {
        return [
            Some(Ruling {
                access: Access::Hidden,
                rule: Rule::Own("temporary file"),
            }),
            None,
        ];
    }
    // A HEAD at the top would let git take the root itself for a git directory, with any config.
    let is_head = !context.in_git_dir && names[..] == [if context.folded { "head" } else { "HEAD" }];
    let redirection = (kind != Kind::Dir && (last == ".git" || is_head)).then_some(REDIRECTION);
    let git = git_paths
        .filter_map(|names| in_git_dir(names, kind))
        .chain(redirection)
        .max();
    if context.in_git_dir {
        return [None, git.map(ruled)];
    }

    // Git's own files are named after branches, and a package's files are not the user's.
    let own = names
        .iter()
        .position(|name| *name == ".git" || PACKAGE_DIRS.contains(name));
    let (is_own_file, own) = (kind != Kind::Dir && own.is_none(), &names[..own.unwrap_or(names.len())]);
    let secret = if is_own_file && is_env_file(last) {
        Some(ENV_FILE)
    } else {
        (own.contains(&".ssh") || (is_own_file && is_private_key(last))).then_some(PRIVATE_KEY)
    };
    let is_setting = own.iter().any(|name| name.starts_with('.') && SETTINGS.contains(name))
        || (is_own_file && last.ends_with(".code-workspace"));
    let setting = is_setting.then_some((Access::Protected, TOOL_SETTINGS));
    // Where both apply, git's rule is named, because a checkout does not lift it.
    let guarded = git
        .map(|(access, what)| (if is_setting { Access::Protected } else { access }, what))
        .or(setting);
    [secret.map(|what| ruled((Access::Hidden, what))), guarded.map(ruled)]
}

/// The rule for the path `names` below a git directory.
fn in_git_dir(names: &[&str], kind: Kind) -> Option<(Access, &'static str)> {
    let (&last, above) = names.split_last()?;
    // Submodules and work trees have git directories of their own. A submodule's name may hold slashes, and even
    // `refs/heads`, so every directory there may be one.
    let nested = matches!(names[0], "modules" | "worktrees");
    if kind == Kind::Link && (nested || names == ["hooks"]) {
        return Some(REDIRECTION);
    }
    let in_hooks = if nested {
        above.iter().skip(2).any(|name| *name == "hooks")
    } else {
        above.first() == Some(&"hooks")
    };
    if in_hooks && !(kind == Kind::File && last.ends_with(".sample")) {
        return Some((Access::Protected, "git hook"));
    }
    match (last, kind) {
        _ if !(nested || above.is_empty()) => None,
        ("config" | "config.worktree", Kind::File) => Some((Access::GitConfig, "git config")),
        ("config" | "config.worktree", Kind::Link) => Some((Access::Protected, "git config")),
        ("commondir" | "gitdir", Kind::File | Kind::Link) => Some(REDIRECTION),
        _ => None,
    }
}

fn is_env_file(name: &str) -> bool {
    (name.ends_with(".env") || name.starts_with(".env."))
        && !name.split(['.', '-', '_']).any(|word| EXAMPLE_WORDS.contains(&word))
}

/// `id_rsa.bak` is a private key, and `id_rsa.pub` and `id_rsa.rs` are not.
fn is_about_a_key(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, suffix)| !matches!(suffix, "bak" | "old" | "orig" | "backup" | "txt"))
}

fn is_private_key(name: &str) -> bool {
    if name.ends_with(".pem") {
        let is_public = PUBLIC_PEM_WORDS.iter().any(|word| name.contains(word))
            || name.split(['.', '-', '_']).any(|word| matches!(word, "ca" | "rootca"));
        return !is_public || name.contains("priv") || (name.contains("key") && !name.contains("pub"));
    }
    KEY_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (SSH_KEYS.iter().any(|key| name.starts_with(key)) && !is_about_a_key(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_skips_no_guarded_name_in_any_spelling() {
        let keys = KEY_SUFFIXES.map(|suffix| format!("a{suffix}"));
        let others = [
            ".ssh/a",
            "a.env",
            ".env.a",
            "a.pem",
            "a.code-workspace",
            ".git",
            "a.git/config",
            "a.git/hooks/a",
        ];
        let names = SETTINGS
            .into_iter()
            .chain(SSH_KEYS)
            .chain(others)
            .chain(keys.iter().map(String::as_str));
        for path in names
            .flat_map(|name| [name.to_owned(), format!("d/{name}")])
            .chain(["HEAD".into()])
        {
            let found = rulings(
                path.as_bytes(),
                Kind::File,
                Context {
                    folded: false,
                    in_git_dir: false,
                },
            );
            assert!(found.iter().any(Option::is_some), "{path}");
            for spelling in [
                path.to_uppercase(),
                format!("{path}. "),
                path.replace('.', ".\u{200c}"),
                path,
            ] {
                assert!(may_apply(spelling.as_bytes()), "{spelling}");
            }
        }
        assert!(!may_apply(b".venv/lib/Pkg/main.py"));
    }

    #[test]
    fn the_manual_lists_every_name() {
        let manual = include_str!("../../docs/rules.md");
        for name in [
            &SETTINGS[..],
            &PACKAGE_DIRS,
            &EXAMPLE_WORDS,
            &SSH_KEYS,
            &KEY_SUFFIXES,
            &PUBLIC_PEM_WORDS,
        ]
        .concat()
        {
            assert!(
                manual.contains(&format!("{name}`")) || manual.contains(&format!("`{name}*`")),
                "{name}"
            );
        }
    }
}
