//! The other names that a case-insensitive filesystem takes for the same file.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// One spelling for all the names that a case-insensitive filesystem may take for the same.
pub fn fold(path: &[u8]) -> Cow<'_, [u8]> {
    if path.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) && !ends_a_name_loosely(path) {
        return Cow::Borrowed(path);
    }
    let ignorable = |c: &char| {
        matches!(c, '\u{ad}' | '\u{feff}' | '\u{fe00}'..='\u{fe0f}')
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
    };
    let text = String::from_utf8_lossy(path);
    let text: String = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        let lower = text.nfd().filter(|c| !ignorable(c)).flat_map(char::to_lowercase);
        lower
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .collect()
    };
    // FAT and SMB ignore dots and spaces at the end of a name.
    let names = text.split('/').map(|name| match name.trim_end_matches(['.', ' ']) {
        "" => name,
        trimmed => trimmed,
    });
    Cow::Owned(names.collect::<Vec<_>>().join("/").into_bytes())
}

fn ends_a_name_loosely(path: &[u8]) -> bool {
    path.split(|&byte| byte == b'/')
        .any(|name| matches!(name.last(), Some(b'.' | b' ')))
}

/// Whether a name in `path` looks like `GIT~1` or `SECRET~2.TXT`, which on FAT, NTFS and SMB may stand for any file.
pub fn has_short_name(path: &[u8]) -> bool {
    let is_short = |name: &str| {
        let name = name.trim_end_matches(['.', ' ']);
        let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        stem.chars().count() <= 8
            && extension.chars().count() <= 3
            && stem.rsplit_once('~').is_some_and(|(_, number)| is_number(number))
    };
    memchr::memchr(b'~', path).is_some() && String::from_utf8_lossy(path).split('/').any(is_short)
}
