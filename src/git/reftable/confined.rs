//! Runs the real git in a private directory, which is all that it may write. It reads tables that a hostile caller may
//! have made, so it gets no config, no environment, no network, and little time and memory.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};
use rustix::process::Resource;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::git::refs::RefError;
use crate::sys::{self, Confinement, wait};

/// The first that can read and write every kind of ref in a reftable.
const OLDEST: [u32; 2] = [2, 46];
const TIME: Duration = Duration::from_secs(20);
const LIMITS: &[(Resource, u64)] = &[
    (Resource::Data, 1 << 30),
    (Resource::Fsize, 256 << 20),
    (Resource::Core, 0),
];
/// Where git and its libraries come from, besides its own installation.
const SYSTEM: [&str; 7] = [
    "/usr",
    "/lib",
    "/lib64",
    "/nix/store",
    "/gnu/store",
    "/etc/ld.so.cache",
    "/dev/urandom",
];

/// A git that knows reftables, and that no caller can have written.
pub struct ConfinedGit {
    pub program: PathBuf,
    readable: Vec<PathBuf>,
}

impl ConfinedGit {
    /// The first that is new enough, on `PATH` or in the system's directories.
    pub fn find() -> Result<&'static Self, RefError> {
        static FOUND: OnceLock<ConfinedGit> = OnceLock::new();
        if let Some(git) = FOUND.get() {
            return Ok(git);
        }
        let dir = private_dir()?;
        let is_new_enough = |git: &Self| {
            let said = git.run(dir.path(), &["version"], &[], b"");
            said.is_ok_and(|said| version_in(&said.output).is_some_and(|version| version >= OLDEST))
        };
        let mut candidates = sys::trusted_programs("git").map(|(on_path, program)| Self::new(&on_path, program));
        let git = candidates.find(is_new_enough).ok_or(RefError::NoGit)?;
        Ok(FOUND.get_or_init(|| git))
    }

    fn new(on_path: &Path, program: PathBuf) -> Self {
        let mut readable = Vec::from(SYSTEM.map(PathBuf::from));
        // Homebrew links a program into a prefix that has the libraries of all its packages.
        for prefix in [on_path, &program].iter().filter_map(|file| file.ancestors().nth(2)) {
            readable.extend(["lib", "lib64", "Cellar"].map(|name| prefix.join(name)));
        }
        readable.push(program.clone());
        Self { program, readable }
    }

    /// Runs git with `dir` for its git directory.
    pub fn run(
        &self,
        dir: &Path,
        arguments: &[&str],
        variables: Variables<'_>,
        input: &[u8],
    ) -> Result<Said, RefError> {
        // These are files, since nobody has to drain a file, and its size has a limit.
        let mut stdin = tempfile::tempfile_in(dir)?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        let stdout = tempfile::tempfile_in(dir)?;

        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(dir).env_clear();
        command.env("GIT_DIR", dir).envs(variables.iter().copied());
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            // With this git only adds a table, and leaves the others as they are.
            ("GIT_TEST_REFTABLE_AUTOCOMPACTION", "false"),
        ]);
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(Stdio::null());
        let confinement = Confinement {
            landlock: self.landlock(dir).map_err(io::Error::other)?,
            filter: no_sockets().map_err(io::Error::other)?,
            limits: LIMITS,
        };
        sys::start_confined(&mut command, confinement);

        let mut git = command.spawn()?;
        let is_in_time = wait::end_of_process(git.id()).is_ok_and(|end| wait::for_input(end, TIME));
        if !is_in_time {
            git.kill()?;
        }
        // A git that was killed has given no answer, which is not the same as a no.
        let code = git.wait()?.code().ok_or(RefError::Damaged)?;
        Ok(Said {
            succeeded: code == 0,
            output: whole(stdout)?,
        })
    }

    /// `None` on a kernel without Landlock.
    fn landlock(&self, dir: &Path) -> Result<Option<OwnedFd>, landlock::RulesetError> {
        let reading = AccessFs::from_read(ABI::V5);
        let all = AccessFs::from_all(ABI::V5);
        let ruleset = Ruleset::default()
            .handle_access(all)?
            .handle_access(AccessNet::from_all(ABI::V4))?
            .scope(Scope::AbstractUnixSocket | Scope::Signal)?
            .create()?
            .add_rules(path_beneath_rules(&self.readable, reading))?
            .add_rules(path_beneath_rules(
                [dir, Path::new("/dev/null")],
                all & !AccessFs::Execute,
            ))?;
        Ok(ruleset.into())
    }
}

pub type Variables<'a> = &'a [(&'a str, &'a std::ffi::OsStr)];

pub struct Said {
    pub succeeded: bool,
    pub output: Vec<u8>,
}

/// A new directory that lies in no root, where a caller could reach it. It is removed on drop.
pub fn private_dir() -> Result<tempfile::TempDir, RefError> {
    let places = [PathBuf::from("/dev/shm"), std::env::temp_dir(), "/var/tmp".into()];
    let real = places.iter().filter_map(|place| place.canonicalize().ok());
    let mut builder = tempfile::Builder::new();
    builder.prefix("rootbound-refs-");
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let mut usable = real.filter(|place| !sys::is_distrusted(place));
    usable
        .find_map(|place| builder.tempdir_in(place).ok())
        .ok_or(RefError::CannotRun)
}

/// Landlock knows only TCP, and only on newer kernels.
fn no_sockets() -> Result<BpfProgram, seccompiler::BackendError> {
    let calls = [libc::SYS_socket, libc::SYS_io_uring_setup].map(|call| (call as _, Vec::new()));
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let processor = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(calls.into(), SeccompAction::Allow, refuse, processor)?.try_into()
}

/// The first two numbers in `git version 2.47.1`.
fn version_in(said: &[u8]) -> Option<[u32; 2]> {
    let mut numbers = str::from_utf8(said)
        .ok()?
        .strip_prefix("git version ")?
        .trim()
        .split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}

fn whole(mut file: File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.rewind()?;
    io::Read::read_to_end(&mut file, &mut content)?;
    Ok(content)
}
