//! The plugin's socket, and HTTP on it. Clients are read side by side, and their calls are carried out one at a time.

use std::convert::Infallible;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustix::fs::Mode;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::driver::Driver;
use super::protocol;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::Escaped;
use crate::sys::storage::make_private_dir;

const MAX_HEAD: usize = 64 << 10;
const MAX_BODY: usize = 1 << 20;
/// Further clients wait in the socket's queue, so that descriptors are left for mounting.
const MAX_CLIENTS: usize = 256;
/// How long a client has to send its request and take the answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// A socket that only root can connect to. Dropping it removes its file.
pub struct PluginServer {
    listener: UnixListener,
    socket: PathBuf,
}

impl PluginServer {
    /// The socket of a plugin that was killed is replaced.
    pub fn listen(socket: &Path) -> Outcome<Self> {
        let shown = Escaped::path(socket);
        let what = format!("cannot listen on {shown}");
        if std::os::unix::net::UnixStream::connect(socket).is_ok() {
            let failure = Failure::new(Exit::Busy, format!("another plugin is listening on {shown}"));
            return Err(failure.remedy("stop it, or choose another --socket"));
        }
        let found = socket.symlink_metadata();
        if found.is_ok_and(|found| found.file_type().is_socket()) {
            std::fs::remove_file(socket).or_failed(&what)?;
        }
        if let Some(dir) = socket.parent() {
            make_private_dir(dir).or_bad_input(&what)?;
        }
        // The socket must be private from its first moment, so its mode is not changed afterwards.
        let umask = rustix::process::umask(Mode::from_raw_mode(0o177));
        let listener = UnixListener::bind(socket);
        rustix::process::umask(umask);
        Ok(Self {
            listener: listener.or_bad_input(&what)?,
            socket: socket.into(),
        })
    }

    /// Returns only if the socket fails.
    pub async fn serve(&self, driver: Driver) -> Outcome {
        let driver = Arc::new(Mutex::new(driver));
        let mut clients = JoinSet::new();
        loop {
            // The set counts finished clients too, and gives those back at once.
            if clients.len() == MAX_CLIENTS {
                clients.join_next().await;
            }
            let (stream, _) = self.listener.accept().await.or_failed("cannot accept a request")?;
            clients.spawn(serve_client(stream, Arc::clone(&driver)));
        }
    }
}

impl Drop for PluginServer {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.socket);
    }
}

/// A connection carries one request. If engines could keep theirs, one might be closed as idle just as a call is sent
/// on it, and Podman does not try again.
async fn serve_client(stream: UnixStream, driver: Arc<Mutex<Driver>>) {
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(stream), service_fn(|request| respond(request, &driver)));
    match tokio::time::timeout(PATIENCE, connection).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::warn!("dropped a client: {error}"),
        Err(_) => tracing::warn!("dropped a client that had not finished after {PATIENCE:?}"),
    }
}

async fn respond(request: Request<Incoming>, driver: &Mutex<Driver>) -> Result<Response<String>, Infallible> {
    let (head, body) = request.into_parts();
    let endpoint = head.uri.path();
    let answer = match Limited::new(body, MAX_BODY).collect().await {
        Ok(body) => protocol::answer(endpoint, &body.to_bytes(), &mut driver.lock()),
        Err(error) => {
            let failure = Failure::bad_input(format!("bad request: {error}"));
            protocol::refusal(endpoint, &failure.remedy(format_args!("send up to {MAX_BODY} bytes")))
        }
    };
    Ok(answer)
}
