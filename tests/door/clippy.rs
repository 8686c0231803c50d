//! Ways round the door that compile, and that clippy must reject. scripts/test-door adds this file to `fs`, and expects
//! an error on exactly the lines that say `rejected`.

use std::fs::remove_dir_all as tidy;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{CWD, Mode};

use crate::contain::door::{self, Dir, OpenFile, Root};
use crate::sys::path::Name;

fn by_path(path: &Path) {
    let _ = std::fs::write(path, ""); // rejected
    let _ = tidy(path); // rejected
    let _ = [path].map(std::fs::remove_file); // rejected
    let _ = std::fs::File::options().write(true).open(path); // rejected
    let _ = rustix::fs::mkdirat(CWD, path, Mode::empty()); // rejected
    let _ = std::process::Command::new("rm").arg(path).status(); // rejected
}

fn through_a_descriptor_for_reading(file: &OpenFile, name: Name<'_>) {
    let _ = rustix::fs::fchmod(file, Mode::SUID); // rejected
    let _ = crate::sys::storage::replace(file, name, name, b""); // rejected
    crate::sys::backing::proc::at(file.as_fd(), |_, _| ()); // rejected
}

fn with_a_root_of_its_own(path: &Path, dir: &Dir, name: Name<'_>) {
    let _ = Root::open(path, false); // rejected
    let _ = door::Writer::in_dir(dir).unlink(name); // rejected
}

fn by_a_glob_import(dir: &Dir, name: Name<'_>) {
    use crate::contain::door::*;
    let _ = Writer::in_dir(dir).unlink(name); // rejected
}
