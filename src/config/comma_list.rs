//! Comma-separated lists, as fstab and Docker's volume options have them.

/// Splits at commas, and drops empty items. `\,` is a comma within an item; other backslashes are kept.
pub fn split(list: &[u8]) -> Vec<Vec<u8>> {
    let mut items = Vec::<Vec<u8>>::new();
    for part in list.split(|&byte| byte == b',') {
        match items.last_mut() {
            Some(item) if item.ends_with(b"\\") => {
                item.pop();
                item.push(b',');
                item.extend(part);
            }
            _ => items.push(part.to_vec()),
        }
    }
    items.retain(|item| !item.is_empty());
    items
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_comma_is_escaped() {
        assert_eq!(super::split(br"a,,b\,c,\#d,"), [&b"a"[..], b"b,c", br"\#d"]);
    }
}
