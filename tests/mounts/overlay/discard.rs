//! `rootbound discard`.

use super::{as_both, host, work};

#[test]
fn paths_go_back_to_the_roots_version_and_the_rest_stays() {
    as_both(|scratch| {
        scratch.host("mkdir -p gone/sub fresh old now-file; echo base | tee edited from gone/{f,sub/{f,g}} fresh/{f,g} old/{f,g} now-file/f");
        work(
            scratch,
            "",
            "echo mine | tee edited added kept; rm -r gone fresh now-file; mkdir fresh; touch now-file
            rename2 old new; mv from to",
        );
        host(
            scratch,
            r#"
            keeps exits 2 rootbound discard "$OVER" now-file/f
            keeps rootbound discard "$OVER" edited added gone/sub/f fresh/f new/f from now-file
            "#,
        );
        work(
            scratch,
            "",
            r#"
            prints "edited fresh/f from gone/sub/f kept new/g now-file/f to" eval 'find * -type f | sort | xargs'
            cat from to; echo more >>to
            prints $'base\nbase\nbase\nmore' cat edited from to
            tree . >"$SCRATCH/expected"
            "#,
        );
        host(
            scratch,
            r#"rootbound apply "$OVER"; tree . | diff "$SCRATCH/expected" -"#,
        );
    });
}

#[test]
fn only_an_overlays_own_is_removed() {
    as_both(|scratch| {
        let script = "mkdir -p locked/sub; touch locked/sub/f; chmod 0 locked/sub locked";
        work(scratch, "", script);
        host(
            scratch,
            r#"
            mkdir "$OUT/upper"
            for other in "$OUT" "$SRC"; do keeps exits 2 rootbound discard "$other"; done
            rmdir "$OUT/upper"
            ln -s "$OUT" "$OVER/upper/link"
            touch "$OVER/notes"
            keeps rootbound discard "$OVER"
            prints notes ls -A "$OVER"
            rm "$OVER/notes"
            "#,
        );
        work(scratch, "", script);
        host(
            scratch,
            r#"cd ..; rmdir "$SRC"; rootbound discard "$OVER"; absent "$OVER""#,
        );
    });
}
