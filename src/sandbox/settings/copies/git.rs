//! The user's global git configuration.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Copier, FoundBy, is_listed, may_hold_secret};
use crate::git::config::{header, quoted};
use crate::sys::path::Escaped;
use crate::sys::wait;

/// The sections that git documents, and that can work in a sandbox.
const SECTIONS: &str = "add advice alias am apply author blame branch checkout clean clone color column commit committer \
    core delta diff difftool extensions feature fetch filter format fsck gc grep help http i18n index init interactive lfs \
    log merge mergetool notes pack pager pretty protocol pull push rebase remote rerere revert safe sequence ssh stash \
    status submodule tag transfer url user versionsort worktree";
/// Sections and keys whose absence changes nothing by itself.
const UNNEEDED: &str = "include includeif gpg gui maintenance user.signingkey";
/// These need a key, a login, a desktop or a directory that the sandbox lacks.
const HOST_ONLY: &str = "commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign core.askpass core.sshcommand \
    core.fsmonitor core.gitproxy init.templatedir http.cookiefile http.sslcert http.proxysslcert";
const FILES: &str = "core.excludesfile core.attributesfile commit.template blame.ignorerevsfile diff.orderfile \
    http.sslcainfo http.sslcapath";
/// The last parts of keys whose value starts with a program.
const PROGRAMS: &str = "pager editor difffilter external textconv command driver clean smudge process";

/// Git reads these files without being told to, and would look for them in the wrong home.
const IMPLICIT_FILES: [(&str, &str); 2] = [
    ("core.excludesfile", ".config/git/ignore"),
    ("core.attributesfile", ".config/git/attributes"),
];

const GIT_TIME: Duration = Duration::from_secs(3);

struct GitSetting {
    key: Vec<u8>,
    value: Vec<u8>,
    /// False if a command could have written it. It must then not decide what the next one sees.
    is_trusted: bool,
}

impl Copier<'_, '_> {
    pub(super) fn git(&mut self) {
        // Git is asked, and in the root, because what it includes may depend on the repository.
        let listed = list_in(&self.layout.grants.root().path).or_else(|| list_in(Path::new("/")));
        if listed.is_none() {
            self.left_out.insert("all that git config --list fails to read".into());
        }
        let copy = self.git_config(&listed.unwrap_or_default());
        let found_by = FoundBy::InPlaceOf("GIT_CONFIG_SYSTEM", &["/etc/gitconfig"]);
        self.add(".gitconfig", copy, found_by);
    }

    /// The sandbox's configuration, from what [`list_in`] has `listed`.
    pub(super) fn git_config(&mut self, listed: &[u8]) -> Vec<u8> {
        let own = |key: &str, value: &[u8]| GitSetting {
            key: key.into(),
            value: value.into(),
            is_trusted: true,
        };
        let mut settings = Vec::new();
        for (key, name) in IMPLICIT_FILES {
            let file = Some(self.place_of(name)).filter(|file| file.is_file());
            settings.extend(file.map(|file| own(key, file.as_os_str().as_bytes())));
        }
        settings.extend(self.settings_in(listed));
        let mut config = self.signing_by_agent(&mut settings);
        // The repository's other worktrees are out of sight, and must not be taken for deleted.
        settings.push(own("gc.worktreePruneExpire", b"never"));

        for setting @ GitSetting { key, .. } in &settings {
            // A key is `section.name` or `section.subsection.name`. Only a subsection may hold any character.
            let text = String::from_utf8_lossy(key);
            let Some(((section, _), (_, name))) = text.split_once('.').zip(text.rsplit_once('.')) else {
                continue;
            };
            let subsection = key.get(section.len() + 1..key.len() - name.len() - 1);
            if let Some(value) = self.copied(section, subsection.unwrap_or_default(), name, setting) {
                config.extend(entry(section, subsection, name, &value));
            }
        }
        // In the background, git's upkeep after a commit would be cut off by the end of the run.
        config.extend(b"[gc]\n\tautoDetach = false\n[maintenance]\n\tautoDetach = false\n");
        // A caller's commit-graph does not reach the host, so writing one would only cost the host its own.
        config.extend(b"[gc]\n\twriteCommitGraph = false\n");
        config.extend(b"[maintenance \"commit-graph\"]\n\tenabled = false\n");
        config
    }

    /// If the user signs with an ssh key and has passed the agent, takes those settings and returns them as a config.
    fn signing_by_agent(&mut self, settings: &mut Vec<GitSetting>) -> Vec<u8> {
        let last = |key: &str| {
            let setting = settings.iter().rfind(|it| it.key == key.as_bytes())?;
            setting.is_trusted.then_some(setting)
        };
        let uses_ssh = self.available.has_ssh_agent && last("gpg.format").is_some_and(|it| it.value == b"ssh");
        let setting = if uses_ssh { last("user.signingkey") } else { None };
        let Some(key) = setting.and_then(|it| self.public_key(&it.value)) else {
            return Vec::new();
        };
        let mut config = b"[gpg]\n\tformat = ssh\n".to_vec();
        config.extend(entry("user", None, "signingkey", key.as_bytes()));
        for section in ["commit", "tag"] {
            let name = format!("{section}.gpgsign");
            for GitSetting { value, .. } in settings.extract_if(.., |it| it.key == name.as_bytes()) {
                config.extend(entry(section, None, "gpgsign", &value));
            }
        }
        config
    }

    /// The setting may be the key itself, its file, or the private key's file, which is never read. `None` unless the agent has it.
    fn public_key(&mut self, setting: &[u8]) -> Option<String> {
        let setting = str::from_utf8(setting).ok()?;
        let is_key = |text: &&str| ["ssh-", "ecdsa-", "sk-"].iter().any(|start| text.starts_with(start));
        let file = self.in_real_home(format!("{}.pub", setting.trim_end_matches(".pub")).as_ref());
        let content = if file.is_absolute() {
            self.read(&file)
        } else {
            String::new()
        };
        let key = [setting.trim_start_matches("key::"), &content]
            .into_iter()
            .find(is_key)?;
        // With a key that the agent lacks, every commit would fail.
        let agent = Command::new("ssh-add").arg("-L").stdin(Stdio::null()).output().ok()?;
        memchr::memmem::find(&agent.stdout, key.split_whitespace().nth(1)?.as_bytes())?;
        Some(format!("key::{}", key.lines().next()?))
    }

    /// The global settings. Each is listed as three fields: its scope, its file, and its key and value.
    fn settings_in(&self, listed: &[u8]) -> Vec<GitSetting> {
        let fields = Vec::from_iter(listed.split(|&byte| byte == 0));
        let mut settings = Vec::new();
        let mut trust = HashMap::new();
        for &[scope, origin, setting] in fields.as_chunks::<3>().0 {
            // The repository's own signing key would win inside, where its file is missing. It is taken too, as a setting
            // that is not trusted, so that signing stays off.
            if scope != b"global" && !(scope == b"local" && setting.starts_with(b"user.signingkey\n")) {
                continue;
            }
            let file = Path::new(OsStr::from_bytes(origin.strip_prefix(b"file:").unwrap_or(origin)));
            let mut parts = setting.splitn(2, |&byte| byte == b'\n');
            settings.push(GitSetting {
                key: parts.next().unwrap_or_default().into(),
                value: parts.next().unwrap_or(b"true").into(),
                is_trusted: *trust
                    .entry(file)
                    .or_insert_with(|| !self.layout.grants.can_redirect(file)),
            });
        }
        settings
    }

    /// The value that a setting gets in the sandbox, if any.
    fn copied(&mut self, section: &str, subsection: &[u8], name: &str, setting: &GitSetting) -> Option<Vec<u8>> {
        let key = format!("{section}.{name}");
        let value = &setting.value;
        let subsection = String::from_utf8_lossy(subsection);
        let text = String::from_utf8_lossy(value);
        let is_off = text.is_empty() || is_listed(&text.to_lowercase(), "false no off 0");
        if is_listed(section, UNNEEDED) || is_listed(&key, UNNEEDED) {
            return None;
        }
        let is_plain = is_off || is_listed(&text, "true yes on 1") || name == "email" || is_listed(&key, FILES);
        let has_secret = may_hold_secret(&subsection) || (!is_plain && may_hold_secret(&format!("{name}= {text}")));
        let is_ssh = subsection.starts_with("git@") || subsection.starts_with("ssh://");
        let needs_host = (is_listed(&key, HOST_ONLY) && !is_off)
            || (key == "core.hookspath" && text.starts_with(['/', '~']) && text != "/dev/null")
            || (section == "url" && is_ssh && !self.available.has_ssh_agent)
            || self.is_unreachable_proxy(name);
        let copied = if !is_listed(section, SECTIONS) || has_secret || needs_host {
            None
        } else if is_listed(&key, FILES) {
            let file = self.in_real_home(OsStr::from_bytes(value).as_ref());
            let is_there = self.layout.has(&file) || (setting.is_trusted && self.show_file(&file).is_some());
            is_there.then(|| file.into_os_string().into_vec())
        } else if is_listed(name, PROGRAMS) && setting.is_trusted {
            let end = value.iter().position(u8::is_ascii_whitespace).unwrap_or(value.len());
            let program = self.in_real_home(OsStr::from_bytes(&value[..end]).as_ref());
            self.programs.show(self.layout, program.as_os_str());
            Some([program.as_os_str().as_bytes(), &value[end..]].concat())
        } else {
            Some(value.clone())
        };
        if copied.is_none() && !is_off {
            self.left_out.insert(format!("git {}", Escaped(key.as_bytes())));
        }
        copied
    }
}

/// `None` if git fails, or waits for a FIFO that a command has left in the repository.
fn list_in(dir: &Path) -> Option<Vec<u8>> {
    let mut git = Command::new("git");
    git.args(["config", "--list", "--show-scope", "--show-origin", "--null"]);
    git.current_dir(dir)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // Without git there is nothing to miss.
    let Ok(mut git) = git.spawn() else {
        return Some(Vec::new());
    };
    if !wait::for_input(git.stdout.as_ref()?, GIT_TIME) {
        let _ = git.kill();
    }
    let listed = git.wait_with_output().ok()?;
    listed.status.success().then_some(listed.stdout)
}

/// One setting, with a heading of its own.
fn entry(section: &str, subsection: Option<&[u8]>, name: &str, value: &[u8]) -> Vec<u8> {
    let mut text = header(section, subsection);
    text.extend(format!("\t{name} = ").as_bytes());
    text.extend(quoted(value));
    text.push(b'\n');
    text
}
