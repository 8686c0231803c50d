//! A test's directories, and the scripts that it runs in them.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, panic, thread};

use parking_lot::Mutex;
use rustix::process::{Gid, Uid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use serde_json::Value;

use super::watchdog::Watchdog;
use super::{Job, Mode, Mount, PATIENCE, USER_ID, installed_tools, namespace, slowdown, tool_directories};

/// The content of `$OUT/canary`.
pub const CANARY: &str = "outside\n";

/// Git's upkeep after a commit stays in the foreground. Otherwise its lock files come and go under the next command.
const GIT_CONFIG: &str =
    "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[gc]\nautoDetach = false\n";

/// A temporary directory with a root, a mount point and a canary outside both, all owned by the mode's user.
///
/// On drop it unmounts and removes everything, and fails the test if the canary changed or the watchdog fired.
pub struct Scratch {
    /// `$SCRATCH`, the parent of the others.
    pub dir: PathBuf,
    /// `$SRC`, the root.
    pub src: PathBuf,
    /// `$OUT`, which holds `canary`. It is `../out` from both the root and the mount.
    pub out: PathBuf,
    /// `$MNT`, the mount point.
    pub mnt: PathBuf,
    /// `$STORE`, where the changes made at `$MNT` land: the root, or the upper layer of the mode's overlay.
    pub store: PathBuf,
    /// Who works here, and the flags of every mount.
    pub mode: Mode,
    scripts: AtomicUsize,
    /// What [`Self::export`] has set.
    exported: Mutex<BTreeMap<&'static str, String>>,
    watchdog: Watchdog,
}

impl Scratch {
    /// A scratch directory for `mode`.
    pub fn new(mode: Mode) -> Self {
        namespace::enter();
        let dir = tempfile::Builder::new()
            .prefix("rootbound-test-")
            .tempdir()
            .unwrap()
            .keep()
            .canonicalize()
            .unwrap();
        let scratch = Self {
            src: dir.join("src"),
            out: dir.join("out"),
            mnt: dir.join("mnt"),
            store: dir.join(if mode.overlay { "mnt.overlay/upper" } else { "src" }),
            mode,
            scripts: AtomicUsize::new(0),
            exported: Mutex::default(),
            watchdog: Watchdog::start(dir.clone()),
            dir,
        };
        scratch.populate();
        scratch
    }

    fn populate(&self) {
        let owner = self.mode.user.then_some(USER_ID);
        for name in ["", "src", "out", "mnt", "home", "run", "bin", "scripts"] {
            let path = self.dir.join(name);
            fs::create_dir_all(&path).unwrap();
            fs::set_permissions(&path, Permissions::from_mode(if name == "run" { 0o700 } else { 0o755 })).unwrap();
            chown(&path, owner, owner).unwrap();
        }
        fs::write(self.out.join("canary"), CANARY).unwrap();
        chown(self.out.join("canary"), owner, owner).unwrap();
        fs::write(self.dir.join("home/.gitconfig"), GIT_CONFIG).unwrap();
        chown(self.dir.join("home/.gitconfig"), owner, owner).unwrap();
        self.add_script("prelude.sh", include_str!("prelude.sh"));
        self.add_script("prelude.py", include_str!("prelude.py"));
        install(
            Path::new(env!("CARGO_BIN_EXE_rootbound")),
            &self.dir.join("bin/rootbound"),
        );
    }

    /// Writes the file `name` to `$SCRIPTS`, where shell scripts can run it and Python scripts can import it.
    pub fn add_script(&self, name: &str, text: &str) {
        fs::write(self.dir.join("scripts").join(name), text).unwrap();
    }

    /// Sets an environment variable for every later script. This is how a value reaches a script that is a file.
    pub fn export(&self, name: &'static str, value: impl ToString) {
        self.exported.lock().insert(name, value.to_string());
    }

    /// Shows `part` of the installed tools at `at` in `$HOME`, read-only. Their own place may be closed to the user.
    pub fn lend_tools(&self, part: &str, at: &str) {
        let tools = installed_tools().expect("a home").join(part);
        self.host(&format!("mkdir -p ~/{at}"));
        self.admin(&format!("mount --bind -o ro '{}' ~/{at}", tools.display()));
    }

    /// From now on `git` is one that knows reftables, and `git init` and `git clone` make those. Without such a git, the
    /// test is reported with `cannot_run` and should return.
    #[must_use]
    pub fn use_reftables(&self) -> bool {
        let link = |dirs: &str| {
            let script = format!(
                r#"IFS=:; dirs={dirs}; for dir in $dirs; do
                    if "$dir/git" -c init.defaultRefFormat=reftable init -q ~/trial 2>/dev/null && [[ -d ~/trial/.git/reftable ]]; then
                        git config --global init.defaultRefFormat reftable; echo "$SCRATCH/bin:$dir:$PATH"; break
                    fi; rm -rf ~/trial
                done; rm -rf ~/trial"#
            );
            // A link in `bin` would not do, since a sandbox does not show that directory.
            let path = self.host(&script);
            let is_found = !path.is_empty();
            if is_found {
                self.export("PATH", path.trim_end());
            }
            is_found
        };
        if link("/usr/bin:/usr/local/bin") {
            return true;
        }
        super::have("newest-git/git") && {
            self.lend_tools("git", "newest-git");
            link("~/newest-git/bin")
        }
    }

    /// Gives the test `time` from now, instead of the watchdog's default.
    pub fn allow(&self, time: Duration) {
        self.watchdog.allow(time);
    }

    /// Mounts `$SRC` on `$MNT`. `flags` are shell words, added to the mode's.
    #[track_caller]
    pub fn mount(&self, flags: &str) -> Mount<'_> {
        self.mount_at(&self.src, &self.mnt, flags)
    }

    /// Mounts `root` on `point`.
    #[track_caller]
    pub fn mount_at(&self, root: &Path, point: &Path, flags: &str) -> Mount<'_> {
        Mount::start(self, "", root, point, flags)
    }

    /// Like [`Self::mount`], after running the shell commands `setup`, such as `ulimit`, in the daemon's process.
    #[track_caller]
    pub fn mount_after(&self, setup: &str, flags: &str) -> Mount<'_> {
        Mount::start(self, setup, &self.src, &self.mnt, flags)
    }

    /// Runs bash in `$SRC` as the mode's user, asserts that it succeeds and returns its output.
    #[track_caller]
    pub fn host(&self, script: &str) -> String {
        self.spawn(script).finish()
    }

    /// Like [`Self::host`], in Python.
    #[track_caller]
    pub fn host_py(&self, script: &str) -> String {
        self.python("SRC", "prelude", script, &[]).finish()
    }

    /// Like [`Self::host`], as root in every mode.
    #[track_caller]
    pub fn admin(&self, script: &str) -> String {
        self.bash(false, "SRC", script, &[]).finish()
    }

    /// Like [`Self::host`], without waiting.
    pub fn spawn(&self, script: &str) -> Job<'_> {
        self.bash(self.mode.user, "SRC", script, &[])
    }

    /// Like [`Self::admin`], without waiting.
    pub fn spawn_admin(&self, script: &str) -> Job<'_> {
        self.bash(false, "SRC", script, &[])
    }

    /// The entries of `rootbound status --json`. Each scratch directory has a runtime directory of its own.
    #[track_caller]
    pub fn status(&self) -> Vec<Value> {
        let json = self
            .bash(self.mode.user, "SCRATCH", "rootbound status --json", &[])
            .finish();
        serde_json::from_str(&json).expect("status prints a JSON array")
    }

    /// Runs `work` on a thread with the identity of the mode's user, the only one whom that user's mount admits.
    /// `work` may start threads, but not scripts or mounts.
    pub fn as_caller<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let work = || {
            if self.mode.user {
                let uid = Uid::from_raw(USER_ID);
                let gid = Gid::from_raw(USER_ID);
                set_thread_groups(&[]).unwrap();
                set_thread_res_gid(gid, gid, gid).unwrap();
                set_thread_res_uid(uid, uid, uid).unwrap();
            }
            work()
        };
        thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|cause| panic::resume_unwind(cause))
    }

    /// Starts bash in the directory that the variable `cwd` names.
    pub(super) fn bash(&self, user: bool, cwd: &str, script: &str, variables: &[(&str, String)]) -> Job<'_> {
        let text = format!(r#". "$SCRIPTS/prelude.sh"; cd "${cwd}"; {script}"#);
        self.start(user, "bash", &text, variables)
    }

    /// Starts Python likewise, with every name of the prelude and of the module `helpers`.
    pub(super) fn python(&self, cwd: &str, helpers: &str, script: &str, variables: &[(&str, String)]) -> Job<'_> {
        // The `if` lets a script in a Rust string keep the indentation of the code around it.
        let block = if script.starts_with('\n') { "if True:" } else { "" };
        let text = format!("from prelude import *\nfrom {helpers} import *\nos.chdir({cwd})\n{block}{script}\n");
        self.start(self.mode.user, "python3", &text, variables)
    }

    fn start(&self, user: bool, interpreter: &str, text: &str, variables: &[(&str, String)]) -> Job<'_> {
        let script = self
            .dir
            .join(format!("scripts/{}", self.scripts.fetch_add(1, Ordering::Relaxed)));
        fs::write(&script, text).unwrap();
        let path = env::join_paths([self.dir.join("bin")].into_iter().chain(tool_directories())).unwrap();

        let mut command = Command::new("setpriv");
        if user {
            command.args([
                &format!("--reuid={USER_ID}"),
                &format!("--regid={USER_ID}"),
                "--clear-groups",
            ]);
        }
        // Nothing outlives an interrupted test run.
        command
            .args(["--pdeathsig", "TERM", interpreter])
            .arg(&script)
            .current_dir(&self.dir);
        command
            .env_clear()
            .env("PATH", path)
            .env("LC_ALL", "C.UTF-8")
            .env("HOME", self.dir.join("home"));
        command.envs([
            ("SCRATCH", &self.dir),
            ("SRC", &self.src),
            ("OUT", &self.out),
            ("MNT", &self.mnt),
        ]);
        command
            .env("ROOTBOUND", self.dir.join("bin/rootbound"))
            .env("ROOTBOUND_RUNTIME_DIR", self.dir.join("run"));
        command.env("PATIENCE", (PATIENCE * slowdown()).as_secs().to_string());
        command
            .env("STORE", &self.store)
            .env("SCRIPTS", self.dir.join("scripts"));
        command
            .envs(self.exported.lock().iter())
            .envs(variables.iter().cloned());
        Job::start(command, script, &self.watchdog)
    }

    fn canary_is_intact(&self) -> bool {
        let canary = self.out.join("canary");
        fs::read_to_string(&canary).is_ok_and(|content| content == CANARY)
            && fs::symlink_metadata(&canary).is_ok_and(|metadata| metadata.mode() == libc::S_IFREG | 0o644)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        namespace::detach_beneath(&self.dir);
        let intact = self.canary_is_intact();
        // A daemon that has just lost its mount may still be tidying its runtime directory.
        let removed = super::eventually(|| fs::remove_dir_all(&self.dir).is_ok());
        if thread::panicking() {
            eprintln!("in {:?}", self.mode);
            return;
        }
        assert!(!self.watchdog.fired(), "timed out in {:?}", self.mode);
        assert!(intact, "the canary was changed in {:?}", self.mode);
        assert!(removed, "cannot remove {}", self.dir.display());
    }
}

/// Puts `binary` where every user can run it. A child makes the copy: a descriptor open for writing in this process
/// could be inherited by another test's child, and then running the copy would fail with ETXTBSY.
fn install(binary: &Path, destination: &Path) {
    let public = fs::metadata(binary).unwrap().mode() & 0o005 == 0o005;
    if !(public && fs::hard_link(binary, destination).is_ok()) {
        assert!(
            Command::new("install")
                .args([binary, destination])
                .status()
                .unwrap()
                .success()
        );
    }
}
