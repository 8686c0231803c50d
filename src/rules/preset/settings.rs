//! The files from which agents, hook managers, shells and editors take commands, and run them without being asked.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::sys::backing::Kind;

/// Each is guarded at any depth, with all that lies beneath it. A `*` stands for any text within one name, and
/// may not be among the first four characters of an entry, by which the entries are indexed.
#[rustfmt::skip]
pub const PATHS: &[&str] = &[
    // Coding agents: hooks, plugins and MCP servers.
    ".agent", ".agents", ".aider.conf.yml", ".aider.model.*", ".aider.tags.cache.*", ".amazonq", ".amp", ".augment",
    ".claude", ".cline", ".clinerules", ".codebuddy", ".codex", ".continue", ".copilot", ".crush.json", "crush.json",
    ".cursor", ".devin", ".factory", ".gemini", ".github/agents", ".github/copilot", ".github/extensions",
    ".github/hooks", ".github/lsp.json", ".github/mcp.json", ".goose", ".junie", ".kilo", ".kilocode", "kilo.json",
    "kilo.jsonc", ".kiro", ".mcp.json", ".opencode", ".opencode.json", "opencode.json", "opencode.jsonc",
    ".openhands", ".pi", ".qwen", ".roo", ".trae", "tui.json", "tui.jsonc", ".vibe", ".windsurf",
    // What git's hooks and filters read.
    ".cargo-husky", "captainhook.json", ".git-hooks", ".githooks", "hk.pkl", "hk.local.pkl", ".config/hk.*", ".husky",
    ".huskyrc*", "husky.config.*", ".lefthook*", "lefthook*.yml", "lefthook*.yaml", "lefthook*.toml", "lefthook*.json",
    "lefthook*.jsonc", ".config/lefthook*", ".lfsconfig", ".lintstagedrc*", "lint-staged.config.*", ".overcommit.yml",
    ".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml", ".simple-git-hooks.*", "simple-git-hooks.*",
    ".vite-hooks",
    // Other version control: hooks, aliases and tools, and the files that name another directory to take those from.
    ".hg/hgrc*", ".hg/sharedpath", ".jj/repo/config.toml", ".jj/repo/store/git_target", ".jj/workspace-config.toml",
    ".sl/config", ".sl/sharedpath", ".sl/store/gitdir",
    // Shells and version managers, on entering the directory.
    ".autoenv*", ".direnv", ".envrc", ".envrc.local", ".mise", ".mise*.toml", "mise.toml", "mise.*.toml", "mise/conf.d",
    "mise/config*.toml", ".config/mise*", ".rtx*.toml", ".rvmrc",
    // Editors, on opening the project.
    ".devcontainer", ".devcontainer.json", ".dir-locals*.el", ".exrc", ".fleet", ".helix", ".idea", ".lazy.lua",
    ".lvimrc", ".neoconf.json", ".nvim.lua", ".nvimrc", "rust-analyzer.toml", ".rust-analyzer.toml", ".theia",
    ".vim/coc-settings.json", ".vimrc", ".vscode", ".ycm_extra_conf.py", ".zed",
];

/// Editors' project files, which may have any name before these.
pub const SUFFIXES: [&str; 2] = [".code-workspace", ".sublime-project"];

/// These agents check out whole work trees at `worktrees/NAME` in their directory, and read no settings from those.
#[rustfmt::skip]
pub const WITH_WORK_TREES: [&str; 12] = [
    ".agents", ".claude", ".cline", ".codebuddy", ".codex", ".cursor", ".factory", ".gemini", ".kilo", ".kilocode",
    ".qwen", ".windsurf",
];

/// An entry of [`PATHS`], split at its slashes.
type GuardedPath = Vec<&'static str>;

/// Every name of every path is looked up here, so that must not take a pass over the whole list.
static BY_START: LazyLock<HashMap<[u8; 4], Vec<GuardedPath>>> = LazyLock::new(|| {
    let mut index = HashMap::<_, Vec<_>>::default();
    for path in PATHS {
        let names = Vec::from_iter(path.split('/'));
        index.entry(start_of(names[0].as_bytes())).or_default().push(names);
    }
    index
});

/// The first four bytes of an ASCII name, in a form that is the same for all its spellings.
fn start_of(name: &[u8]) -> [u8; 4] {
    let mut start = [0; 4];
    for (slot, byte) in start.iter_mut().zip(name) {
        // FAT and SMB take `.pi.` and `.pi ` for `.pi`.
        if !matches!(byte, b'.' | b' ') {
            *slot = byte.to_ascii_lowercase();
        }
    }
    start
}

/// False only if no spelling of the ASCII `name` begins an entry of [`PATHS`].
pub fn may_start_with(name: &[u8]) -> bool {
    BY_START.contains_key(&start_of(name))
}

/// Whether a `kind` of thing at `path` is one of these files, lies beneath one, or could stand in for one.
pub fn covers(path: &[&str], kind: Kind) -> bool {
    for (at, name) in path.iter().enumerate() {
        let Some(entries) = BY_START.get(&start_of(name.as_bytes())) else {
            continue;
        };
        let rest = &path[at..];
        // The names that follow are still looked up, so such a work tree is guarded from its own top.
        if is_in_work_tree(rest, kind) {
            continue;
        }
        for entry in entries {
            let agrees = entry.iter().zip(rest).all(|(pattern, name)| matches(pattern, name));
            // Through a link `.github`, the host would find `.github/hooks` in a directory that no rule covers.
            if agrees && (rest.len() >= entry.len() || kind == Kind::Link) {
                return true;
            }
        }
    }
    // In a second workspace this is a file, and names the directory with the config.
    if kind == Kind::File && path.ends_with(&[".jj", "repo"]) {
        return true;
    }
    let last = path.last().copied().unwrap_or_default();
    kind != Kind::Dir && SUFFIXES.iter().any(|suffix| last.ends_with(suffix))
}

/// Whether a `kind` of thing at `path`, which starts with an agent's directory, is a work tree there or lies in one.
fn is_in_work_tree(path: &[&str], kind: Kind) -> bool {
    match path {
        // A link in the work tree's place would send the agent to another directory.
        [agent, "worktrees", _, below @ ..] => {
            WITH_WORK_TREES.contains(agent) && (kind == Kind::Dir || !below.is_empty())
        }
        _ => false,
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    }
}
