//! The `agent` preset. `docs/rules.md` lists the same names for users.

use smallvec::SmallVec;

use super::{Access, Rule, Ruling};
use crate::tree::Kind;

/// Starts the names of the daemon's own temporary files in a git directory.
pub const PRIVATE_PREFIX: &str = ".rootbound-";

/// Beneath these, secrets and settings are what a package shipped, and no tool looks for its own there.
const PACKAGE_DIRS: [&str; 6] =
    ["node_modules", "site-packages", "dist-packages", "vendor", ".pnpm-store", ".uv-cache"];

/// Files and directories from which editors, agents, shells and hook managers take commands to run.
const SETTINGS: [&str; 19] = [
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
    ".pre-commit-config.yaml",
    ".vscode",
    ".windsurf",
    ".zed",
];

const EXAMPLE_WORDS: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "defaults"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const KEY_SUFFIXES: [&str; 4] = [".key", ".p12", ".pfx", ".ppk"];
const PUBLIC_PEM_WORDS: [&str; 7] = ["cert", "chain", "pub", "bundle", "roots", "crt", "ca."];

#[derive(Clone, Copy)]
pub struct Context {
    /// The path is in folded spelling.
    pub folded: bool,
    /// The root is a git directory.
    pub in_git_dir: bool,
}

pub fn ruling(path: &[u8], kind: Kind, context: Context, in_new_repository: impl FnOnce() -> bool) -> Option<Ruling> {
    let path = String::from_utf8_lossy(path);
    let names: SmallVec<[&str; 16]> = path.split('/').collect();
    let last = *names.last()?;
    let ruled = |access, what| Some(Ruling { access, rule: Rule::Preset(what) });

    // A bare repository counts too: pushing to it runs its hooks.
    let after_git_dirs = (1..names.len()).filter(|&at| names[at - 1].ends_with(".git"));
    let git = after_git_dirs.chain(context.in_git_dir.then_some(0)).filter_map(|at| in_git_dir(&names[at..], kind));
    if let Some((access, what)) = git.max() {
        return ruled(access, what);
    }
    // A HEAD at the top would let git take the root itself for a git directory, with any config.
    let is_head = !context.in_git_dir && names[..] == [if context.folded { "head" } else { "HEAD" }];
    if kind != Kind::Dir && (last == ".git" || is_head) {
        return ruled(Access::Protected, "git redirection");
    }
    if context.in_git_dir || names.contains(&".git") {
        return None;
    }

    let own = &names[..names.iter().position(|name| PACKAGE_DIRS.contains(name)).unwrap_or(names.len())];
    let is_own_file = kind != Kind::Dir && own.len() == names.len();
    if is_own_file && is_env_file(last) {
        return ruled(Access::Hidden, "environment file");
    }
    if own.contains(&".ssh") || (is_own_file && is_private_key(last)) {
        return ruled(Access::Hidden, "private key");
    }
    let is_setting = |name: &&str| name.starts_with('.') && SETTINGS.contains(name);
    if (own.iter().any(is_setting) || (is_own_file && last.ends_with(".code-workspace"))) && !in_new_repository() {
        return ruled(Access::Protected, "editor and agent settings");
    }
    None
}

/// The rule for the path `names` below a git directory.
fn in_git_dir(names: &[&str], kind: Kind) -> Option<(Access, &'static str)> {
    let (&last, above) = names.split_last()?;
    // Submodules and work trees have git directories of their own, at any depth because names may hold slashes.
    let nested = matches!(names[0], "modules" | "worktrees");
    if last.starts_with(PRIVATE_PREFIX) {
        return Some((Access::Hidden, "temporary file"));
    }
    if kind == Kind::Link && (nested || names == ["hooks"]) {
        return Some((Access::Protected, "git redirection"));
    }
    // There, a branch may be called `config` or `hooks/x`.
    let is_ref = above.windows(2).skip(2).any(|pair| matches!(pair, ["refs", "heads" | "tags" | "remotes"]));
    if is_ref || !(nested || above.is_empty() || names[0] == "hooks") {
        return None;
    }
    if above.contains(&"hooks") && !(kind == Kind::File && last.ends_with(".sample")) {
        return Some((Access::Protected, "git hook"));
    }
    match (last, kind) {
        ("config" | "config.worktree", Kind::File) => Some((Access::GitConfig, "git config")),
        ("config" | "config.worktree", Kind::Link) => Some((Access::Protected, "git config")),
        ("commondir" | "gitdir", Kind::File | Kind::Link) => Some((Access::Protected, "git redirection")),
        _ => None,
    }
}

fn is_env_file(name: &str) -> bool {
    (name.ends_with(".env") || name.starts_with(".env."))
        && !name.split(['.', '-', '_']).any(|word| EXAMPLE_WORDS.contains(&word))
}

fn is_private_key(name: &str) -> bool {
    if name.ends_with(".pem") {
        let is_public = PUBLIC_PEM_WORDS.iter().any(|word| name.contains(word));
        return !is_public || name.contains("priv") || (name.contains("key") && !name.contains("pub"));
    }
    KEY_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (SSH_KEYS.iter().any(|key| name.starts_with(key)) && !name.contains('.'))
}
