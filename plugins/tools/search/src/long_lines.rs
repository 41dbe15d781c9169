use std::io::{self, BufRead, Read};

/// The searcher holds a whole line in memory, and a plugin's memory is limited.
pub const MAX_LINE_BYTES: usize = 8 << 20;

/// Gives a file with the end of each overlong line left out.
pub struct ShortLines<R> {
    inner: R,
    most: usize,
    /// How much of the current line has been given.
    length: usize,
    pub has_cut: bool,
}

impl<R> ShortLines<R> {
    /// Without `cuts`, it gives the file as it is.
    pub fn new(inner: R, cuts: bool) -> Self {
        Self { inner, most: if cuts { MAX_LINE_BYTES } else { usize::MAX }, length: 0, has_cut: false }
    }
}

impl<R: BufRead> Read for ShortLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.length == self.most && !buffer.is_empty() {
            let skipped = self.inner.skip_until(b'\n')?;
            (self.length, self.has_cut, buffer[0]) = (0, self.has_cut || skipped > 1, b'\n');
            return Ok(1);
        }
        let room = buffer.len().min(self.most - self.length);
        let count = self.inner.read(&mut buffer[..room])?;
        let after_last_break = buffer[..count].iter().rev().position(|byte| *byte == b'\n');
        self.length = after_last_break.unwrap_or(self.length + count);
        Ok(count)
    }
}
