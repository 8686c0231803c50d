//! `rootbound check`.

use serde_json::Value;

use crate::support::{Mode, Scratch};

/// Runs `check --json`, which must exit with 1, and returns each finding as `kind path [-> target]`, sorted.
fn findings(scratch: &Scratch) -> Vec<String> {
    let json = scratch.host(r#"code=0; rootbound check "$SRC" --json || code=$?; same $code 1"#);
    let describe = |finding: &Value| {
        let target = finding["target"]
            .as_str()
            .map(|target| format!(" -> {target}"))
            .unwrap_or_default();
        format!(
            "{} {}{target}",
            finding["kind"].as_str().unwrap(),
            finding["path"].as_str().unwrap()
        )
    };
    let mut findings: Vec<_> = serde_json::from_str::<Vec<Value>>(&json)
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    findings.sort();
    findings
}

#[test]
fn a_clean_root_has_no_findings() {
    Scratch::new(Mode::USER).host(
        r#"
        mkdir -m 2775 d
        touch f
        mkfifo pipe
        ln f d/twin
        ln -s .././f d/l
        ln -s missing dangling
        ln -s loop loop
        exits 0 rootbound check "$SRC"
        prints "[]" rootbound check . --json
        "#,
    );
}

#[test]
fn every_kind_of_finding_is_listed() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.admin(
        r#"
        mkdir -p a/b nested
        ln -s ../../out/canary a/climbing
        ln -s "$OUT" absolute
        ln -s b/../f a/interior
        mount -t tmpfs tmpfs nested
        ln -s ../../out nested/unvisited
        mknod a/b/null c 1 3
        install -m 4755 /dev/null setuid
        install -m 2755 /dev/null setgid
        "#,
    );
    let expected = [
        "device a/b/null",
        "escaping-link a/climbing -> ../../out/canary",
        &format!("escaping-link absolute -> {}", scratch.out.display()),
        "interior-dotdot a/interior -> b/../f",
        "nested-mount nested",
        "setuid setgid",
        "setuid setuid",
    ];
    assert_eq!(findings(&scratch), expected);
    scratch.host(
        r#"
        exits 1 rootbound check "$SRC"
        for path in a/climbing absolute a/interior nested a/b/null setuid setgid; do
            contains "$output" $path
        done
        "#,
    );
}

#[test]
fn links_are_reported_and_not_walked() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.admin(r#"mknod "$OUT/null" c 1 3; ln -s ../out l"#);
    assert_eq!(findings(&scratch), ["escaping-link l -> ../out"]);
}

#[test]
fn an_unreadable_directory_is_a_finding() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir -m 0 closed");
    assert_eq!(findings(&scratch), ["unreadable closed"]);
}

#[test]
fn odd_names_give_valid_json_and_harmless_text() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host(r#"ln -s .. $'\xff'; ln -s .. $'a\n"\e[2J'"#);
    assert_eq!(findings(&scratch).len(), 2);
    scratch.host(r#"exits 1 rootbound check .; [[ $output != *$'\e[2J'* ]]"#);
}

#[test]
fn a_tree_deeper_than_path_max_and_the_descriptor_limit_is_checked() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host_py(
        r#"
        for _ in range(1500):
            os.mkdir("deep")
            os.chdir("deep")
        os.symlink(OUT, "bottom")
        "#,
    );
    scratch.host(r#"ulimit -n 1024; exits 1 rootbound check .; contains "$output" deep/bottom; rm -r deep"#);
}

#[test]
fn a_bad_root_is_a_usage_error() {
    Scratch::new(Mode::ROOT).host(
        r#"
        for root in "$OUT/missing" "$OUT/canary"; do
            exits 2 rootbound check "$root"
            contains "$output" "$root"
        done
        "#,
    );
}

#[test]
fn progress_is_for_terminals_only() {
    Scratch::new(Mode::ROOT).host(
        r#"
        mkdir {1..200}
        export TERM=xterm
        rootbound check . --json 2>"$OUT/stderr" >/dev/null
        holds "$OUT/stderr" ""
        script --quiet --return --command "rootbound check . --json >$OUT/json" /dev/null
        holds "$OUT/json" "[]"
        "#,
    );
}
