//! Writes changes as a patch in git's format. What a patch cannot carry goes into lines that start with `#`, which
//! `git apply` skips. No control character of a name or a file reaches the output as it is.

use std::io::{self, Write};

use super::texts::Hunk;
use super::{ChangeKind, Contents, DiffEntry, Item};
use crate::sys::path::{Escaped, RelPath};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// For `git apply`.
    Exact,
    /// Nobody will apply the output, so all that could mislead a reader is escaped.
    Escaped,
    /// The same, with colours.
    Coloured,
}

/// Each value is the number in the terminal's escape sequence. 1 is bold.
#[derive(Clone, Copy)]
enum Colour {
    Plain = 0,
    Header = 1,
    Removed = 31,
    Added = 32,
    Note = 33,
    Range = 36,
}

/// Writes entries to `out`, one at a time.
pub struct Patch<'a, W> {
    pub contents: &'a dyn Contents,
    pub out: W,
    pub style: Style,
}

impl<W: Write> Patch<'_, W> {
    /// Writes one entry, after a note if the patch alone would not tell all of it.
    pub fn write(&mut self, entry: &DiffEntry<'_>) -> io::Result<()> {
        // git knows no owners or attributes.
        let has_other_attributes = entry.old.zip(entry.new).is_some_and(|(old, new)| {
            old.xattrs != new.xattrs || !old.has_owner_and_acls_of(new, self.contents.has_owners())
        });
        // And it knows only symlinks, and regular files with one of two modes.
        let modes_differ = entry.old.map(|old| old.stat.mode) != entry.new.map(|new| new.stat.mode);
        let is_unusual = |item: &Item| {
            let has_odd_mode = item.link.is_none() && ![0o644, 0o755].contains(&item.stat.mode);
            !item.has_content() || (modes_differ && has_odd_mode)
        };
        if has_other_attributes {
            self.note(&format!("{entry}, with another owner or attributes"))?;
        } else if entry.old.into_iter().chain(entry.new).any(is_unusual) || entry.conflict.is_some() {
            self.note(&entry.to_string())?;
        }
        let [old, new] = [entry.old, entry.new].map(|item| item.filter(|item| item.has_content()));
        // git writes a change of type as a deletion and an addition.
        if entry.status == ChangeKind::Replaced {
            self.file(entry, old, None)?;
            return self.file(entry, None, new);
        }
        self.file(entry, old, new)
    }

    fn note(&mut self, text: &str) -> io::Result<()> {
        self.line(true, Colour::Note, text.as_bytes())
    }

    /// Writes one `diff --git` section, or a note if the content cannot be shown.
    fn file(&mut self, entry: &DiffEntry<'_>, old: Option<&Item>, new: Option<&Item>) -> io::Result<()> {
        if old.is_none() && new.is_none() {
            return Ok(());
        }
        let texts = match self.contents.texts(old, new) {
            Ok(texts) => texts,
            Err(why) => return self.note(&format!("{entry}: {why}")),
        };
        let hunks = texts.hunks();
        let from = old.map_or(entry.path, |old| &old.at);
        let to = entry.path;
        let [a, b] = [quoted("a/", from), quoted("b/", to)];
        let mut headers = match (old.map(git_mode), new.map(git_mode)) {
            (None, Some(mode)) => vec![format!("new file mode {mode}")],
            (Some(mode), None) => vec![format!("deleted file mode {mode}")],
            (Some(old), Some(new)) if old != new => vec![format!("old mode {old}"), format!("new mode {new}")],
            _ => Vec::new(),
        };
        if from != to {
            headers.push(format!("rename from {}", quoted("", from)));
            headers.push(format!("rename to {}", quoted("", to)));
        }
        if !hunks.is_empty() {
            headers.push(format!("--- {}", if old.is_some() { &a } else { "/dev/null" }));
            headers.push(format!("+++ {}", if new.is_some() { &b } else { "/dev/null" }));
        }
        if headers.is_empty() {
            return Ok(());
        }
        // `git apply` takes no patch for a path in `.git`, and lines with escaped control characters would not apply.
        // Such a section is written as comments, so that the rest of the patch still applies.
        let in_git = (from.names().chain(to.names())).any(|name| name.bytes().eq_ignore_ascii_case(b".git"));
        let mut lines = hunks.iter().flat_map(|hunk| &hunk.lines);
        let comment = self.style == Style::Exact && (in_git || lines.any(|(_, line)| has_controls(line)));
        headers.insert(0, format!("diff --git {a} {b}"));
        for header in &headers {
            self.line(comment, Colour::Header, header.as_bytes())?;
        }
        hunks.iter().try_for_each(|hunk| self.hunk(comment, hunk))
    }

    fn hunk(&mut self, comment: bool, hunk: &Hunk<'_>) -> io::Result<()> {
        // A patch counts lines from 1, but gives an empty range as the line before it.
        let [old, new] = hunk
            .ranges
            .map(|(start, count)| format!("{},{count}", start + usize::from(count > 0)));
        self.line(comment, Colour::Range, format!("@@ -{old} +{new} @@").as_bytes())?;
        for &(sign, line) in &hunk.lines {
            let colour = match sign {
                b'+' => Colour::Added,
                b'-' => Colour::Removed,
                _ => Colour::Plain,
            };
            let text = line.strip_suffix(b"\n");
            self.line(comment, colour, &[&[sign], text.unwrap_or(line)].concat())?;
            if text.is_none() {
                self.line(comment, Colour::Plain, b"\\ No newline at end of file")?;
            }
        }
        Ok(())
    }

    /// Writes one line. Text stays byte for byte only where it may be applied: outside comments, and not on a terminal.
    fn line(&mut self, comment: bool, colour: Colour, text: &[u8]) -> io::Result<()> {
        let coloured = self.style == Style::Coloured && !matches!(colour, Colour::Plain);
        if coloured {
            write!(self.out, "\x1b[{}m", colour as u8)?;
        }
        if comment {
            self.out.write_all(b"# ")?;
        }
        if comment || self.style != Style::Exact {
            self.out.write_all(escaped(text).as_bytes())?;
        } else {
            self.out.write_all(text)?;
        }
        self.out.write_all(if coloured { b"\x1b[m\n" } else { b"\n" })
    }
}

impl std::fmt::Display for DiffEntry<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let path = Escaped(if self.path.is_root() { b"." } else { self.path.bytes() });
        match (self.status, self.old, self.new) {
            (ChangeKind::Renamed, Some(old), _) => {
                write!(f, "renamed {} {} to {path}", old.type_name(), old.at)
            }
            (ChangeKind::Replaced, Some(old), Some(new)) => {
                write!(f, "replaced {} {path} by a {}", old.type_name(), new.type_name())
            }
            (_, Some(old), Some(_)) => write!(f, "changed {} {path}", old.type_name()),
            (_, Some(old), None) => write!(f, "deleted {} {path}", old.type_name()),
            (_, None, new) => write!(f, "added {} {path}", new.map_or("", Item::type_name)),
        }?;
        let new_mode = self.new.filter(|new| new.link.is_none()).map(|new| new.stat.mode);
        match (self.old.map(|old| old.stat.mode), new_mode) {
            (Some(old), Some(new)) if old != new && self.status != ChangeKind::Replaced => {
                write!(f, ", mode {old:o} to {new:o}")?
            }
            (old, Some(new)) if old != Some(new) && new != 0o644 && new != 0o755 => write!(f, ", mode {new:o}")?,
            _ => {}
        }
        self.conflict
            .map_or(Ok(()), |conflict| write!(f, " (conflict: {conflict})"))
    }
}

/// The mode as git spells it.
fn git_mode(item: &Item) -> &'static str {
    match item.link {
        Some(_) => "120000",
        None if item.stat.mode & 0o100 != 0 => "100755",
        None => "100644",
    }
}

/// A path as git spells it: in C quotes unless it is plain ASCII.
fn quoted(prefix: &str, path: &RelPath) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let mut spelled = prefix.to_owned();
    for byte in path.bytes() {
        if is_plain(byte) || *byte == b' ' {
            spelled.push(char::from(*byte));
        } else {
            spelled += &format!("\\{byte:03o}");
        }
    }
    let quote = if path.bytes().iter().all(is_plain) { "" } else { "\"" };
    format!("{quote}{spelled}{quote}")
}

/// Whether a line holds a control character other than tabs, form feeds and its own ending.
fn has_controls(line: &[u8]) -> bool {
    let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
    let is_control = |c: char| c.is_control() && !matches!(c, '\t' | '\x0c');
    // A terminal may take these bytes for control characters too.
    let is_control_byte = |byte: &u8| (0x80..0xa0).contains(byte);
    let mut chunks = line.utf8_chunks();
    chunks.any(|chunk| chunk.valid().contains(is_control) || chunk.invalid().iter().any(is_control_byte))
}

/// Escapes control characters, invalid bytes and what reorders text. Tabs and backslashes stay.
fn escaped(text: &[u8]) -> String {
    let mut shown = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            let reorders =
                matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if reorders || (c.is_control() && c != '\t') {
                shown.extend(c.escape_default())
            } else {
                shown.push(c)
            }
        }
        shown += &Escaped(chunk.invalid()).to_string();
    }
    shown
}
