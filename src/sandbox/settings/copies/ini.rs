//! The settings of npm and pip.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Copier, FoundBy, is_listed, may_hold_secret};

struct IniRules {
    tool: &'static str,
    /// What may stand between a key and its value.
    separators: &'static [char],
    copied: &'static str,
    /// Keys whose value is a file.
    files: &'static str,
    /// Keys whose absence changes only where the tool keeps its own files.
    unneeded: &'static str,
}

const NPM: IniRules = IniRules {
    tool: "npm",
    separators: &['='],
    copied: "allow-git allow-scripts audit audit-level auto-install-peers before color engine-strict fetch-retries \
        fetch-timeout foreground-scripts fund https-proxy ignore-scripts include init-author-name init-license \
        init-version install-links install-strategy legacy-peer-deps lockfile-version loglevel maxsockets \
        min-release-age minimum-release-age node-linker nodedir noproxy offline omit omit-lockfile-registry-resolved \
        package-lock prefer-offline progress proxy registry replace-registry-host save save-exact save-prefix \
        shamefully-hoist strict-peer-deps strict-ssl tag update-notifier yes",
    files: "cafile",
    unneeded: "cache global-bin-dir global-dir logs-dir prefix store-dir tmp",
};

const PIP: IniRules = IniRules {
    tool: "pip",
    separators: &['=', ':'],
    copied: "break-system-packages disable-pip-version-check extra-index-url find-links index index-url no-binary \
        no-index only-binary pre prefer-binary progress-bar proxy require-hashes require-virtualenv retries timeout \
        trusted-host uploaded-prior-to use-feature",
    files: "cert constraint",
    unneeded: "cache-dir log",
};

impl Copier<'_, '_> {
    pub(super) fn npm(&mut self) {
        let variables = ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"];
        let variable = variables
            .into_iter()
            .find(|name| self.layout.home.variable(name).is_some());
        let copy = self.copy_ini(&[self.layout.home.locate(variable, ".npmrc")], &NPM);
        let system = &["/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"];
        self.add(".npmrc", copy, FoundBy::InPlaceOf("NPM_CONFIG_GLOBALCONFIG", system));
    }

    pub(super) fn pip(&mut self) {
        let name = ".config/pip/pip.conf";
        let files = match self.layout.home.variable("PIP_CONFIG_FILE") {
            Some(named) => vec![named.into()],
            None => vec![self.place_of(".pip/pip.conf"), self.place_of(name)],
        };
        let copy = self.copy_ini(&files, &PIP);
        self.add(name, copy, FoundBy::Variable("PIP_CONFIG_FILE"));
    }

    /// Merges `files`, of which a later one wins.
    fn copy_ini(&mut self, files: &[PathBuf], rules: &IniRules) -> String {
        let mut sections = BTreeMap::<String, Vec<(String, String)>>::new();
        for file in files {
            let mut heading = String::new();
            for entry in entries(&self.read(file), rules) {
                if let Some((name, _)) = entry.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                    heading = format!("[{name}]\n");
                } else if let Some((key, value)) = self.copied_entry(&entry, rules) {
                    let section = sections.entry(heading.clone()).or_default();
                    section.retain(|(other, _)| *other != key || key.ends_with("[]"));
                    section.push((key, value));
                }
            }
        }
        let mut copy = String::new();
        for (heading, settings) in sections {
            copy += &heading;
            copy.extend(settings.iter().map(|(key, value)| format!("{key}={value}\n")));
        }
        copy
    }

    fn copied_entry(&mut self, entry: &str, rules: &IniRules) -> Option<(String, String)> {
        let (key, value) = entry.split_once(rules.separators).unwrap_or((entry, "true"));
        let key = key.trim();
        let value = value.trim();
        // npm puts a scope or a registry in front of a key, and `[]` after that of a list.
        let name = key.rsplit(':').next().unwrap_or(key).trim_end_matches("[]");
        let plain = name.to_lowercase().replace('_', "-");
        let has_secret = may_hold_secret(value) || may_hold_secret(key);
        // A variable that the value names is not there in the sandbox.
        let copied = if has_secret || value.contains("${") || self.is_unreachable_proxy(&plain) {
            None
        } else if is_listed(&plain, rules.files) {
            let file = self.show_file(value.trim_matches(['"', '\'']).as_ref());
            file.map(|file| file.to_string_lossy().into())
        } else {
            is_listed(&plain, rules.copied).then(|| value.to_owned())
        };
        if copied.is_none() && !is_listed(&plain, rules.unneeded) {
            self.leave_out(rules.tool, if entry.contains(rules.separators) { name } else { "?" });
        }
        Some((key.into(), copied?))
    }
}

/// The headings and settings, without comments. For pip, a line that is indented continues the one before.
fn entries(text: &str, rules: &IniRules) -> Vec<String> {
    let mut entries = Vec::<String>::new();
    let mut depth = usize::MAX;
    for line in text.split(['\n', '\r']) {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        match entries.last_mut() {
            _ if content.is_empty() || content.starts_with(['#', ';']) => {}
            Some(last) if rules.tool == PIP.tool && indent > depth && !last.starts_with('[') => {
                *last += &format!("\n  {content}");
            }
            _ => {
                // For npm, a comment may follow a value that has no quotes.
                let may_end_early = rules.tool == NPM.tool && !content.ends_with(['"', '\'']);
                let end = if may_end_early { content.find([';', '#']) } else { None };
                entries.push(content[..end.unwrap_or(content.len())].into());
                depth = indent;
            }
        }
    }
    entries
}
