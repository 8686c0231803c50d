//! The user's own proxy, as the usual variables name it. The sandbox never sees its address or its login.

use std::ffi::{OsStr, OsString};
use std::io;

use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::upgrade::Upgraded;
use hyper::{HeaderMap, Request};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

use super::dial::{Outbound, Permit, Purpose};
use super::pump::Connection;
use crate::net::destination::Destination;
use crate::sys::failure::{Failure, Outcome};

/// Each is also read in upper case.
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

pub fn is_proxy_variable(name: &OsStr) -> bool {
    PROXY_VARIABLES.iter().any(|known| name.eq_ignore_ascii_case(known))
}

pub struct Upstream(Matcher);

pub struct UpstreamProxy(Box<Intercept>);

impl Upstream {
    /// `variable` reads the environment.
    pub fn new(variable: impl Fn(&str) -> Option<OsString>) -> Outcome<Self> {
        let [http, https, all, no] = PROXY_VARIABLES.map(|name| {
            let value = variable(name).filter(|value| !value.is_empty());
            let value = value.or_else(|| variable(&name.to_uppercase())).unwrap_or_default();
            // GNOME writes `socks://` for SOCKS 5.
            value.to_string_lossy().trim().replace("socks://", "socks5://")
        });
        // A proxy that cannot be used must not be passed by in silence.
        for (name, value) in PROXY_VARIABLES.iter().zip([&http, &https, &all]) {
            let matcher = Matcher::builder().all(value).build();
            let parsed = matcher.intercept(&hyper::Uri::from_static("http://host"));
            let is_usable =
                parsed.is_some_and(|it| matches!(it.uri().scheme_str(), Some("http" | "socks5" | "socks5h")));
            if !value.is_empty() && !is_usable {
                let failure = Failure::bad_input(format!("{name} names no proxy that the sandbox's network can use"));
                return Err(failure.remedy("write http://HOST:PORT or socks5://HOST:PORT, or use --network host"));
            }
        }
        // As curl reads it, spaces separate too, and `*` covers addresses.
        let no = no.replace(' ', ",");
        let no = if no == "*" { "*,0.0.0.0/0,::/0" } else { &no };
        let proxies = Matcher::builder().http(http).https(https).all(all);
        Ok(Self(proxies.no(no.to_owned()).build()))
    }

    pub fn proxy_for(&self, destination: &Destination, purpose: Purpose) -> Option<UpstreamProxy> {
        // At the proxy, the loopback would be another machine's.
        if destination.is_loopback() {
            return None;
        }
        let scheme = if purpose == Purpose::Request { "http" } else { "https" };
        let url = format!("{scheme}://{destination}").parse().ok()?;
        self.0.intercept(&url).map(Box::new).map(UpstreamProxy)
    }
}

impl UpstreamProxy {
    pub async fn open(self, destination: &Destination, purpose: Purpose, permit: Permit) -> io::Result<Outbound> {
        let url = self.0.uri();
        let is_socks = url.scheme_str() != Some("http");
        let port = url.port_u16().unwrap_or(if is_socks { 1080 } else { 80 });
        let stream = TcpStream::connect(format!("{}:{port}", url.host().unwrap_or_default())).await;
        let stream = stream.map_err(|error| io::Error::other(format!("your proxy cannot be reached: {error}")))?;
        let (connection, ends_at) = match purpose {
            _ if is_socks => (self.socks(stream, destination).await?.into(), None),
            Purpose::Request => (stream.into(), Some(self)),
            Purpose::Tunnel | Purpose::Transparent => (self.tunnel(stream, destination).await?, None),
        };
        Ok(Outbound {
            connection,
            ends_at,
            permit: Some(permit),
        })
    }

    pub fn add_login(&self, headers: &mut HeaderMap) {
        headers.extend(self.0.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone())));
    }

    async fn socks(&self, stream: TcpStream, destination: &Destination) -> io::Result<TcpStream> {
        let target = (destination.host.bare(), destination.port);
        let opened = match self.0.raw_auth() {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(stream, target, user, password).await
            }
            None => Socks5Stream::connect_with_socket(stream, target).await,
        };
        opened.map(Socks5Stream::into_inner).map_err(io::Error::other)
    }

    async fn tunnel(&self, stream: TcpStream, destination: &Destination) -> io::Result<Connection> {
        let target = destination.to_string();
        let request = Request::connect(&target)
            .header(HOST, &target)
            .body(Empty::<Bytes>::new());
        let mut request = request.map_err(io::Error::other)?;
        self.add_login(request.headers_mut());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
            .await
            .map_err(io::Error::other)?;
        tokio::spawn(connection.with_upgrades());
        let response = sender.send_request(request).await.map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!("your proxy answers {}", response.status())));
        }
        after_upgrade(hyper::upgrade::on(response).await)
    }
}

/// Takes a connection back from hyper, once it has stopped being HTTP.
pub fn after_upgrade(upgraded: hyper::Result<Upgraded>) -> io::Result<Connection> {
    let parts = upgraded.map_err(io::Error::other)?.downcast::<TokioIo<TcpStream>>();
    let parts = parts.map_err(|_| io::ErrorKind::InvalidData)?;
    Ok(Connection {
        stream: parts.io.into_inner(),
        early: parts.read_buf,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upstream(variables: &[(&str, &str)]) -> Outcome<Upstream> {
        Upstream::new(|wanted| Some(variables.iter().find(|(name, _)| *name == wanted)?.1.into()))
    }

    fn is_proxied(upstream: &Upstream, target: &str, purpose: Purpose) -> bool {
        let destination = Destination::of(&target.parse().unwrap()).unwrap();
        upstream.proxy_for(&destination, purpose).is_some()
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_an_error_that_does_not_show_its_login() {
        let failure = upstream(&[("HTTPS_PROXY", "ftp://me:hunter2@proxy.test")])
            .err()
            .unwrap();
        assert!(failure.message.starts_with("https_proxy names no proxy") && !failure.message.contains("hunter2"));
    }

    #[test]
    fn the_loopback_and_the_hosts_in_no_proxy_are_reached_directly() {
        let upstream = upstream(&[("all_proxy", "socks://proxy.test"), ("no_proxy", "a.test b.test")]).unwrap();
        let targets = ["localhost:80", "a.test:80", "b.test:80", "c.test:80"];
        assert_eq!(
            targets.map(|it| is_proxied(&upstream, it, Purpose::Tunnel)),
            [false, false, false, true]
        );
    }

    #[test]
    fn http_proxy_is_only_for_plain_requests() {
        let upstream = upstream(&[("http_proxy", ""), ("HTTP_PROXY", "http://proxy.test")]).unwrap();
        assert!(is_proxied(&upstream, "a.test:80", Purpose::Request));
        assert!(!is_proxied(&upstream, "a.test:80", Purpose::Tunnel));
    }
}
