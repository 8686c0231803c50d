//! The sandbox's network. Each test has two network namespaces of its own, joined by a cable, and no route beyond those.
//!
//! | Where | Addresses |
//! | --- | --- |
//! | The host | 10.7.0.1, 198.51.100.1 and 2001:db8:1::1 |
//! | Its local network | The same, ending in 2. 10.7.0.2 is the router and the name server. |
//! | The internet | 203.0.113.10 (`good.test`), 203.0.113.66 (`evil.test`) and 2001:db8:9::10 (`six.test`) |
//!
//! `world.py` has the servers and the other names, and writes all that reaches it to `$OUT/seen`.

mod broker;
mod lists;
mod ports;
mod streams;
mod tools;

use std::{panic, thread};

use nix::sched::{CloneFlags, unshare};

use crate::sandbox::sh;
use crate::support::{Mode, Scratch, have};

/// Runs bash on the host, as the ordinary user. None of it runs unless all of `tools` are there.
#[track_caller]
fn check(tools: &[&str], script: &str) {
    in_world(Mode::USER, tools, |scratch| run(scratch, script));
}

#[track_caller]
fn run(scratch: &Scratch, script: &str) {
    sh(scratch, &format!("{}\n{script}", include_str!("helpers.sh")));
}

fn in_world(mode: Mode, tools: &[&str], test: impl FnOnce(&Scratch) + Send) {
    if !["bwrap", "curl", "ip", "openssl"]
        .iter()
        .chain(tools)
        .all(|tool| have(tool))
    {
        return;
    }
    // Namespaces belong to a thread, and these have other files mounted over those of /etc.
    let outcome = thread::scope(|scope| scope.spawn(|| in_new_namespaces(mode, test)).join());
    outcome.unwrap_or_else(|cause| panic::resume_unwind(cause));
}

fn in_new_namespaces(mode: Mode, test: impl FnOnce(&Scratch)) {
    unshare(CloneFlags::CLONE_NEWNET).expect("make a network namespace");
    let scratch = Scratch::new(mode);
    std::fs::write(scratch.out.join("world.py"), include_str!("world.py")).unwrap();
    std::fs::write(scratch.out.join("client.py"), include_str!("client.py")).unwrap();
    let _world = scratch.spawn_admin(include_str!("world.sh"));
    scratch.host(r#"eventually test -e "$OUT/ready""#);
    test(&scratch);
}
