//! Comma-separated lists, as fstab and Docker's volume options have them.

/// Splits at commas, and drops empty words. `\,` is a comma within a word; other backslashes are kept.
pub fn split(mut list: &[u8]) -> Vec<Vec<u8>> {
    let (mut words, mut word) = (Vec::new(), Vec::new());
    loop {
        list = match list {
            [b'\\', b',', rest @ ..] => {
                word.push(b',');
                rest
            }
            [b',', rest @ ..] => {
                words.push(std::mem::take(&mut word));
                rest
            }
            [byte, rest @ ..] => {
                word.push(*byte);
                rest
            }
            [] => {
                return words
                    .into_iter()
                    .chain([word])
                    .filter(|word| !word.is_empty())
                    .collect();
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
