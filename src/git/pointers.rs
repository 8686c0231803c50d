//! Reads the small files in which git says where another of its directories is.

use crate::contain::door::Dir;
use crate::sys::path::{Name, RelPath, components};

const MAX_POINTER: u64 = 8192;

/// The absolute path, without its first slash, that the file `name` in `dir` gives after `prefix`. `dir` is at the
/// absolute path `base`. No link is followed: the text alone decides.
pub fn read_pointer(dir: &Dir, name: &[u8], prefix: &[u8], base: &RelPath) -> Option<RelPath> {
    let content = dir.pin(Name::new(name).ok()?).ok()?.read_all(MAX_POINTER).ok()?;
    let text = content.strip_prefix(prefix)?.trim_ascii_end();
    let mut path = if text.starts_with(b"/") {
        RelPath::default()
    } else {
        base.clone()
    };
    for part in components(text) {
        match Name::new(part) {
            Ok(name) => path.push(name),
            Err(_) if path.pop() => {}
            Err(_) => return None,
        }
    }
    Some(path)
}
