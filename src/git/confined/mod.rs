//! Runs the real git, to read a reftable or to index a pack that a hostile caller may have made.
//!
//! Git works in a [`PrivateGitDir`], which is all that it may write. It gets none of the user's or the repository's config,
//! no environment, no network, and limits on time and memory. `helper` starts it for a daemon.

mod helper;

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use landlock::{
    ABI, Access, AccessFs, AccessNet, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use parking_lot::Mutex;
use rustix::process::Resource;
use rustix::thread::CapabilitySet;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde::{Deserialize, Serialize};

pub use helper::{Job, JobKind, have_done, start_helper};

use crate::sys::{self, Confinement, wait};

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
const USUAL_TIME: Duration = Duration::from_secs(20);
const USUAL_LIMITS: &[(Resource, u64)] = &[
    (Resource::Data, 1 << 30),
    (Resource::Fsize, 256 << 20),
    (Resource::Core, 0),
];
/// Linux's history takes about half of this.
const PACK_LIMITS: &[(Resource, u64)] = &[
    (Resource::Data, 6 << 30),
    (Resource::Fsize, 2 << 30),
    (Resource::Core, 0),
];

/// Why git has given no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GitFault {
    Missing,
    CannotRun,
    /// It has crashed, or run out of time.
    Killed,
}

/// A git that no caller can have written.
pub struct ConfinedGit {
    pub program: PathBuf,
    /// Its first two numbers.
    version: [u32; 2],
    readable: Vec<PathBuf>,
}

/// A new git directory that lies in no root, where a caller could reach it. It is removed on drop.
pub struct PrivateGitDir {
    git: Arc<ConfinedGit>,
    dir: tempfile::TempDir,
}

pub enum Input<'a> {
    Text(&'a [u8]),
    /// Git may open this file as `/proc/self/fd/0`, and gets more memory, and this much time.
    Pack(BorrowedFd<'a>, Duration),
}

pub type Variables<'a> = &'a [(&'a str, &'a std::ffi::OsStr)];

pub struct Said {
    pub succeeded: bool,
    pub output: Vec<u8>,
}

impl From<io::Error> for GitFault {
    fn from(_: io::Error) -> Self {
        Self::CannotRun
    }
}

impl ConfinedGit {
    /// One that is no older than `oldest`, on `PATH` or in the system's directories.
    pub fn find(oldest: [u32; 2]) -> Result<Arc<Self>, GitFault> {
        static FOUND: Mutex<Vec<Arc<ConfinedGit>>> = Mutex::new(Vec::new());
        let mut found = FOUND.lock();
        // An upgrade may have moved it.
        found.retain(|git| git.program.exists());
        if let Some(git) = found.iter().find(|git| git.version >= oldest) {
            return Ok(git.clone());
        }
        let dir = private_dir()?;
        for (on_path, program) in sys::trusted_programs("git") {
            let git = Self::new(&on_path, program);
            let said = git.run(dir.path(), &["version"], &[], Input::Text(b""));
            if let Some(version) = said.ok().and_then(|said| version_in(&said.output))
                && version >= oldest
            {
                let git = Arc::new(Self { version, ..git });
                found.push(git.clone());
                return Ok(git);
            }
        }
        Err(GitFault::Missing)
    }

    fn new(on_path: &Path, program: PathBuf) -> Self {
        let mut readable = Vec::from(SYSTEM.map(PathBuf::from));
        // Homebrew links a program into a prefix that has the libraries of all its packages.
        for prefix in [on_path, &program].iter().filter_map(|file| file.ancestors().nth(2)) {
            readable.extend(["lib", "lib64", "Cellar"].map(|name| prefix.join(name)));
        }
        readable.push(program.clone());
        Self {
            program,
            version: [0, 0],
            readable,
        }
    }

    fn run(
        &self,
        dir: &Path,
        arguments: &[&str],
        variables: Variables<'_>,
        input: Input<'_>,
    ) -> Result<Said, GitFault> {
        // These are files, since nobody has to drain a file, and its size has a limit.
        let mut stdout = tempfile::tempfile_in(dir)?;
        let (stdin, time, limits) = match input {
            Input::Pack(pack, time) => (File::from(pack.try_clone_to_owned()?), time, PACK_LIMITS),
            Input::Text(text) => {
                let mut file = tempfile::tempfile_in(dir)?;
                file.write_all(text)?;
                file.rewind()?;
                (file, USUAL_TIME, USUAL_LIMITS)
            }
        };
        let landlock = self.landlock(dir, stdin.as_fd()).map_err(io::Error::other)?;
        // A daemon that root has started checks the packs of other users, who may let nobody else read them.
        let mut wanted = CapabilitySet::DAC_READ_SEARCH;
        wanted.set(CapabilitySet::DAC_OVERRIDE, landlock.is_some());
        let confinement = Confinement {
            landlock,
            capabilities: wanted & sys::privilege::effective_capabilities(),
            filter: no_sockets().map_err(io::Error::other)?,
            limits,
        };
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(dir).env_clear();
        command.env("GIT_DIR", dir).envs(variables.iter().copied());
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            // With this git only adds a table, and leaves the others as they are.
            ("GIT_TEST_REFTABLE_AUTOCOMPACTION", "false"),
        ]);
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(Stdio::null());
        sys::start_confined(&mut command, confinement);

        let mut git = command.spawn()?;
        let is_in_time = wait::end_of_process(git.id()).is_ok_and(|end| wait::for_input(end, time));
        if !is_in_time {
            git.kill()?;
        }
        // A git that was killed has given no answer, which is not the same as a no.
        let succeeded = git.wait()?.code().ok_or(GitFault::Killed)? == 0;
        let mut output = Vec::new();
        stdout.rewind()?;
        stdout.read_to_end(&mut output)?;
        Ok(Said { succeeded, output })
    }

    /// `None` on a kernel without Landlock.
    fn landlock(&self, dir: &Path, input: BorrowedFd<'_>) -> Result<Option<OwnedFd>, landlock::RulesetError> {
        let all = AccessFs::from_all(ABI::V5);
        let writable = [dir, Path::new("/dev/null")];
        let ruleset = Ruleset::default()
            .handle_access(all)?
            .handle_access(AccessNet::from_all(ABI::V4))?
            .scope(Scope::AbstractUnixSocket | Scope::Signal)?
            .create()?
            .add_rules(path_beneath_rules(&self.readable, AccessFs::from_read(ABI::V5)))?
            .add_rules(path_beneath_rules(writable, all & !AccessFs::Execute))?
            .add_rule(PathBeneath::new(input, AccessFs::ReadFile))?;
        Ok(ruleset.into())
    }
}

impl PrivateGitDir {
    /// For a git that is no older than `oldest`. `settings` are added to its config.
    pub fn new(oldest: [u32; 2], hash: gix_hash::Kind, settings: &str) -> Result<Self, GitFault> {
        let git = ConfinedGit::find(oldest)?;
        let dir = private_dir()?;
        let mut config = format!("[core]\nrepositoryFormatVersion = 1\nfsync = none\n{settings}\n");
        // An older git would refuse even the name of the hash that it has.
        if hash != gix_hash::Kind::Sha1 {
            config += &format!("[extensions]\nobjectFormat = {hash}\n");
        }
        fs::write(dir.path().join("config"), config)?;
        fs::write(dir.path().join("HEAD"), "ref: refs/heads/.invalid\n")?;
        fs::create_dir(dir.path().join("objects"))?;
        fs::create_dir(dir.path().join("refs"))?;
        Ok(Self { git, dir })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn run(&self, arguments: &[&str], variables: Variables<'_>, input: Input<'_>) -> Result<Said, GitFault> {
        self.git.run(self.path(), arguments, variables, input)
    }
}

fn private_dir() -> Result<tempfile::TempDir, GitFault> {
    let places = [std::env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()];
    let real = places.iter().filter_map(|place| place.canonicalize().ok());
    let mut builder = tempfile::Builder::new();
    builder
        .prefix("rootbound-git-")
        .permissions(fs::Permissions::from_mode(0o700));
    let mut usable = real.filter(|place| !sys::is_distrusted(place));
    let made = usable.find_map(|place| builder.tempdir_in(place).ok());
    made.ok_or(GitFault::CannotRun)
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
    let text = str::from_utf8(said).ok()?.strip_prefix("git version ")?;
    let mut numbers = text.trim().split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TempRoot;

    #[test]
    fn git_reads_and_writes_nothing_outside_its_directory() {
        let root = TempRoot::new();
        root.write("canary", "[a]\nb = c\n");
        let dir = PrivateGitDir::new([0, 0], gix_hash::Kind::Sha1, "").unwrap();
        let config = |file: &Path, more: &[&str]| {
            let arguments = [&["config", "--file", file.to_str().unwrap(), "a.b"], more].concat();
            dir.run(&arguments, &[], Input::Text(b"")).unwrap().succeeded
        };
        let inside = dir.path().join("own");
        assert!(config(&inside, &["d"]) && config(&inside, &[]));
        assert!(!config(&root.path().join("canary"), &[]));
        assert!(!config(&root.path().join("new"), &["d"]));
    }
}
