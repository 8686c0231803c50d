//! Carries bytes between two connections, for as long as those last.

use std::io;
use std::time::Duration;

use hyper::body::Bytes;
use rustix::pipe::{PipeFlags, SpliceFlags, pipe_with, splice};
use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

/// A read that fills this is taken for the start of a burst.
const BUFFER: usize = 4 << 10;
const BURST: usize = 1 << 20;

pub struct Connection {
    pub stream: TcpStream,
    /// What has been read from `stream` already, and is yet to be passed on.
    pub early: Bytes,
}

impl From<TcpStream> for Connection {
    fn from(stream: TcpStream) -> Self {
        let early = Bytes::new();
        Self { stream, early }
    }
}

/// One side's end of input is passed on, and the other direction stays open. `cut` ends both.
pub async fn both_ways(mut one: Connection, mut other: Connection, cut: impl Future<Output = ()>) {
    let (read_one, write_one) = one.stream.split();
    let (read_other, write_other) = other.stream.split();
    let copy = async {
        tokio::try_join!(
            one_way(&one.early, read_one, write_other),
            one_way(&other.early, read_other, write_one)
        )
    };
    let is_whole = tokio::select! {
        biased;
        () = cut => false,
        copied = copy => copied.is_ok(),
    };
    if !is_whole {
        reset(&one.stream);
        reset(&other.stream);
    }
}

async fn one_way(early: &[u8], mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
    to.write_all(early).await?;
    let mut buffer = [0; BUFFER];
    loop {
        // Only a read tells the end for certain. `splice` also gives nothing where it meets urgent data.
        let length = from.read(&mut buffer).await?;
        if length == 0 {
            return to.shutdown().await;
        }
        to.write_all(&buffer[..length]).await?;
        if length == BUFFER {
            move_burst(from.as_ref(), to.as_ref()).await?;
        }
    }
}

/// Moves all that is waiting through a pipe, without copying it. An idle connection has no pipe.
async fn move_burst(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    let (outlet, inlet) = pipe_with(PipeFlags::CLOEXEC)?;
    loop {
        let mut left = match splice(from, None, &inlet, None, BURST, SpliceFlags::NONBLOCK) {
            Ok(0) | Err(rustix::io::Errno::AGAIN) => return Ok(()),
            moved => moved?,
        };
        while left > 0 {
            let send = || Ok(splice(&outlet, None, to, None, left, SpliceFlags::NONBLOCK)?);
            left -= to.async_io(Interest::WRITABLE, send).await?;
        }
        // One fast stream must not keep the others waiting.
        tokio::task::yield_now().await;
    }
}

/// Makes the peer get an error when `stream` is dropped. A plain close would pass for the end of the data.
pub fn reset(stream: &TcpStream) {
    let _ = SockRef::from(stream).set_linger(Some(Duration::ZERO));
}
