//! Standard input and output as a transport. Tokio's own hand each read and write to another thread, which costs as much as a call.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe::{Receiver, Sender};

type Transport = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// The flags that both streams came with. Dropping it puts them back, since other processes may share the streams.
pub struct Stdio([OFlags; 2]);

impl Stdio {
    pub fn borrow() -> io::Result<Self> {
        Ok(Self([fcntl_getfl(io::stdin())?, fcntl_getfl(io::stdout())?]))
    }

    pub fn transport(&self) -> io::Result<Transport> {
        if !is_from_a_client(io::stdin())? || !is_from_a_client(io::stdout())? {
            return Ok((Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())));
        }
        let input = Receiver::from_owned_fd_unchecked(without_blocking(io::stdin())?)?;
        Ok((Box::new(input), Box::new(Sender::from_owned_fd_unchecked(without_blocking(io::stdout())?)?)))
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        let _ = (fcntl_setfl(io::stdin(), self.0[0]), fcntl_setfl(io::stdout(), self.0[1]));
    }
}

/// A file can't be polled, and a terminal is shared with its shell.
fn is_from_a_client(stream: impl AsFd) -> io::Result<bool> {
    Ok(matches!(FileType::from_raw_mode(fstat(stream)?.st_mode), FileType::Fifo | FileType::Socket))
}

fn without_blocking(stream: impl AsFd) -> io::Result<OwnedFd> {
    rustix::io::ioctl_fionbio(&stream, true)?;
    stream.as_fd().try_clone_to_owned()
}
