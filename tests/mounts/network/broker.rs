//! The broker itself: what it sees, what bad requests do to it, and what its end means.

use super::{check, in_world, run};
use crate::support::Mode;

#[test]
fn the_broker_sees_no_file_of_the_users_and_has_no_privilege() {
    for mode in [Mode::USER, Mode::ROOT] {
        in_world(mode, &[], |scratch| {
            let helpers = [include_str!("../sandbox/helpers.sh"), include_str!("helpers.sh")].concat();
            let _run = scratch.spawn(&format!(
                r#"{helpers} API_KEY=hunter2 live --env API_KEY --network public; touch up; wait"#
            ));
            scratch.admin(include_str!(
                "broker/the_broker_sees_no_file_of_the_users_and_has_no_privilege.sh"
            ));
            scratch.host("rootbound stop live");
        });
    }
}

#[test]
fn without_its_broker_a_sandbox_has_no_network() {
    check(
        &[],
        include_str!("broker/without_its_broker_a_sandbox_has_no_network.sh"),
    );
}

#[test]
fn malformed_huge_and_slow_requests_end_and_harm_no_other() {
    in_world(Mode::USER, &[], |scratch| {
        std::fs::write(scratch.src.join("bad.py"), include_str!("broker/bad_requests.py")).unwrap();
        run(
            scratch,
            r#"
                ulimit -n 1024
                live --allow-host good.test --allow-host good.test:7000; broker=$(broker_pid)
                there 'PYTHONPATH=$OUT python3 bad.py; eventually gets 203.0.113.10 https://good.test'
                (($(awk '/^VmHWM/ { print $2 }' /proc/$broker/status) < 64000))
                contains "$(rootbound log .)" 'too many connections are open'
                unseen 'evil|\.66'
                "#,
        );
    });
}
