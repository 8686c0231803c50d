//! The right to change what a descriptor leads to. A [`Dir`] or an [`Object`] alone only reads.

mod attributes;
mod names;

use super::{Dir, Object};

/// Makes the system calls that change the backing store or a store. It asks no rule, so whoever makes one must have
/// checked already. Only `contain` and parts of `changes` may name this type: `clippy.toml` and `lib.rs` see to that.
pub struct Writer<'a, T>(&'a T);

impl<'a> Writer<'a, Dir> {
    /// To make, remove and rename the names in `dir`.
    pub fn in_dir(dir: &'a Dir) -> Self {
        Self(dir)
    }
}

impl<'a> Writer<'a, Object> {
    /// To change the content or the attributes of `object`.
    pub fn on(object: &'a Object) -> Self {
        Self(object)
    }
}
