//! The files and variables that lead programs in the sandbox to the broker.

use std::net::IpAddr;
use std::path::Path;

use crate::network::PROXY_PORT;
use crate::network::broker::is_proxy_variable;
use crate::sandbox::environment::Environment;
use crate::sandbox::layout::{Layout, Shown};

/// The sandbox's own servers, and those of `--host-port`, are reached without the proxy.
const NO_PROXY: &str = "localhost,127.0.0.1,::1,0.0.0.0,.localhost";

/// It has no search domain, since the broker answers for any name that it may not look up.
const RESOLV_CONF: &str = "nameserver 127.0.0.1\noptions timeout:15 attempts:1\n";

/// Call this before the user's own `--env` is added.
pub fn show_broker(layout: &mut Layout<'_>, environment: &mut Environment) {
    environment.retain(|name, _| !is_proxy_variable(name));
    let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    for (name, value) in [("http_proxy", &*proxy), ("https_proxy", &proxy), ("no_proxy", NO_PROXY)] {
        environment.extend([name.into(), name.to_uppercase()].map(|name| (name.into(), value.into())));
    }
    // With its address from the hosts file, a program would connect without the broker learning the name.
    let hosts = std::fs::read("/etc/hosts").unwrap_or_default();
    let hosts = String::from_utf8_lossy(&hosts);
    let local = hosts.split_inclusive('\n').filter(|line| is_for_loopback(line));
    replace(layout, "/etc/hosts", String::from_iter(local));
    replace(layout, "/etc/resolv.conf", RESOLV_CONF.into());
}

fn is_for_loopback(line: &str) -> bool {
    let address = line
        .split_whitespace()
        .next()
        .and_then(|word| word.parse::<IpAddr>().ok());
    address.is_some_and(|address| address.is_loopback())
}

/// Where the host has no such file, programs ask 127.0.0.1 anyway.
fn replace(layout: &mut Layout<'_>, file: &str, content: String) {
    if let Ok(real) = Path::new(file).canonicalize()
        && layout.shows_host(&real)
    {
        layout.add_own(&real, Shown::Copy(content.into()));
    }
}
