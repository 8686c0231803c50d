//! The user's global git configuration.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Carrier, Pointer, is_listed, may_hold_secret};

/// The sections that git documents, and that can work in a sandbox.
const SECTIONS: &str = "add advice alias am apply author blame branch checkout clean clone color column commit committer \
    core delta diff difftool extensions feature fetch filter format fsck gc grep help http i18n index init interactive lfs \
    log merge mergetool notes pack pager pretty protocol pull push rebase remote rerere revert safe sequence ssh stash \
    status submodule tag transfer url user versionsort worktree";
/// Sections and keys whose absence changes nothing by itself.
const IDLE: &str = "include includeif gpg gui maintenance user.signingkey";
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

impl Carrier<'_, '_> {
    pub(super) fn git(&mut self) {
        let mut settings = Vec::new();
        for (key, name) in IMPLICIT_FILES {
            let file = Some(self.place_of(name)).filter(|file| file.is_file());
            settings.extend(file.map(|file| (key.into(), file.into_os_string().into_vec())));
        }
        settings.extend(self.listed_by_git());
        // The repository's other worktrees are out of sight, and must not be taken for deleted.
        settings.push((b"gc.worktreePruneExpire".into(), b"never".into()));

        let mut config = Vec::new();
        for (key, value) in settings {
            // A key is `section.name` or `section.subsection.name`. Only a subsection may hold any character.
            let text = String::from_utf8_lossy(&key);
            let Some(((section, _), (_, name))) = text.split_once('.').zip(text.rsplit_once('.')) else {
                continue;
            };
            let subsection = key.get(section.len() + 1..key.len() - name.len() - 1);
            if let Some(value) = self.carried(section, subsection.unwrap_or_default(), name, value) {
                let subsection = subsection
                    .map(|it| [b" ", &quoted(it)[..]].concat())
                    .unwrap_or_default();
                let (section, name) = (section.as_bytes(), name.as_bytes());
                config.extend(
                    [
                        b"[",
                        section,
                        &subsection,
                        b"]\n\t",
                        name,
                        b" = ",
                        &quoted(&value),
                        b"\n",
                    ]
                    .concat(),
                );
            }
        }
        self.add(
            ".gitconfig",
            config,
            Pointer::InPlaceOf("GIT_CONFIG_SYSTEM", &["/etc/gitconfig"]),
        );
    }

    /// Git is asked, and in the root, because what it includes may depend on the repository.
    fn listed_by_git(&mut self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let mut git = Command::new("git");
        git.args(["config", "--list", "--show-scope", "--show-origin", "--null"]);
        let Ok(listed) = git
            .current_dir(&self.layout.grants.root().path)
            .stdin(Stdio::null())
            .output()
        else {
            return Vec::new();
        };
        if !listed.status.success() {
            self.left_out.insert("what git config --list fails to read".into());
        }
        let fields = Vec::from_iter(listed.stdout.split(|&byte| byte == 0));
        let (mut settings, mut trusted_origin) = (Vec::new(), None);
        for &[scope, origin, setting] in fields.as_chunks().0 {
            let file = Path::new(OsStr::from_bytes(origin.strip_prefix(b"file:").unwrap_or(origin)));
            // A file that a command could have written must not decide what the next one sees.
            if scope != b"global" || (trusted_origin != Some(file) && self.layout.grants.can_redirect(file)) {
                continue;
            }
            trusted_origin = Some(file);
            let mut parts = setting.splitn(2, |&byte| byte == b'\n');
            settings.extend(
                parts
                    .next()
                    .map(|key| (key.into(), parts.next().unwrap_or(b"true").into())),
            );
        }
        settings
    }

    /// The value that a setting gets in the sandbox, if any.
    fn carried(&mut self, section: &str, subsection: &[u8], name: &str, value: Vec<u8>) -> Option<Vec<u8>> {
        let key = format!("{section}.{name}");
        let (subsection, text) = (String::from_utf8_lossy(subsection), String::from_utf8_lossy(&value));
        let is_off = text.is_empty() || is_listed(&text.to_lowercase(), "false no off 0");
        if is_listed(section, IDLE) || is_listed(&key, IDLE) {
            return None;
        }
        let is_plain = is_off || is_listed(&text, "true yes on 1") || name == "email" || is_listed(&key, FILES);
        let has_secret = may_hold_secret(&subsection) || (!is_plain && may_hold_secret(&format!("{name}= {text}")));
        let needs_host = (is_listed(&key, HOST_ONLY) && !is_off)
            || (key == "core.hookspath" && text.starts_with(['/', '~']) && text != "/dev/null")
            || (section == "url" && (subsection.starts_with("git@") || subsection.starts_with("ssh://")));
        let carried = if !is_listed(section, SECTIONS) || has_secret || needs_host {
            None
        } else if is_listed(&key, FILES) {
            let file = self.show_file(OsStr::from_bytes(&value).as_ref());
            file.map(|file| file.into_os_string().into_vec())
        } else {
            if let Some(program) = text.split_whitespace().next().filter(|_| is_listed(name, PROGRAMS)) {
                self.programs.show(self.layout, program.as_ref());
            }
            Some(value)
        };
        if carried.is_none() && !is_off {
            self.leave_out("git", &key);
        }
        carried
    }
}

fn quoted(text: &[u8]) -> Vec<u8> {
    let escaped = text.iter().flat_map(|byte| match byte {
        b'\n' => br"\n",
        b'\\' => br"\\",
        b'"' => br#"\""#,
        _ => std::slice::from_ref(byte),
    });
    [b"\"", &Vec::from_iter(escaped.copied())[..], b"\""].concat()
}
