//! What the files of an unfinished rebase, cherry-pick, `am`, merge or bisection may say to the host's git.
//!
//! Each check lists what is harmless. All else could run a program, move a replacement ref, or write unreviewed content to a
//! guarded path when the user goes on with the command.

use foldhash::HashSet;
use gix_hash::ObjectId;

use super::withheld::looks_wrapped;
use crate::git::config;
use crate::sys::path::RelPath;

/// A longer line of a patch is not searched for paths.
const MAX_HEADER: usize = 4096;

/// What is known of the repository and its work tree.
pub trait Prospects {
    fn is_guarded(&self, path: &RelPath) -> bool;
    /// Whether using `commit` in that way could write unreviewed content to a guarded path. `None` is for a commit that is
    /// not named by its whole id.
    fn brings_unreviewed(&self, commit: Option<ObjectId>, how: Use) -> bool;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Its changes are applied or taken back.
    Pick,
    /// The same, but it need not be in the repository.
    PickIfPresent,
    /// Its files are checked out.
    Checkout,
    Stash,
}

/// Whether the host's git may obey `new` in the file `name` of a git directory. `old` is what the host has there.
pub fn is_harmless(name: &RelPath, old: &[u8], new: &[u8], prospects: &dyn Prospects) -> bool {
    if looks_wrapped(new) {
        return false;
    }
    let value = new.trim_ascii();
    if new == old || value.is_empty() {
        return true;
    }
    let is_clean =
        |text: &[u8], how| ObjectId::from_hex(text).is_ok_and(|id| !prospects.brings_unreviewed(Some(id), how));
    match name.names().next_back().map_or(&b""[..], |name| name.bytes()) {
        b"git-rebase-todo" | b"git-rebase-todo.new" | b"git-rebase-todo.backup" | b"todo" => {
            // Git takes one line off at each step. The rest may be the user's own, and has been checked if it is not.
            let known = HashSet::from_iter(lines(old));
            lines(new).all(|line| known.contains(line) || is_harmless_step(line, prospects))
        }
        b"autostash" | b"MERGE_AUTOSTASH" => is_clean(value, Use::Stash),
        // `--abort` goes back to these.
        b"orig-head" | b"head" => is_clean(value, Use::Checkout),
        b"head-name" => value == b"detached HEAD" || value.starts_with(b"refs/heads/"),
        b"refs-to-delete" => lines(value).all(|line| line.starts_with(b"refs/rewritten/")),
        // A branch, its old commit and its new one.
        b"update-refs" => Vec::from_iter(lines(value)).chunks(3).all(|update| match update {
            [branch, _, new] if branch.starts_with(b"refs/heads/") => {
                new.iter().all(|&digit| digit == b'0') || is_clean(new, Use::Checkout)
            }
            _ => false,
        }),
        b"strategy" => is_own_strategy(value),
        b"strategy_opts" => {
            words(value).all(|word| is_harmless_strategy_option(word.strip_prefix(b"--").unwrap_or(word)))
        }
        b"gpg_sign_opt" => value.strip_prefix(b"-S").is_some_and(is_key_name),
        b"opts" => config::parse(new).is_some_and(|settings| settings.iter().all(is_harmless_pick_option)),
        b"apply-opt" => words(value).all(is_harmless_apply_option),
        // It is an argument of `git checkout`.
        b"BISECT_START" => !value.starts_with(b"-"),
        b"patch" => is_harmless_mail(new, prospects),
        name if name.iter().all(u8::is_ascii_digit) => is_harmless_mail(new, prospects),
        _ => false,
    }
}

/// `MERGE_RR` without the paths that are guarded or lie outside the work tree. `git rerere` reads and writes each one.
pub fn harmless_conflicts(new: &[u8], prospects: &dyn Prospects) -> Vec<u8> {
    let is_harmless = |entry: &&[u8]| {
        let text = entry
            .strip_suffix(b"\0")
            .and_then(|it| it.splitn(2, |&byte| byte == b'\t').nth(1));
        let path = text
            .filter(|text| !text.starts_with(b"/"))
            .and_then(|text| RelPath::parse(text).ok());
        path.is_some_and(|path| !is_off_limits(&path, prospects))
    };
    let entries = new.split_inclusive(|&byte| byte == 0);
    entries.filter(is_harmless).flatten().copied().collect()
}

fn is_off_limits(path: &RelPath, prospects: &dyn Prospects) -> bool {
    path.names().any(|name| name.bytes().eq_ignore_ascii_case(b".git")) || prospects.is_guarded(path)
}

fn is_harmless_step(line: &[u8], prospects: &dyn Prospects) -> bool {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    // Any sign may start a comment, and no command starts with one.
    let Some(command) = words.next().filter(|word| word[0].is_ascii_alphabetic()) else {
        return true;
    };
    let mut arguments = words
        .take_while(|word| *word != b"#")
        .filter(|word| !matches!(*word, b"-C" | b"-c"));
    let is_clean = |word: &[u8], how| !prospects.brings_unreviewed(ObjectId::from_hex(word).ok(), how);
    match command {
        b"pick" | b"p" | b"revert" | b"edit" | b"e" | b"reword" | b"r" | b"fixup" | b"f" | b"squash" | b"s" => {
            arguments.next().is_some_and(|commit| is_clean(commit, Use::Pick))
        }
        b"reset" | b"t" | b"merge" | b"m" => arguments.all(|commit| is_clean(commit, Use::Checkout)),
        b"update-ref" | b"u" => arguments.next().is_some_and(|name| name.starts_with(b"refs/heads/")),
        b"label" | b"l" | b"break" | b"b" | b"drop" | b"d" | b"noop" => true,
        _ => false,
    }
}

/// For any other name, git runs the program `git-merge-NAME`. `subtree` moves files to other paths.
fn is_own_strategy(name: &[u8]) -> bool {
    matches!(name, b"ort" | b"recursive" | b"resolve" | b"octopus" | b"ours")
}

fn is_harmless_strategy_option(option: &[u8]) -> bool {
    let name = option.split(|&byte| byte == b'=').next().unwrap_or_default();
    let known = "ours theirs patience histogram diff-algorithm ignore-space-change ignore-all-space ignore-space-at-eol \
                 ignore-cr-at-eol renormalize no-renormalize no-renames find-renames rename-threshold";
    is_listed(name, known) && is_plain(option)
}

fn is_harmless_pick_option(setting: &config::Setting) -> bool {
    let switches = "no-commit edit allow-empty allow-empty-message drop-redundant-commits keep-redundant-commits signoff \
                    record-origin allow-ff mainline allow-rerere-auto default-msg-cleanup";
    let value = setting.unquoted();
    let is_harmless = match &*setting.key {
        "strategy" => is_own_strategy(&value),
        "strategy-option" => is_harmless_strategy_option(&value),
        "gpg-sign" => is_key_name(&value),
        key => is_listed(key.as_bytes(), switches),
    };
    is_harmless && setting.is("options", &setting.key)
}

/// The others would send a patch to other paths than it names.
fn is_harmless_apply_option(option: &[u8]) -> bool {
    let name = option.split(|&byte| byte == b'=').next().unwrap_or_default();
    let is_count = matches!(option, [b'-', b'C' | b'p', digits @ ..] if digits.iter().all(u8::is_ascii_digit));
    let known = "--whitespace --ignore-space-change --ignore-whitespace --reject --exclude --include";
    is_count || (is_listed(name, known) && is_plain(option))
}

/// An empty one is the user's own key.
fn is_key_name(name: &[u8]) -> bool {
    !name.starts_with(b"-")
        && name
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"@.-_+!".contains(byte))
}

/// Whether the patch in a mail names no guarded path, however many of its leading directories are stripped.
fn is_harmless_mail(mail: &[u8], prospects: &dyn Prospects) -> bool {
    // `git rebase --apply` takes the changes from the commit that the first line names. Other mails name one too.
    if let Some(id) = mail.strip_prefix(b"From ").and_then(|rest| words(rest).next())
        && let Ok(id) = ObjectId::from_hex(id)
        && prospects.brings_unreviewed(Some(id), Use::PickIfPresent)
    {
        return false;
    }
    let headers: [&[u8]; 5] = [b"diff --git ", b"--- ", b"+++ ", b"rename ", b"copy "];
    lines(mail).all(|line| {
        let lower = line.trim_ascii_start().get(..26).map(<[u8]>::to_ascii_lowercase);
        if lower.is_some_and(|start| start == b"content-transfer-encoding:") {
            return line.trim_ascii_end().ends_with(b"bit");
        }
        !headers.iter().any(|start| line.starts_with(start)) || !may_name_guarded(line, prospects)
    })
}

/// A path may have spaces, so it may start after any slash or space, and end before any space.
fn may_name_guarded(line: &[u8], prospects: &dyn Prospects) -> bool {
    // Git itself spells only the bytes beyond ASCII in octal.
    let hides_ascii = line.windows(2).any(|pair| matches!(pair, [b'\\', b'0' | b'1']));
    let is_gap = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'"';
    if hides_ascii || line.len() > MAX_HEADER || line.iter().filter(|byte| is_gap(byte)).count() > 32 {
        return true;
    }
    let mut starts = (1..line.len()).filter(|&at| line[at - 1] == b'/' || is_gap(&line[at - 1]));
    starts.any(|start| {
        let ends = (start + 1..=line.len()).filter(|&at| line.get(at).is_none_or(is_gap));
        let mut paths = ends.filter_map(|end| RelPath::parse(&line[start..end]).ok());
        paths.any(|path| is_off_limits(&path, prospects))
    })
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

/// Each without the quotes around it.
fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.map(|word| match word {
        [b'\'', inside @ .., b'\''] | [b'"', inside @ .., b'"'] => inside,
        _ => word,
    })
}

fn is_listed(word: &[u8], list: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known.as_bytes() == word)
}

/// Whether git reads it as one word, just as it stands.
fn is_plain(word: &[u8]) -> bool {
    word.iter()
        .all(|byte| byte.is_ascii_graphic() && !b"'\"\\".contains(byte))
}
