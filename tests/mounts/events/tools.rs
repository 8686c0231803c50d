//! Real watchers in a mount, with no setting for polling.

use crate::support::{Mode, Scratch, have};

/// The ways in which the host saves `$1` with the content `$2`: in place, and as editors and git do.
const SAVES: &str = r#"
    in_place() { echo "$2" >"$SRC/$1"; }
    by_rename() { echo "$2" >"$SRC/$1.tmp"; mv "$SRC/$1.tmp" "$SRC/$1"; }
    anew() { rm "$SRC/$1"; echo "$2" >"$SRC/$1"; }
    n=0 saves="in_place by_rename by_rename anew in_place"
    trap 'kill $(jobs -p)' EXIT
"#;

#[track_caller]
fn with(tool: &str, script: &str) {
    if have(tool) {
        let scratch = Scratch::new(Mode::USER);
        scratch.lend_tools("", "tools");
        scratch.mount("").sh(&format!("{SAVES}{script}"));
    }
}

#[test]
fn vite_serves_each_edit() {
    with(
        "vite",
        r#"
        echo 'export default "first"' >main.js
        serves() { contains "$(curl -sf --unix-socket "$OUT/socket" http://localhost/main.js)" "$1"; }
        node --input-type=module -e '
            import http from "node:http"
            const { createServer } = await import(process.argv[1])
            const vite = await createServer({ server: { middlewareMode: true, ws: false } })
            http.createServer(vite.middlewares).listen(process.env.OUT + "/socket")
        ' ~/tools/lib/node_modules/vite/dist/node/index.js &
        eventually serves first
        for save in $saves; do
            sleep 0.2
            $save main.js "export default 'edit $((++n))'"
            eventually serves "edit $n"
        done
        "#,
    );
}

#[test]
fn tsc_compiles_each_edit_and_each_new_file() {
    with(
        "tsc",
        r#"
        mkdir src
        echo '{"compilerOptions": {"rootDir": "src", "outDir": "out", "lib": ["es5"], "types": []}}' >tsconfig.json
        echo 'export default "first"' >src/main.ts
        ~/tools/bin/tsc --watch >"$OUT/log" &
        PATIENCE=$((PATIENCE * 3)) eventually grep -q Watching "$OUT/log"
        for save in $saves; do
            $save src/main.ts "export default 'edit $((++n))'"
            eventually grep -q "edit $n" out/main.js
        done
        mkdir "$SRC/src/more"
        in_place src/more/new.ts "export default 1"
        eventually test -e out/more/new.js
        "#,
    );
}

#[test]
fn watchfiles_runs_its_command_again_for_each_edit() {
    with(
        "watchfiles",
        r#"
        echo first >app.py
        ~/tools/watchfiles/bin/python -m watchfiles --filter python "cp app.py $OUT/seen" . &
        eventually holds "$OUT/seen" first
        sleep 0.3
        for save in $saves; do
            $save app.py "edit $((++n))"
            eventually holds "$OUT/seen" "edit $n"
        done
        "#,
    );
}
