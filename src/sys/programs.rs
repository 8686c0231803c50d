//! Finds programs as a shell does.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

pub fn is_program(file: &Path) -> bool {
    file.is_file() && access(file, Access::EXEC_OK).is_ok()
}

/// The first of this name on this process's `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&path).map(|dir| dir.join(name));
    candidates.find(|file| is_program(file))
}
