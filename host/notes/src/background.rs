//! Reads attachments and embeds passages while a long-running process has nothing else to do.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use config::MODEL_LOCK;

use crate::Notebooks;

const PAUSE: Duration = Duration::from_millis(500);
/// The files are looked at this often even if no change was reported, as when they can't be watched.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Notebooks {
    /// Starts a thread that ends with these notebooks. With no model, it only finishes what a search had no time for.
    pub fn catch_up_in_background(self: &Arc<Self>) -> std::io::Result<()> {
        let (notebooks, mut last_round) = (Arc::downgrade(self), None::<Instant>);
        let work = move || {
            while let Some(notebooks) = notebooks.upgrade() {
                let has_backlog = notebooks.has_backlog.swap(false, Ordering::Relaxed);
                let has_model = notebooks.workspace.root().join(MODEL_LOCK).exists();
                let is_overdue = last_round.is_none_or(|last| last.elapsed() > LONGEST_PAUSE);
                if has_backlog || (has_model && (notebooks.take_news() || is_overdue)) {
                    // A search and `doctor` report what is wrong, and the next round tries again.
                    let _ = notebooks.catch_up(|_| {});
                    last_round = Some(Instant::now());
                }
                drop(notebooks);
                std::thread::sleep(PAUSE);
            }
        };
        std::thread::Builder::new().name("catching up".into()).spawn(work).map(drop)
    }
}
