//! Commands, flags, defaults, fstab words and exit codes.

use serde_json::json;

use super::{assert_holds, scratch};
use crate::support::{Mode, have};

/// The long options that `mount`, `check` and `run` share, with every choice of value. One that is repeatable is repeated.
const SHARED: &str = "
    --policy=file --overlay=dir --read-only --cross-mounts --no-follow --allow-other
    --cache=auto --cache=none --cache=exclusive --escaping-links=deny --escaping-links=hide --preset=none --preset=agent
    --alias=/a,--alias=/b --allow-link-to=a,--allow-link-to=b --hide=a,--hide=b --protect=a,--protect=b
    --as-user=1 --as-user=1:2 --log-file=file --audit-log=file --max-watches=10
    --without=passthrough,--without=expire-only,--without=no-open,--without=no-opendir,--without=readdirplus
    --without=symlink-cache,--without=open-regular,--without=mount-setattr,--without=landlock,--without=inotify
";

#[test]
fn every_command_takes_its_flags() {
    let script = r#"
        # takes COMMAND GROUP...: a group is arguments, joined by commas. They are parsed before --help is reached.
        takes() {
            local group
            for group in "" "${@:2}"; do exits 0 rootbound "$1" ${group//,/ } --help; done
        }
        short() { takes "$1" "$2" "$3"; contains "$output" "$2, $3"; }

        # This way of asking does notice a missing command, flag or choice, and a changed number of values.
        for wrong in mound "mount --hid=a" "mount --cache=some" "mount --read-only=a" "mount --cache=auto --cache=none"; do
            exits 2 rootbound $wrong --help
        done

        takes mount $shared --no-exec root,point
        short mount -f --foreground
        takes check $shared --json root
        takes run $shared --add=a,--add=b --add-ro=a,--add-ro=b --no-network --env=A,--env=B=c root
        short unmount -l --lazy
        short umount -l --lazy
        takes status --json
        takes log --json point
        short log -f --follow
        takes explain --json point,path
        takes reload point
        takes diff --stat --json dir,a,b
        takes apply --force --root=root --policy=file --preset=none --preset=agent dir,a,b \
            --allow-link-to=a,--allow-link-to=b --hide=a,--hide=b --protect=a,--protect=b
        short apply -n --dry-run
        takes discard dir,a,b
        takes docker-plugin --allow-root=a,--allow-root=b --allow-link-to=a,--allow-link-to=b --state-dir=a --socket=a
        takes doctor --json
        takes man --into=dir
        for shell in bash elvish fish powershell zsh; do exits 0 rootbound completions $shell; done
        for flag in -V --version -h --help help "help mount" "mount -h"; do exits 0 rootbound $flag; done
    "#;
    scratch(Mode::ROOT).host(&format!("shared='{SHARED}'\n{script}"));
}

#[test]
fn the_defaults_are_the_same() {
    let scratch = scratch(Mode::ROOT);
    scratch.host(
        r#"
        touch .env; install /bin/true program; ln -s program link; ln -s ../out/canary escape
        mkdir nested; mount -t tmpfs tmpfs nested; touch nested/f
        help=$(rootbound docker-plugin --help | tr -s ' \n' ' ')
        contains "$help" '[default: /var/lib/rootbound]'
        contains "$help" '[default: /run/docker/plugins/rootbound.sock]'
        "#,
    );
    let mount = scratch.mount("");
    assert_eq!(mount.status()["cache"], "auto");
    assert_eq!(
        mount.status()["rules"]["preset"],
        "none",
        "only run has a preset by default"
    );
    mount.sh(r#"
        put .env written; holds "$SRC/.env" written
        ./link
        contains "$(ls)" escape; fails cat escape
        fails cat nested/f
        refused EACCES as_uid 1234 ls "$MNT"
    "#);
    if have("bwrap") {
        scratch.host(r#"prints "$SRC" rootbound run -- sh -ec 'test ! -e .env; touch made; pwd'; test -e made"#);
    }
}

#[test]
fn fstab_words_keep_their_meaning() {
    let scratch = scratch(Mode::ROOT);
    let status = scratch.host(
        r#"
        install /bin/true program; ln -s program link; echo 'version = 1' >"$OUT/policy.toml"
        # with WORDS SCRIPT: mounts as mount.fuse3 would have it done, and runs the script in the mount.
        with() { rootbound "$SRC" "$MNT" -o "$1"; (cd "$MNT"; eval "$2"); rootbound unmount "$MNT"; }
        unrestricted='touch f; ./link; contains "$(findmnt -no OPTIONS "$MNT")" nosuid,nodev'

        ignored=defaults,auto,noauto,nofail,_netdev,user,users,nouser,owner,group,comment=a,x-systemd.automount,X-a.b
        ignored+=,async,default_permissions,subtype=rootbound,nosuid,nodev,suid,dev,atime,noatime,diratime,nodiratime
        ignored+=,relatime,norelatime,strictatime,nostrictatime,lazytime,nolazytime
        with $ignored "$unrestricted"
        with ro,noexec,nosymfollow,rw,exec,symfollow "$unrestricted"
        for word in ro rw,ro read-only read_only; do with $word 'refused EROFS touch f'; done
        for word in noexec no-exec; do with $word 'refused EACCES ./program'; done
        for word in nosymfollow no_follow; do with $word 'fails cat link'; done
        with "overlay=$SCRATCH/over" 'touch new; absent "$SRC/new"'
        for word in sync remount nonsense; do exits 2 rootbound "$SRC" "$MNT" -o $word; done

        all="allow_other,as_user=7:8,cache=none,cross_mounts,alias=/workspace,allow_link_to=$OUT,escaping_links=hide"
        all+=",hide=a\,b,hide=c,protect=d,preset=agent,max_watches=10,without=passthrough,policy=$OUT/policy.toml"
        all+=",log_file=$OUT/log,audit_log=$OUT/audit"
        with "$all" 'prints 7:8 as_uid 7 stat -c %u:%g f; rootbound status --json'
        "#,
    );
    let rules = json!({"hide": ["a,b", "c"], "protect": ["d"], "preset": "agent"});
    assert_holds(&status, json!([{"cache": "none", "rules": rules}]));
}

#[test]
fn exit_codes_keep_their_meaning() {
    scratch(Mode::USER).host(
        r#"
        policy=$OUT/policy.toml over=$SCRATCH/over
        echo 'version = 1' >"$policy"; echo base >f
        exits 0 rootbound check .
        exits 0 rootbound mount --policy "$policy" --overlay "$over" . "$MNT"
        exits 0 rootbound reload "$MNT"
        put "$MNT/f" overlay
        exits 0 rootbound diff "$over"

        # 4: busy.
        exec 3<"$MNT/f"
        exits 4 rootbound unmount "$MNT"
        exec 3<&-
        exits 4 rootbound discard "$over"

        # 2: unusable arguments.
        exits 2 rootbound
        exits 2 rootbound mount missing "$SCRATCH/other"
        exits 2 rootbound check missing
        for command in unmount log reload diff apply discard; do exits 2 rootbound $command "$OUT"; done
        exits 2 rootbound explain "$OUT" f
        echo 'nonsense = 1' >>"$policy"
        exits 2 rootbound reload "$MNT"

        # 1: something needs attention.
        printf 'version = 1\nread-only = true\n' >"$policy"
        exits 1 rootbound reload "$MNT"
        exits 0 rootbound unmount "$MNT"
        put f "the host's"
        exits 1 rootbound apply "$over"
        exits 0 rootbound apply --force "$over"
        exits 0 rootbound discard "$over"
        ln -s ../out escape
        exits 1 rootbound check .

        # 3: the command failed.
        exits 3 sh -c 'rootbound status --json >/dev/full'

        # 141: the reader went away.
        exits 141 python3 -c 'if True:
            import os, subprocess
            reader, writer = os.pipe()
            os.close(reader)
            exit(subprocess.call(["rootbound", "status", "--json"], stdout=writer))'
        "#,
    );
}

#[test]
fn a_daemon_that_is_told_to_end_exits_with_0() {
    use rustix::process::Signal;

    let scratch = scratch(Mode::ROOT);
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let mut mount = scratch.mount("");
        mount.signal(signal);
        assert_eq!(mount.wait().code(), Some(0), "{signal:?}");
    }
}

#[test]
fn run_exits_as_its_command_does() {
    if have("bwrap") {
        scratch(Mode::USER).host(
            r#"
            touch plain
            exits 0 rootbound run -- true
            exits 37 rootbound run "$SRC" -- sh -c 'exit 37'
            exits 143 rootbound run -- sh -c 'kill -TERM $$'
            exits 126 rootbound run -- ./plain
            exits 127 rootbound run -- no-such-program
            exits 2 rootbound run missing -- true
            "#,
        );
    }
}
