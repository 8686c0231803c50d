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
    scratch.host_py(
        r#"
        import json, subprocess
        scratch, pipe = os.environ["SCRATCH"], subprocess.PIPE
        os.environ["TMPDIR"] = scratch
        server = subprocess.Popen([f"{scratch}/example/serve.sh", SRC], stdin=pipe, stdout=pipe, text=True)

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method, **params):
            send(id=1, method=method, params=params)
            return json.loads(server.stdout.readline())["result"]

        def tool(name, fails=False, **arguments):
            result = ask("tools/call", name=name, arguments=arguments)
            assert result.get("isError", False) == fails, result
            return result["content"][0]["text"]

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
        send(method="notifications/initialized")
        mount = tool("list_allowed_directories").splitlines()[-1]
        assert os.path.ismount(mount)

        assert tool("read_text_file", path=f"{mount}/f") == "hello\n"
        tool("create_directory", path=f"{mount}/d")
        tool("write_file", path=f"{mount}/new", content="one")
        tool("edit_file", path=f"{mount}/new", edits=[{"oldText": "one", "newText": "two"}])
        tool("move_file", source=f"{mount}/new", destination=f"{mount}/d/new")
        assert open("d/new").read() == "two"

        assert ".env" not in tool("list_directory", path=mount)
        assert "ENOENT" in tool("read_text_file", fails=True, path=f"{mount}/.env")
        assert "EACCES" in tool("read_text_file", fails=True, path=f"{mount}/planted")
        tool("write_file", fails=True, path=f"{mount}/.git/hooks/pre-commit", content="x")
        assert not os.path.exists(".git/hooks/pre-commit")

        server.stdin.close()
        assert server.wait() == 0
        assert not os.path.lexists(mount)
        "#,
    );
}

#[test]
fn the_kubernetes_pod_is_valid_and_its_commands_run() {
    let script = r#"
        pod=$SCRATCH/example/pod.yaml
        kubernetes-validate --strict "$pod"
        sed s/mountPropagation/propagation/ "$pod" >broken.yaml
        fails kubernetes-validate --strict broken.yaml

        # words EXPRESSION: sets $words to that list in the pod's spec.
        words() {
            mapfile -t words < <(python3 -c "import sys, yaml; print(*yaml.safe_load(sys.stdin)['spec']$1, sep='\n')" <"$pod")
        }
        touch /srv/project/.env
        words "['initContainers'][1]['command']"
        "${words[@]}" &
        sidecar=$!
        words "['initContainers'][1]['startupProbe']['exec']['command']"
        eventually "${words[@]}"
        words "['containers'][0]['workingDir'].split()"
        cd "$words"
        words "['containers'][0]['command']"
        prints hello.txt as_uid 1000 "${words[@]}"
        prints 1234 stat -c %u /srv/project/hello.txt
        kill $sidecar
        wait $sidecar
        absent /mnt/workspace

        cd /
        words "['initContainers'][0]['command']"
        "${words[@]}" &
        unmounter=$!
        words "['initContainers'][1]['command']"
        "${words[@]}" &
        sidecar=$!
        eventually mountpoint -q /mnt/workspace
        kill -KILL $sidecar
        eventually refused ENOTCONN stat /mnt/workspace
        kill $unmounter
        wait $unmounter
        fails mounted /mnt/workspace
    "#;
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
