//! `held accept --append`: adds a caller's lines to a hidden file of the host's.
//!
//! A caller cannot see such a file. So after `echo A=1 >>.env` the held file has that line alone, and would replace all of
//! the host's.

use super::record::HostVersion;
use super::{HeldChange, HeldReview};
use crate::changes::Item;
use crate::changes::plan::Source;
use crate::sys::sha256;

/// For each of the two files.
const MAX_TEXT: u64 = 1 << 20;
/// Finding what a caller has started from takes a digest for each line.
const MAX_LINES: usize = 2000;

impl HeldReview {
    /// Whether `--append` would add the lines of `held` to a hidden file.
    pub fn can_append(&self, held: &HeldChange) -> bool {
        self.appended(held).is_some()
    }

    /// The host's file with the caller's lines at its end. It keeps its owner and mode.
    pub(super) fn appended(&self, held: &HeldChange) -> Option<Item> {
        let (old, new) = held.old.as_ref().zip(held.new.as_ref())?;
        if !held.replaces_secret || held.remark().is_some() || !old.stat.is_regular() || !new.stat.is_regular() {
            return None;
        }
        let mut text = Source::read(Some(&Source::of(self.host.root.dir(), old)), old, MAX_TEXT).ok()?;
        let callers = Source::read(self.source(held).as_ref(), new, MAX_TEXT).ok()?;
        let lines = match &held.entry.as_ref()?.host {
            // The caller has started from git's version, or from its own earlier lines. Those would override the host's.
            HostVersion::Secret {
                tracked: Some(copy), ..
            } => after_start(&callers, &copy.content.sha256)?,
            HostVersion::File { content, .. } => after_start(&callers, &content.sha256)?,
            _ => &callers,
        };
        if lines.is_empty() || text.contains(&0) || lines.contains(&0) {
            return None;
        }
        // An `accept` that was killed may have added them already.
        let has_them = (text.strip_suffix(lines)).is_some_and(|rest| rest.is_empty() || rest.ends_with(b"\n"));
        if !has_them {
            if !text.is_empty() && !text.ends_with(b"\n") {
                text.push(b'\n');
            }
            text.extend(lines);
        }
        let mut item = old.clone();
        item.stat.size = text.len() as u64;
        item.stat.nlink = 1;
        item.stat.mtime = new.stat.mtime;
        item.made = Some(text.into());
        Some(item)
    }
}

/// The rest of `text`, if it starts with whole lines that have this `digest`.
fn after_start<'a>(text: &'a [u8], digest: &str) -> Option<&'a [u8]> {
    let line_ends = memchr::memchr_iter(b'\n', text).flat_map(|end| [end, end + 1]);
    let mut starts = [0].into_iter().chain(line_ends.take(2 * MAX_LINES));
    let length = starts.find(|&length| sha256(&text[..length]) == digest)?;
    Some(text[length..].strip_prefix(b"\n").unwrap_or(&text[length..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_follows_the_start_is_the_callers() {
        let after = |text: &'static str, start: &str| after_start(text.as_bytes(), &sha256(start.as_bytes()));
        assert_eq!(after("A=1\nB=2\n", "A=1\n").unwrap(), b"B=2\n");
        assert_eq!(after("A=1\nB=2\n", "A=1").unwrap(), b"B=2\n");
        assert_eq!(after("B=2\n", "").unwrap(), b"B=2\n");
        assert_eq!(after("A=3\nB=2\n", "A=1\n"), None);
    }
}
