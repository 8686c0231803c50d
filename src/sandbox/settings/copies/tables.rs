//! The settings that are kept as TOML: those of cargo, uv and mise.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{Copier, FoundBy, cargo, is_listed, may_hold_secret};

const UV: &str = "add-bounds allow-insecure-host compile-bytecode exclude-newer extra-index-url find-links index \
    index-strategy index-url link-mode native-tls no-binary no-build no-index offline pip prerelease python-downloads \
    python-preference resolution system-certs";

impl Copier<'_, '_> {
    pub(super) fn cargo(&mut self) {
        let dir = self.layout.home.locate(Some("CARGO_HOME"), ".cargo");
        let file = first_of(["config", "config.toml"].map(|name| dir.join(name)));
        let mut copy = self.copy_table("cargo", &file, cargo::drop_secrets);
        if self.is_unreachable_proxy("proxy")
            && let Some(Value::Table(http)) = copy.get_mut("http")
            && http.remove("proxy").is_some()
        {
            self.leave_out("cargo", "http.proxy");
        }
        if let Some(certificates) = copy.get("http").and_then(|http| http.get("cainfo")?.as_str()) {
            self.show_file(certificates.as_ref());
        }
        self.add(".cargo/config.toml", copy.to_string(), FoundBy::Above);
    }

    pub(super) fn uv(&mut self) {
        let name = ".config/uv/uv.toml";
        let copy = self.copy_table("uv", &self.place_of(name), |config| keep_only(config, UV));
        self.add(name, copy.to_string(), FoundBy::ConfigDirs);
    }

    /// Which version of each tool the shims of mise and asdf run, outside a project that says so.
    pub(super) fn version_managers(&mut self) {
        let name = ".config/mise/config.toml";
        let others =
            [".config/mise/mise.toml", ".config/mise.toml", ".mise.toml", "mise.toml"].map(|it| self.place_of(it));
        let usual = self.layout.home.locate(Some("MISE_GLOBAL_CONFIG_FILE"), name);
        let file = first_of([usual].into_iter().chain(others));
        let copy = self.copy_table("mise", &file, |config| keep_only(config, "tools settings"));
        self.add(name, copy.to_string(), FoundBy::Variable("MISE_GLOBAL_CONFIG_FILE"));

        let name = ".tool-versions";
        let versions = self.read(&self.place_of(name));
        let lines = versions.lines().filter_map(|line| line.split('#').next());
        let harmless = lines.filter(|line| !may_hold_secret(line));
        let copy = String::from_iter(harmless.map(|line| format!("{line}\n")));
        self.add(name, copy, FoundBy::Above);
    }

    fn copy_table(&mut self, tool: &str, file: &Path, filter: impl Fn(&mut Table)) -> Table {
        let Ok(original) = self.read(file).parse::<Table>() else {
            self.left_out
                .insert(format!("all of {tool}'s, which is not valid TOML"));
            return Table::new();
        };
        let mut copy = original.clone();
        filter(&mut copy);
        for (name, _) in original.iter().filter(|(name, value)| copy.get(*name) != Some(value)) {
            self.leave_out(tool, name);
        }
        copy
    }
}

fn first_of(files: impl IntoIterator<Item = PathBuf>) -> PathBuf {
    files.into_iter().find(|file| file.is_file()).unwrap_or_default()
}

fn keep_only(config: &mut Table, names: &str) {
    config.retain(|name, value| is_listed(name, names) && !has_secret(value));
}

fn has_secret(value: &Value) -> bool {
    match value {
        Value::String(text) => may_hold_secret(text),
        Value::Array(items) => items.iter().any(has_secret),
        Value::Table(table) => table.iter().any(|(name, value)| {
            has_secret(value) || (value.is_str() && may_hold_secret(&format!("{name}="))) || name.ends_with("env")
        }),
        _ => false,
    }
}
