//! What the unit tests share: a real directory to work in, real git, and the real door. None needs root or a mount.

mod door;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

pub use door::{Bystander, TestDoor};

use crate::contain::door::Root;
use crate::sys::path::RelPath;

pub fn rel(path: &str) -> RelPath {
    RelPath::parse(path.as_bytes()).unwrap()
}

/// Tests that have a root take turns. A child that one test starts has the descriptors of all others until its `exec`, and
/// would count as a writer of their files, which the guards notice.
static ONE_AT_A_TIME: ReentrantMutex<()> = ReentrantMutex::new(());

/// A root in a temporary directory, with room beside it for stores. All of it is removed on drop.
pub struct TempRoot {
    temporary: tempfile::TempDir,
    path: PathBuf,
    git: PathBuf,
    _turn: ReentrantMutexGuard<'static, ()>,
}

impl TempRoot {
    pub fn new() -> Self {
        let turn = ONE_AT_A_TIME.lock();
        let temporary = tempfile::tempdir().unwrap();
        let path = temporary.path().canonicalize().unwrap().join("root");
        fs::create_dir(&path).unwrap();
        Self {
            temporary,
            path,
            git: "git".into(),
            _turn: turn,
        }
    }

    /// A root that is the work tree of an empty repository, on the branch `main`.
    pub fn repository() -> Self {
        let root = Self::new();
        root.git(&["init", "--quiet", "--template=", "--initial-branch=main"]);
        root
    }

    /// The same with its refs in a reftable, and with a git that knows those. Without one, this says so loudly.
    pub fn reftable_repository() -> Option<Self> {
        let root = Self::with_new_git()?;
        root.git(&[
            "init",
            "--quiet",
            "--template=",
            "--initial-branch=main",
            "--ref-format=reftable",
        ]);
        Some(root)
    }

    /// An empty root whose git knows reftables.
    pub fn with_new_git() -> Option<Self> {
        let root = Self::new();
        let Ok(git) = crate::git::ConfinedGit::find(crate::git::OLDEST_GIT) else {
            assert!(std::env::var_os("CI").is_none(), "cannot run: no git knows reftables");
            // Written directly, because libtest hides what a passing test prints with `eprintln!`.
            let _ = std::io::Write::write_all(&mut std::io::stderr(), b"\nSKIPPED reftables: they take git 2.46\n");
            return None;
        };
        let git = git.program.clone();
        Some(Self { git, ..root })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path outside the root, on the same filesystem. Nothing is made there.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    pub fn open(&self) -> Root {
        Root::open(&self.path, false).unwrap()
    }

    /// Writes a file, and makes the directories above it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.with_parents(path), content).unwrap();
    }

    pub fn symlink(&self, path: &str, text: &str) {
        symlink(text, self.with_parents(path)).unwrap();
    }

    /// The text of a file, or `None` if there is none.
    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path.join(path)).ok()
    }

    /// Runs git in the root, with none of the user's settings, and returns what it prints. It must succeed.
    pub fn git(&self, arguments: &[&str]) -> String {
        let output = Command::new(&self.git)
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"])
            .args(["-c", "maintenance.auto=false", "-c", "gc.auto=0"])
            .args(arguments)
            .current_dir(&self.path)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.temporary.path())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .output()
            .expect("the unit tests need git");
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "git {arguments:?}: {errors}");
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    /// Commits all that the work tree holds, and returns the commit's id.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=work"]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn with_parents(&self, path: &str) -> PathBuf {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}
