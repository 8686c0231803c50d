//! Comma-separated lists, as fstab and Docker's volume options have them.

/// Splits at commas, and drops empty items. `\,` is a comma within an item; other backslashes are kept.
pub fn split(mut list: &[u8]) -> Vec<Vec<u8>> {
    let mut items = Vec::new();
    let mut item = Vec::new();
    loop {
        list = match list {
            [b'\\', b',', rest @ ..] => {
                item.push(b',');
                rest
            }
            [b',', rest @ ..] => {
                items.push(std::mem::take(&mut item));
                rest
            }
            [byte, rest @ ..] => {
                item.push(*byte);
                rest
            }
            [] => {
                items.push(item);
                items.retain(|item| !item.is_empty());
                return items;
            }
        };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_comma_is_escaped() {
        assert_eq!(super::split(br"a,,b\,c,\#d,"), [&b"a"[..], b"b,c", br"\#d"]);
    }
}
