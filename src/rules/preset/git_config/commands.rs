//! Which files a command in a git config runs, as far as its text tells. `docs/reference/git.md` says the same for users.

use crate::git::config::Setting;
use crate::sys::path::components;

/// The last parts of the keys whose value is a command that git starts, besides those that end in `cmd` or `command`.
#[rustfmt::skip]
const COMMAND_KEYS: [&str; 22] = [
    "askpass", "browser", "clean", "difffilter", "driver", "editor", "external", "fsmonitor", "gitproxy", "helper",
    "httpd", "packobjectshook", "pager", "process", "program", "receivepack", "recentobjectshook", "smtpserver",
    "smudge", "textconv", "tunnel", "uploadpack",
];

/// Git starts a command at the top of the work tree.
const KNOWN_VALUES: [(&str, &str); 8] = [
    ("$(git rev-parse --show-toplevel)", "."),
    ("`git rev-parse --show-toplevel`", "."),
    ("$(pwd)", "."),
    ("`pwd`", "."),
    ("${PWD}", "."),
    ("$PWD", "."),
    ("${HOME}", "~"),
    ("$HOME", "~"),
];
/// What may stand before the program.
const PREFIXES: &str = "! { command do elif else env exec if nice nohup then time timeout until while xargs";
const SHELLS: &str = ". ash bash dash fish ksh sh source zsh";
const INTERPRETERS: &str = "lua node perl php python ruby";
/// These take a script after `-f`.
const TEXT_TOOLS: &str = "awk gawk jq sed";
const SCRIPT_ENDINGS: &str = "awk bash cjs jar jq js lua mjs php pl py rb sed sh ts zsh";
const DATA_ENDINGS: &str = "json jsonc md toml txt yaml yml";

/// A path in a command.
#[derive(Debug, PartialEq)]
pub enum CommandPath {
    /// It is run, so it matters even while it is missing.
    Program(Vec<u8>),
    /// It may be a script, if there is such a file.
    Argument(Vec<u8>),
    /// It runs whatever is installed beside it, so guarding it would stop nothing but the next installation.
    Installed(Vec<u8>),
}

/// The paths in `setting`, if that is a command.
pub fn command_paths(setting: &Setting) -> Vec<CommandPath> {
    let key = setting.key.as_str();
    let is_command = match setting.section.as_str() {
        // The user starts an alias by its name, like any script. The other two take any key.
        "alias" | "advice" | "color" => false,
        "pager" => true,
        "browser" | "difftool" | "man" | "mergetool" if key == "path" => true,
        "submodule" => key == "update",
        _ => key.ends_with("cmd") || key.ends_with("command") || COMMAND_KEYS.contains(&key),
    };
    if !is_command {
        return Vec::new();
    }
    let value = setting.unquoted();
    let mut command = value.strip_prefix(b"!").unwrap_or(&value).to_vec();
    for (text, known) in KNOWN_VALUES {
        while let Some(at) = memchr::memmem::find(&command, text.as_bytes()) {
            command.splice(at..at + text.len(), known.bytes());
        }
    }
    let mut paths = paths_in_script(&command, Vec::new());
    // Git takes some values for one path, without a shell.
    if value.contains(&b'/') && value.contains(&b' ') && value.len() < 256 {
        paths.push(CommandPath::Argument(value));
    }
    let judge = |path| match &path {
        // Git or the shell puts something else there.
        CommandPath::Program(text) | CommandPath::Argument(text) if text.contains(&b'$') || text.starts_with(b"%") => {
            None
        }
        CommandPath::Program(text) | CommandPath::Argument(text) if is_installed(text) => {
            Some(CommandPath::Installed(text.clone()))
        }
        _ => Some(path),
    };
    paths.into_iter().filter_map(judge).collect()
}

/// Only the config's text decides, since a caller could make any directory look like a virtual environment.
fn is_installed(program: &[u8]) -> bool {
    let names = Vec::from_iter(components(program));
    matches!(
        names[..],
        [.., b".venv" | b"venv", b"bin", _] | [.., b"node_modules", b".bin", _]
    )
}

/// `dir` is where the script starts: nothing, or a path with a slash at its end.
fn paths_in_script(script: &[u8], mut dir: Vec<u8>) -> Vec<CommandPath> {
    let mut paths = Vec::new();
    for command in simple_commands(script) {
        let words = shlex::bytes::split(command).unwrap_or_default();
        let Some(start) = words.iter().position(|word| !is_prefix(word)) else {
            continue;
        };
        match &words[start..] {
            [cd, to] if cd == b"cd" => dir = [&from(&dir, to)[..], b"/"].concat(),
            [program, arguments @ ..] => paths.extend(paths_in_command(program, arguments, &dir)),
            [] => {}
        }
    }
    paths
}

fn paths_in_command(program: &[u8], arguments: &[Vec<u8>], dir: &[u8]) -> Vec<CommandPath> {
    let mut paths = Vec::new();
    // The shell looks for a bare name in PATH.
    if program.contains(&b'/') {
        paths.push(CommandPath::Program(from(dir, program)));
    }
    let name = components(program).next_back().unwrap_or(program);
    let unversioned = name.split(u8::is_ascii_digit).next().unwrap_or_default();
    let is_shell = is_among(SHELLS, name);
    let mut awaits_script = is_shell || is_among(INTERPRETERS, unversioned);
    let mut option: &[u8] = b"";
    for argument in arguments {
        let word = &argument[..];
        let before = std::mem::take(&mut option);
        let word = match memchr::memchr(b'=', word) {
            Some(equals) if word.starts_with(b"--") => &word[equals + 1..],
            _ if word.starts_with(b"-") => {
                option = word;
                continue;
            }
            _ => word,
        };
        let ending = memchr::memrchr(b'.', word).map_or(&b""[..], |dot| &word[dot + 1..]);
        if is_shell && awaits_script && before.ends_with(b"c") && !before.starts_with(b"--") {
            paths.extend(paths_in_script(word, dir.to_vec()));
        } else if awaits_script && !is_shell && matches!(before, b"-c" | b"-e" | b"-m" | b"-ne" | b"-pe") {
            // That is code, or the name of a module.
        } else if awaits_script || is_among(SCRIPT_ENDINGS, ending) || (before == b"-f" && is_among(TEXT_TOOLS, name)) {
            paths.push(CommandPath::Program(from(dir, word)));
        } else if word.iter().any(|byte| b"./".contains(byte)) && !is_among(DATA_ENDINGS, ending) {
            paths.push(CommandPath::Argument(from(dir, word)));
        }
        awaits_script = false;
    }
    paths
}

/// Splits `script` at the shell's operators, outside quotes.
fn simple_commands(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut quote = None;
    let mut is_escaped = false;
    script.split(move |&byte| {
        match (quote, byte) {
            _ if is_escaped => is_escaped = false,
            (None | Some(b'"'), b'\\') => is_escaped = true,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, _) => return b"|&;()`\n".contains(&byte),
            (Some(open), _) if open == byte => quote = None,
            (Some(_), _) => {}
        }
        false
    })
}

/// Whether `word` is a keyword, a wrapper, an option or number for one, or an assignment.
fn is_prefix(word: &[u8]) -> bool {
    let name = components(word).next_back().unwrap_or_default();
    let is_assignment = components(word).next().is_some_and(|first| first.contains(&b'='));
    is_among(PREFIXES, name) || word.starts_with(b"-") || word.iter().all(u8::is_ascii_digit) || is_assignment
}

fn is_among(list: &str, word: &[u8]) -> bool {
    list.split(' ').any(|listed| listed.as_bytes() == word)
}

fn from(dir: &[u8], path: &[u8]) -> Vec<u8> {
    match path {
        [b'/' | b'~', ..] => path.to_vec(),
        _ => [dir, path].concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_programs_of_a_command_are_found() {
        for (command, programs) in [
            ("sh prog data", &["prog"][..]),
            ("$(git rev-parse --show-toplevel)/s/prog", &["./s/prog"]),
            ("\"$PWD/s/a b\" | ${HOME}/x", &["./s/a b", "~/x"]),
            ("bash -ec 'cat|s/prog %f'", &["s/prog"]),
            ("cd s && A=b/c /usr/bin/env ./prog", &["s/./prog"]),
            ("!f() { . lib; timeout 5 python3.12 -u tool; }; f", &["lib", "tool"]),
            ("uv run x.py; sed -f edits", &["x.py", "edits"]),
            ("python3 -m nbstripout", &[]),
            ("git-lfs clean -- %f", &[]),
            ("sh %f; $TOOLS/x", &[]),
            ("prettier --config package.json", &[]),
        ] {
            let setting = Setting {
                key: "clean".into(),
                value: Some(format!("\"{}\"", command.replace('"', "\\\"")).into()),
                ..Setting::default()
            };
            let mut found = command_paths(&setting);
            found.retain(|path| *path != CommandPath::Argument(command.into()));
            let expected = programs.iter().map(|path| CommandPath::Program((*path).into()));
            assert_eq!(found, Vec::from_iter(expected), "{command}");
        }
    }
}
