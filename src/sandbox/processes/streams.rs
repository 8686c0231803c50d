//! The command's standard streams.
//!
//! A descriptor gives more than its stream. Through `/proc/self/fd` its file can be opened again with all of the user's
//! access, and `fchmod` and `ftruncate` need not even that. So the command never gets the descriptor of a file of the
//! host's. It reads one on a read-only mount, and writes to a pipe, from which a process outside copies.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::sched::{CloneFlags, unshare};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, FileType, OFlags, Stat, fstat};
use rustix::mount::{MountAttrFlags, OpenTreeFlags, open_tree};
use rustix::stdio;
use serde::{Deserialize, Serialize};

use crate::sys::child::{self, Child};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::{self, Channel};

const CANNOT_PASS: &str = "cannot pass on the standard streams";
const CANNOT_WRITE: &str = "cannot write the command's output to its file";

/// What stands between the command and the files that are its streams.
#[derive(Default)]
pub struct StreamFiles {
    /// The input as it was given, and as the command has it.
    input: Option<(File, File)>,
    outputs: Vec<OutputCopier>,
}

/// A process that copies from a pipe to a file, until the last writer has closed the pipe.
struct OutputCopier {
    process: Child,
    channel: Channel,
}

/// The one message of an [`OutputCopier`], unless it has failed.
#[derive(Serialize, Deserialize)]
enum Copied {
    /// All that was in the pipe when it was asked. What `exec` has left running may write more.
    SoFar,
    All,
}

/// The command's three streams. Bubblewrap's own are taken, so these reach init under other numbers. The process must have
/// one thread.
pub fn for_command() -> Outcome<([OwnedFd; 3], StreamFiles)> {
    let mut files = StreamFiles::default();
    let input = match stored_file(stdio::stdin())? {
        Some(stat) => files.replace_input(&stat)?,
        None => inheritable(stdio::stdin())?,
    };
    let output_file = stored_file(stdio::stdout())?;
    let error_file = stored_file(stdio::stderr())?;
    let output = match output_file {
        Some(_) => files.replace_output(stdio::stdout())?,
        None => inheritable(stdio::stdout())?,
    };
    let errors = match (error_file, output_file) {
        // With two pipes, the lines of `>log 2>&1` would lose their order.
        (Some(one), Some(other)) if is_same_file(&one, &other) => inheritable(output.as_fd())?,
        (Some(_), _) => files.replace_output(stdio::stderr())?,
        (None, _) => inheritable(stdio::stderr())?,
    };
    Ok(([input, output, errors], files))
}

/// Lets go of the command's `streams`, and of this process's input and output, so that a pipe closes when the command closes it.
pub fn hand_over(streams: [OwnedFd; 3]) -> Outcome {
    drop(streams);
    // A terminal is kept, for the review of held changes.
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        return Ok(());
    }
    child::close_input_and_output().or_failed("cannot close the standard streams")
}

impl StreamFiles {
    /// Call this when the command has ended. It returns once the files have all that the command wrote.
    pub fn finish(self) -> Outcome {
        // The next reader of a shared input goes on where the command has stopped.
        if let Some((mut given, mut reopened)) = self.input {
            let _ = reopened
                .stream_position()
                .and_then(|at| given.seek(SeekFrom::Start(at)));
        }
        let outcomes = Vec::from_iter(self.outputs.into_iter().map(OutputCopier::finish));
        outcomes.into_iter().collect()
    }

    fn replace_input(&mut self, stat: &Stat) -> Outcome<OwnedFd> {
        let mut given = own_copy(stdio::stdin())?;
        let opened = child::run(|| Ok(vec![open_read_only(stat).or_failed(CANNOT_PASS)?]));
        if let Some(fd) = opened.unwrap_or_default().pop() {
            let mut reopened = File::from(fd);
            let placed = given
                .stream_position()
                .and_then(|at| reopened.seek(SeekFrom::Start(at)));
            placed.or_failed(CANNOT_PASS)?;
            return inheritable(self.input.insert((given, reopened)).1.as_fd());
        }
        // It is a disk, or this user cannot open it by its name, or the kernel is older than Linux 5.12.
        let (reader, writer) = io::pipe().or_failed(CANNOT_PASS)?;
        Child::start_with_only(CANNOT_PASS, &[given.as_fd(), writer.as_fd()], |_| {
            child::leave_session()?;
            io::copy(&mut &given, &mut &writer).map(drop)
        })?;
        inheritable(reader.as_fd())
    }

    fn replace_output(&mut self, stream: BorrowedFd<'_>) -> Outcome<OwnedFd> {
        let file = own_copy(stream)?;
        let (reader, writer) = io::pipe().or_failed(CANNOT_PASS)?;
        let (process, channel) = Child::start_with_only(CANNOT_PASS, &[file.as_fd(), reader.as_fd()], |parent| {
            child::leave_session()?;
            let copied = copy_until_asked(&reader, &file, parent).or_failed(CANNOT_WRITE);
            let _ = parent.send(&copied);
            if let Ok(Copied::SoFar) = copied {
                io::copy(&mut &reader, &mut &file)?;
            }
            Ok(())
        })?;
        self.outputs.push(OutputCopier { process, channel });
        inheritable(writer.as_fd())
    }
}

impl OutputCopier {
    fn finish(self) -> Outcome {
        // It may have ended already, and has then left its answer.
        let _ = self.channel.send(&());
        let copied: Outcome<Copied> = self.channel.receive().or_failed(CANNOT_WRITE)?;
        if !matches!(copied, Ok(Copied::SoFar)) {
            self.process.wait();
        }
        copied.map(drop)
    }
}

fn copy_until_asked(mut pipe: &io::PipeReader, mut file: &File, channel: &Channel) -> io::Result<Copied> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let mut sources = [PollFd::new(pipe, PollFlags::IN), PollFd::new(channel, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
        let is_closed = sources[0].revents().contains(PollFlags::HUP);
        let is_asked = !sources[1].revents().is_empty();
        if is_asked && !is_closed {
            buffer.resize(rustix::io::ioctl_fionread(pipe)? as usize, 0);
            pipe.read_exact(&mut buffer)?;
            return file.write_all(&buffer).map(|()| Copied::SoFar);
        }
        match pipe.read(&mut buffer)? {
            0 => return Ok(Copied::All),
            length => file.write_all(&buffer[..length])?,
        }
    }
}

/// The metadata of `stream` if it is a disk, or a file that has a name.
fn stored_file(stream: BorrowedFd<'_>) -> Outcome<Option<Stat>> {
    let stat = fstat(stream).or_failed(CANNOT_PASS)?;
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => Err(Failure::bad_input(
            "a standard stream is a directory, which would lead out of the sandbox",
        )),
        FileType::RegularFile if stat.st_nlink > 0 => Ok(Some(stat)),
        FileType::BlockDevice => Ok(Some(stat)),
        _ => Ok(None),
    }
}

/// Opens the standard input again, on a read-only mount of that one file. It changes this process's namespaces.
fn open_read_only(stat: &Stat) -> io::Result<OwnedFd> {
    let is_readable = !rustix::fs::fcntl_getfl(stdio::stdin())?.intersects(OFlags::WRONLY | OFlags::PATH);
    if !is_readable || !FileType::from_raw_mode(stat.st_mode).is_file() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    // The kernel copies only a mount of the caller's own namespace, so the file has to be found there by its name.
    let path = std::fs::read_link("/proc/self/fd/0")?;
    if !sys::privilege::may_mount() {
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
    }
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let mount = open_tree(CWD, path, flags)?;
    if !is_same_file(&fstat(&mount)?, stat) {
        return Err(io::ErrorKind::NotFound.into());
    }
    sys::restrict_mount(mount.as_fd(), MountAttrFlags::MOUNT_ATTR_RDONLY)?;
    File::open(sys::backing::proc::path(mount.as_fd())).map(OwnedFd::from)
}

fn own_copy(stream: BorrowedFd<'_>) -> Outcome<File> {
    stream.try_clone_to_owned().map(File::from).or_failed(CANNOT_PASS)
}

fn inheritable(fd: BorrowedFd<'_>) -> Outcome<OwnedFd> {
    rustix::io::dup(fd).or_failed(CANNOT_PASS)
}

fn is_same_file(one: &Stat, other: &Stat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}
