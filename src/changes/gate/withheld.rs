//! The form in which the host has a file of an unfinished command that its git must not obey.
//!
//! The first line makes git stop with an error, and the content follows as comments. Mounts show the content itself. So the
//! command goes on in any mount, the user can read what it would do, and whatever removes the file removes both forms.

use std::io::Write;

use crate::contain::door::Dir;
use crate::git::read_file;
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

const FIRST_LINE: &[u8] = b"rootbound-withheld-1 (nobody has reviewed this, so finish it in the sandbox)\n";
/// Git takes any text that ends in `-g` and an id for that commit.
const LAST_LINE: &[u8] = b"# end.\n";
pub const MAX_STATE: u64 = 64 << 20;

const STATE_DIRS: [&str; 3] = ["rebase-merge", "rebase-apply", "sequencer"];
/// How deep submodules are looked for.
const MAX_DEPTH: usize = 12;

/// The host's form of `content`, for a file with `name`.
pub fn wrap(name: &RelPath, content: &[u8]) -> Vec<u8> {
    // Git reads the other files whole, and may take a part of one for a path or a revision.
    let is_read_by_line = name.is_named("git-rebase-todo") || name.is_named("todo");
    let stays = |byte: u8| match is_read_by_line {
        true => byte == b' ' || (byte.is_ascii_graphic() && byte != b'%'),
        false => byte.is_ascii_alphanumeric() || b" -_.=,".contains(&byte),
    };
    let mut wrapped = FIRST_LINE.to_vec();
    for line in content.split(|&byte| byte == b'\n') {
        wrapped.extend(b"# ");
        for &byte in line {
            if stays(byte) {
                wrapped.push(byte);
            } else {
                let _ = write!(wrapped, "%{byte:02x}");
            }
        }
        wrapped.push(b'\n');
    }
    wrapped.extend(LAST_LINE);
    wrapped
}

/// The content of which `wrapped` is the host's form, if it is that.
pub fn unwrap(wrapped: &[u8]) -> Option<Vec<u8>> {
    let body = wrapped.strip_prefix(FIRST_LINE)?.strip_suffix(LAST_LINE)?;
    let mut content = Vec::new();
    for line in body.split_inclusive(|&byte| byte == b'\n') {
        let mut parts = line.strip_prefix(b"# ")?.split(|&byte| byte == b'%');
        content.extend(parts.next()?);
        for part in parts {
            let (digits, rest) = part.split_at_checked(2)?;
            content.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?);
            content.extend(rest);
        }
    }
    content.pop();
    Some(content)
}

pub fn looks_wrapped(content: &[u8]) -> bool {
    content.starts_with(FIRST_LINE)
}

/// Whether the file at `path` beneath `dir` has that form.
pub fn is_withheld(dir: &Dir, path: &RelPath) -> bool {
    read_file(dir, path, MAX_STATE).is_ok_and(|content| content.is_some_and(|it| looks_wrapped(&it)))
}

/// The paths of all such files in `git_dir`, and in the git directories of its worktrees and submodules.
pub fn withheld_in(git_dir: &Dir) -> Vec<RelPath> {
    let children = |dir: &RelPath| {
        let names = git_dir.descend(dir).and_then(|dir| dir.names()).unwrap_or_default();
        Vec::from_iter(names.iter().map(|(name, _)| dir.join(name.as_name())))
    };
    let kind_at = |path: &RelPath| git_dir.inspect(path).map(|(_, stat)| stat.kind());
    let mut found = Vec::new();
    let mut unread = vec![RelPath::default()];
    while let Some(dir) = unread.pop() {
        if dir.depth() > MAX_DEPTH {
            continue;
        }
        // The name of a submodule may have slashes.
        if kind_at(&dir.with("HEAD")) != Ok(Kind::File) {
            unread.extend(children(&dir).into_iter().filter(|_| !dir.is_root()));
            continue;
        }
        unread.extend(["worktrees", "modules"].iter().flat_map(|top| children(&dir.with(top))));
        let state = STATE_DIRS.iter().flat_map(|name| children(&dir.with(name)));
        let files = state.chain([dir.with("MERGE_AUTOSTASH"), dir.with("BISECT_START")]);
        found.extend(files.filter(|file| !file.bytes().ends_with(b".backup") && is_withheld(git_dir, file)));
    }
    found.sort();
    found
}
