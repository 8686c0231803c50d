//! The files in which git says where another of its directories is.

use crate::sys::path::{Name, RelPath, components};

#[derive(Clone, Copy)]
pub enum Pointer {
    /// `.git` in a linked worktree or a submodule. It names the git directory.
    DotGit,
    /// `commondir` in the git directory of a linked worktree. It names the repository.
    CommonDir,
    /// `gitdir` beside that. It names the worktree's `.git`.
    Backlink,
}

impl Pointer {
    /// Git follows a `.git` of up to this size.
    pub const MAX_SIZE: u64 = 1 << 20;

    /// The path in the `content` of such a file, as git reads it.
    pub fn text_in(self, content: &[u8]) -> Option<&[u8]> {
        let mut text = match self {
            Self::DotGit => content.strip_prefix(b"gitdir: ")?,
            Self::CommonDir => content,
            Self::Backlink => content.trim_ascii_end(),
        };
        while let [rest @ .., b'\n' | b'\r'] = text {
            text = rest;
        }
        Some(text)
    }
}

/// Where the path `text` leads from the directory `base`, by the text alone. `None` if it has a `..` after a name: were
/// that name a link, the kernel would take git somewhere else.
pub fn follow(base: &RelPath, text: &[u8]) -> Option<RelPath> {
    let base_depth = if text.starts_with(b"/") { 0 } else { base.depth() };
    let climbs = components(text).take_while(|part| *part == b"..").count();
    let start = base.names().take(base_depth.checked_sub(climbs)?);
    let rest = components(text).skip(climbs).map(|part| Name::new(part).ok());
    start.map(Some).chain(rest).collect()
}
