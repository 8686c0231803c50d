//! Makes the copy of the user's cargo configuration that the sandbox gets: what building needs, and no login.
//!
//! A secret can sit under any key, so only the settings that cargo documents are copied. It can also sit in the value
//! of a harmless setting, or in the name of a table, so every piece of text is checked as well.

use toml::{Table, Value};

use super::{is_listed, may_hold_secret};

/// The settings to copy, by their table at the top of the file. Each may lie in a further table, as `index` does in
/// `[registries.NAME]`. The user chooses the names of aliases, so `*` stands for any name.
const SETTINGS: [(&str, &str); 8] = [
    ("alias", "*"),
    (
        "build",
        "build-dir dep-info-basedir incremental jobs pipelining rustc rustc-workspace-wrapper rustc-wrapper rustdoc \
         rustdocflags rustflags target target-dir warnings",
    ),
    (
        "http",
        "cainfo check-revoke debug low-speed-limit max min multiplexing proxy proxy-cainfo ssl-version timeout \
         user-agent",
    ),
    ("net", "git-fetch-with-cli known-hosts offline retry"),
    (
        "profile",
        "codegen-backend codegen-units debug debug-assertions incremental inherits lto opt-level overflow-checks \
         panic rpath rustflags split-debuginfo strip trim-paths",
    ),
    ("registries", "index protocol"),
    (
        "source",
        "branch directory git local-registry registry replace-with rev tag",
    ),
    (
        "target",
        "ar linker runner rustc-cdylib-link-arg rustc-cfg rustc-flags rustc-link-lib rustc-link-search rustdocflags \
         rustflags",
    ),
];

/// Leaves what may be copied.
pub fn drop_secrets(config: &mut Table) {
    config.retain(|name, value| {
        let known = SETTINGS.iter().find(|(table, _)| *table == name);
        let (Some((_, settings)), Value::Table(table)) = (known, value) else {
            return false;
        };
        keep_harmless(table, settings);
        !table.is_empty()
    });
}

fn keep_harmless(table: &mut Table, settings: &str) {
    table.retain(|key, value| {
        // Cargo names a replaced git source by its URL, so a key can hold a login too.
        if may_hold_secret(key) {
            return false;
        }
        match value {
            // An alias is never a table, and the names in `env` are the user's own.
            Value::Table(_) if settings == "*" || key == "env" || key == "rustc-env" => false,
            Value::Table(inner) => {
                keep_harmless(inner, settings);
                !inner.is_empty()
            }
            value => (settings == "*" || is_listed(key, settings)) && is_harmless(value),
        }
    });
}

fn is_harmless(value: &Value) -> bool {
    match value {
        Value::String(text) => !may_hold_secret(text),
        // An array is a command line or a list of flags. It goes as a whole, since what is left of it after taking
        // out one item would mean something else.
        Value::Array(items) => items.iter().all(is_harmless),
        // No setting that is copied has a table in an array.
        Value::Table(_) => false,
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) | Value::Datetime(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_secrets(text: &str) -> Table {
        let mut config = text.parse().unwrap();
        drop_secrets(&mut config);
        config
    }

    #[test]
    fn a_secret_is_withheld_wherever_it_sits() {
        for config in [
            r#"source."git+https://me:hunter2@host/r".replace-with = "vendored""#,
            r#"source."https://hunter2@host/r".replace-with = "vendored""#,
            r#"source.s.git = "ssh://git:hunter2@host/r""#,
            r#"registries.r = { token = "hunter2", credential-provider = ["p", "hunter2"] }"#,
            r#"registries.r.index = "sparse+https://host/index/?sig=hunter2""#,
            r#"registries.r.index = "https://host/index?rev=1&t=hunter2""#,
            r#"registries.r.login = { name = "me", word = "hunter2" }"#,
            r#"registries.r.mirrors = [{ index = "hunter2" }]"#,
            r#"http.proxy = "me:hunter2==@10.0.0.1""#,
            r#"http.proxy = "hunter2@10.0.0.1:3128""#,
            r#"http.headers = ["X-Mine: hunter2"]"#,
            r#"build.rustflags = ["--cfg", 'url="https://me:hunter2@host"']"#,
            r#"build.rustflags = [["https://me:hunter2@host"]]"#,
            r#"build.rustflags = [{ a = "hunter2" }]"#,
            r#"alias.p = ["publish", "--token", "hunter2"]"#,
            r#"alias.p = "publish --token=hunter2""#,
            r#"alias.p = "login hunter2""#,
            r#"alias.p = ["run", "--config", 'env.A = "hunter2"']"#,
            r#"alias.p = ["run", "--config", 'registry.token = "hunter2"']"#,
            r#"alias.p = { a = "hunter2" }"#,
            r#"target.t.runner = ["env", "API_KEY=hunter2", "run"]"#,
            r#"target.t.runner = ["curl", "-H", "Authorization: Basic hunter2"]"#,
            r#"target.t.lib.rustc-env.linker = "hunter2""#,
            r#"env.A = { value = "hunter2" }"#,
        ] {
            assert!(without_secrets(config).is_empty(), "{config}");
        }
    }

    #[test]
    fn harmless_settings_arrive_unchanged() {
        let config = r#"
            alias = { t = "test -p token", i = ["install", "ripgrep@14.1.0"] }
            build = { jobs = 3, rustflags = ["--cfg", "tokio_unstable", "-Clink-arg=-Wl,-rpath,@loader_path"] }
            http = { proxy = "proxy:3128", ssl-version = { min = "tlsv1.2" } }
            net.ssh.known-hosts = ["@cert-authority host ssh-ed25519 AAAA"]
            profile.dev.package = { "image@0.25.1".opt-level = 3, jsonwebtoken.debug = false }
            registries.auth.index = "sparse+https://auth.example:8443/index/"
            source."git+ssh://git@host/r?branch=main" = { git = "ssh://git@host/r", replace-with = "vendored" }
            target.'cfg(target_env = "gnu")'.linker = "/opt/llvm@17/bin/clang"
        "#;
        assert_eq!(without_secrets(config), config.parse().unwrap());
    }
}
