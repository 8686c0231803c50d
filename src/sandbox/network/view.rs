//! The files and variables that lead programs in the sandbox to the broker.

use std::net::IpAddr;

use crate::net::PROXY_PORT;
use crate::net::broker::is_proxy_variable;
use crate::sandbox::settings::environment::Environment;
use crate::sandbox::view::layout::Layout;

/// The sandbox's own servers, and those of `--host-port`, are reached without the proxy.
const NO_PROXY: &str = "localhost,127.0.0.1,::1,0.0.0.0,198.19.0.0,.localhost";
/// A hosts file that blocks advertisements has more names than fit in a variable.
const MAX_LOCAL_NAMES: usize = 100;

/// It has no search domain, since the broker answers for any name that it may not look up.
const RESOLV_CONF: &str = "nameserver 127.0.0.1\noptions timeout:15 attempts:1\n";

/// Call this before the user's own `--env` is added.
pub fn show_broker(layout: &mut Layout<'_>, environment: &mut Environment) {
    environment.retain(|name, _| !is_proxy_variable(name));
    let text = std::fs::read("/etc/hosts").unwrap_or_default();
    let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let hosts = local_hosts(&String::from_utf8_lossy(&text), &own_name);
    let names = hosts.iter().flat_map(|line| line.split_whitespace().skip(1));
    let names = names
        .filter(|name| name.is_ascii() && !name.contains('\0'))
        .take(MAX_LOCAL_NAMES);
    let no_proxy = Vec::from_iter([NO_PROXY].into_iter().chain(names)).join(",");
    let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    for (name, value) in [("http_proxy", &proxy), ("https_proxy", &proxy), ("no_proxy", &no_proxy)] {
        environment.extend([name.into(), name.to_uppercase()].map(|name| (name.into(), value.into())));
    }
    layout.replace_file("/etc/hosts", |_| Some((hosts.join("\n") + "\n").into()));
    // Where the host has no such file, programs ask 127.0.0.1 anyway.
    layout.replace_file("/etc/resolv.conf", |_| Some(RESOLV_CONF.into()));
}

/// The lines of the hosts file that are for the loopback, with the machine's own name among them. With any other address
/// from there, a program would connect without the broker learning the name.
fn local_hosts(text: &str, own_name: &str) -> Vec<String> {
    let is_for_loopback = |line: &&str| {
        let address = line.split_whitespace().next().unwrap_or_default();
        address.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    };
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let mut lines = Vec::from_iter(lines.filter(is_for_loopback).map(String::from));
    let mut names = lines.iter().flat_map(|line| line.split_whitespace());
    if !names.any(|name| name == own_name) {
        lines.push(format!("127.0.1.1 {own_name}"));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_loopbacks_names_stay_in_the_hosts_file() {
        let text = "127.0.0.1 localhost\n10.0.0.5 database\n# 127.0.0.1 old\n::1 box# mine\n";
        assert_eq!(local_hosts(text, "box"), ["127.0.0.1 localhost", "::1 box"]);
        assert_eq!(local_hosts("10.0.0.5 box", "box"), ["127.0.1.1 box"]);
    }
}
