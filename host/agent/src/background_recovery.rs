//! Looks after the record while a command stays open, so that what waits on a person's git command needn't also wait
//! for the next write.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::{Backend, Observer, Update};

const PAUSE: Duration = Duration::from_secs(2);
/// A commit that keeps failing can be slow to try, so each pause is also this many times as long as the last try.
const PAUSE_PER_TRY: u32 = 50;

/// Dropping it waits for a commit in progress, which would otherwise leave git's lock behind.
pub struct BackgroundRecovery(Option<(Sender<()>, JoinHandle<()>)>);

impl BackgroundRecovery {
    pub fn start(backend: &Arc<Backend>, observer: Option<Arc<dyn Observer>>) -> std::io::Result<Self> {
        let (backend, (stop, stopped)) = (backend.clone(), channel());
        let thread = std::thread::Builder::new().name("upkeep".into()).spawn(move || {
            let mut pause = PAUSE;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                // A failure was reported when its write was made, and will be again at the next.
                let notices = backend.recover(Duration::ZERO).map(|outcome| outcome.notices).unwrap_or_default();
                for (observer, notice) in notices.iter().filter_map(|notice| Some((observer.as_ref()?, notice))) {
                    observer.show(Update::Event(notice));
                }
                pause = (started.elapsed() * PAUSE_PER_TRY).clamp(PAUSE, 15 * PAUSE);
            }
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for BackgroundRecovery {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
