//! What each mode lets through, and what is said of the rest.

use super::{check, in_world, run};
use crate::support::Mode;

#[test]
fn nothing_leaves_for_a_host_that_is_not_listed() {
    for mode in [Mode::USER, Mode::ROOT] {
        in_world(mode, &[], |scratch| {
            let sender = include_str!("lists/send_datagrams.py");
            std::fs::write(scratch.src.join("send_datagrams.py"), sender).unwrap();
            run(
                scratch,
                include_str!("lists/nothing_leaves_for_a_host_that_is_not_listed.sh"),
            );
        });
    }
}

#[test]
fn no_name_leads_into_the_hosts_own_network_unless_that_address_is_listed() {
    check(
        &["socat"],
        include_str!("lists/no_name_leads_into_the_hosts_own_network_unless_that_address_is_listed.sh"),
    );
}

#[test]
fn a_name_whose_answer_changes_never_reaches_the_private_address() {
    check(
        &[],
        r#"
        exits 0 net --allow-host '*.test' '
            ask() { curl -fs "${@:2}" http://rebind-$1.test || true; echo; }
            for round in 1 2 3; do ask 1; ask 2 --noproxy "*"; sleep 1.1; done | sort -u | xargs'
        same "${output%%$'\n'*}" 203.0.113.10
        contains "$output" 'connect rebind-2.test:80'
        contains "$output" 'the name resolves to 10.7.0.2, which is private'
        unseen 'tcp 10\.7'
        "#,
    );
}

#[test]
fn a_refusal_names_the_host_the_port_and_the_flag_beside_those_of_files() {
    check(
        &["socat"],
        include_str!("lists/a_refusal_names_the_host_the_port_and_the_flag_beside_those_of_files.sh"),
    );
}

#[test]
fn reload_changes_the_list_and_cuts_what_is_no_longer_allowed() {
    check(
        &["socat"],
        include_str!("lists/reload_changes_the_list_and_cuts_what_is_no_longer_allowed.sh"),
    );
}

#[test]
fn the_hosts_that_a_run_reached_make_a_policy_for_the_same_work() {
    check(
        &["socat"],
        include_str!("lists/the_hosts_that_a_run_reached_make_a_policy_for_the_same_work.sh"),
    );
}

#[test]
fn run_has_the_hosts_network_and_an_agent_the_public_one_with_its_model() {
    check(
        &["socat"],
        include_str!("lists/run_has_the_hosts_network_and_an_agent_the_public_one_with_its_model.sh"),
    );
}

#[test]
fn a_bad_option_is_explained_and_nothing_runs() {
    check(&[], include_str!("lists/a_bad_option_is_explained_and_nothing_runs.sh"));
}

#[test]
fn the_list_holds_beside_an_overlay_holding_and_every_cache_mode() {
    check(
        &[],
        r#"
        for flags in "--overlay $OUT/overlay" '--hold --home h' --read-only '--cache none' '--cache exclusive'; do
            exits 0 net $flags --allow-host good.test 'gets 203.0.113.10 http://good.test; blocked http://evil.test'
            contains "$output" 'connect evil.test:80'
        done
        unseen 'evil|\.66'
        "#,
    );
}
