//! Policy files, and the volume plugin's options and `volumes.json`.

use serde_json::json;

use super::{assert_holds, scratch};
use crate::support::{Mode, Scratch, have};

#[test]
fn a_policy_file_with_every_key_opens() {
    let scratch = scratch(Mode::ROOT);
    std::fs::write(scratch.out.join("a.toml"), include_str!("../sandbox/policy-v1.toml")).unwrap();
    std::fs::write(scratch.out.join("b.toml"), include_str!("policy.toml")).unwrap();
    scratch.host("mkdir ../lib; touch f a.secret; ln -s f link");

    let mount = scratch.mount(r#"--policy "$OUT/a.toml""#);
    let rules = json!({"hide": ["*.secret", "!public.secret"], "protect": ["/pinned"], "preset": "agent"});
    assert_holds(&mount.status().to_string(), json!({"cache": "none", "rules": rules}));
    mount.unmount();

    let mount = scratch.mount(r#"--policy "$OUT/b.toml""#);
    mount.sh(r#"
        touch new; absent "$SRC/new" a.secret; test -f "$OUT/over/upper/new"
        refused EPERM touch pinned
        fails cat link
        prints 7 as_uid 7 stat -c %u f
    "#);
    mount.unmount();

    scratch.host(r#"printf 'version = 1\nread-only = true\n' >"$OUT/c.toml""#);
    scratch.mount(r#"--policy "$OUT/c.toml""#).sh("refused EROFS touch f");
}

/// Runs `script` beside a plugin that may serve `/run/project`, in namespaces that end with it.
fn with_plugin(scratch: &Scratch, script: &str) {
    let start = r#"
        mkdir /run/project; touch /run/project/{f,a.db,a\,b,.env}
        use() { contains "$(call "VolumeDriver.$1" "{\"Name\": \"$2\", \"ID\": \"${3:-}\"}")" '"Err":""'; }
    "#;
    let helpers = [
        include_str!("../support/prelude.sh"),
        include_str!("../frontends/machine.sh"),
    ];
    std::fs::write(scratch.dir.join("scripts/machine"), helpers.concat() + start + script).unwrap();
    scratch
        .admin(r#"exec unshare --mount --net --pid --fork --mount-proc --kill-child bash "$SCRATCH/scripts/machine""#);
}

#[test]
fn stored_volumes_mount_with_every_option() {
    if !have("curl") {
        return;
    }
    let scratch = scratch(Mode::ROOT);
    std::fs::write(scratch.out.join("volumes.json"), include_str!("volumes.json")).unwrap();
    with_plugin(
        &scratch,
        r#"
        install -D -m 600 "$OUT/volumes.json" "$STATE/volumes.json"
        start_plugin --allow-root /run/project
        use Mount every-option container
        rootbound status --json >"$OUT/status"
        (
            cd "$STATE/mounts/every-option"
            prints f ls -A
            prints 7:8 stat -c %u:%g f
            refused EPERM touch pinned
            ln -s /workspace/f aliased; cat aliased
        )
        use Mount read-only container
        refused EROFS touch "$STATE/mounts/read-only/f"
        "#,
    );
    let rules = json!({"hide": ["*.db", "a,b"], "protect": ["/pinned"], "preset": "agent"});
    let status = std::fs::read_to_string(scratch.out.join("status")).unwrap();
    assert_holds(&status, json!([{"cache": "none", "rules": rules}]));
}

#[test]
fn volume_options_keep_their_spellings() {
    if !have("curl") {
        return;
    }
    with_plugin(
        &scratch(Mode::ROOT),
        r#"
        start_plugin --allow-root /run/project
        # with KEY VALUE COMMAND...: runs the command in a new volume that has this option.
        with() {
            local request="{\"Name\": \"v\", \"Opts\": {\"root\": \"/run/project\", \"$1\": \"$2\"}}"
            contains "$(call VolumeDriver.Create "$request")" '"Err":""'
            use Mount v container
            (cd "$STATE/mounts/v"; "${@:3}")
            use Unmount v container
            use Remove v
        }
        for value in '' true 1; do with read-only "$value" refused EROFS touch f; done
        for value in false 0; do with read-only $value touch f; done
        for key in ro read_only; do with $key true refused EROFS touch f; done
        for key in as-user as_user; do with $key 7 prints 7 stat -c %u f; done
        for value in auto none exclusive; do with cache $value touch f; done
        with preset none test -e .env
        with preset agent absent .env
        with hide 'f,*.db' absent f a.db
        with protect 'f,*.db' refused EPERM rm a.db
        with alias /a,/b ln -s /b/f aliased
        "#,
    );
}
