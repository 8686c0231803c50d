//! Overlay directories.

use std::path::Path;

use crate::backing::Root;
use crate::failure::{Failure, Outcome};
use crate::options::MountOptions;

/// The root as seen through the overlay in `dir`.
pub fn open(_real: Root, _dir: &Path, _options: &MountOptions) -> Outcome<Root> {
    Err(Failure::failed("not built yet"))
}
