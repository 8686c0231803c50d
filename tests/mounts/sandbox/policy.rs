//! Policy files, and reloading them.

use super::{check, sh};
use crate::support::{Mode, Scratch, have, in_every_mode};

#[test]
fn a_version_1_file_sets_the_options_of_mount_and_run() {
    if !have("bwrap") {
        return;
    }
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir ../conf ../lib; touch a.secret public.secret b.extra .env; ln -s /nowhere escape");
    // As a Windows editor saves it.
    let policy = format!("\u{feff}{}", include_str!("policy-v1.toml").replace('\n', "\r\n"));
    std::fs::write(scratch.dir.join("conf/policy.toml"), policy).unwrap();

    let mount = scratch.mount("--policy conf/policy.toml");
    assert_eq!(mount.status()["cache"], "none");
    assert_eq!(mount.status()["features"]["passthrough"], false);
    mount.sh(r#"
        absent a.secret .env escape; [[ -f public.secret ]]
        refused EPERM touch pinned; grep -q pinned ~/audit.jsonl; grep -q pinned ../conf/daemon.log
        ln -s "$OUT/canary" allowed; ln -s /workspace/b.extra aliased; prints b.extra readlink aliased"#);
    mount.unmount();

    let mount =
        scratch.mount("--policy conf/policy.toml --cache auto --preset none --hide '*.extra' --hide '!a.secret'");
    assert_eq!(mount.status()["cache"], "auto");
    mount.sh("absent b.extra; [[ -f .env && -f a.secret ]]; refused EACCES touch c.secret");
    sh(
        &scratch,
        r#"inside --policy ../conf/policy.toml '
            same "$MODE" test; touch ../lib/f; refused EROFS touch ../out/f; absent a.secret
            network=$(readlink /proc/self/ns/net); [[ $network != "'"$(readlink /proc/self/ns/net)"'" ]]'"#,
    );
}

#[test]
fn mistakes_are_errors_with_a_line_and_a_suggestion() {
    Scratch::new(Mode::ROOT).host(include_str!(
        "policy/mistakes_are_errors_with_a_line_and_a_suggestion.sh"
    ));
}

#[test]
fn a_choice_may_have_capitals_and_an_owner_may_be_a_number() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host(
        r#"put .env secret; put f x
        printf 'version = 1\npreset = "Agent"\ncache = "NONE"\nas-user = 1001\nmax-watches = 9\n' >../p.toml"#,
    );
    let mount = scratch.mount(r#"--policy "$SCRATCH/p.toml""#);
    mount.sh("absent .env; prints 1001 stat -c %u f");
    assert_eq!(mount.status()["cache"], "none");
}

#[test]
fn reload_replaces_the_rules_and_a_bad_file_does_not() {
    in_every_mode(|scratch| {
        scratch.host(r#"mkdir d; echo x | tee a d/b c given; printf 'version = 1\nhide = ["a"]\n' >policy.toml"#);
        scratch.mount(r#"--policy "$SRC/policy.toml" --hide given"#).sh(r#"
            policy() { printf "version = 1\n$1\n" >"$SRC/new"; mv "$SRC/new" "$SRC/policy.toml"; }
            absent a; holds d/b x; prints b ls d; put c y
            refused EPERM put policy.toml mine; refused EPERM rm policy.toml

            policy 'hide = ["b"]\nprotect = ["c"]'; rootbound reload "$MNT"
            holds a x; absent d/b given; prints "" ls d; refused EPERM put c z; refused EPERM rm -f policy.toml

            policy 'hide = ["./b"]'; exits 2 rootbound reload "$SRC"; contains "$output" "old rules stay"; absent d/b
            echo 'version = 1' >"$SRC/lax"; ln -sf lax "$SRC/policy.toml"
            exits 2 rootbound reload "$MNT"; contains "$output" "is a symlink inside the root"; absent d/b

            policy 'read-only = true'; exits 1 rootbound reload "$MNT"; contains "$output" "not in force: read-only"
            holds d/b x"#);
    });
}

#[test]
fn reload_needs_a_policy_file() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch
        .mount("")
        .sh(r#"exits 2 rootbound reload "$MNT"; contains "$output" "without a policy file""#);
}

#[test]
fn reload_reaches_every_root_of_a_sandbox_and_keeps_its_preset() {
    check(include_str!(
        "policy/reload_reaches_every_root_of_a_sandbox_and_keeps_its_preset.sh"
    ));
}

#[test]
fn no_exec_works_as_a_flag_of_run_and_as_a_key() {
    check(
        r#"
        mkdir ../lib; install /bin/true program; install /bin/true ../lib/program
        printf 'version = 1\nno-exec = true\n' >../policy.toml
        inside ./program
        for flags in --no-exec '--policy ../policy.toml'; do
            inside $flags --add ../lib 'refused EACCES ./program; refused EACCES ../lib/program; cmp program /bin/true'
            rootbound check $flags .
            rootbound mount $flags . "$MNT"; refused EACCES "$MNT/program"; rootbound unmount "$MNT"
        done"#,
    );
}
