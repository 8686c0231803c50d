//! The broker itself: what it sees, what bad requests do to it, and what its end means.

use super::{check, in_world, run};
use crate::support::Mode;

/// Other tests have brokers too, in other network namespaces.
const FIND: &str = r#"broker=$(pgrep -x rootbound-net --ns $$ --nslist net)"#;

#[test]
fn the_broker_sees_no_file_of_the_users_and_has_no_privilege() {
    for mode in [Mode::USER, Mode::ROOT] {
        in_world(mode, &[], |scratch| {
            let helpers = [include_str!("../sandbox/helpers.sh"), include_str!("helpers.sh")].concat();
            let _run = scratch.spawn(&format!(
                r#"{helpers} API_KEY=hunter2 live --env API_KEY --network public; touch up; wait"#
            ));
            scratch.admin(&format!(
                r#"
                eventually test -e up; {FIND}
                view=/proc/$broker/root
                absent "$view$SCRATCH" $view/{{home,root,tmp,opt,usr/bin,var/lib}}
                fails touch $view/new $view/etc/new
                [[ ! -f $view/etc/shadow || $(stat -c %u "$SRC") != 0 ]]
                prints '' tr -d '\0' < <(grep -zv ^PWD= /proc/$broker/environ)
                for line in 'CapPrm:.0*$' 'NoNewPrivs:.1' 'Seccomp:.2'; do grep -q "$line" /proc/$broker/status; done
                for namespace in user mnt pid ipc; do
                    [[ $(readlink /proc/$broker/ns/$namespace) != "$(readlink /proc/$$/ns/$namespace)" ]]
                done
                fails grep -vE '^(socket|pipe|anon_inode):|^/dev/null' <(readlink /proc/$broker/fd/*)
                "#
            ));
            scratch.host("rootbound stop live");
        });
    }
}

#[test]
fn without_its_broker_a_sandbox_has_no_network() {
    check(
        &[],
        &format!(
            r#"
            live --network public --report "$OUT/report"; {FIND}
            there 'gets 203.0.113.10 http://good.test'
            kill -KILL $broker; eventually absent /proc/$broker
            there 'blocked http://evil.test; blocked http://203.0.113.66; put f works'
            # `stop` waits for the report, and the last words come after that.
            rootbound stop live; wait $! || true
            contains "$(<"$OUT/said")" "broker died"; contains "$(<"$OUT/report")" '"failure":"rootbound"'
            unseen 'evil|\.66'

            # Nor does a broker outlive its run.
            live --publish 3000
            kill -KILL $!
            eventually fails pgrep -x rootbound-net --ns $$ --nslist net
            no_process() {{ fails pgrep --full "^$ROOTBOUND run"; }}; eventually no_process
            "#
        ),
    );
}

#[test]
fn malformed_huge_and_slow_requests_end_and_harm_no_other() {
    in_world(Mode::USER, &[], |scratch| {
        std::fs::write(scratch.src.join("bad.py"), include_str!("bad_requests.py")).unwrap();
        run(
            scratch,
            &format!(
                r#"
                ulimit -n 1024
                live --allow-host good.test --allow-host good.test:7000; {FIND}
                there 'PYTHONPATH=$OUT python3 bad.py; eventually gets 203.0.113.10 https://good.test'
                (($(awk '/^VmHWM/ {{ print $2 }}' /proc/$broker/status) < 64000))
                contains "$(rootbound log .)" 'too many connections are open'
                unseen 'evil|\.66'
                "#
            ),
        );
    });
}
