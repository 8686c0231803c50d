//! Gives the command the user's programs and settings, and a home.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::copies::{Available, Copier, FoundBy, SettingsFile};
use super::environment::{self, Environment};
use super::programs::Programs;
use crate::config::Variable;
use crate::net::broker::is_proxy_variable;
use crate::sandbox::network::show_broker;
use crate::sandbox::processes::messages::{HomeContent, HomeFile};
use crate::sandbox::view::home::expand;
use crate::sandbox::view::kept_dir::DirInUse;
use crate::sandbox::view::kept_home::{self, HOME, SETTINGS};
use crate::sandbox::view::layout::{Layout, Shown};
use crate::sandbox::view::sockets::{KNOWN_HOSTS, SSH_AGENT, known_hosts};

pub struct UserSetup {
    environment: Environment,
    /// What the user asked for, which overrides all else.
    wanted: Environment,
    /// The variables that hold a login, and stay behind.
    withheld: Vec<String>,
    programs: Programs,
    has_broker: bool,
}

impl UserSetup {
    /// Call this before this process's own `PATH` is changed. It shows `command` and the user's other programs.
    pub fn new(layout: &mut Layout<'_>, command: &OsStr, wanted: &[Variable], has_broker: bool) -> Self {
        let (mut environment, mut withheld) = environment::inherited(layout.home);
        if has_broker {
            // The broker uses the user's proxy, with its login.
            withheld.retain(|name| !is_proxy_variable(name.as_ref()));
            show_broker(layout, &mut environment);
        }
        let wanted = environment::of(wanted);
        withheld.retain(|name| !wanted.contains_key(OsStr::new(name)));
        let path = OsStr::new("PATH");
        let programs = Programs::on(wanted.get(path).unwrap_or(&environment[path]));
        programs.show_all(layout, command);
        for file in &layout.grants.files {
            layout.show(file);
        }
        Self {
            environment,
            wanted,
            withheld,
            programs,
            has_broker,
        }
    }

    /// Adds the settings, and the variables that name `sockets`. Returns the environment, and the files that the home starts with.
    pub fn finish(
        mut self,
        layout: &mut Layout<'_>,
        sockets: Environment,
        kept: Option<&DirInUse>,
        note: impl Fn(&str),
    ) -> (Environment, Vec<HomeFile>) {
        self.environment.extend(sockets);
        let available = Available {
            has_broker: self.has_broker,
            has_ssh_agent: self.environment.contains_key(OsStr::new(SSH_AGENT)),
        };
        let mut copier = Copier::new(layout, &self.programs, available);
        copier.copy_all();
        copier.left_out.extend(std::mem::take(&mut self.withheld));
        for name in environment::CERTIFICATES {
            let value = self.environment.get(OsStr::new(name));
            if value.is_some_and(|value| std::env::split_paths(value).any(|path| copier.show_file(&path).is_none())) {
                copier.left_out.insert(format!("what {name} names"));
            }
        }
        let Copier { files, left_out, .. } = copier;
        if !left_out.is_empty() {
            let names = Vec::from_iter(left_out).join(", ");
            note(&format!(
                "left out, since they may hold a secret or cannot work here: {names}"
            ));
        }
        for sentence in self.programs.replaced(layout) {
            note(&sentence);
        }

        for (name, dir) in layout.home.toolchain_places() {
            self.set(name, dir);
        }
        // mise would stop to ask whether a project may run commands. Here it may.
        let mise = layout.home.locate(Some("MISE_DATA_DIR"), ".local/share/mise");
        if layout.has(&mise.join("installs")) {
            self.set("MISE_TRUSTED_CONFIG_PATHS", &layout.grants.root().path);
        }
        let known_hosts = available.has_ssh_agent.then(|| known_hosts(layout)).flatten();
        let mut in_home = Vec::new();
        match kept {
            Some(kept) => {
                self.move_home(layout, kept, files);
                in_home.extend(known_hosts.map(|content| link_known_hosts(layout, content)));
            }
            // If the command is given the real home, nothing must be written into it.
            None if layout.grants.contains(&layout.home.path) => {}
            None => {
                let files = files.into_iter().map(|file| (file.name, file.content));
                let files = files.chain(known_hosts.map(|content| (KNOWN_HOSTS, content)));
                in_home.extend(files.map(|(name, content)| HomeFile {
                    path: layout.home.path.join(name),
                    content: HomeContent::Text(content),
                }));
            }
        }
        self.environment.extend(self.wanted);
        (self.environment, in_home)
    }

    /// Makes `kept` the home, and tells each tool where the things are that it would have found in the user's.
    fn move_home(&mut self, layout: &mut Layout<'_>, kept: &DirInUse, files: Vec<SettingsFile>) {
        layout.add_own(Path::new(HOME), Shown::Bound(kept.files.clone()));
        self.set("HOME", HOME);
        kept_home::name_in_passwd(layout);
        let user_base = layout.home.path.join(".local");
        if expand(&user_base, "lib/python3*").iter().any(|dir| layout.has(dir)) {
            self.set("PYTHONUSERBASE", user_base);
        }
        // What is installed inside comes last, so the user's own programs are those that run.
        if let Some(path) = self.environment.get_mut(OsStr::new("PATH")) {
            path.push(format!(":{HOME}/.local/bin:{HOME}/.cargo/bin"));
        }

        for mut file in files {
            let mut path = Path::new(SETTINGS).join(file.name);
            match file.beside_kept_home {
                FoundBy::Variable(name) => self.set(name, &path),
                FoundBy::InPlaceOf(name, system) => {
                    let first = system.iter().find_map(|file| read_if_public(file)).unwrap_or_default();
                    file.content = [&first[..], b"\n", &file.content].concat();
                    self.set(name, &path);
                }
                FoundBy::ConfigDirs => self.set("XDG_CONFIG_DIRS", format!("{SETTINGS}/.config:/etc/xdg")),
                FoundBy::Above => path = Path::new("/").join(file.name),
            }
            layout.add_own(&path, Shown::Copy(file.content));
        }
    }

    fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.environment.insert(name.into(), value.as_ref().into());
    }
}

/// The copy stays out of the kept home. ssh reads a second list there by default, and that is made a link to it.
fn link_known_hosts(layout: &mut Layout<'_>, content: Vec<u8>) -> HomeFile {
    let copy = Path::new(SETTINGS).join(KNOWN_HOSTS);
    layout.add_own(&copy, Shown::Copy(content));
    HomeFile {
        path: Path::new(HOME).join(".ssh/known_hosts2"),
        content: HomeContent::Link(copy.into()),
    }
}

/// A file of the system that others cannot read is covered in the sandbox, and must not get there as a copy.
fn read_if_public(file: &str) -> Option<Vec<u8>> {
    let is_public = std::fs::metadata(file).ok()?.mode() & 0o004 != 0;
    is_public.then(|| std::fs::read(file).ok())?
}
