//! Standard input and output as a transport. Tokio's own hand each read and write to another thread, which costs as much as a call.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{FileType, fstat};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe::{Receiver, Sender};

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub fn transport() -> io::Result<(Input, Output)> {
    if !is_from_a_client(io::stdin())? || !is_from_a_client(io::stdout())? {
        return Ok((Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())));
    }
    let input = Receiver::from_owned_fd_unchecked(without_blocking(io::stdin())?)?;
    Ok((Box::new(input), Box::new(Sender::from_owned_fd_unchecked(without_blocking(io::stdout())?)?)))
}

/// A file can't be polled, and a terminal is shared with its shell.
fn is_from_a_client(stream: impl AsFd) -> io::Result<bool> {
    Ok(matches!(FileType::from_raw_mode(fstat(stream)?.st_mode), FileType::Fifo | FileType::Socket))
}

fn without_blocking(stream: impl AsFd) -> io::Result<OwnedFd> {
    rustix::io::ioctl_fionbio(&stream, true)?;
    stream.as_fd().try_clone_to_owned()
}
