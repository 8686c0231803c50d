//! The examples that need neither Docker, fstab nor systemd, and the CI workflow.

use super::{AS_INSTALLED, on_own_machine, with_copy_of};
use crate::support::{Mode, have};

#[test]
fn the_manual_example_runs() {
    for mode in [Mode::ROOT, Mode::USER] {
        with_copy_of("mount-examples/manual", mode).host(
            r#"
            exits 0 "$SCRATCH/example/run.sh" "$SRC" "$SCRATCH/point"
            contains "$output" 'refused symlink outward'
            holds inward hello
            absent outward "$SCRATCH/point"
            "#,
        );
    }
}

#[test]
fn the_mcp_filesystem_server_serves_a_mount() {
    let scratch = with_copy_of("mount-examples/mcp-filesystem", Mode::ROOT);
    if !have("mcp-server-filesystem") {
        return;
    }
    scratch.host(r#"put f hello; put .env secret; ln -s "$OUT/canary" planted; git init -q"#);
    scratch.host_py(include_str!("examples/the_mcp_filesystem_server_serves_a_mount.py"));
}

#[test]
fn the_kubernetes_pod_is_valid_and_its_commands_run() {
    let script = include_str!("examples/the_kubernetes_pod_is_valid_and_its_commands_run.sh");
    let scratch = with_copy_of("mount-examples/kubernetes", Mode::ROOT);
    if have("kubernetes-validate") {
        on_own_machine(&scratch, &[AS_INSTALLED, script].concat());
    }
}

#[test]
fn the_github_workflow_is_valid_and_runs_the_tests() {
    let scratch = with_copy_of(".github/workflows", Mode::ROOT);
    if have("check-jsonschema") {
        scratch.host(
            r#"
            check-jsonschema --builtin-schema vendor.github-workflows "$SCRATCH/example/test.yml"
            grep -q 'run: make test$' "$SCRATCH/example/test.yml"
            "#,
        );
    }
}
