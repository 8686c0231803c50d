//! The broker as an HTTP proxy. It serves every port, and can tell a program why it is refused.
//!
//! A connection carries one request. So each request is checked, and no connection outlives the check.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONNECTION, HOST, HeaderValue, PROXY_AUTHORIZATION, UPGRADE};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::sync::SemaphorePermit;

use super::dial::{DialError, Outbound, Purpose};
use super::upstream::after_upgrade;
use super::{Broker, pump};
use crate::net::destination::{Destination, Host};

/// How long a request's head may take, and how large it may be.
const HEAD_TIME: Duration = Duration::from_secs(5);
const HEAD_SIZE: usize = 128 << 10;
const MAX_HEADERS: usize = 500;
const CLOSE: HeaderValue = HeaderValue::from_static("close");

type Reply = Response<Either<Incoming, Full<Bytes>>>;
/// Each task that works for a connection has a copy.
type SharedSlot = Arc<SemaphorePermit<'static>>;

impl Broker {
    /// With `intercepted`, the client has connected to that destination, and does not know that it talks to a proxy.
    pub(super) async fn serve_http(
        &'static self,
        client: TcpStream,
        intercepted: Option<Destination>,
        slot: SemaphorePermit<'static>,
    ) {
        // A tunnel's client may close its half at once. Any other that does so has given up, and the server must learn that.
        let mut start = [0; 3];
        let Ok(Ok(length)) = tokio::time::timeout(HEAD_TIME, client.peek(&mut start)).await else {
            return;
        };
        let is_tunnel = b"CONNECT".starts_with(&start[..length]);
        let slot = Arc::new(slot);
        let service = service_fn(|request| {
            let reply = self.answer(request, intercepted.clone(), Arc::clone(&slot));
            async move { Ok::<_, Infallible>(reply.await) }
        });
        let mut server = hyper::server::conn::http1::Builder::new();
        server
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME)
            .max_buf_size(HEAD_SIZE);
        server
            .half_close(is_tunnel)
            .max_headers(MAX_HEADERS)
            .preserve_header_case(true)
            .auto_date_header(false);
        let _ = server
            .serve_connection(TokioIo::new(client), service)
            .with_upgrades()
            .await;
    }

    async fn answer(
        &'static self,
        request: Request<Incoming>,
        intercepted: Option<Destination>,
        slot: SharedSlot,
    ) -> Reply {
        let is_tunnel = request.method() == Method::CONNECT;
        // The broker opens no TLS, and must not send in the clear what was meant to have it.
        let is_plain = is_tunnel || matches!(request.uri().scheme_str(), None | Some("http" | "ws"));
        let destination = intercepted.or_else(|| Destination::of(request.uri()));
        let (Some(destination), true) = (destination, is_plain) else {
            let advice = "this is rootbound's proxy; send CONNECT HOST:PORT, or a request with a whole http:// URL";
            return plain_reply(StatusCode::BAD_REQUEST, advice);
        };
        let upgrade = request.headers().get(UPGRADE);
        let is_websocket = upgrade.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"));
        let purpose = if is_tunnel || is_websocket {
            Purpose::Tunnel
        } else {
            Purpose::Request
        };
        let server = match destination.host {
            // A program that sends even `127.0.0.2` to its proxy still means the sandbox's own.
            Host::Address(address) if address.is_loopback() => {
                let stream = self.connect_inside(address, destination.port).await;
                stream.map_err(DialError::Failed).map(|stream| Outbound {
                    connection: stream.into(),
                    ends_at: None,
                    permit: None,
                })
            }
            _ => self.dial(&destination, purpose).await,
        };
        let reply = match server {
            Ok(server) if is_tunnel => Ok(self.tunnel(request, server, slot)),
            Ok(server) => self.forward(request, &destination, server, slot).await,
            Err(DialError::Failed(error)) => Err(error),
            Err(DialError::Refused(objection)) => {
                let reason = objection.reason(&destination);
                let remedy = objection.remedy(&destination, &self.list.borrow());
                let text = format!("rootbound refused {destination}: {reason}; {remedy}");
                Ok(plain_reply(StatusCode::FORBIDDEN, &text))
            }
        };
        reply.unwrap_or_else(|error| {
            let text = format!("rootbound cannot reach {destination}: {error}");
            plain_reply(StatusCode::BAD_GATEWAY, &text)
        })
    }

    fn tunnel(&'static self, request: Request<Incoming>, server: Outbound, slot: SharedSlot) -> Reply {
        tokio::spawn(async move {
            let _slot = slot;
            if let Ok(client) = after_upgrade(hyper::upgrade::on(request).await) {
                pump::both_ways(client, server.connection, self.until_revoked(server.permit)).await;
            }
        });
        Response::new(Either::Right(Full::default()))
    }

    async fn forward(
        &'static self,
        mut request: Request<Incoming>,
        destination: &Destination,
        server: Outbound,
        slot: SharedSlot,
    ) -> io::Result<Reply> {
        rewrite_for_server(&mut request, destination, &server)?;
        let client = hyper::upgrade::on(&mut request);
        let is_from_proxy = server.ends_at.is_some();
        let mut builder = hyper::client::conn::http1::Builder::new();
        let handshake = builder
            .preserve_header_case(true)
            .max_headers(MAX_HEADERS)
            .handshake(TokioIo::new(server.connection.stream));
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        let (switch, switched) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            let _slot = slot;
            let mut revoked = std::pin::pin!(self.until_revoked(server.permit));
            tokio::select! {
                _ = connection.with_upgrades() => {}
                () = &mut revoked => return,
            }
            // The server may have switched protocols, as for a WebSocket.
            if let Ok(server) = switched.await
                && let (server, client) = tokio::join!(server, client)
                && let (Ok(server), Ok(client)) = (after_upgrade(server), after_upgrade(client))
            {
                pump::both_ways(client, server, revoked).await;
            }
        });
        let mut response = sender.send_request(request).await.map_err(io::Error::other)?;
        // A proxy's own error page may quote the request, with the login in it.
        let is_own_page = response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
            || response.headers().contains_key("x-squid-error");
        if is_from_proxy && is_own_page {
            return Err(io::Error::other(format!("your proxy answers {}", response.status())));
        }
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let _ = switch.send(hyper::upgrade::on(&mut response));
        } else {
            response.headers_mut().insert(CONNECTION, CLOSE);
        }
        Ok(response.map(Either::Left))
    }
}

/// Gives `request` the form that its next recipient expects.
fn rewrite_for_server(request: &mut Request<Incoming>, destination: &Destination, server: &Outbound) -> io::Result<()> {
    let mut target = request.uri().path().to_owned();
    target.extend(request.uri().query().map(|query| format!("?{query}")));
    let headers = request.headers_mut();
    headers.remove(PROXY_AUTHORIZATION);
    headers.remove("proxy-connection");
    if let Some(proxy) = &server.ends_at {
        // The proxy goes where the URL or the `Host` says, so both are made anew from what was checked.
        let authority = destination.to_string();
        let authority = authority.strip_suffix(":80").unwrap_or(&authority);
        headers.insert(HOST, authority.parse().map_err(io::Error::other)?);
        proxy.add_login(headers);
        target = format!("http://{authority}/{}", target.strip_prefix('/').unwrap_or(&target));
        // The answer to this method would show the login to the command.
        if request.method().as_str().eq_ignore_ascii_case("TRACE") {
            return Err(io::Error::other("TRACE is not passed to your proxy"));
        }
    }
    *request.uri_mut() = target.parse().map_err(io::Error::other)?;
    Ok(())
}

/// The text is in the status line too, since that is all that most programs show of a failed tunnel.
fn plain_reply(status: StatusCode, text: &str) -> Reply {
    let mut reply = Response::new(Either::Right(format!("{text}\n").into()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONNECTION, CLOSE);
    if let Ok(phrase) = ReasonPhrase::try_from(text.to_owned()) {
        reply.extensions_mut().insert(phrase);
    }
    reply
}
