//! `apply`, killed before each system call that changes anything.

use std::time::Duration;

use super::{as_both, host, work};
use crate::support::{have, setting};

#[test]
fn a_killed_apply_loses_nothing_and_the_next_one_finishes() {
    if !have("strace") {
        return;
    }
    // Each run starts from scratch and is killed at one call. `ROOTBOUND_KILL_STRIDE=1` tries every call.
    let stride = setting("ROOTBOUND_KILL_STRIDE", 5);
    as_both(|scratch| {
        scratch.allow(Duration::from_secs(600));
        let setup = "mkdir -p a/x b was-dir fresh; echo old | tee edited gone was-file was-dir/f fresh/f; echo 1 >a/x/1; echo 2 >b/2";
        let script = r#"
            echo new >edited; ln edited twin; rm -r gone was-file was-dir fresh; mkdir -m 750 was-file fresh
            echo new | tee was-dir was-file/f; ln -s edited link; rename2 a c; rename2 b a
            tree . >"$SCRATCH/expected""#;
        scratch.host(setup);
        work(scratch, "", script);
        let kills = host(
            scratch,
            &format!(
                r#"
                cd "$SCRATCH"
                mv src src.first; mv over over.first
                # Copies have other inodes and times, so the ledger is made anew for each.
                restore() {{
                  rm -rf src over; cp -a src.first src; mkdir -m 700 over; cp -a over.first/{{overlay.json,upper}} over
                  tr '\0' '\n' <over.first/ledger | while read -r _ mode _ _ _ _ _ path; do
                    printf '%s\0' "took $mode $(stat -c '%i %h %s %.9Y %.9Z' "src/$path" | tr -d .) $path"
                  done >over/ledger
                }}
                calls=write,copy_file_range,renameat,renameat2,unlinkat,mkdirat,mknodat,symlinkat,linkat,fchmod,fchmodat,setxattr,removexattr
                restore
                strace -o trace -e trace=$calls rootbound apply over
                point=0
                for call in ${{calls//,/ }}; do
                  for nth in $(seq "$(grep -c "^$call(" trace)"); do
                    ((point++ % {stride} == 0)) || continue
                    echo "$call $nth"
                    restore
                    exits 137 strace -o /dev/null -e trace=$call -e inject=$call:signal=KILL:when=$nth rootbound apply over
                    [[ $(<src/edited) == @(old|new) ]]
                    rootbound apply over
                    tree src | diff expected -
                    prints "" ls -A over/upper
                  done
                done
                "#
            ),
        );
        println!("killed at {} points", kills.lines().count());
        assert!(kills.lines().count() as u64 >= 80 / stride, "killed only at:\n{kills}");
    });
}
