//! Accepts connections: the command's on the ports in the sandbox, and the user's on those that are published.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use socket2::Socket;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::dial::Purpose;
use super::{Broker, pump};
use crate::net::destination::LOCALHOST;
use crate::net::inside::{SocketRequest, listen};
use crate::net::list::Objection;
use crate::net::{PROXY_PORT, Publication};
use crate::sys::failure::{Context, Exit, Failure, Outcome};

impl Broker {
    /// Listens on each port of the list that the broker does not have yet.
    pub(super) fn open_ports(&'static self) -> Outcome {
        let mut ports = self.list.borrow().ports();
        let mut taken = self.taken_ports.lock();
        ports.insert(PROXY_PORT);
        let mut outcome = Ok(());
        for port in &ports - &taken {
            let listener = self.socket_maker.fetch(SocketRequest::Listener(port));
            match listener.and_then(|listener| accept_all(listener, move |client| self.serve_command(client))) {
                Ok(()) => drop(taken.insert(port)),
                Err(error) => {
                    let failure = Failure::new(
                        Exit::Findings,
                        format!("cannot take port {port} in the sandbox: {error}"),
                    );
                    outcome = Err(failure.remedy("end the server that has it there, and reload again"));
                }
            }
        }
        outcome
    }

    async fn serve_command(&'static self, client: TcpStream) {
        let Ok(address) = client.local_addr() else { return };
        let destination = self.placeholders.lock().destination_of(address);
        let Ok(slot) = self.slots.try_acquire() else {
            self.refuse(&destination, Objection::TooMany);
            return pump::reset(&client);
        };
        if destination.port == PROXY_PORT && destination.is_loopback() {
            return self.serve_http(client, None, slot).await;
        }
        // Few upstream proxies make a tunnel to port 80. They want each request by itself.
        if destination.port == 80 && self.upstream.proxy_for(&destination, Purpose::Request).is_some() {
            return self.serve_http(client, Some(destination), slot).await;
        }
        match self.dial(&destination, Purpose::Transparent).await {
            Ok(server) => pump::both_ways(client.into(), server.connection, self.until_revoked(server.permit)).await,
            Err(_) => pump::reset(&client),
        }
    }

    pub(super) fn publish(&'static self, Publication { on_host, inside }: Publication) -> Outcome {
        // The port is left to the server, also if the list has it.
        self.taken_ports.lock().insert(inside);
        let what = format!("cannot publish port {on_host}");
        for address in [LOCALHOST, Ipv6Addr::LOCALHOST.into()] {
            let refuse = |exit, error| {
                let remedy = format!("choose a free one from 1024 on, with --publish PORT:{inside}");
                Err(Failure::new(exit, format!("{what}: {error}")).remedy(remedy))
            };
            let listener = match listen((address, on_host).into()) {
                Ok(listener) => listener,
                // A browser may try either address for `localhost`, so another server must have neither.
                Err(error) if error.kind() == ErrorKind::AddrInUse => return refuse(Exit::Busy, error),
                Err(error) if address.is_ipv4() => return refuse(Exit::BadInput, error),
                // The host may be without IPv6.
                Err(_) => continue,
            };
            accept_all(listener, move |client| self.serve_published(client, inside)).or_failed(&what)?;
        }
        Ok(())
    }

    async fn serve_published(&self, client: TcpStream, port: u16) {
        if let Ok(_slot) = self.slots.try_acquire()
            && let Ok(server) = self.connect_inside(LOCALHOST, port).await
        {
            pump::both_ways(client.into(), server.into(), std::future::pending()).await;
        } else {
            pump::reset(&client);
        }
    }

    /// Connects to a server in the sandbox. One that listens on `localhost` may have taken either address.
    pub(super) async fn connect_inside(&self, address: IpAddr, port: u16) -> io::Result<TcpStream> {
        let connect = async |address: IpAddr| {
            let socket = self
                .socket_maker
                .fetch(SocketRequest::Client { v6: address.is_ipv6() })?;
            socket.set_tcp_nodelay(true)?;
            TcpSocket::from_std_stream(socket.into())
                .connect(SocketAddr::new(address, port))
                .await
        };
        match connect(address).await {
            Err(_) if address == LOCALHOST => connect(Ipv6Addr::LOCALHOST.into()).await,
            connected => connected,
        }
    }
}

/// Serves each connection to `listener` in a task of its own.
fn accept_all<F>(listener: Socket, serve: impl Fn(TcpStream) -> F + Send + 'static) -> io::Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    // Accepted sockets inherit this. The sender has already decided when its bytes should go.
    listener.set_tcp_nodelay(true)?;
    let listener = TcpListener::from_std(listener.into())?;
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(serve(stream))),
                // The process may be out of descriptors, and trying again at once would only spin.
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    });
    Ok(())
}
