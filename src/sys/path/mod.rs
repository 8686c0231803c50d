//! Names and paths, and how they are shown and stored.

mod escape;
pub mod exact_path;
mod host;
mod name;
mod selection;
#[cfg(test)]
mod tests;

pub use escape::{Escaped, shell_word};
pub use host::{absolute_spelling, path_inside, real_directory, real_location};
pub use name::{MAX_LINKS, Name, NameBuf, RelPath, components};
pub use selection::{Selection, Subtrees, ancestors};

/// Starts the names of rootbound's own temporary files in a root.
pub const PRIVATE_PREFIX: &str = ".rootbound-";
