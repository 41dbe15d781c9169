//! What a line printed, on both streams, in the order that a terminal would show it.

/// Keeps one result from filling a model's context.
const MAX_SHOWN_BYTES: usize = 30_000;
const HALF: usize = MAX_SHOWN_BYTES / 2;

/// Holds the start and the end of long output. The end is kept because errors and totals come last.
#[derive(Default)]
pub struct Transcript {
    kept: Vec<u8>,
    /// How many bytes were dropped after the first `HALF`.
    left_out: usize,
}

impl Transcript {
    pub fn push(&mut self, bytes: &[u8]) {
        self.kept.extend_from_slice(bytes);
        // Cutting only now and then keeps many small writes cheap.
        if self.kept.len() > 4 * MAX_SHOWN_BYTES {
            self.cut_middle();
        }
    }

    pub fn total_bytes(&self) -> usize {
        self.kept.len() + self.left_out
    }

    pub fn text(&mut self) -> String {
        self.cut_middle();
        if self.left_out == 0 {
            return String::from_utf8_lossy(&self.kept).into_owned();
        }
        let [head, tail] = [&self.kept[..HALF], &self.kept[HALF..]].map(String::from_utf8_lossy);
        let (head, tail) = (head.trim_end_matches('\u{fffd}'), tail.trim_start_matches('\u{fffd}'));
        format!("{head}\n({} bytes left out)\n{tail}", self.left_out)
    }

    fn cut_middle(&mut self) {
        if self.kept.len() > MAX_SHOWN_BYTES {
            self.left_out += self.kept.drain(HALF..self.kept.len() - HALF).len();
        }
    }
}
