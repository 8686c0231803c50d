//! Messages between rootbound's processes: one line of JSON each, over a Unix stream socket, with descriptors attached
//! if need be.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use derive_more::{From, Into};
use rustix::io::retry_on_intr;
use rustix::net::RecvFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::descriptors;
use crate::sys::failure::{Context, Outcome};

/// A peer that never ends its line must not use up all memory.
const MAX_MESSAGE: usize = 64 << 20;
const CHUNK: usize = 64 << 10;

#[derive(From, Into)]
#[from(UnixStream, OwnedFd)]
#[into(OwnedFd)]
pub struct Channel(UnixStream);

impl Channel {
    /// The two ends of a new channel. Neither is inherited by a program that this process starts.
    pub fn pair() -> Outcome<(Self, Self)> {
        let (one, other) = UnixStream::pair().or_failed("cannot make a socket")?;
        Ok((Self(one), Self(other)))
    }

    /// The channel that the parent has put in the place of standard input.
    pub fn from_stdin() -> io::Result<Self> {
        Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    /// From now on, a send or a receive that has to wait longer than `limit` fails with `WouldBlock`.
    pub fn set_timeout(&self, limit: Duration) -> io::Result<()> {
        self.0.set_read_timeout(Some(limit))?;
        self.0.set_write_timeout(Some(limit))
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(message, &[])
    }

    pub fn send_with(&self, message: &impl Serialize, mut fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        // Compact JSON has no newline of its own.
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let mut rest = &line[..];
        while !rest.is_empty() {
            let sent = retry_on_intr(|| descriptors::send(self, rest, fds))?;
            // The descriptors have gone with the first part, and must not be sent again.
            (rest, fds) = (&rest[sent..], &[]);
        }
        Ok(())
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        self.receive_with().map(|(message, _)| message)
    }

    /// The next message, and the descriptors that came with it.
    pub fn receive_with<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut line = Vec::new();
        let mut fds = Vec::new();
        let mut chunk = vec![0; CHUNK];
        while !line.ends_with(b"\n") {
            // Look first, and take nothing beyond the newline. The next message then stays in the socket, where `poll`
            // can see it.
            let (waiting, _) = retry_on_intr(|| rustix::net::recv(self, &mut chunk[..], RecvFlags::PEEK))?;
            if waiting == 0 {
                break;
            }
            let wanted = memchr::memchr(b'\n', &chunk[..waiting]).map_or(waiting, |newline| newline + 1);
            let (taken, attached) = retry_on_intr(|| descriptors::receive(self, &mut chunk[..wanted]))?;
            line.extend_from_slice(&chunk[..taken]);
            fds.extend(attached);
            if line.len() > MAX_MESSAGE {
                return Err(io::Error::new(ErrorKind::InvalidData, "the message is too long"));
            }
        }
        Ok((serde_json::from_slice(&line)?, fds))
    }

    /// Sends the descriptors that some work has opened, or its error.
    pub fn send_descriptors<E: Serialize>(&self, opened: Result<Vec<OwnedFd>, E>) -> io::Result<()> {
        let fds = Vec::from_iter(opened.iter().flatten().map(AsFd::as_fd));
        self.send_with(&opened.as_ref().map(drop), &fds)
    }

    pub fn receive_descriptors<E: DeserializeOwned>(&self) -> io::Result<Result<Vec<OwnedFd>, E>> {
        let (outcome, fds) = self.receive_with::<Result<(), E>>()?;
        Ok(outcome.map(|()| fds))
    }

    /// Ends the channel for both sides, also if another process has a copy of this end.
    pub fn close(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_keep_their_bounds_and_their_descriptors() {
        let (sender, receiver) = Channel::pair().unwrap();
        let long = "line\n".repeat(CHUNK * 4);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                sender.send(&1).unwrap();
                sender.send_with(&long, &[io::stderr().as_fd()]).unwrap();
                sender.send(&2).unwrap();
                sender.close();
            });
            let (first, fds) = receiver.receive_with::<u8>().unwrap();
            assert_eq!((first, fds.len()), (1, 0));
            let (second, fds) = receiver.receive_with::<String>().unwrap();
            assert!(second == long && fds.len() == 1);
            assert_eq!(receiver.receive::<u8>().unwrap(), 2);
            assert_eq!(receiver.receive::<u8>().unwrap_err().kind(), ErrorKind::UnexpectedEof);
        });
    }
}
