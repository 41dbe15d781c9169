//! Ends a connection whose answer nests too deeply. The IMAP parser is recursive, and whoever sends a mail decides how
//! deep its structure is, so a mail could otherwise overflow the host's stack.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Each forward within a forward adds about two levels.
const MAX_DEPTH: u32 = 40;

#[derive(Debug)]
pub struct NestingLimit<T> {
    stream: T,
    line: Line,
}

/// Where the reader is in one answer.
#[derive(Debug, Default)]
struct Line {
    depth: u32,
    is_quoted: bool,
    is_escaped: bool,
    /// The number in a `{123}` that may turn out to end the line.
    announced: Option<usize>,
    literal_bytes_left: usize,
}

impl Line {
    /// Returns whether `bytes` stay within the limit.
    fn read(&mut self, mut bytes: &[u8]) -> bool {
        loop {
            let skipped = self.literal_bytes_left.min(bytes.len());
            self.literal_bytes_left -= skipped;
            let Some((&byte, rest)) = bytes[skipped..].split_first() else { return true };
            bytes = rest;
            let (announced, is_escaped) = (self.announced.take(), std::mem::take(&mut self.is_escaped));
            match (byte, announced) {
                (b'\n', Some(length)) => self.literal_bytes_left = length,
                (b'\n', None) => *self = Self::default(),
                _ if is_escaped => {}
                (b'\\', _) => self.is_escaped = self.is_quoted,
                (b'"', _) => self.is_quoted = !self.is_quoted,
                _ if self.is_quoted => {}
                (b'{', _) => self.announced = Some(0),
                (b'0'..=b'9', Some(length)) => {
                    self.announced = Some(length.saturating_mul(10).saturating_add((byte - b'0').into()));
                }
                (b'}' | b'\r', _) => self.announced = announced,
                (b'(', _) if self.depth == MAX_DEPTH => return false,
                (b'(', _) => self.depth += 1,
                (b')', _) => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }
}

impl<T> NestingLimit<T> {
    pub fn new(stream: T) -> Self {
        Self { stream, line: Line::default() }
    }

    pub fn into_inner(self) -> T {
        self.stream
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for NestingLimit<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        Poll::Ready(match self.line.read(&buffer.filled()[start..]) {
            true => Ok(()),
            false => Err(io::Error::other("the answer nests too deeply")),
        })
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for NestingLimit<T> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn brackets_count_only_outside_strings_wherever_the_chunks_fall() {
        let (many, half) = ("(".repeat(50), "(".repeat(25));
        for (text, is_allowed) in [
            (format!("* 1 FETCH {many}"), false),
            (format!("* OK {half}\r\n* OK {half}\r\n"), true),
            (format!("* 1 FETCH (\"\\\"{many}\" {{50}}\r\n{many})\r\n"), true),
            (format!("{half}\"{}\\\\\" {half}", ")".repeat(25)), false),
            (format!("{half}{{27}}\r\n{}\"\n{half}", ")".repeat(25)), false),
            (format!("* OK it's \"open\r\n{many}"), false),
        ] {
            for size in 1..=text.len() {
                let mut line = super::Line::default();
                assert_eq!(text.as_bytes().chunks(size).all(|chunk| line.read(chunk)), is_allowed, "{text}");
            }
        }
    }
}
