use std::io::{self, BufRead, Read};

/// The searcher holds a whole line in memory, and a plugin's memory is limited.
pub const MAX_LINE_BYTES: usize = 8 << 20;

/// A reader that drops the end of each line that is too long.
pub struct ShortLines<R> {
    inner: R,
    max_length: usize,
    /// How many bytes of the current line have been returned.
    length: usize,
    pub has_cut: bool,
}

impl<R> ShortLines<R> {
    /// If `cuts` is false, the input passes through unchanged.
    pub fn new(inner: R, cuts: bool) -> Self {
        Self { inner, max_length: if cuts { MAX_LINE_BYTES } else { usize::MAX }, length: 0, has_cut: false }
    }
}

impl<R: BufRead> Read for ShortLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.length == self.max_length && !buffer.is_empty() {
            let skipped = self.inner.skip_until(b'\n')?;
            self.length = 0;
            self.has_cut |= skipped > 1;
            buffer[0] = b'\n';
            return Ok(1);
        }
        let room = buffer.len().min(self.max_length - self.length);
        let count = self.inner.read(&mut buffer[..room])?;
        let after_last_break = buffer[..count].iter().rev().position(|byte| *byte == b'\n');
        self.length = after_last_break.unwrap_or(self.length + count);
        Ok(count)
    }
}
