//! Finds the user's programs as the host's shell would, and shows each one's installation and nothing around it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::sandbox::view::home::expand;
use crate::sandbox::view::layout::Layout;
use crate::sys::is_program;
use crate::sys::path::Escaped;

/// What marks the directory above a `bin` as an installation, and the other parts that one has. The directory may be
/// `~/.local`, or a project with a venv made right in it, so it is never shown whole.
const INSTALLATIONS: [(&str, &[&str]); 5] = [
    ("pyvenv.cfg", &["pyvenv.cfg", "include", "lib", "lib64"]),
    ("conda-meta", &["include", "lib", "libexec", "share", "ssl"]),
    ("Cellar", &["Cellar", "lib", "opt", "share"]),
    ("lib/node_modules", &["include/node", "lib/node_modules"]),
    ("lib/python3*", &["include/python3*", "lib/libpython3*", "lib/python3*"]),
];

const SYSTEM: [&str; 4] = ["/usr", "/bin", "/sbin", "/nix"];

/// Programs that others start by name: asdf's shims, and git for its large files.
const HELPERS: [&str; 2] = ["asdf", "git-lfs"];

/// The directories of the command's `PATH`.
pub struct Programs(Vec<PathBuf>);

impl Programs {
    pub fn on(path: &OsStr) -> Self {
        Self(std::env::split_paths(path).filter(|dir| dir.is_absolute()).collect())
    }

    /// Shows `command`, the directories on `PATH` that belong to installations, and what their links lead to.
    pub fn show_all(&self, layout: &mut Layout<'_>, command: &OsStr) {
        for dir in &self.0 {
            let Ok(real) = dir.canonicalize() else { continue };
            // The system's own have thousands of links, which stay inside the system.
            if SYSTEM.iter().any(|system| real.starts_with(system)) {
                layout.show(dir);
            } else if !layout.grants.can_redirect(dir) && (show_installation(layout, dir) || layout.has(dir)) {
                let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
                for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
                    if !layout.has(&link.path()) {
                        self.show_file(layout, &link.path());
                    }
                }
            }
        }
        for name in HELPERS.map(OsStr::new).into_iter().chain([command]) {
            self.show(layout, name);
        }
    }

    /// Shows the program that a shell would run for `name`.
    pub fn show(&self, layout: &mut Layout<'_>, name: &OsStr) {
        if let Some(file) = self.find(name) {
            self.show_file(layout, &file);
        }
    }

    /// A sentence for each directory that is left out, if one of its programs gives way to another of the same name.
    pub fn replaced(&self, layout: &Layout<'_>) -> Vec<String> {
        let left_out = BTreeSet::from_iter(self.0.iter().filter(|dir| !layout.has(dir)));
        let sentences = left_out.into_iter().filter_map(|dir| {
            let files = BTreeSet::from_iter(std::fs::read_dir(dir).ok()?.flatten().map(|entry| entry.path()));
            let mut replaced = files.iter().filter_map(|file| {
                let name = file.file_name().filter(|name| self.find(name).as_ref() == Some(file))?;
                let inside = self.candidates(name).find(|other| layout.has(other))?;
                (inside.canonicalize().ok() != file.canonicalize().ok()).then_some(inside)
            });
            let first = replaced.next()?;
            let dir = Escaped::path(dir);
            let more = match replaced.count() {
                0 => String::new(),
                count => format!(", and {count} more like it"),
            };
            let first = Escaped::path(&first);
            Some(format!(
                "{dir} is left out, so {first} runs in place of yours{more}; --add-ro gives it"
            ))
        });
        sentences.collect()
    }

    fn find(&self, name: &OsStr) -> Option<PathBuf> {
        match Path::new(name) {
            path if path.is_absolute() => Some(path.into()),
            _ if name.as_bytes().contains(&b'/') => None,
            _ => self.candidates(name).next(),
        }
    }

    fn candidates(&self, name: &OsStr) -> impl Iterator<Item = PathBuf> {
        self.0
            .iter()
            .map(move |dir| dir.join(name))
            .filter(|file| is_program(file))
    }

    fn show_file(&self, layout: &mut Layout<'_>, file: &Path) {
        // What a command may have written must not decide what the next one sees.
        if !is_program(file) || layout.grants.can_redirect(file) {
            return;
        }
        let Ok(real) = file.canonicalize() else { return };
        // A package finds what it depends on in any `node_modules` above it.
        if let Some(packages) = real.ancestors().filter(|dir| dir.ends_with("node_modules")).last() {
            layout.show(packages);
        }
        // A venv's `python` is a link to another installation, and needs both.
        for dir in [file, &real].into_iter().filter_map(Path::parent) {
            show_installation(layout, dir);
        }
        layout.show(file);
        // A script that is named as an interpreter is more likely to be a file that someone wants to read.
        let interpreter = interpreter_of(&real).and_then(|name| self.find(&name));
        if let Some(interpreter) = interpreter.filter(|file| is_program(file) && interpreter_of(file).is_none()) {
            self.show_file(layout, &interpreter);
        }
    }
}

/// Shows the installation that has its programs in `bin`, and says whether there is one.
fn show_installation(layout: &mut Layout<'_>, bin: &Path) -> bool {
    let real = bin.canonicalize().unwrap_or_default();
    if !real.ends_with("bin") || real.starts_with("/usr") {
        return false;
    }
    let Some(prefix) = real.parent() else { return false };
    let is_marked = |mark: &str| expand(prefix, mark).iter().any(|path| path.exists());
    let kinds = INSTALLATIONS.iter().filter(|(mark, _)| is_marked(mark));
    let parts = Vec::from_iter(kinds.flat_map(|(_, parts)| *parts));
    // An earlier command may have made the venv in its project, with a link in the place of a part.
    let is_in_place = |path: &PathBuf| {
        path.canonicalize()
            .is_ok_and(|real| real == *path || real.starts_with(prefix.join("lib")))
    };
    for path in parts.iter().flat_map(|part| expand(prefix, part)).filter(is_in_place) {
        layout.show(&path);
    }
    // `~/bin` has the user's own scripts, whatever else is installed there.
    !parts.is_empty() && prefix != layout.home.path && layout.show(bin)
}

/// The program that a script's first line names, also by way of `env`.
fn interpreter_of(file: &Path) -> Option<std::ffi::OsString> {
    let mut start = Vec::new();
    std::fs::File::open(file).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let program = match words.next()? {
        env if env.ends_with(b"/env") => words.find(|word| !word.starts_with(b"-") && !word.contains(&b'='))?,
        program => program,
    };
    Some(OsStr::from_bytes(program).into())
}
