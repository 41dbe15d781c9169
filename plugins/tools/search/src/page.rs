use std::ops::ControlFlow;

/// Keeps one result from filling a model's context.
const MAX_BYTES: usize = 100_000;

/// A window on a search's lines, which says when the search can stop.
pub struct Page {
    offset: usize,
    limit: usize,
    seen: usize,
    text: String,
    is_cut: bool,
}

impl Page {
    pub fn new(offset: usize, limit: usize) -> Self {
        Self { offset, limit, seen: 0, text: String::new(), is_cut: false }
    }

    pub fn push(&mut self, line: &str) -> ControlFlow<()> {
        if self.seen >= self.offset {
            if self.seen - self.offset >= self.limit || self.text.len() >= MAX_BYTES {
                self.is_cut = true;
                return ControlFlow::Break(());
            }
            self.text.extend([line, "\n"]);
        }
        self.seen += 1;
        ControlFlow::Continue(())
    }

    /// The text, ending in `advice(next offset)` if there was more.
    pub fn finish(self, advice: impl FnOnce(usize) -> String) -> String {
        match (self.is_cut, self.text.is_empty()) {
            (true, _) => format!("{}(more follows: {})\n", self.text, advice(self.seen)),
            (false, true) => "Nothing matches.".into(),
            (false, false) => self.text,
        }
    }
}
